package controller

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster/watch"
	"github.com/nodemolt/nodemolt/internal/controller/background"
)

const healthPause = 500 * time.Millisecond

// addHealth shows a failing watch in the readiness probe, in the log, and on the leader's Lease for status and doctor.
func addHealth(mgr manager.Manager, kube kubernetes.Interface, cache *watch.Cache) error {
	// A standby watches nothing, and so is ready.
	ready := func(*http.Request) error {
		if failure := cache.Failure(); failure != "" {
			return errors.New(failure)
		}
		return nil
	}
	logged, published := "", "what the last leader left"
	publish := func(ctx context.Context) (time.Duration, error) {
		failure := cache.Failure()
		if failure != logged {
			logged = failure
			mgr.GetLogger().Info(cmp.Or(failure, "the watches work again"), "event", v1alpha1.ReasonWatchFailing)
		}
		// The Lease is renewed all the time, so a conflict is no news.
		if failure != published && annotateLease(ctx, kube, failure) == nil {
			published = failure
		}
		return healthPause, nil
	}
	return errors.Join(mgr.AddReadyzCheck("watches", ready), background.AddSingleton(mgr, "health", healthPause, publish))
}

func annotateLease(ctx context.Context, kube kubernetes.Interface, failure string) error {
	ctx, cancel := context.WithTimeout(ctx, background.Timeout)
	defer cancel()
	leases := kube.CoordinationV1().Leases(v1alpha1.SystemNamespace)
	lease, err := leases.Get(ctx, v1alpha1.LeaderLease, metav1.GetOptions{})
	if err != nil || lease.Annotations[v1alpha1.WatchFailingAnnotation] == failure {
		return err
	}
	if metav1.SetMetaDataAnnotation(&lease.ObjectMeta, v1alpha1.WatchFailingAnnotation, failure); failure == "" {
		delete(lease.Annotations, v1alpha1.WatchFailingAnnotation)
	}
	_, err = leases.Update(ctx, lease, metav1.UpdateOptions{})
	return err
}
