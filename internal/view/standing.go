package view

import (
	"cmp"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/image"
	"github.com/nodemolt/nodemolt/internal/policy"
	"github.com/nodemolt/nodemolt/internal/rollout/node"
)

// maxFindingNodes is where a stored finding's list of nodes is cut short.
const maxFindingNodes = 20

// Stored is a cluster's nodes and nodemolt's own objects, at one moment.
type Stored struct {
	// Cluster has the nodes, their states and the rollouts. Its Gaps name every kind that could not be read.
	Cluster  *cluster.Snapshot
	Policies []v1alpha1.PoolPolicy
	Images   []v1alpha1.NodeImage
	Reports  []v1alpha1.PreflightReport
}

// StoredKinds lists the kinds that Stored is made from.
func StoredKinds() []cluster.Kind {
	return []cluster.Kind{cluster.Nodes, cluster.Images, cluster.Rollouts, cluster.States, cluster.Policies, cluster.Reports}
}

// StoredIn returns what a snapshot has of them.
func StoredIn(s *cluster.Snapshot) Stored {
	return Stored{s, s.Policies.List(), s.Images.List(), s.Reports.List()}
}

// Standing is how current a pool is.
type Standing struct {
	Pool
	// Image is the pool's pin, or else the newest image among its nodes. OffImage counts the nodes on any other.
	Image    string
	Pinned   bool
	OffImage int
	// Built is the day of the oldest image among its nodes, or zero if no ID contains one.
	Built time.Time
	// Patched is when the least current node was last current, and PatchLevel what it has.
	Patched    time.Time
	PatchLevel string
	// Policies govern at least one of its nodes. NextWindow is the earliest of theirs that has not ended.
	Policies   []string
	NextWindow *v1alpha1.Opening
	// Verdict and Findings are from the stored reports of those policies, and of its unfinished rollouts.
	Verdict  v1alpha1.Verdict
	Findings []v1alpha1.Finding
}

// Standings sums each pool up, in order of name.
func (s Stored) Standings(now time.Time) []Standing {
	members, claims := map[string][]*cluster.Node{}, policy.NewClaims(s.Policies)
	for _, n := range s.Cluster.AllNodes() {
		members[line(n.Pool)] = append(members[line(n.Pool)], n)
	}
	reports := map[string][]*v1alpha1.PreflightReport{}
	for _, r := range s.Rollouts() {
		if PhaseOf(r).Final() {
			continue
		}
		for _, report := range s.reportsOf(r) {
			targets, _ := s.Cluster.Select(r.Spec.Target)
			for _, pool := range poolsOf(targets) {
				reports[pool] = append(reports[pool], report)
			}
		}
	}
	var standings []Standing
	for _, pool := range NewPools(s.Cluster, now) {
		standing, nodes := Standing{Pool: pool}, members[pool.Name]
		governing := map[string]*v1alpha1.PoolPolicy{}
		for _, n := range nodes {
			if p := claims.Of(n).Policy; p != nil {
				governing[p.Name] = p
			}
		}
		standing.Policies = slices.Sorted(maps.Keys(governing))
		for _, name := range standing.Policies {
			p := governing[name]
			if pin := p.Spec.Image.Pin; pin != "" {
				standing.Image, standing.Pinned = line(pin), true
			}
			if next := NextWindow(p, now); next != nil && (standing.NextWindow == nil || next.Start.Before(&standing.NextWindow.Start)) {
				standing.NextWindow = next
			}
			reports[pool.Name] = append(reports[pool.Name], s.reportsOf(p)...)
		}
		standing.addImages(nodes)
		standing.Patched, standing.PatchLevel = s.leastPatched(nodes)
		standing.addReports(reports[pool.Name], s.Cluster)
		standings = append(standings, standing)
	}
	return standings
}

