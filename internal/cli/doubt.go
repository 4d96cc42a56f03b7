package cli

import (
	"context"
	"errors"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/phrase"
)

// watchFailure returns what the leader says of its failing watches. It means nothing unless a controller is running.
func (c *connection) watchFailure(ctx context.Context) string {
	lease, err := c.lease(ctx)
	if lease == nil || err != nil {
		return ""
	}
	return phrase.Line(lease.Annotations[v1alpha1.WatchFailingAnnotation])
}

// unreadable names, each with its fix, the stored objects that were read only in part.
func (c *connection) unreadable(ctx context.Context) (found []string, err error) {
	var (
		rollouts v1alpha1.NodeRolloutList
		policies v1alpha1.PoolPolicyList
		states   v1alpha1.NodeStateList
		images   v1alpha1.NodeImageList
		reports  v1alpha1.PreflightReportList
	)
	for _, failure := range []error{c.List(ctx, &rollouts), c.List(ctx, &policies), c.List(ctx, &states), c.List(ctx, &images), c.List(ctx, &reports)} {
		if !missingKind(failure) {
			err = errors.Join(err, failure)
		}
	}
	note := func(u v1alpha1.Unreadable, kind, name string) {
		if err := u.Err(kind, name); err != nil {
			found = append(found, phrase.Line(err.Error()))
		}
	}
	for _, o := range rollouts.Items {
		note(o.Unreadable, "NodeRollout", o.Name)
	}
	for _, o := range policies.Items {
		note(o.Unreadable, "PoolPolicy", o.Name)
	}
	for _, o := range states.Items {
		note(o.Unreadable, "NodeState", o.Name)
	}
	for _, o := range images.Items {
		note(o.Unreadable, "NodeImage", o.Name)
	}
	for _, o := range reports.Items {
		note(o.Unreadable, "PreflightReport", o.Name)
	}
	return found, c.explainAny(err, "list", "nodemolt's objects")
}
