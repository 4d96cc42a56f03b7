package watch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/phrase"
)

// watchGrace is how long a watch may take to be renewed, and how long one that has failed must last again.
const watchGrace = time.Second

// reportsResource is watched only for the metrics, so its failure stops nothing.
const reportsResource = "preflightreports"

// watchState follows one reflector, which retries for ever and tells nobody.
type watchState struct {
	// up is when the open stream became current. It is zero while there is none.
	up time.Time
	// down is when the last stream that had lasted ended.
	down time.Time
	// cause is the latest error since then.
	cause error
	// streaming is set while the open stream begins with the whole list.
	streaming bool
}

func (s *watchState) lasts(now time.Time) bool { return !s.up.IsZero() && now.Sub(s.up) >= watchGrace }

func (s *watchState) end(now time.Time) {
	if s.lasts(now) {
		s.down, s.cause = now, nil
	}
	// A first stream that ends before its list does is only followed by a plain list.
	if !s.up.IsZero() {
		s.down = cmp.Or(s.down, now)
	}
	s.up, s.streaming = time.Time{}, false
}

func (s *watchState) failing(now time.Time) bool {
	late := !s.down.IsZero() && cmp.Or(s.up, now).Sub(s.down) >= watchGrace
	return !s.lasts(now) && (late || s.cause != nil)
}

// health knows which watches are failing. Any goroutine may ask.
type health struct {
	mu sync.Mutex
	// states are by resource.
	states map[string]*watchState
}

func (h *health) note(resource string, edit func(*watchState)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.states == nil {
		h.states = map[string]*watchState{}
	}
	if h.states[resource] == nil {
		h.states[resource] = &watchState{}
	}
	edit(h.states[resource])
}

// observe has the source tell of its calls.
func (h *health) observe(resource string, source *cache.ListWatch) {
	list, open := source.ListWithContextFunc, source.WatchFuncWithContext
	source.ListWithContextFunc = func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		page, err := list(ctx, options)
		if err != nil {
			h.note(resource, func(s *watchState) { s.cause = err })
		}
		return page, err
	}
	source.WatchFuncWithContext = func(ctx context.Context, options metav1.ListOptions) (apiwatch.Interface, error) {
		stream, err := open(ctx, options)
		streaming := options.SendInitialEvents != nil && *options.SendInitialEvents
		h.note(resource, func(s *watchState) {
			switch {
			case streaming:
				// A server that cannot stream lists refuses, and a plain list follows.
				s.streaming = err == nil
			case err != nil:
				s.cause = err
			default:
				s.up = time.Now()
			}
		})
		if err != nil {
			return nil, err
		}
		return &observedStream{stream, sync.OnceFunc(func() { h.note(resource, func(s *watchState) { s.end(time.Now()) }) })}, nil
	}
}

// listed is called once a whole list is in the inbox.
func (h *health) listed(resource string) {
	h.note(resource, func(s *watchState) {
		if s.streaming {
			s.up = time.Now()
		}
	})
}

// observedStream relies on the reflector, which stops each stream as soon as it ends.
type observedStream struct {
	apiwatch.Interface
	ended func()
}

func (s *observedStream) Stop() {
	s.ended()
	s.Interface.Stop()
}

// failure says which watches are failing, and why. It is empty if none is.
func (h *health) failure(now time.Time) string {
	h.mu.Lock()
	defer h.mu.Unlock()
	var failing []string
	var cause error
	for _, resource := range slices.Sorted(maps.Keys(h.states)) {
		if s := h.states[resource]; s.failing(now) && resource != reportsResource {
			failing, cause = append(failing, resource), cmp.Or(cause, s.cause)
		}
	}
	if len(failing) == 0 {
		return ""
	}
	cause = cmp.Or(cause, errors.New("the watch has ended, and no new one has caught up yet"))
	return phrase.Clip(fmt.Sprintf("the controller cannot watch %s, so it starts nothing: %v", phrase.List(failing, 3), cause), v1alpha1.MaxMessageBytes)
}

func (h *health) isFailing(resource string, now time.Time) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.states[resource] != nil && h.states[resource].failing(now)
}
