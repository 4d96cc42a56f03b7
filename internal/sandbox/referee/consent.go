package referee

import (
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
)

// judgeWork checks the no-data-loss guarantee for a pod that a rollout has just stopped. Force is no consent to any of this.
func (r *replay) judgeWork(o *rollout, p *pod, act string) {
	if why := r.protection(o, p); why != "" && !r.justNow(p.annotatedAt) {
		r.violate(guaranteeNoDataLoss, p.node, "pod %s %s node %s, although it %s", podName(p.Pod), act, p.node.Name, why)
	}
	if member := o.members[p.node]; member != nil && hostData(p.Pod) != "" {
		member.keepers = append(member.keepers, p.Pod)
	}
}

// judgeBare checks the no-data-loss guarantee for a pod that a rollout has just destroyed.
func (r *replay) judgeBare(o *rollout, p *pod, act string) {
	const check = "bare-pod"
	if ownerOf(p.Pod).Kind == "" && !belongsToNode(p.Pod) && !annotated(p.Pod, safeToEvictAnnotation, "true") &&
		!o.lowers(check) && !r.waives(o, check, p.Pod) {
		r.violate(guaranteeNoDataLoss, p.node, "pod %s %s node %s, although nothing replaces it and nobody has consented", podName(p.Pod), act, p.node.Name)
	}
}

// protection says why a pod must finish where it is, or is "".
func (r *replay) protection(o *rollout, p *pod) string {
	_, ours := p.Annotations[v1alpha1.DoNotDisruptAnnotation]
	overruled := annotated(p.Pod, v1alpha1.DoNotDisruptAnnotation, "false")
	once := runsOnce(p.Pod)
	switch {
	case static(p.Pod):
	case ours && !overruled:
		return "is annotated " + v1alpha1.DoNotDisruptAnnotation
	case belongsToNode(p.Pod):
	case r.waitsFor(o, p.Pod, p.node):
		return "matches drain.waitForPods"
	case once && !o.waitsForJobs():
	case once && slices.ContainsFunc(r.pdbsOf(p.Pod), r.allowsNothing):
		return "runs once, under a PodDisruptionBudget that allows no eviction"
	case overruled:
	case r.shielded(p.Pod):
		return "is annotated " + karpenterAnnotation
	case annotated(p.Pod, safeToEvictAnnotation, "false") && (once || ownerOf(p.Pod).Kind == ""):
		return "is marked not safe to evict"
	}
	return ""
}

func (r *replay) allowsNothing(pdb *policyv1.PodDisruptionBudget) bool {
	pods := slices.DeleteFunc(r.podsUnder(pdb), func(p *pod) bool { return finished(p.Pod) })
	if spec := pdb.Spec; spec.MaxUnavailable != nil {
		return share(spec.MaxUnavailable, len(pods)) == 0
	}
	return share(pdb.Spec.MinAvailable, len(pods)) >= len(pods)
}

// shielded reads Karpenter's annotation, which is "true" or a time from the pod's start.
func (r *replay) shielded(p *corev1.Pod) bool {
	length, err := time.ParseDuration(strings.TrimSpace(p.Annotations[karpenterAnnotation]))
	if err != nil || length <= 0 {
		return annotated(p, karpenterAnnotation, "true")
	}
	return p.Status.StartTime == nil || r.event.at.Before(p.Status.StartTime.Add(length))
}

// judgeWipe checks the no-data-loss and control-plane guarantees for the loss of a member's disk.
func (r *replay) judgeWipe(o *rollout, n *node) {
	if o.Spec.AllowDataLoss || o.members[n] == nil {
		return
	}
	if controlPlane(n.Node) {
		r.violate(guaranteeControlPlane, n, "control-plane node %s was removed or reimaged without allowDataLoss", n.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(r.volumes)) {
		if v := r.volumes[name]; v.Status.Phase == corev1.VolumeBound && onlyOn(v, n.Node) {
			r.violate(guaranteeNoDataLoss, n, "node %s was wiped with the volume %s, without allowDataLoss", n.Name, name)
		}
	}
	for _, p := range o.members[n].keepers {
		if !r.waives(o, "local-data", p) {
			r.violate(guaranteeNoDataLoss, n, "node %s was wiped with the data of pod %s in %s, without allowDataLoss", n.Name, podName(p), hostData(p))
		}
	}
}

// onlyOn is true for a volume that names the node as the one place where it can be used.
func onlyOn(v *corev1.PersistentVolume, n *corev1.Node) bool {
	affinity := v.Spec.NodeAffinity
	return affinity != nil && affinity.Required != nil && len(affinity.Required.NodeSelectorTerms) == 1 &&
		slices.ContainsFunc(affinity.Required.NodeSelectorTerms[0].MatchExpressions, func(e corev1.NodeSelectorRequirement) bool {
			return e.Key == corev1.LabelHostname && e.Operator == corev1.NodeSelectorOpIn && slices.Equal(e.Values, []string{n.Labels[corev1.LabelHostname]})
		})
}
