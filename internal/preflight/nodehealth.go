package preflight

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/phrase"
	"github.com/nodemolt/nodemolt/internal/rollout/node"
)

// nodeHealth covers the targets' whole pools, since any node of theirs that is down counts towards maxUnavailable.
func nodeHealth(f *Facts) []Finding {
	findings := leftOut(f)
	targets := f.survey().targets
	for _, pool := range poolsWithTargets(f) {
		if !slices.ContainsFunc(pool, func(n *cluster.Node) bool { return targets[n.Name] }) {
			continue
		}
		pool = slices.DeleteFunc(pool, func(n *cluster.Node) bool {
			state := f.Cluster.States[n.Name]
			return n.Excluded != "" && !n.Quarantined() || n.Cordoned && n.UID != "" && state != nil && state.Spec.DrainedNodeUID == n.UID
		})
		atOnce := f.Spec.Strategy.Unavailable(len(pool)) + f.Spec.Strategy.Surge(len(pool))
		for _, n := range pool {
			troubles := troublesOf(n)
			if len(troubles) == 0 || f.ownNode(n) || n.Available() && !targets[n.Name] {
				continue
			}
			subject := nodeOwner(n)
			finding := Finding{Severity: v1alpha1.SeverityWarn, Object: refTo(subject), Message: strings.Join(troubles, ", "), Fix: kubectlOn("describe", subject)}
			if !n.Available() {
				finding.Message += fmt.Sprintf("; while it is out of service it counts towards the %s that may be unavailable at once", phrase.Count(atOnce, "node"))
			}
			if n.Quarantined() {
				finding.Fix = "Repair it, and then run " + node.ReleaseCommand(n.Name)
			}
			if targets[n.Name] {
				finding.Nodes = []string{n.Name}
			}
			findings = append(findings, finding)
		}
	}
	return findings
}

// leftOut tells of the nodes that the target matches and no rollout works on. A target version bears on every node.
func leftOut(f *Facts) []Finding {
	target := f.Spec.Target
	if f.APIs.Target != 0 {
		target = v1alpha1.Target{}
	}
	nodes := f.Cluster.LeftOut(target)
	if nodes == "" {
		return nil
	}
	return []Finding{{
		Severity: v1alpha1.SeverityInfo, Object: v1alpha1.ObjectRef{APIVersion: "v1", Kind: string(cluster.Nodes)},
		Message: "left out " + nodes + ": such nodes are not targets, do not count towards maxUnavailable and block no version",
		Fix:     "Nothing, unless a deallocated machine needs the change: start it first.",
	}}
}

func troublesOf(n *cluster.Node) []string {
	var troubles []string
	if !n.Ready {
		troubles = append(troubles, "is not Ready")
	}
	for _, problem := range n.Problems {
		troubles = append(troubles, "reports "+string(problem))
	}
	if holder := n.Annotations[v1alpha1.RolloutAnnotation]; n.Cordoned && holder != "" {
		troubles = append(troubles, "is cordoned for the rollout "+holder)
	} else if n.Quarantined() {
		troubles = append(troubles, "failed after a reboot and is kept cordoned")
	} else if n.Cordoned {
		troubles = append(troubles, "is cordoned and will be left so")
	}
	if n.Leaving() {
		troubles = append(troubles, "is being removed")
	}
	return troubles
}

func nodeList(names []string) string { return phrase.List(names, maxNamed) }
