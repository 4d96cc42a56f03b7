package rollout

import (
	"cmp"
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/provider"
	"github.com/nodemolt/nodemolt/internal/rollout/action"
	"github.com/nodemolt/nodemolt/internal/rollout/node"
	"github.com/nodemolt/nodemolt/internal/rollout/pool"
)

// rebootMachines has the cloud restart or reimage drained nodes. Every request restarts the machine again, so
// one whose reply is lost is repeated only once, and only if the node has long shown no sign of it.
func (t *task) rebootMachines() {
	run := t.run
	if run.Action.Then != action.CloudReboot && run.Action.Then != action.Reimage {
		return
	}
	for _, m := range run.Members {
		if m.Node == nil || m.Record.Phase != v1alpha1.NodeRebooting || m.Node.BootID != m.Record.KubeletBootID {
			continue
		}
		call, answer := cmp.Or(m.Record.Restart, &v1alpha1.MachineRestart{}), t.seen.Reboots[m.Node.Name]
		answered := call.Sent > 0 && equality.Semantic.DeepEqual(call, &answer.Value.Call)
		switch {
		case call.Token != "":
			t.followReboot(m, answered, answer)
		case answer.Running:
		case answered && !outcomeUnknown(answer.Err):
			t.storeRebootAnswer(m, answer)
		case call.Retry != nil && t.now.Before(call.Retry.NextTime.Time):
			t.activity.InFlight[m.Node.Name] = pool.RetryWait(call.Retry)
		case run.Ending(), run.EvictionsForbidden(), run.Spec.Suspend:
		case call.Sent == 0, t.seemsLost(call, m):
			t.sendReboot(m, *call)
		}
	}
}

func outcomeUnknown(err error) bool {
	return provider.ClassOf(err) == provider.OutcomeUnknown || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled)
}

func (t *task) seemsLost(call *v1alpha1.MachineRestart, m node.Member) bool {
	untouched := m.Node.ReadyChanged.Before(call.Time.Truncate(time.Second))
	return !call.Accepted && call.Sent == 1 && untouched && t.now.Sub(call.Time.Time) >= 10*t.seen.Pace.Long()
}

// sendReboot stores the request. Only the process that has stored it sends it.
func (t *task) sendReboot(m node.Member, call v1alpha1.MachineRestart) {
	call.Time, call.Sent = metav1.NewMicroTime(t.now.Truncate(time.Microsecond)), call.Sent+1
	request := provider.Reboot{ProviderID: m.Node.ProviderID, Repeat: call.Sent > 1}
	if t.run.Action.Then == action.Reimage {
		request.Image = t.run.Spec.Image
	}
	move := t.withRestart(m, call)
	move.Emptied = true
	t.write(move, StateWrite{Reboot: &RebootCall{m.Node.Name, request, call, t.precondition(m)}})
}

func (t *task) storeRebootAnswer(m node.Member, answer Answer[RebootResult]) {
	call := *m.Record.Restart
	switch cause := provider.AsError(answer.Err); {
	case cause == nil:
		call.Accepted, call.Token, call.Retry = true, string(answer.Value.Token), nil
	case cause.Class.CanPass():
		call.Sent, call.Retry = call.Sent-1, pool.Retry(call.Retry, "", cause, t.seen.Pace.Backoff(), t.now)
	default:
		t.failReboot(m, cause)
		return
	}
	t.store(t.withRestart(m, call))
}

// followReboot only learns early of a failure. The node's boot ID decides.
func (t *task) followReboot(m node.Member, answered bool, answer Answer[RebootResult]) {
	if failure := answer.Value.Progress.Failure; answered && failure != nil {
		// The machine may have gone down all the same, so it is not restarted again.
		t.failReboot(m, failure)
		return
	}
	t.Reboots = append(t.Reboots, RebootCall{Node: m.Node.Name, Call: *m.Record.Restart})
}

func (t *task) failReboot(m node.Member, cause *provider.Error) {
	wait := node.Wait{Reason: v1alpha1.ReasonRebootFailed, Message: "Azure did not restart the machine: " + cause.Error()}
	t.store(node.Move{Member: m, Next: t.run.Enter(m, v1alpha1.NodeFailed, wait, t.now)})
}

func (t *task) withRestart(m node.Member, call v1alpha1.MachineRestart) node.Move {
	record := *m.Record
	record.Restart = &call
	return node.Move{Member: m, Next: t.run.With(m, record)}
}
