package scalesets

import (
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/phrase"
	"github.com/nodemolt/nodemolt/internal/policy"
	"github.com/nodemolt/nodemolt/internal/provider"
	"github.com/nodemolt/nodemolt/internal/provider/azure/arm"
	"github.com/nodemolt/nodemolt/internal/provider/azure/vmss"
)

// survey is what one look found.
type survey struct {
	sets     map[string]*scaleSet
	rollouts []v1alpha1.NodeRollout
	// azure is nil on AKS, and where err says why.
	azure *vmss.Provider
	pools []vmss.NearbyPool
	err   error
}

// scaleSet is what a scale set's nodes say of it.
type scaleSet struct {
	// policies has the name of each policy that governs a node, and "" if some node has none.
	policies, pools map[string]bool
}

func setsOf(nodes []*cluster.Node, claims policy.Claims) map[string]*scaleSet {
	sets := map[string]*scaleSet{}
	for _, n := range nodes {
		_, name := provider.ScaleSetOf(n.ProviderID)
		if name == "" {
			continue
		}
		if sets[name] == nil {
			sets[name] = &scaleSet{map[string]bool{}, map[string]bool{}}
		}
		owner := ""
		if p := claims.Of(n).Policy; p != nil {
			owner = p.Name
		}
		sets[name].policies[owner], sets[name].pools[n.Pool] = true, true
	}
	return sets
}

// addEmpty gives each scale set that has no node to the policy that names it or, if it is the
// cluster's, to the default one. A selector can claim it only once there are labels to match.
func (s survey) addEmpty(policies []v1alpha1.PoolPolicy) {
	bySelector := func(p v1alpha1.PoolPolicy) bool { return p.Spec.NodeSelector != nil }
	claims := policy.NewClaims(slices.DeleteFunc(slices.Clone(policies), bySelector))
	defaultHolds := !slices.ContainsFunc(policies, bySelector)
	for _, pool := range s.pools {
		if s.sets[pool.Name] != nil {
			continue
		}
		claim := claims.Of(&cluster.Node{Pool: pool.Name})
		if claim.Policy == nil && len(claim.Conflict) == 0 || claim.Policy != nil && claim.Policy.Spec.IsDefault() {
			// The tag of a stranger's scale set may well repeat one of this cluster's pool names.
			if !pool.InCluster {
				continue
			}
			claim = claims.Of(&cluster.Node{Pool: pool.Logical()})
		}
		if p := claim.Policy; p != nil && (defaultHolds || !p.Spec.IsDefault()) {
			s.sets[pool.Name] = &scaleSet{map[string]bool{p.Name: true}, map[string]bool{pool.Name: true, pool.Logical(): true}}
		}
	}
}

func falseSince(reason v1alpha1.Reason, format string, args ...any) metav1.Condition {
	return metav1.Condition{Status: metav1.ConditionFalse, Reason: string(reason), Message: phrase.Clip(fmt.Sprintf(format, args...), 4*v1alpha1.MaxMessageBytes)}
}

func unknownSince(reason v1alpha1.Reason, format string, args ...any) metav1.Condition {
	condition := falseSince(reason, format, args...)
	condition.Status = metav1.ConditionUnknown
	return condition
}

// judge returns how a policy's scale sets stand, and the updates that they need. It is pure.
func (s survey) judge(p *v1alpha1.PoolPolicy) (metav1.Condition, []arm.Update) {
	want := provider.ScaleSetPolicy{Mode: string(p.Spec.ScaleSet.UpgradeMode), AutomaticOSUpgrade: p.Spec.ScaleSet.AutomaticOSUpgrade}
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(s.sets)), func(name string) bool { return !s.sets[name].policies[p.Name] })
	switch {
	case len(names) == 0:
		return unknownSince(v1alpha1.ReasonNoScaleSets, "no node of this policy is in an Azure scale set"), nil
	case s.err != nil:
		return unknownSince(v1alpha1.Reason(provider.ClassOf(s.err)), "cannot read the scale sets: %v", s.err), nil
	case s.azure == nil && want.Restarts():
		return falseSince(v1alpha1.ReasonManagedByAKS, "refused: AKS manages %s, and supports only Manual with no automatic OS upgrades: remove scaleSet", phrase.List(names, 5)), nil
	case s.azure == nil:
		return unknownSince(v1alpha1.ReasonManagedByAKS, "AKS manages %s, which nodemolt leaves alone: nodemolt preflight reports any mode but Manual", phrase.List(names, 5)), nil
	}

	condition := metav1.Condition{Status: metav1.ConditionTrue, Reason: string(v1alpha1.ReasonConfigured), Message: "as declared on " + phrase.List(names, 5)}
	var updates []arm.Update
	for _, name := range names {
		at := slices.IndexFunc(s.pools, func(pool vmss.NearbyPool) bool { return pool.Name == name })
		change, changer := arm.Change{Policy: &want}, s.changer(s.sets[name])
		switch {
		case at < 0:
			condition = unknownSince(v1alpha1.Reason(provider.NotFound), "Azure does not list scale set %s", name)
		case len(s.sets[name].policies) > 1:
			condition = falseSince(v1alpha1.ReasonScaleSetIsShared, "this policy governs only some nodes of scale set %s, so it leaves it alone: select them all", name)
		case change.MetBy(s.pools[at].Pool):
		case p.Spec.Suspend:
			condition = falseSince(v1alpha1.ReasonSuspended, "scale set %s has other settings, and the policy is suspended", name)
		case want.Restarts() && changer != "":
			condition = falseSince(v1alpha1.ReasonOtherRollout, "scale set %s waits for rollout %s to end", name, changer)
		default:
			condition = falseSince(v1alpha1.ReasonProgressing, "setting scale set %s", name)
			updates = append(updates, arm.Update{Pool: name, Version: s.pools[at].Version, Change: change})
		}
	}
	return condition, updates
}

// changer names a rollout that is changing the scale set, whose machines may then be behind its model.
func (s survey) changer(set *scaleSet) string {
	for _, r := range s.rollouts {
		if slices.ContainsFunc(r.Status.Pools, func(pool v1alpha1.PoolStatus) bool { return set.pools[pool.Name] && !pool.Released }) {
			return r.Name
		}
	}
	return ""
}
