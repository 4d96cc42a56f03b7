package packages

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/image/patchset"
)

func (d *debs) addAll(suite string, pairs ...string) {
	for _, pair := range pairs {
		d.add(suite, pair)
	}
}

func TestAptReportsTheNodesOwnState(t *testing.T) {
	d := newDebs(t)
	d.add("bookworm", "libssl3=1:3.0-1", "Source: openssl")
	d.add("bookworm-security", "libssl3=1:3.0-2", "Source: openssl")
	d.addAll("bookworm", "editor=1", "editor=2", "held=1", "kubelet=1")
	d.addAll("bookworm-security", "held=2", "kubelet=2")
	d.publish()
	r := d.node("libssl3=1:3.0-1", "editor=1", "held=1", "kubelet=1")
	r.hold("held")
	r.put("etc/machine-id", "abc\n")

	survey := r.survey(defaults)
	want := []v1alpha1.InstalledPackage{
		{Name: "editor", Source: "editor", Version: "1"},
		{Name: "held", Source: "held", Version: "1", Held: true, Update: "2", Excluded: v1alpha1.ExcludedHeld},
		{Name: "kubelet", Source: "kubelet", Version: "1", Update: "2", Excluded: v1alpha1.ExcludedBySettings},
		{Name: "libssl3", Source: "openssl", Epoch: 1, Version: "3.0-1", Update: "1:3.0-2"},
	}
	if !slices.Equal(survey.Contents.Packages, want) || survey.Contents.OS != debian || survey.MachineID != "abc" {
		t.Errorf("got %+v", survey.Contents)
	}

	d.down.Store(true)
	r.put("boot/vmlinuz-6.1.0-9-cloud-amd64", "")
	r.put("boot/vmlinuz-6.1.0-10-cloud-amd64", "")
	survey = r.Survey(t.Context(), defaults, patchset.Boot{Kernel: "6.1.0-9-cloud-amd64"})
	wantTrouble(t, survey.Err, v1alpha1.ReasonMirrorUnreachable)
	if len(survey.Contents.Packages) != len(want) || !strings.Contains(survey.RebootCause, "6.1.0-10-cloud-amd64 is installed") {
		t.Errorf("with a dead mirror: %+v", survey)
	}
}

func TestAptPatchesWhatTheCanaryLacksAndWhatIsSuperseded(t *testing.T) {
	d := newDebs(t)
	d.addAll("bookworm", "ssl=1", "zlib=1", "editor=1", "nfs=1")
	d.addAll("bookworm-security", "ssl=2", "zlib=2", "nfs=2")
	d.publish()
	set := d.node("ssl=1", "zlib=1", "editor=1").resolve(defaults, "ssl=2 zlib=2")

	d.withdraw("bookworm-security", "ssl=2")
	d.addAll("bookworm-security", "ssl=3", "editor=2")
	d.publish()
	r := d.node("ssl=1", "zlib=1", "editor=1", "nfs=1")
	outcome := r.apply(v1alpha1.PatchDrainIfNeeded, defaults, set)
	// The canary had the editor, and has not tried its update.
	r.wantDebs("editor=1 nfs=2 ssl=3 zlib=2")
	if got := pairsOf(outcome.Differences); got != "nfs=2 ssl=3" {
		t.Errorf("the differences are %q", got)
	}
	wantUpdates(t, *outcome.Survey, "editor=2")

	stale := d.node("ssl=1", "zlib=1")
	wantTrouble(t, stale.install(defaults, setOf(debian, "ssl=4", "zlib=2")), v1alpha1.ReasonPackageMissing)
	stale.wantDebs("ssl=3 zlib=2")
}

