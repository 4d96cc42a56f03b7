package view

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/rollout/forecast"
)

func forecastOf(nodes int) *forecast.Forecast {
	const minute = forecast.Duration(time.Minute)
	f := &forecast.Forecast{Action: v1alpha1.ActionRestart, RebootTime: minute / 2, Evictions: nodes, Limit: &forecast.Limit{Message: "one at a time"}}
	for i := range nodes {
		f.Nodes = append(f.Nodes, forecast.Node{Name: fmt.Sprint("n", i), Start: f.Duration, Drained: f.Duration + minute/2, End: f.Duration + minute, Canary: i == 0})
		f.Duration += minute
	}
	return f
}

func TestTimelineDrawsEachTurn(t *testing.T) {
	got := strings.Join(Timeline(forecastOf(2), v1alpha1.Target{Pool: "workers"}, Style{Width: 48}), "\n")
	want := `
ORDER  NODE         START  END
1      n0 (canary)  0s     1m   ░░░░████
2      n1           1m     2m           ░░░░████
`
	if !strings.Contains(got, want) {
		t.Errorf("got\n%s\nwant it to hold%s", got, want)
	}
}

func TestTimelineStaysReadable(t *testing.T) {
	for _, nodes := range []int{0, 1, 24, 25, 5000} {
		f := forecastOf(nodes)
		for i := range nodes {
			f.Blocked = append(f.Blocked, forecast.Blocked{Name: "b", Message: fmt.Sprint("\x1b[2J\ncause ", i)})
		}
		drawn := Timeline(f, v1alpha1.Target{}, Style{Width: 80})
		if len(drawn) > 50 {
			t.Errorf("%d nodes take %d lines", nodes, len(drawn))
		}
		for _, text := range drawn {
			if ansi.StringWidth(text) > 80 || strings.ContainsAny(text, "\x1b\n") {
				t.Errorf("%d nodes: the line %q is too wide or not plain", nodes, text)
			}
		}
		if text := strings.Join(drawn, "\n"); nodes == 5000 && !strings.Contains(text, "-5000 ") {
			t.Errorf("the last row does not end with the last node:\n%s", text)
		}
	}
}
