package checks

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/phrase"
	"github.com/nodemolt/nodemolt/internal/preflight"
)

// unguardedWorkloads finds those that only an implicit budget protects, which AKS's drain knows nothing of.
func (v *view) unguardedWorkloads() (findings []preflight.Finding) {
	if !v.upgrades() || v.Started {
		return nil
	}
	for _, w := range v.WithoutPDB() {
		lost := v.mostInOneWave(w.Pods)
		if lost <= w.Limit {
			continue
		}
		severity := v1alpha1.SeverityBlock
		if lost < w.Ready {
			severity = v1alpha1.SeverityWarn
		}
		findings = append(findings, w.Finding(severity, fmt.Sprintf(
			"has no PodDisruptionBudget, so AKS's drain may evict %d of its %s at once; "+
				"upgrade with --blue-green, or accept that with drain.ignoreImplicitBudgets", lost, phrase.Count(w.Ready, "Ready pod"))))
	}
	return findings
}

// mostInOneWave counts the pods on the fullest nodes that AKS may drain together.
func (v *view) mostInOneWave(pods []*cluster.Pod) (most int) {
	for _, pool := range v.pools {
		byNode := map[string]int{}
		for _, p := range pods {
			if slices.Contains(pool.nodes, v.Cluster.Nodes[p.Node]) {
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
func (v *view) waveIn(pool targetPool) int {
	if surge := surgeIn(pool, v.Action, v.Spec.Strategy); surge > 0 {
		return surge
	}
	strategy := v.Spec.Strategy
	if strategy.MaxUnavailable == nil {
		strategy.MaxUnavailable = new(intstr.Parse(pool.Upgrade.Effective().MaxUnavailable))
	}
	return max(strategy.Unavailable(pool.Size), 1)
}
