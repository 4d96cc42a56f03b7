package pdb

import (
	"fmt"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/phrase"
)

// Outlook is how likely an operator is to free a pod.
type Outlook int

// The outlooks.
const (
	// Expected means that all the evidence in the snapshot is there. The operator may still refuse.
	Expected Outlook = iota + 1
	// Unverified means that the evidence lies in a kind that the snapshot lacks.
	Unverified
	// NotNow means that something must turn healthy first.
	NotNow
	// Never means that someone must change something first.
	Never
)

// Trigger is what sets an operator to work, as words to follow "once".
type Trigger string

// The triggers.
const (
	OnCordon   Trigger = "its node is cordoned"
	OnEviction Trigger = "its eviction is attempted"
	OnFirstOSD Trigger = "the first OSD of its failure domain is down"
	OnHealth   Trigger = "the cluster's health is green"
)

// Release is what an operator will do about a pod that it guards.
type Release struct {
	Operator string
	Trigger  Trigger
	Outlook  Outlook
	// Evidence says why the release is expected, or why it is not.
	Evidence string
	// Fix is what to do about it, or what to make sure of.
	Fix string
	// Intercepts means that a webhook answers for the pod, whatever its PDB allows.
	Intercepts bool
	// Lacks is the kind that an Unverified outlook needs.
	Lacks cluster.Kind
}

// ExpectedRelease reports whether an operator is expected to free the pod once its node is cordoned
// or its eviction is attempted. Evidence that the snapshot lacks does not count against it.
func ExpectedRelease(s *cluster.Snapshot, p *cluster.Pod) bool {
	outlook := ReleaseOf(s, p).Outlook
	return outlook == Expected || outlook == Unverified
}

// ReleaseOf returns the zero Release for a pod that no known operator guards.
func ReleaseOf(s *cluster.Snapshot, p *cluster.Pod) Release {
	if Exempt(p) || Overlaps(p) {
		return Release{}
	}
	if r := intercepted(s, p); r.Outlook != 0 || len(p.PDBs()) == 0 {
		return r
	}
	b, set := p.PDBs()[0], p.Labels()
	switch {
	case set[cnpgCluster] != "":
		return cloudNativePG(s, p, b)
	case set[spiloRole] != "":
		return zalando(s, p, b)
	case set[longhornComponent] == "instance-manager":
		return longhorn(s, p)
	case set["app"] == "rook-ceph-osd":
		return rook(s, p, b)
	case set[eckCluster] != "":
		return eck(p, b)
	case p.Workload.Kind == string(cluster.Deployments):
		return evictionAutoscaler(s, p, b)
	}
	return Release{}
}

func (r Release) with(outlook Outlook, evidence, fix string) Release {
	r.Outlook, r.Evidence, r.Fix = outlook, evidence, fix
	return r
}

// unlessDown withdraws an expected release if the operator's pods are there and none is Ready.
// Not finding them proves nothing, since their labels can be changed.
func (r Release) unlessDown(s *cluster.Snapshot, key, value string) Release {
	if r.Outlook != Expected {
		return r
	}
	selector := labels.SelectorFromValidatedSet(labels.Set{key: value})
	var down *cluster.Pod
	for namespace := range s.PodNamespaces() {
		for g := range s.Matching(namespace, selector) {
			for _, p := range g.Pods {
				if p.Healthy() {
					return r
				}
				if !p.Finished() && (down == nil || p.Compare(down.Key) < 0) {
					down = p
				}
			}
		}
	}
	if down == nil {
		return r
	}
	return r.with(NotNow, fmt.Sprintf("the operator's pod %s is not Ready", down.Key),
		phrase.Kubectl(down.Namespace, "describe", "pod", down.Name))
}

// labeled returns the pods of a namespace that have the labels and have not finished, in no fixed order.
func labeled(s *cluster.Snapshot, namespace string, set labels.Set) []*cluster.Pod {
	var pods []*cluster.Pod
	for g := range s.Matching(namespace, labels.SelectorFromValidatedSet(set)) {
		for _, p := range g.Pods {
			if !p.Finished() {
				pods = append(pods, p)
			}
		}
	}
	return pods
}

// standby returns the first of the peers that is Ready on a schedulable node other than the pod's.
func standby(s *cluster.Snapshot, p *cluster.Pod, peers []*cluster.Pod) *cluster.Pod {
	var first *cluster.Pod
	for _, peer := range peers {
		n := s.Nodes[peer.Node]
		if peer.Healthy() && peer.Node != p.Node && n != nil && n.Available() && (first == nil || peer.Name < first.Name) {
			first = peer
		}
	}
	return first
}

// hasOtherNode reports whether the pod's node selector takes a schedulable node other than its own.
func hasOtherNode(s *cluster.Snapshot, p *cluster.Pod) bool {
	selector := labels.SelectorFromValidatedSet(p.NodeSelector)
	for _, n := range s.AllNodes() {
		if n.Name != p.Node && n.Available() && selector.Matches(n.Labels) {
			return true
		}
	}
	return false
}
