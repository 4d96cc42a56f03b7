// Package bluegreen decides how a pool is replaced by a new one. Nodes are emptied by the ordinary
// planner; this package grows one pool as the other shrinks. A reversal is the same walk with the
// two swapped. It is pure, and decides from the pools as they are now, so it can be interrupted anywhere.
package bluegreen

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/image"
	"github.com/nodemolt/nodemolt/internal/provider"
	"github.com/nodemolt/nodemolt/internal/rollout/node"
	"github.com/nodemolt/nodemolt/internal/rollout/poolplan"
)

// View is the rollout's record, and what the cloud has just shown.
type View struct {
	*node.Run
	Record v1alpha1.PoolStatus
	// Old and New are nil for a pool that does not exist.
	Old, New *Pool
	Now      time.Time
	// Backoff is the pause after a first failure.
	Backoff time.Duration
}

// Pool is a pool with its machines, which are not read while it is busy.
type Pool struct {
	provider.Pool
	Machines []provider.Machine
}

// Step is what to store, and what to send. What a write is for is in the record or the nodes' states
// by the time that it is asked for, and each is safe to repeat.
type Step struct {
	poolplan.Decision
	Write *Write
}

// Write is one call to the cloud.
type Write struct {
	Kind   v1alpha1.OperationKind
	Pool   string
	Clone  provider.Clone
	Update provider.Update
	// Nodes are those whose machines go. The caller must confirm with the API server that they are empty.
	Nodes []node.Member
}

type decider struct {
	View
	Step
	record *v1alpha1.PoolStatus
	state  *v1alpha1.BlueGreenStatus
	// The work moves off from and on to to.
	from, to *Pool
}

func newDecider(v View, record *v1alpha1.PoolStatus) *decider {
	d := &decider{View: v, Step: Step{Decision: poolplan.Decision{Record: *record.DeepCopy()}}}
	d.record = &d.Decision.Record
	d.state = d.record.BlueGreen
	return d
}

// Next decides the next step.
func Next(v View) Step {
	d := newDecider(v, &v.Record)
	if retry := d.record.Retry; retry != nil && retry.Operation == "" {
		d.record.Retry = nil
	}
	if d.New != nil && d.New.Creator != string(d.UID) {
		d.fail(v1alpha1.ReasonCloudFailed, "someone else has made a pool named %s, which is left alone: create a new rollout", d.New.Name)
		d.New = nil
	}
	d.state.Created = d.state.Created || d.New != nil
	if d.from, d.to = d.Old, d.New; d.Ending() {
		d.from, d.to, d.state.Phase = d.New, d.Old, v1alpha1.BlueGreenReversing
	}
	// Each of these reports whether it has taken the step.
	for _, step := range []func() bool{d.await, d.followBounds, d.pause, d.create, d.verify, d.enroll, d.grow, d.retire, d.freeze, d.shrink} {
		if d.Outcome != nil || d.record.Released || step() {
			break
		}
	}
	return d.Step
}

// await waits until both pools are at rest, and notes how the last write ended.
func (d *decider) await() bool {
	op := d.record.Operation
	for _, pool := range []*Pool{d.Old, d.New} {
		if pool == nil || !pool.State.Busy() {
			continue
		}
		if op == nil {
			d.Wait = node.Wait{Reason: v1alpha1.ReasonProgressing, Message: fmt.Sprintf("pool %s is busy (%s)", pool.Name, pool.State)}
		}
		return true
	}
	if op == nil {
		return false
	}
	written := d.New
	if d.state.Writing != d.state.NewPool {
		written = d.Old
	}
	d.record.Operation, d.state.Writing, d.record.ChangeTime = nil, "", metav1.NewTime(d.Now).Rfc3339Copy()
	switch {
	case written != nil && written.Unfinished && written.Version != op.PoolVersion:
		if written == d.Old && written.State == provider.StateFailed {
			d.record.FailedVersion = written.Version
		}
		d.failed(op.Kind, cmp.Or(written.Failure, &provider.Error{Class: provider.Failed, Message: "the operation ended " + string(written.State)}))
	case d.record.Retry != nil && d.record.Retry.Operation == op.Kind:
		d.record.Retry = nil
	}
	return true
}

// pause holds the walk. The next window may be weeks away, so empty machines do not wait for it.
func (d *decider) pause() bool {
	if !d.Paused() || d.Ending() || d.state.Phase == v1alpha1.BlueGreenDeleting {
		return false
	}
	if d.BetweenWindows() && !d.Spec.Suspend && d.from != nil && d.to != nil && d.freezing() == nil && !d.enroll() {
		d.deleteEmpty()
	}
	return true
}

func (d *decider) create() bool {
	switch {
	case d.to != nil:
		return false
	case d.Ending() && d.from != nil:
		d.release("pool " + d.record.InCloud() + " is gone, so the work stays on " + d.from.Name)
	case d.Ending():
		d.release("")
	case d.state.Created:
		d.fail(v1alpha1.ReasonCloudFailed, "someone has deleted the new pool %s", d.state.NewPool)
	case d.from == nil:
		d.fail(v1alpha1.ReasonCloudFailed, "pool %s no longer exists", d.record.InCloud())
	case d.mayAsk(d.state.NewPool, d.boundsFrom(d.from, int(d.record.Surge))):
		size := int(d.record.Surge)
		d.write(Write{Kind: v1alpha1.OperationCreatePool, Pool: d.state.NewPool, Clone: provider.Clone{
			Source: d.from.Name, Name: d.state.NewPool, LogicalName: d.record.Name, Creator: string(d.UID),
			Snapshot: d.record.SnapshotID, Size: size, Bounds: d.boundsFrom(d.from, size),
		}})
	}
	return true
}

