package background

import (
	"context"
	"errors"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/nodemolt/nodemolt/internal/cluster/watch"
)

// Queue holds the requests of one reconciler.
type Queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// AddReconciler runs a reconciler on the leader. feed is called once, to fill its queue. After a failure it
// backs off from pause to ten times that.
func AddReconciler(mgr manager.Manager, name string, pause time.Duration, feed func(Queue), r reconcile.Func) error {
	c, err := controller.New(name, mgr, controller.Options{
		// A process may run several controllers in turn.
		SkipNameValidation: new(true),
		RateLimiter:        workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](pause, 10*pause),
		Reconciler: reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
			result, err := r(ctx, request)
			if errors.Is(err, watch.ErrNotCurrent) || errors.Is(err, context.Canceled) {
				return reconcile.Result{RequeueAfter: min(pause, time.Second)}, nil
			}
			return result, err
		}),
	})
	if err != nil {
		return err
	}
	return c.Watch(source.Func(func(_ context.Context, queue Queue) error {
		feed(queue)
		return nil
	}))
}

// AddSingleton runs a reconciler of the whole cluster. sync returns how long it is until the next.
func AddSingleton(mgr manager.Manager, name string, pause time.Duration, sync func(context.Context) (time.Duration, error)) error {
	return AddReconciler(mgr, name, pause, func(queue Queue) { queue.Add(reconcile.Request{}) },
		func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
			next, err := sync(ctx)
			if err != nil {
				return reconcile.Result{}, err
			}
			return reconcile.Result{RequeueAfter: next}, nil
		})
}
