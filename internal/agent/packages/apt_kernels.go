package packages

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/nodemolt/nodemolt/internal/image/patchset"
)

// versionedKernel matches the packages of one kernel release, such as linux-modules-5.15.0-91-generic.
var versionedKernel = regexp.MustCompile(`^linux-(?:[a-z0-9.]+-)+?([0-9]+\.[0-9]+\.[0-9]+(?:-[0-9]+|\+[a-z0-9+]+)?)(?:-[a-z0-9-]+)?$`)

// removeUnusedKernels removes what unattended-upgrades would: the kernel packages that apt itself calls unused.
// apt keeps the newest, and those that were installed by hand.
func (a *apt) removeUnusedKernels(ctx context.Context, running string) error {
	setting, err := a.run(ctx, "apt-config", "shell", "remove", "Unattended-Upgrade::Remove-Unused-Kernel-Packages/b")
	if err != nil || strings.Contains(setting, "false") || running == "" {
		return err
	}
	trial, err := a.run(ctx, "apt-get", "-q", "--simulate", "autoremove")
	unused := slices.DeleteFunc(parseTrial(trial, "Remv"), func(name string) bool {
		found := versionedKernel.FindStringSubmatch(name)
		return found == nil || strings.HasPrefix(running+"-", found[1]+"-") || patchset.Excluded(a.settings, name)
	})
	if len(unused) > 0 {
		err = a.purge(ctx, unused)
	}
	// Broken dependencies stop this, and may be what the install mends.
	if trouble, known := errors.AsType[*Trouble](err); known && !trouble.Passes() {
		return nil
	}
	return err
}

// purge does nothing if apt would change any other package with these.
func (a *apt) purge(ctx context.Context, names []string) error {
	command := slices.Concat([]string{"apt-get", "-q", "--yes", "-o", "APT::Get::AutomaticRemove=false", "-o", "Dpkg::Use-Pty=false", "purge"}, names)
	trial, err := a.run(ctx, append(command, "--simulate")...)
	if err != nil || len(parseTrial(trial, "Inst", "Remv", "Purg")) != len(names) {
		return err
	}
	_, err = a.run(ctx, command...)
	return err
}
