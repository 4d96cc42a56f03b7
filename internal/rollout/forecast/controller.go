package forecast

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/rollout/cordon"
	"github.com/nodemolt/nodemolt/internal/rollout/drain"
	"github.com/nodemolt/nodemolt/internal/rollout/node"
	"github.com/nodemolt/nodemolt/internal/rollout/order"
	"github.com/nodemolt/nodemolt/internal/rollout/pdb"
)

// controller carries a rollout out in a world. Every decision is the real controller's; only the acts are simulated.
type controller struct {
	*world
	rollout *v1alpha1.NodeRollout
	input   order.Input
	maxWork int
	marked  map[string]cordon.Want
	pools   map[string]*pool
	// cramped is what the autoscaler makes more of, and scaling is set while it does.
	cramped *cluster.Node
	scaling bool
	journal
	// observe, if set, sees each state before it is stored.
	observe func(node.Member, *v1alpha1.NodeProgress)
}

// run goes on until the rollout ends or is stuck, and reports whether that was within the work limit.
func (c *controller) run() bool {
	// With nothing under way, only a timeout can change anything, and none is longer than this.
	const idleSteps = 12
	patience := c.load().Rules.Patience()
	for idle := 0; idle <= idleSteps; {
		before := c.now
		if c.pass() {
			return true
		}
		if c.work > c.maxWork {
			return false
		}
		if idle++; c.changed.Equal(before) {
			idle = 0
		}
		if c.advance() {
			idle = 0
		} else {
			c.now = c.now.Add(patience/10 + time.Second)
		}
		c.spend(c.now.Sub(before))
	}
	return true
}

// pass does all that can be done at this moment, and reports whether the rollout is over.
func (c *controller) pass() bool {
	run := c.settle()
	if run.Ending() && run.Unfinished() == 0 {
		return true
	}
	if c.awaitsSurge() {
		c.waits = nil
		return false
	}
	next := c.start(run)
	for len(next.Start) > 0 && c.work <= c.maxWork {
		run = c.settle()
		next = c.start(run)
	}
	for _, move := range run.NoteAhead(next.Ahead, c.now) {
		c.store(move.Member, move.Next)
	}
	for _, e := range drain.Allot(next.Ahead, nil) {
		if c.evict(e.Pod) {
			c.movedAhead++
		}
	}
	c.schedule()
	c.autoscale()
	c.canaryPassed = run.CanaryPassed()
	return false
}

func (c *controller) load() *node.Run {
	run := node.Load(c.Snapshot, c.rollout)
	run.Rules.Now = c.now
	return run
}

func (c *controller) start(run *node.Run) order.Plan {
	c.input.Run, c.input.Now = run, c.now
	next := order.Next(c.input)
	c.work += len(c.Nodes)*nodeCost + next.Weighed*weighCost
	c.waits = next.Waits
	for _, start := range next.Start {
		c.store(start.Member, run.Start(start.Member, start.Canary, start.Alone, c.now))
		if start.Alone {
			c.cramped = start.Node
		}
	}
	return next
}

// settle advances the nodes in flight until they all wait.
func (c *controller) settle() *node.Run {
	for {
		run := c.load()
		c.work += len(c.Nodes) * nodeCost
		changed := c.mark()
		moves := run.Advance(nil, c.now)
		c.flying = len(moves)
		for _, move := range moves {
			if c.work += podCost + len(move.Record.Moved)*noteCost; move.Next != nil {
				c.store(move.Member, move.Next)
				changed = true
			} else if move.Wait.Reason == v1alpha1.ReasonPodMustFinish {
				changed = c.finishPods(run, move.Node) || changed
			}
		}
		if !changed && !c.judge(run) {
			c.evictFor(moves)
			c.schedule()
			return c.load()
		}
	}
}

// judge passes the canary and ends the rollout when their times have come, and reports whether it did either.
func (c *controller) judge(run *node.Run) bool {
	status := &c.rollout.Status
	if run.Ending() {
		return false
	}
	if status.Outcome = run.Decide(c.now); status.Outcome != nil {
		c.end = c.now
		c.enrollSurplus(run)
		return true
	}
	if run.CanaryPassed() {
		return false
	}
	passed, _ := run.Soaked(c.now)
	if passed {
		status.CanaryPassedTime = new(metav1.NewTime(c.now))
	} else if soaking, _ := run.Soaked(c.now.Add(c.rollout.Spec.Strategy.Soak.Or(v1alpha1.DefaultSoak))); soaking {
		// The soak begins anew when a pod that the canary moved turns Ready.
		c.wakeAfterSoak(c.now)
	}
	return passed
}

