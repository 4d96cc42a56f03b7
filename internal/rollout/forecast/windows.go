package forecast

import (
	"fmt"
	"time"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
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

// schedule shares the nodes out among the openings, and says so in a note.
func (f *Forecast) schedule(s *v1alpha1.Schedule, now time.Time) error {
	if s == nil || len(s.Windows) == 0 || len(f.Nodes) == 0 {
		return nil
	}
	calendar, err := window.New(s)
	if err != nil {
		return err
	}
	left := f.Nodes
	for _, opening := range calendar.Take(now, window.Ahead) {
		open := opening.End.Sub(opening.Start)
		if opening.Contains(now) {
			open = opening.End.Sub(now)
		}
		if count := fitting(left, Duration(open), Duration(s.NodeTime.Or(0))); count > 0 {
			f.Windows, left = append(f.Windows, Window{opening.Start, opening.End, count}), left[count:]
		}
	}
	note := fmt.Sprintf("The next %d windows leave %s undone: make them longer.", window.Ahead, phrase.Count(len(left), "node"))
	if len(left) == 0 {
		note = fmt.Sprintf("It is expected to take %s, and to end in the one that opens at %s.",
			phrase.Count(len(f.Windows), "window"), f.Windows[len(f.Windows)-1].Start.Format(time.RFC3339))
	}
	f.Notes = append(f.Notes, note+" Times here leave out the waits for an opening.")
	return nil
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
