package poolplan

import (
	"testing"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/rollout/node"
)

func TestNoLimitOnADrainIsTheLongestThatAKSTakes(t *testing.T) {
	for timeout, want := range map[v1alpha1.Duration]int{"0": 1440, "1s": 5, "61m": 61} {
		d := decider{View: View{Run: &node.Run{NodeRollout: &v1alpha1.NodeRollout{}}}}
		d.Spec.Drain.Timeout = timeout
		if got := d.upgradeSettings(); got == nil || got.DrainTimeoutMinutes != want {
			t.Errorf("%s: got %+v, want %d minutes", timeout, got, want)
		}
	}
}
