package web

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/phrase"
	"github.com/nodemolt/nodemolt/internal/rollout/forecast"
)

// divisions is how many steps the time axis has. The style sheet draws as many grid lines.
const divisions = 6

// turn is when a node starts, is empty, and is done. A time that has not come is zero.
type turn struct{ start, drained, end time.Time }

// lane is one node's row.
type lane struct {
	Name   string
	Phase  v1alpha1.NodePhase
	Canary bool
	// Times is what the bars show, in words.
	Times string
	Bars  []bar

	actual, forecast turn
}

// bar is placed in percent of the axis.
type bar struct{ Class, X, Width string }

type chart struct {
	Ticks []string
	Lanes []lane
	// Now is the place of the present, if it has one.
	Now string
	// Actual is set if the chart shows more than a forecast.
	Actual bool
}

// planned returns a lane for each node of a forecast that counts from base.
func planned(f *forecast.Forecast, base time.Time) []lane {
	var lanes []lane
	at := func(d forecast.Duration) time.Time { return base.Add(time.Duration(d)) }
	for _, n := range f.Nodes {
		lanes = append(lanes, lane{Name: n.Name, Canary: n.Canary, forecast: turn{at(n.Start), at(n.Drained), at(n.End)}})
	}
	return lanes
}

// draw orders the lanes by their start, and places their bars. With a zero now, it draws a forecast alone.
func draw(lanes []lane, origin, now time.Time) chart {
	c, last := chart{Lanes: lanes, Actual: !now.IsZero()}, now
	for _, l := range lanes {
		last = slices.MaxFunc([]time.Time{last, l.actual.end, l.forecast.end}, time.Time.Compare)
	}
	step := stepFor(last.Sub(origin))
	for i := range divisions {
		c.Ticks = append(c.Ticks, phrase.Duration(time.Duration(i)*step))
	}
	place := func(t time.Time) float64 { return min(max(100*float64(t.Sub(origin))/float64(step*divisions), 0), 100) }
	if c.Actual {
		c.Now = fmt.Sprintf("%.2f%%", place(now))
	}
	since := func(t time.Time) string { return phrase.Duration(max(t.Sub(origin), 0).Round(time.Second)) }
	for i := range lanes {
		l, words := &lanes[i], []string{}
		add := func(class string, from, to time.Time) {
			if to.After(from) {
				// Even the shortest step shows.
				l.Bars = append(l.Bars, bar{class, fmt.Sprintf("%.2f%%", min(place(from), 99.8)), fmt.Sprintf("%.2f%%", max(place(to)-place(from), 0.2))})
			}
		}
		if t := l.actual; !t.start.IsZero() {
			end, away := cmp.Or(t.end, now), "away"
			if l.Phase == v1alpha1.NodeFailed {
				away = "failed"
			}
			add("drain", t.start, cmp.Or(t.drained, end))
			add(away, cmp.Or(t.drained, end), end)
			if t.end.IsZero() {
				words = append(words, "started at "+since(t.start))
			} else {
				words = append(words, since(t.start)+" to "+since(t.end))
			}
		}
		if t := l.forecast; !t.start.IsZero() && c.Actual {
			add("forecast", t.start, t.end)
			words = append(words, "forecast "+since(t.start)+" to "+since(t.end))
		} else if !t.start.IsZero() {
			add("drain", t.start, t.drained)
			add("away", t.drained, t.end)
			words = append(words, since(t.start)+" to "+since(t.end))
		}
		l.Times = cmp.Or(strings.Join(words, "; "), "no times")
	}
	// Those that have started come first, and those with no forecast last.
	never := last.Add(time.Hour)
	slices.SortFunc(lanes, func(a, b lane) int {
		return cmp.Or(cmp.Or(a.actual.start, never).Compare(cmp.Or(b.actual.start, never)),
			cmp.Or(a.forecast.start, never).Compare(cmp.Or(b.forecast.start, never)), cmp.Compare(a.Name, b.Name))
	})
	return c
}

// stepFor returns the least round step whose axis covers the span.
func stepFor(span time.Duration) time.Duration {
	for _, unit := range []time.Duration{time.Second, time.Minute} {
		for _, n := range []time.Duration{1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 25, 30, 40, 50} {
			if n*unit*divisions >= span {
				return n * unit
			}
		}
	}
	return (span/divisions + time.Hour - 1).Truncate(time.Hour)
}
