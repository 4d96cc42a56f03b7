package cluster

import (
	"iter"

	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// PDB is a PodDisruptionBudget, or stands in for one. A snapshot's pointer stays valid while its selector stays the same.
type PDB struct {
	Key
	ResourceVersion              string
	Labels                       labels.Set
	Owner                        Owner
	Selector                     labels.Selector
	MinAvailable, MaxUnavailable *intstr.IntOrString
	// AlwaysAllow lets pods that are not Ready go at any time.
	AlwaysAllow bool
	PDBStatus
	// Implicit marks the PDB of a workload that has none. Its Owner is the workload.
	Implicit bool
	// Doomed counts the Ready pods that are about to go down with their nodes. The status leaves them out, but the API server does not.
	Doomed int

	// Groups contains the selected pods, in no fixed order.
	Groups []*Group
	anchor label
}

// PDBStatus is what the disruption controller last counted.
type PDBStatus struct {
	Expected, Desired, Healthy, Allowed int
	// Disrupted contains the pods that have been evicted and not yet seen to go.
	Disrupted map[string]metav1.Time
	// Stale means that the count predates the spec, or was never made.
	Stale bool
	// SyncFailure is why the controller could not count, if so.
	SyncFailure string
}

// ID names the PodDisruptionBudget, or the workload of an implicit budget.
func (b *PDB) ID() Owner {
	if b.Implicit {
		return b.Owner
	}
	return Owner{string(PDBs), b.Key}
}

// Title names the PDB in a sentence.
func (b *PDB) Title() string {
	if b.Implicit {
		return "the implicit budget of " + b.Owner.String()
	}
	return "PodDisruptionBudget " + b.String()
}

// Pods yields the selected pods, in no fixed order.
func (b *PDB) Pods() iter.Seq[*Pod] {
	return func(yield func(*Pod) bool) {
		for _, g := range b.Groups {
			for _, p := range g.Pods {
				if !yield(p) {
					return
				}
			}
		}
	}
}

func pdbOf(o *policyv1.PodDisruptionBudget) PDB {
	selector, err := metav1.LabelSelectorAsSelector(o.Spec.Selector)
	if err != nil {
		// The API server skips such a PDB too.
		selector = labels.Nothing()
	}
	policy := o.Spec.UnhealthyPodEvictionPolicy
	b := PDB{
		Key: Key{o.Namespace, o.Name}, ResourceVersion: o.ResourceVersion, Labels: o.Labels, Owner: ownerOf(&o.ObjectMeta),
		Selector: selector, MinAvailable: o.Spec.MinAvailable, MaxUnavailable: o.Spec.MaxUnavailable,
		AlwaysAllow: policy != nil && *policy == policyv1.AlwaysAllow,
		PDBStatus: PDBStatus{
			Expected: int(o.Status.ExpectedPods), Desired: int(o.Status.DesiredHealthy), Healthy: int(o.Status.CurrentHealthy),
			Allowed: int(o.Status.DisruptionsAllowed), Disrupted: o.Status.DisruptedPods,
			Stale: o.Status.ObservedGeneration < o.Generation,
		},
	}
	if c := meta.FindStatusCondition(o.Status.Conditions, policyv1.DisruptionAllowedCondition); c != nil && c.Reason == policyv1.SyncFailedReason {
		b.SyncFailure = c.Message
		if c.Message == "" {
			b.SyncFailure = c.Reason
		}
	}
	return b
}

// PutPDB adds or replaces a PDB. Its Groups are the snapshot's to fill.
func (s *Snapshot) PutPDB(pdb PDB) *PDB {
	if known := s.PDBs[pdb.Key]; known != nil && sameSelector(known.Selector, pdb.Selector) {
		pdb.Groups, pdb.anchor = known.Groups, known.anchor
		*known = pdb
		return known
	}
	s.removePDB(pdb.Key)
	b := &pdb
	b.Groups = nil
	b.anchor, _ = rarest(b.Namespace, b.Selector, s.index.pdbsByLabel)
	s.PDBs[b.Key] = b
	s.index.pdbsByLabel[b.anchor] = append(s.index.pdbsByLabel[b.anchor], b)
	for g := range s.Matching(b.Namespace, b.Selector) {
		link(g, b)
	}
	return b
}

// sameSelector tells everything from nothing, although both print as "".
func sameSelector(a, b labels.Selector) bool {
	return a.Empty() == b.Empty() && a.String() == b.String()
}

func (s *Snapshot) removePDB(key Key) {
	b := s.PDBs[key]
	if b == nil {
		return
	}
	delete(s.PDBs, key)
	unfile(s.index.pdbsByLabel, b.anchor, b)
	for _, g := range b.Groups {
		g.PDBs = without(g.PDBs, b)
	}
}
