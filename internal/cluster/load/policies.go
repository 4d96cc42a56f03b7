package load

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/cluster/load/manifest"
	"github.com/nodemolt/nodemolt/internal/phrase"
	"github.com/nodemolt/nodemolt/internal/policy"
	"github.com/nodemolt/nodemolt/internal/preflight"
	"github.com/nodemolt/nodemolt/internal/rollout/node"
)

// PolicyCheck names the findings that a rollout cannot tell what it inherits.
const PolicyCheck = "policy"

// Policies are the cluster's PoolPolicies.
type Policies struct {
	Items []v1alpha1.PoolPolicy
	// Gap is set if some could not be read.
	Gap *cluster.Gap
}

// Inherit returns what the controller would have the rollout take from its nodes' policies.
func (r *Result) Inherit(subject *v1alpha1.NodeRollout) policy.Inheritance {
	return policy.Inherit(subject, policy.NewClaims(r.Policies.Items), node.Load(r.Cluster, subject).Nodes(), r.Time)
}

func (r *Result) policyFindings(inherited policy.Inheritance) (findings []preflight.Finding) {
	if gap := r.Policies.Gap; gap != nil {
		unknown := preflight.Unknown(cluster.Policies, *gap)
		unknown.Check = PolicyCheck
		findings = append(findings, unknown)
	}
	if inherited.Conflict != "" {
		findings = append(findings, preflight.Finding{
			Check: PolicyCheck, Severity: v1alpha1.SeverityBlock, Object: v1alpha1.ObjectRef{Kind: string(cluster.Policies)},
			Message: inherited.Conflict, Fix: "kubectl get poolpolicies -o yaml",
		})
	}
	return findings
}

func (c *client) policies(ctx context.Context, keep func(cluster.Resource, runtime.Object)) (found Policies) {
	r := cluster.Resource{Kind: cluster.Policies, GroupVersionResource: v1alpha1.GroupVersion.WithResource("poolpolicies")}
	err := c.list(ctx, r, func(object runtime.Object) {
		keep(r, object)
		found.Items = append(found.Items, *object.(*v1alpha1.PoolPolicy))
	})
	// A server checks the permission before it looks for the resource.
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsNotFound(c.get().AbsPath("/apis", v1alpha1.GroupVersion.String()).Do(ctx).Error()) {
		reason, fix := explain("list", r.GroupResource().String(), err)
		found.Gap = &cluster.Gap{Reason: reason, Fix: fix}
	}
	return found
}

// describe has a capture save the policies, and say whether they are all there.
func (p Policies) describe(header *captureHeader) {
	header.Kinds, header.PolicyGap = append(header.Kinds, cluster.Policies), p.Gap
	for i := range p.Items {
		// It is saved without the field, and would pass for whole.
		if err := p.Items[i].Unreadable.Err(string(cluster.Policies), p.Items[i].Name); err != nil && header.PolicyGap == nil {
			header.PolicyGap = &cluster.Gap{Reason: err.Error(), Fix: captureFix}
		}
	}
}

func (d *dump) addPolicy(o manifest.Object) {
	var p v1alpha1.PoolPolicy
	if err := o.Decode(&p); err != nil {
		d.Policies.Gap = &cluster.Gap{
			Reason: fmt.Sprintf("PoolPolicy %s cannot be read: %s", o.Name, phrase.Clip(err.Error(), 200)),
			Fix:    "Correct it, or save the cluster with nodemolt capture.", Source: o.String(),
		}
		return
	}
	// As with any other kind, a later copy replaces an earlier one.
	d.Policies.Items = append(slices.DeleteFunc(d.Policies.Items, func(other v1alpha1.PoolPolicy) bool { return other.Name == p.Name }), p)
}

// finishPolicies leaves a dump that lacks them its verdict, and says so where nodemolt seems to be installed.
func (d *dump) finishPolicies() {
	switch {
	case d.capture != nil && d.capture.PolicyGap != nil:
		d.Policies.Gap = d.capture.PolicyGap
	case d.capture != nil && slices.Contains(d.capture.Kinds, cluster.Policies), len(d.Policies.Items) > 0:
	case len(d.Cluster.States)+len(d.Cluster.Rollouts) > 0:
		d.Notes = append(d.Notes, "The dump has no PoolPolicy, so nothing was inherited from one. "+captureFix)
	}
}