func TestAptWaitsForTheDrain(t *testing.T) {
	d := newDebs(t)
	base := []string{"ssl=1", "systemd=252-1", "cron=1", "runc=1.1.5-1", "containerd=1.6.20-1"}
	d.addAll("bookworm", base...)
	d.addAll("bookworm-security", "ssl=2", "systemd=252-2", "runc=1.1.12-1", "runc=1.3.3-1", "containerd=1.7.2-1")
	d.add("bookworm-security", "cron=2", "Depends: systemd (>= 252-2)")
	d.publish()
	r := d.node(base...)
	set := r.resolve(defaults, "cron=2 runc=1.1.12-1 ssl=2 systemd=252-2")

	outcome := r.apply(v1alpha1.PatchDrainIfNeeded, defaults, set)
	r.wantDebs("containerd=1.6.20-1 cron=1 runc=1.1.5-1 ssl=1 systemd=252-1")
	downloads, _ := filepath.Glob(r.dir + "/var/cache/apt/archives/*.deb")
	if !outcome.NeedsDrain || !outcome.RestartsServices || len(downloads) != 4 || r.has("run/reboot-required") {
		t.Errorf("under pods: %+v, with the downloads %q", outcome, downloads)
	}

	outcome = r.apply(v1alpha1.PatchDrainNever, defaults, set)
	r.wantDebs("containerd=1.6.20-1 cron=1 runc=1.1.5-1 ssl=2 systemd=252-1")
	wantUpdates(t, *outcome.Survey, "containerd=1.7.2-1(MinorVersion) cron=2 runc=1.1.12-1 systemd=252-2")

	outcome = r.apply(v1alpha1.PatchDrainDone, defaults, set)
	r.wantDebs("containerd=1.6.20-1 cron=2 runc=1.1.12-1 ssl=2 systemd=252-2")
	wantUpdates(t, *outcome.Survey, "containerd=1.7.2-1(MinorVersion) runc=1.3.3-1(MinorVersion)")
	if !r.has("run/reboot-required") {
		t.Error("the install asked for no reboot")
	}
}

func TestAptAsksForADrainOverADependency(t *testing.T) {
	d := newDebs(t)
	d.addAll("bookworm", "libc6=1", "libc6=2")
	_, set := d.simple("Depends: libc6 (>= 2)")
	r := d.node("ssl=1", "libc6=1")
	if outcome := r.apply(v1alpha1.PatchDrainIfNeeded, defaults, set); !outcome.NeedsDrain {
		t.Errorf("got %+v", outcome)
	}
	r.wantDebs("libc6=1 ssl=1")
	r.apply(v1alpha1.PatchDrainDone, defaults, set)
	r.wantDebs("libc6=2 ssl=2")
}

// Ubuntu Pro pins its FIPS repository at 1001. That has no -security suite, and its versions trail the ordinary ones.
func TestAptKeepsToFIPS(t *testing.T) {
	d := newDebs(t)
	d.addAll("bookworm", "openssl=3.0.2-10", "openssl=3.0.2-10+Fips1", "linux-image-fips=1", "zlib=1")
	d.addAll("bookworm-security", "openssl=3.0.2-15", "zlib=2")
	d.addAll(fipsSuite, "openssl=3.0.2-16+Fips1", "linux-image-fips=2")
	d.add("bookworm-security", "openssl=3.0.2-18")
	d.publish()
	fips := func() *root {
		r := d.node("openssl=3.0.2-10+Fips1", "linux-image-fips=1", "zlib=1")
		r.put("etc/apt/sources.list.d/fips.list", "deb [trusted=yes] "+d.URL+" "+fipsSuite+" main\n")
		r.put("etc/apt/preferences.d/fips", "Package: *\nPin: release o=UbuntuFIPSUpdates\nPin-Priority: 1001\n")
		return r
	}
	const patched = "linux-image-fips=2 openssl=3.0.2-16+Fips1 zlib=2"
	canary := fips()
	must(t, canary.install(defaults, canary.resolve(defaults, patched)))
	canary.wantDebs(patched)

	// An ordinary canary's versions lie below and above the candidate.
	for _, version := range []string{"3.0.2-15", "3.0.2-18"} {
		r := fips()
		must(t, r.install(defaults, setOf(debian, "openssl="+version, "zlib=2")))
		r.wantDebs(patched)
	}
}

// A mirror replaces the node's sources, among them the pinned ones.
func TestAptKeepsToItsPinsBehindAMirror(t *testing.T) {
	d := newDebs(t)
	base := []string{"openssl=1+Fips1", "gcrypt=1", "curl=1", "zlib=1"}
	d.addAll("bookworm", base...)
	d.addAll("bookworm-security", "openssl=2", "gcrypt=3", "zlib=2")
	d.add("bookworm-security", "curl=2", "Depends: openssl (>= 2)")
	d.add(fipsSuite, "gcrypt=2")
	d.publish()
	r, mirror := d.node(base...), v1alpha1.PatchSettings{Mirror: serve(t, d.dir).URL}
	r.put("etc/apt/apt.conf.d/unsigned", "Acquire::AllowInsecureRepositories true;\nAPT::Get::AllowUnauthenticated true;\n")
	r.put("etc/apt/sources.list.d/fips.list", "deb [trusted=yes] "+d.URL+" "+fipsSuite+" main\n")
	r.put("etc/apt/preferences.d/fips", "Package: *\nPin: release o=UbuntuFIPSUpdates\nPin-Priority: 1001\n")
	r.run("apt-get", "update")

	outcome := r.apply(v1alpha1.PatchDrainDone, mirror, setOf(debian, "curl=2", "gcrypt=3", "openssl=2", "zlib=2"))
	r.wantDebs("curl=1 gcrypt=1 openssl=1+Fips1 zlib=2")
	wantUpdates(t, *outcome.Survey, "curl=2 gcrypt=3(Held) openssl=2(Held)")
}

