package controller

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/policy"
	"github.com/nodemolt/nodemolt/internal/rollout/node"
)

// inheritMemory holds what a rollout takes from its nodes' policies. It is worked out again in each pass.
type inheritMemory struct {
	policy.Inheritance
	// spec is the rollout's own of this generation, with what it inherits.
	spec       v1alpha1.NodeRolloutSpec
	generation int64
}

// inherit must come before any decision on the rollout.
func (e *engine) inherit(t *task) {
	r, was := e.fleet.Rollouts[t.name], t.inherited
	nodes := node.Load(e.fleet.Snapshot, r).Nodes()
	// While the last nodes are being replaced, their policies still count.
	if len(nodes) > 0 {
		t.inherited.Inheritance = policy.Inherit(r, e.fleet.upkeep.claims(), nodes, time.Now())
	}
	if !t.inherited.Equal(was.Inheritance) {
		t.gate, t.checks.next, t.inherited.generation = gateMemory{}, time.Time{}, 0
	}
}

// withInherited returns the rollout with the spec that it works by.
func (t *task) withInherited(r *v1alpha1.NodeRollout) *v1alpha1.NodeRollout {
	memory := &t.inherited
	if memory.Summary == nil {
		return r
	}
	if memory.generation != r.Generation {
		memory.spec, memory.generation = memory.Apply(r.Spec), r.Generation
	}
	effective := *r
	effective.Spec = memory.spec
	return &effective
}

// settleSettings stores what the rollout inherits, and withdraws an approval that its settings have outgrown.
// It reports whether the pass may go on.
func (e *engine) settleSettings(ctx context.Context, t *task) bool {
	if summary := t.inherited.Summary; !equality.Semantic.DeepEqual(summary, e.fleet.Rollouts[t.name].Status.Inherited) {
		if !e.commit(ctx, t, func(status *v1alpha1.NodeRolloutStatus) { status.Inherited = summary.DeepCopy() }) {
			return false
		}
	}
	r := e.fleet.Rollouts[t.name]
	edit := policy.ReviewApproval(r, time.Now())
	return edit == nil || r.Status.Outcome != nil || e.editRollout(ctx, r, edit)
}
