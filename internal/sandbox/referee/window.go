package referee

import (
	"slices"
	"time"
)

// Interval is a time during which a window is open. With no End it has yet to close.
type Interval struct{ Start, End time.Time }

// windows are a pool's openings, as the caller knows them. The referee reads no schedule.
type windows struct {
	pool string
	open []Interval
}

// allows is lenient at the start because the API server keeps times to the second, and at the end
// because what was ordered just before it takes a moment to happen.
func (i Interval) allows(t time.Time) bool {
	return !t.Before(i.Start.Truncate(time.Second)) && (i.End.IsZero() || t.Before(i.End.Add(reactionTime)))
}

// judgeWindow checks the maintenance-window guarantee for an act on a node.
func (r *replay) judgeWindow(n *node, at time.Time, act string) {
	open, scheduled := r.open[n.pool]
	if scheduled && !r.delegated(n) && !slices.ContainsFunc(open, func(i Interval) bool { return i.allows(at) }) {
		r.violate(guaranteeWindow, n, "%s at %s, outside its window", act, at.UTC().Format(time.TimeOnly))
	}
}

func (r *replay) occupied(n *node) bool {
	for p := range n.pods {
		if !p.left && r.evictable(p.Pod, n) {
			return true
		}
	}
	return false
}
