package node

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/phrase"
	"github.com/nodemolt/nodemolt/internal/rollout/cordon"
)

// A node that fails after its reboot is quarantined: it stays cordoned and out of load balancers. The record
// asks for that once. From then on an annotation on the Node carries it, so that it outlasts the rollout.
// It ends when someone uncordons the node, or the node passes a later reboot.

// ReleaseCommand returns the command that puts a quarantined node back in service.
func ReleaseCommand(node string) string { return phrase.Kubectl("", "uncordon", node) }

// quarantining returns a failed record that also asks for a quarantine, if the node has gone down or yet may.
func (r *Run) quarantining(m Member, failed v1alpha1.NodeProgress) v1alpha1.NodeProgress {
	if m.Node == nil || !failed.Disrupted || r.Removes(m) || r.untouched(m, failed.Reason) {
		return failed
	}
	return quarantined(failed, m.Node.Name)
}

func quarantined(failed v1alpha1.NodeProgress, node string) v1alpha1.NodeProgress {
	advice := "; it stays cordoned and out of load balancers until you run " + ReleaseCommand(node)
	failed.Quarantine, failed.Message = true, phrase.Clip(failed.Message, v1alpha1.MaxMessageBytes-len(advice))+advice
	return failed
}

// untouched reports whether the order to reboot was refused, or never taken.
func (r *Run) untouched(m Member, cause v1alpha1.Reason) bool {
	if m.Record.Phase != v1alpha1.NodeRebooting || r.rebooted(m) || !m.Node.Ready {
		return false
	}
	acceptedByCloud := m.Record.Restart != nil && m.Record.Restart.Accepted
	return !r.ordered(m) || cause == v1alpha1.ReasonRebootFailed && !acceptedByCloud
}

func failureTime(record *v1alpha1.NodeProgress) string {
	return record.Since.UTC().Format(metav1.RFC3339Micro)
}

// quarantineApplied reports whether the Node has taken over the quarantine that its record asks for.
func quarantineApplied(m Member) bool {
	return m.Record.Quarantine && m.Node != nil && m.Node.Annotations[v1alpha1.FailedAnnotation] == failureTime(m.Record)
}

// confirmQuarantine drops the request from the record, so that an uncordon is not fought over.
func (a *advancer) confirmQuarantine(m Member) Move {
	record := *m.Record
	record.Quarantine = false
	return Move{Next: a.With(m, record)}
}

// quarantineCordon returns the cordon and labels that a quarantine gives the node, which are none for most.
func quarantineCordon(s *cluster.Snapshot, n *cluster.Node) cordon.Want {
	var want cordon.Want
	if n.Quarantined() {
		want = cordon.Want{Cordon: cordon.Keep, LeaveLoadBalancers: true, Failed: n.Annotations[v1alpha1.FailedAnnotation]}
	}
	for _, record := range records(s, n) {
		switch {
		case record.Quarantine && failureTime(record) != n.Annotations[v1alpha1.FailedAnnotation]:
			return cordon.Want{Cordon: cordon.Set, LeaveLoadBalancers: true, Failed: failureTime(record)}
		case want.Failed != "" && backSince(record, want.Failed):
			want = cordon.Want{}
		}
	}
	return want
}

// backSince reports whether the record shows the node back from a reboot, later than a failure.
func backSince(record *v1alpha1.NodeProgress, failure string) bool {
	failed, err := time.Parse(time.RFC3339, failure)
	back := record.Disrupted && (record.Phase == v1alpha1.NodeDone || record.Phase == v1alpha1.NodeChecking)
	return err == nil && back && record.Since.After(failed)
}

// brokeInSoak reports whether the soak has failed, with this canary unhealthy after its reboot.
func (r *Run) brokeInSoak(m Member, now time.Time) bool {
	if !m.Record.Canary || m.Record.Phase != v1alpha1.NodeDone || m.Node == nil || !m.Record.Disrupted ||
		r.Removes(m) || r.CanaryPassed() || r.unhealthy(m) == (Wait{}) {
		return false
	}
	_, failure := r.Soaked(now)
	return failure != ""
}

func (a *advancer) failSoak(m Member) Move {
	cause := a.unhealthy(m)
	cause.Message = "it is not healthy after its soak: still " + cause.Message
	return a.enter(m, v1alpha1.NodeFailed, cause)
}
