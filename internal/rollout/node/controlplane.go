package node

import (
	"fmt"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
)

// quorum admits control-plane and etcd nodes one at a time, whatever their pools and rollouts.
type quorum struct {
	cluster      *cluster.Snapshot
	rollout      types.UID
	ignoreHealth bool
	nodes        []*cluster.Node
	// taken has started, although its record does not say so yet.
	taken *cluster.Node
	// unreplaced names a node that a rollout has removed, while no new one has joined in its place.
	unreplaced string
}

func (r *Run) quorum() *quorum {
	q := &quorum{cluster: r.Cluster, rollout: r.UID, ignoreHealth: r.Spec.Strategy.IgnoreControlPlaneHealth, nodes: r.Cluster.ControlPlane()}
	if len(q.nodes) == 0 {
		return q
	}
	for _, other := range Active(r.Cluster) {
		if name := Load(r.Cluster, other).unreplacedNode(q.nodes); name != "" {
			q.unreplaced = name
		}
	}
	return q
}

func (r *Run) unreplacedNode(controlPlane []*cluster.Node) (name string) {
	missing := 0
	for _, m := range r.Members {
		if m.Node == nil && m.Record.ControlPlane && m.Record.Disrupted && !m.Record.Surplus {
			missing, name = missing+1, m.State.Name
		}
	}
	for _, n := range controlPlane {
		record := r.Cluster.States[n.Name].Progress(r.UID)
		if Joining(r.NodeRollout, n) && (record == nil || record.NodeUID != n.UID || record.Surplus) {
			missing--
		}
	}
	if missing <= 0 {
		return ""
	}
	return name
}

// wait returns why the node must not go down now, or the zero Wait.
func (q *quorum) wait(n *cluster.Node) Wait {
	if !n.ControlPlane {
		return Wait{}
	}
	trouble := ""
	if q.unreplaced != "" {
		trouble = q.unreplaced + " is gone, and no new one has joined in its place"
	}
	for _, other := range q.nodes {
		switch holder := ActiveRecord(q.cluster, other); {
		case other == n:
		case holder != nil && holder.RolloutUID != q.rollout:
			return Wait{Reason: v1alpha1.ReasonOtherRollout, Message: fmt.Sprintf(
				"control-plane nodes go one at a time, and rollout %s is working on %s", holder.Rollout, other.Name)}
		case holder != nil, other == q.taken:
			return Wait{Reason: v1alpha1.ReasonMaxUnavailable, Message: "control-plane nodes go one at a time"}
		case trouble == "" && ControlPlaneTrouble(other) != "":
			trouble = other.Name + " " + ControlPlaneTrouble(other)
		}
	}
	if trouble == "" || q.ignoreHealth {
		return Wait{}
	}
	return Wait{Reason: v1alpha1.ReasonControlPlane, Message: fmt.Sprintf(
		"control-plane node %s, so no other goes down: repair it, or set strategy.ignoreControlPlaneHealth", trouble)}
}

// ControlPlaneTrouble returns why the quorum cannot count on a node, as words to follow its name, or "".
func ControlPlaneTrouble(n *cluster.Node) string {
	switch pod := n.UnreadyStaticPod(); {
	case !n.Ready:
		return "is not Ready"
	case pod != nil:
		return "has the static pod " + pod.String() + " not Ready"
	case n.Leaving():
		return "is being removed"
	case n.Quarantined():
		return "failed after its reboot and is still cordoned"
	}
	return ""
}

// endangersQuorum reports whether a control-plane node that has started must step back, and still can.
func (a *advancer) endangersQuorum(m Member) bool {
	if !m.Node.ControlPlane {
		return false
	}
	phase := m.Record.Phase
	revocable := phase == v1alpha1.NodeDraining ||
		phase == v1alpha1.NodeRebooting && !a.ordered(m) && !a.rebooted(m) ||
		phase == v1alpha1.NodeRemoving && m.Node.Ready && !a.deletionStored(m)
	return revocable && a.quorum().wait(m.Node) != Wait{}
}

// deletionStored reports whether the cloud may have been asked to delete a machine of the node's pool.
func (r *Run) deletionStored(m Member) bool {
	pool := PoolStatus(r.NodeRollout, m.Node.Pool)
	return pool != nil && pool.Operation != nil && len(pool.Operation.Machines) > 0
}

// ControlPlaneLoss is why a control-plane node's disk may not be wiped.
func ControlPlaneLoss() Wait {
	return Wait{Reason: v1alpha1.ReasonDataLoss, Message: "it is a control-plane node, and its etcd data and certificates would be lost: leave it out, or set allowDataLoss"}
}
