package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/deploy"
	"github.com/nodemolt/nodemolt/internal/controller"
	"github.com/nodemolt/nodemolt/internal/install/doctor"
	"github.com/nodemolt/nodemolt/internal/phrase"
)

// leftovers is what a controller must undo before nodemolt can go.
type leftovers struct {
	// work holds the policies, then the rollouts.
	work   []*unstructured.Unstructured
	marked []string
	// gated nodes have the start-up taint, and are not being patched or rebooted behind it.
	gated []corev1.Node
	// overridden nodes have their own updater switched, and an agent to switch it back. Stranded ones have no agent.
	overridden, stranded []string
}

func (l leftovers) none() bool { return len(l.work)+len(l.marked)+len(l.overridden) == 0 }

func (l leftovers) String() string {
	var work, parts []string
	for _, o := range l.work {
		work = append(work, deploy.ID(o)+holdup(o))
	}
	if len(work) > 0 {
		parts = append(parts, phrase.List(work, 3))
	}
	if len(l.marked) > 0 {
		parts = append(parts, "the cordons, taints and labels on "+phrase.List(l.marked, 3))
	}
	if len(l.overridden) > 0 {
		parts = append(parts, "the updater's setting on "+phrase.List(l.overridden, 3))
	}
	return phrase.Line(cmp.Or(strings.Join(parts, "; "), "nothing"))
}

// holdup says why a deleted object stays: for another tool's finalizer, or else as it says of itself.
func holdup(o *unstructured.Unstructured) string {
	finalizers := o.GetFinalizers()
	if o.GetDeletionTimestamp() != nil && len(finalizers) > 0 && !slices.Contains(finalizers, v1alpha1.CleanupFinalizer) {
		return " (kept by the finalizer " + phrase.List(finalizers, 3) + ")"
	}
	conditions, _, _ := unstructured.NestedSlice(o.Object, "status", "conditions")
	for _, item := range conditions {
		if c, ok := item.(map[string]any); ok && c["type"] == v1alpha1.ConditionReady && o.GetDeletionTimestamp() != nil {
			return fmt.Sprintf(" (%v)", c["message"])
		}
	}
	return ""
}

func (c *connection) leftovers(ctx context.Context) (l leftovers, err error) {
	for _, kind := range []string{"PoolPolicy", "NodeRollout"} {
		var list unstructured.UnstructuredList
		list.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(kind))
		if err := c.List(ctx, &list); err != nil && !missingKind(err) {
			return l, c.explainAny(err, "list", kind)
		}
		for i := range list.Items {
			l.work = append(l.work, &list.Items[i])
		}
	}
	var nodes corev1.NodeList
	if err := c.List(ctx, &nodes); err != nil {
		return l, c.explain(err, "list", "nodes")
	}
	l.marked = doctor.NodesToClean(nodes.Items)
	var states v1alpha1.NodeStateList
	if err := c.List(ctx, &states); err != nil && !missingKind(err) {
		return l, c.explain(err, "list", statesResource)
	}
	busy, ready := map[string]bool{}, readyNodes(nodes.Items)
	for _, state := range states.Items {
		// The last report of a node that has died stays fresh for minutes.
		alive := ready[state.Name] && state.Reporting(time.Now())
		busy[state.Name] = alive && (state.Spec.Patch != nil || state.Spec.Reboot != nil)
		switch {
		case state.Status.Updater == nil && state.Spec.Updater == "":
		case alive:
			l.overridden = append(l.overridden, state.Name)
		case state.Status.Updater != nil:
			l.stranded = append(l.stranded, state.Name)
		}
	}
	l.gated = slices.DeleteFunc(nodes.Items, func(n corev1.Node) bool {
		return busy[n.Name] || !slices.ContainsFunc(n.Spec.Taints, doctor.IsStartupTaint)
	})
	return l, nil
}

// removeStartupTaints does not count on a controller, since a kubelet may have set the taint with no policy to answer it.
func (c *connection) removeStartupTaints(ctx context.Context, nodes []corev1.Node) error {
	for i := range nodes {
		node := &nodes[i]
		patch := client.MergeFromWithOptions(node.DeepCopy(), client.MergeFromWithOptimisticLock{})
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, doctor.IsStartupTaint)
		if err := c.Patch(ctx, node, patch); client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
			return c.explain(err, "patch", "nodes")
		}
	}
	return nil
}

