// Package scalesets keeps the upgrade settings of self-managed scale sets as their policies declare
// them, and records the images of pinned ones.
package scalesets

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/nodemolt/nodemolt/internal/cluster/watch"
	"github.com/nodemolt/nodemolt/internal/provider/azure"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/image"
	"github.com/nodemolt/nodemolt/internal/policy"
	"github.com/nodemolt/nodemolt/internal/provider"
)

const syncTimeout = 2 * time.Minute

// Keeper is the reconciler. It asks Azure nothing until a policy needs it.
type Keeper struct {
	Log      logr.Logger
	Client   client.Client
	Cache    *watch.Cache
	Azure    *azure.Cloud
	Interval time.Duration
}

// Sync returns how long it is until the next.
func (k *Keeper) Sync(ctx context.Context) (time.Duration, error) { return k.Interval, k.sync(ctx) }

func concerned(p v1alpha1.PoolPolicy) bool {
	return p.Spec.ScaleSet != nil || image.IsReference(p.Spec.Image.Pin) || meta.FindStatusCondition(p.Status.Conditions, v1alpha1.ConditionScaleSetsConfigured) != nil
}

func (k *Keeper) sync(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	var snapshot *cluster.Snapshot
	var policies []v1alpha1.PoolPolicy
	err := k.Cache.Read(func(s *cluster.Snapshot) {
		if policies = s.Policies.List(); slices.ContainsFunc(policies, concerned) {
			snapshot = s.WithoutWorkloads()
		}
	})
	if snapshot == nil {
		return err
	}
	s := survey{sets: setsOf(snapshot.AllNodes(), policy.NewClaims(policies)), rollouts: cluster.ByName[v1alpha1.NodeRollout](snapshot.Rollouts).List()}
	found, err := k.Azure.Find(ctx, snapshot.ProviderIDs())
	s.err = err
	if err == nil && found.ScaleSets != nil {
		s.azure = found.ScaleSets
		s.pools, s.err = s.azure.NearbyPools(ctx)
		s.addEmpty(policies)
	}
	var failures []error
	for i := range policies {
		failures = append(failures, k.keep(ctx, policies[i].Name, s), k.recordImages(ctx, &policies[i], s, snapshot))
	}
	return errors.Join(failures...)
}

// keep sets one policy's scale sets right, and says in its status how they stand.
func (k *Keeper) keep(ctx context.Context, name string, s survey) error {
	// The cloud may have been slow, so the policy is read again.
	p := &v1alpha1.PoolPolicy{}
	if err := k.Client.Get(ctx, client.ObjectKey{Name: name}, p); err != nil {
		return client.IgnoreNotFound(err)
	}
	before := p.DeepCopy()
	if p.Spec.ScaleSet == nil {
		meta.RemoveStatusCondition(&p.Status.Conditions, v1alpha1.ConditionScaleSetsConfigured)
	} else {
		condition, updates := s.judge(p)
		for _, update := range updates {
			if _, err := s.azure.UpdatePool(ctx, update); err != nil {
				condition = falseSince(v1alpha1.Reason(provider.ClassOf(err)), "scale set %s: %v", update.Pool, err)
			} else {
				k.Log.Info("set a scale set's upgrade settings", "policy", p.Name, "scaleSet", update.Pool, "settings", *update.Change.Policy)
			}
		}
		condition.Type, condition.ObservedGeneration = v1alpha1.ConditionScaleSetsConfigured, p.Generation
		meta.SetStatusCondition(&p.Status.Conditions, condition)
	}
	if slices.Equal(before.Status.Conditions, p.Status.Conditions) {
		return nil
	}
	// The other conditions are the policy's reconciler's. If that has written meanwhile, the next look tries again.
	err := k.Client.Status().Update(ctx, p)
	if apierrors.IsConflict(err) {
		return nil
	}
	return client.IgnoreNotFound(err)
}

// recordImages stores what Azure says that each node of a pinned pool runs, since no label does.
func (k *Keeper) recordImages(ctx context.Context, p *v1alpha1.PoolPolicy, s survey, snapshot *cluster.Snapshot) error {
	if s.azure == nil || !image.IsReference(p.Spec.Image.Pin) {
		return nil
	}
	// The states are read first, so that a write fails if a rollout has finished a node since Azure answered.
	var states v1alpha1.NodeStateList
	if err := k.Client.List(ctx, &states); err != nil {
		return err
	}
	machines, err := s.azure.Machines(ctx, p.Spec.Pool)
	if err != nil {
		return err
	}
	ids := map[string]string{}
	for _, n := range snapshot.AllNodes() {
		ids[n.Name] = n.ProviderID
	}
	byNode, _ := provider.Join(machines, ids)
	var failures []error
	for i := range states.Items {
		state := &states.Items[i]
		if machine, known := byNode[state.Name]; known && !strings.EqualFold(state.Spec.Image, machine.Image) {
			state.Spec.Image = machine.Image
			if err := k.Client.Update(ctx, state); !apierrors.IsConflict(err) {
				failures = append(failures, client.IgnoreNotFound(err))
			}
		}
	}
	return errors.Join(failures...)
}
