package poolplan

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/phrase"
	"github.com/nodemolt/nodemolt/internal/provider"
	"github.com/nodemolt/nodemolt/internal/rollout/node"
)

// maxDeletedAtOnce keeps an operation's record small.
const maxDeletedAtOnce = 100

// census sorts the pool's nodes that the rollout is to remove.
type census struct {
	// machines are those of the nodes that are empty and ready to go.
	machines []string
	// ownMachines counts those among them that are not surplus.
	ownMachines int
	// lingering nodes have lost their machines already.
	lingering []node.Member
	// left counts those that are still to be drained, and failed those that will not be.
	left, failed int32
}

func (d *decider) census() census {
	var c census
	byNode, _ := d.join()
	for _, m := range d.Members {
		if m.Node == nil || m.Node.Pool != d.record.Name || !d.Removes(m) {
			continue
		}
		switch machine, exists := byNode[m.Node.Name]; {
		case m.Record.Phase == v1alpha1.NodeRemoving && exists:
			if c.machines = append(c.machines, machine.ID); !m.Record.Surplus {
				c.ownMachines++
			}
		case m.Record.Phase == v1alpha1.NodeRemoving:
			c.lingering = append(c.lingering, m)
		case m.Record.Phase == v1alpha1.NodeFailed:
			c.failed++
		case d.Due(m) || m.Record.Phase == v1alpha1.NodeDraining:
			c.left++
		}
	}
	return c
}

// resize serves surge and Replace.
func (d *decider) resize() {
	d.followSize()
	c := d.census()
	for _, m := range c.lingering {
		if d.overdue() && d.Now.Sub(m.Record.Since.Time) >= d.NodeTimeout() {
			d.failNode(m, node.Wait{Reason: v1alpha1.ReasonRemoval, Message: "its machine is deleted, but the Node remains: kubectl delete node " + m.Node.Name})
		}
	}
	if d.WindsDown() {
		d.cleanUp(c)
		return
	}

	record := d.record
	want := record.Size + record.Surge
	if d.Spec.Action == v1alpha1.ActionReplace {
		want = record.Size + min(record.Surge, c.left)
	}
	if d.Paused() && d.Pool.Bounds == nil {
		// A pause adds no surge, but does not leave the pool short of its own size.
		want = record.Size
	}
	if !d.mayUpdate() {
		// A deletion waits too: its success would hide the failure, and the next update would resume the upgrade.
		d.Wait = UnfinishedWait(d.Pool)
		return
	}
	if d.Pool.Bounds != nil && !d.bound(want, c) {
		return
	}
	if d.deleteMachines(c.machines) {
		return
	}
	// A failed growth leaves the size as asked, with machines missing. Asking again makes them.
	if want = max(want, d.made()); d.Pool.Bounds == nil && (record.LastSize < want || d.ownFailure()) {
		d.update(v1alpha1.CloudOperation{Size: &want})
		return
	}
	d.awaitNodes(want)
}

// made counts the machines that exist.
func (d *decider) made() int32 {
	return int32(len(slices.DeleteFunc(slices.Clone(d.Machines), func(m provider.Machine) bool { return m.ID == "" })))
}

// followSize takes a size that someone else has set as the pool's own.
func (d *decider) followSize() {
	record, size := d.record, int32(d.Pool.Size)
	if size != record.LastSize && d.Pool.Bounds == nil {
		d.changed()
		record.Size = size
	}
	if record.LastSize = size; d.Pool.Bounds == nil {
		record.Added = max(0, size-record.Size)
		return
	}
	own := d.ownBounds()
	record.Size = min(max(record.Size, own.Min), own.Max)
}

func (d *decider) ownBounds() v1alpha1.AutoscalerBounds {
	if d.record.Original.Autoscaler != nil {
		return *d.record.Original.Autoscaler
	}
	return *settingsOf(provider.Change{Bounds: d.Pool.Bounds}).Autoscaler
}

// bound has the autoscaler keep want nodes, and reports whether it is set to. That comes before
// any deletion, or the autoscaler would make up for it.
func (d *decider) bound(want int32, c census) bool {
	record, going := d.record, int32(len(c.machines))
	record.Added = max(record.Added, want-record.Size)
	if d.Spec.Action == v1alpha1.ActionReplace {
		record.Added = min(record.Added, c.left+c.failed+going)
		if c.left <= record.Surge && record.LastSize-going >= want {
			// Every replacement exists, so one update serves all the deletions to come.
			want = record.Size
		}
	}
	own := d.ownBounds()
	bounds := v1alpha1.AutoscalerBounds{Min: max(own.Min, want), Max: max(own.Max, want)}
	change := v1alpha1.PoolSettings{Autoscaler: &bounds}
	if changeOf(change).MetBy(d.Pool) && !d.ownFailure() {
		return true
	}
	record.Original.Autoscaler = &own
	d.update(v1alpha1.CloudOperation{Settings: change})
	return false
}

func (d *decider) deleteMachines(ids []string) bool {
	return len(ids) > 0 && d.begin(v1alpha1.CloudOperation{Kind: v1alpha1.OperationDeleteMachines, Machines: ids[:min(len(ids), maxDeletedAtOnce)]})
}

// awaitNodes follows the machines that have been asked for until they work.
func (d *decider) awaitNodes(want int32) {
	record := d.record
	if record.Retry != nil && record.Retry.Operation == v1alpha1.OperationUpdatePool {
		record.Retry = nil
	}
	wait := d.Short(record.Name, int(min(want, record.Size+record.Surge)))
	made := d.made() >= want
	// A node that falters late, or a machine that was long in coming, gets the whole timeout.
	if wait == (node.Wait{}) || !made {
		record.ShortSince = nil
	} else if record.ShortSince == nil {
		record.ShortSince = new(metav1.NewTime(d.Now).Rfc3339Copy())
	}
	switch {
	case wait == node.Wait{}:
		record.SurgeReady = record.SurgeReady || record.Surge > 0 && !d.Paused()
	case !d.overdue() || made && d.Now.Sub(record.ShortSince.Time) < d.NodeTimeout():
		if d.InFlight() == 0 {
			d.Wait = node.Wait{Reason: v1alpha1.ReasonSurge, Message: wait.Message}
		}
	case made:
		d.fail(v1alpha1.ReasonNodesFailed, "after %s, still %s", phrase.Duration(d.NodeTimeout()), wait.Message)
	case d.surgeLess():
		d.changed()
	default:
		d.Wait = CloudWait("pool %s has %d of the %d machines that it is set to: look for a lack of quota or capacity", record.Name, d.made(), want)
	}
	if !made && d.AutoscalerFailure != "" {
		d.Wait = CloudWait("the autoscaler cannot grow pool %s to %d machines, and keeps trying: %s", record.Name, want, phrase.Clip(d.AutoscalerFailure, v1alpha1.MaxMessageBytes))
	}
}

// surgeLess halves the surge if the user allows, but not so far that no node could start.
func (d *decider) surgeLess() bool {
	least := d.Spec.Strategy.MinSurge
	if least == nil {
		return false
	}
	less := max(*least, d.record.Surge/2)
	if d.Spec.Strategy.Unavailable(int(d.record.Size)) == 0 {
		less = max(less, 1)
	}
	if less >= d.record.Surge {
		return false
	}
	d.record.Surge = less
	return true
}

func (d *decider) failNode(m node.Member, cause node.Wait) {
	d.Moves = append(d.Moves, node.Move{Member: m, Next: d.Enter(m, v1alpha1.NodeFailed, cause, d.Now)})
}
