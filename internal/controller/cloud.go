package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/provider"
	"github.com/nodemolt/nodemolt/internal/rollout/node"
	"github.com/nodemolt/nodemolt/internal/rollout/poolplan"
)

// cloud is a provider with the capabilities that all clouds have.
type cloud interface {
	provider.Provider
	provider.PoolUpdater
	provider.MachineDeleter
	provider.Restarter
}

// cloudMemory spaces a rollout's calls to the cloud, which allows few.
type cloudMemory struct {
	claim  claim
	pools  map[string]*poolMemory
	polled map[string]time.Time
}

type claim struct {
	until   time.Time
	basis   string
	pools   []v1alpha1.PoolStatus
	wait    node.Wait
	outcome *v1alpha1.Outcome
	// outdated names the nodes of a self-managed scale set that lack the image.
	outdated []string
}

// poolMemory says when to look at a pool again: not before earliest, and by latest if basis stays the same.
type poolMemory struct {
	earliest, latest time.Time
	basis            string
	wait             node.Wait
}

// The pauses scale with Recheck. By default they are 1 s, 5 s and 15 s.
func (e *engine) shortPause() time.Duration { return e.Recheck / 30 }
func (e *engine) backoff() time.Duration    { return e.Recheck / 6 }
func (e *engine) idlePause() time.Duration  { return e.Recheck / 2 }

func (e *engine) connect(ctx context.Context) (cloud, error) {
	if e.Connect == nil {
		return nil, provider.ErrNoCloud
	}
	p, err := e.Connect(ctx, providerIDs(e.fleet.Snapshot))
	if err != nil {
		return nil, err
	}
	if c, capable := p.(cloud); capable {
		return c, nil
	}
	return nil, provider.ErrNoCloud
}

// claimPools returns the first records of the pools that the rollout will change, or why it cannot start.
func (e *engine) claimPools(ctx context.Context, t *task, run *node.Run, targets []*cluster.Node) ([]v1alpha1.PoolStatus, node.Wait, *v1alpha1.Outcome) {
	if !run.Spec.UsesCloud() {
		return nil, node.Wait{}, nil
	}
	if wait := poolplan.Contended(run, targets); wait != (node.Wait{}) && run.Spec.ChangesPools() {
		t.cloud.claim = claim{}
		return nil, wait, nil
	}
	basis := fmt.Sprint(run.Generation, len(targets), cluster.PoolsOf(targets))
	if c := &t.cloud.claim; time.Now().After(c.until) || c.basis != basis {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		*c = claim{until: time.Now().Add(e.idlePause()), basis: basis}
		switch err := e.readClaim(ctx, run, targets, c); {
		case errors.Is(err, provider.ErrNoCloud), provider.ClassOf(err) == provider.NotFound:
			c.pools, c.outcome = nil, node.Failure(v1alpha1.ReasonInvalidSpec, "surge, Replace, UpgradeImage and via: ScaleSet need an AKS pool or an Azure scale set: %v", err)
		case err != nil:
			c.wait = node.Wait{Reason: v1alpha1.ReasonCloud, Message: "cannot reach Azure: " + err.Error()}
		}
		if c.outcome != nil && c.outcome.Reason == v1alpha1.ReasonInvalidSpec && run.Generation > 1 {
			// An edit may be the cause, and another can undo it.
			c.pools, c.wait, c.outcome = nil, node.Wait{Reason: c.outcome.Reason, Message: c.outcome.Message}, nil
		}
	}
	return t.cloud.claim.pools, t.cloud.claim.wait, t.cloud.claim.outcome
}

func (e *engine) readClaim(ctx context.Context, run *node.Run, targets []*cluster.Node, c *claim) error {
	azure, err := e.connect(ctx)
	if err != nil || !run.Spec.ChangesPools() {
		return err
	}
	if c.outcome = poolplan.Unpooled(targets); c.outcome != nil {
		return nil
	}
	for _, name := range cluster.PoolsOf(targets) {
		d, err := claimPool(ctx, azure, run, slices.DeleteFunc(slices.Clone(targets), func(n *cluster.Node) bool { return n.Pool != name }))
		if err != nil {
			return err
		}
		if d.Outcome != nil {
			c.pools, c.outcome = []v1alpha1.PoolStatus{d.Record}, d.Outcome
			return nil
		}
		c.pools, c.wait, c.outdated = append(c.pools, d.Record), cmp.Or(c.wait, d.Wait), d.Outdated
	}
	return nil
}

func claimPool(ctx context.Context, azure cloud, run *node.Run, nodes []*cluster.Node) (d poolplan.Decision, err error) {
	name, twofold := cloudName(nodes)
	if twofold != nil {
		return refusePool(nodes, twofold), nil
	}
	view, upgrade := poolplan.View{Record: v1alpha1.PoolStatus{Name: nodes[0].Pool, CloudName: name}}, run.Spec.Action == v1alpha1.ActionUpgradeImage
	upgrader, managed := azure.(provider.ImageUpgrader)
	if upgrade && !managed {
		return claimReimage(ctx, azure, run, nodes, view)
	}
	if err := read(ctx, azure, &view, !upgrade); err != nil {
		return d, err
	}
	if run.Spec.NamesImage() {
		d, err = claimRoute(ctx, azure, run, nodes, view.Pool)
	} else {
		latest := ""
		if upgrade {
			latest, err = upgrader.LatestImage(ctx, view.Pool.Name)
		}
		d = poolplan.Claim(run, nodes, view.Pool, view.Machines, latest, time.Now())
	}
	d.Record.CloudName = name
	return d, err
}

