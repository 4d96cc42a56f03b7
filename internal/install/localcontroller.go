package install

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodemolt/nodemolt/deploy"
)

// A localController is a controller in this process. It takes the Lease like any other, so two never work at once.
type localController struct {
	foundation []*unstructured.Unstructured
	cancel     context.CancelFunc
	ended      chan struct{}
	err        error
}

// ensure starts it if the cluster has no working controller.
func (l *localController) ensure(ctx context.Context, u Uninstaller) error {
	if l.ended == nil {
		running, err := u.ControllerRunning(ctx)
		if running || err != nil {
			return err
		}
		if l.foundation, err = Foundation(); err != nil {
			return err
		}
	}
	// This is repeated, since a namespace that was being deleted can be made again only once it has gone.
	if err := u.createMissing(ctx, l.foundation); err != nil {
		return fmt.Errorf("restore the CRDs and namespaces: %w", err)
	}
	select {
	case <-l.ended:
		return fmt.Errorf("the controller that ran here has stopped: %w", cmp.Or(l.err, ctx.Err()))
	default:
	}
	if l.ended != nil {
		return nil
	}
	u.Notef("No controller is running, so one runs here until the nodes are cleaned up.")
	ctx, l.cancel = context.WithCancel(ctx)
	l.ended = make(chan struct{})
	go func() {
		defer close(l.ended)
		l.err = u.RunController(ctx)
	}()
	return nil
}

func (l *localController) stop() {
	if l.ended != nil {
		l.cancel()
		<-l.ended
	}
}

// createMissing leaves alone the objects that exist, since they may be newer than this program's.
func (c Cluster) createMissing(ctx context.Context, objects []*unstructured.Unstructured) error {
	return deploy.Apply(ctx, c, slices.DeleteFunc(slices.Clone(objects), func(o *unstructured.Unstructured) bool {
		return !apierrors.IsNotFound(c.Get(ctx, client.ObjectKeyFromObject(o), o.DeepCopy()))
	}))
}
