package preflight

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/phrase"
)

const nodeNameField = "metadata.name"

func localData(f *Facts) []Finding {
	var findings []Finding
	claims, reported := false, map[string]bool{}
	for _, w := range f.survey().workloads {
		var pods []*cluster.Pod
		if w.claims && f.Action.WipesDisks() {
			pods = slices.Concat(w.moving, w.waited, w.leaving, w.staying)
		} else if w.claims {
			pods = w.moving
		}
		var volumes []string
		bound := podsWhere(pods, func(p *cluster.Pod) bool {
			claims = claims || hasClaims(p)
			own := nodeBoundVolumes(f, p)
			for _, name := range own {
				volumes, reported[name] = append(volumes, name), true
			}
			return len(own) > 0
		})
		if len(bound) > 0 {
			findings = append(findings, nodeBoundFinding(f, w.Owner, nodesOf(bound), fmt.Sprintf("%s keeps data in %s", podsOn(bound), volumeList(volumes))))
		}
		findings = append(findings, hostPaths(f, w)...)
	}
	if f.Action.WipesDisks() {
		findings = append(findings, idleVolumes(f, reported)...)
	}
	if claims || f.Action.WipesDisks() {
		for _, unknown := range f.lacking(cluster.Claims, cluster.Volumes) {
			unknown.Advisory = !f.Action.WipesDisks() || f.Spec.AllowDataLoss
			findings = append(findings, unknown)
		}
	}
	return findings
}

// hostPaths blocks on data that would be wiped, and notes any other host path that a pod leaves behind.
func hostPaths(f *Facts, w *workload) []Finding {
	if f.Action.WipesDisks() {
		keeps := func(s *cluster.Shape) bool { return s.HostData != "" }
		if pods := slices.Concat(w.shaped(w.moving, keeps), w.shaped(w.waited, keeps), w.shaped(w.leaving, keeps), w.shaped(w.staying, keeps)); len(pods) > 0 {
			return []Finding{nodeBoundFinding(f, w.Owner, nodesOf(pods), fmt.Sprintf("%s keeps data in the host path %s", podsOn(pods), pods[0].HostData))}
		}
	}
	pods := w.shaped(w.moving, func(s *cluster.Shape) bool { return s.HostPath != "" })
	if len(pods) == 0 {
		return nil
	}
	return []Finding{findingOn(w.Owner, pods, v1alpha1.SeverityInfo,
		fmt.Sprintf("mounts the host path %s, whose contents do not follow %s to another node", pods[0].HostPath, podsOn(pods)),
		"Keep what matters in a persistent volume.")}
}

func volumeList(names []string) string {
	slices.Sort(names)
	if names = slices.Compact(names); len(names) == 1 {
		return "the node-bound volume " + names[0]
	}
	return "the node-bound volumes " + phrase.List(names, maxNamed)
}

func nodeBoundVolumes(f *Facts, p *cluster.Pod) []string {
	var names []string
	for _, v := range f.Cluster.VolumesOf(p) {
		if v.NodeBound {
			names = append(names, v.Name)
		}
	}
	return names
}

func nodeBoundFinding(f *Facts, object cluster.Owner, nodes []string, evidence string) Finding {
	finding := Finding{Severity: v1alpha1.SeverityWarn, Object: refTo(object), Nodes: nodes, Fix: "Copy the data elsewhere first."}
	switch {
	case !f.Action.WipesDisks():
		finding.Message, finding.Fix = evidence+", out of reach while the node is out of service", "Make sure that the workload can do without this data meanwhile."
	case f.Spec.AllowDataLoss:
		finding.Message = evidence + ", which will be lost with the node, as allowDataLoss permits"
	default:
		finding.Severity, finding.Message = v1alpha1.SeverityBlock, evidence+", which would be lost with the node"
		finding.Fix = "Copy the data elsewhere, or consent to its loss with allowDataLoss."
	}
	return finding
}

// idleVolumes finds claimed data on the target nodes that no running pod points to, such as that of
// a StatefulSet scaled to zero.
func idleVolumes(f *Facts, reported map[string]bool) []Finding {
	var findings []Finding
	index := targetIndex{f.Targets, map[string]map[string][]*cluster.Node{}}
	for _, claim := range slices.SortedFunc(maps.Keys(f.Cluster.Claims), cluster.Key.Compare) {
		v := f.Cluster.Volumes[f.Cluster.Claims[claim]]
		if v == nil || !v.NodeBound || v.Affinity == nil || reported[v.Name] || f.Cluster.Ephemeral(claim) {
			continue
		}
		if nodes := index.reachedBy(v.Affinity); len(nodes) > 0 {
			findings = append(findings, nodeBoundFinding(f, cluster.Owner{Kind: string(cluster.Claims), Key: claim}, nodes,
				fmt.Sprintf("keeps data on %s in %s", phrase.List(nodes, maxNamed), volumeList([]string{v.Name}))))
		}
	}
	return findings
}

// targetIndex finds target nodes by label, without trying every volume on every node.
type targetIndex struct {
	nodes []*cluster.Node
	byKey map[string]map[string][]*cluster.Node
}

func labelOrName(n *cluster.Node, key string) string {
	if key == nodeNameField {
		return n.Name
	}
	return n.Labels[key]
}

func (x targetIndex) with(key string, values []string) []*cluster.Node {
	if x.byKey[key] == nil {
		x.byKey[key] = map[string][]*cluster.Node{}
		for _, n := range x.nodes {
			x.byKey[key][labelOrName(n, key)] = append(x.byKey[key][labelOrName(n, key)], n)
		}
	}
	if len(values) == 1 {
		return x.byKey[key][values[0]]
	}
	var nodes []*cluster.Node
	for _, value := range values {
		nodes = append(nodes, x.byKey[key][value]...)
	}
	return nodes
}

// reachedBy goes by the narrowest In of each term, which for a node-bound volume names its node.
func (x targetIndex) reachedBy(selector *corev1.NodeSelector) []string {
	var names []string
	for _, term := range selector.NodeSelectorTerms {
		var narrowest []*cluster.Node
		found := false
		for _, r := range slices.Concat(term.MatchExpressions, term.MatchFields) {
			if r.Operator != corev1.NodeSelectorOpIn {
				continue
			}
			if nodes := x.with(r.Key, r.Values); !found || len(nodes) < len(narrowest) {
				narrowest, found = nodes, true
			}
		}
		names = append(names, cluster.Names(narrowest)...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
