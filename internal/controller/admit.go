package controller

import (
	"cmp"
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/phrase"
	"github.com/nodemolt/nodemolt/internal/rollout/node"
)

// admit starts a rollout once nothing holds it. Until then its set of nodes follows the target,
// and no node is touched.
func (e *engine) admit(ctx context.Context, t *task, run *node.Run) {
	targets, err := run.Fleet.Select(run.LiveTarget())
	if err != nil {
		e.end(ctx, t, node.Failure(v1alpha1.ReasonInvalidSpec, "%v", err))
		return
	}
	if targets = node.Workable(run.Spec.Action, targets); len(targets) == 0 && run.Patches() {
		e.end(ctx, t, node.Failure(v1alpha1.ReasonUnsupportedOS, "the nodes run Windows, which nodemolt cannot patch: upgrade their image"))
		return
	}
	hold := node.Wait{Reason: v1alpha1.ReasonProgressing, Message: "getting ready"}
	defer func() { t.activity.Hold = hold }()
	if run.Spec.Action != v1alpha1.ActionUpgradeImage && !e.enroll(ctx, run, targets) {
		return
	}
	run = e.load(t)
	pools, cloudHold, outcome := e.claimPools(ctx, t, run, targets)
	if outcome != nil {
		e.commit(ctx, t, func(status *v1alpha1.NodeRolloutStatus) { status.Outcome, status.Pools = outcome, pools })
		return
	}
	if run.Spec.Action == v1alpha1.ActionUpgradeImage {
		if !e.enroll(ctx, run, t.ownNodes(targets)) {
			return
		}
		run = e.load(t)
	}
	agentHold, checkHold := e.agentHold(t, run), e.preflightHold(ctx, t, run, targets)
	for _, wait := range []node.Wait{checkHold, agentHold, cloudHold} {
		if wait.Reason != "" && wait.Reason != v1alpha1.ReasonProgressing {
			hold = wait
			return
		}
	}
	if hold = cmp.Or(checkHold, agentHold, cloudHold); hold != (node.Wait{}) || run.Paused() {
		return
	}
	t.activity.Waiters = nil
	e.commit(ctx, t, func(status *v1alpha1.NodeRolloutStatus) {
		status.StartTime, status.Pools, status.Nodes = new(metav1.Now()), pools, run.Counts()
	})
}

// enroll gives each target a record, and no other node. It reports whether that is so now.
func (e *engine) enroll(ctx context.Context, run *node.Run, targets []*cluster.Node) bool {
	var moves []node.Move
	wanted, complete := make(map[string]bool, len(targets)), true
	for _, n := range targets {
		wanted[n.Name] = true
		state := run.Fleet.States[n.Name]
		if record := state.Progress(run.UID); state == nil {
			complete = false
		} else if record == nil || record.NodeUID != n.UID {
			moves = append(moves, node.Move{Next: run.Enroll(n, false, time.Now())})
		}
	}
	for _, m := range run.Members {
		if !wanted[m.State.Name] {
			moves = append(moves, node.Move{Next: run.Dismiss(m)})
		}
	}
	return e.store(ctx, nil, moves) && complete
}

// agentHold names the nodes whose agents have not answered. The rollout may go ahead without them if told to.
func (e *engine) agentHold(t *task, run *node.Run) node.Wait {
	var silent []string
	awaited := false
	for _, m := range run.Members {
		switch {
		case !run.NeedsAgent(m) || node.Answered(m.State):
		case node.Silent(m.State, time.Now()):
			silent = append(silent, m.State.Name)
			t.activity.Waiters = append(t.activity.Waiters, node.Waiter{Node: m.State.Name, Wait: node.AgentWait()})
		default:
			awaited = true
		}
	}
	switch {
	case len(silent) > 0 && run.Spec.Preflight.WhenBlocked != v1alpha1.BlockedProceed:
		return node.Wait{Reason: v1alpha1.ReasonAgentMissing, Message: fmt.Sprintf(
			"no nodemolt-agent answers for %s: start it there, or set preflight.whenBlocked: Proceed to begin with the other nodes", phrase.List(silent, 10))}
	case awaited:
		return node.Wait{Reason: v1alpha1.ReasonProgressing, Message: "waiting for the agents to answer"}
	}
	return node.Wait{}
}
