// Package node is the state machine of a NodeRollout: from a snapshot it works out each node's
// next record, the cordons that nodes should have, how the rollout ends, and its status. It is pure.
package node

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/rollout/action"
	"github.com/nodemolt/nodemolt/internal/rollout/drain"
)

// Wait is a typed reason for waiting, with the particulars in words.
type Wait = drain.Wait

// Run is one rollout in one snapshot. Load it again when either changes.
type Run struct {
	*v1alpha1.NodeRollout
	Cluster *cluster.Snapshot
	Action  action.Action
	Rules   drain.Rules
	// Members are the nodes that have a record in the rollout: those that exist by name, then the rest.
	Members []Member
	// Invalid says why the spec cannot be carried out, if so. It pauses the rollout.
	Invalid error
	// PolicyConflict says why the rollout cannot tell what its nodes' policies ask of it, if so. The caller sets it.
	PolicyConflict string
	// CheckBefore and CheckAfter make each node wait for the users' checks, until the caller lets it pass.
	CheckBefore, CheckAfter bool
	// Closes is when the open window closes, or zero. No request to reboot outlasts it.
	Closes time.Time

	ledger *drain.Ledger
}

// Member is one node of a rollout.
type Member struct {
	// Node is nil once the node has left, even if another has taken its name.
	Node   *cluster.Node
	State  *v1alpha1.NodeState
	Record *v1alpha1.NodeProgress
}

// Load gathers a rollout's nodes.
func Load(s *cluster.Snapshot, r *v1alpha1.NodeRollout) *Run {
	run := &Run{NodeRollout: r, Cluster: s, Members: make([]Member, 0, r.Status.Nodes.Total)}
	var badAction, badRules error
	run.Action, badAction = action.Resolve(&r.Spec, r.Route())
	run.Rules, badRules = drain.NewRules(r.Spec.Drain)
	run.Invalid = cmp.Or(r.Unreadable.Err("NodeRollout", r.Name), badAction, badRules)
	matched := 0
	for _, n := range s.AllNodes() {
		state := s.States[n.Name]
		if state == nil {
			continue
		}
		matched++
		if record := state.Progress(r.UID); record != nil && record.NodeUID == n.UID {
			run.Members = append(run.Members, Member{n, state, record})
		} else if record != nil {
			run.Members = append(run.Members, Member{nil, state, record})
		}
	}
	if present := len(run.Members); matched < len(s.States) {
		for name, state := range s.States {
			if record := state.Progress(r.UID); record != nil && s.Nodes[name] == nil {
				run.Members = append(run.Members, Member{nil, state, record})
			}
		}
		slices.SortFunc(run.Members[present:], func(a, b Member) int { return cmp.Compare(a.State.Name, b.State.Name) })
	}
	return run
}

