package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nodemolt/nodemolt/internal/provider/azure"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/cluster/load"
	"github.com/nodemolt/nodemolt/internal/phrase"
	"github.com/nodemolt/nodemolt/internal/provider"
	"github.com/nodemolt/nodemolt/internal/rollout/action"
	"github.com/nodemolt/nodemolt/internal/rollout/forecast"
	"github.com/nodemolt/nodemolt/internal/view"
	"github.com/nodemolt/nodemolt/internal/view/web"
)

// planRequest is one forecast.
type planRequest struct {
	flags  previewFlags
	source sourceFlags
	times  forecast.Options
	format string
}

func (a *app) planCommand() *cobra.Command {
	r := &planRequest{times: forecast.Options{RebootTime: forecast.DefaultRebootTime, StopTime: forecast.DefaultStopTime}}
	cmd := &cobra.Command{
		Use:   "plan [ROLLOUT]",
		Short: "Show a rollout's order, how long it will take, and what limits it",
		Long: `Run the planner forward on a copy of the cluster, and show the order of the nodes, the expected duration
and what limits it. It needs nothing installed and only reads. With no target it takes every node. Given the
name of a rollout, it forecasts the rest of that one. It runs no pre-flight checks.

The exit status is 1 if some node would never be done or the image cannot be reached, and 2 for bad usage or if
the cluster could not be read in full.`,
		Example: a.example(
			"# How long would a restart of a pool take?", "plan --pool workers --reboot-time 90s",
			"# Would a higher maxUnavailable help?", "plan --pool workers --max-unavailable 25%",
			"# How long would blue/green take, two nodes at a time?", "plan --pool workers --blue-green --max-surge 2",
			"# Plan from a saved cluster", "plan --from cluster.json --action replace --max-surge 3",
		),
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return a.plan(cmd.Context(), r, args) },
	}
	flags := cmd.Flags()
	a.addTargetFlags(cmd, &r.flags.specFlags)
	flags.Var(choiceValue(&r.flags.action, v1alpha1.ActionRestart, v1alpha1.ActionPatch, v1alpha1.ActionDrain, v1alpha1.ActionReplace, v1alpha1.ActionUpgradeImage),
		"action", "Plan this `ACTION`: Restart, Patch, Drain, Replace or UpgradeImage (default Restart)")
	completeWith(cmd, "action", "restart", "patch", "drain", "replace", "upgradeimage")
	flags.Var(parsedValue(&r.times.RebootTime, phrase.Duration(forecast.DefaultRebootTime), parseDuration),
		"reboot-time", "The `TIME` that an empty node takes to be back, or a new one to join")
	flags.Var(parsedValue(&r.times.StopTime, phrase.Duration(forecast.DefaultStopTime), parseDuration),
		"stop-time", "The `TIME` that an evicted pod takes to stop, unless its grace period is shorter")
	addOutputFlag(cmd, &r.format, formatHTML)
	r.flags.addMoveFlags(cmd)
	r.flags.blueGreen.addSettings(cmd)
	addStrategyFlags(cmd, &r.flags.specFlags)
	addDrainFlags(cmd, &r.flags.specFlags)
	addScheduleFlags(cmd, &r.flags.specFlags)
	addIgnorePolicyFlag(cmd, &r.flags.specFlags)
	flags.BoolVar(&r.flags.given.AllowDataLoss, "allow-data-loss", false, "Let Replace or a reimage wipe the data stored on a node")
	addSourceFlags(cmd, &r.source)
	return cmd
}

func (r *planRequest) spec(named bool) (v1alpha1.NodeRolloutSpec, error) {
	spec, err := r.flags.rollout()
	switch {
	case named && !equality.Semantic.DeepEqual(spec, v1alpha1.NodeRolloutSpec{}):
		return spec, errors.New("a rollout that exists has its own nodes and settings: give its name or the flags of a new one, not both")
	case err != nil:
		return spec, err
	case spec.Action == v1alpha1.ActionUpgradeImage && spec.Pool == "":
		return spec, errors.New("AKS upgrades a whole pool: give --pool")
	}
	spec.Action = cmp.Or(spec.Action, v1alpha1.ActionRestart)
	return spec, nil
}

