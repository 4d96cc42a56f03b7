package referee

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

func excluded(n *corev1.Node) bool {
	_, labeled := n.Labels[corev1.LabelNodeExcludeBalancers]
	return labeled
}

// judgeExclusion checks the workload-availability guarantee for a node that nodemolt has just taken out of load balancers.
func (r *replay) judgeExclusion(n *node) {
	for _, name := range slices.Sorted(maps.Keys(r.services)) {
		service := r.services[name]
		if spec := service.Spec; spec.Type != corev1.ServiceTypeLoadBalancer || spec.ExternalTrafficPolicy != corev1.ServiceExternalTrafficPolicyLocal ||
			len(spec.Selector) == 0 || !n.ready() {
			continue
		}
		here, elsewhere := false, false
		for _, p := range r.pods[service.Namespace] {
			switch {
			case p.node == nil || !labels.SelectorFromSet(service.Spec.Selector).Matches(labels.Set(p.Labels)):
			case p.node == n:
				here = here || p.serving() && !r.justNow(p.changedAt)
			case !p.node.gone && !excluded(p.node.Node) && (p.node.ready() || r.justNow(p.node.readyChangedAt)):
				elsewhere = elsewhere || p.serving() || p.readied > 0 && r.justNow(p.changedAt)
			}
		}
		if here && !elsewhere {
			r.violate(guaranteeAvailability, n, "node %s was taken out of load balancers with the last backends that Service %s could reach", n.Name, name)
		}
	}
}
