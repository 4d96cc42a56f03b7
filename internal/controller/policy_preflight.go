package controller

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster/load"
	"github.com/nodemolt/nodemolt/internal/policy"
	"github.com/nodemolt/nodemolt/internal/preflight"
	"github.com/nodemolt/nodemolt/internal/provider"
)

// policyFacts are those that no watch brings. All policies share them.
type policyFacts struct {
	cloud   fetched[*provider.Facts]
	cluster fetched[outsideFacts]
	workers sync.WaitGroup

	// nodes holds provider IDs.
	nodes, pools []string
}

// fetched is a value that is renewed in the background, when someone has found it too old.
type fetched[T any] struct {
	value T
	// time is when its fetch began, and running when the one under way did.
	time, running time.Time
	wanted        bool
	result        chan T
}

// since reports whether the value is from t or later, and otherwise asks for a new one.
func (f *fetched[T]) since(t time.Time) bool {
	fresh := !f.time.IsZero() && !f.time.Before(t)
	f.wanted = f.wanted || !fresh && (f.result == nil || f.running.Before(t))
	return fresh
}

func (f *fetched[T]) renew(ctx context.Context, workers *sync.WaitGroup, fetch func(context.Context) T) {
	select {
	case f.value = <-f.result:
		f.time, f.result, f.wanted = f.running, nil, false
	default:
	}
	if f.wanted && f.result == nil {
		result := make(chan T, 1)
		f.result, f.running, f.wanted = result, time.Now(), false
		workers.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, 4*callTimeout)
			defer cancel()
			result <- fetch(ctx)
		})
	}
}

// cloudPause is how old the cloud's settings may get. By default it is 5 minutes.
func (p *policies) cloudPause() time.Duration { return 10 * p.Recheck }

func (p *policies) gatherFacts(ctx context.Context) {
	facts := &p.outside
	nodes, pools, last := facts.nodes, facts.pools, facts.cloud.value
	facts.cloud.renew(ctx, &facts.workers, func(ctx context.Context) *provider.Facts {
		cloud := p.Connect.Inspect(ctx, nodes)
		if cloud != nil && last != nil && len(last.GapsIn(provider.SourceCluster)) == 0 && slices.ContainsFunc(cloud.GapsIn(provider.SourceCluster), passing) {
			// A moment's trouble must neither lift a conflict nor withdraw an approved rollout.
			return last
		}
		return cloud
	})
	facts.cluster.renew(ctx, &facts.workers, func(ctx context.Context) outsideFacts {
		found := outsideFacts{apis: load.APIs(ctx, p.config)}
		found.autoscaler, _ = load.Autoscaler(ctx, p.config, pools)
		return found
	})
}

func passing(gap provider.Gap) bool { return gap.Cause.Class.CanPass() }

// survey runs the policy's pre-flight if it is due, and reports whether there is one for the policy as it is.
func (p *policies) survey(in policy.Input, memory *policyMemory) bool {
	settings := in.Policy.Spec.Preflight
	interval := settings.Interval.Or(v1alpha1.DefaultPreflightInterval)
	if settings.Skip || interval == 0 {
		memory.survey, memory.surveyed = policy.Survey{}, time.Time{}
		return true
	}
	current := !memory.surveyed.Before(memory.edited)
	if current && in.Now.Sub(memory.surveyed) < interval {
		return true
	}
	from := memory.edited
	if current {
		from = memory.surveyed.Add(interval / 2)
	}
	if cloud, cluster := p.outside.cloud.since(from), p.outside.cluster.since(from); !cloud || !cluster {
		return current
	}
	found := p.outside.cluster.value
	memory.survey, memory.surveyed, memory.stored = policy.Inspect(in, found.apis, found.autoscaler), in.Now, false
	return true
}

