package node

import (
	"cmp"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/phrase"
)

// LongestRequest is how long a request stands where the node's timeout is longer, or has no limit.
const LongestRequest = 24 * time.Hour

// rebootBegan is when the node's timeout began to run: at the request, or when a lock was last seen to block it.
func rebootBegan(record *v1alpha1.NodeProgress) time.Time {
	return cmp.Or(record.ProgressTime, &record.Since).Time
}

// expiry is when the agent must no longer take the request: at the node's timeout, or the window's close.
func (r *Run) expiry(record *v1alpha1.NodeProgress, now time.Time) *metav1.Time {
	end := rebootBegan(record).Add(r.NodeTimeout())
	// Counting from the hour renews a long request once an hour, and not in every pass.
	if limit := now.Truncate(time.Hour).Add(LongestRequest); limit.Before(end) {
		end = limit
	}
	if !r.Closes.IsZero() && r.Closes.Before(end) {
		end = r.Closes
	}
	return new(metav1.NewTime(end).Rfc3339Copy())
}

// inhibited reports whether an agent that is still heard from waits for a lock on the host.
func (a *advancer) inhibited(m Member) bool {
	answer := a.answer(m)
	return answer != nil && answer.State == v1alpha1.RebootInhibited && !a.rebooted(m) && m.State.Reporting(a.now)
}

// awaitLock waits as for a pod that must finish in place. The node's timeout does not run meanwhile.
func (a *advancer) awaitLock(m Member) Move {
	record := *m.Record
	wait := Wait{Reason: v1alpha1.ReasonRebootInhibited, Message: phrase.Line(a.answer(m).Message) + ": release the lock, or set drain.waitTimeout"}
	if limit := a.Rules.WaitTimeout.Or(0); limit > 0 && a.now.Sub(record.Since.Time) >= limit {
		record.Disrupted = false
		return a.abortDrain(Member{m.Node, m.State, &record}, Wait{Reason: wait.Reason, Message: fmt.Sprintf(
			"after %s, %s", phrase.Duration(limit), a.answer(m).Message)})
	}
	if a.now.Sub(rebootBegan(&record)) < min(a.NodeTimeout()/10, time.Minute) {
		return a.renewRequest(m, wait)
	}
	record.ProgressTime = new(metav1.NewMicroTime(a.now))
	return Move{Next: a.With(m, record), Wait: wait}
}

// renewRequest keeps the expiry of a request that the agent has yet to take in step with the timeout and the window.
func (a *advancer) renewRequest(m Member, wait Wait) Move {
	request := m.State.Spec.Reboot
	// During a pause, Closes may be that of the next window.
	if request == nil || a.ordered(m) || a.rebooted(m) || a.Paused() && a.Spec.Schedule != nil {
		return Move{Wait: wait}
	}
	if expires := a.expiry(m.Record, a.now); !expires.Equal(request.Expires) {
		next := m.State.DeepCopy()
		next.Spec.Reboot.Expires = expires
		return Move{Next: next, Wait: wait}
	}
	return Move{Wait: wait}
}

// untakenWait says why no agent has taken the request.
func untakenWait(m Member) Wait {
	wait := Wait{Reason: v1alpha1.ReasonReboot, Message: "waiting for the agent to take the reboot request"}
	if request, clock := m.State.Spec.Reboot, m.State.Status.ReportTime; request != nil && clock != nil && request.Expired(clock.Time) {
		wait.Message += ", which has expired by the node's clock"
	}
	return wait
}
