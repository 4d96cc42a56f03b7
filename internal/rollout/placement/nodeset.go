package placement

import (
	"iter"
	"math/bits"
)

// nodeSet has a bit for each node of a session, so that a filter weighs 64 nodes at a time.
type nodeSet []uint64

func newNodeSet(nodes int) nodeSet { return make(nodeSet, (nodes+63)/64) }

func (s nodeSet) has(node int) bool { return s[node/64]&(1<<(node%64)) != 0 }

func (s nodeSet) put(node int, in bool) {
	if in {
		s[node/64] |= 1 << (node % 64)
	} else {
		s[node/64] &^= 1 << (node % 64)
	}
}

func (s nodeSet) add(other nodeSet) {
	for i, word := range other {
		s[i] |= word
	}
}

func (s nodeSet) keep(other nodeSet) {
	for i, word := range other {
		s[i] &= word
	}
}

func (s nodeSet) drop(other nodeSet) {
	for i, word := range other {
		s[i] &^= word
	}
}

func (s nodeSet) count() int {
	total := 0
	for _, word := range s {
		total += bits.OnesCount64(word)
	}
	return total
}

func (s nodeSet) all() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, word := range s {
			for ; word != 0; word &= word - 1 {
				if !yield(i*64 + bits.TrailingZeros64(word)) {
					return
				}
			}
		}
	}
}
