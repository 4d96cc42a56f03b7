package action

import (
	"strings"
	"testing"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
)

func TestResolve(t *testing.T) {
	type spec = v1alpha1.NodeRolloutSpec
	for name, c := range map[string]struct {
		spec                spec
		route               v1alpha1.ImageRoute
		drainer             Drainer
		then                Step
		agent, cloud, wipes bool
	}{
		"restart":       {spec: spec{Action: v1alpha1.ActionRestart}, drainer: Nodemolt, then: AgentReboot, agent: true},
		"via scale set": {spec: spec{Action: v1alpha1.ActionRestart, Via: v1alpha1.ViaScaleSet}, drainer: Nodemolt, then: CloudReboot, cloud: true},
		"drain":         {spec: spec{Action: v1alpha1.ActionDrain}, drainer: Nodemolt, then: StayCordoned},
		"replace":       {spec: spec{Action: v1alpha1.ActionReplace}, drainer: Nodemolt, then: Delete, cloud: true, wipes: true},
		"latest image":  {spec: spec{Action: v1alpha1.ActionUpgradeImage}, drainer: Cloud, then: Reimage, cloud: true, wipes: true},
		"reimage":       {spec{Action: v1alpha1.ActionUpgradeImage}, v1alpha1.RouteReimage, Nodemolt, Reimage, false, true, true},
		"new pool":      {spec{Action: v1alpha1.ActionUpgradeImage}, v1alpha1.RouteNewPool, Nodemolt, DeleteWithPool, false, true, true},
	} {
		a, err := Resolve(&c.spec, c.route)
		if err != nil || a.Drainer != c.drainer || a.Then != c.then || a.NeedsAgent() != c.agent || a.NeedsCloud() != c.cloud || a.WipesDisks() != c.wipes {
			t.Errorf("%s: got %+v, %v", name, a, err)
		}
	}
}

func TestAnUnknownActionDoesNothing(t *testing.T) {
	a, err := Resolve(&v1alpha1.NodeRolloutSpec{Action: "Defragment"}, "")
	if a != (Action{}) || err == nil || !strings.Contains(err.Error(), `"Defragment"`) {
		t.Errorf("got %+v, %v", a, err)
	}
}
