package e2e

import (
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/controller"
	"github.com/nodemolt/nodemolt/internal/rollout"
	"github.com/nodemolt/nodemolt/internal/rollout/forecast"
	"github.com/nodemolt/nodemolt/internal/sandbox"
	"github.com/nodemolt/nodemolt/internal/sandbox/sandboxtest"
	"github.com/nodemolt/nodemolt/internal/sandbox/workload"
)

// A recording keeps each Step of the controller in which nodes started.
type recording struct {
	mu    sync.Mutex
	steps []recordedStep
}

type recordedStep struct {
	snapshot *cluster.Snapshot
	now      time.Time
	started  []string
}

func (r *recording) add(s *cluster.Snapshot, seen rollout.Observed, now time.Time, effects rollout.Effects) {
	step := recordedStep{now: now}
	for _, w := range effects.States {
		if w.Starts {
			step.started = append(step.started, w.After.Name)
		}
	}
	if len(step.started) == 0 {
		return
	}
	step.snapshot = s.Clone()
	// The forecast has no queue, so it is given those starts as stored.
	for _, start := range seen.Queued {
		if state, ok := start.(*v1alpha1.NodeState); ok {
			step.snapshot.States[state.Name] = state.DeepCopy()
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.steps = append(r.steps, step)
}

func TestTheForecastStartsTheNodesThatTheControllerDid(t *testing.T) {
	t.Parallel()
	var recorded recording
	env := sandboxtest.Dedicated(t, sandbox.Options{AdjustController: func(o *controller.Options) { o.OnStep = recorded.add }})
	env.AddNodes(7)
	env.Apply(workload.Deployment("web", 6).MaxUnavailable("2"), workload.Deployment("api", 3).MaxUnavailable("1"), workload.Deployment("lone", 1))
	r := env.Rollout(Spec{Strategy: atOnce(2)})
	env.WaitPhase(r, v1alpha1.RolloutSucceeded)

	recorded.mu.Lock()
	defer recorded.mu.Unlock()
	total := 0
	for i, step := range recorded.steps {
		f, err := forecast.Run(step.snapshot, step.snapshot.Rollouts[r.Name], forecast.Options{Now: step.now, RebootTime: time.Minute, StopTime: time.Second})
		env.Must(err)
		var foreseen []string
		for _, n := range f.Nodes {
			if n.Start == 0 && !step.snapshot.States[n.Name].Progress(r.UID).Phase.InFlight() {
				foreseen = append(foreseen, n.Name)
			}
		}
		slices.Sort(foreseen)
		if slices.Sort(step.started); !slices.Equal(foreseen, step.started) {
			t.Errorf("decision %d: the controller started %v, and the forecast %v", i+1, step.started, foreseen)
		}
		total += len(step.started)
	}
	if total < 7 {
		t.Errorf("only %d starts were recorded", total)
	}
}
