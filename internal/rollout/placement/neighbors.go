package placement

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodemolt/nodemolt/internal/cluster"
)

// neighbors indexes the pods that keep others away, by anti-affinity or by using a host port.
type neighbors struct {
	repellers map[*cluster.Averse][]*repeller
	repelled  map[*cluster.Group][]filter
	holders   map[int32][]*cluster.Pod
	ports     map[corev1.ContainerPort]filter
}

// repeller is one anti-affinity term of some replicas.
type repeller struct {
	term
	topologyKey string
	pods        []*cluster.Pod
	// filter is zero until the term is found to take a pod that is being placed.
	filter filter
}

func (x *Session) repellersOf(a *cluster.Averse) []*repeller {
	if known := x.repellers[a]; known != nil {
		return known
	}
	var repellers []*repeller
	for pods := a.Pods; len(pods) > 0; {
		// Replicas mean the same by a term unless it refers to their own labels.
		alike, first := len(pods), pods[0]
		if kindOf(first).group != nil {
			if other := slices.IndexFunc(pods, func(p *cluster.Pod) bool { return p.Group != first.Group }); other > 0 {
				alike = other
			}
		}
		for _, spec := range first.AntiAffinityTerms() {
			repellers = append(repellers, &repeller{term: termOf(&spec, first), topologyKey: spec.TopologyKey, pods: pods[:alike]})
		}
		pods = pods[alike:]
	}
	x.repellers[a] = repellers
	return repellers
}

// repulsions returns the filters that other pods' anti-affinity puts on a group.
func (x *Session) repulsions(g *cluster.Group) []filter {
	filters, known := x.repelled[g]
	if known {
		return filters
	}
	found := slices.SortedFunc(x.snapshot.AverseTo(g), func(a, b *cluster.Averse) int { return a.Pods[0].Compare(b.Pods[0].Key) })
	for _, a := range slices.Compact(found) {
		for _, r := range x.repellersOf(a) {
			if x.takes(r.term, g) {
				filters = append(filters, x.repulsion(r))
			}
		}
	}
	x.repelled[g] = filters
	return filters
}

func (x *Session) repulsion(r *repeller) filter {
	if r.filter.nodes != nil {
		return r.filter
	}
	t, first := x.newTally(r.topologyKey), r.pods[0]
	for _, p := range r.pods {
		x.followPod(t, p)
	}
	for _, node := range x.daemonCopies[first.Group] {
		t.record(spot{node: node}, 1)
	}
	r.filter = filter{nodes: t.over, bars: true, why: "ruled out by the anti-affinity of " + cmp.Or(first.Workload.Key, first.Key).String()}
	return r.filter
}

// portFilter bars the nodes where a host port is taken.
func (x *Session) portFilter(port corev1.ContainerPort) filter {
	if f, known := x.ports[port]; known {
		return f
	}
	if x.holders == nil {
		x.holders = map[int32][]*cluster.Pod{}
		for p := range x.pods {
			for _, held := range p.HostPorts {
				x.holders[held.HostPort] = append(x.holders[held.HostPort], p)
			}
		}
	}
	t := x.newTally(byName)
	for _, p := range x.holders[port.HostPort] {
		if slices.ContainsFunc(p.HostPorts, func(held corev1.ContainerPort) bool { return clash(port, held) }) {
			x.followPod(t, p)
		}
	}
	x.ports[port] = filter{nodes: t.over, bars: true, why: fmt.Sprintf("with host port %d in use", port.HostPort)}
	return x.ports[port]
}

func clash(a, b corev1.ContainerPort) bool {
	const anyAddress = "0.0.0.0"
	ipA, ipB := cmp.Or(a.HostIP, anyAddress), cmp.Or(b.HostIP, anyAddress)
	return a.HostPort == b.HostPort && cmp.Or(a.Protocol, corev1.ProtocolTCP) == cmp.Or(b.Protocol, corev1.ProtocolTCP) &&
		(ipA == ipB || ipA == anyAddress || ipB == anyAddress)
}
