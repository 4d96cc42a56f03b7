package controller

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/monitoring/alerts"
	"github.com/nodemolt/nodemolt/internal/phrase"
	"github.com/nodemolt/nodemolt/internal/policy"
)

// policies reconciles PoolPolicies. It borrows the engine's snapshot rather than keep a second one, and
// touches no node: it only creates, steers and deletes rollouts.
type policies struct {
	*engine
	outside policyFacts
	memory  map[types.UID]*policyMemory
}

// policyMemory is what may be forgotten about a policy.
type policyMemory struct {
	survey     policy.Survey
	generation int64
	// edited is when this generation was first seen.
	edited, surveyed time.Time
	stored           bool
	// refused is the API server's last objection to one of its rollouts.
	refused, failure string
	channelAsked     time.Time
}

// visit runs look on the engine's goroutine, between two passes. It reports whether it did.
func (e *engine) visit(ctx context.Context, look func(*cluster.Snapshot)) bool {
	done := make(chan struct{})
	select {
	case e.visits <- func() { look(e.fleet.Snapshot); close(done) }:
		nudge(e.wake)
	case <-ctx.Done():
		return false
	}
	select {
	case <-done:
		return true
	case <-ctx.Done():
		return false
	}
}

func (e *engine) serveVisit() {
	select {
	case look := <-e.visits:
		look()
	default:
	}
}

func (p *policies) run(ctx context.Context) error {
	defer p.outside.workers.Wait()
	for {
		p.pass(ctx)
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(max(p.Recheck/30, 300*time.Millisecond)):
		}
	}
}

func (p *policies) pass(ctx context.Context) {
	var all []v1alpha1.PoolPolicy
	var decisions []*policy.Decision
	if !p.visit(ctx, func(s *cluster.Snapshot) { all, decisions = p.decideAll(s) }) || len(all) == 0 {
		return
	}
	p.gatherFacts(ctx)
	for i, d := range decisions {
		if d != nil {
			p.carryOut(ctx, &all[i], d)
		}
	}
}

// decideAll returns copies of the policies, and the decision on each. It runs on the engine's goroutine.
func (p *policies) decideAll(s *cluster.Snapshot) (all []v1alpha1.PoolPolicy, decisions []*policy.Decision) {
	memory := map[types.UID]*policyMemory{}
	for _, name := range slices.Sorted(maps.Keys(p.fleet.upkeep.policies)) {
		item := p.fleet.upkeep.policies[name]
		all, memory[item.UID] = append(all, *item.DeepCopy()), cmp.Or(p.memory[item.UID], &policyMemory{})
	}
	if p.memory = memory; len(all) == 0 {
		return nil, nil
	}
	var images []v1alpha1.NodeImage
	for _, name := range slices.Sorted(maps.Keys(p.fleet.images)) {
		images = append(images, *p.fleet.images[name])
	}
	claims := policy.NewClaims(all)
	for i := range all {
		decisions = append(decisions, p.decide(policy.Input{Policy: &all[i], Claims: claims, Fleet: s, Images: images, Now: time.Now()}))
	}
	p.outside.nodes, p.outside.pools = providerIDs(s), s.Pools()
	return all, decisions
}

// decide returns nil while facts that the policy depends on are still being gathered.
func (p *policies) decide(in policy.Input) *policy.Decision {
	spec, memory := &in.Policy.Spec, p.memory[in.Policy.UID]
	// A deleted policy claims no node, so deciding on it only withdraws its rollouts.
	if in.Policy.DeletionTimestamp != nil && !controllerutil.ContainsFinalizer(in.Policy, v1alpha1.CleanupFinalizer) {
		return nil
	}
	if memory.generation != in.Policy.Generation {
		memory.generation, memory.edited = in.Policy.Generation, in.Now
	}
	in.Cloud = p.outside.cloud.value
	needsCloud := policy.NeedsCloud(spec) || policy.NamesEmptyPool(spec, in.Fleet)
	if needsCloud || in.Policy.Status.StoppedClusterChannel != nil {
		p.outside.cloud.since(in.Now.Add(-p.cloudPause()))
	}
	surveyed := p.survey(in, memory)
	unready := needsCloud && !p.outside.cloud.since(memory.edited) || spec.Preflight.HoldForRemovedAPIs && !surveyed
	if unready && !spec.Suspend {
		return nil
	}
	_, in.Invalid = alerts.New(spec.Health.Prometheus)
	in.RemovedAPI, in.Refusal = memory.survey.RemovedAPI, memory.refused
	d := policy.Decide(in)
	d.Status.LostNewNodes = p.fleet.upkeep.losses.Of(in.Policy, in.Now)
	return &d
}

func (p *policies) carryOut(ctx context.Context, current *v1alpha1.PoolPolicy, d *policy.Decision) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	memory := p.memory[current.UID]
	var failures []error
	// A write that rests on an old version is simply decided again.
	note := func(err error) bool {
		if err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) && !apierrors.IsAlreadyExists(err) && !errors.Is(err, context.Canceled) {
			failures = append(failures, err)
		}
		return err == nil
	}
	for _, r := range d.Update {
		note(p.client.Update(ctx, r))
	}
	for _, r := range d.Delete {
		note(p.client.Delete(ctx, r.DeepCopy(), client.Preconditions{UID: &r.UID, ResourceVersion: &r.ResourceVersion}))
	}
	for _, r := range d.Create {
		if note(p.client.Create(ctx, r)) {
			p.tellOf(current, r, corev1.EventTypeNormal, "RolloutCreated", "created rollout "+r.Name+": "+r.Annotations[v1alpha1.PolicyCauseAnnotation])
		}
	}
	if memory.refused = ""; len(failures) > 0 {
		memory.refused = failures[0].Error()
	}

	next := current.DeepCopy()
	next.Status = d.Status
	note(p.storeSurvey(ctx, next, memory))
	note(p.keepChannel(ctx, current, next, memory))
	if !equality.Semantic.DeepEqual(next.Status, current.Status) && note(p.client.Status().Update(ctx, next)) {
		p.announcePolicy(current, next)
	}
	if err := errors.Join(failures...); err == nil {
		memory.failure = ""
	} else if err.Error() != memory.failure {
		memory.failure = err.Error()
		p.log.Error(err, "A write failed, and will be tried again", "policy", current.Name)
	}
}

func (p *policies) tellOf(subject *v1alpha1.PoolPolicy, related runtime.Object, kind, reason, message string) {
	message = phrase.Clip(message, maxNoteBytes)
	p.log.Info(message, "policy", subject.Name, "event", reason)
	p.events.Eventf(subject, related, kind, reason, "Reconcile", "%s", message)
}

func (p *policies) announcePolicy(before, after *v1alpha1.PoolPolicy) {
	for _, name := range []string{v1alpha1.ConditionReady, v1alpha1.ConditionUpToDate} {
		was, now := meta.FindStatusCondition(before.Status.Conditions, name), meta.FindStatusCondition(after.Status.Conditions, name)
		reason := v1alpha1.Reason(now.Reason)
		alarming := name == v1alpha1.ConditionReady && now.Status == metav1.ConditionFalse ||
			reason == v1alpha1.ReasonBackoff || reason == v1alpha1.ReasonRebootLoop || reason == v1alpha1.ReasonRemovedAPI
		if alarming && (was == nil || was.Reason != now.Reason) {
			p.tellOf(after, nil, corev1.EventTypeWarning, now.Reason, now.Message)
		}
	}
}
