package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster/load"
	"github.com/nodemolt/nodemolt/internal/cluster/load/manifest"
	"github.com/nodemolt/nodemolt/internal/phrase"
	"github.com/nodemolt/nodemolt/internal/preflight"
	"github.com/nodemolt/nodemolt/internal/preflight/apilifecycle"
	"github.com/nodemolt/nodemolt/internal/provider/azure/checks"
	"github.com/nodemolt/nodemolt/internal/view"
	"github.com/nodemolt/nodemolt/internal/view/ci"
	"github.com/nodemolt/nodemolt/internal/view/web"
)

// preflightRequest is one run of the checks. The zero value reads the live cluster, for every node.
type preflightRequest struct {
	spec      v1alpha1.NodeRolloutSpec
	poolLabel string
	source    sourceFlags
	version   apilifecycle.Release
	files     []string
	runChecks bool
}

func (a *app) preflightCommand() *cobra.Command {
	var (
		r       preflightRequest
		rollout previewFlags
		format  = "table"
		verbose bool
	)
	cmd := &cobra.Command{
		Use:   "preflight",
		Short: "Tell whether a rollout or a Kubernetes upgrade will work",
		Long: `Tell whether a rollout or a Kubernetes upgrade will work. It needs nothing installed, and only reads
unless --run-checks is given. With no target it takes every node. With -f alone it contacts no cluster.

The exit status is 0 for Pass or Warn, 1 for Block, and 2 for Unknown or bad usage.`,
		Example: a.example(
			"# Can the nodes of a pool be drained?", "preflight --pool workers",
			"# Can a pool be replaced by one on this image?", "preflight --pool workers --blue-green --image AKSUbuntu-2204gen2containerd-202608.20.0",
			"# What would an upgrade to 1.35 break?", "preflight --target-version 1.35",
			"# Check manifests, with no cluster.", "preflight -f manifests/ --target-version 1.35 -o sarif",
		),
		Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if r.spec, err = rollout.rollout(); err != nil {
				return err
			}
			r.poolLabel = rollout.poolLabel
			result, err := a.runPreflight(cmd.Context(), &r)
			if err != nil {
				return err
			}
			if err := a.printPreflight(result, format, verbose); err != nil {
				return err
			}
			return exitWith(verdictStatus(result.Verdict))
		},
	}
	flags := cmd.Flags()
	a.addTargetFlags(cmd, &rollout.specFlags)
	flags.Var(parsedValue(&r.version, "", parseTargetVersion), "target-version", "Check an upgrade to this Kubernetes `VERSION`, such as 1.35")
	flags.VarP(parsedValue(&r.files, "", func(text string) ([]string, error) {
		path, err := parseName(text)
		return append(r.files, path), err
	}), "filename", "f", "Check the manifests in this file or folder `PATH`; - is stdin. Repeat it for more")
	addOutputFlag(cmd, &format, "table", "markdown", "junit", "sarif", formatHTML)
	flags.BoolVarP(&verbose, "verbose", "v", false, "Show every finding in the table")
	flags.Var(choiceValue(&rollout.action, v1alpha1.ActionRestart, v1alpha1.ActionPatch, v1alpha1.ActionDrain, v1alpha1.ActionReplace, v1alpha1.ActionUpgradeImage),
		"action", "Check for this `ACTION`: Restart, Patch, Drain, Replace or UpgradeImage (default a restart, with nothing installed)")
	rollout.addMoveFlags(cmd)
	addFlagsThatBearOnChecks(cmd, &rollout.specFlags)
	addCheckFlags(cmd, &rollout.specFlags)
	addIgnorePolicyFlag(cmd, &rollout.specFlags)
	flags.BoolVar(&r.runChecks, "run-checks", false, "Also run the cluster's PreflightChecks, which creates Jobs")
	addSourceFlags(cmd, &r.source)
	return cmd
}

func addFlagsThatBearOnChecks(cmd *cobra.Command, f *specFlags) {
	borrowFlags(cmd, func(all *cobra.Command) { addStrategyFlags(all, f) }, "max-unavailable", "max-surge", "ignore-placement")
	borrowFlags(cmd, func(all *cobra.Command) { addDrainFlags(all, f) }, "force", "wait-for-pods", "wait-for-jobs", "terminating-timeout")
	borrowFlags(cmd, func(all *cobra.Command) { addRestartFlags(all, f) }, "via", "min-surge", "resume-upgrade")
	borrowFlags(cmd, func(all *cobra.Command) { addPatchFlags(all, f) }, "reboot")
	cmd.Flags().BoolVar(&f.given.AllowDataLoss, "allow-data-loss", false, "Accept that Replace or a reimage wipes the data stored on a node")
}

