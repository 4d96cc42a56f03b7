package image

import (
	"cmp"
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
)

const holdPause = 10 * time.Second

// watchHolds removes the annotation of each rollback's hold that has ended. Left in place, it would
// be in force again if the policy went back to the image that was rolled back.
func (k *Keeper) watchHolds(ctx context.Context) {
	for trouble := ""; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(min(cmp.Or(k.Interval, holdPause), holdPause)):
		}
		if err := k.clearHolds(ctx); err != nil && err.Error() != trouble && ctx.Err() == nil {
			trouble = err.Error()
			k.Log.Error(err, "Cannot clear the holds of rollbacks")
		}
	}
}

func (k *Keeper) clearHolds(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	var all v1alpha1.PoolPolicyList
	if err := k.Client.List(ctx, &all); err != nil {
		return err
	}
	for i := range all.Items {
		p := &all.Items[i]
		ended := p.EndedHolds()
		if len(ended) == 0 {
			continue
		}
		// The lock spares a hold that a new rollback has just set.
		patch := client.MergeFromWithOptions(p.DeepCopy(), client.MergeFromWithOptimisticLock{})
		for _, key := range ended {
			delete(p.Annotations, key)
		}
		if err := k.Client.Patch(ctx, p, patch); client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
			return err
		}
	}
	return nil
}
