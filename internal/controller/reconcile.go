package controller

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/rollout/drain"
	"github.com/nodemolt/nodemolt/internal/rollout/node"
	"github.com/nodemolt/nodemolt/internal/rollout/order"
	"github.com/nodemolt/nodemolt/internal/rollout/poolplan"
)

// advance moves on what the rollout has begun, and returns the drains that have pods to evict.
func (e *engine) advance(ctx context.Context, t *task) []node.Move {
	t.activity = node.Activity{Flying: map[string]node.Wait{}}
	run := e.load(t)
	if t.gate.settled = e.settleOutcome(ctx, t, run) && e.settleSettings(ctx, t) && e.gate(ctx, t, true); !t.gate.settled {
		return nil
	}
	if run = e.load(t); !run.Started() {
		if !run.Ending() && run.InvalidWait() == (node.Wait{}) {
			e.admit(ctx, t, run)
		}
		return nil
	}
	moves := run.Advance(e.evictor.refusals(), time.Now())
	for _, move := range moves {
		t.activity.Flying[move.State.Name] = move.Wait
		if trouble := e.troubles[move.State.Name]; trouble != "" {
			t.activity.Flying[move.State.Name] = node.Wait{Reason: v1alpha1.ReasonWriteFailed, Message: trouble}
		}
	}
	e.store(ctx, run, moves)
	e.checkNodes(ctx, t)
	e.driveCloud(ctx, t)
	if run.Ending() && run.Unfinished() > 0 {
		// Surge nodes are drained by the rollout's settings.
		t.activity.Hold = cmp.Or(run.InvalidWait(), t.activity.Hold)
	}
	return moves
}

// settleOutcome stores the outcome if there is one by now. It reports whether the pass may go on.
func (e *engine) settleOutcome(ctx context.Context, t *task, run *node.Run) bool {
	if run.Ending() {
		return true
	}
	if outcome := run.Decide(time.Now()); outcome != nil {
		return e.end(ctx, t, outcome)
	}
	return controllerutil.ContainsFinalizer(run.NodeRollout, v1alpha1.CleanupFinalizer) ||
		e.editRollout(ctx, run.NodeRollout, func(r *v1alpha1.NodeRollout) { controllerutil.AddFinalizer(r, v1alpha1.CleanupFinalizer) })
}

func (e *engine) end(ctx context.Context, t *task, outcome *v1alpha1.Outcome) bool {
	return e.commit(ctx, t, func(status *v1alpha1.NodeRolloutStatus) { status.Outcome = outcome })
}

// startNodes asks the planner which nodes go next, and stores that. Their cordons follow from the records.
// It returns the pods to move ahead of their nodes.
func (e *engine) startNodes(ctx context.Context, t *task) []drain.Eviction {
	run, now := e.load(t), time.Now()
	// A node may have failed in this very pass.
	if !t.gate.settled || !run.Started() || !run.Ending() && run.Decide(now) != nil || run.Invalid != nil {
		return nil
	}
	if passed, _ := run.Soaked(now); passed && !run.CanaryPassed() {
		e.commit(ctx, t, func(status *v1alpha1.NodeRolloutStatus) { status.CanaryPassedTime = new(metav1.NewTime(now)) })
		run = e.load(t)
	}
	deferred := order.Unpatched(run)
	maps.Copy(deferred, e.deferredNodes(ctx, t, run))
	maps.Copy(deferred, poolplan.Deferred(run))
	next := order.Next(order.Input{Run: run, Now: now, Closes: t.gate.closes(), ControllerNode: e.NodeName, Deferred: deferred, Headroom: t.checks.outside.autoscaler.Headroom})
	t.activity.Waiters = next.Waits
	moves := make([]node.Move, len(next.Start))
	for i, start := range next.Start {
		moves[i] = node.Move{Member: start.Member, Next: run.Start(start.Member, start.Canary, start.Alone, now)}
	}
	e.store(ctx, run, moves)
	noted := e.store(ctx, run, run.NoteAhead(next.Ahead, now))
	if e.startInstalls(ctx, t); !noted {
		return nil
	}
	return next.Ahead
}

// finish makes an ending rollout final once all that it did is undone, and reports whether it has.
func (e *engine) finish(ctx context.Context, t *task, unsettled []*cluster.Node) bool {
	run := e.load(t)
	if !run.Ending() || run.Started() && run.Unfinished() > 0 || slices.ContainsFunc(run.Status.Pools, func(p v1alpha1.PoolStatus) bool { return !p.Released }) {
		return false
	}
	for _, n := range unsettled {
		if run.Fleet.States[n.Name].Progress(run.UID) != nil || node.PoolStatus(run.NodeRollout, n.Pool) != nil {
			if trouble := e.troubles[n.Name]; trouble != "" {
				t.activity.Hold = node.Wait{Reason: v1alpha1.ReasonWriteFailed, Message: "cannot undo the marks on " + n.Name + ": " + trouble}
			}
			return false
		}
	}
	if !e.editRollout(ctx, run.NodeRollout, func(r *v1alpha1.NodeRollout) {
		metav1.SetMetaDataAnnotation(&r.ObjectMeta, v1alpha1.CompletedAnnotation, string(r.Status.Outcome.Phase))
		controllerutil.RemoveFinalizer(r, v1alpha1.CleanupFinalizer)
	}) {
		return false
	}
	t.activity = node.Activity{}
	e.commit(ctx, t, func(status *v1alpha1.NodeRolloutStatus) { status.CompletionTime = new(metav1.Now()) })
	return true
}

// report writes the status if it has changed, but not so often that it outweighs the work.
func (e *engine) report(ctx context.Context, t *task) {
	run, now := e.load(t), time.Now()
	pause := time.Second * time.Duration(1+len(run.Members)/500)
	if now.Sub(t.written) < pause && run.Status.ObservedGeneration == run.Generation {
		return
	}
	if !equality.Semantic.DeepEqual(run.Summarize(t.activity, now), run.Status) {
		e.commit(ctx, t, func(*v1alpha1.NodeRolloutStatus) {})
	}
}

// acknowledgeEdits keeps a finished rollout's conditions current, since tools that wait on them
// disregard those of an older generation. It reports whether none is behind.
func (e *engine) acknowledgeEdits(ctx context.Context) bool {
	var behind []client.Object
	for _, r := range e.fleet.Rollouts {
		if r.Status.Phase.Final() && r.Status.ObservedGeneration != r.Generation && !r.Unreadable.In("status") {
			r = r.DeepCopy()
			r.Status.ObservedGeneration = r.Generation
			for i := range r.Status.Conditions {
				r.Status.Conditions[i].ObservedGeneration = r.Generation
			}
			behind = append(behind, r)
		}
	}
	_, all := e.write(ctx, cluster.Rollouts, behind, func(ctx context.Context, i int) error { return e.client.Status().Update(ctx, behind[i]) })
	return all
}
