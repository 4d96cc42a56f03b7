package policy

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/controller/check"
	"github.com/nodemolt/nodemolt/internal/policy"
)

// survey runs the policy's pre-flight if it is due, and reports whether there is one for the policy as it is.
func (r *Reconciler) survey(in policy.Input, m *memory) bool {
	settings := in.Policy.Spec.Preflight
	interval := settings.Interval.Or(v1alpha1.DefaultPreflightInterval)
	if settings.Skip || interval == 0 {
		m.survey, m.surveyed = policy.Survey{}, time.Time{}
		return true
	}
	current := !m.surveyed.Before(m.edited)
	if current && in.Now.Sub(m.surveyed) < interval {
		return true
	}
	from := m.edited
	if current {
		from = m.surveyed.Add(interval / 2)
	}
	cloud, apis, autoscaler := r.Facts.Cloud(in.Cluster, from), r.Facts.APIs(from), r.Facts.Autoscaler(in.Cluster, from)
	if cloud.Began.Before(from) || apis.Began.Before(from) || autoscaler.Began.Before(from) {
		return current
	}
	in.Cloud = cloud.Value.Steady
	m.survey, m.surveyed, m.stored = policy.Inspect(in, apis.Value, autoscaler.Value, r.ProviderChecks...), in.Now, false
	return true
}

// storeSurvey keeps the policy's PreflightReport current.
func (r *Reconciler) storeSurvey(ctx context.Context, p *v1alpha1.PoolPolicy, m *memory) error {
	if m.surveyed.IsZero() || p.DeletionTimestamp != nil {
		return nil
	}
	if p.Status.Preflight = m.survey.Verdict; m.stored {
		return nil
	}
	err := r.Reports.Store(ctx, p, "policy-"+p.Name, m.survey.Report, check.SameFindings)
	m.stored = err == nil
	return err
}

// keepChannel stops or restores AKS's cluster channel. It acts on what current has stored, and leaves the next record in next.
func (r *Reconciler) keepChannel(ctx context.Context, current, next *v1alpha1.PoolPolicy, m *memory, nodes *cluster.Snapshot) error {
	optIn, stopped := policy.StopsChannel(current), current.Status.StoppedClusterChannel != nil
	// The record must outlive a deletion, so the channel is touched only under a finalizer.
	if controllerutil.ContainsFinalizer(current, v1alpha1.CleanupFinalizer) != stopped {
		return r.setFinalizer(ctx, current, stopped)
	}
	if !optIn && !stopped || optIn && m.surveyed.Before(m.edited) {
		return nil
	}
	// The record must not be dropped on a reading from before our own write.
	notBefore := cmp.Or(m.channelAsked, m.edited)
	cloud := r.Facts.Cloud(nodes, notBefore)
	if cloud.Began.Before(notBefore) {
		return nil
	}
	step := policy.StepChannel(current, cloud.Value.Steady, m.survey)
	if next.Status.StoppedClusterChannel = step.Record; step.To != "" && time.Since(m.channelAsked) >= 2*r.Pace.Long() {
		err := r.SetChannel(ctx, nodes.ProviderIDs(), step.From, step.To)
		m.channelAsked = time.Now()
		r.announceChannel(current, step, m, err)
	}
	return nil
}

func (r *Reconciler) setFinalizer(ctx context.Context, current *v1alpha1.PoolPolicy, on bool) error {
	edited := current.DeepCopy()
	if on {
		controllerutil.AddFinalizer(edited, v1alpha1.CleanupFinalizer)
	} else {
		controllerutil.RemoveFinalizer(edited, v1alpha1.CleanupFinalizer)
	}
	return r.Client.Patch(ctx, edited, client.MergeFromWithOptions(current, client.MergeFromWithOptimisticLock{}))
}

func (r *Reconciler) announceChannel(p *v1alpha1.PoolPolicy, step policy.ChannelStep, m *memory, err error) {
	done := fmt.Sprintf("set AKS's cluster channel from %s to %s", step.From, step.To)
	switch {
	case err != nil:
		r.Events.Record(p, nil, true, "ClusterChannelUnchanged", fmt.Sprintf("cannot set AKS's cluster channel to %s: %v", step.To, err))
	case !policy.StopsChannel(p) && m.survey.RemovedAPI != "":
		r.Events.Record(p, nil, true, "ClusterChannelSet", done+", although the next minor version removes an API in use: "+m.survey.RemovedAPI)
	default:
		r.Events.Record(p, nil, false, "ClusterChannelSet", done)
	}
}