// Rollouts returns the unfinished rollouts and then the others, each with the newest first.
func (s Stored) Rollouts() []*v1alpha1.NodeRollout {
	rank := func(r *v1alpha1.NodeRollout) int {
		if PhaseOf(r).Final() {
			return 1
		}
		return 0
	}
	return slices.SortedFunc(maps.Values(s.Cluster.Rollouts), func(a, b *v1alpha1.NodeRollout) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), b.CreationTimestamp.Compare(a.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
}

// Report returns a rollout's PreflightReport, or nil.
func (s Stored) Report(r *v1alpha1.NodeRollout) *v1alpha1.PreflightReport {
	if reports := s.reportsOf(r); len(reports) > 0 {
		return reports[0]
	}
	return nil
}

func (s Stored) reportsOf(owner metav1.Object) (reports []*v1alpha1.PreflightReport) {
	for i := range s.Reports {
		if slices.ContainsFunc(s.Reports[i].OwnerReferences, func(o metav1.OwnerReference) bool { return o.UID == owner.GetUID() }) {
			reports = append(reports, &s.Reports[i])
		}
	}
	return reports
}

// NextWindow returns the opening that is open now, or else the next one, or nil.
func NextWindow(p *v1alpha1.PoolPolicy, now time.Time) *v1alpha1.Opening {
	for i, opening := range p.Status.NextWindows {
		if opening.End.After(now) {
			return &p.Status.NextWindows[i]
		}
	}
	return nil
}

func poolsOf(nodes []*cluster.Node) []string {
	pools := map[string]bool{}
	for _, n := range nodes {
		pools[line(n.Pool)] = true
	}
	return slices.Collect(maps.Keys(pools))
}

func (s *Standing) addImages(nodes []*cluster.Node) {
	counts := map[string]int{}
	for _, n := range nodes {
		counts[n.Labels[node.ImageLabel]]++
	}
	var newest image.ID
	for _, text := range slices.Sorted(maps.Keys(counts)) {
		id, err := image.Parse(text)
		if err != nil {
			continue
		}
		if s.Built.IsZero() || id.Built.Before(s.Built) {
			s.Built = id.Built
		}
		if !id.Built.Before(newest.Built) {
			newest = id
		}
	}
	s.Image = cmp.Or(s.Image, newest.String())
	for text, count := range counts {
		if s.Image != "" && !image.SameBuild(text, s.Image) {
			s.OffImage += count
		}
	}
}

// addReports counts a finding once, and leaves out those that name only the nodes of other pools.
func (s *Standing) addReports(reports []*v1alpha1.PreflightReport, cluster *cluster.Snapshot) {
	type subject struct {
		check, message string
		object         v1alpha1.ObjectRef
	}
	seen := map[subject]bool{}
	here := func(name string) bool { return cluster.Nodes[name] == nil || line(cluster.Nodes[name].Pool) == s.Name }
	for _, report := range reports {
		worst := 0
		for _, f := range report.Findings {
			if len(f.Nodes) > 0 && len(f.Nodes) < maxFindingNodes && !slices.ContainsFunc(f.Nodes, here) {
				continue
			}
			worst = max(worst, gravity(v1alpha1.Verdict(f.Severity)))
			if key := (subject{f.Check, f.Message, f.Object}); !seen[key] {
				seen[key] = true
				s.Findings = append(s.Findings, f)
			}
		}
		// What a report leaves out may be about this pool.
		if c := report.Counts; int(c.Block+c.Unknown+c.Warn+c.Info) > len(report.Findings) || len(report.Findings) == 0 {
			worst = gravity(report.Verdict)
		}
		s.Verdict = Verdicts()[max(gravity(s.Verdict), min(worst, gravity(report.Verdict)), 0)]
	}
}

func gravity(verdict v1alpha1.Verdict) int { return slices.Index(Verdicts(), verdict) }

// Verdicts lists the verdicts, from the best.
func Verdicts() []v1alpha1.Verdict {
	return []v1alpha1.Verdict{v1alpha1.VerdictPass, v1alpha1.VerdictWarn, v1alpha1.VerdictUnknown, v1alpha1.VerdictBlock}
}