// Active returns the rollouts that have not ended, oldest first.
func Active(s *cluster.Snapshot) []*v1alpha1.NodeRollout {
	var active []*v1alpha1.NodeRollout
	for _, r := range s.Rollouts {
		if !r.Status.Phase.Final() {
			active = append(active, r)
		}
	}
	slices.SortFunc(active, func(a, b *v1alpha1.NodeRollout) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	return active
}

// Of returns the rollout that a record belongs to, or nil if that has ended or is gone.
func Of(s *cluster.Snapshot, record *v1alpha1.NodeProgress) *v1alpha1.NodeRollout {
	if r := s.Rollouts[record.Rollout]; r != nil && r.UID == record.RolloutUID && !r.Status.Phase.Final() {
		return r
	}
	return nil
}

// Started reports whether the rollout has fixed its nodes and may touch them.
func (r *Run) Started() bool { return r.Status.StartTime != nil }

// Ending reports whether the rollout has its outcome, and only cleans up.
func (r *Run) Ending() bool { return r.Status.Outcome != nil }

// Due reports whether the node is still to be worked on: the rollout's own nodes before the
// outcome, and its surplus after.
func (r *Run) Due(m Member) bool {
	return m.Node != nil && m.Record.Phase == v1alpha1.NodePending && m.Record.Surplus == r.CleaningUp()
}

// deallocated reports whether someone has stopped the node's machine before the rollout took it down.
func (r *Run) deallocated(m Member) bool {
	untouched := m.Record.Phase == v1alpha1.NodePending || m.Record.Phase == v1alpha1.NodeDraining
	// Surplus machines, and those of a pool that is being replaced, must be deleted all the same.
	return m.Node.Excluded == cluster.Deallocated && untouched && !m.Record.Surplus && r.BlueGreen() == nil
}

// Removes reports whether the node's machine is to be deleted.
func (r *Run) Removes(m Member) bool { return m.Record.Surplus || r.Action.Deletes() }

// NeedsAgent reports whether the node's agent is to reboot it.
func (r *Run) NeedsAgent(m Member) bool { return r.Action.NeedsAgent() && !m.Record.Surplus }

// InFlight counts the nodes that are being worked on.
func (r *Run) InFlight() int {
	return r.count(func(m Member) bool { return m.Record.Phase.InFlight() })
}

// Unfinished counts the nodes that are due or being worked on.
func (r *Run) Unfinished() int {
	return r.count(func(m Member) bool { return r.Due(m) || m.Record.Phase.InFlight() })
}

func (r *Run) count(match func(Member) bool) int {
	n := 0
	for _, m := range r.Members {
		if match(m) {
			n++
		}
	}
	return n
}

// NodeTimeout is how long a node may take to come back, or a new one to join.
func (r *Run) NodeTimeout() time.Duration {
	return r.Spec.Strategy.NodeTimeout.Limit(v1alpha1.DefaultNodeTimeout)
}

// RetryInterval is the pause between tries to empty a node that must go. Unlike the timeout, it always has a limit.
func (r *Run) RetryInterval() time.Duration {
	return cmp.Or(r.Spec.Strategy.NodeTimeout.Or(0), v1alpha1.DefaultNodeTimeout)
}

// Enroll returns the node's state with a first record in the rollout.
func (r *Run) Enroll(n *cluster.Node, surplus bool, now time.Time) *v1alpha1.NodeState {
	m := Member{n, r.Cluster.States[n.Name], &v1alpha1.NodeProgress{
		Rollout: r.Name, RolloutUID: r.UID, NodeUID: n.UID, Phase: v1alpha1.NodePending, Since: metav1.NewMicroTime(now), Surplus: surplus,
		ControlPlane: n.ControlPlane,
	}}
	state := r.With(m, *m.Record)
	if r.NeedsAgent(m) {
		probe(state, now)
	}
	return state
}

// Without returns the node's state with no record in the rollout.
func (r *Run) Without(m Member) *v1alpha1.NodeState {
	state := m.State.DeepCopy()
	// The records of ended rollouts go too, now that there is a write to do it with.
	state.Spec.Rollouts = slices.DeleteFunc(state.Spec.Rollouts, func(record v1alpha1.NodeProgress) bool {
		return record.RolloutUID == r.UID || Of(r.Cluster, &record) == nil
	})
	return state
}

// With returns the node's state with a new record.
func (r *Run) With(m Member, record v1alpha1.NodeProgress) *v1alpha1.NodeState {
	state := r.Without(m)
	state.Spec.Rollouts = append(state.Spec.Rollouts, record)
	if r.Action.Then == action.Reimage && m.Record.Phase == v1alpha1.NodeRebooting && (record.Phase == v1alpha1.NodeDone || record.Phase == v1alpha1.NodeChecking) {
		state.Spec.Image = r.Spec.Image
	}
	if m.Record.Phase == v1alpha1.NodeRebooting && record.Phase != v1alpha1.NodeRebooting {
		// An agent that turns up late must not reboot a node that has been uncordoned.
		state.Spec.Reboot = nil
	}
	if m.Record.Phase == v1alpha1.NodePatching && record.Phase != v1alpha1.NodePatching {
		state.Spec.Patch = nil
	}
	return state
}

// Start returns the node's state at the start of its drain. The cordon follows once the agent,
// if one is needed, has answered the new probe. Call it again once the node has passed its checks.
func (r *Run) Start(m Member, canary, alone bool, now time.Time) *v1alpha1.NodeState {
	record := entering(*m.Record, v1alpha1.NodeDraining, Wait{}, now)
	record.StartTime, record.Canary, record.Alone = new(record.Since), canary, alone
	record.WorkLeft = r.Rules.Work(m.Node, &record, now)
	switch {
	case r.CheckBefore && m.Record.Phase == v1alpha1.NodePending && !m.Record.Surplus:
		record.Reason = v1alpha1.ReasonPreflight
	case r.MustWait(m.Node):
		record.Reason = v1alpha1.ReasonPodMustFinish
	default:
		record.Moved = r.Ledger().Note(record.Moved, r.Rules.Moving(m.Node), now)
	}
	state := r.With(m, record)
	if r.NeedsAgent(m) {
		probe(state, now)
	}
	return state
}

// MustWait reports whether a pod on the node must finish where it is.
func (r *Run) MustWait(n *cluster.Node) bool {
	return slices.ContainsFunc(n.Pods, func(p *cluster.Pod) bool { return r.Rules.Role(p) == drain.MustFinish })
}

// WithoutStaleRequests returns a node's state without any request that no rollout stands behind, and without
// the note of a drain that has been undone. It returns nil if there is neither.
func WithoutStaleRequests(s *cluster.Snapshot, state *v1alpha1.NodeState) *v1alpha1.NodeState {
	n := s.Nodes[state.Name]
	unasked := state.Spec.Reboot != nil && !state.Starting() && !askedOf(s, state, v1alpha1.NodeRebooting)
	unwanted := state.Spec.Patch != nil && !state.Starting() && !askedOf(s, state, v1alpha1.NodePatching)
	undone := state.Spec.DrainedNodeUID != "" && n != nil && !Drained(n, state)
	if !unasked && !unwanted && !undone {
		return nil
	}
	state = state.DeepCopy()
	if unasked {
		state.Spec.Reboot = nil
	}
	if unwanted {
		state.Spec.Patch = nil
	}
	if undone {
		state.Spec.DrainedNodeUID = ""
	}
	return state
}
