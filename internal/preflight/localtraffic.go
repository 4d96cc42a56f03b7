package preflight

import (
	"fmt"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/rollout/cordon"
)

// localTraffic finds the Services that their load balancers reach through one target alone.
func localTraffic(f *Facts) []Finding {
	var findings []Finding
	for _, key := range f.Cluster.LocalServices() {
		backends, _ := f.Cluster.Backends(key)
		reached := podsWhere(backends, func(p *cluster.Pod) bool {
			n := f.Cluster.Nodes[p.Node]
			return n != nil && n.Ready && (!cordon.OutOfLoadBalancers(n) || cordon.OwnsExclusion(n))
		})
		nodes := nodesOf(reached)
		if len(nodes) != 1 || !f.survey().targets[nodes[0]] {
			continue
		}
		findings = append(findings, Finding{
			Severity: v1alpha1.SeverityWarn, Nodes: nodes, Fix: "Run its pods on at least two nodes.",
			Object: v1alpha1.ObjectRef{APIVersion: "v1", Kind: string(cluster.Services), Namespace: key.Namespace, Name: key.Name},
			Message: fmt.Sprintf("has externalTrafficPolicy: Local, and its load balancer reaches only %s, so that node stays in load balancers until a backend is Ready on another",
				podsOn(reached)),
		})
	}
	return findings
}
