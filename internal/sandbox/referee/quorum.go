package referee

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

func controlPlane(n *corev1.Node) bool {
	return slices.ContainsFunc([]string{"control-plane", "controlplane", "master", "etcd"}, func(role string) bool {
		value, labeled := n.Labels["node-role.kubernetes.io/"+role]
		return labeled && value != "false" || n.Labels["kubernetes.io/role"] == role
	})
}

// judgeQuorum checks the control-plane guarantee for a node that a rollout has just cordoned or taken down.
func (r *replay) judgeQuorum(o *rollout, n *node, act string) {
	if !controlPlane(n.Node) {
		return
	}
	unreplaced := 0
	for _, other := range r.nodes {
		if other == n || !controlPlane(other.Node) {
			continue
		}
		if other.gone {
			if other.removed && o.members[other] != nil {
				unreplaced++
			}
			continue
		}
		if other.joined > o.started {
			unreplaced--
		}
		if r.storedHolder(other) != nil && (other.ownCordon || other.rebooting) {
			r.violate(guaranteeControlPlane, n, "control-plane node %s was %s while %s was in flight", n.Name, act, other.Name)
		} else if trouble := r.trouble(other); trouble != "" && !o.Spec.Strategy.IgnoreControlPlaneHealth {
			r.violate(guaranteeControlPlane, n, "control-plane node %s was %s while %s %s", n.Name, act, other.Name, trouble)
		}
	}
	if unreplaced > 0 && o.members[n] != nil && !o.Spec.Strategy.IgnoreControlPlaneHealth {
		r.violate(guaranteeControlPlane, n, "control-plane node %s was %s while one that was removed had no replacement", n.Name, act)
	}
}

// trouble says why etcd cannot count on a node, or is "".
func (r *replay) trouble(n *node) string {
	switch {
	case !n.ready() && !r.justNow(n.readyChangedAt):
		return "was not Ready"
	case n.quarantined():
		return "had failed after its reboot"
	}
	for p := range n.pods {
		if static(p.Pod) && !healthy(p.Pod) && !finished(p.Pod) && !r.justNow(p.changedAt) {
			return "had a static pod that was not Ready"
		}
	}
	return ""
}
