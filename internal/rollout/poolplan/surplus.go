package poolplan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/phrase"
	"github.com/nodemolt/nodemolt/internal/provider"
	"github.com/nodemolt/nodemolt/internal/rollout/node"
)

// cleanUp brings the pool back to its own size and settings, however the rollout ended.
func (d *decider) cleanUp(c census) {
	if !d.mayUpdate() {
		d.giveUp(v1alpha1.OperationUpdatePool, &provider.Error{Class: provider.Unfinished, Message: fmt.Sprintf(
			"its last operation ended %s, and any update might resume an upgrade", d.Pool.State)})
		return
	}
	if !d.restore() {
		return
	}
	record, manual := d.record, d.Pool.Bounds == nil
	surplus := d.surplus()
	// Deleting again would only bring more replacements, and an autoscaled pool's size cannot be set.
	futile := !manual && record.KeepsSize
	if futile {
		surplus = 0
	}
	var held, failed []node.Member
	for _, m := range d.Members {
		switch {
		case m.Node == nil || m.Node.Pool != record.Name || !m.Record.Surplus || slices.Contains(c.lingering, m):
		case m.Record.Phase == v1alpha1.NodeFailed:
			failed = append(failed, m)
		default:
			held = append(held, m)
		}
	}
	if extra := len(held) - int(max(surplus, 0)); extra > 0 {
		// Someone has made these part of the pool, or the cloud removed others in their place.
		slices.SortStableFunc(held, func(a, b node.Member) int { return cmp.Compare(progress(a), progress(b)) })
		for _, m := range held[:extra] {
			d.Moves = append(d.Moves, node.Move{Next: d.Dismiss(m)})
		}
		return
	}

	settled := max(record.Size, d.made())
	unchosen := int(surplus) - len(held) - len(failed)
	switch {
	case len(c.machines) > 0 && c.ownMachines == 0 && record.KeepsSize && surplus > 0:
		// The cloud takes the newest machines, so all of them must be empty first.
		if choosing := unchosen > 0 && d.adopt(unchosen); !choosing && c.left == 0 {
			d.update(v1alpha1.CloudOperation{Size: new(record.LastSize - min(surplus, int32(len(c.machines)))), Shrinks: true})
		}
	case len(c.machines) > 0:
		d.deleteMachines(c.machines)
	case manual && (record.LastSize != settled || d.ownFailure()):
		d.update(v1alpha1.CloudOperation{Size: &settled})
	case unchosen > 0 && d.adopt(unchosen):
	case len(held)+len(c.lingering) > 0:
		d.giveUpOnStuck(held)
	case surplus > 0:
		why := "none of its new nodes is free of node-bound data"
		if len(failed) > 0 {
			why = failed[0].Node.Name + " could not be drained: " + failed[0].Record.Message
		}
		d.release(fmt.Sprintf("pool %s keeps %s too many, since %s", record.Name, phrase.Count(int(surplus), "node"), why))
	case futile && record.LastSize > record.Size:
		d.release(fmt.Sprintf("pool %s has %d nodes, not %d, since deleted machines were replaced: its autoscaler removes those that are idle", record.Name, record.LastSize, record.Size))
	default:
		d.release("")
	}
}

// surplus counts the nodes that the pool has because of the rollout.
func (d *decider) surplus() int32 { return min(d.record.Added, d.record.LastSize-d.record.Size) }

func progress(m node.Member) int {
	return slices.Index([]v1alpha1.NodePhase{v1alpha1.NodePending, v1alpha1.NodeDraining, v1alpha1.NodeRemoving}, m.Record.Phase)
}

// adopt chooses up to n of the new machines for removal, and reports whether that is under way.
func (d *decider) adopt(n int) bool {
	byNode, nodeless := d.join()
	bound := d.Fleet.NodeBoundClaims()
	nodes := slices.DeleteFunc(d.NewNodes(d.record.Name), func(node *cluster.Node) bool {
		_, hasData := bound[node.Name]
		record := d.Fleet.States[node.Name].Progress(d.UID)
		return hasData || byNode[node.Name].ID == "" || record != nil && record.NodeUID == node.UID
	})
	kept := func(node *cluster.Node) int {
		if d.HandsOff() && d.Occupied(node) {
			return 1
		}
		return 0
	}
	// Broken nodes first, then those that can go at once, then the newest, which have had least time to gather pods.
	slices.SortFunc(nodes, func(a, b *cluster.Node) int {
		return cmp.Or(cmp.Compare(readiness(a), readiness(b)), cmp.Compare(kept(a), kept(b)), b.Created.Compare(a.Created), cmp.Compare(b.Name, a.Name))
	})
	nodeless = slices.DeleteFunc(nodeless, func(m provider.Machine) bool { return m.ID == "" })
	if len(nodeless) > 0 {
		// A machine that is about to join could take pods between our look and its deletion.
		if !d.overdue() {
			d.Wait = node.Wait{Reason: v1alpha1.ReasonSurge, Message: "waiting for the surge machine " + nodeless[0].Name + " to join, so that it can be removed safely"}
			return true
		}
		var ids []string
		for _, m := range nodeless[:min(n, len(nodeless))] {
			ids = append(ids, m.ID)
		}
		d.deleteMachines(ids)
		return true
	}
	for _, subject := range nodes[:min(n, len(nodes))] {
		if d.Fleet.States[subject.Name] != nil {
			d.Moves = append(d.Moves, node.Move{Next: d.Enroll(subject, true, d.Now)})
		}
	}
	return len(nodes) > 0
}

func readiness(n *cluster.Node) int {
	if node.NewNodeWait(n) == (node.Wait{}) {
		return 1
	}
	return 0
}

// giveUpOnStuck leaves surplus nodes that have long been unable to start: the pool needs them.
func (d *decider) giveUpOnStuck(held []node.Member) {
	since := d.Status.BlockedSince
	if since == nil || d.Now.Sub(since.Time) < d.NodeTimeout() || len(d.Status.Waiting) == 0 || d.HandsOff() {
		return
	}
	cause := node.Wait{Reason: d.Status.Waiting[0].Reason, Message: d.Status.Waiting[0].Message}
	for _, m := range held {
		if d.Due(m) {
			d.failNode(m, cause)
		}
	}
}
