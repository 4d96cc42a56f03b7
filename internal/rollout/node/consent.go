package node

import (
	"fmt"
	"time"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/rollout/action"
	"github.com/nodemolt/nodemolt/internal/rollout/pdb"
)

// The checks whose settings are consent to a loss. Skipping pre-flight is none.
const (
	BarePodCheck   = "bare-pod"
	LocalDataCheck = "local-data"
)

// DataLossWait says what of a pod the node's turn would destroy without consent, or is the zero Wait.
func (r *Run) DataLossWait(m Member, p *cluster.Pod, now time.Time) Wait {
	settings, subject := &r.Spec.Preflight, Subject(p)
	waived := func(check string) bool {
		return settings.Waives(check, v1alpha1.ObjectRef{Kind: subject.Kind, Namespace: subject.Namespace, Name: subject.Name}, now)
	}
	if p.Bare() && r.Rules.Role(p).Moves() && LostIfEvicted(r.Cluster, p) && !waived(BarePodCheck) {
		if mode := settings.Checks[BarePodCheck]; mode != v1alpha1.CheckWarn && mode != v1alpha1.CheckIgnore {
			return Wait{Reason: v1alpha1.ReasonDataLoss, Message: fmt.Sprintf(
				"pod %s has no controller and would be lost: delete it, annotate it %s=true, or set the check %s to Warn", p.Key, cluster.SafeToEvict, BarePodCheck)}
		}
	}
	// A surge node has only what its pods brought or made during the rollout.
	wipes := r.Action.Deletes() && !m.Record.Surplus || r.Action.Then == action.Reimage
	if p.HostData != "" && wipes && !p.Finished() && !r.Spec.AllowDataLoss && !waived(LocalDataCheck) {
		return Wait{Reason: v1alpha1.ReasonDataLoss, Message: fmt.Sprintf(
			"what pod %s keeps in the host path %s would be lost: move it, or set allowDataLoss", p.Key, p.HostData)}
	}
	return Wait{}
}

// LostIfEvicted reports whether nothing would replace a pod, and its owner has not said that it may go.
func LostIfEvicted(s *cluster.Snapshot, p *cluster.Pod) bool {
	return p.Bare() && !p.SafeToEvict && !pdb.ExpectedRelease(s, p)
}

// Subject returns what findings and waivers name for a pod: its workload, or else the pod itself.
func Subject(p *cluster.Pod) cluster.Owner {
	if p.Workload.Kind == "" || p.Static {
		return cluster.Owner{Kind: string(cluster.Pods), Key: p.Key}
	}
	return p.Workload
}
