package controller

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/provider"
	"github.com/nodemolt/nodemolt/internal/rollout/bluegreen"
	"github.com/nodemolt/nodemolt/internal/rollout/node"
	"github.com/nodemolt/nodemolt/internal/rollout/poolplan"
)

// replacesPool reports whether the route that the rollout has claimed is a new pool.
func (t *task) replacesPool() bool {
	return len(t.cloud.claim.pools) > 0 && t.cloud.claim.pools[0].BlueGreen != nil
}

// ownNodes returns those of an UpgradeImage's targets that nodemolt drains itself.
func (t *task) ownNodes(targets []*cluster.Node) []*cluster.Node {
	if t.replacesPool() {
		return targets
	}
	return slices.DeleteFunc(slices.Clone(targets), func(n *cluster.Node) bool { return !slices.Contains(t.cloud.claim.outdated, n.Name) })
}

// checkedSpec shows the checks that a route has turned out to be a new pool.
func (t *task) checkedSpec(run *node.Run) v1alpha1.NodeRolloutSpec {
	spec := run.Spec
	if spec.Strategy.BlueGreen == nil && (t.replacesPool() || run.Replacement() != nil) {
		spec.Strategy.BlueGreen = &v1alpha1.BlueGreen{}
	}
	return spec
}

// replacementBasis sums up what else calls for a new decision while a pool is replaced.
func replacementBasis(run *node.Run) string {
	if run.Replacement() == nil {
		return ""
	}
	return fmt.Sprint(run.Counts().Done, run.Unfinished(), run.CanaryPassed(), run.Annotations[v1alpha1.DeleteOldPoolAnnotation])
}

// stepReplacement is stepPool for a pool that is being replaced.
func (e *engine) stepReplacement(ctx context.Context, c cloud, pool poolplan.View, memory *poolMemory) (poolplan.Decision, error) {
	azure, capable := c.(imageCloud)
	if !capable {
		return poolplan.Decision{}, provider.ErrNoCloud
	}
	view := bluegreen.View{Run: pool.Run, Record: pool.Record, Now: pool.Now, Backoff: pool.Backoff}
	if err := readSiblings(ctx, azure, &view); provider.ClassOf(err) == provider.NotFound {
		// One went between two reads. That is no reason to let go of the other.
		return poolplan.Decision{Record: pool.Record}, nil
	} else if err != nil {
		return poolplan.Decision{}, err
	}
	step := bluegreen.Next(view)
	if step.Record.Operation != nil || step.Wait.Reason == v1alpha1.ReasonProgressing {
		memory.latest = time.Now().Add(e.backoff())
	}
	if step.Write == nil {
		return step.Decision, nil
	}
	return bluegreen.Sent(view, step, e.sendWrite(ctx, azure, view.Run, step.Write)), nil
}

func readSiblings(ctx context.Context, azure imageCloud, view *bluegreen.View) error {
	pools, err := azure.Pools(ctx)
	if err != nil {
		return err
	}
	var siblings []*bluegreen.Pool
	for _, listed := range pools {
		pool := &bluegreen.Pool{Pool: listed}
		switch {
		case strings.EqualFold(pool.Name, view.Record.InCloud()):
			view.Old = pool
		case strings.EqualFold(pool.Name, view.Record.BlueGreen.NewPool):
			view.New = pool
		default:
			continue
		}
		siblings = append(siblings, pool)
	}
	for _, pool := range siblings {
		if pool.State.Busy() {
			return nil
		}
	}
	for _, pool := range siblings {
		if pool.Machines, err = azure.Machines(ctx, pool.Name); err != nil {
			return err
		}
	}
	return nil
}

// sendWrite keeps no token: the pools' own state tells how a write has ended.
func (e *engine) sendWrite(ctx context.Context, azure imageCloud, run *node.Run, w *bluegreen.Write) (err error) {
	for i, err := range inParallel(len(w.Nodes), func(i int) error { return e.confirmEmpty(ctx, run, w.Nodes[i]) }) {
		if err != nil {
			return &provider.Error{Class: provider.Unavailable, Message: "node " + w.Nodes[i].Node.Name + " may not be empty: " + err.Error()}
		}
	}
	switch w.Kind {
	case v1alpha1.OperationCreatePool:
		_, err = azure.ClonePool(ctx, w.Clone)
	case v1alpha1.OperationUpdatePool:
		_, err = azure.UpdatePool(ctx, w.Update)
	case v1alpha1.OperationDeleteMachines:
		_, err = azure.DeleteMachines(ctx, w.Pool, w.Machines())
	case v1alpha1.OperationDeletePool:
		err = azure.DeletePool(ctx, w.Pool)
	}
	return err
}
