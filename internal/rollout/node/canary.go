package node

import (
	"fmt"
	"time"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/phrase"
	"github.com/nodemolt/nodemolt/internal/rollout/action"
	"github.com/nodemolt/nodemolt/internal/rollout/drain"
)

// CanaryPassed reports whether nodes other than canaries may start.
func (r *Run) CanaryPassed() bool {
	return r.Status.CanaryPassedTime != nil || r.Spec.Strategy.Canaries() == 0 || r.CleaningUp()
}

// isCanary leaves out a canary that vanished, since it proves nothing.
func (r *Run) isCanary(m Member) bool {
	return m.Record.Canary && (m.Node != nil || r.Removes(m))
}

// CanariesWanted is how many more nodes may start as canaries.
func (r *Run) CanariesWanted() int {
	if r.CanaryPassed() {
		return 0
	}
	return max(0, r.Spec.Strategy.Canaries()-r.count(r.isCanary))
}

// CanaryWait is why other nodes cannot start before the canary has passed.
func (r *Run) CanaryWait() Wait {
	if r.count(func(m Member) bool { return r.isCanary(m) && m.Record.Phase != v1alpha1.NodeDone }) > 0 || r.CanariesWanted() > 0 {
		return Wait{Reason: v1alpha1.ReasonCanary, Message: "the canary goes first"}
	}
	if _, trouble := r.healthySince(); trouble != (Wait{}) {
		return Wait{Reason: v1alpha1.ReasonSoak, Message: "the canary is not healthy: " + trouble.Message}
	}
	if _, missing := r.movedHealthySince(); missing != (Wait{}) {
		return Wait{Reason: v1alpha1.ReasonSoak, Message: "the canary's workloads are not back: " + missing.Message}
	}
	return Wait{Reason: v1alpha1.ReasonSoak, Message: "the canary must stay healthy for " + phrase.Duration(r.soak())}
}

func (r *Run) soak() time.Duration { return r.Spec.Strategy.Soak.Or(v1alpha1.DefaultSoak) }

// Soaked reports whether the canaries are done and have been healthy, without a break, for the
// whole soak. failure is set once they have had nodeTimeout on top of that.
func (r *Run) Soaked(now time.Time) (passed bool, failure string) {
	var done time.Time
	for _, m := range r.Members {
		if r.isCanary(m) && m.Record.Phase != v1alpha1.NodeDone {
			return false, ""
		} else if r.isCanary(m) {
			done = latest(done, m.Record.Since.Time)
		}
	}
	if r.CanariesWanted() > 0 {
		return false, ""
	}
	since, trouble := r.healthySince()
	if trouble == (Wait{}) {
		// The workloads have a timeout of their own, which pauses the rollout.
		back, missing := r.movedHealthySince()
		done = latest(done, back)
		if missing != (Wait{}) {
			return false, ""
		}
		if now.Sub(latest(since, done)) >= r.soak() {
			return true, ""
		}
	}
	// A replacement may wait on the cloud for any time. The pool's own clock runs for that.
	if r.Action.Then == action.Delete || now.Sub(done) < r.soak()+r.NodeTimeout() {
		return false, ""
	}
	if trouble == (Wait{}) {
		return false, "the canary did not stay healthy for " + phrase.Duration(r.soak())
	}
	return false, "the canary is not healthy: " + trouble.Message
}

// healthySince returns when the canaries, or their replacements, last turned healthy.
func (r *Run) healthySince() (since time.Time, trouble Wait) {
	note := func(n *cluster.Node) {
		since = latest(since, n.ReadyChanged)
		for _, p := range n.Pods {
			if (p.Daemon() || p.Static) && p.Ready {
				since = latest(since, p.ReadyChanged)
			}
		}
	}
	if r.BlueGreen() != nil {
		return r.newPoolHealth()
	}
	switch r.Action.Then {
	case action.StayCordoned:
	case action.Delete:
		for _, pool := range r.Status.Pools {
			for _, n := range r.NewNodes(pool.Name) {
				note(n)
			}
		}
		trouble = r.AwaitedReplacements()
	default:
		for _, m := range r.Members {
			if !r.isCanary(m) || m.Node == nil {
				continue
			}
			if trouble = r.unhealthy(m); trouble != (Wait{}) {
				trouble.Message = fmt.Sprintf("on %s, %s", m.Node.Name, trouble.Message)
				return since, trouble
			}
			note(m.Node)
		}
	}
	return since, trouble
}

// movedHealthySince returns when the last replacement of a pod that a canary's drain evicted turned Ready.
func (r *Run) movedHealthySince() (since time.Time, trouble Wait) {
	for _, m := range r.Members {
		if !r.isCanary(m) || r.soak() == 0 {
			continue
		}
		if trouble = r.MissingReplacement(m); trouble != (Wait{}) {
			return since, trouble
		}
		for i := range m.Record.Moved {
			note := &m.Record.Moved[i]
			for _, p := range r.Ledger().Loss(drain.WorkloadOf(note)).Ready {
				// Pods that come later are the workload's own doing, and a busy one would never let the soak end.
				if !p.Created.Before(note.Time.Time) && !p.Created.After(m.Record.Since.Time) {
					since = latest(since, p.ReadyChanged)
				}
			}
		}
	}
	return since, Wait{}
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
