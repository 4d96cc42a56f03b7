package preflight

import (
	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/phrase"
)

// agents goes by reports, since a preview may write no probe. A rollout probes for itself.
func agents(f *Facts) []Finding {
	if f.Spec.Action == "" || !f.Action.NeedsAgent() || f.Rollout != "" {
		return nil
	}
	if unknown := f.lacking(cluster.States); len(unknown) > 0 {
		return unknown
	}
	var silent []string
	for _, n := range f.Targets {
		if !f.Cluster.States[n.Name].Reporting(f.Now) && (!f.Action.Patches || !n.Windows()) {
			silent = append(silent, n.Name)
		}
	}
	if len(silent) == 0 {
		return nil
	}
	return []Finding{{
		Severity: v1alpha1.SeverityWarn, Nodes: silent,
		Object:  refTo(cluster.Owner{Kind: string(cluster.DaemonSets), Key: cluster.Key{Namespace: v1alpha1.SystemNamespace, Name: "nodemolt-agent"}}),
		Message: "no agent has reported lately from " + nodeList(silent) + ", and a node without one cannot be restarted",
		Fix:     phrase.Kubectl(v1alpha1.SystemNamespace, "get", "pods", "-o", "wide"),
	}}
}