func read(ctx context.Context, azure cloud, view *poolplan.View, machines bool) (err error) {
	if view.Pool, err = azure.Pool(ctx, view.Record.InCloud()); err == nil && machines && !view.Pool.State.Busy() {
		view.Machines, err = azure.Machines(ctx, view.Record.InCloud())
	}
	return err
}

// driveCloud takes each of the rollout's pools, and each machine that it restarts, one step on.
func (e *engine) driveCloud(ctx context.Context, t *task) {
	spec, pools := e.fleet.Rollouts[t.name].Spec, len(e.fleet.Rollouts[t.name].Status.Pools)
	if t.cloud.pools == nil {
		t.cloud.pools, t.cloud.polled = map[string]*poolMemory{}, map[string]time.Time{}
	}
	if spec.Via == v1alpha1.ViaScaleSet || spec.Reimages() {
		e.restartMachines(ctx, t)
	}
	for i := range pools {
		run := e.load(t)
		name := run.Status.Pools[i].Name
		if run.Status.Pools[i].Released {
			continue
		}
		if t.cloud.pools[name] == nil {
			t.cloud.pools[name] = &poolMemory{}
		}
		e.drivePool(ctx, t, run, i)
		wait, busy := poolplan.Waits(&e.fleet.Rollouts[t.name].Status.Pools[i])
		t.activity.Hold, t.activity.Busy = cmp.Or(t.activity.Hold, wait, t.cloud.pools[name].wait), t.activity.Busy || busy
	}
}

// basis sums up what in the cluster calls for a new decision about the pool.
func basis(run *node.Run, record *v1alpha1.PoolStatus) string {
	var removing, surplus, nodes int
	for _, m := range run.Members {
		if m.Record.Phase == v1alpha1.NodeRemoving {
			removing++
		} else if m.Record.Surplus && m.Record.Phase != v1alpha1.NodeDone {
			surplus++
		}
	}
	for _, n := range run.NewNodes(record.Name) {
		if node.NewNodeWait(n) == (node.Wait{}) {
			nodes++
		}
	}
	return fmt.Sprint(run.Generation, run.WindsDown(), run.Paused(), removing, surplus, nodes, run.InFlight() == 0, replacementBasis(run))
}

func (e *engine) drivePool(ctx context.Context, t *task, run *node.Run, i int) {
	record, now := &run.Status.Pools[i], time.Now()
	memory, basis := t.cloud.pools[record.Name], basis(run, record)
	if now.Before(memory.earliest) || now.Before(memory.latest) && memory.basis == basis {
		return
	}
	*memory = poolMemory{now.Add(e.shortPause()), now.Add(e.idlePause()), basis, memory.wait}
	e.gather(ctx, t, run)
	view := poolplan.View{Run: run, Record: *record, AutoscalerFailure: t.checks.outside.autoscaler.Failures[record.Name], Now: now, Backoff: e.backoff()}
	d, err := e.stepPool(ctx, view, memory)
	if ctx.Err() != nil {
		return
	}
	if err != nil {
		d = poolplan.Unreadable(view, provider.AsError(err))
		memory.earliest = now.Add(max(e.backoff(), provider.AsError(err).RetryAfter))
		if retry := d.Record.Retry; retry != nil && retry.Operation == "" && retry.NextTime.After(memory.earliest) {
			memory.earliest = retry.NextTime.Time
		}
		memory.latest = memory.earliest
	}
	memory.wait = d.Wait
	if retry := d.Record.Retry; retry != nil && retry.NextTime.After(now) && retry.NextTime.Time.Before(memory.latest) {
		memory.latest = retry.NextTime.Time
	}
	if len(d.Moves) > 0 {
		if memory.latest = memory.earliest; !e.store(ctx, run, d.Moves) {
			return
		}
	}
	if d.Outcome == nil && equality.Semantic.DeepEqual(record, &d.Record) {
		return
	}
	// The record of a write that went through must not be lost to an edit of the rollout meanwhile,
	// but if it is, the next step finds the effect in the pool.
	stored := e.commit(ctx, t, func(status *v1alpha1.NodeRolloutStatus) {
		status.Pools[i], status.Outcome = d.Record, cmp.Or(status.Outcome, d.Outcome)
	})
	if err == nil {
		memory.latest = memory.earliest
	}
	if stored {
		e.announcePool(run.NodeRollout, record, &d.Record)
		if op := d.Record.Operation; op != nil && record.Operation == nil {
			memory.earliest, memory.latest = now, now
		}
	}
}

func (e *engine) announcePool(r *v1alpha1.NodeRollout, was, now *v1alpha1.PoolStatus) {
	if op := now.Operation; op != nil && op.Accepted && (was.Operation == nil || !was.Operation.Accepted) {
		e.tell(r, nil, corev1.EventTypeNormal, string(op.Kind), "Azure has taken an operation on pool "+now.Name)
	}
	if now.Retry != nil && now.Retry.Reason != string(provider.Throttled) && (was.Retry == nil || was.Retry.Reason != now.Retry.Reason) {
		e.tell(r, nil, corev1.EventTypeWarning, "CloudRetry", "pool "+now.Name+": "+now.Retry.Message)
	}
	if now.Surge < was.Surge {
		e.tell(r, nil, corev1.EventTypeWarning, "SurgeReduced", fmt.Sprintf("pool %s surges by %d instead of %d", now.Name, now.Surge, was.Surge))
	}
	if now.Size != was.Size {
		e.tell(r, nil, corev1.EventTypeNormal, "PoolResized", fmt.Sprintf("someone has changed pool %s, which will end with %d nodes", now.Name, now.Size))
	}
}