func (a *app) plan(ctx context.Context, r *planRequest, args []string) error {
	spec, err := r.spec(len(args) > 0)
	if err != nil {
		return err
	}
	found, err := a.load(ctx, &r.source, load.Options{PoolLabel: r.flags.poolLabel})
	if err != nil {
		return err
	}
	way := foreseeRoute(ctx, &r.source, found, &spec)
	if way != nil && way.Refusal != "" {
		return failedf("%s", phrase.Line(way.Refusal))
	}
	s, rollout, needed := found.Cluster, &v1alpha1.NodeRollout{Spec: spec}, []cluster.Kind{cluster.Nodes, cluster.Pods}
	if len(args) > 0 {
		needed = append(needed, cluster.Rollouts, cluster.States)
	}
	if gaps := describeGaps(s, needed); len(gaps) > 0 {
		return errors.New("nothing can be planned: " + strings.Join(gaps, "\n"))
	}
	if len(args) > 0 {
		if rollout = s.Rollouts[strings.ToLower(args[0])]; rollout == nil {
			return fmt.Errorf("there is no rollout %q (there are: %s): to plan a new one for a pool, give --pool",
				args[0], cmp.Or(phrase.List(slices.Sorted(maps.Keys(s.Rollouts)), 10), "none"))
		}
	}
	inherited := found.Inherit(rollout)
	if inherited.Conflict != "" {
		return failedf("%s", phrase.Line(inherited.Conflict))
	}
	rollout = rollout.DeepCopy()
	rollout.Spec = inherited.Apply(rollout.Spec)
	opts := r.times
	opts.Now, opts.ControllerNode, opts.Headroom = found.Time, found.ControllerNode(), found.Autoscaler.Headroom
	opts.Route = cmp.Or(rollout.Route(), azure.RouteByName(rollout.Spec.Image))
	if way != nil {
		opts.Route = way.Kind
	}
	f, err := interruptibly(ctx, func() (*forecast.Forecast, error) { return forecast.Run(s, rollout, opts) })
	if err != nil {
		return err
	}
	f.Notes = slices.Concat(f.Notes, routeNotes(way, &rollout.Spec), providerNotes(s, rollout))
	f.Notes = slices.Concat(f.Notes, view.Inherited(inherited.Summary), blackoutNotes(rollout.Spec, found.Time))
	gaps := describeGaps(s, kindsThatShapeAPlan(s))
	if gap := found.Policies.Gap; gap != nil {
		gaps = append(gaps, gap.Reason+": "+gap.Fix)
	}
	for _, gap := range gaps {
		f.Notes = append(f.Notes, "The plan may be wrong: "+gap)
	}
	f.Notes = append(f.Notes, found.Notes...)
	if r.format == formatHTML {
		err = web.WritePlan(a.Out, f, rollout.Spec.Target, found.Time)
	} else if r.format != "" {
		err = a.print(r.format, f)
	} else {
		err = a.printf("%s", strings.Join(view.Timeline(f, rollout.Spec.Target, a.style(a.Out)), "\n"))
	}
	switch {
	case err != nil:
		return err
	case len(f.Blocked) > 0:
		return exitWith(exitFailed)
	case len(gaps) > 0 || way != nil && way.Unread != "":
		return exitWith(exitUnknown)
	}
	return nil
}

func kindsThatShapeAPlan(s *cluster.Snapshot) []cluster.Kind {
	for _, p := range s.Pods {
		if len(p.Claims) > 0 {
			return []cluster.Kind{cluster.PDBs, cluster.Claims, cluster.Volumes}
		}
	}
	return []cluster.Kind{cluster.PDBs}
}

// providerNotes says so if the forecast has assumed a cloud that the cluster does not show.
func providerNotes(s *cluster.Snapshot, r *v1alpha1.NodeRollout) []string {
	if !action.Of(r).NeedsCloud() || slices.ContainsFunc(s.ProviderIDs(), provider.OnAzure) {
		return nil
	}
	return []string{"This assumes an AKS pool or an Azure scale set. No node here has an Azure provider ID, so the rollout would fail."}
}

func describeGaps(s *cluster.Snapshot, kinds []cluster.Kind) []string {
	var gaps []string
	for _, kind := range kinds {
		if gap, missing := s.Gaps[kind]; missing {
			gaps = append(gaps, strings.TrimPrefix(fmt.Sprintf("%s: %s: %s", gap.Source, gap.Reason, gap.Fix), ": "))
		}
	}
	return slices.Compact(gaps)
}
