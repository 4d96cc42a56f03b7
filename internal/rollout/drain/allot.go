package drain

import (
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/rollout/pdb"
)

// Eviction is a pod that is to go.
type Eviction struct {
	*cluster.Pod
	// PDB is what the eviction is charged to, or nil.
	PDB *cluster.PDB
	// Forced has the pod deleted, whatever its PDB allows.
	Forced bool
}

// Evictions charges each pod to its PDB.
func (l *Ledger) Evictions(pods []*cluster.Pod, forced bool) []Eviction {
	evictions := make([]Eviction, len(pods))
	for i, p := range pods {
		evictions[i] = Eviction{p, l.Charged(p), forced}
	}
	return evictions
}

// Allowed reports whether the pod's PDB would let it go now.
func (e Eviction) Allowed() bool {
	return !pdb.Overlaps(e.Pod) && (e.PDB == nil || pdb.Allowance(e.PDB) > 0)
}

// Allot returns the evictions that should succeed now. Earlier ones get a PDB's allowance first.
// spent gives, by PDB ID, the evictions that the snapshot does not show yet, and may be nil.
func Allot(evictions []Eviction, spent map[cluster.Owner]int) []Eviction {
	var allowed []Eviction
	left := map[cluster.Owner]int{}
	for _, e := range evictions {
		if pdb.Overlaps(e.Pod) {
			continue
		}
		if e.PDB != nil {
			id := e.PDB.ID()
			n, counted := left[id]
			if !counted {
				n = Spare(e.PDB) - spent[id]
			}
			left[id] = n - 1
			if n <= 0 {
				continue
			}
		}
		allowed = append(allowed, e)
	}
	return allowed
}

// Spare is the PDB's allowance, or less if its pods already show losses that its status does not.
func Spare(b *cluster.PDB) int {
	allowance := pdb.Allowance(b)
	if allowance == 0 {
		return 0
	}
	healthy := 0
	for p := range b.Pods() {
		if p.Healthy() {
			healthy++
		}
	}
	return max(0, min(allowance, healthy-b.Desired))
}
