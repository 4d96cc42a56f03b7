package poolplan

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/phrase"
	"github.com/nodemolt/nodemolt/internal/provider"
)

// fewAttempts bounds the tries of what may never work: a failure of unknown cause, or a shortage during the clean-up.
const fewAttempts = 3

// How often a backoff doubles. Reads are cheap, and nothing goes on without them.
const (
	writeDoublings = 6
	readDoublings  = 3
)

func shortage(class provider.Class) bool {
	return class == provider.Quota || class == provider.Capacity || class == provider.Addresses
}

// readAgain forgets that the cloud could not be read.
func (d *decider) readAgain() {
	if retry := d.record.Retry; retry != nil && retry.Operation == "" {
		d.record.Retry = nil
	}
}

// failed arranges another attempt, or gives up.
func (d *decider) failed(kind v1alpha1.OperationKind, cause *provider.Error) {
	retry := Retry(d.record.Retry, kind, cause, d.Backoff, d.Now)
	class, upgrade := cause.Class, kind == v1alpha1.OperationUpgradeImage
	switch {
	case shortage(class) && !upgrade && !d.WindsDown() && d.surgeLess():
		retry.NextTime = metav1.NewTime(d.Now).Rfc3339Copy()
	case class.CanPass() && (!shortage(class) || !d.WindsDown()):
	case (shortage(class) || class == provider.Failed || class == provider.Canceled) && !upgrade && retry.Attempt < fewAttempts:
	default:
		d.giveUp(kind, cause)
		return
	}
	d.record.Retry = retry
}

// giveUp fails the rollout. If that is cleaning up already, it lets the pool go and says what is left.
func (d *decider) giveUp(kind v1alpha1.OperationKind, cause *provider.Error) {
	record := d.record
	record.Retry = nil
	for _, m := range d.Members {
		stranded := kind == v1alpha1.OperationDeleteMachines || d.Ending()
		if stranded && m.Node != nil && m.Node.Pool == record.Name && (m.Record.Phase == v1alpha1.NodeRemoving || m.Record.Surplus && m.Record.Phase != v1alpha1.NodeFailed) {
			d.failNode(m, CloudWait("%v", cause))
		}
	}
	reason := v1alpha1.ReasonCloudFailed
	if cause.Class == provider.ImageMoved {
		reason = v1alpha1.ReasonWrongImage
	}
	if d.fail(reason, "pool %s: %v", record.Name, cause); !d.Ending() {
		return
	}
	why := phrase.Clip(cause.Error(), v1alpha1.MaxMessageBytes)
	if cause.Class != provider.Unfinished {
		why = "Azure answered: " + why
	}
	d.abandonSettings(why)
	d.abandonModel(why)
	switch {
	case kind == v1alpha1.OperationAbortUpgrade:
		d.release("the upgrade of pool " + record.Name + " could not be aborted, since " + why)
	case !d.Spec.UpgradesPool() && (d.surplus() > 0 || d.Pool.Bounds == nil && record.LastSize < record.Size):
		d.release(fmt.Sprintf("pool %s is set to %d nodes, not its own %d, since %s", record.Name, record.LastSize, record.Size, why))
	default:
		d.release("")
	}
}

// Retry returns when to try again after one more failure. An empty kind is a call other than a write to a pool.
func Retry(last *v1alpha1.CloudRetry, kind v1alpha1.OperationKind, cause *provider.Error, backoff time.Duration, now time.Time) *v1alpha1.CloudRetry {
	retry := &v1alpha1.CloudRetry{Operation: kind, Reason: string(cause.Class), Message: phrase.Clip(cause.Error(), v1alpha1.MaxMessageBytes), Attempt: 1}
	switch {
	case last == nil || last.Operation != kind:
	case last.Reason == retry.Reason:
		retry.Attempt = last.Attempt + 1
	case cause.Class == provider.Throttled:
		// It only puts the next attempt off, and must not hide why one is needed.
		*retry = *last
	}
	doublings := int32(writeDoublings)
	if kind == "" {
		doublings = readDoublings
	}
	pause := max(cause.RetryAfter, backoff<<min(max(retry.Attempt-1, 0), doublings))
	if cause.Class == provider.Throttled && cause.RetryAfter > 0 {
		pause = cause.RetryAfter
	}
	// Times are stored to the second, and early is no good.
	retry.NextTime = metav1.NewTime(now.Add(pause + time.Second - 1)).Rfc3339Copy()
	return retry
}
