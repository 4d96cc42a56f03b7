package referee

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
)

// inherited returns what a rollout's status says that it takes from policies for one field, or else own.
func inherited[T any](o *rollout, path string, own T) T {
	var value T
	if o.Status.Inherited == nil || json.Unmarshal([]byte(o.Status.Inherited.Settings[path]), &value) != nil {
		return own
	}
	return value
}

func (o *rollout) awaitsReplacements() bool {
	timeout := inherited(o, "health.workloadTimeout", o.Spec.Health.WorkloadTimeout)
	return timeout.Or(time.Hour) > 0
}

func (o *rollout) waitsForJobs() bool {
	wait := inherited(o, "drain.waitForJobs", o.Spec.Drain.WaitForJobs)
	return wait == nil || *wait
}

// waitsFor reads the policies of the pod's pool too, so as not to take the rollout's word for what it inherits.
func (r *replay) waitsFor(o *rollout, p *corev1.Pod, n *node) bool {
	const path = "drain.waitForPods"
	chooses := func(selector metav1.LabelSelector) bool { return matches(&selector, p.Labels) }
	switch {
	case o.Spec.Drain.WaitForPods != nil:
		return chooses(*o.Spec.Drain.WaitForPods)
	case slices.ContainsFunc(inherited[[]metav1.LabelSelector](o, path, nil), chooses):
		return true
	case metav1.GetControllerOf(o) != nil, slices.Contains(o.Spec.IgnorePolicy, path), slices.Contains(o.Spec.IgnorePolicy, "drain"):
		return false
	}
	// Which of several policies governs a pool is not judged.
	found := false
	for _, policy := range r.policies {
		if n.pool != "" && strings.EqualFold(policy.Spec.Pool, n.pool) {
			found = true
			if !matches(policy.Spec.Drain.WaitForPods, p.Labels) {
				return false
			}
		}
	}
	return found
}

// waives reports whether the rollout has a waiver of a check for the pod or for its workload.
func (r *replay) waives(o *rollout, check string, p *corev1.Pod) bool {
	names := []string{p.Name, ownerOf(p).Name}
	if owner := r.workloads[ownerOf(p).UID]; owner != nil && metav1.GetControllerOf(owner) != nil {
		names = append(names, metav1.GetControllerOf(owner).Name)
	}
	return slices.ContainsFunc(inherited(o, "preflight.waivers", o.Spec.Preflight.Waivers), func(w v1alpha1.Waiver) bool {
		return w.Check == check && slices.Contains(names, w.Object.Name) && (w.Object.Namespace == "" || w.Object.Namespace == p.Namespace) &&
			r.event.at.Before(w.Expires.Add(reactionTime))
	})
}

// lowers reports whether the rollout has set a check so that it does not block.
func (o *rollout) lowers(check string) bool {
	mode := inherited(o, "preflight.checks."+check, o.Spec.Preflight.Checks[check])
	return mode == v1alpha1.CheckWarn || mode == v1alpha1.CheckIgnore
}
