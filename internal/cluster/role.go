package cluster

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/phrase"
)

// Exclusion is why no rollout works on a node, as the name of that kind of node.
type Exclusion string

// The kinds of node that are never targets.
const (
	// Virtual has no machine, and reports the version of a library.
	Virtual Exclusion = "virtual node"
	// Deallocated is a machine that its cloud has stopped.
	Deallocated Exclusion = "deallocated machine"
	// Hosted belongs to AKS, which refuses changes to it.
	Hosted Exclusion = "AKS-hosted system node"
)

const (
	shutdownTaint  = "node.cloudprovider.kubernetes.io/shutdown"
	hostedVMMarker = "kubernetes.azure.com/hostedvm"
)

// ExclusionOf returns why the node is no target, or "".
func ExclusionOf(o *corev1.Node) Exclusion {
	tainted := func(key string) bool {
		return slices.ContainsFunc(o.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
	}
	ready := slices.ContainsFunc(o.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
	// Users may give a pool of their own this name too.
	hostedPool := o.Labels[AKSPoolLabel] == "hostedpool" || strings.HasPrefix(o.Name, "aks-hostedpool-")
	switch {
	case o.Labels["type"] == "virtual-kubelet", tainted("virtual-kubelet.io/provider"), o.Labels["eks.amazonaws.com/compute-type"] == "fargate":
		return Virtual
	case tainted(hostedVMMarker), labeled(o.Labels, hostedVMMarker), hostedPool && o.Labels["kubernetes.azure.com/mode"] != "user":
		return Hosted
	case !ready && tainted(shutdownTaint):
		return Deallocated
	}
	return ""
}

// isControlPlane knows the labels of kubeadm, old and new, RKE, k3s, kOps and MicroK8s.
func isControlPlane(labels map[string]string) bool {
	switch labels["kubernetes.io/role"] {
	case "master", "control-plane", "etcd":
		return true
	}
	return slices.ContainsFunc([]string{
		"node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master", "node-role.kubernetes.io/controlplane",
		"node-role.kubernetes.io/etcd", "node.kubernetes.io/microk8s-controlplane",
	}, func(key string) bool { return labeled(labels, key) })
}

func labeled(labels map[string]string, key string) bool {
	value, set := labels[key]
	return set && value != "false"
}

// ControlPlane returns the control-plane and etcd nodes, by name.
func (s *Snapshot) ControlPlane() []*Node {
	return s.nodesWhere(func(n *Node) bool { return n.ControlPlane })
}

// InPoolSize reports whether the cloud counts the node in the size of its pool. AKS leaves deallocated
// machines out, and a plain scale set does not.
func (n *Node) InPoolSize() bool { return n.Excluded != Deallocated || !n.Labels.Has(AKSPoolLabel) }

// Quarantined reports whether the node is kept out of service because it failed after a reboot.
func (n *Node) Quarantined() bool {
	return n.Cordoned && n.Annotations[v1alpha1.FailedAnnotation] != ""
}

// UnreadyStaticPod returns a static pod of the node that should be Ready and is not, or nil.
func (n *Node) UnreadyStaticPod() *Pod {
	if at := slices.IndexFunc(n.Pods, func(p *Pod) bool { return p.Static && !p.Healthy() && p.Phase != corev1.PodSucceeded }); at >= 0 {
		return n.Pods[at]
	}
	return nil
}

// LeftOut names the nodes that a target matches and [Snapshot.Select] leaves out, or returns "".
func (s *Snapshot) LeftOut(target v1alpha1.Target) string {
	nodes, _ := s.matching(target)
	return describeExcluded(nodes)
}

// describeExcluded returns "2 virtual nodes (a and b) and 1 deallocated machine (c)".
func describeExcluded(nodes []*Node) string {
	var parts []string
	for _, kind := range []Exclusion{Virtual, Deallocated, Hosted} {
		names := Names(slices.DeleteFunc(slices.Clone(nodes), func(n *Node) bool { return n.Excluded != kind }))
		if len(names) > 0 {
			parts = append(parts, phrase.Count(len(names), string(kind))+" ("+phrase.List(names, 3)+")")
		}
	}
	return phrase.List(parts, len(parts))
}

// WithoutExcluded returns the nodes that may be targets, in a new slice.
func WithoutExcluded(nodes []*Node) []*Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n *Node) bool { return n.Excluded != "" })
}
