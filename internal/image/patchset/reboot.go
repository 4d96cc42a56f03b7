package patchset

import (
	"fmt"
	"strings"
	"time"
	"unicode"
)

// Boot is what a node is running.
type Boot struct {
	// Kernel is as uname -r prints it.
	Kernel string
	// Time is zero if the host does not say.
	Time time.Time
	// RebootRequired is whether the operating system asks for a reboot.
	RebootRequired bool
}

// Kernel is an installed kernel image.
type Kernel struct {
	// Release is as uname -r prints it.
	Release string
	// Time is when the image was put in place.
	Time time.Time
}

// Pending is what is installed and not yet running.
type Pending struct {
	// RebootCause says what a reboot would put into effect.
	RebootCause string
	// UnbootedKernel is a newer kernel that was there at the last boot, and so is not the boot loader's choice.
	UnbootedKernel string
}

// Pending stands in for /run/reboot-required, which only Ubuntu's packages and unattended-upgrades leave.
func (n Node) Pending(kernels []Kernel, boot Boot, now time.Time) Pending {
	newest := Kernel{Release: boot.Kernel}
	for _, k := range kernels {
		if boot.Kernel != "" && flavourOf(k.Release) == flavourOf(boot.Kernel) && n.Compare(k.Release, newest.Release) > 0 {
			newest = k
		}
	}
	switch {
	case newest.Release == boot.Kernel:
		return Pending{RebootCause: n.installedSince(boot, now)}
	case !boot.Time.IsZero() && (newest.Time.Before(boot.Time) || newest.Time.After(now)):
		return Pending{RebootCause: n.installedSince(boot, now), UnbootedKernel: clip(newest.Release)}
	}
	return Pending{RebootCause: fmt.Sprintf("kernel %s is installed, and %s is running", newest.Release, boot.Kernel)}
}

func (n Node) installedSince(boot Boot, now time.Time) string {
	for _, p := range n.Packages {
		// Debian also updates a kernel without changing its release.
		loadedAtBoot := isKernel(p.Name) || matches(p.Name, "glibc", "libc6", "systemd", "dbus", "dbus-broker", "dbus-daemon")
		// A time to come is from a clock that was wrong, and no reboot would get past it.
		if loadedAtBoot && !boot.Time.IsZero() && p.Time.After(boot.Time) && !p.Time.After(now) {
			return p.Name + " was installed after the boot"
		}
	}
	return ""
}

// flavourOf keeps the letters of a release, so that 6.1.0-18-cloud-amd64 is not compared with 6.1.0-20-rt-amd64.
func flavourOf(release string) string {
	return strings.Join(strings.FieldsFunc(release, func(r rune) bool { return !unicode.IsLetter(r) }), " ")
}
