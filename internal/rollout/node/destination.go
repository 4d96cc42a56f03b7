package node

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
)

// Destination returns whether a node is one that a Drain is to move the pods to, or nil if the
// rollout names no destination. A node that is to be drained is never one.
func Destination(s *cluster.Snapshot, r *v1alpha1.NodeRollout) func(*cluster.Node) bool {
	if r.Spec.Destination == nil {
		return nil
	}
	selector, err := metav1.LabelSelectorAsSelector(r.Spec.Destination)
	if err != nil {
		selector = labels.Nothing()
	}
	return func(n *cluster.Node) bool {
		return selector.Matches(n.Labels) && s.States[n.Name].Progress(r.UID) == nil
	}
}

// destinations returns those of the Drains that are moving pods now.
func destinations(s *cluster.Snapshot) []func(*cluster.Node) bool {
	var all []func(*cluster.Node) bool
	for _, r := range s.Rollouts {
		if r.Spec.Destination != nil && r.Status.StartTime != nil && r.Status.Outcome == nil && !r.Paused() {
			all = append(all, Destination(s, r))
		}
	}
	return all
}

// outsideDestinations reports whether some Drain has a destination, and the node is in none.
func outsideDestinations(destinations []func(*cluster.Node) bool, n *cluster.Node) bool {
	for _, takes := range destinations {
		if takes(n) {
			return false
		}
	}
	return len(destinations) > 0
}
