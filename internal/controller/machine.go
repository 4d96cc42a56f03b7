package controller

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/provider"
	"github.com/nodemolt/nodemolt/internal/rollout/node"
	"github.com/nodemolt/nodemolt/internal/rollout/poolplan"
)

// restartMachines restarts drained nodes through the cloud. Every call restarts the machine again,
// so one whose reply is lost is repeated only once, and only if the node has long shown no sign of it.
func (e *engine) restartMachines(ctx context.Context, t *task) {
	run := e.load(t)
	for _, m := range run.Members {
		if m.Node == nil || m.Record.Phase != v1alpha1.NodeRebooting || m.Node.BootID != m.Record.KubeletBootID {
			continue
		}
		now := time.Now()
		switch call := m.Record.Restart; {
		case call != nil && call.Retry != nil && now.Before(call.Retry.NextTime.Time):
			t.activity.Flying[m.Node.Name] = poolplan.RetryWait(call.Retry)
		case call != nil && call.Token != "":
			e.followRestart(ctx, t, run, m)
		case run.Ending(), run.HandsOff():
		case call == nil || call.Sent == 0,
			!call.Accepted && call.Sent == 1 && now.Sub(call.Time.Time) >= 10*e.Recheck && m.Node.ReadyChanged.Before(call.Time.Truncate(time.Second)):
			e.sendRestart(ctx, run, m)
		}
	}
}

func (e *engine) sendRestart(ctx context.Context, run *node.Run, m node.Member) {
	call := v1alpha1.MachineRestart{}
	if m.Record.Restart != nil {
		call = *m.Record.Restart
	}
	call.Time, call.Sent = metav1.NowMicro(), call.Sent+1
	if !e.storeRestart(ctx, run, m, call, true) {
		return
	}
	m.State = run.Fleet.States[m.Node.Name]
	m.Record = m.State.Progress(run.UID)
	callCtx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var token provider.Operation
	azure, err := e.connect(callCtx)
	if err == nil {
		token, err = reboot(callCtx, azure, run, m.Node, call.Sent == 1)
	}
	switch {
	case err == nil:
		call.Accepted, call.Token, call.Retry = true, string(token), nil
		e.storeRestart(ctx, run, m, call, false)
	case provider.ClassOf(err) != provider.OutcomeUnknown && callCtx.Err() == nil:
		e.restartFailed(ctx, run, m, provider.AsError(err))
	}
}

func (e *engine) followRestart(ctx context.Context, t *task, run *node.Run, m node.Member) {
	if time.Now().Before(t.cloud.polled[m.Node.Name]) {
		return
	}
	callCtx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var progress provider.Progress
	azure, err := e.connect(callCtx)
	if err == nil {
		progress, err = azure.Poll(callCtx, provider.Operation(m.Record.Restart.Token))
	}
	// The node's boot ID decides. The operation only tells early of a failure.
	t.cloud.polled[m.Node.Name] = time.Now().Add(max(progress.RetryAfter, e.idlePause()))
	if err == nil && progress.Done && progress.Failure != nil {
		// The machine may have gone down all the same, so it is not restarted again.
		e.failRestart(ctx, run, m, progress.Failure)
	}
}

func (e *engine) restartFailed(ctx context.Context, run *node.Run, m node.Member, cause *provider.Error) {
	if !cause.Class.CanPass() {
		e.failRestart(ctx, run, m, cause)
		return
	}
	call := *m.Record.Restart
	call.Sent, call.Retry = call.Sent-1, poolplan.Retry(call.Retry, "", cause, e.backoff(), time.Now())
	e.storeRestart(ctx, run, m, call, false)
}

func (e *engine) failRestart(ctx context.Context, run *node.Run, m node.Member, cause *provider.Error) {
	wait := node.Wait{Reason: v1alpha1.ReasonRebootFailed, Message: "Azure did not restart the machine: " + cause.Error()}
	e.store(ctx, run, []node.Move{{Member: m, Next: run.Enter(m, v1alpha1.NodeFailed, wait, time.Now())}})
}

func (e *engine) storeRestart(ctx context.Context, run *node.Run, m node.Member, call v1alpha1.MachineRestart, emptied bool) bool {
	record := *m.Record
	record.Restart = &call
	return e.store(ctx, run, []node.Move{{Member: m, Next: run.With(m, record), Emptied: emptied}})
}
