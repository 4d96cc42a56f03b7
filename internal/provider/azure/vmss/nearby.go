package vmss

import (
	"context"
	"slices"
	"strings"

	"github.com/nodemolt/nodemolt/internal/provider"
)

// namesCluster reports whether a tag is one by which aks-engine, Cluster API or the cluster
// autoscaler tells one cluster's scale sets from another's.
func namesCluster(key string) bool {
	key = strings.ToLower(key)
	return key == "resourcenamesuffix" || key == "cluster-autoscaler-name" || strings.HasPrefix(key, "sigs.k8s.io_cluster-api-provider-azure_cluster_")
}

func (s scaleSet) clusterTags() (tags []string) {
	for key, value := range s.Tags {
		if namesCluster(key) && value != "" {
			tags = append(tags, strings.ToLower(key)+"="+value)
		}
	}
	return tags
}

// NearbyPools is Pools with the scale sets beside them that have yet to have a node.
func (p *Provider) NearbyPools(ctx context.Context) (pools []NearbyPool, _ error) {
	sets, err := p.nearby(p.api.Reading(ctx))
	var tags, names []string
	for _, set := range sets {
		if p.hasHadNode(set.ID) {
			tags, names = append(tags, set.clusterTags()...), append(names, set.pool().Name, strings.ToLower(set.pool().Logical()))
		}
	}
	for _, set := range sets {
		pool := NearbyPool{Pool: set.pool(), InCluster: p.hasHadNode(set.ID)}
		// A name always means the scale set that has had a node.
		if !pool.InCluster && (set.writable() != nil || slices.Contains(names, pool.Name)) {
			continue
		}
		pool.InCluster = pool.InCluster || slices.ContainsFunc(set.clusterTags(), func(tag string) bool { return slices.Contains(tags, tag) })
		pools = append(pools, pool)
	}
	return pools, err
}

// NearbyPool is a scale set in a resource group that has nodes of the cluster.
type NearbyPool struct {
	provider.Pool
	// InCluster is set if it has had a node, or its tags name the same cluster as those of one that has.
	InCluster bool
}
