package node

import (
	"strings"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/phrase"
)

// AskingPrometheus is the message of the pause before the first answer.
const AskingPrometheus = "asking Prometheus for its alerts"

// Nodes returns those whose policies the rollout obeys: its members once it has started, or else its target's.
func (r *Run) Nodes() []*cluster.Node {
	var nodes []*cluster.Node
	for _, m := range r.Members {
		if m.Node != nil {
			nodes = append(nodes, m.Node)
		}
	}
	if !r.Started() || len(nodes) == 0 {
		// Admission reports a target that takes no node.
		nodes, _ = r.Fleet.Select(r.LiveTarget())
	}
	return Workable(r.Spec.Action, nodes)
}

// approvalWait says what to run, and why an earlier approval no longer counts.
func (r *Run) approvalWait() Wait {
	wait := Wait{Reason: v1alpha1.ReasonAwaitingApproval, Message: "waiting for nodemolt approve " + r.Name}
	if edited := r.Annotations[v1alpha1.ApprovalWithdrawnAnnotation]; edited != "" {
		wait.Message += ", since the last approval does not cover the change to " + edited
	}
	return wait
}

// namePolicy adds the way out to a pause that may come from an inherited setting.
func (r *Run) namePolicy(pause *v1alpha1.Pause) {
	inherited := r.Status.Inherited
	if pause == nil || inherited == nil {
		return
	}
	var setting string
	switch {
	case betweenWindows(pause.Reason):
		setting = "schedule.blackouts"
	case pause.Reason == v1alpha1.ReasonAlertFiring, pause.Reason == v1alpha1.ReasonAlertsUnknown && pause.Message != AskingPrometheus:
		setting = "health.prometheus"
	}
	origin := " (" + setting + " comes from policy "
	// A message may be one that was stored before.
	if inherited.Settings[setting] != "" && !strings.Contains(pause.Message, origin) {
		pause.Message += origin + phrase.List(inherited.Policies, 3) + ": to work without it, name it in ignorePolicy, or give --ignore-policy)"
	}
}
