package checks

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/preflight"
	"github.com/nodemolt/nodemolt/internal/provider"
)

const (
	// podAddressBatch is how many addresses a node takes from a pod subnet at a time.
	podAddressBatch = 16
	// nodePrefixBits is the size of each node's share of the pod CIDR.
	nodePrefixBits = 24
	kubenetRoutes  = 400

	addressFix = "Lower maxSurge, free addresses in the subnet, or move the work to a new pool in a larger one."
)

// addressesPerNode returns what one more node takes from each subnet. The ID of a managed subnet
// that was not found is empty.
func (v *view) addressesPerNode(pool provider.Pool) map[string]int {
	nodeSubnet := cmp.Or(pool.Subnet, v.Cloud.ManagedSubnet)
	needs := map[string]int{nodeSubnet: 1}
	switch {
	case v.Cloud.Cluster.Network != provider.AzureCNI:
	case pool.PodSubnet == "":
		needs[nodeSubnet] += cmp.Or(pool.MaxPods, 30)
	case pool.StaticPodBlocks:
		needs[pool.PodSubnet] += (cmp.Or(pool.MaxPods, 110) + podAddressBatch) / podAddressBatch * podAddressBatch
	default:
		needs[pool.PodSubnet] += podAddressBatch
	}
	return needs
}

func (v *view) addresses() (findings []preflight.Finding) {
	for _, surges := range v.surgeRounds() {
		subnets, nodes := resourceDemands{}, resourceDemand{}
		for _, surge := range surges {
			for id, each := range v.addressesPerNode(surge.pool.Pool) {
				subnets.add(id, surge, each)
			}
			nodes = nodes.with(surge, 1)
		}
		for _, id := range slices.Sorted(maps.Keys(subnets)) {
			findings = append(findings, v.fitSubnet(id, subnets[id])...)
		}
		findings = append(findings, v.fitPodCIDR(nodes)...)
	}
	return findings
}

func (v *view) fitSubnet(id string, demand resourceDemand) []preflight.Finding {
	pool := demand.surges[0].pool
	usage, read := v.Cloud.Subnets[id]
	if !read {
		what := fmt.Sprintf("%s needs %d addresses, which were not checked: ", v.who(demand.surges), demand.amount)
		for _, gap := range v.Cloud.GapsIn(provider.SourceSubnets) {
			if provider.Within(id, gap.Scope) || id == "" && provider.Within(gap.Scope, v.Cloud.Cluster.NodeGroup) {
				return []preflight.Finding{v.unchecked(pool.ref(), what+gap.Cause.Error(), gap.Fix)}
			}
		}
		return []preflight.Finding{v.unchecked(pool.ref(), what+"Azure does not list the subnet "+cmp.Or(id, "that AKS made"),
			"preflight.Check the subnet with `az network vnet subnet list-available-ips`, then waive this finding.")}
	}
	if demand.amount > usage.Free() {
		return []preflight.Finding{v.shortage(demand, "addresses in subnet "+usage.Name, usage.Free(), usage.Limit, addressFix)}
	}
	var growth int64
	for _, other := range v.Cloud.Pools {
		if other.Bounds != nil {
			growth += int64(max(0, other.Bounds.Max-other.Size)) * int64(v.addressesPerNode(other)[id])
		}
	}
	// Our own surge comes out of the autoscaler's room. AKS's goes on top of it.
	if (v.upgrades() || v.surveys()) && demand.amount+growth > usage.Free() {
		return []preflight.Finding{advice(v1alpha1.SeverityWarn, pool.ref(),
			fmt.Sprintf("%s needs %d addresses in subnet %s and %d are free, but AKS may refuse it: it counts autoscaled pools at their maximum, which takes %d more",
				v.who(demand.surges), demand.amount, usage.Name, usage.Free(), growth),
			"Lower the autoscaler's maximum, or move the work to a new pool in a larger subnet.")}
	}
	return nil
}

func (v *view) fitPodCIDR(demand resourceDemand) (findings []preflight.Finding) {
	cluster := v.Cloud.Cluster
	if cluster.Network != provider.Overlay && cluster.Network != provider.Kubenet {
		return nil
	}
	var nodes int64
	for _, pool := range v.Cloud.Pools {
		nodes += int64(pool.Size)
	}
	nodes = max(nodes, int64(len(v.Cluster.Nodes)))
	fit := func(unit string, limit int64, fix string) {
		if free := max(0, limit-nodes); demand.amount > free {
			findings = append(findings, v.shortage(demand, unit, free, limit, fix))
		}
	}
	if prefix, err := netip.ParsePrefix(cluster.PodCIDR); err == nil && prefix.Addr().Is4() {
		fit("of the /24 blocks in the pod CIDR "+cluster.PodCIDR, 1<<nodePrefixBits>>prefix.Bits(), "Lower maxSurge, remove nodes, or widen the cluster's pod CIDR.")
	} else {
		findings = append(findings, v.unchecked(v.clusterRef(), fmt.Sprintf("room in the pod CIDR was not checked: Azure gives it as %q", cluster.PodCIDR),
			"preflight.Check that it has a /24 for each node, surge included, then waive this finding."))
	}
	if cluster.Network == provider.Kubenet {
		fit("of kubenet's routes", kubenetRoutes, "Lower maxSurge, remove nodes, or move the cluster to Azure CNI Overlay.")
	}
	return findings
}
