package referee

import (
	"context"
	"maps"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
)

// follow returns once the kind's objects are recorded. A kind that is not installed is awaited in the background.
//
// It uses no informer, which would hide that it has listed again and so skipped changes.
func (r *recorder) follow(ctx context.Context, s *source) error {
	seen, err := r.list(ctx, s, 0, event{initial: true})
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	r.watches.Go(func() {
		for expired := seen == 0; r.running.Err() == nil; {
			if expired {
				if version, err := r.list(r.running, s, seen, event{}); err == nil {
					seen, expired = version, false
					continue
				}
			} else if seen, expired = r.watch(s, seen); expired {
				continue
			}
			select {
			case <-r.running.Done():
			case <-time.After(retryPause):
			}
		}
	})
	return nil
}

// list records the kind's objects as they are, and returns the version from which to watch. If any has
// changed since the version seen, its steps in between are lost, which is recorded as a gap.
func (r *recorder) list(ctx context.Context, s *source, seen uint64, like event) (uint64, error) {
	list, err := s.api.ListWithContext(ctx, metav1.ListOptions{})
	if err != nil {
		return 0, err
	}
	version := parseVersion(list.(metav1.ListInterface).GetResourceVersion())
	r.mu.Lock()
	vanished := maps.Clone(s.live)
	r.mu.Unlock()
	var objects []metav1.Object
	lost := gap{resource: s.resource, after: seen}
	if err := meta.EachListItem(list, func(item runtime.Object) error {
		object := item.(metav1.Object)
		delete(vanished, object.GetUID())
		objects, lost.through = append(objects, object), max(lost.through, parseVersion(object.GetResourceVersion()))
		return nil
	}); err != nil {
		return 0, err
	}
	if len(vanished) > 0 {
		lost.through = version
	}
	if seen > 0 && lost.through > seen {
		r.add(event{initial: true, object: lost})
	}
	for _, object := range vanished {
		r.record(s, object, event{deleted: true, missed: true})
	}
	for _, object := range objects {
		r.record(s, object, like)
	}
	return version, nil
}

// watch records changes until the connection ends, and returns the last version. An API server that has
// restarted no longer knows the changes since then, and calls it expired.
func (r *recorder) watch(s *source, seen uint64) (last uint64, expired bool) {
	tooOld := func(err error) bool { return apierrors.IsResourceExpired(err) || apierrors.IsGone(err) }
	w, err := s.api.WatchWithContext(r.running, metav1.ListOptions{ResourceVersion: strconv.FormatUint(seen, 10), AllowWatchBookmarks: true})
	if err != nil {
		return seen, tooOld(err)
	}
	defer w.Stop()
	for change := range w.ResultChan() {
		if change.Type == watch.Error {
			return seen, tooOld(apierrors.FromObject(change.Object))
		}
		object := change.Object.(metav1.Object)
		seen = parseVersion(object.GetResourceVersion())
		if change.Type != watch.Bookmark {
			r.record(s, object, event{deleted: change.Type == watch.Deleted})
		}
	}
	return seen, false
}
