package forecast

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/rollout/cordon"
	"github.com/nodemolt/nodemolt/internal/rollout/node"
	"github.com/nodemolt/nodemolt/internal/rollout/order"
)

// newController readies a copy of the cluster in which r is the only rollout, has started, and has an agent on each node.
func newController(original *cluster.Snapshot, r *v1alpha1.NodeRollout, opts Options) (*controller, error) {
	if r.Status.Outcome != nil {
		return nil, fmt.Errorf("rollout %s has ended, so there is nothing to forecast: see nodemolt status %[1]s", r.Name)
	}
	r = r.DeepCopy()
	r.Status.Pause = nil
	r.Name, r.UID, r.Spec.Suspend = cmp.Or(r.Name, "plan"), cmp.Or(r.UID, "plan"), false
	reimages := r.Spec.Reimages()
	if reimages {
		r.Spec.Action, r.Spec.Image, r.Status, r.UID = v1alpha1.ActionRestart, "", v1alpha1.NodeRolloutStatus{}, "plan"
	}
	if r.Spec.Action == v1alpha1.ActionUpgradeImage && !r.CloudDrains() {
		r.Spec, r.Status, r.UID = r.Spec.AsReplace(), v1alpha1.NodeRolloutStatus{}, "plan"
	}
	if r.Spec.Action == v1alpha1.ActionUpgradeImage {
		// AKS works in much this way, but has no canary, and keeps no record that could be resumed.
		r.Spec.Action, r.Spec.Strategy.Canary, r.Status, r.UID = v1alpha1.ActionRestart, new(int32(0)), v1alpha1.NodeRolloutStatus{}, "plan"
	}
	if r.Spec.Action == v1alpha1.ActionPatch {
		if !r.Spec.Reboots() {
			return nil, errors.New("a patch that reboots nothing drains nothing, so there is nothing to forecast")
		}
		// Only its install tells whether a node needs a reboot, so each is taken to.
		r.Spec.Action = v1alpha1.ActionRestart
	}
	if r.Spec.Action == v1alpha1.ActionDrain && r.Spec.Strategy.Surges() {
		return nil, errors.New("a drain adds no nodes: leave out --max-surge")
	}
	s := original.Clone()
	c := &controller{
		world: newWorld(s, opts), rollout: r, maxWork: workLimit, marked: map[string]cordon.Want{}, pools: map[string]*pool{},
		input: order.Input{ControllerNode: opts.ControllerNode, Headroom: maps.Clone(opts.Headroom)}, journal: newJournal(opts.Now),
	}
	// Copying the cluster, and later looking for obstacles, take their share of the time.
	c.work = len(s.Pods) * setupCost
	s.Rollouts = map[string]*v1alpha1.NodeRollout{r.Name: r}
	for _, n := range s.AllNodes() {
		c.assumeAgent(n)
		// A node that another rollout is restarting will be back.
		if holder := node.Holder(original, n); holder != nil && holder.RolloutUID != r.UID && holder.Phase == v1alpha1.NodeRebooting {
			c.reboot(n, c.rebootTime, func() {})
		}
	}
	run := node.Load(s, r)
	if run.Invalid != nil {
		return nil, run.Invalid
	}
	if !run.Started() {
		if err := c.enroll(run); err != nil {
			return nil, err
		}
	}
	run = c.load()
	if err := c.openPools(run); err != nil {
		return nil, err
	}
	c.input.Run, c.input.Now = run, c.now
	c.input.Deferred, c.bounds = order.Obstacles(c.input, false), c.boundsOf(run)
	for _, m := range run.Members {
		if m.Record.Phase != v1alpha1.NodePending {
			c.pickUp(m)
		} else if reimages && m.Record.ControlPlane && !r.Spec.AllowDataLoss {
			// The simulation takes a reimage for a restart, which loses nothing.
			c.input.Deferred[m.State.Name] = node.ControlPlaneLoss()
		}
	}
	return c, nil
}

func (c *controller) assumeAgent(n *cluster.Node) {
	state := c.States[n.Name].DeepCopy()
	if state == nil {
		state = &v1alpha1.NodeState{ObjectMeta: metav1.ObjectMeta{Name: n.Name}}
	}
	state.Status.BootID, state.Status.ProbeTime = cmp.Or(state.Status.BootID, n.BootID, "boot"), state.Spec.ProbeTime
	if record := state.Progress(c.rollout.UID); record != nil && record.Phase == v1alpha1.NodePatching {
		record.Phase, record.Canary = v1alpha1.NodePending, false
	}
	c.States[n.Name] = state
}

