package packages

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/image/patchset"
)

// lock gives the root dnf's own versionlock plugin, with these locks.
func (r *root) lock(locks ...string) {
	const plugin = "/usr/lib/python3/dist-packages/dnf-plugins/versionlock.py"
	if _, err := os.Stat(plugin); err != nil {
		r.Fatalf("%v: install dnf-plugins-core", err)
	}
	list := "/etc/dnf/plugins/versionlock.list"
	r.put(list, "# a comment\n"+strings.Join(locks, "\n")+"\n")
	r.put("etc/dnf/plugins/versionlock.conf", "[main]\nenabled=1\nlocklist="+r.dir+list+"\n")
	must(r.T, os.Symlink(plugin, filepath.Join(r.dir, "etc/dnf/plugins/versionlock.py")))
}

func TestDnfHonoursVersionLocksAndReports(t *testing.T) {
	d := newRPMs(t)
	const long = "a-name-so-long-that-dnf-breaks-the-line-after-it-in-its-table"
	d.add("", "locked=1", "ranged=1.0", "ssl=1:1", long+"=1")
	d.add("security", "locked=2", "ranged=1.1", "ranged=2.0", "ssl=1:2", long+"=2")
	d.publish()
	r := d.node("locked=1", "ranged=1.0", "ssl=1:1", long+"=1")
	r.lock("locked-0:1-1.*", "ranged-1.*")

	want := []v1alpha1.InstalledPackage{
		{Name: long, Source: long, Version: "1-1", Update: "2-1"},
		{Name: "locked", Source: "locked", Version: "1-1", Held: true, Update: "2-1", Excluded: v1alpha1.ExcludedHeld},
		{Name: "ranged", Source: "ranged", Version: "1.0-1", Update: "1.1-1"},
		{Name: "ssl", Source: "ssl", Epoch: 1, Version: "1-1", Update: "1:2-1"},
	}
	if got := r.survey(defaults).Contents.Packages; !slices.Equal(got, want) {
		t.Errorf("got %+v", got)
	}
	// The set is from a canary with no locks.
	outcome := r.apply(v1alpha1.PatchDrainNever, defaults, setOf(rocky, "locked=2-1", "ranged=2.0-1", "ssl=1:2-1"))
	r.wantRPMs(long + "=2 locked=1 ranged=1.1 ssl=2")
	wantUpdates(t, *outcome.Survey, "locked=2-1(Held) ranged=2.0-1(Held)")
}

// A repository that keeps only its newest build has an advisory whose own version is gone.
func TestDnfTakesTheBuildThatSupersedesAFix(t *testing.T) {
	d := newRPMs(t)
	d.add("", "ssl=1")
	d.add("security", "ssl=2")
	d.add("bugfix", "ssl=3")
	must(t, os.Remove(d.file("ssl=2")))
	d.publish()
	r := d.node("ssl=1")
	outcome := r.apply(v1alpha1.PatchDrainNever, defaults, setOf(rocky, "ssl=2-1"))
	if r.wantRPMs("ssl=3"); pairsOf(outcome.Differences) != "ssl=3-1" {
		t.Errorf("the differences are %v", outcome.Differences)
	}
	wantUpdates(t, r.survey(defaults), "")
}

func TestDnfWaitsForTheDrain(t *testing.T) {
	d := newRPMs(t)
	base := []string{"ssl=1", "systemd=1", "cron=1", "runc=1.1.5"}
	d.add("", base...)
	d.add("security", "ssl=2", "systemd=2", "runc=1.1.12", "cron=2 Requires: systemd >= 2")
	d.publish()
	r, set := d.node(base...), setOf(rocky, "ssl=2-1", "systemd=2-1", "runc=1.1.12-1", "cron=2-1")
	if outcome := r.apply(v1alpha1.PatchDrainIfNeeded, defaults, set); !outcome.NeedsDrain {
		t.Errorf("got %+v", outcome)
	}
	r.wantRPMs("cron=1 runc=1.1.5 ssl=1 systemd=1")
	wantUpdates(t, *r.apply(v1alpha1.PatchDrainNever, defaults, set).Survey, "cron=2-1 runc=1.1.12-1 systemd=2-1")
	wantUpdates(t, *r.apply(v1alpha1.PatchDrainDone, defaults, set).Survey, "")
	r.wantRPMs("cron=2 runc=1.1.12 ssl=2 systemd=2")
}

func TestDnfAsksForNoDrainOverWhatCannotBeInstalled(t *testing.T) {
	d := newRPMs(t)
	base := []string{"kernel-nvidia=1", "nvidia=1", "ssl=1"}
	d.add("", base...)
	d.add("security", "nvidia=2", "ssl=2", "kernel-nvidia=2 Requires: nvidia >= 2")
	d.publish()
	settings := v1alpha1.PatchSettings{Exclude: []string{"nvidia"}}
	r := d.node(base...)
	// The second time, nothing else is due.
	for range 2 {
		outcome := r.apply(v1alpha1.PatchDrainIfNeeded, settings, setOf(rocky, "kernel-nvidia=2-1", "ssl=2-1"))
		if r.wantRPMs("kernel-nvidia=1 nvidia=1 ssl=2"); outcome.NeedsDrain {
			t.Errorf("got %+v", outcome)
		}
		wantUpdates(t, *outcome.Survey, "kernel-nvidia=2-1 nvidia=2-1(Settings)")
	}
}

func TestDnfRemovesTheOldestKernel(t *testing.T) {
	d := newRPMs(t)
	d.add("security", "kernel=1", "kernel=2", "kernel=3", "kernel=4")
	d.publish()
	r := d.node("kernel=1", "kernel=2", "kernel=3")
	must(t, r.install(defaults, setOf(rocky, "kernel=4-1")))
	r.wantRPMs("kernel=2 kernel=3 kernel=4")
}

// Nothing leaves a sentinel here, and the agent has installed nothing.
func TestDnfsKernelIsComparedWithTheRunningOne(t *testing.T) {
	d := newRPMs(t)
	d.add("security", "kernel-hwe=6.12.9 /boot/vmlinuz-6.12.9-1.azl3", "kernel-hwe=6.12.40 /boot/vmlinuz-6.12.40-1.azl3")
	d.publish()
	r := d.node("kernel-hwe=6.12.9", "kernel-hwe=6.12.40")
	for running, want := range map[string]bool{"6.12.9-1.azl3": true, "6.12.40-1.azl3": false} {
		survey := r.Survey(t.Context(), defaults, patchset.Boot{Kernel: running})
		if must(t, survey.Err); (survey.RebootCause != "") != want || len(survey.Contents.Packages) != 2 {
			t.Errorf("on %s: %+v", running, survey)
		}
	}
	// An image's own time is that of its build, which is before any boot.
	must(t, os.Chtimes(r.dir+"/boot/vmlinuz-6.12.40-1.azl3", time.Time{}, time.Unix(1e9, 0)))
	for booted, want := range map[time.Duration]string{-time.Hour: "", time.Minute: "6.12.40-1.azl3"} {
		survey := r.Survey(t.Context(), defaults, patchset.Boot{Kernel: "6.12.9-1.azl3", Time: time.Now().Add(booted)})
		if survey.UnbootedKernel != want || (survey.RebootCause == "") == (want == "") {
			t.Errorf("booted %s after the install: %+v", booted, survey.Pending)
		}
	}
}
