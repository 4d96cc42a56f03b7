package referee

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// judgePDBs checks the eviction guarantee for the loss of healthy pods from a node. It counts from pods and specs,
// and never reads a PDB's status.
func (r *replay) judgePDBs(n *node, lost []*corev1.Pod, evicted bool) {
	for _, victim := range lost {
		for _, pdb := range r.pdbsOf(victim) {
			pods := r.podsUnder(pdb)
			left := 0
			for _, p := range pods {
				// The API server rules on an eviction, and may not have heard of a failure yet.
				counts := p.serving() || evicted && !p.left && r.justNow(p.failedAt)
				if counts && !slices.ContainsFunc(lost, func(l *corev1.Pod) bool { return l.UID == p.UID }) {
					left++
				}
			}
			if desired := r.desiredHealthy(pdb, pods); left < desired {
				id := pdb.Namespace + "/" + pdb.Name
				if r.covers(n) {
					r.broken[id] = true
				}
				r.blameDrainer(n, fmt.Sprintf("PodDisruptionBudget %s wants %d healthy pods, and had %d once pod %s on node %s was disrupted",
					id, desired, left, victim.Name, n.Name))
			}
		}
	}
}

// pdbsOf returns the PDBs that select a pod, by name.
func (r *replay) pdbsOf(p *corev1.Pod) (chosen []*policyv1.PodDisruptionBudget) {
	pdbs := r.pdbs[p.Namespace]
	for _, name := range slices.Sorted(maps.Keys(pdbs)) {
		if matches(pdbs[name].Spec.Selector, p.Labels) {
			chosen = append(chosen, pdbs[name])
		}
	}
	return chosen
}

func (r *replay) podsUnder(pdb *policyv1.PodDisruptionBudget) []*pod {
	selector, err := metav1.LabelSelectorAsSelector(pdb.Spec.Selector)
	if err != nil {
		return nil
	}
	var pods []*pod
	for _, p := range r.pods[pdb.Namespace] {
		if selector.Matches(labels.Set(p.Labels)) {
			pods = append(pods, p)
		}
	}
	return pods
}

func (r *replay) desiredHealthy(pdb *policyv1.PodDisruptionBudget, pods []*pod) int {
	switch spec := pdb.Spec; {
	case spec.MaxUnavailable != nil:
		expected := r.expectedPods(pods)
		return expected - share(spec.MaxUnavailable, expected)
	case spec.MinAvailable != nil && spec.MinAvailable.Type == intstr.String:
		return share(spec.MinAvailable, r.expectedPods(pods))
	default:
		return share(spec.MinAvailable, 0)
	}
}

// expectedPods adds up the replicas that the pods' owners want. As in Kubernetes, a pod with no owner adds
// nothing. An owner of a kind that is not watched is taken to want the pods that are staying.
func (r *replay) expectedPods(pods []*pod) int {
	wanted := map[types.UID]int{}
	for _, p := range pods {
		ref := metav1.GetControllerOf(p)
		if ref == nil {
			continue
		}
		owner := r.workloads[ref.UID]
		if owner == nil {
			if !p.left {
				wanted[ref.UID]++
			}
			continue
		}
		if parent := metav1.GetControllerOf(owner); parent != nil && r.workloads[parent.UID] != nil {
			owner = r.workloads[parent.UID]
		}
		wanted[owner.UID] = owner.replicas
	}
	total := 0
	for _, replicas := range wanted {
		total += replicas
	}
	return total
}
