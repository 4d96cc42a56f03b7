// Package poolplan decides what a rollout asks of a cloud pool: to grow for surge, to delete drained
// machines, to upgrade its image, and to be put back as it was. It is pure, and decides one
// operation at a time from the pool as it is now, so it can be interrupted anywhere.
package poolplan

import (
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/provider"
	"github.com/nodemolt/nodemolt/internal/rollout/node"
)

// View is one pool, as the rollout has recorded it and as the cloud has just shown it.
type View struct {
	*node.Run
	Record   v1alpha1.PoolStatus
	Pool     provider.Pool
	Machines []provider.Machine
	// AutoscalerFailure is why the autoscaler cannot grow the pool, if it says so.
	AutoscalerFailure string
	Now               time.Time
	// Backoff is the pause after a first failure. It doubles up to 64 times that.
	Backoff time.Duration
}

// Decision is what to store. An operation in Record is sent only once it is stored.
type Decision struct {
	Record v1alpha1.PoolStatus
	// Outcome is set if the rollout ends here.
	Outcome *v1alpha1.Outcome
	Moves   []node.Move
	// Wait is what the whole rollout waits for, if anything.
	Wait node.Wait
	// Outdated names the nodes that a claim on a self-managed scale set found to lack the image.
	Outdated []string
}

type decider struct {
	View
	Decision
	record *v1alpha1.PoolStatus
}

func newDecider(v View) *decider {
	d := &decider{View: v, Decision: Decision{Record: *v.Record.DeepCopy()}}
	d.record = &d.Decision.Record
	return d
}

// Next decides what to do about a pool that has no operation outstanding.
func Next(v View) Decision {
	d := newDecider(v)
	d.readAgain()
	switch {
	case v.Pool.State.Busy():
		d.Wait = busyWait(v.Pool)
	case v.Spec.Reimages():
		d.reimage()
	case v.Spec.UpgradesPool():
		d.followSettings()
		d.upgrade()
	default:
		d.followSettings()
		d.resize()
	}
	return d.Decision
}

func busyWait(pool provider.Pool) node.Wait {
	return CloudWait("pool %s is busy with another operation (%s)", pool.Name, pool.State)
}

// UnfinishedWait is why a pool whose last operation failed is not changed.
func UnfinishedWait(pool provider.Pool) node.Wait {
	return CloudWait("the last operation on pool %s ended %s, and any change to it might resume an upgrade: finish that with "+
		"nodemolt upgrade or az aks nodepool update, or consent with resumeUpgrade", pool.Name, pool.State)
}

// CloudWait is a wait for the cloud, in these words.
func CloudWait(format string, args ...any) node.Wait {
	return node.Wait{Reason: v1alpha1.ReasonCloud, Message: fmt.Sprintf(format, args...)}
}

// begin records an operation, unless its kind is waiting out a failure.
func (d *decider) begin(op v1alpha1.CloudOperation) bool {
	if retry := d.record.Retry; retry != nil && retry.Operation == op.Kind && d.Now.Before(retry.NextTime.Time) {
		// Putting a pool back need not wait for what its growth lacked.
		grows := op.Size != nil && *op.Size > d.made()
		if !d.WindsDown() || grows || !shortage(provider.Class(retry.Reason)) {
			return false
		}
	}
	op.PoolVersion = d.Pool.Version
	d.record.Operation = &op
	return true
}

// mayUpdate reports whether an update is sure not to resume an upgrade, or the user has agreed to that.
func (d *decider) mayUpdate() bool {
	return !d.Pool.Unfinished || d.ownFailure() || consents(d.Run, d.record)
}

// ownFailure reports whether the pool is failed by the rollout's own change, with nothing written to it since.
func (d *decider) ownFailure() bool {
	return d.Pool.Unfinished && d.record.FailedVersion != "" && d.record.FailedVersion == d.Pool.Version
}

// consents reports whether resumeUpgrade holds. It is about an earlier upgrade, and never revives the rollout's own.
func consents(run *node.Run, record *v1alpha1.PoolStatus) bool {
	return run.Spec.ResumeUpgrade && (!run.Spec.UpgradesPool() || !record.UpgradeStarted && !run.Ending())
}

func (d *decider) update(op v1alpha1.CloudOperation) {
	if !d.mayUpdate() {
		d.Wait = UnfinishedWait(d.Pool)
		return
	}
	resumesWhileGated := d.Pool.Unfinished && !d.ownFailure() && gated(d.View)
	if op.Kind = v1alpha1.OperationUpdatePool; !withheld(d.View, &op) && !resumesWhileGated {
		d.begin(op)
	}
}

func (d *decider) fail(reason v1alpha1.Reason, format string, args ...any) {
	if !d.Ending() {
		d.Outcome = node.Failure(reason, format, args...)
	}
}

// release ends the rollout's hold on the pool. unrestored is what is left as it should not be.
func (d *decider) release(unrestored string) {
	d.record.Released, d.record.Operation, d.record.Retry = true, nil, nil
	d.leave(unrestored)
}

func (d *decider) leave(unrestored string) {
	if !strings.Contains(d.record.Unrestored, unrestored) {
		d.record.Unrestored = strings.TrimPrefix(d.record.Unrestored+"; "+unrestored, "; ")
	}
}

func (d *decider) changed() { d.record.ChangeTime = metav1.NewTime(d.Now).Rfc3339Copy() }

// overdue reports whether new nodes have had their time since the pool last changed.
func (d *decider) overdue() bool { return d.Now.Sub(d.record.ChangeTime.Time) >= d.NodeTimeout() }

// Deferred returns the nodes that wait for the first surge to join, and the surplus that waits for a window.
func Deferred(run *node.Run) map[string]node.Wait {
	deferred := keptSurge(run)
	for _, record := range run.Status.Pools {
		wait := modelWait(run, record)
		if record.Surge > 0 && !record.SurgeReady && !run.WindsDown() {
			wait = node.Wait{Reason: v1alpha1.ReasonSurge, Message: "the surge nodes of pool " + record.Name + " join first"}
		}
		if wait == (node.Wait{}) {
			continue
		}
		for _, m := range run.Members {
			if m.Node != nil && m.Node.Pool == record.Name {
				deferred[m.Node.Name] = wait
			}
		}
	}
	return deferred
}

// Waits says what a pool's record shows the rollout to be waiting for, and whether the cloud is at work on it.
func Waits(record *v1alpha1.PoolStatus) (wait node.Wait, busy bool) {
	// While the cloud cannot be read, what its operation was last seen to do is no news.
	running := record.Operation != nil && record.Operation.Accepted && (record.Retry == nil || record.Retry.Operation != "")
	switch {
	case running && record.Operation.Kind == v1alpha1.OperationUpgradeImage:
		return node.Wait{Reason: v1alpha1.ReasonUpgrade, Message: "AKS is upgrading pool " + record.Name + " to " + record.Image}, true
	case running:
		return node.Wait{}, true
	case record.Retry != nil:
		wait = RetryWait(record.Retry)
		wait.Message = "pool " + record.Name + ": " + wait.Message
		return wait, record.Retry.Reason == string(provider.Throttled)
	}
	return node.Wait{}, record.Operation != nil
}

// RetryWait gives a failure's cause, the attempt and the time of the next.
func RetryWait(retry *v1alpha1.CloudRetry) node.Wait {
	return CloudWait("%s (attempt %d; the next is at %s)", retry.Message, retry.Attempt, retry.NextTime.UTC().Format(time.RFC3339))
}
