package placement

import (
	"math/bits"
	"slices"

	"github.com/nodemolt/nodemolt/internal/cluster"
)

// tally counts some pods by domain, and follows them as they move.
type tally struct {
	*topology
	// counts has no zeros.
	counts map[int]int
	// over contains the nodes whose domain counts more than limit.
	over  nodeSet
	limit int

	// The rest is for topology spread, which counts only pods that are not terminating, on nodes in scope.
	scope *scope
	// onNode counts out of scope too, and counted is the scope as counts last saw it.
	onNode  map[int]int
	counted nodeSet
	// levels is how many domains have each count above zero.
	levels map[int]int
}

func (x *Session) newTally(key string) *tally {
	return &tally{topology: x.topology(key), counts: map[int]int{}, over: x.newSet()}
}

func (x *Session) followGroup(t *tally, g *cluster.Group) {
	x.groupTallies[g] = append(x.groupTallies[g], t)
	for _, p := range g.Pods {
		t.record(x.where(p), 1)
	}
	for _, node := range x.daemonCopies[g] {
		t.record(spot{node: node}, 1)
	}
}

func (x *Session) followPod(t *tally, p *cluster.Pod) {
	x.podTallies[p] = append(x.podTallies[p], t)
	t.record(x.where(p), 1)
}

// follows reports whether a tally of groups would count the pod.
func (x *Session) follows(t *tally, p *cluster.Pod) bool {
	return slices.Contains(x.groupTallies[p.Group], t)
}

func (t *tally) record(at spot, pods int) {
	if at.node == nowhere {
		return
	}
	if t.scope != nil {
		if at.terminating {
			return
		}
		if t.scope.openOnly {
			t.onNode[at.node] += pods
		}
		if !t.counted.has(at.node) {
			return
		}
	}
	t.bump(t.domainOf[at.node], pods)
}

func (t *tally) bump(domain, pods int) {
	if domain == nowhere || pods == 0 {
		return
	}
	before := t.counts[domain]
	after := before + pods
	adjust(t.counts, domain, pods)
	if t.scope != nil && before > 0 {
		adjust(t.levels, before, -1)
	}
	if t.scope != nil && after > 0 {
		adjust(t.levels, after, 1)
	}
	if before > t.limit != (after > t.limit) {
		t.mark(t.over, domain, after > t.limit)
	}
}

func adjust(counts map[int]int, key, by int) {
	if sum := counts[key] + by; sum == 0 {
		delete(counts, key)
	} else {
		counts[key] = sum
	}
}

// above returns the nodes whose domain counts more than limit, which must not be negative.
func (t *tally) above(limit int) nodeSet {
	if limit != t.limit {
		t.limit = limit
		clear(t.over)
		for domain, count := range t.counts {
			if count > limit {
				t.mark(t.over, domain, true)
			}
		}
	}
	return t.over
}

// least returns the lowest count of any domain in scope.
func (t *tally) least() int {
	if t.scope.openOnly {
		t.catchUp()
	}
	if len(t.counts) < t.scope.domains {
		return 0
	}
	least := 0
	for count := range t.levels {
		if least == 0 || count < least {
			least = count
		}
	}
	return least
}

// catchUp accounts for the nodes that have left or joined the scope.
func (t *tally) catchUp() {
	for i, word := range t.scope.nodes {
		for diff := word ^ t.counted[i]; diff != 0; diff &= diff - 1 {
			node := i*64 + bits.TrailingZeros64(diff)
			if t.scope.nodes.has(node) {
				t.bump(t.domainOf[node], t.onNode[node])
			} else {
				t.bump(t.domainOf[node], -t.onNode[node])
			}
		}
		t.counted[i] = word
	}
}
