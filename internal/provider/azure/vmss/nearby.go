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

// NearbyPools implements [provider.Reimager].
func (p *Provider) NearbyPools(ctx context.Context) (pools []provider.NearbyPool, _ error) {
	sets, err := p.nearby(p.api.Reading(ctx))
	var tags, names []string
	for _, set := range sets {
		if p.holds(set.ID) {
			tags, names = append(tags, set.clusterTags()...), append(names, set.pool().Name, strings.ToLower(set.pool().Logical()))
		}
	}
	for _, set := range sets {
		pool := provider.NearbyPool{Pool: set.pool(), InCluster: p.holds(set.ID)}
		// A name always means the scale set that has held a node.
		if !pool.InCluster && (set.writable() != nil || slices.Contains(names, pool.Name)) {
			continue
		}
		pool.InCluster = pool.InCluster || slices.ContainsFunc(set.clusterTags(), func(tag string) bool { return slices.Contains(tags, tag) })
		pools = append(pools, pool)
	}
	return pools, err
}
