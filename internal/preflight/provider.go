package preflight

import (
	"cmp"
	"slices"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/provider"
)

// missingProvider is for previews. A rollout asks its provider, and fails at once if there is none.
func missingProvider(f *Facts) []Finding {
	if f.Fleet == nil || f.Cloud != nil || f.Rollout != "" || len(f.Targets) == 0 || f.Route != nil && f.Route.Refusal != "" {
		return nil
	}
	if slices.ContainsFunc(f.Targets, func(n *cluster.Node) bool { return provider.OnAzure(n.ProviderID) }) {
		return nil
	}
	spec := f.Spec
	spec.Action = cmp.Or(spec.Action, v1alpha1.ActionRestart)
	var what, fix string
	switch {
	case !spec.UsesCloud():
		return nil
	case spec.Action == v1alpha1.ActionReplace || spec.Action == v1alpha1.ActionUpgradeImage:
		what, fix = string(spec.Action), "Add the new nodes by other means, and empty the old ones with nodemolt drain."
	case spec.Via == v1alpha1.ViaScaleSet:
		what, fix = "via: ScaleSet", "Leave out via, so that the agent restarts the nodes."
	default:
		what, fix = "surge", "Leave out maxSurge, and use maxUnavailable."
	}
	return []Finding{{
		Severity: v1alpha1.SeverityBlock, Object: v1alpha1.ObjectRef{Kind: "Cluster"},
		Message: what + " needs a provider that manages the machines (an AKS pool or an Azure scale set), and none of these nodes is on Azure",
		Fix:     fix + " For an AKS cluster whose nodes have no provider ID, give --aks-cluster.",
	}}
}
