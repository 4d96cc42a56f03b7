package placement

import (
	"cmp"
	"math/bits"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodemolt/nodemolt/internal/cluster"
)

// filter is one constraint: the nodes that it allows, or those that it bars.
type filter struct {
	nodes nodeSet
	bars  bool
	// why describes the nodes that fail, as words to follow their number.
	why string
}

func (f *filter) word(i int) uint64 {
	if f.bars {
		return ^f.nodes[i]
	}
	return f.nodes[i]
}

// kind is the pods that the same rules apply to.
type kind struct {
	shape     *cluster.Shape
	namespace string
	// group is set only if the rules refer to the pod's own labels.
	group *cluster.Group
	// drivers is set only for the rules of a pod whose volumes count against a limit.
	drivers string
}

func kindOf(p *cluster.Pod) kind {
	k := kind{shape: p.Shape, namespace: p.Namespace}
	keyed := func(terms []corev1.PodAffinityTerm) bool {
		for i := range terms {
			if len(terms[i].MatchLabelKeys)+len(terms[i].MismatchLabelKeys) > 0 {
				return true
			}
		}
		return false
	}
	for i := range p.Spread {
		if len(p.Spread[i].MatchLabelKeys) > 0 {
			k.group = p.Group
		}
	}
	if keyed(affinityTerms(p.Shape)) || keyed(p.AntiAffinityTerms()) {
		k.group = p.Group
	}
	return k
}

// rules are a kind's constraints. The sets of the filters are kept current as pods move.
type rules struct {
	demands     []*demand
	node        []filter
	spreads     []spread
	attractions []attraction
	aversions   []filter
}

func (x *Session) rulesOf(p *cluster.Pod) *rules {
	k := kindOf(p)
	k.drivers = x.driversOf(p)
	if r := x.rules[k]; r != nil {
		return r
	}
	selected, taints := x.selectedBy(p.Shape), x.untolerated(p.Shape)
	r := &rules{
		demands: x.demandsOf(&p.Requests, k.drivers), spreads: x.spreadsOf(p, selected, taints),
		attractions: x.attractionsOf(p), aversions: x.aversionsOf(p), node: x.nodeFilters(p.Shape, selected, taints),
	}
	x.rules[k] = r
	return r
}

func (x *Session) nodeFilters(shape *cluster.Shape, selected nodeSet, taints []filter) []filter {
	var filters []filter
	if name := x.snapshot.Templates[shape.Owner].NodeName; name != "" {
		named := x.newSet()
		if node := x.position(name); node != nowhere {
			named.put(node, true)
		}
		filters = append(filters, filter{nodes: named, why: "not matching the nodeName in the pod's template"})
	}
	if selected != nil {
		filters = append(filters, filter{nodes: selected, why: "not matching the pod's node selector or affinity"})
	}
	filters = append(filters, taints...)
	for _, port := range shape.HostPorts {
		filters = append(filters, x.portFilter(port))
	}
	return filters
}

func (x *Session) volumeFilters(filters []filter, p *cluster.Pod) []filter {
	for _, v := range x.snapshot.VolumesOf(p) {
		if v.Affinity == nil {
			continue
		}
		reach := x.matching(v.Affinity)
		for node := x.existing; v.NodeBound && node < len(x.nodes); node++ {
			reach.put(node, false)
		}
		filters = append(filters, filter{nodes: reach, why: "out of reach of volume " + v.Name})
	}
	// An ephemeral volume is made anew for the replacement, wherever its class allows.
	for i, claim := range p.EphemeralClaims() {
		class := p.EphemeralClasses[i]
		if v := x.snapshot.VolumeOf(p, claim); v != nil {
			class = cmp.Or(class, v.Class)
		}
		if allowed := x.snapshot.ClassTopologies[class]; allowed != nil {
			filters = append(filters, filter{nodes: x.matching(allowed), why: "outside the allowedTopologies of storage class " + class})
		}
	}
	return filters
}

// filters returns every constraint on a pod but its requests. The result is valid until the next call or move.
func (x *Session) filters(p *cluster.Pod, r *rules) []filter {
	filters := append(x.scratch[:0], filter{nodes: x.open, why: "cordoned, down or being drained"})
	filters = append(x.volumeFilters(filters, p), r.node...)
	filters = x.spreadFilters(filters, p, r.spreads)
	filters = x.affinityFilters(filters, p, r.attractions)
	filters = append(filters, r.aversions...)
	x.scratch = append(filters, x.repulsions(p.Group)...)
	return x.scratch
}

// candidates returns one word of the set of nodes that pass the filters and had room before the trial.
func candidates(filters []filter, demands []*demand, i int) uint64 {
	word := ^uint64(0)
	for _, d := range demands {
		word &= d.enough[i]
	}
	for f := 0; f < len(filters) && word != 0; f++ {
		word &= filters[f].word(i)
	}
	return word
}

// find returns a node that takes the pod, looking from start onwards, or nowhere.
func (x *Session) find(p *cluster.Pod, r *rules, start int) int {
	filters, words := x.filters(p, r), len(x.open)
	for step := range words {
		i := (start/64 + step) % words
		for word := bits.RotateLeft64(candidates(filters, r.demands, i), -start); word != 0; word &= word - 1 {
			if node := i*64 + (bits.TrailingZeros64(word)+start)%64; hasRoom(r.demands, node) {
				return node
			}
		}
	}
	return nowhere
}

func (x *Session) accepts(p *cluster.Pod, r *rules, node int) bool {
	return hasRoom(r.demands, node) && !slices.ContainsFunc(x.filters(p, r), func(f filter) bool { return f.nodes.has(node) == f.bars })
}

// explain counts each node under the first constraint that it fails.
func (x *Session) explain(p *cluster.Pod, r *rules) string {
	const maxReasons = 8
	left := append(x.left[:0], x.every...)
	text := strconv.AppendInt(append(make([]byte, 0, 160), "0/"...), int64(len(x.nodes)), 10)
	text = append(text, " nodes fit"...)
	separator, reasons, unexplained := ": ", 0, len(x.nodes)
	note := func(count int, why string) {
		if count > 0 {
			text = append(append(strconv.AppendInt(append(text, separator...), int64(count), 10), ' '), why...)
			separator, reasons, unexplained = ", ", reasons+1, unexplained-count
		}
	}
	for _, f := range x.filters(p, r) {
		if f.bars {
			left.drop(f.nodes)
		} else {
			left.keep(f.nodes)
		}
		if reasons < maxReasons {
			note(unexplained-left.count(), f.why)
		}
	}
	note(unexplained-left.count(), "for other reasons")
	for _, d := range r.demands {
		left.keep(d.enough)
		// Only the nodes that this trial has filled can differ from enough.
		for _, m := range x.trial {
			if m.to.node != nowhere && d.free[m.to.node] < d.amount {
				left.put(m.to.node, false)
			}
		}
		note(unexplained-left.count(), d.why)
	}
	x.left = left
	return string(text)
}
