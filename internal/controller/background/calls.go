// Package background runs what must not hold up the rollout loop: slow calls, and the reconcilers beside it.
package background

import (
	"context"
	"maps"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"

	"github.com/nodemolt/nodemolt/internal/rollout"
)

// Timeout bounds a call, so that a silent server cannot keep a worker for ever.
const Timeout = 30 * time.Second

// forgetAfter is how long an answer is kept that nobody asks for.
const forgetAfter = 5 * time.Minute

// Calls makes calls on a work queue, one at a time for each key, and keeps the latest answers. It is safe for concurrent use.
type Calls[K comparable, V any] struct {
	workers  int
	timeout  time.Duration
	answered func()
	queue    workqueue.TypedInterface[K]

	mu      sync.Mutex
	entries map[K]*entry[V]
}

type entry[V any] struct {
	rollout.Answer[V]
	call  func(context.Context) (V, error)
	asked time.Time
}

// NewCalls makes no call until it is started. answered is called after each one.
func NewCalls[K comparable, V any](workers int, timeout time.Duration, answered func()) *Calls[K, V] {
	return &Calls[K, V]{workers: workers, timeout: timeout, answered: answered, queue: workqueue.NewTyped[K](), entries: map[K]*entry[V]{}}
}

// Ask returns the latest answer. It queues the call if due says so of that answer, unless one is under way.
func (c *Calls[K, V]) Ask(key K, due func(last rollout.Answer[V]) bool, call func(context.Context) (V, error)) rollout.Answer[V] {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entries[key]
	if e == nil {
		e = &entry[V]{}
		c.entries[key] = e
	}
	if e.asked = time.Now(); !e.Running && due(e.Answer) {
		e.call, e.Running = call, true
		c.queue.Add(key)
	}
	return e.Answer
}

// OlderThan is due for an answer whose call began before a time, or ended a pause ago.
func OlderThan[V any](notBefore time.Time, pause time.Duration) func(rollout.Answer[V]) bool {
	return func(last rollout.Answer[V]) bool {
		return last.Began.Before(notBefore) || time.Since(last.Ended) >= pause
	}
}

// Answers returns all the latest answers.
func (c *Calls[K, V]) Answers() map[K]rollout.Answer[V] {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.entries, func(_ K, e *entry[V]) bool { return !e.Running && time.Since(e.asked) > forgetAfter })
	answers := make(map[K]rollout.Answer[V], len(c.entries))
	for key, e := range c.entries {
		answers[key] = e.Answer
	}
	return answers
}

// Start works until ctx ends.
func (c *Calls[K, V]) Start(ctx context.Context) error {
	Work(ctx, c.queue, c.workers, func(key K) {
		c.mu.Lock()
		e := c.entries[key]
		call := e.call
		c.mu.Unlock()

		bounded, cancel := context.WithTimeout(ctx, c.timeout)
		defer cancel()
		answer := rollout.Answer[V]{Began: time.Now()}
		answer.Value, answer.Err = call(bounded)
		answer.Ended = time.Now()

		c.mu.Lock()
		e.Answer, e.call = answer, nil
		c.mu.Unlock()
		c.answered()
	})
	return nil
}

// Work has some workers serve a queue until ctx ends.
func Work[K comparable](ctx context.Context, queue workqueue.TypedInterface[K], workers int, serve func(K)) {
	context.AfterFunc(ctx, queue.ShutDown)
	var running sync.WaitGroup
	for range workers {
		running.Go(func() {
			for key, closed := queue.Get(); !closed && ctx.Err() == nil; key, closed = queue.Get() {
				serve(key)
				queue.Done(key)
			}
		})
	}
	running.Wait()
}
