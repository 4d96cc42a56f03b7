package order

import (
	"slices"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/rollout/action"
	"github.com/nodemolt/nodemolt/internal/rollout/node"
)

// controlPlaneWait returns why a control-plane node may not start, or the zero Wait.
func (p *planner) controlPlaneWait(m node.Member) node.Wait {
	if !m.Node.ControlPlane {
		return node.Wait{}
	}
	if !p.CanaryPassed() && slices.ContainsFunc(p.Members, p.mayBeCanary) {
		return node.Wait{Reason: v1alpha1.ReasonCanary, Message: "control-plane nodes wait for a worker to pass as the canary"}
	}
	return p.capacity.QuorumWait(m.Node)
}

func (p *planner) mayBeCanary(m node.Member) bool {
	return m.Node != nil && !m.Node.ControlPlane && (p.Due(m) || m.Record.Phase.InFlight())
}

// wipesControlPlane reports whether a control-plane node would lose its disk without consent.
func (p *planner) wipesControlPlane(m node.Member) bool {
	return m.Node.ControlPlane && !m.Record.Surplus && !p.Spec.AllowDataLoss && (p.Removes(m) || p.Action.Then == action.Reimage)
}
