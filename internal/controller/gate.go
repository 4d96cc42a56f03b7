package controller

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/monitoring/alerts"
	"github.com/nodemolt/nodemolt/internal/phrase"
	"github.com/nodemolt/nodemolt/internal/rollout/node"
	"github.com/nodemolt/nodemolt/internal/rollout/window"
)

// gateMemory holds what a rollout's pause rests on.
type gateMemory struct {
	// settled is set while the status holds the pause as it should be, so that nodes may start.
	settled    bool
	generation int64
	invalid    error
	openings   []window.Span
	// renew is when the openings are to be worked out again.
	renew time.Time

	query           *alerts.Query
	asking          chan node.Wait
	answer          node.Wait
	asked, answered time.Time
}

// gate stores whether the rollout is paused, before anything acts on that. It reports whether the pass may go on.
// Only with a current snapshot does the rollout take up its pools again.
func (e *engine) gate(ctx context.Context, t *task, current bool) bool {
	run := e.load(t)
	memory, now := &t.gate, time.Now()
	if memory.generation != run.Generation {
		*memory = gateMemory{generation: run.Generation}
	}
	if !now.Before(memory.renew) {
		memory.refresh(run.Spec.Timing, now)
		// It now knows whether its timing is valid.
		run = e.load(t)
	}
	if err := bornInvalid(e.fleet.Rollouts[run.Name], memory); err != nil {
		e.end(ctx, t, node.Failure(v1alpha1.ReasonInvalidSpec, "%v", err))
		return false
	}
	pause := run.Gate(memory.openings, func() node.Wait { return e.firingAlerts(ctx, memory, run) }, now)
	was, pools := run.Status.Pause, run.Status.Pools
	if current && pause != nil && pause.Reason == v1alpha1.ReasonSurge && !run.HoldsPools() && !run.Spec.Suspend {
		var wait node.Wait
		var outcome *v1alpha1.Outcome
		if pools, wait, outcome = e.reclaimPools(ctx, t, run); outcome != nil {
			e.end(ctx, t, outcome)
			return false
		} else if t.activity.Hold = wait; wait == (node.Wait{}) {
			pause = nil
		}
	}
	if equality.Semantic.DeepEqual(pause, was) {
		return true
	}
	if !e.commit(ctx, t, func(status *v1alpha1.NodeRolloutStatus) { status.Pause, status.Pools = pause, pools }) {
		return false
	}
	e.announcePause(run, was, pause)
	return true
}

// bornInvalid returns what is wrong with the timing that a rollout was created with. No edit is to blame for
// that and no work is at stake, so the rollout fails, and whoever waits for it is told.
func bornInvalid(stored *v1alpha1.NodeRollout, memory *gateMemory) error {
	if memory.invalid == nil || stored.Generation > 1 || stored.Status.StartTime != nil || stored.Status.Outcome != nil {
		return nil
	}
	// The fault may be in what it inherits.
	var own gateMemory
	own.refresh(stored.Spec.Timing, time.Now())
	return own.invalid
}

func (m *gateMemory) closes() time.Time {
	if len(m.openings) == 0 {
		return time.Time{}
	}
	return m.openings[0].End
}

// windowClosedMeanwhile reports whether the pass, which a slow cloud can hold up, has outlasted a window
// that it took for open. Its evictions are then left to the next pass, which knows better.
func (e *engine) windowClosedMeanwhile() bool {
	for _, t := range e.tasks {
		if closes := t.gate.closes(); t.gate.settled && !closes.IsZero() && !time.Now().Before(closes) {
			return true
		}
	}
	return false
}

func (m *gateMemory) refresh(timing v1alpha1.Timing, now time.Time) {
	var queryErr error
	m.query, queryErr = alerts.New(timing.Health.Prometheus)
	calendar, err := window.New(timing.Schedule)
	m.invalid, m.openings, m.renew = errors.Join(err, queryErr), nil, now.Add(time.Hour)
	if err != nil || timing.Schedule == nil {
		return
	}
	if m.openings = calendar.Take(now, window.Ahead); len(m.openings) > 0 && m.openings[0].End.Before(m.renew) {
		m.renew = m.openings[0].End
	}
}

// reclaimPools returns the records of the pools with which a rollout that has returned its surge goes on.
func (e *engine) reclaimPools(ctx context.Context, t *task, run *node.Run) ([]v1alpha1.PoolStatus, node.Wait, *v1alpha1.Outcome) {
	var targets []*cluster.Node
	for _, m := range run.Members {
		if m.Node != nil && m.Record.Phase == v1alpha1.NodePending && !m.Record.Surplus {
			targets = append(targets, m.Node)
		}
	}
	claimed, wait, outcome := e.claimPools(ctx, t, run, targets)
	pools := slices.Clone(run.Status.Pools)
	if wait != (node.Wait{}) || outcome != nil {
		return pools, wait, outcome
	}
	for i := range pools {
		if at := slices.IndexFunc(claimed, func(p v1alpha1.PoolStatus) bool { return p.Name == pools[i].Name }); at >= 0 {
			unrestored := pools[i].Unrestored
			pools[i] = claimed[at]
			pools[i].Unrestored = unrestored
		}
	}
	return pools, wait, nil
}

// firingAlerts asks Prometheus in the background, and returns its latest answer if that is recent.
func (e *engine) firingAlerts(ctx context.Context, memory *gateMemory, run *node.Run) node.Wait {
	if memory.query == nil {
		return node.Wait{}
	}
	select {
	case memory.answer = <-memory.asking:
		memory.asking, memory.answered = nil, memory.asked
	default:
	}
	if memory.asking == nil && time.Since(memory.asked) >= e.Recheck/3 {
		query, result := memory.query, make(chan node.Wait, 1)
		memory.asking, memory.asked = result, time.Now()
		e.workers.Go(func() {
			result <- alertWait(query.Firing(ctx))
			nudge(e.wake)
		})
	}
	if time.Since(memory.answered) <= e.Recheck+alerts.Timeout {
		return memory.answer
	}
	var known node.Wait
	if was := run.Status.Pause; was != nil && was.Reason == v1alpha1.ReasonAlertFiring {
		known = node.Wait{Reason: was.Reason, Message: was.Message}
	}
	return cmp.Or(known, node.Wait{Reason: v1alpha1.ReasonAlertsUnknown, Message: askingPrometheus})
}

const askingPrometheus = node.AskingPrometheus

func alertWait(firing []string, err error) node.Wait {
	switch {
	case err != nil:
		return node.Wait{Reason: v1alpha1.ReasonAlertsUnknown, Message: "cannot read the alerts: " + err.Error() + ": check health.prometheus.url"}
	case len(firing) > 0:
		return node.Wait{Reason: v1alpha1.ReasonAlertFiring, Message: "paused by " + phrase.List(firing, 5) + ": to go on regardless, set health.prometheus.ignoreAlerts"}
	}
	return node.Wait{}
}

func (e *engine) announcePause(run *node.Run, was, now *v1alpha1.Pause) {
	switch {
	case run.Ending(), now != nil && now.Message == askingPrometheus:
	case now == nil && run.Started() && was.Message != askingPrometheus:
		e.tell(run.NodeRollout, nil, corev1.EventTypeNormal, "Resumed", "nothing pauses the rollout any more")
	case now != nil && (was == nil || was.Reason != now.Reason || was.Message == askingPrometheus):
		kind := corev1.EventTypeWarning
		if node.Planned(now.Reason) {
			kind = corev1.EventTypeNormal
		}
		e.tell(run.NodeRollout, nil, kind, string(now.Reason), now.Message)
	}
}
