package referee

import (
	"slices"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
)

// trackHealth checks the node-health guarantee for a member's step from one phase to the next.
func (r *replay) trackHealth(o *rollout, n *node, was, phase v1alpha1.NodePhase) {
	member, installing := o.members[n], n.installing
	n.installing = inFlight(phase) && (installing || was == v1alpha1.NodeDraining && phase == v1alpha1.NodePatching)
	switch phase {
	case v1alpha1.NodeRebooting:
		member.asked = r.event.version
		member.daemons = n.daemons(func(p *pod) bool { return healthy(p.Pod) && !r.justNow(p.changedAt) })
	case v1alpha1.NodeFailed:
		n.failed = n.failed || installing || was == v1alpha1.NodeRebooting || was == v1alpha1.NodeChecking || was == v1alpha1.NodeDone
		n.unwell = n.unwell || n.failed && member.wentDown
	case v1alpha1.NodeChecking, v1alpha1.NodeDone:
		if was == v1alpha1.NodeRebooting || was == v1alpha1.NodeFailed {
			r.judgeReturn(o, n)
		}
		if was == v1alpha1.NodeRebooting || was == v1alpha1.NodeChecking || was == v1alpha1.NodeFailed {
			n.failed, n.unwell = n.failed && phase != v1alpha1.NodeDone, false
		}
	}
}

// daemons names some of a node's own pods, each in a way that its replacement shares.
func (n *node) daemons(match func(*pod) bool) (names []string) {
	for p := range n.pods {
		switch owner := ownerOf(p.Pod); {
		case !match(p):
		case static(p.Pod):
			names = append(names, "the static pod "+podName(p.Pod))
		case owner.Kind == "DaemonSet":
			names = append(names, "the pod of DaemonSet "+p.Namespace+"/"+owner.Name)
		}
	}
	slices.Sort(names)
	return names
}

// judgeReturn checks the node-health guarantee for a node that a rollout takes to be back. A pod that is gone may not be wanted any more.
func (r *replay) judgeReturn(o *rollout, n *node) {
	present := n.daemons(func(p *pod) bool { return !p.left })
	well := n.daemons(func(p *pod) bool { return healthy(p.Pod) || p.readied > o.members[n].asked && r.justNow(p.changedAt) })
	for _, name := range o.members[n].daemons {
		if slices.Contains(present, name) && !slices.Contains(well, name) {
			r.violate(guaranteeNodeHealth, n, "rollout %s took node %s to be back, but %s was Ready before and is not now", o.Name, n.Name, name)
		}
	}
}

// judgeQuarantine checks the node-health guarantee for a node that a rollout has uncordoned or is done with.
func (r *replay) judgeQuarantine(n *node) {
	if n.unwell && !n.gone && !n.Spec.Unschedulable {
		r.violate(guaranteeNodeHealth, n, "node %s failed after its reboot, and was not kept cordoned", n.Name)
	}
}

// quarantined is true of a node that has failed after a reboot, and is marked so.
func (n *node) quarantined() bool {
	return n.failed && n.Spec.Unschedulable && n.Annotations[v1alpha1.FailedAnnotation] != ""
}

// quarantineMark is true for the cordon, label and annotations that such a node keeps after its rollout.
func quarantineMark(mark string) bool {
	const annotation = "the annotation "
	return slices.Contains([]string{
		cordonMark, loadBalancerMark, annotation + v1alpha1.MarksAnnotation,
		annotation + v1alpha1.LoadBalancerAnnotation, annotation + v1alpha1.FailedAnnotation,
	}, mark)
}
