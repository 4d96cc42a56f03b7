package cli

import (
	"context"
	"errors"
	"slices"

	"k8s.io/client-go/kubernetes"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/controller/check"
	"github.com/nodemolt/nodemolt/internal/phrase"
	"github.com/nodemolt/nodemolt/internal/preflight"
)

// userChecks runs the PreflightChecks that would run before the rollout or, unless asked to, only
// notes that there are some.
func (a *app) userChecks(ctx context.Context, facts *preflight.Facts, asked bool) (notes []string, err error) {
	c, err := a.connect(ctx)
	if err != nil {
		return nil, err
	}
	var list v1alpha1.PreflightCheckList
	failure := c.explain(c.List(ctx, &list), "list", "preflightchecks."+v1alpha1.GroupVersion.Group)
	if asked && failure != nil && !errors.Is(failure, errNotInstalled) {
		facts.Custom = append(facts.Custom, preflight.Finding{
			Check: preflight.CustomPrefix + "*", Severity: v1alpha1.SeverityUnknown, Object: v1alpha1.ObjectRef{Kind: "PreflightCheck"},
			Message: "not checked: " + failure.Error(), Fix: "Run again with the right to list preflightchecks, or leave out --run-checks.",
		})
		return nil, nil
	}
	run := check.Run{Stage: v1alpha1.BeforeRollout, Rollout: &v1alpha1.NodeRollout{Spec: facts.Spec}, Pools: cluster.PoolsOf(facts.Targets)}
	checks := slices.DeleteFunc(list.Items, func(check v1alpha1.PreflightCheck) bool { return !run.Applies(&check) })
	switch {
	case len(checks) > 0 && !asked:
		return []string{"A rollout would also run " + phrase.Count(len(checks), "PreflightCheck") + ". To do so now, give --run-checks."}, nil
	case len(checks) == 0 && asked:
		return []string{"No PreflightCheck applies to these nodes."}, nil
	case len(checks) == 0:
		return nil, nil
	}
	jobs, err := kubernetes.NewForConfig(c.config)
	if err != nil {
		return nil, err
	}
	a.notef("Running %s in the namespace %s.", phrase.Count(len(checks), "PreflightCheck"), v1alpha1.ChecksNamespace)
	found, err := (&check.Runner{Client: jobs}).Wait(ctx, checks, run)
	facts.Custom = append(facts.Custom, found...)
	if err != nil {
		a.warnf("%v", err)
	}
	return nil, nil
}
