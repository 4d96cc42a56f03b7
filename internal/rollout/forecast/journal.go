package forecast

import (
	"time"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/rollout/node"
)

// journal is what has happened in a simulation.
type journal struct {
	// changed is when a node's state last changed, and end when the last one finished.
	begin, changed, end time.Time
	turns               map[string]*Node
	failed              map[string]node.Wait
	// waits, flying and canaryPassed are as of the last pass.
	waits        []node.Waiter
	flying       int
	canaryPassed bool
	// spent is how long each thing kept more nodes from starting.
	spent map[v1alpha1.Reason]time.Duration
	bounds

	doneBefore                              int
	movedAhead, forced, released, waitedFor int
}

func newJournal(begin time.Time) journal {
	return journal{begin: begin, end: begin, turns: map[string]*Node{}, failed: map[string]node.Wait{}, spent: map[v1alpha1.Reason]time.Duration{}}
}

// note records that a node has entered a phase.
func (j *journal) note(m node.Member, record *v1alpha1.NodeProgress, now time.Time) {
	name, at := m.State.Name, Duration(now.Sub(j.begin))
	if record.Phase == v1alpha1.NodeDone {
		j.end = now
	}
	if record.Surplus {
		return
	}
	switch turn := j.turns[name]; {
	case record.Phase == v1alpha1.NodeDraining:
		j.turns[name] = &Node{Name: name, Pool: m.Node.Pool, Start: at, Drained: underWay, End: underWay, Canary: record.Canary}
	case record.Phase == v1alpha1.NodeFailed:
		j.failed[name] = node.Wait{Reason: record.Reason, Message: record.Message}
		delete(j.turns, name)
	case record.Phase == v1alpha1.NodePending:
		delete(j.turns, name)
	case turn != nil:
		if turn.Drained == underWay {
			turn.Drained = at
		}
		if record.Phase == v1alpha1.NodeDone {
			turn.End = at
		}
	}
}

// underWay stands for a time that has not come yet.
const underWay Duration = -1

// spend charges some time to whatever kept more nodes from starting.
func (j *journal) spend(d time.Duration) {
	reason := v1alpha1.ReasonMaxUnavailable
	for _, w := range j.waits {
		if w.Reason == v1alpha1.ReasonOneAtATime || w.Reason == v1alpha1.ReasonDisruptionBudget && reason != v1alpha1.ReasonOneAtATime {
			reason = w.Reason
		}
	}
	if !j.canaryPassed {
		reason = v1alpha1.ReasonCanary
	}
	j.spent[reason] += d
}
