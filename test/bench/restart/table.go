package main

import (
	"fmt"
	"io"
	"time"

	"github.com/nodemolt/nodemolt/internal/sandbox/referee"
	"github.com/nodemolt/nodemolt/internal/sandbox/workload"
)

// A result is one side's run of one scenario. With an error, it has no figures.
type result struct {
	scenario workload.Scenario
	side     side
	took     time.Duration
	forecast time.Duration
	report   referee.Report
	err      error
}

// failure never depends on a time.
func (r result) failure() error {
	switch {
	case r.err != nil:
		return r.err
	case r.report.Err() != nil:
		return r.report.Err()
	case r.report.NodesRestarted != r.scenario.Nodes:
		return fmt.Errorf("%d of %d nodes restarted", r.report.NodesRestarted, r.scenario.Nodes)
	case r.report.MostNodesDown > r.scenario.MaxUnavailable:
		return fmt.Errorf("%d nodes were down at once, and %d may be", r.report.MostNodesDown, r.scenario.MaxUnavailable)
	}
	return nil
}

func writeTable(w io.Writer, results []result) {
	fmt.Fprintln(w, "| Scenario | Side | Floor (s) | Time (s) | ÷ baseline | Evictions per pod | Most nodes down | Violations | Forecast (s) |")
	fmt.Fprintln(w, "|---|---|--:|--:|--:|--:|--:|--:|--:|")
	for _, r := range results {
		fmt.Fprintf(w, "| `%s` | %s | %.0f | ", r.scenario.Name, r.side, r.scenario.Floor().Seconds())
		if r.err != nil {
			fmt.Fprintln(w, "failed | | | | | |")
			continue
		}
		ratio := ""
		for _, other := range results {
			if other.side == baseline && other.scenario.Name == r.scenario.Name && other.err == nil {
				ratio = fmt.Sprintf("%.2f", r.took.Seconds()/other.took.Seconds())
			}
		}
		forecast := ""
		if r.forecast > 0 {
			forecast = fmt.Sprintf("%.0f (%+.0f%%)", r.forecast.Seconds(), 100*(r.forecast.Seconds()/r.took.Seconds()-1))
		}
		fmt.Fprintf(w, "%.0f | %s | %.2f | %d | %d | %s |\n", r.took.Seconds(), ratio,
			float64(r.report.Evictions)/float64(r.scenario.Pods()), r.report.MostNodesDown, len(r.report.Violations), forecast)
	}
}