// Otherwise every rollout would drain the node again, and install nothing.
func TestAptAsksForNoDrainOverWhatCannotBeInstalled(t *testing.T) {
	d := newDebs(t)
	d.addAll("bookworm", "nvidia=1", "linux-modules-nvidia=1", "tool=1", "libc6=1", "libc6=2")
	d.add("bookworm-security", "nvidia=2")
	d.add("bookworm-security", "linux-modules-nvidia=2", "Depends: nvidia (>= 2)")
	d.add("bookworm-security", "tool=2", "Depends: nvidia (>= 2), libc6 (>= 2)")
	_, set := d.simple()
	settings := v1alpha1.PatchSettings{Exclude: []string{"nvidia"}}
	for _, name := range []string{"linux-modules-nvidia", "tool"} {
		r := d.node("ssl=1", "nvidia=1", "libc6=1", name+"=1")
		outcome := r.apply(v1alpha1.PatchDrainIfNeeded, settings, set)
		if outcome.NeedsDrain || r.has("run/reboot-required") {
			t.Errorf("with %s: %+v", name, outcome)
		}
		r.wantListed("1 1 1 2", "dpkg-query", "--show", "--showformat", `${Version}\n`)
	}
}

func TestAptRemovesUnusedKernels(t *testing.T) {
	d := newDebs(t)
	all := []string{"orphan=1"}
	for _, abi := range []string{"1", "2", "3", "4", "5", "6"} {
		all = append(all, "linux-image-6.1.0-"+abi+"-amd64="+abi)
	}
	d.addAll("bookworm", all...)
	_, set := d.simple()
	r := d.node(append(all, "ssl=1")...)
	r.put("etc/apt/apt.conf.d/01autoremove", `APT::VersionedKernelPackages { "linux-.*"; };`)
	r.run("apt-mark", "auto", "orphan", "linux-image-6.1.0-[13456]-amd64")
	r.put("etc/apt/apt.conf.d/50unattended-upgrades", `Unattended-Upgrade::Remove-Unused-Kernel-Packages "false";`)
	install := func() {
		_, err := r.Install(t.Context(), &v1alpha1.PatchRequest{Install: set}, patchset.Boot{Kernel: "6.1.0-3-amd64", Time: time.Now()})
		must(t, err)
	}
	install()
	if !r.has("opt/linux-image-6.1.0-1-amd64") {
		t.Error("a kernel was removed against the node's setting")
	}
	r.put("etc/apt/apt.conf.d/50unattended-upgrades", "")
	install()
	// One was installed by hand, one is running, and apt keeps the newest two.
	r.wantDebs("linux-image-6.1.0-2-amd64=2 linux-image-6.1.0-3-amd64=3 linux-image-6.1.0-5-amd64=5 linux-image-6.1.0-6-amd64=6 orphan=1 ssl=2")
}

// apt removes only the kernels that it takes to be installed automatically.
func TestAptKeepsTrackOfWhatWasInstalledByHand(t *testing.T) {
	d := newDebs(t)
	d.addAll("bookworm", "linux-image-cloud=1")
	d.add("bookworm-security", "linux-image-6.1.0-2-cloud=2")
	d.add("bookworm-security", "linux-image-cloud=2", "Depends: linux-image-6.1.0-2-cloud, ssl")
	_, set := d.simple()
	r := d.node("ssl=1", "linux-image-cloud=1")
	r.run("apt-mark", "auto", "ssl")
	must(t, r.install(defaults, set))
	r.wantDebs("linux-image-6.1.0-2-cloud=2 linux-image-cloud=2 ssl=2")
	r.wantListed("linux-image-cloud", "apt-mark", "showmanual")
}
