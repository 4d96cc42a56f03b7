package cluster

import (
	"iter"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Averse is the pods of one shape and namespace that have required anti-affinity.
type Averse struct {
	// Pods is ordered by key.
	Pods    []*Pod
	anchors []label
}

// averseIndex files each Averse under labels of which every pod that it avoids has one. A label has
// no namespace if the term reaches beyond its own, and no key if the selector demands none.
type averseIndex struct {
	byOwner map[Owner][]*Averse
	byLabel map[label][]*Averse
}

// AntiAffinityTerms returns the shape's required pod anti-affinity.
func (s *Shape) AntiAffinityTerms() []corev1.PodAffinityTerm {
	if s.Affinity == nil || s.Affinity.PodAntiAffinity == nil {
		return nil
	}
	return s.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
}

// AverseTo yields the pods that may avoid a group, in no fixed order and some more than once.
func (s *Snapshot) AverseTo(g *Group) iter.Seq[*Averse] {
	return func(yield func(*Averse) bool) {
		under := func(key, value string) bool {
			for _, namespace := range [...]string{g.Namespace, ""} {
				for _, a := range s.averse.byLabel[label{namespace, key, value}] {
					if !yield(a) {
						return false
					}
				}
			}
			return true
		}
		if len(s.averse.byLabel) == 0 || !under("", "") {
			return
		}
		for key, value := range g.Labels {
			if !under(key, value) {
				return
			}
		}
	}
}

// AllAverse yields every Averse once, in no fixed order.
func (s *Snapshot) AllAverse() iter.Seq[*Averse] {
	return func(yield func(*Averse) bool) {
		for _, list := range s.averse.byOwner {
			for _, a := range list {
				if !yield(a) {
					return
				}
			}
		}
	}
}

// AvoidedBy yields the groups that the pods may avoid, in no fixed order and some more than once.
func (s *Snapshot) AvoidedBy(a *Averse) iter.Seq[*Group] {
	return func(yield func(*Group) bool) {
		under := func(l label) bool {
			if l.key != "" {
				return !slices.ContainsFunc(s.index.groupsByLabel[l], func(g *Group) bool { return !yield(g) })
			}
			for _, g := range s.index.groups[l.namespace] {
				if !yield(g) {
					return false
				}
			}
			return true
		}
		for _, l := range a.anchors {
			if l.namespace != "" {
				if !under(l) {
					return
				}
				continue
			}
			for namespace := range s.index.groups {
				if !under(label{namespace, l.key, l.value}) {
					return
				}
			}
		}
	}
}

func (x *averseIndex) of(p *Pod) *Averse {
	for _, a := range x.byOwner[p.Owner] {
		if first := a.Pods[0]; first.Shape == p.Shape && first.Namespace == p.Namespace {
			return a
		}
	}
	return nil
}

func (x *averseIndex) add(p *Pod) {
	terms := p.AntiAffinityTerms()
	if len(terms) == 0 {
		return
	}
	a := x.of(p)
	if a == nil {
		a = &Averse{}
		x.byOwner[p.Owner] = append(x.byOwner[p.Owner], a)
		for i := range terms {
			a.anchors = append(a.anchors, x.anchors(&terms[i], p.Namespace)...)
		}
		for _, l := range a.anchors {
			x.byLabel[l] = append(x.byLabel[l], a)
		}
	}
	a.Pods = insertPod(a.Pods, p)
}

func (x *averseIndex) remove(p *Pod) {
	if len(p.AntiAffinityTerms()) == 0 {
		return
	}
	a := x.of(p)
	a.Pods = deletePod(a.Pods, p)
	if len(a.Pods) == 0 {
		x.byOwner[p.Owner] = without(x.byOwner[p.Owner], a)
		if len(x.byOwner[p.Owner]) == 0 {
			delete(x.byOwner, p.Owner)
		}
		for _, l := range a.anchors {
			unfile(x.byLabel, l, a)
		}
	}
}

// anchors avoids the labels that many terms share.
func (x *averseIndex) anchors(term *corev1.PodAffinityTerm, namespace string) []label {
	if term.LabelSelector == nil {
		return nil
	}
	if term.NamespaceSelector != nil || len(term.Namespaces) > 0 {
		namespace = ""
	}
	best := label{namespace: namespace}
	for _, key := range slices.Sorted(maps.Keys(term.LabelSelector.MatchLabels)) {
		if l := (label{namespace, key, term.LabelSelector.MatchLabels[key]}); best.key == "" || len(x.byLabel[l]) < len(x.byLabel[best]) {
			best = l
		}
	}
	expressions := term.LabelSelector.MatchExpressions
	in := slices.IndexFunc(expressions, func(r metav1.LabelSelectorRequirement) bool { return r.Operator == metav1.LabelSelectorOpIn })
	if best.key != "" || in < 0 {
		return []label{best}
	}
	var anchors []label
	for _, value := range expressions[in].Values {
		anchors = append(anchors, label{namespace, expressions[in].Key, value})
	}
	return anchors
}
