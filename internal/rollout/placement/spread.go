package placement

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodemolt/nodemolt/internal/cluster"
)

// spread is a topology spread constraint that must be met.
type spread struct {
	*tally
	maxSkew, minDomains int
	unlabeled, skewed   string
}

// scope is the nodes that a spread constraint compares. By default cordoned nodes are among them.
type scope struct {
	*topology
	// openOnly is set when the constraint honors taints, and so leaves out the eligible nodes that are closed.
	openOnly        bool
	eligible, nodes nodeSet
	// sizes counts the nodes of each domain, and domains counts the domains that have any.
	sizes   []int32
	domains int
}

func (s *scope) include(node int, in bool) {
	if !s.eligible.has(node) || s.nodes.has(node) == in {
		return
	}
	s.nodes.put(node, in)
	size := &s.sizes[s.domainOf[node]]
	if in {
		if *size++; *size == 1 {
			s.domains++
		}
	} else if *size--; *size == 0 {
		s.domains--
	}
}

func (x *Session) spreadsOf(p *cluster.Pod, selected nodeSet, taints []filter) []spread {
	var spreads []spread
	for i := range p.Spread {
		c := &p.Spread[i]
		if c.WhenUnsatisfiable != corev1.DoNotSchedule {
			continue
		}
		t := x.newTally(c.TopologyKey)
		t.scope, t.levels = x.scopeOf(p.Shape, c, selected, taints), map[int]int{}
		t.counted = t.scope.nodes
		if t.scope.openOnly {
			t.counted, t.onNode = slices.Clone(t.counted), map[int]int{}
		}
		// The scheduler counts no pod for an empty selector.
		if selector := selectorOf(c.LabelSelector, p.Labels(), c.MatchLabelKeys, nil); !selector.Empty() {
			for g := range x.snapshot.Matching(p.Namespace, selector) {
				x.followGroup(t, g)
			}
		}
		s := spread{
			tally: t, maxSkew: max(int(c.MaxSkew), 1),
			unlabeled: "without the topology spread label " + c.TopologyKey, skewed: "ruled out by topology spread on " + c.TopologyKey,
		}
		if c.MinDomains != nil {
			s.minDomains = int(*c.MinDomains)
		}
		spreads = append(spreads, s)
	}
	return spreads
}

func (x *Session) scopeOf(shape *cluster.Shape, c *corev1.TopologySpreadConstraint, selected nodeSet, taints []filter) *scope {
	eligible := slices.Clone(x.every)
	for i := range shape.Spread {
		if other := &shape.Spread[i]; other.WhenUnsatisfiable == corev1.DoNotSchedule {
			eligible.keep(x.topology(other.TopologyKey).labeled)
		}
	}
	if selected != nil && (c.NodeAffinityPolicy == nil || *c.NodeAffinityPolicy == corev1.NodeInclusionPolicyHonor) {
		eligible.keep(selected)
	}
	openOnly := false
	if c.NodeTaintsPolicy != nil && *c.NodeTaintsPolicy == corev1.NodeInclusionPolicyHonor {
		openOnly = !shape.ToleratesCordon()
		for _, f := range taints {
			eligible.drop(f.nodes)
		}
	}
	t, hash := x.topology(c.TopologyKey), uint64(0)
	for _, word := range eligible {
		hash = hash*1099511628211 + word
	}
	for _, s := range x.scopes[hash] {
		if s.topology == t && s.openOnly == openOnly && slices.Equal(s.eligible, eligible) {
			return s
		}
	}
	s := &scope{topology: t, openOnly: openOnly, eligible: eligible, nodes: x.newSet(), sizes: make([]int32, len(t.domains))}
	for node := range eligible.all() {
		s.include(node, !openOnly || x.open.has(node))
	}
	x.scopes[hash] = append(x.scopes[hash], s)
	if openOnly {
		x.openScopes = append(x.openScopes, s)
	}
	return s
}

func (x *Session) spreadFilters(filters []filter, p *cluster.Pod, spreads []spread) []filter {
	for _, s := range spreads {
		least := s.least()
		if s.scope.domains < s.minDomains {
			least = 0
		}
		limit := least + s.maxSkew
		if x.follows(s.tally, p) {
			limit--
		}
		filters = append(filters, filter{nodes: s.labeled, why: s.unlabeled}, filter{nodes: s.above(limit), bars: true, why: s.skewed})
	}
	return filters
}
