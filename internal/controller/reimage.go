package controller

import (
	"context"
	"time"

	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/provider"
	"github.com/nodemolt/nodemolt/internal/rollout/node"
	"github.com/nodemolt/nodemolt/internal/rollout/poolplan"
)

// claimReimage claims a self-managed scale set for UpgradeImage.
func claimReimage(ctx context.Context, azure cloud, run *node.Run, nodes []*cluster.Node, view poolplan.View) (poolplan.Decision, error) {
	if err := read(ctx, azure, &view, true); err != nil {
		return poolplan.Decision{}, err
	}
	return poolplan.ClaimReimage(run, nodes, view.Pool, view.Machines, time.Now()), nil
}

// reboot has the cloud take a drained node's machine down. first is false if an earlier call may have got through.
func reboot(ctx context.Context, azure cloud, run *node.Run, n *cluster.Node, first bool) (provider.Operation, error) {
	reimager, able := azure.(provider.Reimager)
	if !able || !run.Spec.Reimages() {
		return azure.RestartMachine(ctx, n.ProviderID)
	}
	token, err := reimager.ReimageMachine(ctx, n.ProviderID, run.Spec.Image)
	switch {
	case provider.ClassOf(err) != provider.Stale:
		return token, err
	case first:
		// Someone else has upgraded it since the start, and only a new boot finishes a node.
		return azure.RestartMachine(ctx, n.ProviderID)
	}
	return "", nil
}
