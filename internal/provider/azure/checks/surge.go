package checks

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/phrase"
	"github.com/nodemolt/nodemolt/internal/preflight"
	"github.com/nodemolt/nodemolt/internal/rollout/action"
)

// poolSurge is machines that are about to be added to a pool.
type poolSurge struct {
	pool     targetPool
	machines int
	// least is how few the rollout would settle for.
	least int
	// rollout names another rollout, and is empty for the one being checked.
	rollout string
}

// surgeIn returns how many machines a rollout adds to a pool.
func surgeIn(pool targetPool, a action.Action, strategy v1alpha1.Strategy) int {
	switch {
	case !pool.listed || !a.ChangesPools:
		return 0
	case a.Drainer == action.Cloud:
		return pool.UpgradeSurge(strategy)
	}
	return min(strategy.Surge(max(pool.Size, len(pool.nodes))), len(pool.nodes))
}

func surgesOf(pools []targetPool, a action.Action, strategy v1alpha1.Strategy, rollout string) (surges []poolSurge) {
	for _, pool := range pools {
		if machines := surgeIn(pool, a, strategy); machines > 0 {
			surge := poolSurge{pool, machines, machines, rollout}
			// Another rollout goes first, and takes all that it can.
			if least := strategy.MinSurge; least != nil && rollout == "" {
				surge.least = min(int(*least), machines)
				if strategy.Unavailable(pool.Size) == 0 {
					surge.least = max(surge.least, 1)
				}
			}
			surges = append(surges, surge)
		}
	}
	return surges
}

// surgeRounds returns the sets of surges that must each fit at once. A started rollout has none,
// since its machines are in Azure's numbers already.
func (v *view) surgeRounds() (rounds [][]poolSurge) {
	if v.surveys() {
		// AKS upgrades a cluster one pool after another.
		for _, surge := range surgesOf(v.pools, action.Action{Drainer: action.Cloud, ChangesPools: true}, v1alpha1.Strategy{}, "") {
			rounds = append(rounds, []poolSurge{surge})
		}
		return rounds
	}
	surges := surgesOf(v.pools, v.Action, v.Spec.Strategy, "")
	if v.Started || len(surges) == 0 {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(v.Cluster.Rollouts)) {
		if other := v.Cluster.Rollouts[name]; v.surgesFirst(other) {
			// A rollout whose target does not resolve adds nothing.
			nodes, _ := v.Cluster.Select(other.Spec.Target)
			surges = append(surges, surgesOf(poolsOf(v.Cloud, nodes), action.Of(other), action.Of(other).Strategy(other.Spec.Strategy), name)...)
		}
	}
	return [][]poolSurge{surges}
}

// surgesFirst reports whether another rollout is about to add machines ahead of this one. Only
// older ones count, or two that each fit alone would block each other for ever.
func (v *view) surgesFirst(other *v1alpha1.NodeRollout) bool {
	status := other.Status
	if other.Paused() || other.CancelRequested() || other.DeletionTimestamp != nil ||
		cmp.Or(status.Phase, v1alpha1.RolloutPending) != v1alpha1.RolloutPending ||
		meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionStalled) {
		return false
	}
	own := v.Cluster.Rollouts[v.Rollout]
	return own == nil || cmp.Or(other.CreationTimestamp.Compare(own.CreationTimestamp.Time), cmp.Compare(other.Name, own.Name)) < 0
}

// resourceDemand is what some surges take from one quota or subnet.
type resourceDemand struct {
	amount, least int64
	surges        []poolSurge
}

func (d resourceDemand) with(surge poolSurge, each int) resourceDemand {
	return resourceDemand{d.amount + int64(surge.machines)*int64(each), d.least + int64(surge.least)*int64(each), append(d.surges, surge)}
}

// resourceDemands are by the name of the quota or subnet.
type resourceDemands map[string]resourceDemand

func (d resourceDemands) add(name string, surge poolSurge, each int) {
	// A rollout's own surges come first. What only others need is not its concern.
	if demand, shared := d[name]; shared || surge.rollout == "" {
		d[name] = demand.with(surge, each)
	}
}

// who begins a sentence that "needs" continues.
func (v *view) who(surges []poolSurge) string {
	parts := make([]string, len(surges))
	for i, surge := range surges {
		parts[i] = phrase.Count(surge.machines, "node") + " in pool " + surge.pool.Name
		if surge.rollout != "" {
			parts[i] += " for rollout " + surge.rollout
		}
	}
	if v.surveys() {
		return "AKS's next upgrade, with a surge of " + phrase.List(parts, 5) + ","
	}
	return "a surge of " + phrase.List(parts, 5)
}

// shortage is the finding for a demand that does not fit.
func (v *view) shortage(demand resourceDemand, unit string, free, limit int64, fix string) preflight.Finding {
	verb := "are"
	if free == 1 {
		verb = "is"
	}
	message := fmt.Sprintf("%s needs %d %s, %d %s free (the limit is %d)", v.who(demand.surges), demand.amount, unit, free, verb, limit)
	pool := demand.surges[0].pool
	if v.Spec.Strategy.MinSurge != nil && !v.upgrades() && !v.surveys() && demand.least <= free {
		return advice(v1alpha1.SeverityWarn, pool.ref(), message+"; minSurge lets the rollout go on with less", fix)
	}
	return v.obstacle(pool.ref(), message, fix)
}
