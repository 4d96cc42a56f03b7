package metrics

import (
	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
)

// Where a new node stands with the patches that it gets before it takes work.
const (
	newPatching  = "Patching"
	newHeld      = "Held"
	newUnpatched = "Unpatched"
)

// countNewNodes counts by pool, then by state.
func countNewNodes(s *cluster.Snapshot) map[string]map[string]int {
	counts := map[string]map[string]int{}
	for _, n := range s.AllNodes() {
		if state := newNodeState(n, s.States[n.Name]); state != "" {
			if counts[n.Pool] == nil {
				counts[n.Pool] = map[string]int{}
			}
			counts[n.Pool][state]++
		}
	}
	return counts
}

// newNodeState is empty for a node that never had the startup taint, or has its patches by now.
func newNodeState(n *cluster.Node, state *v1alpha1.NodeState) string {
	if state == nil || state.Spec.NewNode == nil || state.Spec.NewNode.NodeUID != n.UID {
		return ""
	}
	record, status := state.Spec.NewNode, state.Status
	installed := status.Patch != nil && status.Patch.Level != ""
	rebooted := status.BootTime != nil && status.BootTime.After(record.Since.Time)
	switch {
	case state.Starting() && record.Reason == "":
		return newPatching
	case state.Starting():
		return newHeld
	case record.Reason != "" && (!installed || status.RebootRequired && !rebooted):
		return newUnpatched
	}
	return ""
}

func writeNewNodes(g gauges, counts map[string]int) {
	for _, state := range []string{newPatching, newHeld, newUnpatched} {
		g.with("state", state).set("pool_new_nodes", "New nodes that are being patched, are kept tainted, or took pods unpatched.", float64(counts[state]))
	}
}
