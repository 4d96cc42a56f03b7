package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/phrase"
	"github.com/nodemolt/nodemolt/internal/view"
)

type statusOptions struct {
	watch     bool
	timeout   time.Duration
	poolLabel string
	format    string
}

func (a *app) statusCommand() *cobra.Command {
	var o statusOptions
	cmd := &cobra.Command{
		Use:   "status [NAME]",
		Short: "Show a rollout, or the pools, policies and rollouts",
		Long: `Show how far a rollout has come and what each node waits for. With no name, show the pools, the policies
and the rollouts, and the unfinished one in full if there is just one. It only reads, and needs nothing installed.`,
		Example: a.example(
			"# The pools, their policies and their rollouts",
			"status",
			"# Follow the rollout that is under way",
			"status --watch",
		),
		RunE: func(cmd *cobra.Command, args []string) error { return a.status(cmd.Context(), args, o) },
	}
	a.takeRolloutName(cmd, true)
	cmd.Flags().BoolVarP(&o.watch, "watch", "w", false, "Show the rollout until it ends, and exit with 1 unless it succeeds")
	addTimeoutFlag(cmd, &o.timeout, "--watch")
	addPoolLabelFlag(cmd, &o.poolLabel)
	addOutputFlag(cmd, &o.format)
	return cmd
}

func (a *app) status(ctx context.Context, args []string, o statusOptions) error {
	if o.timeout > 0 && !o.watch {
		return errors.New("--timeout limits --watch, which was not given: add --watch")
	}
	c, err := a.connect(ctx)
	if err != nil {
		return err
	}
	if len(args) == 0 && !o.watch {
		return a.showOverview(ctx, c, o)
	}
	rollout, err := c.pickRollout(ctx, args)
	if errors.Is(err, errAllFinished) || errors.Is(err, errNotInstalled) && len(args) == 0 {
		a.notef("There is no unfinished rollout to watch.")
		return a.showOverview(ctx, c, o)
	} else if err != nil {
		return err
	}
	if !view.PhaseOf(rollout).Final() {
		a.warnIfNoController(ctx, c)
	}
	if err := rollout.Unreadable.Err("NodeRollout", rollout.Name); err != nil {
		a.warnf("%s", phrase.Line(err.Error()))
	}
	if o.watch {
		live := a.liveView(a.Out)
		if o.format != "" {
			live = &documentStream{app: a, format: o.format}
		}
		_, err := a.follow(ctx, c, rollout, following{goal: untilOutcome, timeout: o.timeout, live: live})
		return err
	}
	model := view.NewRollout(rollout, c.reportOf(ctx, rollout))
	if o.format != "" {
		err = a.print(o.format, model)
	} else {
		err = a.printLines(model.Frame(time.Now(), a.style(a.Out), 0))
	}
	if err == nil && (model.Phase == v1alpha1.RolloutFailed || model.Stalled) {
		return exitWith(exitFailed)
	}
	return err
}

// showOverview prints what it can read, and names what it cannot.
func (a *app) showOverview(ctx context.Context, c *connection, o statusOptions) error {
	overview, unread := c.overview(ctx, o.poolLabel)
	if ctx.Err() != nil {
		return &interruption{}
	}
	var err error
	if o.format != "" {
		err = a.print(o.format, overview)
	} else {
		err = a.printLines(overview.Lines(time.Now(), a.style(a.Out)))
	}
	switch overview.Controller {
	case view.ControllerNotInstalled:
		a.notef("\nnodemolt's CRDs are not installed. Add them with: %s", a.commandLine("install", "--crds-only"))
	case view.ControllerNotRunning:
		a.notef("\nStart the controller with: %s", a.commandLine("controller"))
	case view.ControllerUnknown:
		a.warnf("cannot tell whether the controller is running: that takes get on leases in namespace %s", v1alpha1.SystemNamespace)
	}
	if err = errors.Join(err, unread); err != nil {
		return err
	}
	if overview.WatchFailure != "" {
		return exitWith(exitFailed)
	}
	for _, m := range overview.Unfinished() {
		if m.Stalled {
			return exitWith(exitFailed)
		}
	}
	return nil
}

// overview returns the cluster as far as it can be read, beside the reasons for what could not.
func (c *connection) overview(ctx context.Context, poolLabel string) (view.Overview, error) {
	overview := view.Overview{Context: c.context, ServerVersion: c.serverVersion, Controller: view.ControllerNotInstalled}
	snapshot, now := cluster.New(poolLabel), time.Now()
	snapshot.Gaps[cluster.States] = cluster.Gap{}

	rollouts, unread := c.rollouts(ctx)
	if errors.Is(unread, errNotInstalled) {
		overview.Policies, overview.Rollouts, unread = []view.Policy{}, []view.Rollout{}, nil
	} else {
		if unread == nil {
			overview.Rollouts = []view.Rollout{}
		}
		for _, r := range rollouts {
			overview.Rollouts = append(overview.Rollouts, view.NewRollout(r, c.reportOf(ctx, r)))
		}
		running, skew, err := c.controllerRunning(ctx)
		overview.Controller, now = controllerState(running, err), now.Add(skew)
		if running {
			overview.WatchFailure = c.watchFailure(ctx)
		}
		// The kinds that the overview shows report their own errors.
		overview.Unreadable, _ = c.unreadable(ctx)
		unread = errors.Join(unread, c.addStates(ctx, snapshot), c.addPolicies(ctx, &overview, now))
	}

	var nodes corev1.NodeList
	if err := c.List(ctx, &nodes); err != nil {
		return overview, errors.Join(unread, c.explain(err, "list", "nodes"))
	}
	for i := range nodes.Items {
		snapshot.Set(&nodes.Items[i])
	}
	overview.Pools = view.NewPools(snapshot, now)
	return overview, unread
}

func controllerState(running bool, err error) view.ControllerState {
	switch {
	case err != nil:
		return view.ControllerUnknown
	case running:
		return view.ControllerRunning
	}
	return view.ControllerNotRunning
}

func (c *connection) addPolicies(ctx context.Context, overview *view.Overview, now time.Time) error {
	var policies v1alpha1.PoolPolicyList
	if err := c.List(ctx, &policies); err != nil && !missingKind(err) {
		return c.explain(err, "list", "poolpolicies.nodemolt.io")
	}
	overview.Policies = make([]view.Policy, len(policies.Items))
	for i := range policies.Items {
		overview.Policies[i] = view.NewPolicy(&policies.Items[i], now)
	}
	return nil
}

func (c *connection) addStates(ctx context.Context, snapshot *cluster.Snapshot) error {
	var states v1alpha1.NodeStateList
	if err := c.List(ctx, &states); err != nil {
		return c.explain(err, "list", statesResource)
	}
	for i := range states.Items {
		snapshot.Set(&states.Items[i])
	}
	delete(snapshot.Gaps, cluster.States)
	return nil
}
