package drain

import (
	"fmt"
	"slices"
	"time"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
)

// A cordon does not keep away a pod that tolerates it, or one that is created with its node's name. Such pods
// are evicted last, and once. Replacements that land on the node again go down with it, within their PDBs.

// passesCordon reports whether the pod's replacement may land on the node again. Times are stored to the second.
func passesCordon(p *cluster.Pod, record *v1alpha1.NodeProgress) bool {
	return p.ToleratesCordon() || record.StartTime != nil && !p.Created.Before(record.StartTime.Truncate(time.Second))
}

func returned(p *cluster.Pod, record *v1alpha1.NodeProgress) bool {
	return len(record.LastPods) > 0 && passesCordon(p, record) && !slices.Contains(record.LastPods, p.UID)
}

// MarkGoingDown takes in a node that is to go down. Its returned pods count as down once it has no other pod to evict.
func (l *Ledger) MarkGoingDown(n *cluster.Node, record *v1alpha1.NodeProgress) {
	if len(record.LastPods) == 0 {
		return
	}
	var pods []*cluster.Pod
	for _, p := range n.Pods {
		switch {
		case p.Static || p.Daemon() || p.Terminating() || p.Finished():
		case !returned(p, record) && !record.Disrupted:
			return
		case p.Ready:
			pods = append(pods, p)
		}
	}
	for _, p := range pods {
		l.doomed[p] = !record.Disrupted
	}
}

// lessDoomed returns a PodDisruptionBudget as it will be once its doomed pods are down.
func (l *Ledger) lessDoomed(b *cluster.PDB) *cluster.PDB {
	if b == nil || len(l.doomed) == 0 {
		return b
	}
	if known := l.pdbs[b.ID()]; known != nil {
		return known
	}
	less := *b
	less.Healthy = 0
	for p := range b.Pods() {
		if _, doomed := l.doomed[p]; doomed {
			less.Doomed++
		} else if p.Healthy() {
			less.Healthy++
		}
	}
	if less.Doomed > 0 {
		less.Allowed = max(min(b.Allowed, less.Healthy-b.Desired), 0)
		b = &less
	}
	l.pdbs[b.ID()] = b
	return b
}

// returnedWait says which PDB does not let the node go down with the pods that have returned to it, or is zero.
// Of several such nodes, the first by name has the allowance.
func (l *Ledger) returnedWait(n *cluster.Node) Wait {
	for _, p := range n.Pods {
		b := l.Charged(p)
		if _, doomed := l.doomed[p]; !doomed || b == nil {
			continue
		}
		healthy := b.Healthy
		for other, undecided := range l.doomed {
			if undecided && other.Node > n.Name && l.Charged(other) == b {
				healthy++
			}
		}
		if healthy < b.Desired {
			wayOut := "bring its other pods up, or loosen its disruption budget"
			if b.Implicit {
				wayOut = ImplicitWayOut
			}
			return Wait{v1alpha1.ReasonDisruptionBudget, fmt.Sprintf(
				"pod %s has landed on the cordoned node, and %s does not let it go down with it: %s", p.Key, b.Title(), wayOut)}
		}
	}
	return Wait{}
}
