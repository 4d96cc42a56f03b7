package placement

import (
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/nodemolt/nodemolt/internal/cluster"
)

func affinityTerms(shape *cluster.Shape) []corev1.PodAffinityTerm {
	if shape.Affinity == nil || shape.Affinity.PodAffinity == nil {
		return nil
	}
	return shape.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution
}

// selectorOf adds the pod's own values for the keys that must match or differ. Newer API servers
// have done so already, and doing it twice changes nothing.
func selectorOf(spec *metav1.LabelSelector, own labels.Set, match, mismatch []string) labels.Selector {
	if spec == nil {
		return labels.Nothing()
	}
	// Validation runs regular expressions, so the usual kind of selector goes round it.
	selector := labels.SelectorFromValidatedSet(spec.MatchLabels)
	if len(spec.MatchExpressions) > 0 {
		var err error
		if selector, err = metav1.LabelSelectorAsSelector(spec); err != nil {
			return labels.Nothing()
		}
	}
	add := func(keys []string, operator selection.Operator) {
		for _, key := range keys {
			if value, has := own[key]; has {
				if r, err := labels.NewRequirement(key, operator, []string{value}); err == nil {
					selector = selector.Add(*r)
				}
			}
		}
	}
	add(match, selection.In)
	add(mismatch, selection.NotIn)
	return selector
}

// term is a pod affinity term, as one pod means it.
type term struct {
	pods       labels.Selector
	namespaces []string
	// namespaceLabels is nil if only namespaces counts.
	namespaceLabels labels.Selector
}

func termOf(spec *corev1.PodAffinityTerm, p *cluster.Pod) term {
	t := term{pods: selectorOf(spec.LabelSelector, p.Labels(), spec.MatchLabelKeys, spec.MismatchLabelKeys), namespaces: spec.Namespaces}
	if spec.NamespaceSelector != nil {
		t.namespaceLabels = selectorOf(spec.NamespaceSelector, nil, nil, nil)
	} else if len(t.namespaces) == 0 {
		t.namespaces = []string{p.Namespace}
	}
	return t
}

func (x *Session) reaches(t term, namespace string) bool {
	if slices.Contains(t.namespaces, namespace) {
		return true
	}
	if t.namespaceLabels == nil {
		return false
	}
	set := x.snapshot.Namespaces[namespace]
	if set == nil {
		set = labels.Set{corev1.LabelMetadataName: namespace}
	}
	return t.namespaceLabels.Matches(set)
}

func (x *Session) takes(t term, g *cluster.Group) bool {
	return x.reaches(t, g.Namespace) && t.pods.Matches(g.Labels)
}

func (x *Session) groupsOf(t term) iter.Seq[*cluster.Group] {
	namespaces := x.snapshot.PodNamespaces()
	if t.namespaceLabels == nil {
		namespaces = slices.Values(slices.Compact(slices.Sorted(slices.Values(t.namespaces))))
	}
	return func(yield func(*cluster.Group) bool) {
		for namespace := range namespaces {
			if !x.reaches(t, namespace) {
				continue
			}
			for g := range x.snapshot.Matching(namespace, t.pods) {
				if !yield(g) {
					return
				}
			}
		}
	}
}

// attractionsOf returns a count for each affinity term. As in the scheduler, only pods that meet every term count.
func (x *Session) attractionsOf(p *cluster.Pod) []attraction {
	specs := affinityTerms(p.Shape)
	if len(specs) == 0 {
		return nil
	}
	terms, attractions := make([]term, len(specs)), make([]attraction, len(specs))
	for i := range specs {
		terms[i] = termOf(&specs[i], p)
		attractions[i] = attraction{x.newTally(specs[i].TopologyKey), "ruled out by pod affinity on " + specs[i].TopologyKey}
	}
	for g := range x.groupsOf(terms[0]) {
		if !slices.ContainsFunc(terms[1:], func(t term) bool { return !x.takes(t, g) }) {
			for _, a := range attractions {
				x.followGroup(a.tally, g)
			}
		}
	}
	return attractions
}

type attraction struct {
	*tally
	why string
}

func (x *Session) affinityFilters(filters []filter, p *cluster.Pod, attractions []attraction) []filter {
	// The first of a set of pods that attract each other may go anywhere.
	first := len(attractions) > 0 && x.follows(attractions[0].tally, p) &&
		!slices.ContainsFunc(attractions, func(a attraction) bool { return len(a.counts) > 0 })
	for _, a := range attractions {
		if first {
			filters = append(filters, filter{nodes: a.labeled, why: a.why})
		} else {
			filters = append(filters, filter{nodes: a.over, why: a.why})
		}
	}
	return filters
}

func (x *Session) aversionsOf(p *cluster.Pod) []filter {
	var filters []filter
	specs := p.AntiAffinityTerms()
	for i := range specs {
		t := x.newTally(specs[i].TopologyKey)
		for g := range x.groupsOf(termOf(&specs[i], p)) {
			x.followGroup(t, g)
		}
		filters = append(filters, filter{nodes: t.over, bars: true, why: "ruled out by pod anti-affinity on " + specs[i].TopologyKey})
	}
	return filters
}