// removeLateStartupTaints is for nodes that registered before every API server had dropped the admission policy.
func (c *connection) removeLateStartupTaints(ctx context.Context) error {
	return wait.PollUntilContextCancel(ctx, uninstallPoll, true, func(ctx context.Context) (bool, error) {
		var nodes corev1.NodeList
		if err := c.List(ctx, &nodes); err != nil {
			return false, c.explain(err, "list", "nodes")
		}
		gated := slices.DeleteFunc(nodes.Items, func(n corev1.Node) bool { return !slices.ContainsFunc(n.Spec.Taints, doctor.IsStartupTaint) })
		return len(gated) == 0, c.removeStartupTaints(ctx, gated)
	})
}

// restoreNodes deletes the policies and the rollouts, and returns once a controller has undone all that they did.
func (a *app) restoreNodes(ctx context.Context, c *connection, o *uninstallOptions) (left leftovers, err error) {
	var local localController
	defer local.stop()
	var notice waitNotice
	for {
		now, err := c.leftovers(ctx)
		if err != nil {
			return left, err
		}
		if left = now; left.none() {
			break
		}
		for _, object := range left.work {
			if object.GetDeletionTimestamp() == nil {
				if err := c.remove(ctx, object); err != nil {
					return left, err
				}
			}
		}
		if len(left.work) == 0 {
			if err := c.removeStartupTaints(ctx, left.gated); err != nil {
				return left, err
			}
		}
		notice.tell(a, left.String())
		if err := local.ensure(ctx, a, c, o); err != nil {
			return left, err
		}
		select {
		case <-time.After(uninstallPoll):
		case <-ctx.Done():
			return left, ctx.Err()
		}
	}
	if len(left.stranded) > 0 {
		a.warnf("no agent is running on %s, so the OS's own updater stays as a policy set it for up to a day, and then goes back by itself", phrase.List(left.stranded, maxNamedNodes))
	}
	return left, nil
}

// A localController is a controller in this process. It takes the Lease like any other, so two never work at once.
type localController struct {
	cancel context.CancelFunc
	ended  chan struct{}
	err    error
}

// ensure starts the stand-in if the cluster has no working controller.
func (s *localController) ensure(ctx context.Context, a *app, c *connection, o *uninstallOptions) error {
	if s.ended == nil {
		if running, _, err := c.controllerRunning(ctx); running || err != nil {
			return err
		}
	}
	// This is repeated, since a namespace that was being deleted can be made again only once it has gone.
	if err := c.restoreFoundation(ctx); err != nil {
		return err
	}
	select {
	case <-s.ended:
		return fmt.Errorf("the controller that ran here has stopped: %w", cmp.Or(s.err, ctx.Err()))
	default:
	}
	if s.ended != nil {
		return nil
	}
	a.notef("No controller is running, so one runs here until the nodes are uncordoned.")
	if a.SetLibraryLogger != nil {
		a.SetLibraryLogger(logr.Discard())
	}
	ctx, s.cancel = context.WithCancel(logr.NewContext(ctx, logr.Discard()))
	s.ended = make(chan struct{})
	go func() {
		defer close(s.ended)
		s.err = controller.Run(ctx, c.config, controller.Options{PoolLabel: o.poolLabel, Azure: o.azure.New()})
	}()
	return nil
}

func (s *localController) stop() {
	if s.ended != nil {
		s.cancel()
		<-s.ended
	}
}

// restoreFoundation adds the CRDs and namespaces that are missing. Those that exist may be newer than this program's.
func (c *connection) restoreFoundation(ctx context.Context) error {
	objects, _, err := installOptions{crdsOnly: true}.render("")
	if err != nil {
		return err
	}
	objects = slices.DeleteFunc(objects, func(o *unstructured.Unstructured) bool {
		return !apierrors.IsNotFound(c.Get(ctx, client.ObjectKeyFromObject(o), o.DeepCopy()))
	})
	return c.explainAny(deploy.Apply(ctx, c, objects), "restore", "the CRDs and namespaces")
}
