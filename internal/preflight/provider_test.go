package preflight

import (
	"testing"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/provider"
)

func TestActionsThatNeedAProvider(t *testing.T) {
	surge := func(f *Facts) { f.Spec.Strategy.MaxSurge = new(intstr.FromInt32(1)) }
	restarts := withAction(v1alpha1.ActionRestart)
	runClusterCases(t, "provider", []clusterCase{
		{"a restart", nil, given(restarts), nil},
		{"surge", nil, given(surge), finds("Block|surge needs|maxUnavailable")},
		{"surge on Azure", nil, given(surge, func(f *Facts) { f.Cloud = &provider.Facts{} }), nil},
		{"a drain, which never surges", nil, given(surge, withAction(v1alpha1.ActionDrain)), nil},
		{"a replacement", nil, given(withAction(v1alpha1.ActionReplace)), finds("Block|Replace needs")},
		{"an upgrade", nil, given(withAction(v1alpha1.ActionUpgradeImage)), finds("Block|UpgradeImage needs")},
		{"through a scale set", nil, given(restarts, func(f *Facts) { f.Spec.Via = v1alpha1.ViaScaleSet }), finds("Block|via")},
		{"in a rollout, which fails by itself", nil, given(surge, func(f *Facts) { f.Rollout = "ours" }), nil},
	})
}
