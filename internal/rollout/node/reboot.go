package node

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/phrase"
)

// podStatusLag is how long after a boot a pod's Ready may still be that of the boot before.
const podStatusLag = 15 * time.Second

func (a *advancer) requestReboot(m Member) *v1alpha1.NodeState {
	record := *m.Record
	record.Disrupted, record.KubeletBootID = true, m.Node.BootID
	noteHealth(&record, m.Node)
	if a.NeedsAgent(m) {
		record.AgentBootID = m.State.Status.BootID
	}
	state := a.With(m, entering(record, v1alpha1.NodeRebooting, Wait{}, a.now))
	if a.NeedsAgent(m) {
		state.Spec.Reboot = &v1alpha1.RebootRequest{ID: string(a.UID), BootID: record.AgentBootID, Expires: a.expiry(state.Progress(a.UID), a.now)}
	}
	return state
}

func (a *advancer) reboot(m Member) Move {
	wait := a.awaitedAfterBoot(m)
	answer := a.answer(m)
	switch {
	case wait == Wait{}:
		return a.settle(m)
	case answer != nil && answer.State == v1alpha1.RebootFailed && !a.rebooted(m):
		return a.enter(m, v1alpha1.NodeFailed, Wait{Reason: v1alpha1.ReasonRebootFailed, Message: "the host refused to reboot: " + answer.Message})
	case (a.Ending() || a.EvictionsForbidden() || a.Spec.Suspend) && !a.ordered(m) && !a.rebooted(m):
		// The write fails if the agent accepts first, so the request is either withdrawn or waited for.
		return a.enter(m, v1alpha1.NodePending, Wait{})
	case a.inhibited(m):
		return a.awaitLock(m)
	case a.now.Sub(rebootBegan(m.Record)) >= a.NodeTimeout():
		wait.Message = fmt.Sprintf("after %s, still %s", phrase.Duration(a.NodeTimeout()), wait.Message)
		return a.enter(m, v1alpha1.NodeFailed, wait)
	}
	return a.renewRequest(m, wait)
}

func (r *Run) answer(m Member) *v1alpha1.RebootStatus {
	if answer := m.State.Status.Reboot; answer != nil && answer.ID == string(r.UID) {
		return answer
	}
	return nil
}

// ordered reports whether the reboot may be under way, so that it can no longer be called off.
func (r *Run) ordered(m Member) bool {
	answer := r.answer(m)
	return answer != nil && answer.State != v1alpha1.RebootInhibited || m.Record.Restart != nil && m.Record.Restart.Sent > 0
}

// rebooted reports whether the node has shown a new boot ID since it was asked to reboot.
func (r *Run) rebooted(m Member) bool {
	if r.NeedsAgent(m) {
		return m.State.Status.BootID != "" && m.State.Status.BootID != m.Record.AgentBootID
	}
	return m.Node.BootID != "" && m.Node.BootID != m.Record.KubeletBootID
}

// awaitedAfterBoot returns what the node lacks to count as restarted, or the zero Wait.
func (r *Run) awaitedAfterBoot(m Member) Wait {
	switch {
	case !r.rebooted(m) && r.NeedsAgent(m) && !r.ordered(m):
		return untakenWait(m)
	case !r.rebooted(m):
		return Wait{Reason: v1alpha1.ReasonReboot, Message: "waiting for a new boot ID"}
	case !kubeletIsBack(m):
		return Wait{Reason: v1alpha1.ReasonNodeNotReady, Message: "waiting for the kubelet to report from the new boot"}
	}
	return r.unhealthy(m)
}

// kubeletIsBack tells a fresh Ready from the one that a quick reboot never interrupts.
func kubeletIsBack(m Member) bool {
	if m.Node.BootID != m.Record.KubeletBootID {
		return true
	}
	if m.Record.KubeletBootID == m.Record.AgentBootID {
		return false
	}
	// This kubelet's boot ID is not the host's, so only its times can tell.
	asked := m.Record.Since.Truncate(time.Second)
	if booted := m.State.Status.BootTime; booted != nil && booted.After(asked) {
		asked = booted.Time
	}
	return !m.Node.Heartbeat.Before(asked) || !m.Node.ReadyChanged.Before(asked)
}

// settle finishes the node, unless the status of a DaemonSet or static pod is plainly from before the boot.
func (a *advancer) settle(m Member) Move {
	asked := m.Record.Since.Truncate(time.Second)
	stale := slices.IndexFunc(m.Node.Pods, func(p *cluster.Pod) bool {
		return (p.Daemon() || p.Static) && p.Healthy() && !p.Started.IsZero() && p.Started.Before(asked) && p.ReadyChanged.Before(asked)
	})
	if stale < 0 || m.Record.WaitTime != nil && a.now.Sub(m.Record.WaitTime.Time) >= podStatusLag {
		return a.finish(m)
	}
	move := Move{Wait: Wait{Reason: v1alpha1.ReasonDaemonSet, Message: "waiting for pod " + m.Node.Pods[stale].String() + " to report from the new boot"}}
	if m.Node.Pods[stale].Static {
		move.Wait.Reason = v1alpha1.ReasonStaticPod
	}
	if m.Record.WaitTime == nil {
		record := *m.Record
		record.WaitTime = new(metav1.NewMicroTime(a.now))
		move.Next = a.With(m, record)
	}
	return move
}
