package controller

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/rollout/node"
)

// tidyStates keeps one NodeState for each node, and clears what no longer holds. It reports
// whether nothing is left to do.
func (e *engine) tidyStates(ctx context.Context) bool {
	s := e.fleet.Snapshot
	var missing, orphans []client.Object
	var outdated []node.Move
	for _, n := range s.AllNodes() {
		if s.States[n.Name] == nil {
			missing = append(missing, &v1alpha1.NodeState{ObjectMeta: metav1.ObjectMeta{Name: n.Name}})
		}
	}
	for name, state := range s.States {
		// It has no owner reference, since a rollout's count of nodes must outlive the node.
		inUse := slices.ContainsFunc(state.Spec.Rollouts, func(record v1alpha1.NodeProgress) bool { return node.Of(s, &record) != nil })
		if s.Nodes[name] == nil && !inUse {
			orphans = append(orphans, state)
		} else if next := node.Tidy(s, state); next != nil {
			outdated = append(outdated, node.Move{Next: next})
		}
	}
	_, created := e.write(ctx, cluster.States, missing, func(ctx context.Context, i int) error { return e.client.Create(ctx, missing[i]) })
	inParallel(len(orphans), func(i int) error {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		return e.client.Delete(ctx, orphans[i], client.Preconditions{ResourceVersion: new(orphans[i].GetResourceVersion())})
	})
	return e.store(ctx, nil, outdated) && created && len(orphans) == 0
}
