package forecast_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/controller"
	"github.com/nodemolt/nodemolt/internal/rollout"
	"github.com/nodemolt/nodemolt/internal/rollout/forecast"
	"github.com/nodemolt/nodemolt/internal/sandbox"
	"github.com/nodemolt/nodemolt/internal/sandbox/sandboxtest"
	"github.com/nodemolt/nodemolt/internal/sandbox/workload"
)

// A recording keeps what the controller saw and decided in each Step.
type recording struct {
	mu    sync.Mutex
	steps []recordedStep
}

type recordedStep struct {
	snapshot  *cluster.Snapshot
	seen      rollout.Observed
	now       time.Time
	decisions []string
}

func (r *recording) add(s *cluster.Snapshot, seen rollout.Observed, now time.Time, effects rollout.Effects) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.steps = append(r.steps, recordedStep{s.Clone(), seen, now, decisionsOf(effects)})
}

func decisionsOf(effects rollout.Effects) (decisions []string) {
	note := func(what, name string, value any) {
		text, _ := json.Marshal(value)
		decisions = append(decisions, fmt.Sprintf("%s %s %s", what, name, text))
	}
	for _, w := range effects.States {
		if w.Starts {
			note("start", w.After.Name, nil)
		}
		note("state", "", w.After)
	}
	for _, w := range effects.Nodes {
		note("node", w.Node.Name, string(w.Patch))
	}
	for _, w := range effects.Rollouts {
		note("rollout", w.After.Name, w.After)
	}
	for _, e := range effects.Evictions {
		note("evict", e.Name, e.Node)
	}
	slices.Sort(decisions)
	return decisions
}

func TestARecordedRunGivesTheSameDecisions(t *testing.T) {
	var recorded recording
	env := sandboxtest.Dedicated(t, sandbox.Options{AdjustController: func(o *controller.Options) { o.OnStep = recorded.add }})
	env.AddNodes(5)
	env.Apply(workload.Deployment("web", 6).MaxUnavailable("2"), workload.Deployment("api", 3).MaxUnavailable("1"), workload.Deployment("lone", 1))
	twoAtOnce := v1alpha1.Strategy{MaxUnavailable: new(intstr.FromInt(2)), Canary: new(int32(0))}
	env.WaitPhase(env.Rollout(v1alpha1.NodeRolloutSpec{Strategy: twoAtOnce}), v1alpha1.RolloutSucceeded)
	env.StopController()

	kinds := map[string]int{}
	for i, step := range recorded.steps {
		if diff := cmp.Diff(step.decisions, decisionsOf(forecast.Decide(step.snapshot, step.seen, step.now))); diff != "" {
			t.Fatalf("step %d of %d differs (-controller +forecast):\n%s", i+1, len(recorded.steps), diff)
		}
		for _, decision := range step.decisions {
			kind, _, _ := strings.Cut(decision, " ")
			kinds[kind]++
		}
	}
	if t.Logf("%d steps: %v", len(recorded.steps), kinds); kinds["start"] < 5 || kinds["evict"] < 10 || kinds["node"] < 10 {
		t.Error("too little was recorded for the test to show much")
	}
}
