package arm

import (
	"maps"
	"strings"
	"sync"
	"time"
)

// Limit is one of Azure's documented token buckets.
type Limit struct {
	Name  string
	Burst float64
	Every time.Duration
	// Of is the resource that has this bucket to itself, or empty for the subscription.
	Of string
}

func managerReads() Limit   { return Limit{"reads", 250, time.Second / 25, ""} }
func managerWrites() Limit  { return Limit{"writes", 200, time.Second / 10, ""} }
func operationReads() Limit { return Limit{"operation polls", 200, time.Second / 2, ""} }

// MachineRestarts is the limit on restarting or reimaging one machine.
func MachineRestarts(id string) Limit {
	return Limit{"restarts of one machine", 12, time.Minute / 4, strings.ToLower(id)}
}

// ScaleSetReads is the limit on reading one scale set, or one of its machines.
func ScaleSetReads(id string) Limit {
	return Limit{"reads of one scale set", 36, time.Minute / 12, strings.ToLower(id)}
}

// A call that has begun must be able to finish, or one that needs several requests would spend
// each token as it came and never succeed. So a call begins only while a share of the bucket would
// be left, and its later requests draw on that share. The share also covers what we cannot see:
// other clients in the subscription, and this program before a restart.
const (
	readReserve = 1.0 / 2
	// Calls that write may go lower, so that watching never starves acting.
	writeReserve = 1.0 / 3
	// refillShare keeps a long run below the documented rate.
	refillShare = 0.9
	// pruneAbove bounds the buckets that are kept for single resources.
	pruneAbove = 1024
)

// budget mirrors Azure's buckets, so that a request that would be throttled is not sent.
type budget struct {
	now     func() time.Time
	speedup float64

	mu      sync.Mutex
	buckets map[Limit]bucket
}

type bucket struct {
	// full is when the bucket will have refilled.
	full time.Time
	// closed is when Azure's last Retry-After ends.
	closed time.Time
}

// draw is a token to take, and the share of the bucket that must remain. A negative share lets
// the bucket go into debt.
type draw struct {
	limit   Limit
	reserve float64
}

const borrow = -1

func newBudget(now func() time.Time, speedup float64) *budget {
	if speedup <= 0 {
		speedup = 1
	}
	return &budget{now: now, speedup: speedup, buckets: map[Limit]bucket{}}
}

func (b *budget) scaled(d time.Duration) time.Duration { return time.Duration(float64(d) / b.speedup) }

// take spends all the tokens, or none and says how long to wait and for which limit.
func (b *budget) take(draws ...draw) (wait time.Duration, short Limit) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := b.now()
	after := make([]bucket, len(draws))
	for i, d := range draws {
		state, token := b.buckets[d.limit], float64(b.scaled(d.limit.Every))/refillShare
		owed := max(0, state.full.Sub(now)) + time.Duration(token)
		after[i] = bucket{full: now.Add(owed), closed: state.closed}
		need := state.closed.Sub(now)
		if d.reserve >= 0 {
			need = max(need, owed-time.Duration(token*d.limit.Burst*(1-d.reserve)))
		}
		if need > wait {
			wait, short = need, d.limit
		}
	}
	if wait > 0 {
		return wait, short
	}
	if len(b.buckets) > pruneAbove {
		maps.DeleteFunc(b.buckets, func(_ Limit, state bucket) bool { return state.full.Before(now) && state.closed.Before(now) })
	}
	for i, d := range draws {
		b.buckets[d.limit] = after[i]
	}
	return 0, Limit{}
}

// hold obeys a Retry-After.
func (b *budget) hold(l Limit, wait time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	state := b.buckets[l]
	if until := b.now().Add(wait); until.After(state.closed) {
		state.closed = until
	}
	b.buckets[l] = state
}
