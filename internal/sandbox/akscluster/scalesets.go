package akscluster

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemolt/nodemolt/internal/sandbox/autoscaler"
	"github.com/nodemolt/nodemolt/internal/sandbox/azuresim"
)

// scaleSets is the autoscaler's view of the cluster's pools.
type scaleSets struct {
	cluster *azuresim.Cluster
	nodes   *nodes
}

func (s scaleSets) Groups() (groups []autoscaler.Group) {
	for _, pool := range s.cluster.Pools() {
		state := pool.State()
		if !state.Autoscaled {
			continue
		}
		spec := s.nodes.spec(state.Template)
		group := autoscaler.Group{
			Name: state.NodeGroup, Min: state.MinCount, Max: state.MaxCount, Target: state.Count, Paused: state.AutoscalerPaused,
			Template: &corev1.Node{
				ObjectMeta: metav1.ObjectMeta{Labels: spec.Labels},
				Spec:       corev1.NodeSpec{Taints: spec.Taints},
				Status:     corev1.NodeStatus{Allocatable: spec.Capacity},
			},
		}
		for _, m := range state.Machines {
			group.Nodes = append(group.Nodes, m.Name)
		}
		groups = append(groups, group)
	}
	return groups
}

func (s scaleSets) Grow(ctx context.Context, group string, nodes int) error {
	return s.inPool(group, func(pool *azuresim.Pool) error { return pool.Grow(ctx, nodes) })
}

func (s scaleSets) Remove(ctx context.Context, group, node string) error {
	return s.inPool(group, func(pool *azuresim.Pool) error { return pool.Shrink(ctx, node) })
}

func (s scaleSets) inPool(group string, do func(*azuresim.Pool) error) error {
	for _, pool := range s.cluster.Pools() {
		if pool.State().NodeGroup == group {
			return do(pool)
		}
	}
	return fmt.Errorf("node group %s no longer exists", group)
}
