package controller

import (
	"context"
	"time"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/provider"
	"github.com/nodemolt/nodemolt/internal/rollout/poolplan"
)

// stepPool decides the pool's next operation, sends the one that is stored, or follows it. An error
// means that the cloud could not be read.
func (e *engine) stepPool(ctx context.Context, view poolplan.View, memory *poolMemory) (poolplan.Decision, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	azure, err := e.connect(ctx)
	if err != nil {
		return poolplan.Decision{}, err
	}
	if view.Record.BlueGreen != nil {
		return e.stepReplacement(ctx, azure, view, memory)
	}
	if poolplan.ReadsBeforeSending(view) {
		if err := read(ctx, azure, &view, false); err != nil {
			return poolplan.Decision{}, err
		}
	}
	op, retry := view.Record.Operation, view.Record.Retry
	calledOff := poolplan.CalledOff(view)
	switch {
	case op == nil:
		if err := read(ctx, azure, &view, !view.Spec.UpgradesPool()); err != nil {
			return poolplan.Decision{}, err
		}
		return poolplan.Next(view), nil
	case op.Accepted && calledOff:
		return poolplan.Abort(view), nil
	case op.Accepted:
		return e.follow(ctx, azure, view, memory)
	case !calledOff && retry != nil && retry.Operation == op.Kind && view.Now.Before(retry.NextTime.Time):
		return poolplan.Decision{Record: view.Record}, nil
	}

	var refusal error
	if !calledOff {
		var token provider.Operation
		if token, refusal = e.send(ctx, azure, view); refusal == nil {
			return poolplan.Accepted(view, token), nil
		}
	}
	// An earlier process, or a call whose reply was lost, may have got through. Only the pool can tell.
	if err := read(ctx, azure, &view, false); err != nil {
		return poolplan.Decision{}, err
	}
	switch {
	case poolplan.TookEffect(view):
		return poolplan.Accepted(view, ""), nil
	case calledOff:
		return poolplan.Drop(view), nil
	}
	return poolplan.Refused(view, provider.AsError(refusal)), nil
}

func (e *engine) send(ctx context.Context, azure cloud, view poolplan.View) (provider.Operation, error) {
	record, op := &view.Record, view.Record.Operation
	upgrader, managed := azure.(provider.ImageUpgrader)
	if !managed && view.Spec.UpgradesPool() {
		return "", provider.ErrNoCloud
	}
	switch op.Kind {
	case v1alpha1.OperationUpdatePool:
		return azure.UpdatePool(ctx, poolplan.UpdateOf(view))
	case v1alpha1.OperationUpgradeImage:
		return upgrader.UpgradeImage(ctx, upgradeOf(record))
	case v1alpha1.OperationAbortUpgrade:
		return upgrader.AbortUpgrade(ctx, record.InCloud())
	}
	ids, nodes := poolplan.Deletable(view.Run, op)
	for _, m := range nodes {
		if err := e.confirmEmpty(ctx, view.Run, m); err != nil {
			return "", &provider.Error{Class: provider.Unavailable, Message: "node " + m.Node.Name + " may not be empty: " + err.Error()}
		}
	}
	if len(ids) == 0 {
		return "", nil
	}
	return azure.DeleteMachines(ctx, record.InCloud(), ids)
}

func (e *engine) follow(ctx context.Context, azure cloud, view poolplan.View, memory *poolMemory) (poolplan.Decision, error) {
	running, op := poolplan.Running(view), view.Record.Operation
	token := provider.Operation(op.Token)
	progress, err := azure.Poll(ctx, token)
	if err != nil {
		return running, err
	}
	if !progress.Done {
		memory.latest = time.Now().Add(max(progress.RetryAfter, e.shortPause()))
		if !view.Spec.UpgradesPool() {
			// Only an upgrade can be called off, so nothing in the cluster is a reason to look sooner.
			memory.earliest = memory.latest
		}
		return running, nil
	}
	deletes := op.Kind == v1alpha1.OperationDeleteMachines
	if err := read(ctx, azure, &view, deletes); err != nil {
		return running, err
	}
	// With no token the pool's state is the operation's. What a deletion did shows only in a pool at rest.
	unaborted := op.Kind == v1alpha1.OperationAbortUpgrade && view.Pool.State.Upgrading()
	if view.Pool.State.Busy() && (token == "" || deletes) && !unaborted {
		memory.latest = time.Now().Add(e.backoff())
		return running, nil
	}
	if token == "" && view.Pool.State.Failed() && view.Pool.Version != op.PoolVersion {
		if progress.Failure = view.Pool.Failure; progress.Failure == nil {
			progress.Failure = &provider.Error{Class: provider.Canceled, Message: "the operation ended " + string(view.Pool.State)}
		}
	}
	return poolplan.Ended(view, progress.Failure), nil
}
