package web

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/view"
)

const (
	retryDelay  = 3 * time.Second
	listTimeout = time.Minute
	pageSize    = 500
	// watchSpan bounds how long a connection that died silently is trusted.
	watchSpan = time.Minute
)

func lists() map[cluster.Kind]client.ObjectList {
	return map[cluster.Kind]client.ObjectList{
		cluster.Nodes: &corev1.NodeList{}, cluster.States: &v1alpha1.NodeStateList{}, cluster.Rollouts: &v1alpha1.NodeRolloutList{},
		cluster.Policies: &v1alpha1.PoolPolicyList{}, cluster.Images: &v1alpha1.NodeImageList{}, cluster.Reports: &v1alpha1.PreflightReportList{},
	}
}

// follower keeps the nodes and nodemolt's own objects current while Run runs. Unlike an informer's cache, it
// answers with what it has while a kind is refused or missing.
type follower struct {
	Client    client.WithWatch
	PoolLabel string
	// Observe, if set, is given each version of each object. It may be called from several goroutines.
	Observe func(client.Object)

	mu    sync.Mutex
	kinds map[cluster.Kind]*shelf
}

type shelf struct {
	objects map[string]client.Object
	err     error
}

// Run follows the cluster until ctx ends.
func (f *follower) Run(ctx context.Context) {
	var workers sync.WaitGroup
	for kind, empty := range lists() {
		workers.Go(func() {
			for ctx.Err() == nil {
				version, err := f.list(ctx, kind, empty)
				for err == nil && ctx.Err() == nil {
					version, err = f.watch(ctx, kind, empty, version)
				}
				select {
				case <-ctx.Done():
				case <-time.After(retryDelay):
				}
			}
		})
	}
	workers.Wait()
}

func (f *follower) list(ctx context.Context, kind cluster.Kind, empty client.ObjectList) (version string, err error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	objects := map[string]client.Object{}
	for next := ""; err == nil; {
		page := empty.DeepCopyObject().(client.ObjectList)
		if err = f.Client.List(ctx, page, client.Limit(pageSize), client.Continue(next)); err != nil {
			objects = nil
			break
		}
		err = meta.EachListItem(page, func(item runtime.Object) error {
			object := f.keep(item.(client.Object))
			objects[object.GetName()] = object
			return nil
		})
		if version, next = page.GetResourceVersion(), page.GetContinue(); next == "" {
			break
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.kinds == nil {
		f.kinds = map[cluster.Kind]*shelf{}
	}
	f.kinds[kind] = &shelf{objects, err}
	return version, err
}

// watch returns the version to go on from, or an error if a new list is needed.
func (f *follower) watch(ctx context.Context, kind cluster.Kind, empty client.ObjectList, version string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, watchSpan+listTimeout)
	defer cancel()
	began := time.Now()
	options := &metav1.ListOptions{ResourceVersion: version, AllowWatchBookmarks: true, TimeoutSeconds: new(int64(watchSpan.Seconds()))}
	w, err := f.Client.Watch(ctx, empty.DeepCopyObject().(client.ObjectList), &client.ListOptions{Raw: options})
	if err != nil {
		return "", err
	}
	defer w.Stop()
	for event := range w.ResultChan() {
		object, ok := event.Object.(client.Object)
		if !ok || event.Type == watch.Error {
			return "", apierrors.FromObject(event.Object)
		}
		version = object.GetResourceVersion()
		if event.Type == watch.Bookmark {
			continue
		}
		object = f.keep(object)
		f.mu.Lock()
		if f.kinds[kind].objects[object.GetName()] = object; event.Type == watch.Deleted {
			delete(f.kinds[kind].objects, object.GetName())
		}
		f.mu.Unlock()
	}
	if time.Since(began) < retryDelay {
		return "", fmt.Errorf("the watch on %s ended at once", kind)
	}
	return version, ctx.Err()
}

// keep drops the bulk of an object that no view shows.
func (f *follower) keep(object client.Object) client.Object {
	object.SetManagedFields(nil)
	if node, ok := object.(*corev1.Node); ok {
		node.Annotations, node.Status = nil, corev1.NodeStatus{Conditions: node.Status.Conditions, NodeInfo: node.Status.NodeInfo}
	}
	if f.Observe != nil {
		f.Observe(object)
	}
	return object
}

// Now returns the cluster as it was last seen. The caller must not change the objects.
func (f *follower) Now() view.Stored {
	s := cluster.New(f.PoolLabel)
	var objects []client.Object
	f.mu.Lock()
	for kind := range lists() {
		if shelf := f.kinds[kind]; shelf == nil {
			s.Gaps[kind] = cluster.Gap{Reason: fmt.Sprintf("the %s objects have not been read yet", kind), Fix: "Wait a moment."}
		} else if shelf.err != nil {
			s.Gaps[kind] = gapOf(kind, shelf.err)
		} else {
			objects = slices.AppendSeq(objects, maps.Values(shelf.objects))
		}
	}
	f.mu.Unlock()
	for _, object := range objects {
		s.Set(object)
	}
	return view.StoredIn(s)
}

func gapOf(kind cluster.Kind, err error) cluster.Gap {
	switch {
	case meta.IsNoMatchError(err) || apierrors.IsNotFound(err):
		return cluster.Gap{Reason: "nodemolt's CRDs are not installed", Fix: "Run nodemolt install."}
	case apierrors.IsForbidden(err):
		return cluster.Gap{Reason: fmt.Sprintf("you may not list %s objects", kind), Fix: "Ask for list and watch on them."}
	case apierrors.IsUnauthorized(err):
		return cluster.Gap{Reason: "the cluster refuses your credentials", Fix: "Sign in again."}
	}
	return cluster.Gap{Reason: "the cluster does not answer", Fix: "Check the network; nodemolt keeps trying."}
}
