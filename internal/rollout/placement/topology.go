package placement

import (
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemolt/nodemolt/internal/cluster"
)

// byName is the topology in which each node is a domain. No label can have this key.
const byName = ""

// topology sorts the nodes into domains by the value of one label.
type topology struct {
	// domainOf is nowhere for a node without the label.
	domainOf []int
	byValue  map[string]int
	domains  []domain
	labeled  nodeSet
	// widest is how many nodes the largest domain has.
	widest int
}

// domain has a set only if it has several nodes: most topologies have either few domains or tiny ones.
type domain struct {
	first int
	nodes nodeSet
}

func (x *Session) topology(key string) *topology {
	if t := x.topologies[key]; t != nil {
		return t
	}
	t := &topology{domainOf: make([]int, len(x.nodes)), byValue: map[string]int{}, labeled: x.newSet()}
	if key == byName || key == corev1.LabelHostname {
		t.byValue, t.domains = make(map[string]int, len(x.nodes)), make([]domain, 0, len(x.nodes))
	}
	values := make([]string, len(x.nodes))
	for i, n := range x.nodes {
		value, labeled := n.Labels[key]
		if key == byName {
			value, labeled = n.Name, true
		}
		values[i], t.domainOf[i] = value, nowhere
		t.labeled.put(i, labeled)
	}
	for i := range t.labeled.all() {
		value := values[i]
		at, known := t.byValue[value]
		if !known {
			t.byValue[value], t.domainOf[i] = len(t.domains), len(t.domains)
			t.domains = append(t.domains, domain{first: i})
			continue
		}
		d := &t.domains[at]
		if d.nodes == nil {
			d.nodes = x.newSet()
			d.nodes.put(d.first, true)
		}
		d.nodes.put(i, true)
		t.domainOf[i] = at
	}
	for _, d := range t.domains {
		t.widest = max(t.widest, 1, d.nodes.count())
	}
	x.topologies[key] = t
	return t
}

// mark puts a domain's nodes in a set, or takes them out.
func (t *topology) mark(set nodeSet, domain int, in bool) {
	switch d := t.domains[domain]; {
	case d.nodes == nil:
		set.put(d.first, in)
	case in:
		set.add(d.nodes)
	default:
		set.drop(d.nodes)
	}
}

// selectedBy returns the nodes that a pod's node selector and required node affinity allow, or nil for all.
func (x *Session) selectedBy(shape *cluster.Shape) nodeSet {
	var set nodeSet
	if a := shape.Affinity; a != nil && a.NodeAffinity != nil && a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		set = x.matching(a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution)
	}
	for key, value := range shape.NodeSelector {
		if set == nil {
			set = slices.Clone(x.every)
		}
		x.require(set, key, corev1.NodeSelectorOpIn, []string{value})
	}
	return set
}

func (x *Session) matching(selector *corev1.NodeSelector) nodeSet {
	matched := x.newSet()
	for _, term := range selector.NodeSelectorTerms {
		if len(term.MatchExpressions)+len(term.MatchFields) == 0 {
			continue
		}
		set := slices.Clone(x.every)
		for _, r := range term.MatchExpressions {
			x.require(set, r.Key, r.Operator, r.Values)
		}
		for _, r := range term.MatchFields {
			if r.Key != metav1.ObjectNameField {
				clear(set)
			}
			x.require(set, byName, r.Operator, r.Values)
		}
		matched.add(set)
	}
	return matched
}

// require narrows a set to the nodes that meet one requirement. One that is not valid is met by none.
func (x *Session) require(set nodeSet, key string, operator corev1.NodeSelectorOperator, values []string) {
	t, hits := x.topology(key), x.newSet()
	switch operator {
	case corev1.NodeSelectorOpExists, corev1.NodeSelectorOpDoesNotExist:
		hits = t.labeled
	case corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn:
		for _, value := range values {
			if domain, known := t.byValue[value]; known {
				t.mark(hits, domain, true)
			}
		}
	case corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt:
		for value, domain := range t.byValue {
			if len(values) == 1 && beyond(value, values[0], operator == corev1.NodeSelectorOpGt) {
				t.mark(hits, domain, true)
			}
		}
	}
	if operator == corev1.NodeSelectorOpNotIn || operator == corev1.NodeSelectorOpDoesNotExist {
		set.drop(hits)
	} else {
		set.keep(hits)
	}
}

func beyond(value, bound string, above bool) bool {
	v, valueErr := strconv.ParseInt(value, 10, 64)
	b, boundErr := strconv.ParseInt(bound, 10, 64)
	return valueErr == nil && boundErr == nil && v != b && v > b == above
}
