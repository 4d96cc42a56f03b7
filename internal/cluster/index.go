package cluster

import (
	"iter"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// Group is the pods of a namespace that have the same labels, so any selector takes all or none.
type Group struct {
	Namespace string
	Labels    labels.Set
	// Pods and Budgets are ordered by key.
	Pods []*Pod
	PDBs []*PDB
}

type label struct{ namespace, key, value string }

// labelIndex joins pods and selectors without trying every pair.
type labelIndex struct {
	groups        map[string]map[string]*Group
	groupsByLabel map[label][]*Group
	// pdbsByLabel files each PDB under one label that its pods must have, or under its bare namespace.
	pdbsByLabel map[label][]*PDB
}

func newLabelIndex() labelIndex {
	return labelIndex{map[string]map[string]*Group{}, map[label][]*Group{}, map[label][]*PDB{}}
}

// Matching yields the groups of a namespace that a selector takes, in no fixed order.
func (s *Snapshot) Matching(namespace string, selector labels.Selector) iter.Seq[*Group] {
	return func(yield func(*Group) bool) {
		if _, selectable := selector.Requirements(); !selectable {
			return
		}
		if anchor, ok := rarest(namespace, selector, s.index.groupsByLabel); ok {
			for _, g := range s.index.groupsByLabel[anchor] {
				if selector.Matches(g.Labels) && !yield(g) {
					return
				}
			}
			return
		}
		for _, g := range s.index.groups[namespace] {
			if selector.Matches(g.Labels) && !yield(g) {
				return
			}
		}
	}
}

// PodNamespaces yields the namespaces that have pods, in no fixed order.
func (s *Snapshot) PodNamespaces() iter.Seq[string] {
	return func(yield func(string) bool) {
		for namespace := range s.index.groups {
			if !yield(namespace) {
				return
			}
		}
	}
}

// rarest returns, of the labels that a selector demands, the one with the fewest entries.
func rarest[T any](namespace string, selector labels.Selector, entries map[label][]T) (label, bool) {
	best, found := label{namespace: namespace}, false
	requirements, _ := selector.Requirements()
	for i := range requirements {
		r := &requirements[i]
		op, values := r.Operator(), r.ValuesUnsorted()
		if len(values) != 1 || op != selection.Equals && op != selection.DoubleEquals && op != selection.In {
			continue
		}
		if l := (label{namespace, r.Key(), values[0]}); !found || len(entries[l]) < len(entries[best]) {
			best, found = l, true
		}
	}
	return best, found
}

func (x *labelIndex) group(namespace string, set labels.Set) *Group {
	id := set.String()
	if g := x.groups[namespace][id]; g != nil {
		return g
	}
	for _, other := range x.groups[namespace] {
		// Groups, and through them pods, share one copy of the name.
		namespace = other.Namespace
		break
	}
	g := &Group{Namespace: namespace, Labels: set}
	if x.groups[namespace] == nil {
		x.groups[namespace] = map[string]*Group{}
	}
	x.groups[namespace][id] = g
	join := func(l label) {
		for _, b := range x.pdbsByLabel[l] {
			if b.Selector.Matches(set) {
				link(g, b)
			}
		}
	}
	join(label{namespace: namespace})
	for key, value := range set {
		l := label{namespace, key, value}
		x.groupsByLabel[l] = append(x.groupsByLabel[l], g)
		if key != "" {
			join(l)
		}
	}
	return g
}

func (x *labelIndex) removeGroup(g *Group) {
	delete(x.groups[g.Namespace], g.Labels.String())
	if len(x.groups[g.Namespace]) == 0 {
		delete(x.groups, g.Namespace)
	}
	for key, value := range g.Labels {
		unfile(x.groupsByLabel, label{g.Namespace, key, value}, g)
	}
	for _, b := range g.PDBs {
		b.Groups = without(b.Groups, g)
	}
}

func link(g *Group, b *PDB) {
	b.Groups = append(b.Groups, g)
	g.PDBs = append(g.PDBs, b)
	slices.SortFunc(g.PDBs, func(a, b *PDB) int { return a.Compare(b.Key) })
}

func unfile[T comparable](entries map[label][]T, l label, item T) {
	entries[l] = without(entries[l], item)
	if len(entries[l]) == 0 {
		delete(entries, l)
	}
}

func without[T comparable](items []T, item T) []T {
	if at := slices.Index(items, item); at >= 0 {
		return slices.Delete(items, at, at+1)
	}
	return items
}
