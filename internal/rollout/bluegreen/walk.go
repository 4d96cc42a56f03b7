package bluegreen

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/phrase"
	"github.com/nodemolt/nodemolt/internal/provider"
	"github.com/nodemolt/nodemolt/internal/rollout/node"
)

// startTime is how long a pod may be unready before it counts against the new pool.
const startTime = time.Minute

func (p *Pool) has(n *cluster.Node) bool {
	return p != nil && n != nil && slices.ContainsFunc(p.Machines, func(m provider.Machine) bool { return m.ID == provider.MachineID(n.ProviderID) })
}

// leavers returns the nodes that the work is moving off, in some phases or in all.
func (d *decider) leavers(phases ...v1alpha1.NodePhase) []node.Member {
	return slices.DeleteFunc(slices.Clone(d.Members), func(m node.Member) bool {
		return !d.Vacates(m) || len(phases) > 0 && !slices.Contains(phases, m.Record.Phase) || !d.from.has(m.Node)
	})
}

// enroll gives a record to each node that the work must leave, and takes back the deletions that a reversal has overtaken.
func (d *decider) enroll() bool {
	deleted := false
	for _, m := range d.Members {
		deleted = deleted || d.Vacates(m) && m.Record.Disrupted
		if m.Record.Phase == v1alpha1.NodeRemoving && d.to.has(m.Node) {
			d.enter(m, v1alpha1.NodePending, node.Wait{})
		}
	}
	if d.from == nil {
		return len(d.Moves) > 0
	}
	unknown := false
	for _, n := range d.NodesIn(d.from.Name) {
		state := d.Fleet.States[n.Name]
		if record := state.Progress(d.UID); record != nil && record.NodeUID == n.UID || !d.from.has(n) {
			continue
		}
		if unknown = true; state != nil {
			d.Moves = append(d.Moves, node.Move{Next: d.Enroll(n, d.Ending(), d.Now)})
		}
		// A cloud that replaces deleted machines would do so for ever.
		d.record.KeepsSize = d.record.KeepsSize || deleted
	}
	return unknown || len(d.Moves) > 0
}

// target is the size that keeps the two pools together one step above the pool's own.
func (d *decider) target() int {
	size, step := int(d.record.Size), int(d.record.Surge)
	if d.from == nil || d.record.KeepsSize {
		return size
	}
	return min(size, max(step, size+step-len(d.leavers())))
}

// grow leaves the autoscaler free to add more, since a move can take days.
func (d *decider) grow() bool {
	target, to := d.target(), d.to
	change, bounds := provider.Change{}, d.boundsFrom(to, target)
	switch {
	case to.Bounds == nil && to.Size < target:
		change.Size = &target
	case bounds != nil && (to.Size < target && to.Bounds.Min < target || to.Bounds.Max < int(d.record.Original.Autoscaler.Max)) && d.from != nil:
		change.Bounds = bounds
	case to.Unfinished && len(to.Machines) < min(to.Size, target):
		// The same settings again make up what a failure left out.
	default:
		return d.awaitFirstNodes()
	}
	d.update(to, change)
	// A reversal must not wait for room that only its own deletions can make.
	return d.Write != nil || !d.Ending() || d.from == nil
}

func (d *decider) working() (count int, trouble node.Wait) {
	for _, n := range d.NodesIn(d.to.Name) {
		if wait := node.NewNodeWait(n); wait == (node.Wait{}) {
			count++
		} else {
			trouble = wait
		}
	}
	return count, cmp.Or(trouble, node.Wait{Reason: v1alpha1.ReasonSurge, Message: "waiting for new nodes to join pool " + d.to.Name})
}

func (d *decider) awaitFirstNodes() bool {
	if d.record.SurgeReady || d.Ending() {
		return false
	}
	count, trouble := d.working()
	if d.record.SurgeReady = count >= int(d.record.Surge); d.record.SurgeReady {
		return false
	}
	if d.Wait = trouble; d.Now.Sub(d.record.ChangeTime.Time) >= d.NodeTimeout() {
		d.fail(v1alpha1.ReasonNodesFailed, "the first nodes of the new pool did not come up in %s: %s", phrase.Duration(d.NodeTimeout()), trouble.Message)
	}
	return true
}

// retire deletes the pool that the work has left, and ends the walk once it is gone.
func (d *decider) retire() bool {
	if d.from == nil {
		d.finish()
		return true
	}
	empty := d.leavers(v1alpha1.NodeDone, v1alpha1.NodeRemoving)
	if len(empty) < len(d.leavers()) || d.to.Size < int(d.record.Size) && !d.Ending() {
		if !d.Ending() {
			d.state.Phase, d.state.SoakStartTime = v1alpha1.BlueGreenMoving, nil
		}
		return d.retryStuck()
	}
	if !d.Ending() && d.state.Phase != v1alpha1.BlueGreenDeleting {
		if d.Wait = d.soak(); d.Wait == (node.Wait{}) && !d.resting(v1alpha1.OperationDeletePool) {
			d.state.Phase = v1alpha1.BlueGreenDeleting
		}
		return true
	}
	d.write(Write{Kind: v1alpha1.OperationDeletePool, Pool: d.from.Name, Nodes: empty})
	return true
}

