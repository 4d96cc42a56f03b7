package preflight

import (
	"fmt"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/phrase"
	"github.com/nodemolt/nodemolt/internal/rollout/action"
	"github.com/nodemolt/nodemolt/internal/rollout/node"
)

// smallestQuorum is the fewest members of which etcd can lose one.
const smallestQuorum = 3

func nodeOwner(n *cluster.Node) cluster.Owner {
	return cluster.Owner{Kind: string(cluster.Nodes), Key: cluster.Key{Name: n.Name}}
}

func controlPlane(f *Facts) []Finding {
	var targets []*cluster.Node
	for _, n := range f.Targets {
		if n.ControlPlane {
			targets = append(targets, n)
		}
	}
	if len(targets) == 0 {
		return nil
	}
	all := f.Cluster.ControlPlane()
	findings := unhealthyControlPlane(f, all, targets)
	if f.Action.WipesDisks() {
		for _, n := range targets {
			findings = append(findings, wipedControlPlane(f, n))
		}
	}
	pace := Finding{
		Severity: v1alpha1.SeverityInfo, Object: refTo(nodeOwner(targets[0])), Nodes: cluster.Names(targets),
		Message: "control-plane nodes go one at a time, and only while the others are healthy: " + nodeList(cluster.Names(targets)),
		Fix:     "Allow for that in the window.",
	}
	if len(all) < smallestQuorum && f.Action.Then != action.StayCordoned {
		pace.Severity, pace.Fix = v1alpha1.SeverityWarn, "Run three control-plane nodes, or plan for the outage."
		pace.Message = fmt.Sprintf("the cluster has %s, so its API is down while one is, unless etcd and another API server run elsewhere",
			phrase.Count(len(all), "control-plane node"))
	}
	return append(findings, pace)
}

func wipedControlPlane(f *Facts, n *cluster.Node) Finding {
	finding := Finding{
		Severity: v1alpha1.SeverityBlock, Object: refTo(nodeOwner(n)), Nodes: []string{n.Name},
		Message: "is a control-plane node, and its etcd data and certificates would be lost with its disk",
		Fix:     "Leave it out, or back etcd up and consent with allowDataLoss. nodemolt does not change etcd's members.",
	}
	if f.Spec.AllowDataLoss {
		finding.Severity, finding.Message = v1alpha1.SeverityWarn, finding.Message+", as allowDataLoss permits"
		finding.Fix = "Back etcd up, and make sure that a new machine takes the old one's place among etcd's members."
	}
	return finding
}

// unhealthyControlPlane blocks only if the rollout cannot mend the trouble itself, by beginning with that node.
func unhealthyControlPlane(f *Facts, all, targets []*cluster.Node) []Finding {
	var unhealthy []*cluster.Node
	for _, n := range all {
		if node.ControlPlaneTrouble(n) != "" && node.ActiveRecord(f.Cluster, n) == nil {
			unhealthy = append(unhealthy, n)
		}
	}
	var findings []Finding
	for _, n := range unhealthy {
		finding := Finding{
			Severity: v1alpha1.SeverityWarn, Object: refTo(nodeOwner(n)), Nodes: cluster.Names(targets),
			Message: node.ControlPlaneTrouble(n), Fix: "Repair it first: " + kubectlOn("describe", nodeOwner(n)),
		}
		switch {
		case f.Spec.Strategy.IgnoreControlPlaneHealth:
			finding.Message += ", so etcd may lose its quorum, as ignoreControlPlaneHealth permits"
		case f.Started, len(unhealthy) == 1 && f.survey().targets[n.Name]:
			finding.Message += ", and no other control-plane node starts until it is healthy"
		default:
			finding.Severity, finding.Message = v1alpha1.SeverityBlock, finding.Message+", so no other control-plane node can start"
		}
		findings = append(findings, finding)
	}
	return findings
}
