package cli

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/cluster/load"
	"github.com/nodemolt/nodemolt/internal/controller/check"
	"github.com/nodemolt/nodemolt/internal/phrase"
	"github.com/nodemolt/nodemolt/internal/preflight"
	"github.com/nodemolt/nodemolt/internal/provider"
	"github.com/nodemolt/nodemolt/internal/provider/azure/checks"
	"github.com/nodemolt/nodemolt/internal/rollout/drain"
	"github.com/nodemolt/nodemolt/internal/rollout/node"
	"github.com/nodemolt/nodemolt/internal/rollout/pdb"
	"github.com/nodemolt/nodemolt/internal/rollout/placement"
	"github.com/nodemolt/nodemolt/internal/rollout/window"
)

// The times that are proposed where waiting cannot help. The second must be the shorter, or a drain
// would give up on a pod before it stops waiting for it.
const (
	emergencyDrainTimeout       = "30s"
	emergencyTerminatingTimeout = "1s"
	maxNamedInNeed              = 3
)

// A need is something that would stop a rollout, and the flags that override it, if any do.
type need struct {
	why   string
	flags []string
}

// overrideFinder takes each override as given once it has found it, so that it also finds those that follow from it.
type overrideFinder struct {
	preflight.Facts
	needs []need
}

// overrides returns everything in the cluster that would stop a restart. It is pure.
func overrides(facts preflight.Facts, checks []v1alpha1.PreflightCheck) []need {
	f := &overrideFinder{Facts: facts}
	f.pauses()
	f.agents()
	f.pdbs()
	f.deadKubelets()
	f.room()
	f.maxUnavailable()
	if !f.Spec.Preflight.Skip {
		f.findings()
		f.userChecks(checks)
	}
	return f.needs
}

func (f *overrideFinder) add(why string, flags ...string) {
	f.needs = append(f.needs, need{why, flags})
}

func (f *overrideFinder) targets(match func(*cluster.Node) bool) []*cluster.Node {
	return slices.DeleteFunc(slices.Clone(f.Targets), func(n *cluster.Node) bool { return !match(n) })
}

func someNodes(nodes []*cluster.Node) string {
	return fmt.Sprintf("%s (%s)", phrase.Count(len(nodes), "node"), phrase.List(cluster.Names(nodes), maxNamedInNeed))
}

func (f *overrideFinder) hasAgent(n *cluster.Node) bool {
	return f.Cluster.States[n.Name].Reporting(f.Now)
}

// pauses finds what pauses every rollout, such as the lock of a kured that has died with its node.
func (f *overrideFinder) pauses() {
	spec := f.Spec
	if schedule := spec.Schedule; schedule != nil {
		// The user's own windows are meant to be waited for.
		spec.Schedule = nil
		if calendar, err := window.New(&v1alpha1.Schedule{AlsoBlackouts: schedule.AlsoBlackouts}); err == nil {
			if next, _ := calendar.Next(f.Now); !next.Contains(f.Now) {
				f.add("a policy of the nodes has a blackout now", "--ignore-policy", "schedule.blackouts")
			}
		}
	}
	run := node.Load(f.Cluster, &v1alpha1.NodeRollout{Spec: spec})
	if pause := run.NextPause(nil, func() node.Wait { return node.Wait{} }, f.Now); pause != nil {
		f.add(pause.Message)
	}
}

func (f *overrideFinder) agents() {
	silent := f.targets(func(n *cluster.Node) bool { return !f.hasAgent(n) })
	switch {
	case f.Spec.Via == v1alpha1.ViaScaleSet || len(silent) == 0:
	case f.Spec.Preflight.WhenBlocked == v1alpha1.BlockedProceed && len(silent) < len(f.Targets):
	case len(f.targets(func(n *cluster.Node) bool { return !provider.OnAzure(n.ProviderID) })) > 0:
		f.add("no agent reports from " + someNodes(silent) + ", and only nodes on Azure can be restarted without one: run nodemolt-agent there")
	default:
		f.Spec.Via = v1alpha1.ViaScaleSet
		f.add("no agent reports from "+someNodes(silent)+", so Azure must restart them, which is outside AKS's support policy", "--via", "scale-set")
	}
}

func (f *overrideFinder) moving(n *cluster.Node) []*cluster.Pod {
	return slices.DeleteFunc(slices.Clone(n.Pods), func(p *cluster.Pod) bool { return !f.Rules.Role(p).Moves() })
}

// PDBs does not count on pods turning Ready, since it is the restart that is to cure them.
func (f *overrideFinder) pdbs() {
	judge, hooks, obstacles := pdb.NewJudge(f.Cluster), f.deadWebhooks(), map[string]bool{}
	for _, n := range f.Targets {
		for _, p := range f.moving(n) {
			if verdict, _ := judge.Verdict(p); verdict != pdb.Evictable && verdict != pdb.ExpectedToRelease {
				for _, b := range p.PDBs() {
					obstacles["PodDisruptionBudget "+b.String()] = true
				}
			}
			for _, hook := range hooks {
				if pdb.Receives(f.Cluster, hook, p, "pods/eviction") {
					obstacles["the dead webhook "+hook.Name] = true
				}
			}
		}
	}
	var flags []string
	if !f.Spec.Drain.Force {
		flags = append(flags, "--force")
	}
	// With no limit, force would never come.
	untimed := f.Spec.Drain.Timeout.Or(0) == 0
	if untimed {
		flags = append(flags, "--drain-timeout", emergencyDrainTimeout)
	}
	if len(obstacles) == 0 || len(flags) == 0 {
		return
	}
	f.Spec.Drain.Force = true
	if untimed {
		f.Spec.Drain.Timeout = emergencyDrainTimeout
	}
	f.Rules.DrainSettings = f.Spec.Drain
	f.add(phrase.List(slices.Sorted(maps.Keys(obstacles)), maxNamedInNeed)+" would refuse evictions, so pods must be deleted at the drain timeout, whatever their PodDisruptionBudgets say", flags...)
}

