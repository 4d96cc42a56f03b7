package placement

import (
	"math/bits"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodemolt/nodemolt/internal/cluster"
)

// plenty is where counting a shape's nodes stops. It is more than a node has pods.
const plenty = 320

// leeway contains bounds that show, without a trial, that most pods of a roomy cluster fit. It is
// dropped when a pod moves for good or a node closes.
type leeway struct {
	// choices is at least how many nodes take a shape, but for anti-affinity.
	choices map[*cluster.Shape]int
	// avoids is at most how many nodes a shape's own anti-affinity bars, and repelled how many other pods' does.
	avoids   map[*cluster.Shape]int
	repelled map[*cluster.Group]int
	// unbounded is set if anti-affinity reaches too far to be worth bounding.
	unbounded bool
}

// Stuck returns what [Session.Try] would, for pods of the snapshot. It is much quicker where they plainly fit.
func (x *Session) Stuck(n *cluster.Node, pods []*cluster.Pod) []Stuck {
	if x.plainlyFit(n, pods) {
		return nil
	}
	return x.Try(n, pods).Stuck
}

// plainlyFit reports whether each pod has more nodes to choose from than a trial could take away:
// n itself, and one for each of the other pods.
func (x *Session) plainlyFit(n *cluster.Node, pods []*cluster.Pod) bool {
	if len(x.nodes) > x.existing || len(pods) >= len(x.nodes) {
		return false
	}
	if x.build(); len(x.guests) > 0 && len(x.guests[x.position(n.Name)]) > 0 {
		return false
	}
	if x.leeway == nil {
		x.leeway = x.boundAntiAffinity()
	}
	l := x.leeway
	if l.unbounded {
		return false
	}
	var buffer [64]cluster.Brief
	for i, p := range cluster.Briefs(buffer[:0], pods) {
		choices, known := l.choices[p.Shape]
		if p.HasClaims {
			choices = x.choicesOf(p.Shape, x.volumeFilters(nil, pods[i]), x.driversOf(pods[i])) - l.avoids[p.Shape]
		} else if !known {
			choices = x.choicesOf(p.Shape, nil, "") - l.avoids[p.Shape]
			l.choices[p.Shape] = choices
		}
		if choices-l.repelled[p.Group] <= len(pods) {
			return false
		}
	}
	return true
}

// boundAntiAffinity lets each pod bar a widest domain, so that it does not matter where the pod is.
func (x *Session) boundAntiAffinity() *leeway {
	l := &leeway{choices: map[*cluster.Shape]int{}, avoids: map[*cluster.Shape]int{}, repelled: map[*cluster.Group]int{}}
	steps := 8 * len(x.snapshot.Pods)
	for a := range x.snapshot.AllAverse() {
		shape, width, avoided := a.Pods[0].Shape, 0, 0
		terms := shape.AntiAffinityTerms()
		for i := range terms {
			width += x.topology(terms[i].TopologyKey).widest
		}
		for g := range x.snapshot.AvoidedBy(a) {
			if steps--; steps < 0 {
				return &leeway{unbounded: true}
			}
			avoided += len(g.Pods)
			l.repelled[g] += width * len(a.Pods)
		}
		l.avoids[shape] += width * avoided
	}
	return l
}

// choicesOf counts, up to plenty, the nodes that take a shape wherever other pods are. Under a
// topology spread it counts the poorest domain, since any may be the emptiest, which always has a place.
func (x *Session) choicesOf(shape *cluster.Shape, filters []filter, drivers string) int {
	if len(affinityTerms(shape)) > 0 {
		return 0
	}
	var spread *topology
	for i := range shape.Spread {
		if c := &shape.Spread[i]; c.WhenUnsatisfiable == corev1.DoNotSchedule {
			if spread != nil || c.MinDomains != nil {
				return 0
			}
			spread = x.topology(c.TopologyKey)
		}
	}
	demands := x.demandsOf(&shape.Requests, drivers)
	x.refresh(demands)
	filters = append(filters, x.nodeFilters(shape, x.selectedBy(shape), x.untolerated(shape))...)
	count := func(among nodeSet) int {
		total := 0
		for i := 0; i < len(among) && total < plenty; i++ {
			total += bits.OnesCount64(among[i] & x.open[i] & candidates(filters, demands, i))
		}
		return total
	}
	if spread == nil {
		return count(x.every)
	}
	least := 0
	for i, d := range spread.domains {
		// A domain of one node has no set, and counts as none.
		if choices := count(d.nodes); choices == 0 {
			return 0
		} else if i == 0 || choices < least {
			least = choices
		}
	}
	return least
}
