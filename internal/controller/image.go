package controller

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/cluster/load"
	"github.com/nodemolt/nodemolt/internal/provider"
	"github.com/nodemolt/nodemolt/internal/rollout/bluegreen"
	"github.com/nodemolt/nodemolt/internal/rollout/node"
	"github.com/nodemolt/nodemolt/internal/rollout/poolplan"
)

// imageCloud is a provider that can reach exact images.
type imageCloud interface {
	cloud
	provider.ImageUpgrader
	provider.ImageKeeper
	provider.PoolReplacer
}

func refusePool(nodes []*cluster.Node, why *v1alpha1.Outcome) poolplan.Decision {
	return poolplan.Decision{Record: v1alpha1.PoolStatus{Name: nodes[0].Pool, Released: true, ChangeTime: metav1.Now()}, Outcome: why}
}

func refuseImage(nodes []*cluster.Node, cause any) poolplan.Decision {
	return refusePool(nodes, node.Failure(v1alpha1.ReasonImageUnreachable, "%v", cause))
}

// claimRoute picks the way to the rollout's image, and returns the pool's first record.
func claimRoute(ctx context.Context, c cloud, run *node.Run, nodes []*cluster.Node, pool provider.Pool) (poolplan.Decision, error) {
	azure, capable := c.(imageCloud)
	if !capable {
		return refuseImage(nodes, "this cloud offers only its latest image, in place: remove image and blueGreen"), nil
	}
	// What a pool runs, and can go back to, is not known until its operation has ended.
	if pool.State.Busy() {
		return poolplan.Claim(run, nodes, pool, nil, run.Spec.Image, time.Now()), nil
	}
	way, refusal, err := load.Route(ctx, azure, &run.Spec, pool, nodes)
	switch {
	case err != nil:
		return poolplan.Decision{}, err
	case refusal != nil:
		return refuseImage(nodes, refusal), nil
	case way.Kind == v1alpha1.RouteNewPool:
		all, err := azure.Pools(ctx)
		return bluegreen.Claim(run, nodes, pool, all, way, time.Now()), err
	}
	d := poolplan.Claim(run, nodes, pool, nil, way.Image, time.Now())
	if d.Record.Route, d.Record.SnapshotID = way.Kind, way.Snapshot; way.Kind == v1alpha1.RouteHold {
		d.Record.Released, d.Outcome = true, node.Success("pool "+d.Record.Name+" already runs "+way.Image)
	}
	return d, nil
}

// upgradeOf returns the request for the route that a record holds.
func upgradeOf(record *v1alpha1.PoolStatus) provider.Upgrade {
	return provider.Upgrade{
		Pool: record.InCloud(), Version: record.Operation.PoolVersion, Image: record.Image,
		Snapshot: record.SnapshotID, Rollback: record.Route == v1alpha1.RouteRollback,
	}
}

// cloudName returns the cloud's name for the pool of some nodes, if it is not their Pool. It fails
// for a pool that is in two generations at once.
func cloudName(nodes []*cluster.Node) (string, *v1alpha1.Outcome) {
	name := node.CloudPool(nodes[0])
	for _, n := range nodes {
		if other := node.CloudPool(n); other != name {
			return "", node.Failure(v1alpha1.ReasonInvalidSpec, "pool %s is both %s and %s in Azure: drain and delete one of them, or change its label %s",
				n.Pool, name, other, v1alpha1.PoolLabel)
		}
	}
	if name == nodes[0].Pool {
		return "", nil
	}
	return name, nil
}
