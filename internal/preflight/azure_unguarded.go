package preflight

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/phrase"
)

// unguardedWorkloads finds those that only an implicit budget protects, which AKS's drain knows nothing of.
func (v *azureView) unguardedWorkloads() (findings []Finding) {
	if !v.upgrades() || v.Started || v.lacks(cluster.Budgets) {
		return nil
	}
	ledger := v.survey().ledger
	for _, w := range v.survey().services() {
		ready := len(ledger.Loss(w.Owner).Ready)
		pods := podsWhere(w.moving, func(p *cluster.Pod) bool { return p.Healthy() && ledger.Implicit(p) != nil })
		lost := v.mostInOneWave(pods)
		if lost <= ledger.Limit(w.Owner) {
			continue
		}
		finding := findingOn(w.Owner, pods, v1alpha1.SeverityBlock,
			fmt.Sprintf("has no disruption budget, and AKS's drain, which keeps no implicit one, may evict %d of its %s at once; "+
				"upgrade with --blue-green, or accept that with drain.ignoreImplicitBudgets", lost, phrase.Count(ready, "Ready pod")),
			addBudgetFix(v.Facts, w))
		if lost < ready {
			finding.Severity = v1alpha1.SeverityWarn
		}
		findings = append(findings, finding)
	}
	return findings
}

// mostInOneWave counts the pods on the fullest nodes that AKS may drain together.
func (v *azureView) mostInOneWave(pods []*cluster.Pod) (most int) {
	for _, pool := range v.pools {
		byNode := map[string]int{}
		for _, p := range pods {
			if slices.Contains(pool.nodes, v.Fleet.Nodes[p.Node]) {
				byNode[p.Node]++
			}
		}
		counts, lost := slices.Sorted(maps.Values(byNode)), 0
		for _, count := range counts[max(len(counts)-v.waveIn(pool), 0):] {
			lost += count
		}
		most = max(most, lost)
	}
	return most
}

// waveIn returns how many nodes of a pool AKS drains at once.
func (v *azureView) waveIn(pool azurePool) int {
	if surge := surgeIn(pool, v.Spec); surge > 0 {
		return surge
	}
	strategy := v.Spec.Strategy
	if strategy.MaxUnavailable == nil {
		strategy.MaxUnavailable = new(intstr.Parse(pool.Upgrade.Effective().MaxUnavailable))
	}
	return max(strategy.Unavailable(pool.Size), 1)
}
