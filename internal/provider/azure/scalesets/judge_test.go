package scalesets

import (
	"testing"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/policy"
	"github.com/nodemolt/nodemolt/internal/provider"
	"github.com/nodemolt/nodemolt/internal/provider/azure/vmss"
)

func TestWhenAScaleSetIsWrittenTo(t *testing.T) {
	const instance = "azure:///subscriptions/s/resourceGroups/g/providers/Microsoft.Compute/virtualMachineScaleSets/Work/virtualMachines/0"
	rolling := func(s *survey, _ *v1alpha1.PoolPolicy) {
		s.rollouts = []v1alpha1.NodeRollout{{Status: v1alpha1.NodeRolloutStatus{Pools: []v1alpha1.PoolStatus{{Name: "agents"}}}}}
		s.rollouts[0].Name = "upgrade"
	}
	onAKS := func(s *survey, _ *v1alpha1.PoolPolicy) { s.azure = nil }
	for _, c := range []struct {
		mode    v1alpha1.ScaleSetUpgradeMode
		adjust  func(*survey, *v1alpha1.PoolPolicy)
		want    string
		updates int
	}{
		{"Rolling", func(*survey, *v1alpha1.PoolPolicy) {}, "True Configured", 0},
		{"Automatic", func(*survey, *v1alpha1.PoolPolicy) {}, "False Progressing", 1},
		{"Rolling", func(_ *survey, p *v1alpha1.PoolPolicy) { p.Spec.ScaleSet.AutomaticOSUpgrade = true }, "False Progressing", 1},
		{"Automatic", onAKS, "False ManagedByAKS", 0},
		{"Manual", onAKS, "Unknown ManagedByAKS", 0},
		{"Automatic", rolling, "False OtherRollout", 0},
		{"Manual", rolling, "False Progressing", 1},
		{"Manual", func(_ *survey, p *v1alpha1.PoolPolicy) { p.Spec.Suspend = true }, "False Suspended", 0},
		{"Manual", func(s *survey, _ *v1alpha1.PoolPolicy) { s.sets["work"].policies[""] = true }, "False ScaleSetIsShared", 0},
		{"Manual", func(_ *survey, p *v1alpha1.PoolPolicy) { p.Name = "another" }, "Unknown NoScaleSets", 0},
		{"Manual", func(s *survey, _ *v1alpha1.PoolPolicy) { s.pools = nil }, "Unknown NotFound", 0},
		{"Manual", func(s *survey, _ *v1alpha1.PoolPolicy) { s.err = &provider.Error{Class: provider.Forbidden} }, "Unknown Forbidden", 0},
	} {
		p := v1alpha1.PoolPolicy{Spec: v1alpha1.PoolPolicySpec{ScaleSet: &v1alpha1.ScaleSetSettings{UpgradeMode: c.mode}}}
		p.Name = "default"
		s := survey{
			sets:  setsOf([]*cluster.Node{{Pool: "agents", ProviderID: instance}}, policy.NewClaims([]v1alpha1.PoolPolicy{p})),
			azure: &vmss.Provider{}, pools: []vmss.NearbyPool{{Pool: provider.Pool{Name: "work", Policy: &provider.ScaleSetPolicy{Mode: "Rolling"}}}},
		}
		c.adjust(&s, &p)
		condition, updates := s.judge(&p)
		if got := string(condition.Status) + " " + condition.Reason; got != c.want || len(updates) != c.updates {
			t.Errorf("%s: got %s with %+v, want %s with %d updates", c.mode, got, updates, c.want, c.updates)
		}
	}
}