func (f *overrideFinder) deadWebhooks() (dead []cluster.Webhook) {
	for _, hooks := range f.Cluster.Webhooks {
		for _, hook := range hooks {
			_, exists := f.Cluster.Services[hook.Service]
			backends, known := f.Cluster.Backends(hook.Service)
			if hook.FailsClosed && hook.Service != (cluster.Key{}) && len(backends) == 0 && (known || !exists) {
				dead = append(dead, hook)
			}
		}
	}
	return dead
}

func (f *overrideFinder) deadKubelets() {
	dead := f.targets(func(n *cluster.Node) bool {
		return !n.Ready && slices.ContainsFunc(n.Pods, func(p *cluster.Pod) bool { return f.Rules.Role(p) != drain.Stays })
	})
	limit := f.Spec.Drain.TerminatingTimeout
	if len(dead) > 0 && (limit == "" || limit.Limit(0) >= f.Spec.Drain.Timeout.Limit(v1alpha1.DefaultDrainTimeout)) {
		f.add("the kubelet is down on "+someNodes(dead)+", so nothing will confirm that their pods have stopped", "--terminating-timeout", emergencyTerminatingTimeout)
	}
}

// room leaves out the nodes that are down, whose pods gain nothing from staying.
func (f *overrideFinder) room() {
	if f.Spec.Strategy.IgnorePlacement || f.Spec.Strategy.Surges() {
		return
	}
	session := placement.New(f.Cluster)
	for _, n := range f.targets(func(n *cluster.Node) bool { return n.Ready }) {
		for _, stuck := range session.Try(n, slices.DeleteFunc(f.moving(n), (*cluster.Pod).Bare)).Stuck {
			if !stuck.CanReturn || n.Cordoned {
				f.Spec.Strategy.IgnorePlacement = true
				f.add(fmt.Sprintf("pod %s would have nowhere to run (%s)", stuck.Pod.Key, stuck.Why), "--ignore-placement")
				return
			}
		}
	}
}

// maxUnavailable looks for pools in which nodes that the restart will not bring back use up the limit.
func (f *overrideFinder) maxUnavailable() {
	type count struct{ size, stayDown, toTake int }
	pools, isTarget := map[string]count{}, map[string]bool{}
	for _, n := range f.Targets {
		isTarget[n.Name] = true
	}
	for _, n := range f.Cluster.AllNodes() {
		if n.Pool == "" && !isTarget[n.Name] || node.Drained(n, f.Cluster.States[n.Name]) {
			continue
		}
		c := pools[n.Pool]
		switch c.size++; {
		case n.Cordoned || !n.Ready && !isTarget[n.Name]:
			c.stayDown++
		case n.Ready && isTarget[n.Name]:
			c.toTake++
		}
		pools[n.Pool] = c
	}
	worst, strategy := 0, f.Spec.Strategy
	for _, c := range pools {
		if c.toTake > 0 && c.stayDown >= strategy.Unavailable(c.size)+strategy.Surge(c.size) {
			worst = max(worst, c.stayDown)
		}
	}
	if worst > 0 {
		f.add(fmt.Sprintf("a pool's maxUnavailable is used up by its %s that will stay down or cordoned", phrase.Count(worst, "node")), "--max-unavailable", strconv.Itoa(worst+1))
	}
}

func (f *overrideFinder) findings() {
	told := map[string]bool{}
	for _, finding := range preflight.Run(&f.Facts, checks.All()...).Findings {
		passedOver := len(finding.Nodes) > 0 && f.Spec.Preflight.WhenBlocked == v1alpha1.BlockedProceed
		if !preflight.Blocks(finding) || passedOver || told[finding.Check] {
			continue
		}
		told[finding.Check] = true
		why := fmt.Sprintf("the check %s blocks the rollout (%s)", finding.Check, finding.Message)
		if finding.Check == load.PolicyCheck {
			f.add(finding.Message)
		} else if strings.HasPrefix(finding.Check, "azure-") {
			// Azure would refuse the calls all the same.
			f.add(why + ", and no flag helps: " + finding.Fix)
		} else {
			f.add(why, "--check", finding.Check+"="+string(v1alpha1.CheckWarn))
		}
	}
}

func (f *overrideFinder) userChecks(checks []v1alpha1.PreflightCheck) {
	if slices.ContainsFunc(f.Cluster.AllNodes(), func(n *cluster.Node) bool { return n.Available() && f.hasAgent(n) }) {
		return
	}
	for i := range checks {
		if name := check.Name(&checks[i]); f.Spec.Preflight.Checks[name] != v1alpha1.CheckIgnore {
			f.add("your check "+checks[i].Name+" runs as a Job, and no node is known to run pods", "--check", name+"="+string(v1alpha1.CheckIgnore))
		}
	}
}
