package load

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/image"
	"github.com/nodemolt/nodemolt/internal/image/route"
	"github.com/nodemolt/nodemolt/internal/preflight"
	"github.com/nodemolt/nodemolt/internal/provider"
	"github.com/nodemolt/nodemolt/internal/rollout/node"
	"github.com/nodemolt/nodemolt/internal/rollout/poolplan"
)

// Route reads what the way to a rollout's image depends on, and picks it. refusal says why there is
// none, and err that the cloud could not be read. The pool must be at rest.
func Route(ctx context.Context, azure provider.ImageKeeper, spec *v1alpha1.NodeRolloutSpec, pool provider.Pool, nodes []*cluster.Node) (way route.Route, refusal, err error) {
	wish := route.Wish{Image: spec.Image, MayReplace: spec.AllowPoolReplacement, MustReplace: spec.Strategy.BlueGreen != nil}
	if id := spec.SnapshotID; id != "" {
		snapshot, err := azure.Snapshot(ctx, id)
		if err != nil && !provider.ClassOf(err).CanPass() && ctx.Err() == nil {
			return way, fmt.Errorf("cannot use snapshotID: %w", err), nil
		} else if err != nil {
			return way, nil, err
		}
		wish.Snapshot = &snapshot
	}
	situation, unlisted, err := survey(ctx, azure, pool, nodes)
	if err != nil {
		return way, nil, err
	}
	if way, refusal = route.Choose(situation, wish); refusal != nil && unlisted != nil {
		refusal = fmt.Errorf("%w. The snapshots could not be listed: %w", refusal, unlisted)
	}
	return way, refusal, nil
}

// survey reads what a route depends on. A role that may not list snapshots leaves the other routes open.
func survey(ctx context.Context, azure provider.ImageKeeper, pool provider.Pool, nodes []*cluster.Node) (s route.Situation, unlisted, err error) {
	s = route.Situation{Now: time.Now(), Pool: pool}
	s.Strays = len(slices.DeleteFunc(slices.Clone(nodes), func(n *cluster.Node) bool { return image.SameBuild(n.Labels[node.ImageLabel], pool.Image) }))
	if s.Offer, err = azure.ImageOffer(ctx, pool.Name); err != nil {
		return s, nil, err
	}
	cluster, err := azure.Cluster(ctx)
	if err != nil {
		return s, nil, err
	}
	s.UpgradeChannel = cluster.UpgradeChannel
	if s.Snapshots, err = azure.Snapshots(ctx); provider.ClassOf(err) == provider.Forbidden {
		return s, err, nil
	}
	return s, nil, err
}

// ForeseeRoute tells how the controller would reach a rollout's image. It returns nil for a rollout
// that needs no route, or has no nodes. connect is nil for a dump.
func (r *Result) ForeseeRoute(ctx context.Context, connect provider.Connector, spec *v1alpha1.NodeRolloutSpec) *preflight.Route {
	nodes, _ := r.Fleet.Select(spec.Target)
	if !spec.NamesImage() || len(nodes) == 0 {
		return nil
	}
	if connect == nil {
		return &preflight.Route{Unread: "a dump does not hold the images that Azure offers"}
	}
	foreseen, err := r.foresee(ctx, connect, spec, nodes)
	if errors.Is(err, provider.ErrNoCloud) {
		return &preflight.Route{Refusal: "images need an AKS pool or an Azure scale set, and no node of this cluster is on Azure"}
	} else if err != nil {
		return &preflight.Route{Unread: err.Error()}
	}
	return &foreseen
}

func (r *Result) foresee(ctx context.Context, connect provider.Connector, spec *v1alpha1.NodeRolloutSpec, nodes []*cluster.Node) (foreseen preflight.Route, _ error) {
	cloud, err := connect(ctx, r.ProviderIDs())
	if err != nil {
		return foreseen, err
	}
	pool, err := cloud.Pool(ctx, node.CloudPool(nodes[0]))
	if err != nil {
		return foreseen, err
	}
	keeper, managed := cloud.(provider.ImageKeeper)
	if !managed {
		if refusal := poolplan.ReimageRefusal(spec, nodes[0].Pool); refusal != nil {
			return preflight.Route{Refusal: refusal.Message}, nil
		}
		return preflight.Route{Route: route.Route{Kind: v1alpha1.RouteReimage, Image: spec.Image}, Unproven: !strings.EqualFold(pool.Image, spec.Image)}, nil
	}
	if pool.State.Busy() {
		return foreseen, fmt.Errorf("pool %s is busy (%s)", pool.Name, pool.State)
	}
	way, refusal, err := Route(ctx, keeper, spec, pool, nodes)
	if foreseen.Route = way; refusal != nil {
		foreseen.Refusal = refusal.Error()
	}
	return foreseen, err
}
