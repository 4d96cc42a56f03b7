package rollout

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/preflight"
	"github.com/nodemolt/nodemolt/internal/rollout/node"
)

type checkMemory struct {
	basis Basis
	// before and after hold, by node, the failures of the users' checks before and after its turn.
	before, after map[string]node.Wait
}

func (t *task) hasChecks(run *node.Run, stage v1alpha1.CheckStage) bool {
	for _, check := range run.Cluster.Checks {
		if slices.Contains(check.Spec.When, stage) && !run.Spec.Preflight.Skip {
			return true
		}
	}
	return false
}

// checkNodes lets nodes past the users' checks before and after their turn, or keeps them back.
func (t *task) checkNodes() {
	if t.run.Ending() {
		return
	}
	last, memory := t.memory.checks, &t.memory.checks
	memory.before, memory.after = map[string]node.Wait{}, map[string]node.Wait{}
	for _, m := range t.run.Members {
		name := m.State.Name
		failure := cmp.Or(last.before[name], last.after[name])
		switch {
		case m.Record.Phase == v1alpha1.NodeChecking:
			t.checkAfter(m, failure)
		case m.Node != nil && m.Record.Phase == v1alpha1.NodeDraining && m.Record.Reason == v1alpha1.ReasonPreflight,
			failure != node.Wait{} && t.run.Due(m):
			t.checkBefore(m, failure)
		}
	}
}

func (t *task) checkBefore(m node.Member, known node.Wait) {
	failure, passed, warnings := t.checkNode(m, v1alpha1.BeforeNode, known)
	if !passed && cmp.Or(failure, known) != (node.Wait{}) {
		t.memory.checks.before[m.State.Name] = cmp.Or(failure, known)
	}
	switch {
	case m.Record.Phase != v1alpha1.NodeDraining:
	case passed:
		t.write(node.Move{Member: m, Next: t.run.Start(m, m.Record.Canary, m.Record.Alone, t.now)}, StateWrite{Events: warnings})
	case failure != node.Wait{}:
		t.store(node.Move{Member: m, Next: t.run.Enter(m, v1alpha1.NodePending, node.Wait{}, t.now)})
	}
}

func (t *task) checkAfter(m node.Member, known node.Wait) {
	failure, passed, warnings := t.checkNode(m, v1alpha1.AfterNode, known)
	if passed {
		t.write(node.Move{Member: m, Next: t.run.Enter(m, v1alpha1.NodeDone, node.Wait{}, t.now)}, StateWrite{Events: warnings})
	}
	if failure == (node.Wait{}) {
		return
	}
	t.memory.checks.after[m.State.Name], t.activity.InFlight[m.State.Name] = failure, failure
	if t.now.Sub(m.Record.Since.Time) >= t.run.NodeTimeout() {
		t.store(node.Move{Member: m, Next: t.run.Enter(m, v1alpha1.NodeFailed, failure, t.now)})
	}
}

// checkNode returns neither a failure nor a pass while a check is still running. known is the last failure.
func (t *task) checkNode(m node.Member, stage v1alpha1.CheckStage, known node.Wait) (failure node.Wait, passed bool, warnings []Event) {
	run, name := t.run, m.State.Name
	call := NodeCheckCall{NodeCheck: NodeCheck{run.UID, name, stage, m.Record.Attempts}, Owner: run.NodeRollout}
	if m.Node != nil {
		call.Pools = []string{m.Node.Pool}
	} else {
		for _, pool := range run.Status.Pools {
			call.Pools = append(call.Pools, pool.Name)
		}
	}
	t.NodeChecks = append(t.NodeChecks, call)
	t.activity.InFlight[name] = node.Wait{Reason: v1alpha1.ReasonPreflight, Message: "running the " + string(stage) + " checks"}

	result := t.seen.NodeChecks[call.NodeCheck].Value
	for _, f := range preflight.ApplySettings(result.Findings, run.Spec.Preflight, t.now) {
		related := &corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: name, FieldPath: f.Check}
		event := Event{run.NodeRollout, related, true, "CheckFailed", name + ": " + preflight.Describe(f)}
		if preflight.Blocks(f) {
			if event.Reason = "PreflightBlocked"; known == (node.Wait{}) {
				t.Events = append(t.Events, event)
			}
			return findingWait(f), false, nil
		}
		if f.Severity != v1alpha1.SeverityInfo {
			warnings = append(warnings, event)
		}
	}
	return node.Wait{}, result.Done, warnings
}

// deferInto defers a node whose own check has failed, and every node while one fails its check afterwards.
func (c *checkMemory) deferInto(deferred map[string]node.Wait, run *node.Run) {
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
