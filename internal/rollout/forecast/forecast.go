// Package forecast tells how a rollout will go. It runs the controller's own planner, drain and state
// machine forward on a copy of a snapshot, with simulated machines, workloads, budgets and scheduler.
// It is pure and deterministic.
package forecast

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/phrase"
	"github.com/nodemolt/nodemolt/internal/rollout/node"
	"github.com/nodemolt/nodemolt/internal/rollout/order"
)

// The two times that a cluster does not show.
const (
	DefaultRebootTime = 2 * time.Minute
	DefaultStopTime   = 5 * time.Second
)

// Options are what a forecast needs beside the cluster and the rollout.
type Options struct {
	// Now is when the snapshot was taken.
	Now time.Time
	// RebootTime is how long an empty node takes to be back with its DaemonSet pods, or a new one to join.
	RebootTime time.Duration
	// StopTime is how long an evicted pod takes to go, unless its grace period is shorter.
	StopTime time.Duration
	// ControllerNode goes last.
	ControllerNode string
	// Headroom is, by pool, how many nodes an autoscaler may still add.
	Headroom map[string]int
}

// Duration is a length of time, written in JSON as a number of seconds.
type Duration time.Duration

// MarshalJSON rounds to the millisecond.
func (d Duration) MarshalJSON() ([]byte, error) {
	return json.Marshal(float64(time.Duration(d).Milliseconds()) / 1000)
}

func (d Duration) String() string { return phrase.Duration(time.Duration(d)) }

// Forecast is how a rollout is expected to go. Its times count from the snapshot.
type Forecast struct {
	Action v1alpha1.Action `json:"action"`
	// Duration leaves out the nodes that are Blocked.
	Duration   Duration `json:"durationSeconds"`
	RebootTime Duration `json:"rebootSeconds"`
	StopTime   Duration `json:"stopSeconds"`
	// Evictions counts a pod each time that it moves. MovedAhead is how many of them come before their node's turn.
	Evictions  int `json:"evictions"`
	MovedAhead int `json:"movedAhead"`
	// Done counts the nodes that a rollout under way had finished already.
	Done int `json:"done"`
	// Limit is absent if there is nothing to do.
	Limit *Limit `json:"limit,omitempty"`
	// Nodes is in order of starting.
	Nodes   []Node    `json:"nodes"`
	Blocked []Blocked `json:"blocked"`
	// Windows is absent unless the rollout's schedule has some.
	Windows []Window `json:"windows,omitempty"`
	// Notes say what the forecast assumes or leaves out.
	Notes []string `json:"notes"`
}

// Node is one node's turn.
type Node struct {
	Name    string   `json:"name"`
	Pool    string   `json:"pool,omitempty"`
	Start   Duration `json:"startSeconds"`
	Drained Duration `json:"drainedSeconds"`
	End     Duration `json:"endSeconds"`
	Canary  bool     `json:"canary,omitempty"`
	// Estimated is set if the simulation reached its work limit before the node was done.
	Estimated bool `json:"estimated,omitempty"`
}

// Blocked is a node that could never start, or would be given back.
type Blocked struct {
	Name    string          `json:"name"`
	Reason  v1alpha1.Reason `json:"reason"`
	Message string          `json:"message"`
}

// Limit is what the duration comes from most.
type Limit struct {
	// Reason is MaxUnavailable, DisruptionBudget, NoRoom, ControlPlane or Canary.
	Reason  v1alpha1.Reason `json:"reason"`
	Message string          `json:"message"`
}

// Run forecasts a rollout, which may be one of the snapshot's own that is under way, or may have
// nothing but a spec. A spec with no target takes every node. Neither argument is changed.
func Run(s *cluster.Snapshot, r *v1alpha1.NodeRollout, opts Options) (*Forecast, error) {
	return runWithin(s, r, opts, workLimit)
}

func runWithin(s *cluster.Snapshot, r *v1alpha1.NodeRollout, opts Options, limit int) (*Forecast, error) {
	c, err := newController(s, r, opts)
	if err != nil {
		return nil, err
	}
	start := c.input
	if c.maxWork = limit; !c.run() {
		c.estimate(obstaclesAtStart(s, start))
	}
	f := &Forecast{
		Action: r.Spec.Action, Duration: Duration(c.end.Sub(c.begin)), RebootTime: Duration(opts.RebootTime), StopTime: Duration(opts.StopTime),
		Evictions: c.evictions + c.released, MovedAhead: c.movedAhead, Done: c.doneBefore, Nodes: []Node{}, Blocked: c.blocked(),
	}
	for _, turn := range c.turns {
		if turn.End != underWay {
			f.Nodes = append(f.Nodes, *turn)
		}
	}
	slices.SortFunc(f.Nodes, func(a, b Node) int {
		return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(a.End, b.End), cmp.Compare(a.Name, b.Name))
	})
	f.Limit, f.Notes = c.limit(time.Duration(f.Duration)), c.notes(s, r, f)
	return f, f.schedule(r.Spec.Schedule, opts.Now)
}

