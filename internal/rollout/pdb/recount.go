package pdb

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodemolt/nodemolt/internal/cluster"
)

// Count is the state of a PDB, and how far it can be trusted.
type Count struct {
	cluster.PDBStatus
	// Unseen is an owner whose replicas the snapshot does not contain. Its pods stand in for them, so
	// the count is a guess.
	Unseen cluster.Owner
}

// Uncounted reports whether the PDB's status is out of date or was never written.
func Uncounted(b *cluster.PDB) bool {
	return b.Stale || b.Expected == 0 && b.Desired == 0 && b.Healthy == 0 && b.Allowed == 0 && b.SyncFailure == ""
}

// ByReplicas reports whether the PDB is measured against its owners' replicas, and not against a number.
func ByReplicas(b *cluster.PDB) bool {
	return b.MaxUnavailable != nil || b.MinAvailable != nil && b.MinAvailable.Type == intstr.String
}

// Recount works a PDB's status out from pods and owners, as the disruption controller does.
func Recount(s *cluster.Snapshot, b *cluster.PDB) Count {
	var c Count
	pods := 0
	for p := range b.Pods() {
		pods++
		if _, evicted := b.Disrupted[p.Name]; p.Healthy() && !evicted {
			c.Healthy++
		}
	}
	var err error
	switch {
	case b.MaxUnavailable != nil:
		c.countReplicas(s, b)
		var spare int
		spare, err = intstr.GetScaledValueFromIntOrPercent(b.MaxUnavailable, c.Expected, true)
		c.Desired = max(c.Expected-spare, 0)
	case ByReplicas(b):
		c.countReplicas(s, b)
		c.Desired, err = intstr.GetScaledValueFromIntOrPercent(b.MinAvailable, c.Expected, true)
	case b.MinAvailable != nil:
		c.Expected, c.Desired = pods, b.MinAvailable.IntValue()
	}
	if err != nil {
		c.SyncFailure = err.Error()
	}
	if c.SyncFailure != "" {
		// The controller then leaves the other counters as they were.
		return Count{PDBStatus: cluster.PDBStatus{Expected: b.Expected, Desired: b.Desired, Healthy: b.Healthy, SyncFailure: c.SyncFailure}}
	}
	if c.Expected > 0 {
		c.Allowed = max(c.Healthy-c.Desired, 0)
	}
	return c
}

// countReplicas counts each owner once and in full, however few of its pods the PDB selects.
func (c *Count) countReplicas(s *cluster.Snapshot, b *cluster.PDB) {
	counted := map[cluster.Owner]bool{}
	for p := range b.Pods() {
		if p.Owner.Kind == "" {
			continue
		}
		owner, replicas, found := scaleOf(s, p)
		switch {
		case found:
			if !counted[owner] {
				c.Expected, counted[owner] = c.Expected+replicas, true
			}
		case mayScale(s, owner):
			if !p.Finished() && !p.Terminating() {
				c.Expected++
			}
			if c.Unseen.Kind == "" || owner.Compare(c.Unseen.Key) < 0 {
				c.Unseen = owner
			}
		default:
			if why := fmt.Sprintf("%s has no replica count", owner); c.SyncFailure == "" || why < c.SyncFailure {
				c.SyncFailure = why
			}
		}
	}
}

// scaleOf returns the owner whose replicas count for a pod, even if they are not to be found.
func scaleOf(s *cluster.Snapshot, p *cluster.Pod) (owner cluster.Owner, replicas int, found bool) {
	if p.Owner.Kind == string(cluster.DaemonSets) {
		return p.Owner, 0, false
	}
	w, found := s.Workloads[p.Owner]
	parent := w.Owner
	if _, gap := s.Gaps[cluster.ReplicaSets]; gap && !found {
		parent = p.Workload
	}
	if p.Owner.Kind == string(cluster.ReplicaSets) && parent.Kind == string(cluster.Deployments) {
		deployment, exists := s.Workloads[parent]
		if _, gap := s.Gaps[cluster.Deployments]; exists || gap {
			return parent, deployment.Replicas, exists
		}
	}
	return p.Owner, w.Replicas, found
}

// mayScale reports whether an owner that the snapshot does not contain may have replicas all the same.
func mayScale(s *cluster.Snapshot, owner cluster.Owner) bool {
	switch kind := cluster.Kind(owner.Kind); kind {
	case cluster.Deployments, cluster.ReplicaSets, cluster.StatefulSets:
		_, gap := s.Gaps[kind]
		return gap
	case cluster.DaemonSets, cluster.Nodes, "Job":
		return false
	}
	return true
}
