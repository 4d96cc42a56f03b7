package arm

import (
	"cmp"
	"maps"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// AKS allows a subscription 60 calls at once and one a second. Other clients share that, so we take less.
const (
	callsPerSecond = 0.9
	burst          = 40
	// keptForWrites keeps watching from starving acting.
	keptForWrites = 10
)

// limiter paces our calls, and obeys Retry-After.
type limiter struct {
	now     func() time.Time
	speedup float64
	tokens  *rate.Limiter

	mu sync.Mutex
	// closed records when each Retry-After ends, by scope.
	closed map[string]time.Time
}

func newLimiter(now func() time.Time, speedup float64) *limiter {
	speedup = cmp.Or(speedup, 1)
	return &limiter{now: now, speedup: speedup, tokens: rate.NewLimiter(rate.Limit(callsPerSecond*speedup), burst), closed: map[string]time.Time{}}
}

// defaultWait stands in for a missing Retry-After.
func (l *limiter) defaultWait() time.Duration {
	return time.Duration(float64(10*time.Second) / l.speedup)
}

// untilFree returns how long it is until a call can begin and leave so many tokens.
func (l *limiter) untilFree(leave float64) time.Duration {
	missing := leave + 1 - l.tokens.TokensAt(l.now())
	if missing <= 0 {
		return 0
	}
	return time.Duration(missing/float64(l.tokens.Limit())*float64(time.Second)) + time.Microsecond
}

// take may go into debt, since a call that has begun must be able to finish.
func (l *limiter) take() { l.tokens.ReserveN(l.now(), 1) }

func (l *limiter) untilOpen(scope string) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return max(l.closed[scope].Sub(l.now()), 0)
}

func (l *limiter) close(scope string, wait time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.closed, func(_ string, until time.Time) bool { return until.Before(l.now()) })
	l.closed[scope] = l.now().Add(wait)
}
