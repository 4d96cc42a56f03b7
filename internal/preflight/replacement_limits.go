package preflight

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
)

// limitRangeFlaws returns one bound of the namespace's LimitRanges that a pod breaks.
func limitRangeFlaws(ranges []corev1.LimitRangeItem, b *cluster.Blueprint) []flaw {
	if len(ranges) == 0 {
		return nil
	}
	pod := b.Pod()
	var broken []string
	for _, r := range ranges {
		switch r.Type {
		case corev1.LimitTypeContainer:
			for _, c := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
				broken = append(broken, brokenBounds(r, "container "+c.Name, c.Resources.Requests, c.Resources.Limits)...)
			}
		case corev1.LimitTypePod:
			options := resourcehelper.PodResourcesOptions{ExcludeOverhead: true}
			broken = append(broken, brokenBounds(r, "the pod", resourcehelper.PodRequests(pod, options), resourcehelper.PodLimits(pod, options))...)
		}
	}
	if len(broken) == 0 {
		return nil
	}
	return []flaw{{v1alpha1.SeverityBlock, "would be refused: " + slices.Min(broken), "Change the pod template's resources, or the namespace's LimitRange."}}
}

// brokenBounds judges only the amounts that are set, and a request against the limit that it would be given.
func brokenBounds(r corev1.LimitRangeItem, who string, requests, limits corev1.ResourceList) []string {
	var broken []string
	for _, amounts := range []corev1.ResourceList{requests, limits} {
		for name, amount := range amounts {
			has := fmt.Sprintf("%s has %s %s", who, &amount, name)
			if most, set := r.Max[name]; set && amount.Cmp(most) > 0 {
				broken = append(broken, fmt.Sprintf("%s, and a LimitRange allows at most %s", has, &most))
			}
			if least, set := r.Min[name]; set && amount.Cmp(least) < 0 {
				broken = append(broken, fmt.Sprintf("%s, and a LimitRange asks for at least %s", has, &least))
			}
			_, limited := limits[name]
			if limit, set := r.Default[name]; set && !limited && amount.Cmp(limit) > 0 {
				broken = append(broken, fmt.Sprintf("%s, and a LimitRange would give it the limit %s", has, &limit))
			}
		}
	}
	return broken
}
