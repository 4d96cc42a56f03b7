package drain

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/rollout/pdb"
)

// Charged returns the PDB whose allowance evicting the pod would spend: its PodDisruptionBudget
// or, if it has none, its workload's implicit budget. It is nil if the eviction is free.
func (l *Ledger) Charged(p *cluster.Pod) *cluster.PDB {
	if len(p.PDBs()) > 0 {
		return l.lessDoomed(pdb.Charged(p))
	}
	if !p.Healthy() {
		return nil
	}
	return l.Implicit(p)
}

// Implicit returns the PDB that stands in for a PodDisruptionBudget, or nil if the pod needs none.
// Its pods are those that are Ready and the replacements that are starting, so one that was sick already plays no part.
func (l *Ledger) Implicit(p *cluster.Pod) *cluster.PDB {
	if !l.implicit || !p.Replica() || len(p.PDBs()) > 0 {
		return nil
	}
	b, known := l.pdbs[p.Workload]
	if !known && !l.optedOut(p.Workload) {
		loss := l.Loss(p.Workload)
		healthy, expected := len(loss.Ready), loss.Expected()
		desired := max(expected-l.Limit(p.Workload), 0)
		b = &cluster.PDB{
			Key: p.Workload.Key, Owner: p.Workload, Implicit: true, Doomed: len(loss.Doomed),
			Groups:    []*cluster.Group{{Namespace: p.Namespace, Pods: slices.Concat(loss.Ready, loss.Starting)}},
			PDBStatus: cluster.PDBStatus{Expected: expected, Desired: desired, Healthy: healthy, Allowed: max(healthy-desired, 0)},
		}
	}
	l.pdbs[p.Workload] = b
	return b
}

// Limit is how many pods a workload with no PodDisruptionBudget may lose at once: what its annotation says,
// or its own rolling update would take, and at least one.
func (l *Ledger) Limit(workload cluster.Owner) int {
	expected := l.Loss(workload).Expected()
	known, exists := l.Cluster.Workloads[workload]
	replicas := known.Replicas
	if !exists {
		replicas = expected
	}
	for _, text := range []string{l.Annotation(workload), known.RollingUnavailable} {
		switch limit, valid := ScaledLimit(text, replicas); {
		case valid && limit >= replicas:
			return limit
		case valid:
			// The limit is meant to leave some pods, and a sick workload may have no more than that Ready.
			return max(min(limit, expected-1), 1)
		}
	}
	return 1
}

// ScaledLimit reads a number or a percentage, which is rounded down as in a rolling update, but not to zero.
func ScaledLimit(text string, replicas int) (limit int, valid bool) {
	if text == "" {
		return 0, false
	}
	limit, err := intstr.GetScaledValueFromIntOrPercent(new(intstr.Parse(text)), replicas, false)
	return max(limit, 1), err == nil && !strings.HasPrefix(text, "-")
}

// Annotation returns the workload's nodemolt.io/max-unavailable, or else that of one of its pods.
func (l *Ledger) Annotation(workload cluster.Owner) string {
	text := l.Cluster.Workloads[workload].MaxUnavailable
	for _, p := range l.Cluster.ReplicasOf(workload) {
		text = cmp.Or(text, p.MaxUnavailable)
	}
	return strings.TrimSpace(text)
}

func (l *Ledger) optedOut(workload cluster.Owner) bool { return l.Annotation(workload) == "100%" }

// Overdrawn returns one of the pods of an implicit budget that would not let them all be down together, or nil.
func (l *Ledger) Overdrawn(pods []*cluster.Pod) *cluster.Pod {
	for _, p := range l.NeedRoom(pods) {
		if l.Charged(p).Implicit {
			return p
		}
	}
	return nil
}
