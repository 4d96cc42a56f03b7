package pdb

import (
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodemolt/nodemolt/internal/cluster"
)

// Verdict is what will come of evicting a pod.
type Verdict string

// The verdicts.
const (
	Evictable Verdict = "evictable"
	// WaitingOnHealth lasts until pods turn Ready.
	WaitingOnHealth Verdict = "waiting on health"
	// ExpectedToRelease means that the eviction is refused, and that an operator should then move the pod.
	ExpectedToRelease Verdict = "expected to release"
	// BlockedForGood lasts until someone changes the PDB or the workload.
	BlockedForGood Verdict = "blocked for good"
	// SeveralPDBs lasts until someone changes a selector.
	SeveralPDBs Verdict = "under several PodDisruptionBudgets"
	// Undecided means that the snapshot lacks what it takes to tell.
	Undecided Verdict = "undecided"
)

// Standing is a PDB's count, as the controller made it or will, and the best that it can become.
type Standing struct {
	Count
	// Ceiling is how many of its pods are healthy once every owner has all its replicas Ready.
	Ceiling int
	// Firm means that no pod that is still to be created could open the PDB beyond its Ceiling.
	Firm bool
	// Doubtful means that the PDB had to be recounted from too little.
	Doubtful bool
}

// Spare is how many evictions the PDB allows at best.
func (st *Standing) Spare() int {
	if st.SyncFailure != "" || st.Expected == 0 {
		return 0
	}
	return max(st.Ceiling-st.Desired, st.Allowed, 0)
}

// Judge gives verdicts on the pods of a snapshot, which must not change meanwhile.
type Judge struct {
	s         *cluster.Snapshot
	standings map[*cluster.PDB]*Standing
	// healthy counts the healthy pods of each owner with replicas. It is nil until it is needed.
	healthy map[cluster.Owner]int
}

// NewJudge does no work until it is asked.
func NewJudge(s *cluster.Snapshot) *Judge {
	return &Judge{s: s, standings: map[*cluster.PDB]*Standing{}}
}

// Verdict judges a pod. The Release is zero unless an operator bears on the verdict.
func (j *Judge) Verdict(p *cluster.Pod) (Verdict, Release) {
	if Overlaps(p) {
		return SeveralPDBs, Release{}
	}
	own := j.byPDB(p)
	if own == Evictable {
		if r := intercepted(j.s, p); Exempt(p) || !r.Intercepts {
			return Evictable, Release{}
		}
	}
	r := ReleaseOf(j.s, p)
	switch r.Outlook {
	case Expected:
		return ExpectedToRelease, r
	case Unverified:
		return Undecided, r
	}
	switch {
	case r.Outlook == 0 || own == Undecided && !r.Intercepts:
		return own, Release{}
	case own == WaitingOnHealth && !r.Intercepts && r.Trigger == OnEviction:
		// An ordinary PDB, which needs no operator to open.
		return own, Release{}
	case r.Outlook == NotNow:
		return WaitingOnHealth, r
	}
	return BlockedForGood, r
}

func (j *Judge) byPDB(p *cluster.Pod) Verdict {
	if Exempt(p) || len(p.PDBs()) == 0 {
		return Evictable
	}
	b := p.PDBs()[0]
	if !Uncounted(b) && Allows(p) || !p.Ready && b.AlwaysAllow {
		return Evictable
	}
	switch st := j.Standing(b); {
	case st.Doubtful && (!p.Ready || !Shut(b)):
		return Undecided
	case !p.Ready && st.Healthy >= st.Desired && st.Desired > 0, st.Allowed > 0 && len(st.Disrupted) <= maxDisrupted:
		return Evictable
	case st.Spare() > 0:
		return WaitingOnHealth
	}
	return BlockedForGood
}

// Shut reports whether the PDB's spec asks for every replica, however many there are.
func Shut(b *cluster.PDB) bool {
	if b.MaxUnavailable != nil {
		return *b.MaxUnavailable == intstr.FromInt32(0) || *b.MaxUnavailable == intstr.FromString("0%")
	}
	return b.MinAvailable == nil || *b.MinAvailable == intstr.FromString("100%")
}

// Standing uses the PDB's own status unless it is [Uncounted].
func (j *Judge) Standing(b *cluster.PDB) *Standing {
	if st := j.standings[b]; st != nil {
		return st
	}
	st := &Standing{Count: Count{PDBStatus: b.PDBStatus}}
	if Uncounted(b) {
		// A failed count leaves the status stale. Of an owner that we cannot see, the controller knows best.
		if c := Recount(j.s, b); b.SyncFailure == "" || c.Unseen.Kind == "" && c.SyncFailure == "" {
			_, partial := j.s.Gaps[cluster.Pods]
			st.Count, st.Doubtful = c, c.Unseen.Kind != "" || partial
		}
	}
	owned, bare, firm := j.ceiling(b)
	if !firm && ByReplicas(b) {
		owned = st.Expected
	}
	st.Ceiling, st.Firm = owned+bare, firm || ByReplicas(b) || Shut(b)
	j.standings[b] = st
	return st
}

// ceiling does not trust the status, whose expected pods include finished ones and leave out missing ones.
func (j *Judge) ceiling(b *cluster.PDB) (owned, bare int, firm bool) {
	type share struct{ replicas, healthy int }
	shares, firm := map[cluster.Owner]share{}, true
	for p := range b.Pods() {
		owner, replicas, found := scaleOf(j.s, p)
		switch {
		case found && p.Healthy():
			shares[owner] = share{replicas, shares[owner].healthy + 1}
		case found:
			shares[owner] = share{replicas, shares[owner].healthy}
		case p.Finished():
		case p.Owner.Kind != "":
			// Its owner will replace it if it is terminating.
			owned, firm = owned+1, false
		case !p.Terminating():
			bare++
		}
	}
	for owner, s := range shares {
		// The PDB may select only some of an owner's pods. Any that is not healthy yet may turn out to be one.
		owned += min(s.replicas, s.healthy+max(s.replicas-j.healthyOf(owner), 0))
	}
	return owned, bare, firm
}

func (j *Judge) healthyOf(owner cluster.Owner) int {
	if j.healthy == nil {
		byShape, sample := map[*cluster.Shape]int{}, []*cluster.Pod{}
		for _, p := range j.s.Pods {
			if p.Healthy() {
				if byShape[p.Shape]++; byShape[p.Shape] == 1 {
					sample = append(sample, p)
				}
			}
		}
		j.healthy = map[cluster.Owner]int{}
		for _, p := range sample {
			owner, _, _ := scaleOf(j.s, p)
			j.healthy[owner] += byShape[p.Shape]
		}
	}
	return j.healthy[owner]
}
