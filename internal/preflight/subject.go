package preflight

import (
	"slices"
	"strings"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/phrase"
)

const (
	jobKind = "Job"
	// maxNamed is how many pods or nodes a message names.
	maxNamed = 3
)

func refTo(o cluster.Owner) v1alpha1.ObjectRef {
	ref := v1alpha1.ObjectRef{Kind: o.Kind, Namespace: o.Namespace, Name: o.Name}
	switch cluster.Kind(o.Kind) {
	case cluster.Pods, cluster.Nodes, cluster.Claims, "ReplicationController":
		ref.APIVersion = "v1"
	case cluster.Deployments, cluster.ReplicaSets, cluster.StatefulSets, cluster.DaemonSets:
		ref.APIVersion = "apps/v1"
	case cluster.PDBs:
		ref.APIVersion = "policy/v1"
	case cluster.ValidatingWebhooks, cluster.MutatingWebhooks:
		ref.APIVersion = "admissionregistration.k8s.io/v1"
	case jobKind:
		ref.APIVersion = "batch/v1"
	}
	return ref
}

func pdbOwner(b *cluster.PDB) cluster.Owner {
	return cluster.Owner{Kind: string(cluster.PDBs), Key: b.Key}
}

// findingOn is a finding on an object that affects the nodes of the pods.
func findingOn(o cluster.Owner, pods []*cluster.Pod, severity v1alpha1.Severity, message, fix string) Finding {
	return Finding{Severity: severity, Object: refTo(o), Message: message, Fix: fix, Nodes: nodesOf(pods)}
}

func nodesOf(pods []*cluster.Pod) []string {
	nodes := slices.Grow([]string(nil), len(pods))
	for _, p := range pods {
		nodes = append(nodes, p.Node)
	}
	slices.Sort(nodes)
	return slices.Compact(nodes)
}

// podsOn returns "cart-1 on node-a and cart-2 on node-b".
func podsOn(pods []*cluster.Pod) string {
	names := make([]string, len(pods))
	for i, p := range pods[:min(len(pods), maxNamed)] {
		names[i] = p.Name + " on " + p.Node
	}
	return phrase.List(names, maxNamed)
}

func podsWhere(pods []*cluster.Pod, keep func(*cluster.Pod) bool) []*cluster.Pod {
	var kept []*cluster.Pod
	for _, p := range pods {
		if keep(p) {
			kept = append(slices.Grow(kept, len(pods)-len(kept)), p)
		}
	}
	return kept
}

// kubectlOn writes a command that acts on an object.
func kubectlOn(verb string, o cluster.Owner, args ...string) string {
	return phrase.Kubectl(o.Namespace, append([]string{verb, strings.ToLower(o.Kind), o.Name}, args...)...)
}

func mergePatch(o cluster.Owner, patch string) string {
	return kubectlOn("patch", o, "--type=merge", "-p", patch)
}

// editable reports whether a workload has a pod template that its user, and no operator, sets.
func (f *Facts) editable(o cluster.Owner) bool {
	switch cluster.Kind(o.Kind) {
	case cluster.Deployments, cluster.StatefulSets, cluster.ReplicaSets:
		return f.Cluster.Workloads[o].Owner.Kind == ""
	}
	return false
}
