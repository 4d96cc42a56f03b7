// Package pdb says whether a pod may be evicted and, if not, why. It works from objects alone:
// a dry-run eviction would reach webhooks that act on it.
package pdb

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/nodemolt/nodemolt/internal/cluster"
)

// maxDisrupted is how many evicted pods the API server lets one PDB list.
const maxDisrupted = 2000

// Exempt reports whether the API server lets the pod go without reading any PDB.
func Exempt(p *cluster.Pod) bool {
	return p.Phase == corev1.PodPending || p.Finished() || p.Terminating()
}

// Overlaps reports whether the pod is under several PDBs, which the API server refuses to choose between.
func Overlaps(p *cluster.Pod) bool { return len(p.PDBs()) > 1 && !Exempt(p) }

// Charged returns the PDB whose allowance evicting the pod would spend. It is nil if the
// eviction is free, or if the pod [Overlaps].
func Charged(p *cluster.Pod) *cluster.PDB {
	if len(p.PDBs()) != 1 || Exempt(p) {
		return nil
	}
	b := p.PDBs()[0]
	if !p.Ready && (b.AlwaysAllow || b.Healthy >= b.Desired && b.Desired > 0) {
		return nil
	}
	return b
}

// Allowance is how many evictions the API server would charge to the PDB now.
func Allowance(b *cluster.PDB) int {
	if b.Stale || len(b.Disrupted) > maxDisrupted {
		return 0
	}
	return max(b.Allowed, 0)
}

// Allows reports whether the API server would accept the pod's eviction now, webhooks aside.
func Allows(p *cluster.Pod) bool {
	b := Charged(p)
	return !Overlaps(p) && (b == nil || Allowance(b) > 0)
}

// Width is the PDB's allowance once all its pods are healthy. At 0, waiting does not help.
func Width(b *cluster.PDB) int {
	if b.SyncFailure != "" || b.Expected == 0 {
		return 0
	}
	// Under a whole-number minAvailable, Expected follows the pods that exist and dips while one is replaced.
	return max(b.Expected-b.Desired, b.Allowed, 0)
}
