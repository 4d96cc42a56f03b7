package preflight

import (
	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
)

// Unprotected is a workload with no PodDisruptionBudget. Only nodemolt's own drain keeps it serving.
type Unprotected struct {
	// Pods are its Ready pods on the target nodes.
	Pods []*cluster.Pod
	// Ready counts its Ready pods anywhere, and Limit is how many of them may be down at once.
	Ready, Limit int

	facts    *Facts
	workload *workload
}

// WithoutPDB lists such workloads, for the checks of a provider that drains by itself.
func (f *Facts) WithoutPDB() (all []Unprotected) {
	if f.lacks(cluster.PDBs) {
		return nil
	}
	ledger := f.survey().ledger
	for _, w := range f.survey().services() {
		pods := podsWhere(w.moving, func(p *cluster.Pod) bool { return p.Healthy() && ledger.Implicit(p) != nil })
		all = append(all, Unprotected{pods, len(ledger.Loss(w.Owner).Ready), ledger.Limit(w.Owner), f, w})
	}
	return all
}

// Finding has the command that adds a PodDisruptionBudget as its fix.
func (u Unprotected) Finding(severity v1alpha1.Severity, message string) Finding {
	return findingOn(u.workload.Owner, u.Pods, severity, message, addPDBFix(u.facts, u.workload))
}
