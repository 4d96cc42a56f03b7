package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/image/patchset"
)

func (a *app) patchCommand() *cobra.Command {
	return a.rolloutCommand(operation{action: v1alpha1.ActionPatch, addFlags: addPatchFlags}, &cobra.Command{
		Use:   "patch",
		Short: "Install security updates, and reboot the nodes that need it",
		Long: `Have the canary resolve one set of security updates, and install that set on every node. A node for which
the set needs a reboot is drained first. Windows nodes are left alone. The command creates a NodeRollout, which the
controller carries out.`,
		Example: a.example(
			"# Patch a pool and watch it",
			"patch --pool workers --wait",
			"# Install what is safe under running pods, and report the rest",
			"patch --pool workers --reboot=false",
			"# Leave the GPU driver alone",
			"patch --pool gpu --exclude 'nvidia-*,libnvidia-*'",
		),
	})
}

func addPatchFlags(cmd *cobra.Command, f *specFlags) {
	flags, patch := cmd.Flags(), &f.given.Patch
	addSwitchFlag(cmd, &patch.Reboot, "reboot", "Drain and reboot the nodes that need it")
	flags.Var(parsedValue(&patch.Exclude, "", func(text string) ([]string, error) {
		patterns := slices.Clone(patch.Exclude)
		for pattern := range strings.SplitSeq(text, ",") {
			patterns = append(patterns, strings.TrimSpace(pattern))
		}
		return patterns, patchset.CheckSettings(v1alpha1.PatchSettings{Exclude: patterns})
	}), "exclude", "Leave the packages alone that match this `PATTERN`. Repeat it, or separate patterns with commas")
	flags.BoolVar(&patch.IncludeRuntime, "include-runtime", false, "Update the kubelet too, and let the container runtime change its minor version")
	// These two are checked later, since a flag's own error would repeat a password.
	flags.StringVar(&patch.Mirror, "mirror", "", "Use the security repository at this `URL` in place of the nodes' own sources")
	flags.StringVar(&patch.Proxy, "proxy", "", "Reach repositories through the HTTP proxy at this `URL`")
	cmd.PreRunE = func(*cobra.Command, []string) error { return patchset.CheckSettings(patch.PatchSettings) }
	addPoolChangeFlags(cmd, f)
}
