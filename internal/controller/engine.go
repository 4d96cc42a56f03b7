package controller

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/controller/check"
	"github.com/nodemolt/nodemolt/internal/rollout/node"
	"github.com/nodemolt/nodemolt/internal/rollout/order"
)

const (
	// clockTick wakes the loop for deadlines. Everything else wakes it through a watch.
	clockTick = 500 * time.Millisecond
	// minPause lets a burst of events gather into one pass.
	minPause = 15 * time.Millisecond
)

// engine is one loop over all rollouts. Being the one place where nodes are admitted is what keeps
// overlapping rollouts within one budget. Only that loop's goroutine touches its fields, but for watches.
type engine struct {
	Options
	log    logr.Logger
	config *rest.Config
	kube   kubernetes.Interface
	client client.Client
	events events.EventRecorder

	wake    chan struct{}
	visits  chan func()
	workers sync.WaitGroup
	fleet   *mirror
	watches watchHealth
	evictor *evictor
	checker *check.Runner
	// tasks holds what may be forgotten about each active rollout.
	tasks map[types.UID]*task
	// troubles holds, by node, why the latest write about it failed.
	troubles map[string]string
	// untidy is set while nodes or their states may need a write that no rollout will make.
	untidy bool
}

// task is one rollout's working memory. Losing it costs only time.
type task struct {
	name     string
	activity node.Activity
	written  time.Time
	checks   checkMemory
	cloud    cloudMemory
	gate     gateMemory
	// inherited is current from the start of each pass.
	inherited inheritMemory
	// alerted is the last alert, so that each is raised once.
	alerted v1alpha1.Reason
}

func newEngine(opts Options, config *rest.Config, kube kubernetes.Interface, c client.Client, recorder events.EventRecorder) *engine {
	e := &engine{
		Options: opts, log: opts.Logger, config: config, kube: kube, client: c, events: recorder, wake: make(chan struct{}, 1),
		fleet:   newMirror(opts.PoolLabel),
		checker: &check.Runner{Client: kube, RetryAfter: 2 * opts.Recheck},
		tasks:   map[types.UID]*task{}, troubles: map[string]string{},
	}
	e.visits = make(chan func(), 1)
	e.evictor = newEvictor(kube, e.log, e.wake, &e.workers)
	return e
}

func (e *engine) run(ctx context.Context) error {
	defer e.workers.Wait()
	ctx, cancel := context.WithCancel(logr.NewContext(ctx, e.log))
	defer cancel()
	in := &inbox{wake: e.wake, health: &e.watches}
	in.take()
	if err := in.watch(ctx, e.config, e.client.Scheme(), &e.workers); err != nil {
		return err
	}
	e.workers.Go(func() { e.publishHealth(ctx) })
	clock := time.NewTicker(clockTick)
	defer clock.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-e.wake:
		case <-clock.C:
		}
		began := time.Now()
		failure := e.watches.failure(began)
		e.untidy = e.fleet.absorb(in.take()) || e.untidy
		switch {
		case !e.fleet.synced():
		case failure != "":
			e.standStill(ctx, failure)
		default:
			e.pass(ctx)
			e.serveVisit()
		}
		// A large cluster's passes are long, and must leave the processor to others half the time.
		select {
		case <-ctx.Done():
		case <-time.After(min(max(time.Since(began), minPause), time.Second)):
		}
	}
}

// pass takes every rollout one step on. Each write wakes the next pass through its watch.
func (e *engine) pass(ctx context.Context) {
	active := e.active()
	if len(active) == 0 && len(e.tasks) == 0 && !e.untidy {
		return
	}
	tidy := e.tidyStates(ctx)
	tidy = e.keepUp(ctx) && tidy
	e.untidy = !e.acknowledgeEdits(ctx) || !tidy
	e.adopt(active)
	var moves []node.Move
	for _, r := range active {
		moves = append(moves, e.advance(ctx, e.tasks[r.UID])...)
	}
	unsettled := e.syncMarks(ctx)
	e.untidy = e.untidy || len(unsettled) > 0
	evictions := order.EvictionOrder(moves)
	for _, r := range active {
		evictions = append(evictions, e.startNodes(ctx, e.tasks[r.UID])...)
	}
	if !e.windowClosedMeanwhile() {
		e.evictor.send(ctx, e.fleet.Snapshot, evictions)
	}
	for _, r := range active {
		if t := e.tasks[r.UID]; !e.finish(ctx, t, unsettled) {
			e.report(ctx, t)
		}
	}
}

// active leaves out a rollout whose status cannot be read: what it has done is not known, and a write would erase that.
func (e *engine) active() []*v1alpha1.NodeRollout {
	return slices.DeleteFunc(node.Active(e.fleet.Snapshot), func(r *v1alpha1.NodeRollout) bool { return r.Unreadable.In("status") })
}

// adopt gives each active rollout its task, and forgets the others.
func (e *engine) adopt(active []*v1alpha1.NodeRollout) {
	tasks := make(map[types.UID]*task, len(active))
	for _, r := range active {
		t := e.tasks[r.UID]
		if t == nil {
			t = &task{name: r.Name}
		}
		tasks[r.UID] = t
		e.inherit(t)
	}
	e.tasks = tasks
}

// standStill is the pass while a watch is failing. It says why nothing moves, and obeys only a cancel or a pause.
func (e *engine) standStill(ctx context.Context, failure string) {
	active := e.active()
	e.adopt(active)
	for _, r := range active {
		t := e.tasks[r.UID]
		t.activity = node.Activity{Hold: node.Wait{Reason: v1alpha1.ReasonWatchFailing, Message: failure}}
		run := e.load(t)
		if outcome := run.Decide(time.Now()); !run.Ending() && outcome != nil && outcome.Phase == v1alpha1.RolloutCancelled {
			e.end(ctx, t, outcome)
		}
		if e.gate(ctx, t, false) {
			run = e.load(t)
			e.store(ctx, run, run.Retreat(e.evictor.refusals(), time.Now()))
		}
	}
	unsettled := e.syncMarks(ctx)
	e.untidy = true
	for _, r := range active {
		if t := e.tasks[r.UID]; !e.finish(ctx, t, unsettled) {
			e.report(ctx, t)
		}
	}
}

// load returns the rollout as it is now. Call it again after any write.
func (e *engine) load(t *task) *node.Run {
	run := node.Load(e.fleet.Snapshot, t.withInherited(e.fleet.Rollouts[t.name]))
	run.Rules.Now, run.PolicyConflict = time.Now(), t.inherited.Conflict
	run.CheckBefore, run.CheckAfter = e.hasChecks(run, v1alpha1.BeforeNode), e.hasChecks(run, v1alpha1.AfterNode)
	run.Closes = t.gate.closes()
	if run.Invalid == nil && t.gate.generation == run.Generation && !run.Ending() {
		run.Invalid = t.gate.invalid
	}
	return run
}
