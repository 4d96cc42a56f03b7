package controller

import (
	"context"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/controller/check"
	"github.com/nodemolt/nodemolt/internal/preflight"
	"github.com/nodemolt/nodemolt/internal/rollout/node"
)

// jobPause is the least time between two looks at the Jobs of users' checks.
const jobPause = time.Second

// nodeChecks is what the users' checks last said of single nodes.
type nodeChecks struct {
	polled time.Time
	// before and after hold the failures, by node.
	before, after map[string]node.Wait
}

func (e *engine) hasChecks(run *node.Run, stage v1alpha1.CheckStage) bool {
	for _, check := range e.fleet.checks {
		if slices.Contains(check.Spec.When, stage) && !run.Spec.Preflight.Skip {
			return true
		}
	}
	return false
}

func (e *engine) poll(ctx context.Context, occasion check.Run) ([]preflight.Finding, bool) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var checks []v1alpha1.PreflightCheck
	for _, name := range slices.Sorted(maps.Keys(e.fleet.checks)) {
		checks = append(checks, *e.fleet.checks[name])
	}
	if occasion.Rollout.Spec.Preflight.Skip {
		checks = nil
	}
	return e.checker.Poll(ctx, checks, occasion)
}

// checkNodes lets nodes past the users' checks before and after their turn, or holds them back.
func (e *engine) checkNodes(ctx context.Context, t *task) {
	run, memory, now := e.load(t), &t.checks.nodes, time.Now()
	poll := now.Sub(memory.polled) >= jobPause && !run.Ending()
	before, after := map[string]node.Wait{}, map[string]node.Wait{}
	var moves []node.Move
	for _, m := range run.Members {
		name, stage := m.State.Name, v1alpha1.BeforeNode
		_, failedBefore := memory.before[name]
		switch {
		case m.Record.Phase == v1alpha1.NodeChecking:
			stage = v1alpha1.AfterNode
		case m.Node != nil && m.Record.Phase == v1alpha1.NodeDraining && m.Record.Reason == v1alpha1.ReasonPreflight:
		case failedBefore && run.Due(m):
		default:
			continue
		}
		if t.activity.Flying[name] = memory.after[name]; memory.after[name] == (node.Wait{}) {
			t.activity.Flying[name] = node.Wait{Reason: v1alpha1.ReasonPreflight, Message: "running the " + string(stage) + " checks"}
		}
		if !poll {
			continue
		}
		failure, passed := e.checkNode(ctx, run, m, stage)
		move := node.Move{Member: m}
		switch {
		case stage == v1alpha1.AfterNode && passed:
			move.Next = run.Enter(m, v1alpha1.NodeDone, node.Wait{}, now)
		case failure == node.Wait{} && !passed:
			if failedBefore {
				before[name] = memory.before[name]
			}
		case stage == v1alpha1.AfterNode:
			if after[name] = failure; now.Sub(m.Record.Since.Time) >= run.NodeTimeout() {
				move.Next = run.Enter(m, v1alpha1.NodeFailed, failure, now)
			}
		case !passed:
			if before[name] = failure; m.Record.Phase == v1alpha1.NodeDraining {
				move.Next = run.Enter(m, v1alpha1.NodePending, node.Wait{}, now)
			}
		case m.Record.Phase == v1alpha1.NodeDraining:
			move.Next = run.Start(m, m.Record.Canary, m.Record.Alone, now)
		}
		if failure != (node.Wait{}) && !failedBefore && memory.after[name] == (node.Wait{}) {
			node := &corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: name}
			e.tell(run.NodeRollout, node, corev1.EventTypeWarning, "PreflightBlocked", name+": "+failure.Message)
		}
		moves = append(moves, move)
	}
	if poll {
		*memory = nodeChecks{now, before, after}
		e.store(ctx, run, moves)
	}
}

// checkNode returns neither a failure nor a pass while a check is still running.
func (e *engine) checkNode(ctx context.Context, run *node.Run, m node.Member, stage v1alpha1.CheckStage) (failure node.Wait, passed bool) {
	occasion := check.Run{Stage: stage, Rollout: run.NodeRollout, Node: m.State.Name, Attempt: m.Record.Attempts}
	if m.Node != nil {
		occasion.Pools = []string{m.Node.Pool}
	} else {
		for _, pool := range run.Status.Pools {
			occasion.Pools = append(occasion.Pools, pool.Name)
		}
	}
	findings, done := e.poll(ctx, occasion)
	findings = preflight.Weigh(findings, run.Spec.Preflight, time.Now())
	if at := slices.IndexFunc(findings, preflight.Holds); at >= 0 {
		return findingWait(findings[at]), false
	}
	for _, f := range findings {
		if done && f.Severity != v1alpha1.SeverityInfo && m.Record.Phase != v1alpha1.NodePending {
			node := &corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: m.State.Name, FieldPath: f.Check}
			e.tell(run.NodeRollout, node, corev1.EventTypeWarning, "CheckFailed", m.State.Name+": "+describeFinding(f))
		}
	}
	return node.Wait{}, done
}

// deferInto defers a node whose own check has failed, and every node while one fails its check afterwards.
func (c *nodeChecks) deferInto(deferred map[string]node.Wait, run *node.Run) {
	maps.Copy(deferred, c.before)
	if len(c.after) == 0 {
		return
	}
	name := slices.Min(slices.Collect(maps.Keys(c.after)))
	wait := node.Wait{Reason: v1alpha1.ReasonPreflight, Message: "after " + name + ", " + c.after[name].Message}
	for _, m := range run.Members {
		deferred[m.State.Name] = wait
	}
}
