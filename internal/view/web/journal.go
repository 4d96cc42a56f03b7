package web

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
)

// journal remembers each node's turn. The cluster keeps only a node's latest step, and only until its rollout ends.
type journal struct {
	mu    sync.Mutex
	lanes map[types.UID]map[string]lane
}

func (j *journal) observe(object client.Object) {
	state, ok := object.(*v1alpha1.NodeState)
	if !ok {
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, record := range state.Spec.Rollouts {
		lanes := j.lanes[record.RolloutUID]
		if lanes == nil {
			lanes = map[string]lane{}
			j.lanes[record.RolloutUID] = lanes
		}
		lanes[state.Name] = lane{Name: state.Name, Phase: record.Phase, Canary: record.Canary, actual: advance(lanes[state.Name].actual, record)}
	}
}

func advance(t turn, record v1alpha1.NodeProgress) turn {
	if record.StartTime == nil || record.Phase == v1alpha1.NodePending {
		return turn{}
	}
	if !t.start.Equal(record.StartTime.Time) {
		t = turn{start: record.StartTime.Time}
	}
	switch {
	case record.Phase == v1alpha1.NodeDraining || record.Phase == v1alpha1.NodePatching:
		t.drained = time.Time{}
	case record.Phase.InFlight():
		t.drained = cmp.Or(t.drained, record.Since.Time)
	default:
		// Where the end of the drain was not seen, the whole turn is drawn as one.
		t.end = record.Since.Time
		if record.Disrupted || record.Phase == v1alpha1.NodeFailed {
			t.drained = cmp.Or(t.drained, t.start)
		}
	}
	return t
}

// merge returns the lanes of a rollout, each with its forecast if it has one.
func (j *journal) merge(rollout types.UID, forecasts []lane) []lane {
	j.mu.Lock()
	defer j.mu.Unlock()
	lanes := map[string]lane{}
	maps.Copy(lanes, j.lanes[rollout])
	for _, planned := range forecasts {
		if seen, known := lanes[planned.Name]; known {
			planned.Phase, planned.Canary, planned.actual = seen.Phase, seen.Canary, seen.actual
		}
		lanes[planned.Name] = planned
	}
	return slices.Collect(maps.Values(lanes))
}

// forget drops the rollouts of which the cluster has no trace.
func (j *journal) forget(s *cluster.Snapshot) {
	if _, unread := s.Gaps[cluster.Rollouts]; unread {
		return
	}
	known := map[types.UID]bool{}
	for _, r := range s.Rollouts {
		known[r.UID] = true
	}
	for _, state := range s.States {
		for _, record := range state.Spec.Rollouts {
			known[record.RolloutUID] = true
		}
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	maps.DeleteFunc(j.lanes, func(uid types.UID, _ map[string]lane) bool { return !known[uid] })
}
