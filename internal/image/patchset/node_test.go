package patchset

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
)

// nodeOf takes words such as ssl=1:2,3 for a package at version 1 with the security updates 2 and 3.
func nodeOf(text string) Node {
	n := Node{OS: "test", Offers: map[string][]Offer{}, Compare: cmp.Compare[string]}
	for word := range strings.FieldsSeq(text) {
		name, rest, _ := strings.Cut(word, "=")
		installed, offers, _ := strings.Cut(rest, ":")
		source, _, _ := strings.Cut(name, "-")
		n.Packages = append(n.Packages, Package{Name: name, Source: source, Version: installed})
		for version := range strings.FieldsFuncSeq(offers, func(r rune) bool { return r == ',' }) {
			n.Offers[name] = append(n.Offers[name], Offer{Version: version, Security: true})
		}
	}
	return n
}

func TestPlan(t *testing.T) {
	const never, ifNeeded, done = v1alpha1.PatchDrainNever, v1alpha1.PatchDrainIfNeeded, v1alpha1.PatchDrainDone
	for name, c := range map[string]struct {
		canary, node           string
		drain                  v1alpha1.PatchDrain
		runtime, rebootPending bool
		want                   string
	}{
		"the set's version":            {canary: "ssl=1:2", node: "ssl=1:2,3", drain: ifNeeded, want: "[{ssl 2}]"},
		"at the level already":         {canary: "ssl=1:2", node: "ssl=2:3", want: "[]"},
		"a sibling follows the set":    {canary: "ssl=1:2", node: "ssl=1:2,3 ssl-dev=1:2,3", want: "[{ssl 2} {ssl-dev 2}]"},
		"a kernel waits for a drain":   {canary: "kernel-mshv=1:2", node: "kernel-mshv=1:2", drain: ifNeeded, want: "[{kernel-mshv 2}] drain"},
		"its headers do not":           {canary: "kernel-headers=1:2", node: "kernel-headers=1:2", drain: ifNeeded, want: "[{kernel-headers 2}]"},
		"a kernel with reboots off":    {canary: "kernel=1:2 udev=1:2", node: "kernel=1:2 udev=1:2", drain: never, want: "[{kernel 2}]"},
		"a reboot is pending":          {canary: "ssl=1:2", node: "ssl=1:2", drain: ifNeeded, rebootPending: true, want: "[{ssl 2}] drain"},
		"a node that is going to fail": {canary: "ssl=1:2 udev=1:2", node: "ssl=1 udev=1:2", drain: done, want: "[] missing"},
		"a runtime of another minor":   {canary: "runc=1.2.0:1.2.1", node: "runc=1.1.0:1.1.1,1.2.1", drain: done, want: "[{runc 1.1.1}] disrupts"},
		"the kubelet by consent":       {canary: "kubelet=1:2", node: "kubelet=1:2", drain: ifNeeded, runtime: true, want: "[{kubelet 2}] drain disrupts"},
		"and under pods":               {canary: "kubelet=1:2 udev=1:2", node: "kubelet=1:2 udev=1:2", runtime: true, want: "[{kubelet 2}]"},
	} {
		settings := v1alpha1.PatchSettings{IncludeRuntime: c.runtime}
		plan := nodeOf(c.node).Plan(&v1alpha1.PatchRequest{PatchSettings: settings, Install: nodeOf(c.canary).Resolve(settings), Drain: c.drain}, c.rebootPending)
		got := fmt.Sprint(plan.Due)
		for i, set := range []bool{plan.NeedsDrain, plan.Disrupts, len(plan.Missing) > 0} {
			if set {
				got += []string{" drain", " disrupts", " missing"}[i]
			}
		}
		if got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestRebootCause(t *testing.T) {
	boot := time.Unix(1000, 0)
	for _, c := range []struct {
		running, kernels, installed string
		after                       time.Duration
		want                        bool
	}{
		{"6.6.1.mshv1-1.azl3", "6.6.1.mshv1-1.azl3 6.6.2.mshv2-1.azl3", "", 0, true},
		{"5.14.0-427.el9.x86_64", "0-rescue-abc 5.14.0-503.1.el9_5.x86_64", "", 0, true},
		{"6.1.0-1-cloud-amd64", "6.1.0-1-cloud-amd64 6.1.0-2-rt-amd64", "", 0, false},
		{"6.1.0-2-amd64", "6.1.0-1-amd64", "", 0, false},
		{"6.1.0-1-amd64", "6.1.0-1-amd64", "linux-image-6.1.0-1-amd64", time.Minute, true},
		{"", "", "glibc", time.Minute, true},
		{"", "", "glibc", -time.Minute, false},
		{"", "", "glibc", 2 * time.Hour, false},
		{"", "", "kernel-tools", time.Minute, false},
	} {
		n := Node{Packages: []Package{{Name: c.installed, Time: boot.Add(c.after)}}, Compare: cmp.Compare[string]}
		var kernels []Kernel
		for release := range strings.FieldsSeq(c.kernels) {
			kernels = append(kernels, Kernel{release, boot.Add(time.Minute)})
		}
		if got := n.Pending(kernels, Boot{Kernel: c.running, Time: boot}, boot.Add(time.Hour)); (got.RebootCause != "") != c.want || got.UnbootedKernel != "" {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}

func TestAKernelThatTheBootPassedOverIsNeitherRebootedForNorCurrent(t *testing.T) {
	boot, n := Boot{Kernel: "6.1", Time: time.Unix(1000, 0)}, nodeOf("ssl=1")
	now := boot.Time.Add(time.Hour)
	survey := n.Survey(v1alpha1.PatchSettings{})
	survey.Pending = n.Pending([]Kernel{{"6.2", boot.Time.Add(-time.Minute)}}, boot, now)
	if got := survey.Report(nil, boot, now); got.RebootCause != "" || got.UnbootedKernel != "6.2" || !got.CurrentTime.Time.Equal(boot.Time) {
		t.Errorf("got %+v", got)
	}
}

func TestANewDiskInheritsNoTimes(t *testing.T) {
	built, now := time.Unix(1e9, 0), time.Unix(2e9, 0)
	old, fresh := nodeOf("ssl=2:2").Survey(v1alpha1.PatchSettings{}), nodeOf("ssl=1:2").Survey(v1alpha1.PatchSettings{})
	old.MachineID, fresh.MachineID, fresh.LastInstall = "old", "new", built
	before := old.Report(nil, Boot{}, now)
	if after := fresh.Report(&before, Boot{}, now); !Reimaged(&before, &after) || !after.CurrentTime.Time.Equal(built) {
		t.Errorf("got %+v after %+v", after, before)
	}
	if after := (Survey{Err: errors.New("no systemd")}).Report(&before, Boot{}, now); Reimaged(&before, &after) {
		t.Error("a look that failed passes for a new disk")
	}
}

func TestANodeIsCurrentUpToItsOldestOpenUpdate(t *testing.T) {
	day := func(n int) time.Time { return time.Unix(1e9, 0).AddDate(0, 0, n) }
	var last *v1alpha1.PackageReport
	for i, c := range []struct {
		node           string
		reboot, broken bool
		current        int
	}{
		{node: "ssl=1:2 udev=1", current: -30},
		{node: "ssl=1:2 udev=1:2", current: -30},
		{node: "ssl=2:3 udev=1:2", current: 1},
		{node: "ssl=3 udev=2", reboot: true, current: 1},
		{node: "ssl=3 udev=2", broken: true, current: 1},
		{node: "kubelet=1:2 ssl=3 udev=2", current: 5},
		{node: "a=1:2 b=1:2 c=1:2 d=1:2 e=1:2 f=1:2", current: 6},
		{node: "a=2 b=2 c=2 d=2 e=2 f=1:2", current: 6},
	} {
		survey := nodeOf(c.node).Survey(v1alpha1.PatchSettings{})
		if survey.LastInstall = day(-30); c.broken {
			survey.Err = errors.New("no mirror")
		}
		last = new(survey.Report(last, Boot{RebootRequired: c.reboot}, day(i)))
		if !last.CurrentTime.Time.Equal(day(c.current)) || last.CheckTime.Time.Equal(day(i)) == c.broken {
			t.Errorf("day %d: got %+v, want it current up to day %d", i, last, c.current)
		}
	}
}
