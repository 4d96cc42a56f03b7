package watch

import (
	"errors"
	"strings"
	"testing"
	"time"
)

func TestWhenAWatchIsFailing(t *testing.T) {
	// Each step takes 400 ms. A stream is opened, ends or is refused; + and - say whether the watch works.
	for name, script := range map[string]string{
		"a first list may take long":      "+ + + + open +",
		"after a stream that failed too":  "end + + + + open +",
		"a renewal":                       "open + + + end open + + +",
		"a slow renewal":                  "open + + + end + + - open - - +",
		"a refusal":                       "open + + + end refuse - open - - +",
		"a refusal from the start":        "refuse - - -",
		"streams that end as they opened": "open + + + end open end open end - open - end open - - +",
	} {
		var s watchState
		now := time.Unix(1e9, 0)
		for i, step := range strings.Fields(script) {
			switch now = now.Add(400 * time.Millisecond); step {
			case "open":
				s.up = now
			case "end":
				s.end(now)
			case "refuse":
				s.cause = errors.New("forbidden")
			default:
				if s.failing(now) != (step == "-") {
					t.Errorf("%s: step %d is not %s", name, i, step)
				}
			}
		}
	}
}