// retryStuck sees to the nodes that could not be emptied, once nothing else is left to do.
func (d *decider) retryStuck() bool {
	stuck := d.leavers(v1alpha1.NodeFailed)
	if len(stuck) == 0 || d.Unfinished() > 0 {
		return false
	}
	cause := fmt.Sprintf("node %s could not be emptied (%s)", stuck[0].Node.Name, stuck[0].Record.Message)
	if d.Ending() {
		if d.restoreBounds() {
			d.release(fmt.Sprintf("%s, so pool %s is left: drain and delete it yourself", cause, d.from.Name))
		}
		return true
	}
	d.Wait = node.Wait{Reason: v1alpha1.ReasonRetryAtEnd, Message: fmt.Sprintf("%s: it is tried again every %s, or cancel to move back", cause, phrase.Duration(d.RetryInterval()))}
	for _, m := range stuck {
		if d.Now.Sub(m.Record.Since.Time) >= d.RetryInterval() {
			d.enter(m, v1alpha1.NodePending, node.Wait{Reason: m.Record.Reason, Message: m.Record.Message})
		}
	}
	return len(d.Moves) > 0
}

// soak returns why the old pool is still kept, or the zero Wait.
func (d *decider) soak() node.Wait {
	count, trouble := d.working()
	if count >= int(d.record.Size) && d.state.SoakStartTime == nil {
		d.state.Phase, d.state.SoakStartTime = v1alpha1.BlueGreenSoaking, new(metav1.NewTime(d.Now).Rfc3339Copy())
	}
	if d.state.SoakStartTime == nil {
		return trouble
	}
	settings := cmp.Or(d.Spec.Strategy.BlueGreen, &v1alpha1.BlueGreen{})
	end := d.state.SoakStartTime.Add(settings.FinalSoak.Or(v1alpha1.DefaultFinalSoak))
	var until string
	switch ailing := d.ailingPod(); {
	case d.Annotations[v1alpha1.DeleteOldPoolAnnotation] == string(d.UID):
		return node.Wait{}
	case settings.KeepOldPool:
	case d.Now.Before(end):
		until = " until " + end.UTC().Format(time.RFC3339)
	case count < int(d.record.Size):
		until = " while " + trouble.Message
	case ailing != nil:
		until = fmt.Sprintf(" while pod %s is not Ready", ailing.Key)
	case d.AwaitedWorkloads() != node.Wait{}:
		until = " while " + d.AwaitedWorkloads().Message
	default:
		return node.Wait{}
	}
	return node.Wait{Reason: v1alpha1.ReasonFinalSoak, Message: fmt.Sprintf(
		"the work runs on %s, and the old pool %s is kept%s: approve deletes it now, cancel moves back", d.to.Name, d.from.Name, until)}
}

// ailingPod returns a pod that is not Ready on the new pool, and is old enough or was moved there by the rollout.
func (d *decider) ailingPod() *cluster.Pod {
	for _, n := range d.NodesIn(d.to.Name) {
		for _, p := range n.Pods {
			settled := d.Now.Sub(p.Created) >= startTime || !p.Created.After(d.state.SoakStartTime.Time)
			if settled && !p.Ready && !p.Finished() && !p.Terminating() && !p.Daemon() {
				return p
			}
		}
	}
	return nil
}

// shrink makes room for the next step.
func (d *decider) shrink() bool {
	if d.deleteEmpty() {
		return true
	}
	if count, trouble := d.working(); count < d.target() && d.InFlight() == 0 {
		d.Wait = cmp.Or(d.Wait, trouble)
	}
	return true
}

// deleteEmpty deletes empty machines, but for a last step's worth. It reports whether some are ready to go.
func (d *decider) deleteEmpty() bool {
	spare := len(d.leavers()) - int(d.record.Surge)
	if doomed := d.leavers(v1alpha1.NodeRemoving); len(doomed) > 0 {
		d.write(Write{Kind: v1alpha1.OperationDeleteMachines, Pool: d.from.Name, Nodes: doomed})
		return true
	}
	// Until the canary has passed, its old machine is the quickest way back.
	if !d.record.KeepsSize && (d.CanaryPassed() || d.CanariesWanted() > 0) {
		empty := d.leavers(v1alpha1.NodeDone)
		for _, m := range empty[:max(0, min(spare, len(empty)))] {
			record := *m.Record
			record.Phase, record.Since, record.Disrupted = v1alpha1.NodeRemoving, metav1.NewMicroTime(d.Now), true
			d.Moves = append(d.Moves, node.Move{Member: m, Next: d.With(m, record), Emptied: true})
		}
	}
	return false
}

func (d *decider) finish() {
	gone := d.record.InCloud()
	if d.Ending() {
		gone = d.state.NewPool
	}
	if retry := d.record.Retry; retry != nil && retry.Operation == v1alpha1.OperationCreatePool && d.resting(retry.Operation) && retry.Reason == string(provider.OutcomeUnknown) {
		// The new pool may yet appear.
		return
	}
	// Nodes outlive their machines for a moment, and the next rollout must not take them for the pool.
	if d.state.Created && len(d.NodesIn(gone)) > 0 && d.Now.Sub(d.record.ChangeTime.Time) < d.NodeTimeout() {
		d.Wait = node.Wait{Reason: v1alpha1.ReasonProgressing, Message: "waiting for the nodes of pool " + gone + " to leave"}
		return
	}
	if !d.restoreBounds() {
		return
	}
	if d.release(""); !d.Ending() {
		d.Outcome = node.Success(fmt.Sprintf("pool %s runs %s, and is now %s in Azure", d.record.Name, d.record.Image, d.to.Name))
	}
}
