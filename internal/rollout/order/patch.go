package order

import (
	"cmp"
	"slices"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/rollout/node"
	"github.com/nodemolt/nodemolt/internal/rollout/pdb"
)

// maxStuckCanaries is how many more nodes may install the set when a canary has, and then cannot be drained.
const maxStuckCanaries = 2

func unpatchedWait() node.Wait {
	return node.Wait{Reason: v1alpha1.ReasonPatching, Message: "the node has yet to install the set"}
}

func needsDrain(m node.Member) bool { return m.Record.Patched || m.Record.DrainFirst }

// Unpatched returns what to defer in a Patch: a node is drained only once its agent has asked for that, or for a reboot.
func Unpatched(run *node.Run) map[string]node.Wait {
	deferred := map[string]node.Wait{}
	for _, m := range run.Members {
		if run.Action.Patches && run.Due(m) && !m.Record.Surplus && !needsDrain(m) {
			deferred[m.Node.Name] = unpatchedWait()
		}
	}
	return deferred
}

// Installs returns the nodes that install the set now. waits are those of Next, whose starts the run must contain
// already: an install counts towards maxUnavailable, since it can break a node, but takes only what no drain can use.
func Installs(run *node.Run, waits []node.Waiter, controllerNode string) Plan {
	p := &planner{Input: Input{Run: run, ControllerNode: controllerNode}, capacity: node.Measure(run)}
	waiting := make(map[string]node.Wait, len(waits))
	for _, w := range waits {
		waiting[w.Node] = w.Wait
		if w.Wait != unpatchedWait() {
			p.Waits = append(p.Waits, w)
		}
	}
	var open []node.Member
	installing, undrained, stuck := 0, 0, 0
	for _, m := range run.Members {
		switch wait := waiting[m.State.Name]; {
		case m.Record.Phase == v1alpha1.NodePatching:
			installing++
		case wait == unpatchedWait():
			open = append(open, m)
		case !needsDrain(m) || m.Record.Phase != v1alpha1.NodePending && m.Record.Reason != v1alpha1.ReasonPodMustFinish:
		case stuck < maxStuckCanaries && (m.Record.Reason != "" || cannotDrain(wait.Reason)):
			stuck++
		default:
			undrained++
		}
	}
	canaries := max(0, run.CanariesWanted()-undrained)
	if canaries > 0 {
		p.fittestFirst(open)
	}
	for _, m := range open {
		switch canary := !run.CanaryPassed(); {
		case canary && canaries == 0 && len(p.Start) > 0:
			p.wait(m, node.Wait{Reason: v1alpha1.ReasonCanary, Message: "the canary goes first"})
		case canary && canaries == 0:
			p.wait(m, run.CanaryWait())
		case run.Status.Patch == nil && installing > 0:
			p.wait(m, node.Wait{Reason: v1alpha1.ReasonCanary, Message: "one node resolves the package set for all"})
		case p.controlPlaneWait(m) != node.Wait{}:
			p.wait(m, p.controlPlaneWait(m))
		case !p.mayInstall(m):
			p.wait(m, p.capacity.StrictestPool(m.Node).Wait())
		default:
			p.Start = append(p.Start, Start{Member: m, Canary: canary})
			p.capacity.Take(m.Node)
			installing, canaries = installing+1, canaries-1
		}
	}
	return p.Plan
}

func cannotDrain(reason v1alpha1.Reason) bool {
	return slices.Contains([]v1alpha1.Reason{
		v1alpha1.ReasonNoRoom, v1alpha1.ReasonMultipleBudgets, v1alpha1.ReasonPreflight, v1alpha1.ReasonAgentMissing, v1alpha1.ReasonScaleDown,
		v1alpha1.ReasonDataLoss,
	}, reason)
}

// mayInstall adds maxSurge to the limit of a rollout that reboots nothing, and so adds no nodes.
func (p *planner) mayInstall(m node.Member) bool {
	pool := p.capacity.StrictestPool(m.Node)
	return p.capacity.Admits(m.Node) || !p.Action.Reboots() && pool.Free()+p.Spec.Strategy.Surge(pool.Size) > 0
}

// fittestFirst puts first the nodes that make the best canaries: those at work, and quickest to drain.
func (p *planner) fittestFirst(open []node.Member) {
	type fitness struct{ handicap, pods int }
	ranks := make(map[string]fitness, len(open))
	for _, m := range open {
		pods := p.Rules.Moving(m.Node)
		rank := fitness{pods: len(pods)}
		if m.Node.Name == p.ControllerNode || !m.Node.Available() || p.MustWait(m.Node) {
			rank.handicap = 2
		}
		for _, pod := range pods {
			if b := pdb.Charged(pod); pdb.Overlaps(pod) || b != nil && pdb.Width(b) == 0 {
				rank.handicap |= 1
			}
		}
		ranks[m.Node.Name] = rank
	}
	slices.SortStableFunc(open, func(a, b node.Member) int {
		x, y := ranks[a.Node.Name], ranks[b.Node.Name]
		return cmp.Or(cmp.Compare(x.handicap, y.handicap), cmp.Compare(x.pods, y.pods))
	})
}
