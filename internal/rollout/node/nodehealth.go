package node

import (
	"slices"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
)

// noteHealth stores how healthy the node is, which is how healthy it must be again.
func noteHealth(record *v1alpha1.NodeProgress, n *cluster.Node) {
	// A pod that the install has broken was healthy before it.
	before := slices.Concat(record.DaemonSets, record.StaticPods)
	counts := func(p *cluster.Pod, name string) bool {
		return p.Healthy() || record.Patched && slices.Contains(before, name)
	}
	record.DaemonSets, record.StaticPods = nil, nil
	for _, p := range n.Pods {
		switch owner := p.Owner.Key.String(); {
		case p.Static && counts(p, p.String()):
			record.StaticPods = append(record.StaticPods, p.String())
		case p.Daemon() && counts(p, owner) && !slices.Contains(record.DaemonSets, owner):
			record.DaemonSets = append(record.DaemonSets, owner)
		}
	}
	record.WasUnhealthy = !n.Ready || n.Quarantined()
}

// unhealthy returns what is wrong with a node that has rebooted, or the zero Wait.
func (r *Run) unhealthy(m Member) Wait {
	if !m.Node.Ready {
		return Wait{Reason: v1alpha1.ReasonNodeNotReady, Message: "waiting for the node to be Ready"}
	}
	for _, name := range m.Record.StaticPods {
		if p := r.Cluster.Pods[cluster.ParseKey(name)]; p == nil || !p.Healthy() {
			return staticPodWait(name)
		}
	}
	for _, name := range m.Record.DaemonSets {
		_, exists := r.Cluster.Workloads[cluster.Owner{Kind: string(cluster.DaemonSets), Key: cluster.ParseKey(name)}]
		if exists && !runsDaemon(m.Node, name) {
			return daemonSetWait(name)
		}
	}
	if !m.Record.WasUnhealthy {
		return Wait{}
	}
	if p := m.Node.UnreadyStaticPod(); p != nil {
		return staticPodWait(p.String())
	}
	for _, p := range m.Node.Pods {
		if name := p.Owner.Key.String(); p.Daemon() && !runsDaemon(m.Node, name) && r.healthyElsewhere(p) {
			return daemonSetWait(name)
		}
	}
	return Wait{}
}

func runsDaemon(n *cluster.Node, daemonSet string) bool {
	return slices.ContainsFunc(n.Pods, func(p *cluster.Pod) bool { return p.Daemon() && p.Healthy() && p.Owner.Key.String() == daemonSet })
}

// healthyElsewhere looks at every revision, since a node that was down has missed its DaemonSet's updates.
func (r *Run) healthyElsewhere(daemon *cluster.Pod) bool {
	return slices.ContainsFunc(r.Cluster.AllNodes(), func(n *cluster.Node) bool {
		return n.Ready && slices.ContainsFunc(n.Pods, func(p *cluster.Pod) bool { return p.Owner == daemon.Owner && p.Healthy() })
	})
}

func staticPodWait(name string) Wait {
	return Wait{Reason: v1alpha1.ReasonStaticPod, Message: "waiting for the static pod " + name + " to be ready"}
}

func daemonSetWait(name string) Wait {
	return Wait{Reason: v1alpha1.ReasonDaemonSet, Message: "waiting for the pod of DaemonSet " + name + " to be ready"}
}