func (c *controller) evictFor(moves []node.Move) {
	evictions := order.EvictionOrder(moves)
	for _, e := range drain.Allot(evictions, nil) {
		c.evict(e.Pod)
	}
	for _, e := range evictions {
		if b := pdb.Charged(e.Pod); !e.Terminating() && e.Forced {
			c.forced++
			c.delete(e.Pod)
		} else if b != nil && pdb.Width(b) == 0 && pdb.ExpectedRelease(c.Snapshot, e.Pod) {
			c.released++
			c.delete(e.Pod)
		}
	}
}

// finishPods ends the pods that a node waits for. When they really would is not known, unless their protection has an end.
func (c *controller) finishPods(run *node.Run, n *cluster.Node) (changed bool) {
	for _, p := range slices.Clone(n.Pods) {
		if run.Rules.Role(p) != drain.MustFinish {
			continue
		}
		if end, known := p.ShieldEnd(); known && end.After(c.now) {
			c.wakeAt(end)
			continue
		}
		if c.waitedFor, changed = c.waitedFor+1, true; p.Daemon() {
			// Its annotation is taken off.
			shape := *p.Shape
			shape.DoNotDisrupt = false
			released := *p
			released.Shape = &shape
			c.PutPod(released, p.Labels())
		} else {
			c.finish(p)
		}
	}
	return changed
}

// store keeps a node's new state, and sets its agent or the cloud to work on it.
func (c *controller) store(m node.Member, state *v1alpha1.NodeState) {
	record := state.Progress(c.rollout.UID)
	if c.observe != nil {
		c.observe(m, record)
	}
	state.Status.ProbeTime = state.Spec.ProbeTime
	c.States[state.Name], c.changed = state, c.now
	if record.Phase != m.Record.Phase {
		c.entered(m, record)
	}
}

func (c *controller) entered(m node.Member, record *v1alpha1.NodeProgress) {
	c.note(m, record, c.now)
	switch record.Phase {
	case v1alpha1.NodeRebooting:
		c.reboot(m.Node, c.rebootTime-c.now.Sub(record.Since.Time), func() { c.States[m.Node.Name].Status.BootID += "+" })
		if timeout := c.rollout.Spec.Strategy.NodeTimeout.Limit(v1alpha1.DefaultNodeTimeout); timeout < c.rebootTime {
			c.after(timeout-c.now.Sub(record.Since.Time), func() {})
		}
	case v1alpha1.NodeRemoving:
		c.retire(m)
	case v1alpha1.NodeDone:
		if record.Canary {
			c.wakeAfterSoak(record.Since.Time)
		}
	}
}

func (c *controller) wakeAfterSoak(from time.Time) {
	if c.rollout.Status.CanaryPassedTime == nil {
		c.after(from.Add(c.rollout.Spec.Strategy.Soak.Or(v1alpha1.DefaultSoak)).Sub(c.now), func() {})
	}
}

// mark gives the nodes their marks, and reports whether any changed.
func (c *controller) mark() bool {
	wants, changed := node.Marks(c.Snapshot), false
	for _, n := range c.AllNodes() {
		if last, known := c.marked[n.Name]; known && last == wants[n.Name] {
			continue
		}
		c.marked[n.Name] = wants[n.Name]
		patch := cordon.Patch(n, wants[n.Name], c.now)
		if patch != nil {
			apply(n, patch)
			changed, c.roomChanged = true, true
			c.work += podCost
		}
		if left, err := time.Parse(time.RFC3339Nano, n.Annotations[v1alpha1.LoadBalancerAnnotation]); err == nil {
			if rest := left.Add(c.rollout.Spec.Drain.LoadBalancerDelay.Or(v1alpha1.DefaultLoadBalancerDelay)).Sub(c.now); rest > 0 {
				c.after(rest, func() {})
			}
		}
	}
	return changed
}

// apply does what the API server would with a patch of marks.
func apply(n *cluster.Node, patch []byte) {
	var p struct {
		Metadata struct{ Labels, Annotations map[string]*string }
		Spec     struct {
			Unschedulable *bool
			Taints        []corev1.Taint
		}
	}
	var present struct{ Spec map[string]json.RawMessage }
	if json.Unmarshal(patch, &p) != nil || json.Unmarshal(patch, &present) != nil {
		panic("the patch of marks is not valid: " + string(patch))
	}
	n.Labels, n.Annotations = merged(n.Labels, p.Metadata.Labels), merged(n.Annotations, p.Metadata.Annotations)
	if _, set := present.Spec["unschedulable"]; set {
		n.Cordoned = p.Spec.Unschedulable != nil && *p.Spec.Unschedulable
	}
	if _, set := present.Spec["taints"]; set {
		n.Taints = p.Spec.Taints
	}
}

// merged leaves values alone, since the original snapshot shares it.
func merged(values map[string]string, patch map[string]*string) map[string]string {
	if len(patch) == 0 {
		return values
	}
	result := make(map[string]string, len(values)+len(patch))
	maps.Copy(result, values)
	for key, value := range patch {
		if delete(result, key); value != nil {
			result[key] = *value
		}
	}
	return result
}
