package controller

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/rollout/cordon"
	"github.com/nodemolt/nodemolt/internal/rollout/node"
)

const callsAtOnce = 16

// errOutdated is a write that was not sent, since the snapshot that it rests on has proved old.
var errOutdated = errors.New("the snapshot is out of date")

func inParallel(n int, call func(i int) error) []error {
	errs := make([]error, n)
	var group errgroup.Group
	group.SetLimit(callsAtOnce)
	for i := range n {
		group.Go(func() error {
			errs[i] = call(i)
			return nil
		})
	}
	_ = group.Wait()
	return errs
}

// write makes one call for each object, which the call overwrites with the server's reply. Every
// write names the version that it rests on, so one that fails, or is lost, is simply decided again.
// It reports which succeeded.
func (e *engine) write(ctx context.Context, kind cluster.Kind, objects []client.Object, call func(context.Context, int) error) (ok []bool, all bool) {
	errs := inParallel(len(objects), func(i int) error {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		if state, ok := objects[i].(*v1alpha1.NodeState); ok && state.Unreadable.In("spec") {
			return state.Unreadable.Err("NodeState", state.Name)
		}
		return call(ctx, i)
	})
	ok, all = make([]bool, len(objects)), true
	for i, err := range errs {
		name := objects[i].GetName()
		ok[i], all = err == nil, all && err == nil
		switch {
		case err == nil:
			e.fleet.apply(objectID{kind, cluster.Key{Name: name}}, change{trim(objects[i]), objects[i].GetResourceVersion()})
			delete(e.troubles, name)
		case apierrors.IsConflict(err), apierrors.IsNotFound(err), apierrors.IsAlreadyExists(err), errors.Is(err, errOutdated), ctx.Err() != nil:
		case e.troubles[name] != err.Error():
			e.troubles[name] = err.Error()
			e.log.Error(err, "A write failed, and will be tried again", "kind", kind, "name", name)
		}
	}
	return ok, all
}

// store writes the states of nodes, and tells of the steps that they record.
func (e *engine) store(ctx context.Context, run *node.Run, moves []node.Move) (all bool) {
	var due []node.Move
	var objects []client.Object
	for _, move := range moves {
		if move.Next != nil {
			due, objects = append(due, move), append(objects, move.Next)
		}
	}
	ok, all := e.write(ctx, cluster.States, objects, func(ctx context.Context, i int) error {
		if due[i].Emptied {
			if err := e.confirmEmpty(ctx, run, due[i].Member); err != nil {
				return err
			}
		}
		return e.client.Update(ctx, objects[i])
	})
	for i, move := range due {
		if ok[i] && run != nil {
			e.announceNode(run, move)
		}
	}
	return all
}

// confirmEmpty asks the API server itself, since a pod may have landed that the watch has yet to show.
func (e *engine) confirmEmpty(ctx context.Context, run *node.Run, m node.Member) error {
	pods, err := e.kube.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + m.Node.Name})
	if err != nil {
		return err
	}
	live := cluster.New("")
	for i := range pods.Items {
		live.Set(&pods.Items[i])
	}
	for _, p := range live.Pods {
		if run.Rules.Blocks(m.Node, p, m.Record, time.Now()) {
			return errOutdated
		}
	}
	return nil
}

// syncMarks gives every node the marks that it should have, and returns those that still lack them.
func (e *engine) syncMarks(ctx context.Context) (unsettled []*cluster.Node) {
	wants, now := node.Marks(e.fleet.Snapshot), time.Now()
	var nodes []*cluster.Node
	var objects []client.Object
	var patches [][]byte
	for _, n := range e.fleet.AllNodes() {
		if patch := cordon.Patch(n, wants[n.Name], now); patch != nil {
			nodes, patches = append(nodes, n), append(patches, patch)
			objects = append(objects, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.Name}})
		}
	}
	ok, _ := e.write(ctx, cluster.Nodes, objects, func(ctx context.Context, i int) error {
		return e.client.Patch(ctx, objects[i], client.RawPatch(types.MergePatchType, patches[i]))
	})
	for i, n := range nodes {
		if !ok[i] {
			unsettled = append(unsettled, n)
		}
	}
	return unsettled
}

// editRollout changes a rollout's metadata. Its spec is the user's.
func (e *engine) editRollout(ctx context.Context, r *v1alpha1.NodeRollout, edit func(*v1alpha1.NodeRollout)) bool {
	// The caller's copy may hold inherited settings.
	r = e.fleet.Rollouts[r.Name]
	next := r.DeepCopy()
	edit(next)
	_, ok := e.write(ctx, cluster.Rollouts, []client.Object{next}, func(ctx context.Context, _ int) error {
		return e.client.Patch(ctx, next, client.MergeFromWithOptions(r, client.MergeFromWithOptimisticLock{}))
	})
	return ok
}

// commit stores a change to the status, with the summary that follows from it. Act on it only if
// it reports success.
func (e *engine) commit(ctx context.Context, t *task, edit func(*v1alpha1.NodeRolloutStatus)) bool {
	run := e.load(t)
	before := run.NodeRollout
	run.NodeRollout = before.DeepCopy()
	edit(&run.Status)
	run.Status = run.Summarize(t.activity, time.Now())
	// Inherited settings are never sent.
	e.fleet.Rollouts[t.name].Spec.DeepCopyInto(&run.Spec)
	_, ok := e.write(ctx, cluster.Rollouts, []client.Object{run.NodeRollout}, func(ctx context.Context, _ int) error {
		return e.client.Status().Update(ctx, run.NodeRollout)
	})
	if ok {
		t.written = time.Now()
		e.announce(t, before, run.NodeRollout)
	}
	return ok
}
