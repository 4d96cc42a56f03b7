package view

import "github.com/nodemolt/nodemolt/internal/rollout/forecast"

// Fact is a line of a summary.
type Fact struct{ Heading, Text string }

// ForecastFacts says what [Timeline] says beside the duration.
func ForecastFacts(f *forecast.Forecast) []Fact {
	facts := []Fact{{"Pods", podsMoved(f)}}
	if f.Limit != nil {
		facts = append(facts, Fact{"Limit", line(f.Limit.Message)})
	}
	return append(facts, Fact{"Assumes", assumptions(f)})
}