func parseTargetVersion(text string) (apilifecycle.Release, error) {
	release, err := apilifecycle.ParseRelease(text)
	// YAML and spreadsheets turn 1.30 into 1.3, against which every manifest would pass.
	if err == nil && release < 8 {
		return 0, fmt.Errorf("%s is older than any deprecation: if you meant %[1]s0, quote it so that it keeps its zero", release)
	}
	return release, err
}

func verdictStatus(verdict v1alpha1.Verdict) int {
	switch verdict {
	case v1alpha1.VerdictPass, v1alpha1.VerdictWarn:
		return exitOK
	case v1alpha1.VerdictBlock:
		return exitFailed
	}
	return exitUnknown
}

func (r *preflightRequest) filesOnly() bool {
	targeted := r.spec.AllNodes || r.spec.Pool != "" || r.spec.NodeSelector != nil || len(r.spec.NodeNames) > 0
	return len(r.files) > 0 && !targeted && r.source.from == "" && r.spec.Action == "" && !r.runChecks
}

func (r *preflightRequest) validate() error {
	if r.source.from != "" && r.runChecks {
		return errors.New("--run-checks creates Jobs, so it needs a live cluster: leave out --from")
	}
	if r.source.from == "-" && slices.Contains(r.files, "-") {
		return errors.New("--from and -f cannot both read stdin: save one of them to a file")
	}
	return preflight.CheckNames(r.spec.Preflight, checks.All()...)
}

// runPreflight gathers the facts and runs the checks. It prints no result.
func (a *app) runPreflight(ctx context.Context, r *preflightRequest) (ci.Result, error) {
	var result ci.Result
	if err := r.validate(); err != nil {
		return result, err
	}
	facts := &preflight.Facts{Now: time.Now(), Spec: r.spec}
	if !r.filesOnly() {
		cluster, err := a.load(ctx, &r.source, load.Options{PoolLabel: r.poolLabel, ScanAPIs: r.version != 0})
		if err != nil {
			return result, err
		}
		way := foreseeRoute(ctx, &r.source, cluster, &r.spec)
		if facts, err = cluster.Facts(r.spec); err != nil {
			return result, err
		}
		facts.Route = way
		result.Scope = []string{ci.NodeScope(facts.Targets)}
		inherited := cluster.Inherit(&v1alpha1.NodeRollout{Spec: r.spec})
		result.Notes = slices.Concat(view.Inherited(inherited.Summary), blackoutNotes(facts.Spec, cluster.Time), cluster.Notes, preflight.LeftOut(facts))
	}
	if len(r.files) > 0 {
		read, err := interruptibly(ctx, func() (manifest.Summary, error) { return load.Manifests(r.files, a.In, &facts.APIs) })
		if err != nil {
			return result, err
		}
		result.Scope = append(result.Scope, phrase.Count(read.Objects, "object")+" in "+phrase.Count(read.Files, "file"))
	}
	if facts.Cluster != nil && r.source.from == "" {
		notes, err := a.userChecks(ctx, facts, r.runChecks)
		if err != nil {
			return result, err
		}
		result.Notes = append(result.Notes, notes...)
	}
	facts.APIs.Target = r.version
	result.Report, result.Notes = preflight.Run(facts, checks.All()...), append(result.Notes, releaseNote(facts))
	return result, nil
}

func releaseNote(facts *preflight.Facts) string {
	release, how := facts.Release()
	note := fmt.Sprintf("APIs were checked against %s, %s.", release, how)
	if facts.APIs.Target == 0 && facts.Cluster != nil {
		note += " For Helm releases and the rest, give --target-version."
	}
	return note
}

// printPreflight sends the notes to stderr where the format has no place for them.
func (a *app) printPreflight(result ci.Result, format string, verbose bool) error {
	switch format {
	case "table":
		return ci.Table(a.Out, result, a.style(a.Out), verbose)
	case formatHTML:
		return web.WritePreflight(a.Out, result, time.Now())
	case "markdown":
		return ci.Markdown(a.Out, result)
	}
	for _, line := range append([]string{result.Summary()}, result.Notes...) {
		a.notef("%s", phrase.Line(line))
	}
	switch format {
	case "junit":
		return ci.JUnit(a.Out, result.Report)
	case "sarif":
		return ci.SARIF(a.Out, result.Report)
	case formatYAML:
		return ci.YAML(a.Out, result.Report)
	}
	return a.print(format, result.Report)
}