// obstaclesAtStart looks for lack of room where the simulation has not yet disturbed anything.
func obstaclesAtStart(s *cluster.Snapshot, start order.Input) map[string]node.Wait {
	run := *start.Run
	run.Fleet, run.Members = s, slices.Clone(run.Members)
	for i := range run.Members {
		if m := &run.Members[i]; m.Node != nil {
			m.Node = s.Nodes[m.Node.Name]
		}
	}
	obstacles := maps.Clone(start.Deferred)
	if start.Run = &run; !run.Spec.Strategy.Surges() {
		for name, wait := range order.Obstacles(start, true) {
			if wait.Reason == v1alpha1.ReasonNoRoom {
				obstacles[name] = wait
			}
		}
	}
	return obstacles
}

// blocked lists the nodes that the simulation left undone.
func (c *controller) blocked() []Blocked {
	waits := maps.Clone(c.failed)
	for _, w := range c.waits {
		waits[w.Node] = w.Wait
	}
	blocked, run := []Blocked{}, node.Load(c.Snapshot, c.rollout)
	for _, m := range run.Members {
		name, phase := m.State.Name, m.Record.Phase
		if turn := c.turns[name]; m.Record.Surplus || phase == v1alpha1.NodeDone || phase == v1alpha1.NodeGone || turn != nil && turn.End != underWay {
			continue
		}
		wait := waits[name]
		if outcome := c.rollout.Status.Outcome; outcome != nil && phase != v1alpha1.NodeFailed {
			wait = node.Wait{Reason: outcome.Reason, Message: outcome.Message}
		}
		wait = cmp.Or(wait, node.Wait{Reason: v1alpha1.ReasonEvicting, Message: "its drain does not end"})
		blocked = append(blocked, Blocked{name, wait.Reason, wait.Message})
	}
	return blocked
}

func (c *controller) notes(s *cluster.Snapshot, r *v1alpha1.NodeRollout, f *Forecast) []string {
	notes := []string{}
	add := func(when bool, format string, args ...any) {
		if when {
			notes = append(notes, fmt.Sprintf(format, args...))
		}
	}
	add(r.CloudDrains(), "AKS does the draining for UpgradeImage and picks its own order, so this is a guide only. "+
		"Promises 1 to 4 and 7 (budgets, maxUnavailable, empty before a reboot, once each, windows) are then AKS's to keep.")
	estimated := 0
	for _, n := range f.Nodes {
		if n.Estimated {
			estimated++
		}
	}
	add(estimated > 0, "The simulation stopped at its work limit. The last %s come from slots and budgets alone, without the planner.", phrase.Count(estimated, "node"))
	add(c.waitedFor > 0, "%s must finish in place. The wait for that is not included.", phrase.Count(c.waitedFor, "pod"))
	add(c.released > 0, "An operator is expected to release %s from a zero budget. The time that it takes is not included.", phrase.Count(c.released, "pod"))
	add(c.forced > 0, "Force deletes %s at the drain timeout, which breaks budgets.", phrase.Count(c.forced, "pod"))
	if estimated == 0 && !c.scaling {
		stranded := c.stranded()
		add(stranded > 0, "%s would be left with no node to run on.", phrase.Count(stranded, "pod"))
	}
	leftOut := s.LeftOut(r.Spec.Target)
	add(leftOut != "", "Left out: %s.", leftOut)
	add(r.Spec.Suspend, "The rollout is paused. Times count from when it is resumed.")
	var others []string
	for _, other := range node.Active(s) {
		if other.UID != r.UID {
			others = append(others, other.Name)
		}
	}
	add(len(others) > 0, "Other rollouts are left out, and may slow this one: %s.", phrase.List(others, 5))
	return notes
}

// stranded counts the replacements that have found no node.
func (c *controller) stranded() int {
	count := 0
	for _, p := range c.unfit {
		if !p.Created.Before(c.begin) {
			count++
		}
	}
	return count
}
