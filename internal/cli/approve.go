package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/policy"
	"github.com/nodemolt/nodemolt/internal/view"
)

func (a *app) approveCommand() *cobra.Command {
	var format string
	cmd := &cobra.Command{
		Use:   "approve [NAME]",
		Short: "Let a rollout start that waits for approval",
		Long: `Approve a rollout, such as one that a Manual policy has prepared. It still keeps to its windows. NAME may be
that of the policy. With no name, it takes the only rollout that waits for approval. A blue/green rollout in its
final soak deletes the old pool. The approval covers the settings as they are now: a riskier edit asks again.`,
		RunE: func(cmd *cobra.Command, args []string) error { return a.approve(cmd.Context(), args, format) },
	}
	a.takeRolloutName(cmd, false)
	addOutputFlag(cmd, &format)
	return cmd
}

func (a *app) approve(ctx context.Context, args []string, format string) error {
	c, err := a.connect(ctx)
	if err != nil {
		return err
	}
	rollout, err := c.pickUnapproved(ctx, args)
	if err != nil {
		return err
	}
	edit := policy.Approve
	switch phase := view.PhaseOf(rollout); {
	case phase.Final():
		return failedf("rollout %s cannot be approved: it has already ended as %s", rollout.Name, phase)
	case rollout.AwaitsApproval():
	case keepsOldPool(rollout):
		edit = func(r *v1alpha1.NodeRollout) {
			metav1.SetMetaDataAnnotation(&r.ObjectMeta, v1alpha1.DeleteOldPoolAnnotation, string(r.UID))
		}
	default:
		return a.acknowledge(format, rollout, "unchanged: it waits for no approval")
	}
	if err := c.steer(ctx, rollout, edit); err != nil {
		return err
	}
	a.warnIfNoController(ctx, c)
	return a.acknowledge(format, rollout, "approved")
}

// pickUnapproved is pickRollout, but takes a policy's name too, and prefers a rollout that waits for approval.
func (c *connection) pickUnapproved(ctx context.Context, args []string) (*v1alpha1.NodeRollout, error) {
	all, err := c.rollouts(ctx)
	if err != nil {
		return nil, err
	}
	waiting := slices.DeleteFunc(unfinished(all), func(r *v1alpha1.NodeRollout) bool {
		return !r.AwaitsApproval() && !keepsOldPool(r) || len(args) > 0 && r.Labels[v1alpha1.PolicyLabel] != args[0]
	})
	if len(waiting) == 1 && (len(args) == 0 || !slices.Contains(rolloutNames(all), args[0])) {
		return waiting[0], nil
	}
	return c.pickRollout(ctx, args)
}

func keepsOldPool(r *v1alpha1.NodeRollout) bool {
	return r.BlueGreen() != nil && r.BlueGreen().Phase == v1alpha1.BlueGreenSoaking && r.Status.Outcome == nil
}
