package forecast

import (
	"fmt"
	"slices"
	"time"

	"github.com/nodemolt/nodemolt/internal/phrase"
	"github.com/nodemolt/nodemolt/internal/rollout/window"
)

// Window is an opening of the schedule that the rollout is expected to use.
type Window struct {
	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
	// Nodes is how many are done in it.
	Nodes int `json:"nodes"`
}

// countInWindow adds nodes to the last opening that has begun.
func (j *journal) countInWindow(now time.Time, nodes int) {
	for _, opening := range slices.Backward(j.openings) {
		if opening.Start.After(now) {
			continue
		}
		if last := len(j.windows) - 1; last < 0 || !j.windows[last].Start.Equal(opening.Start) {
			j.windows = append(j.windows, Window{Start: opening.Start, End: opening.End})
		}
		j.windows[len(j.windows)-1].Nodes += nodes
		return
	}
}

// wakeForWindows makes sure of a Step when the rollout's pause may end, and when a window closes on its work.
func (s *simulation) wakeForWindows() {
	if pause := s.rollout.Status.Pause; pause != nil && pause.NextWindow != nil {
		s.wakeAt(pause.NextWindow.Time)
	}
	if at := slices.IndexFunc(s.openings, func(o window.Span) bool { return o.Contains(s.now) }); at >= 0 && len(s.events) > 0 && s.events[0].at.After(s.openings[at].End) {
		s.wakeAt(s.openings[at].End)
	}
}

// hasUsedAllWindows reports whether the simulation is past the last opening that it looks at, or two have gone by for nothing.
func (s *simulation) hasUsedAllWindows() bool {
	idle := 0
	for _, opening := range s.openings {
		if opening.Start.After(s.changed) && !opening.End.After(s.now) && s.rollout.Status.StartTime != nil {
			idle++
		}
	}
	return len(s.openings) > 0 && s.now.After(s.openings[len(s.openings)-1].End) && len(s.openings) == window.Ahead || idle >= 2 && s.load().BetweenWindows()
}

// shareOut puts the nodes that were only estimated into the openings that are left. It returns how many fit in none.
func (s *simulation) shareOut(left []Node) int {
	for _, opening := range s.openings {
		open := min(opening.Length(), opening.End.Sub(s.now))
		if count := fitting(left, Duration(open), Duration(s.rollout.Spec.Schedule.NodeTime.Or(0))); count > 0 {
			s.countInWindow(opening.Start, count)
			left = left[count:]
		}
	}
	return len(left)
}

// windowNote says how many windows the rollout takes. unplaced counts the nodes that fit in none.
func (f *Forecast) windowNote(unplaced int) string {
	const times = " Times here leave out the waits for an opening."
	if unplaced > 0 {
		return fmt.Sprintf("The next %d windows leave %s undone: make them longer.", window.Ahead, phrase.Count(unplaced, "node")) + times
	}
	return fmt.Sprintf("It is expected to take %s, and to end in the one that opens at %s.",
		phrase.Count(len(f.Windows), "window"), f.Windows[len(f.Windows)-1].Start.Format(time.RFC3339)) + times
}

// fitting counts the leading nodes that end within an opening. None starts with less than reserve left.
func fitting(nodes []Node, open, reserve Duration) int {
	for i, n := range nodes {
		if max(n.End, n.Start+reserve)-nodes[0].Start > open {
			return i
		}
	}
	return len(nodes)
}