func (c *controller) enroll(run *node.Run) error {
	nodes, err := c.Select(c.rollout.Spec.Target)
	if err != nil {
		return err
	}
	for _, n := range nodes {
		// A node that is older than the rollout is never taken for one that it added.
		if !n.Created.Before(c.now) {
			n.Created = c.now.Add(-1)
		}
		state := run.Enroll(n, false, c.now)
		state.Status.ProbeTime, c.States[n.Name] = state.Spec.ProbeTime, state
	}
	status := &c.rollout.Status
	status.Phase, status.StartTime, status.Nodes.Total = v1alpha1.RolloutRunning, new(metav1.NewTime(c.now)), int32(len(nodes))
	return nil
}

// pickUp goes on with a node that the real rollout has begun.
func (c *controller) pickUp(m node.Member) {
	switch phase := m.Record.Phase; {
	case phase == v1alpha1.NodeDone:
		if c.doneBefore++; m.Record.Canary {
			c.wakeAfterSoak(m.Record.Since.Time)
		}
	case phase == v1alpha1.NodeFailed:
		c.note(m, m.Record, c.now)
	case phase.InFlight() && m.Node != nil:
		begun := *m.Record
		begun.Phase = v1alpha1.NodeDraining
		c.note(m, &begun, c.now)
		c.entered(m, m.Record)
	}
}

// pool is the cloud's side of a pool that the rollout grows or renews.
type pool struct {
	// owed counts the replacements that are not yet ordered.
	owed int
}

func (c *controller) openPools(run *node.Run) error {
	if !c.rollout.Spec.ChangesPools() {
		return nil
	}
	members, sizes := map[string][]*cluster.Node{}, map[string]int{}
	for _, m := range run.Members {
		if run.Due(m) || m.Node != nil && m.Record.Phase.InFlight() {
			members[m.Node.Pool] = append(members[m.Node.Pool], m.Node)
		}
	}
	if nodes := members[""]; len(nodes) > 0 {
		return fmt.Errorf("node %s is in no pool, so no node can be added for it: name the pool label with --pool-label", nodes[0].Name)
	}
	for _, n := range c.AllNodes() {
		if n.InPoolSize() {
			sizes[n.Pool]++
		}
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		nodes := members[name]
		if node.PoolStatus(c.rollout, name) == nil {
			surge := int32(min(c.rollout.Spec.Strategy.Surge(sizes[name]), len(nodes)))
			c.rollout.Status.Pools = append(c.rollout.Status.Pools, v1alpha1.PoolStatus{Name: name, Size: int32(sizes[name]), Surge: surge, Added: surge})
		}
		status, p := node.PoolStatus(c.rollout, name), &pool{}
		c.pools[name] = p
		missing := int(status.Size+status.Surge) - sizes[name]
		if c.rollout.Spec.Action == v1alpha1.ActionReplace {
			p.owed = int(status.Size) - sizes[name] + len(nodes)
			missing = min(missing, p.owed)
		}
		status.SurgeReady = status.SurgeReady || missing <= 0
		for i := range missing {
			c.orderFor(p, nodes[i%len(nodes)], func() { node.PoolStatus(c.rollout, name).SurgeReady = true })
		}
	}
	return nil
}

func (c *controller) orderFor(p *pool, like *cluster.Node, joined func()) {
	p.owed--
	c.order(like, func(n *cluster.Node) {
		c.assumeAgent(n)
		c.wakeAfterSoak(c.now)
		joined()
	})
}

// autoscale adds a node like the last that started with too little room, while new pods wait for one.
func (c *controller) autoscale() {
	like := c.cramped
	if like == nil || c.scaling || c.input.Headroom[like.Pool] == 0 || c.stranded() == 0 {
		return
	}
	c.input.Headroom[like.Pool]--
	c.scaling = true
	c.order(like, func(n *cluster.Node) {
		c.assumeAgent(n)
		c.scaling = false
	})
}

func (c *controller) awaitsSurge() bool {
	return slices.ContainsFunc(c.rollout.Status.Pools, func(p v1alpha1.PoolStatus) bool { return c.pools[p.Name] != nil && p.Surge > 0 && !p.SurgeReady })
}

// retire deletes an empty node's machine, and orders the next unless the surge already stands in for it.
func (c *controller) retire(m node.Member) {
	if p := c.pools[m.Node.Pool]; p != nil && p.owed > 0 {
		c.orderFor(p, m.Node, func() {})
	}
	c.removeNode(m.Node)
}

// enrollSurplus makes the nodes that a restart added due for removal.
func (c *controller) enrollSurplus(run *node.Run) {
	if c.rollout.Spec.Action != v1alpha1.ActionRestart {
		return
	}
	for _, status := range c.rollout.Status.Pools {
		added := run.NewNodes(status.Name)
		for _, n := range added[:min(len(added), int(status.Surge))] {
			c.States[n.Name] = run.Enroll(n, true, c.now)
		}
	}
}