// storeSurvey keeps the policy's PreflightReport current, and tells of what is new in it.
func (p *policies) storeSurvey(ctx context.Context, subject *v1alpha1.PoolPolicy, memory *policyMemory) error {
	if memory.surveyed.IsZero() || subject.DeletionTimestamp != nil {
		return nil
	}
	if subject.Status.Preflight = memory.survey.Verdict; memory.stored {
		return nil
	}
	report := &v1alpha1.PreflightReport{ObjectMeta: metav1.ObjectMeta{Name: "policy-" + subject.Name}}
	findings := bounded(memory.survey.Findings)
	var before []preflight.Finding
	if _, err := controllerutil.CreateOrUpdate(ctx, p.client, report, func() error {
		if metav1.IsControlledBy(report, subject) {
			if before = report.Findings; equality.Semantic.DeepEqual(before, findings) {
				return nil
			}
		}
		report.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(subject, v1alpha1.GroupVersion.WithKind("PoolPolicy"))}
		report.ChangeTime, report.Verdict, report.Counts, report.Findings = metav1.Now(), memory.survey.Verdict, memory.survey.Counts(), findings
		return nil
	}); err != nil {
		return err
	}
	memory.stored = true
	told := map[string]int{}
	for _, f := range findings {
		reason, message := eventReason(f), describeFinding(f)
		if f.Check == preflight.ClusterChannelCheck && f.Severity != v1alpha1.SeverityInfo {
			reason, message = "ClusterChannel", "to stop AKS's cluster channel, run "+f.Fix+"; "+f.Message
		}
		known := slices.ContainsFunc(before, func(old preflight.Finding) bool {
			return old.Check == f.Check && old.Object == f.Object && old.Severity == f.Severity
		})
		if reason != "" && !known && told[reason] < maxEventsOfAKind {
			told[reason]++
			related := &corev1.ObjectReference{APIVersion: f.Object.APIVersion, Kind: f.Object.Kind, Namespace: f.Object.Namespace, Name: f.Object.Name, FieldPath: f.Check}
			p.tellOf(subject, related, corev1.EventTypeWarning, reason, message)
		}
	}
	if len(blockers(before)) > 0 && len(blockers(findings)) == 0 {
		p.tellOf(subject, nil, corev1.EventTypeNormal, "PreflightCleared", "no pre-flight check would hold a rollout any more")
	}
	return nil
}

// keepChannel stops or restores AKS's cluster channel. It acts on what current has stored, and leaves the next record in next.
func (p *policies) keepChannel(ctx context.Context, current, next *v1alpha1.PoolPolicy, memory *policyMemory) error {
	optIn, stopped := policy.StopsChannel(current), current.Status.StoppedClusterChannel != nil
	// The record must outlive a deletion, so the channel is touched only under a finalizer.
	if held := controllerutil.ContainsFinalizer(current, v1alpha1.CleanupFinalizer); held != stopped {
		return p.holdDeletion(ctx, current, stopped)
	}
	if !optIn && !stopped || optIn && memory.surveyed.Before(memory.edited) {
		return nil
	}
	// The record must not be dropped on a picture of the cloud from before our own write.
	if !p.outside.cloud.since(memory.channelAsked) {
		return nil
	}
	step := policy.StepChannel(current, p.outside.cloud.value, memory.survey)
	if next.Status.StoppedClusterChannel = step.Record; step.To != "" && time.Since(memory.channelAsked) >= 2*p.Recheck {
		p.setChannel(ctx, current, step, memory)
	}
	return nil
}

func (p *policies) holdDeletion(ctx context.Context, current *v1alpha1.PoolPolicy, hold bool) error {
	edited := current.DeepCopy()
	if hold {
		controllerutil.AddFinalizer(edited, v1alpha1.CleanupFinalizer)
	} else {
		controllerutil.RemoveFinalizer(edited, v1alpha1.CleanupFinalizer)
	}
	return p.client.Patch(ctx, edited, client.MergeFromWithOptions(current, client.MergeFromWithOptimisticLock{}))
}

func (p *policies) setChannel(ctx context.Context, subject *v1alpha1.PoolPolicy, step policy.ChannelStep, memory *policyMemory) {
	cloud, err := p.Connect(ctx, p.outside.nodes)
	if keeper, capable := cloud.(provider.ChannelKeeper); capable {
		err = keeper.SetUpgradeChannel(ctx, step.From, step.To)
	} else if err == nil {
		err = provider.ErrNoCloud
	}
	done := fmt.Sprintf("set AKS's cluster channel from %s to %s", step.From, step.To)
	switch memory.channelAsked = time.Now(); {
	case err != nil:
		p.tellOf(subject, nil, corev1.EventTypeWarning, "ClusterChannelUnchanged", fmt.Sprintf("cannot set AKS's cluster channel to %s: %v", step.To, err))
	case !policy.StopsChannel(subject) && memory.survey.RemovedAPI != "":
		p.tellOf(subject, nil, corev1.EventTypeWarning, "ClusterChannelSet", done+", although the next minor version removes an API in use: "+memory.survey.RemovedAPI)
	default:
		p.tellOf(subject, nil, corev1.EventTypeNormal, "ClusterChannelSet", done)
	}
}