// verify trusts the new pool and its nodes, not the request: the latest image may have moved meanwhile.
func (d *decider) verify() bool {
	if d.Ending() || d.from == nil {
		return false
	}
	images := []string{d.to.Image}
	for _, n := range d.NodesIn(d.to.Name) {
		images = append(images, n.Labels[node.ImageLabel])
	}
	if at := slices.IndexFunc(images, func(id string) bool { return id != "" && !image.SameBuild(id, d.record.Image) }); at >= 0 {
		d.fail(v1alpha1.ReasonWrongImage, "the new pool %s got the image %s, not %s", d.to.Name, images[at], d.record.Image)
	}
	return d.Outcome != nil
}

// write asks for a call, unless its kind is waiting out a failure.
func (d *decider) write(w Write) {
	if !d.resting(w.Kind) {
		d.Write = &w
	}
}

func (d *decider) resting(kind v1alpha1.OperationKind) bool {
	retry := d.record.Retry
	return retry != nil && retry.Operation == kind && d.Now.Before(retry.NextTime.Time)
}

// update writes to the old pool only if that cannot resume an upgrade. The new one has had none.
func (d *decider) update(pool *Pool, change provider.Change) {
	if pool == d.Old && pool.Unfinished && pool.Version != d.record.FailedVersion && !d.Spec.ResumeUpgrade {
		d.Wait = poolplan.UnfinishedWait(pool.Pool)
		return
	}
	if d.mayAsk(pool.Name, change.Bounds) {
		d.write(Write{Kind: v1alpha1.OperationUpdatePool, Pool: pool.Name, Update: provider.Update{Pool: pool.Name, Version: pool.Version, Change: change, Resume: true}})
	}
}

// Sent records the cloud's answer to a step's write.
func Sent(v View, step Step, answer error) poolplan.Decision {
	d, w := newDecider(v, &step.Record), step.Write
	d.Wait = step.Wait
	if cause := provider.AsError(answer); cause != nil {
		if w.Kind == v1alpha1.OperationDeletePool && !d.Ending() && cause.Class != provider.OutcomeUnknown {
			// Nothing was deleted, so the way back is open again.
			d.state.Phase = v1alpha1.BlueGreenSoaking
		}
		if cause.Class != provider.Stale {
			d.failed(w.Kind, cause)
		}
		return d.Decision
	}
	d.record.Operation, d.state.Writing = &v1alpha1.CloudOperation{Kind: w.Kind, Accepted: true, Machines: w.Machines()}, w.Pool
	for _, pool := range []*Pool{v.Old, v.New} {
		if pool != nil && pool.Name == w.Pool {
			d.record.Operation.PoolVersion = pool.Version
		}
	}
	return d.Decision
}

// Machines returns the machines that the write deletes one by one.
func (w *Write) Machines() (ids []string) {
	for _, m := range w.Nodes {
		if w.Kind == v1alpha1.OperationDeleteMachines {
			ids = append(ids, provider.MachineID(m.Node.ProviderID))
		}
	}
	return ids
}

// fewAttempts bounds the tries of what may never work.
const fewAttempts = 3

// failed arranges another attempt, or gives up. A deletion of the old pool is never given up, since
// moving all the work back would do more harm than waiting.
func (d *decider) failed(kind v1alpha1.OperationKind, cause *provider.Error) {
	d.record.Retry = poolplan.Retry(d.record.Retry, kind, cause, d.Backoff, d.Now)
	switch {
	case cause.Class.CanPass() || d.record.Retry.Attempt < fewAttempts:
	case d.Ending():
		d.release(fmt.Sprintf("pools %s and %s are left as they are, since Azure answered: %v", d.record.InCloud(), d.state.NewPool, cause))
	case d.state.Phase == v1alpha1.BlueGreenMoving:
		d.record.Retry = nil
		d.fail(v1alpha1.ReasonCloudFailed, "pool %s: %v", d.record.Name, cause)
	}
}

func (d *decider) fail(reason v1alpha1.Reason, format string, args ...any) {
	if !d.Ending() {
		d.Outcome = node.Failure(reason, format, args...)
	}
}

// release ends the rollout's hold on the pool. left is what is not as it should be.
func (d *decider) release(left string) {
	d.record.Released, d.record.Operation, d.record.Retry, d.record.Unrestored = true, nil, nil, left
	for _, m := range d.Members {
		if m.Node != nil && (d.Due(m) || m.Record.Phase.InFlight()) {
			d.enter(m, v1alpha1.NodeFailed, node.Wait{Reason: v1alpha1.ReasonCloudFailed, Message: left})
		}
	}
}

func (d *decider) enter(m node.Member, phase v1alpha1.NodePhase, cause node.Wait) {
	d.Moves = append(d.Moves, node.Move{Member: m, Next: d.Enter(m, phase, cause, d.Now)})
}
