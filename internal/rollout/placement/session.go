// Package placement says whether pods would fit on other nodes, by the rules of kube-scheduler's
// default filters. It is pure and deterministic.
//
// It does not model preemption. [Session.Unmodeled] names the pods that other filters apply to.
package placement

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodemolt/nodemolt/internal/cluster"
)

const nowhere = -1

// Session is a what-if laid over a snapshot, which it never changes. The snapshot must not change
// while the session is in use. A session is not safe for concurrent use.
type Session struct {
	snapshot *cluster.Snapshot
	// nodes contains the snapshot's nodes, of which there are existing, and then the added ones.
	nodes    []*cluster.Node
	existing int
	// models gives the node that each added one is like.
	models      []*cluster.Node
	byDRA       map[corev1.ResourceName]bool
	inlineDisks func() bool
	// daemonCopies gives the added nodes that run a pod of a DaemonSet's group.
	daemonCopies map[*cluster.Group][]int
	closed       map[string]bool
	moved        map[*cluster.Pod]spot
	// guests lists the pods that were placed on each node. Some may have moved on.
	guests map[int][]*cluster.Pod
	// trial lists the moves that Try will undo.
	trial []move

	// model is nil until it is needed.
	*model
}

// model is all that is worked out from the fields of a session, and kept current as pods move.
type model struct {
	positions   map[string]int
	every, open nodeSet
	taints      []tainted
	topologies  map[string]*topology
	supplies    map[corev1.ResourceName]*supply
	// changed lists the nodes whose room has changed for good.
	changed      []int
	scopes       map[uint64][]*scope
	openScopes   []*scope
	rules        map[kind]*rules
	groupTallies map[*cluster.Group][]*tally
	podTallies   map[*cluster.Pod][]*tally
	neighbors
	// leeway and attachments are nil until they are needed.
	attachments *attachments
	leeway      *leeway

	scratch []filter
	left    nodeSet
}

// spot is where a pod is. A pod that has been moved stands for its replacement, so it is not terminating.
type spot struct {
	node        int
	terminating bool
}

// New starts a session in which only the available nodes take pods.
func New(s *cluster.Snapshot) *Session {
	nodes := slices.Clip(s.AllNodes())
	return &Session{
		snapshot: s, nodes: nodes, existing: len(nodes), daemonCopies: map[*cluster.Group][]int{}, byDRA: map[corev1.ResourceName]bool{},
		closed: map[string]bool{}, moved: map[*cluster.Pod]spot{}, guests: map[int][]*cluster.Pod{},
		inlineDisks: sync.OnceValue(func() bool { return findInlineDisks(s) }),
	}
}

// Close stops a node from taking pods, as a cordon does.
func (x *Session) Close(n *cluster.Node) {
	x.closed[n.Name] = true
	if x.model != nil {
		x.setOpen(x.position(n.Name), false)
		x.leeway = nil
	}
}

// AddLike adds nodes like n that run only its DaemonSet pods, each with a host name of its own.
func (x *Session) AddLike(n *cluster.Node, count int) {
	for range count {
		twin := Twin(n, fmt.Sprintf("%s+%d", n.Name, len(x.nodes)))
		twin.Load = &cluster.Load{}
		for _, p := range n.Pods {
			if p.Daemon() && !p.Finished() && !p.Terminating() {
				daemon := *p
				daemon.Node = twin.Name
				twin.Pods = append(twin.Pods, &daemon)
				twin.Used.Add(p.Requests, 1)
				x.daemonCopies[p.Group] = append(x.daemonCopies[p.Group], len(x.nodes))
			}
		}
		x.nodes, x.models, x.model = append(x.nodes, &twin), append(x.models, n), nil
	}
}

// Twin returns a healthy new node of the same make as n, with no Load.
func Twin(n *cluster.Node, name string) cluster.Node {
	twin := cluster.Node{Name: name, Pool: n.Pool, Labels: map[string]string{}, Ready: true, Allocatable: n.Allocatable, KubeletVersion: n.KubeletVersion}
	twin.ControlPlane = n.ControlPlane
	maps.Copy(twin.Labels, n.Labels)
	twin.Labels[corev1.LabelHostname] = name
	for _, t := range n.Taints {
		if !incidental(t) {
			twin.Taints = append(twin.Taints, t)
		}
	}
	return twin
}

func (x *Session) build() {
	if x.model != nil {
		return
	}
	x.model = &model{
		every: x.newSet(), open: x.newSet(), topologies: map[string]*topology{}, supplies: map[corev1.ResourceName]*supply{},
		scopes: map[uint64][]*scope{}, rules: map[kind]*rules{}, groupTallies: map[*cluster.Group][]*tally{}, podTallies: map[*cluster.Pod][]*tally{},
		positions: make(map[string]int, len(x.nodes)),
		neighbors: neighbors{repellers: map[*cluster.Averse][]*repeller{}, repelled: map[*cluster.Group][]filter{}, ports: map[corev1.ContainerPort]filter{}},
	}
	for i, n := range x.nodes {
		x.positions[n.Name] = i
		x.every.put(i, true)
		x.open.put(i, n.Available() && !x.closed[n.Name])
	}
	x.indexTaints()
	for p, at := range x.moved {
		shiftRoom(x.demandsOf(&p.Requests, x.driversOf(p)), x.home(p).node, at.node)
	}
}

func (x *Session) newSet() nodeSet { return newNodeSet(len(x.nodes)) }

func (x *Session) position(name string) int {
	if at, known := x.positions[name]; known {
		return at
	}
	return nowhere
}

func (x *Session) setOpen(node int, open bool) {
	if node == nowhere {
		return
	}
	x.open.put(node, open)
	for _, s := range x.openScopes {
		s.include(node, open)
	}
}

// pods yields every pod that is on a node or waits for one, in a fixed order.
func (x *Session) pods(yield func(*cluster.Pod) bool) {
	for i := 0; i <= len(x.nodes); i++ {
		pods := x.snapshot.Unscheduled()
		if i < len(x.nodes) {
			pods = x.nodes[i].Pods
		}
		for _, p := range pods {
			if !yield(p) {
				return
			}
		}
	}
}

// home is where the snapshot has the pod.
func (x *Session) home(p *cluster.Pod) spot {
	if p.Finished() {
		return spot{node: nowhere}
	}
	return spot{x.position(p.Node), p.Terminating()}
}

func (x *Session) where(p *cluster.Pod) spot {
	if at, moved := x.moved[p]; moved {
		return at
	}
	return x.home(p)
}

func (x *Session) shift(p *cluster.Pod, r *rules, from, to spot) {
	shiftRoom(r.demands, from.node, to.node)
	for _, tallies := range [...][]*tally{x.groupTallies[p.Group], x.podTallies[p]} {
		for _, t := range tallies {
			t.record(from, -1)
			t.record(to, 1)
		}
	}
}

func shiftRoom(demands []*demand, from, to int) {
	for _, d := range demands {
		if from != nowhere {
			d.free[from] += d.amount
		}
		if to != nowhere {
			d.free[to] -= d.amount
		}
	}
}

// settle moves a pod for good.
func (x *Session) settle(p *cluster.Pod, node int) {
	r, from := x.rulesOf(p), x.where(p)
	x.shift(p, r, from, spot{node: node})
	x.moved[p], x.leeway = spot{node: node}, nil
	if from.node != nowhere {
		x.changed = append(x.changed, from.node)
	}
	if node != nowhere {
		x.changed = append(x.changed, node)
		x.guests[node] = append(x.guests[node], p)
	}
}
