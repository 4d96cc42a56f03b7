package azure

import (
	"testing"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/provider"
)

func TestNoLimitOnADrainIsTheLongestThatAKSTakes(t *testing.T) {
	for timeout, want := range map[v1alpha1.Duration]int{"0": 1440, "1s": 5, "61m": 61} {
		p := planner{reading: &reading{pool: &provider.Pool{}}, goal: provider.Goal{Pace: provider.Pace{DrainTimeout: timeout}}}
		if got := p.upgradeSettings(); got == nil || got.DrainTimeoutMinutes != want {
			t.Errorf("%s: got %+v, want %d minutes", timeout, got, want)
		}
	}
}
