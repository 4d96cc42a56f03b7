package scaleset

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/sandbox/azuresim"
	"github.com/nodemolt/nodemolt/internal/sandbox/sandboxtest"
)

// policy governs every scale set of the test.
func (c *scene) policy(settings v1alpha1.ScaleSetSettings) *v1alpha1.PoolPolicy {
	return &v1alpha1.PoolPolicy{ObjectMeta: metav1.ObjectMeta{Name: c.Pool}, Spec: v1alpha1.PoolPolicySpec{
		NodeSelector: &metav1.LabelSelector{MatchLabels: map[string]string{sandboxtest.OwnerLabel: c.Pool}}, ScaleSet: &settings,
	}}
}

func (c *scene) configured(p *v1alpha1.PoolPolicy, reason, text string) {
	c.t.Helper()
	sandboxtest.Eventually(c.t, func() error {
		c.Refresh(p)
		got := meta.FindStatusCondition(p.Status.Conditions, v1alpha1.ConditionScaleSetsConfigured)
		if got == nil || got.ObservedGeneration != p.Generation || got.Reason != reason || !strings.Contains(got.Message, text) {
			return fmt.Errorf("the condition is %+v", got)
		}
		return nil
	})
}

func TestAPolicyKeepsTheUpgradeMode(t *testing.T) {
	c := start(t, 1, func(spec *azuresim.ScaleSetSpec) { spec.Mode = azuresim.AutomaticMode })
	turnsManual := func(set *azuresim.ScaleSet) {
		sandboxtest.Eventually(t, func() error {
			if mode := set.State().Mode; mode != azuresim.ManualMode {
				return fmt.Errorf("%s is %s", set.Name(), mode)
			}
			return nil
		})
	}
	p := c.policy(v1alpha1.ScaleSetSettings{UpgradeMode: v1alpha1.ScaleSetManual})
	c.Create(p)
	turnsManual(c.set)
	c.configured(p, "Configured", c.Pool)
	c.change("properties.upgradePolicy.mode", azuresim.AutomaticMode)
	turnsManual(c.set)
	turnsManual(c.add(azuresim.ScaleSetSpec{Name: c.Pool + "-later", Count: 1, Image: oldImage, Mode: azuresim.AutomaticMode}))

	c.Edit(p, func() {
		p.Spec.ScaleSet = &v1alpha1.ScaleSetSettings{UpgradeMode: v1alpha1.ScaleSetRolling, AllowUndrainedRestarts: true}
	})
	c.configured(p, "Invalid", "health probe")
}

func TestUndrainedRestartsNeedConsent(t *testing.T) {
	c := start(t, 1, func(spec *azuresim.ScaleSetSpec) {
		spec.HealthProbe, spec.Image = true, azuresim.GalleryImage("ubuntu", "")
	})
	refused := func(p *v1alpha1.PoolPolicy, text string) {
		if err := c.Client.Create(t.Context(), p); err == nil || !strings.Contains(err.Error(), text) {
			t.Fatalf("%+v: got %v", *p.Spec.ScaleSet, err)
		}
	}
	for _, settings := range []v1alpha1.ScaleSetSettings{{UpgradeMode: "Rolling"}, {UpgradeMode: "Automatic"}, {UpgradeMode: "Manual", AutomaticOSUpgrade: true}} {
		refused(c.policy(settings), "set allowUndrainedRestarts")
	}
	p := c.policy(v1alpha1.ScaleSetSettings{UpgradeMode: "Rolling", AutomaticOSUpgrade: true, AllowUndrainedRestarts: true})
	pinned := p.DeepCopy()
	pinned.Spec.NodeSelector, pinned.Spec.Pool, pinned.Spec.Image.Pin = nil, c.Pool, newImage
	refused(pinned, "a pin needs")
	c.Create(p)
	c.configured(p, "Configured", c.Pool)
	if state := c.set.State(); state.Mode != azuresim.RollingMode || !state.AutomaticOSUpgrade {
		t.Errorf("the scale set is %+v", state)
	}
}

func TestAScaleSetGetsItsModeBeforeItsFirstNode(t *testing.T) {
	c := start(t, 1)
	empty := c.add(azuresim.ScaleSetSpec{Name: c.Pool + "-empty", Image: oldImage, Mode: azuresim.AutomaticMode})
	p := c.policy(v1alpha1.ScaleSetSettings{UpgradeMode: v1alpha1.ScaleSetManual})
	p.Spec.NodeSelector, p.Spec.Pool = nil, empty.Name()
	c.Create(p)
	if c.configured(p, "Configured", empty.Name()); empty.State().Mode != azuresim.ManualMode {
		t.Errorf("the scale set is %+v", empty.State())
	}
}

// It runs alone, since a default policy governs every test's scale sets.
func TestTheDefaultPolicyLeavesAStrangersScaleSet(t *testing.T) {
	ours := map[string]string{"sigs.k8s.io_cluster-api-provider-azure_cluster_ours": "owned"}
	c := newScene(t, 1, func(spec *azuresim.ScaleSetSpec) { spec.Tags = ours })
	sets := map[string]*azuresim.ScaleSet{}
	for name, tags := range map[string]map[string]string{"kin": ours, "untagged": nil, "theirs": {"sigs.k8s.io_cluster-api-provider-azure_cluster_theirs": "owned"}} {
		sets[name] = c.add(azuresim.ScaleSetSpec{Name: c.Pool + "-" + name, Image: oldImage, Mode: azuresim.AutomaticMode, Tags: tags})
	}
	p := c.policy(v1alpha1.ScaleSetSettings{UpgradeMode: v1alpha1.ScaleSetManual})
	p.Spec.NodeSelector = nil
	c.Create(p)
	c.configured(p, "Configured", sets["kin"].Name())
	for name, set := range sets {
		if mode := set.State().Mode; (mode == azuresim.ManualMode) != (name == "kin") {
			t.Errorf("%s is %s", name, mode)
		}
	}
}
