package controller

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/phrase"
	"github.com/nodemolt/nodemolt/internal/rollout/node"
	"github.com/nodemolt/nodemolt/internal/rollout/order"
)

// startInstalls records the set once a node has resolved it, and lets the next nodes install it.
func (e *engine) startInstalls(ctx context.Context, t *task) {
	run, now := e.load(t), time.Now()
	if !run.Patches() || run.Ending() {
		return
	}
	if set := run.Resolved(now); set != nil && e.commit(ctx, t, func(status *v1alpha1.NodeRolloutStatus) { status.Patch = set }) {
		run = e.load(t)
		e.tell(run.NodeRollout, nil, corev1.EventTypeNormal, "PackageSetResolved",
			fmt.Sprintf("%s has resolved patch level %s, of %s", set.ResolvedBy, set.Level, phrase.Count(len(set.Packages), "package")))
	}
	next := order.Installs(run, t.activity.Waiters, e.NodeName)
	t.activity.Waiters = next.Waits
	moves := make([]node.Move, len(next.Start))
	for i, start := range next.Start {
		moves[i] = node.Move{Member: start.Member, Next: run.StartPatch(start.Member, start.Canary, now)}
	}
	e.store(ctx, run, moves)
}
