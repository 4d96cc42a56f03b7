package poolplan

import (
	"slices"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/image"
	"github.com/nodemolt/nodemolt/internal/provider"
	"github.com/nodemolt/nodemolt/internal/rollout/node"
)

// Accepted records that the cloud has taken the outstanding operation.
func Accepted(v View, token provider.Operation) Decision {
	d := newDecider(v)
	op := d.record.Operation
	op.Accepted, op.Token = true, string(token)
	if op.Kind == v1alpha1.OperationUpgradeImage {
		d.record.UpgradeStarted, d.record.FailedVersion = true, ""
	}
	d.readAgain()
	return d.Decision
}

// Running records that the outstanding operation was seen to be at work.
func Running(v View) Decision {
	d := newDecider(v)
	d.readAgain()
	return d.Decision
}

// CalledOff reports whether the outstanding operation is, or may have resumed, an upgrade that is no longer wanted.
func CalledOff(v View) bool {
	op := v.Record.Operation
	if withheld(v, op) {
		return true
	}
	if op == nil || !v.Ending() || !v.Spec.UpgradesPool() {
		return false
	}
	return op.Kind == v1alpha1.OperationUpgradeImage || op.Kind == v1alpha1.OperationUpdatePool && !op.Restores && v.Spec.ResumeUpgrade
}

// TookEffect reports whether the pool shows that an earlier sending of the operation, whose reply was lost, got through.
func TookEffect(v View) bool {
	op := v.Record.Operation
	switch {
	case v.Pool.Version == op.PoolVersion:
		return false
	case op.Kind == v1alpha1.OperationUpdatePool:
		return changeBy(op).MetBy(v.Pool)
	case op.Kind == v1alpha1.OperationUpgradeImage:
		return v.Pool.State.Upgrading() || v.Pool.Unfinished || image.SameBuild(v.Pool.Image, v.Record.Image)
	}
	return false
}

// Drop forgets the outstanding operation, which has not taken effect.
func Drop(v View) Decision {
	d := newDecider(v)
	d.record.Operation = nil
	return d.Decision
}

// Abort follows a running upgrade with its abort.
func Abort(v View) Decision {
	d := newDecider(v)
	d.updated(d.record.Operation)
	d.record.UpgradeStarted, d.record.Retry = true, nil
	d.record.Operation = &v1alpha1.CloudOperation{Kind: v1alpha1.OperationAbortUpgrade}
	return d.Decision
}

// Refused records that the cloud did not take the outstanding operation, as far as can be seen.
func Refused(v View, cause *provider.Error) Decision {
	d := newDecider(v)
	kind := d.record.Operation.Kind
	// These may yet turn out to have gone through, and are safe to send again.
	if cause.Class != provider.OutcomeUnknown && (kind != v1alpha1.OperationDeleteMachines && kind != v1alpha1.OperationAbortUpgrade || !cause.Class.CanPass()) {
		d.record.Operation = nil
	}
	if cause.Class != provider.Stale {
		d.failed(kind, cause)
	}
	return d.Decision
}

// Unreadable records that the pool or its operation could not be read.
func Unreadable(v View, cause *provider.Error) Decision {
	d := newDecider(v)
	if cause.Class == provider.NotFound {
		d.fail(v1alpha1.ReasonCloudFailed, "pool %s no longer exists", d.record.Name)
		d.release("")
	} else if cause.Class != provider.Throttled {
		d.record.Retry = Retry(d.record.Retry, "", cause, d.Backoff, d.Now)
	}
	return d.Decision
}

// Ended records the end of the outstanding operation. failure is nil if it succeeded. After a
// deletion, the view must hold the machines.
func Ended(v View, failure *provider.Error) Decision {
	d := newDecider(v)
	record, op := d.record, d.record.Operation
	record.Operation = nil
	d.changed()
	d.readAgain()
	switch op.Kind {
	case v1alpha1.OperationUpdatePool:
		// A failed update has usually changed the pool's settings all the same.
		if failure == nil || changeBy(op).MetBy(v.Pool) {
			d.updated(op)
		}
		if met := changeOf(op.Settings).MetBy(v.Pool) && (provider.Change{Image: op.Image}).MetBy(v.Pool); failure == nil && !met {
			// Counted as a failure, so that a setting that never takes is not sent for ever.
			failure = &provider.Error{Class: provider.Failed, Message: "the pool does not show the settings that were sent"}
		}
	case v1alpha1.OperationDeleteMachines:
		d.deleted(op.Machines, failure == nil)
	case v1alpha1.OperationUpgradeImage:
		record.UpgradeEnded = failure == nil
	case v1alpha1.OperationAbortUpgrade:
		if failure = nil; v.Pool.State.Upgrading() {
			record.Operation = &v1alpha1.CloudOperation{Kind: op.Kind}
			failure = &provider.Error{Class: provider.Failed, Message: "the upgrade goes on after its abort"}
		}
	}
	if failure == nil {
		if record.Retry != nil && record.Retry.Operation == op.Kind {
			record.Retry = nil
		}
		return d.Decision
	}
	// Another's operation that displaced ours may be an upgrade, and so may one that the user let us resume.
	resumed := d.Spec.ResumeUpgrade && d.Spec.UpgradesPool()
	if v.Pool.Unfinished && !record.UpgradeStarted && !resumed && failure.Class != provider.Canceled && failure.Class != provider.DrainFailed {
		record.FailedVersion = v.Pool.Version
	}
	d.failed(op.Kind, failure)
	return d.Decision
}

func (d *decider) updated(op *v1alpha1.CloudOperation) {
	if op.Size != nil {
		d.record.LastSize, d.record.Added = *op.Size, max(0, *op.Size-d.record.Size)
	}
	// A restore is not taken on trust: the next look at the pool shows what is left to undo.
	if !op.Restores && op.Settings != (v1alpha1.PoolSettings{}) {
		d.record.Applied = op.Settings
	}
}

// deleted learns from a deletion whether the cloud shrinks the pool or replaces the machines.
func (d *decider) deleted(ids []string, succeeded bool) {
	record, size, bounds := d.record, int32(d.Pool.Size), d.Pool.Bounds
	gone := int32(len(ids))
	for _, m := range d.Machines {
		if slices.Contains(ids, m.ID) {
			gone--
		}
	}
	// An autoscaler makes up for a deletion below its minimum, which says nothing of the cloud.
	if succeeded && gone > 0 && size == record.LastSize && (bounds == nil || int32(bounds.Min) <= size-gone) {
		record.KeepsSize = true
	}
	switch {
	case bounds != nil && d.WindsDown():
		record.Added = max(0, record.Added-gone)
	case bounds == nil && size >= record.LastSize-int32(len(ids)) && size <= record.LastSize:
		record.LastSize = size
	}
}

// Deletable returns those of an operation's machines that may still be deleted, with their nodes.
// A cloud may have given one's ID to a new machine since.
func Deletable(run *node.Run, op *v1alpha1.CloudOperation) (ids []string, nodes []node.Member) {
	taken, removing := map[string]bool{}, map[string]node.Member{}
	for _, n := range run.Fleet.AllNodes() {
		taken[provider.MachineID(n.ProviderID)] = true
	}
	for _, m := range run.Members {
		if m.Node != nil && m.Record.Phase == v1alpha1.NodeRemoving {
			removing[provider.MachineID(m.Node.ProviderID)] = m
		}
	}
	for _, id := range op.Machines {
		if m, ours := removing[id]; ours {
			ids, nodes = append(ids, id), append(nodes, m)
		} else if !taken[id] && run.WindsDown() {
			ids = append(ids, id)
		}
	}
	return ids, nodes
}
