// Package scaleset runs the real controller against simulated scale sets that AKS does not manage,
// whose machines join a real control plane with no pool label. The referee judges every test at its end.
//
// With NODEMOLT_LONG=1 the controller is killed at every kind of write.
package scaleset

import (
	"flag"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nodemolt/nodemolt/internal/provider/azure"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/controller"
	"github.com/nodemolt/nodemolt/internal/provider/azure/arm"
	"github.com/nodemolt/nodemolt/internal/sandbox"
	"github.com/nodemolt/nodemolt/internal/sandbox/azuresim"
	"github.com/nodemolt/nodemolt/internal/sandbox/sandboxtest"
	"github.com/nodemolt/nodemolt/internal/sandbox/selfmanaged"
	"github.com/nodemolt/nodemolt/internal/sandbox/workload"
)

type (
	Spec    = v1alpha1.NodeRolloutSpec
	Rollout = v1alpha1.NodeRollout
)

var (
	oldImage, newImage = azuresim.GalleryImage("ubuntu", "1.0.0"), azuresim.GalleryImage("ubuntu", "1.1.0")

	cloud  *azuresim.Server
	shared *sandboxtest.Shared
)

func TestMain(m *testing.M) {
	// The tests mostly wait, so more can run than there are cores. The command line overrides this.
	_ = flag.Set("test.parallel", "8")
	var err error
	if cloud, err = azuresim.Start(azuresim.Options{Unthrottled: true, PollAfter: -1}); err != nil {
		panic(err)
	}
	defer cloud.Close()
	credential, err := cloud.Credential()
	if err != nil {
		panic(err)
	}
	cloud.PublishVersion(oldImage)
	cloud.PublishVersion(newImage)
	shared = sandboxtest.NewShared(sandbox.Options{RebootTime: 300 * time.Millisecond, AdjustController: func(o *controller.Options) {
		flags := azure.Flags{Options: arm.Options{Endpoint: cloud.URL(), CA: cloud.CertificatePEM(), Token: credential, Speedup: 1000}}
		o.Recheck, o.Images.Interval, o.Azure = time.Second, 2*time.Second, flags.New()
	}})
	shared.Run(m)
}

// A scene is one test's scale set, with a workload under a PDB.
type scene struct {
	*sandboxtest.Env
	t      *testing.T
	set    *azuresim.ScaleSet
	before azuresim.ScaleSetState
}

func start(t *testing.T, nodes int, adjust ...func(*azuresim.ScaleSetSpec)) *scene {
	t.Parallel()
	return newScene(t, nodes, adjust...)
}

func newScene(t *testing.T, nodes int, adjust ...func(*azuresim.ScaleSetSpec)) *scene {
	c := &scene{Env: shared.Env(t), t: t}
	spec := azuresim.ScaleSetSpec{Name: c.Pool, Count: nodes, Image: oldImage}
	for _, change := range adjust {
		change(&spec)
	}
	c.set = c.add(spec)
	c.before = c.set.State()
	c.Apply(workload.Deployment("web", nodes).MaxUnavailable("1"))
	return c
}

func (c *scene) add(spec azuresim.ScaleSetSpec) *azuresim.ScaleSet {
	if spec.Labels == nil {
		spec.Labels = map[string]string{}
	}
	spec.Labels[sandboxtest.OwnerLabel], spec.Instances = c.Pool, selfmanaged.Nodes{Machines: c.Machines}
	set, err := cloud.AddScaleSet(c.t.Context(), spec)
	c.Must(err)
	return set
}

// change writes to the scale set as someone else would, once it is free.
func (c *scene) change(path string, value any) {
	body := azuresim.Object{}
	body.Set(path, value)
	sandboxtest.Eventually(c.t, func() error { return c.set.Patch(c.t.Context(), body) })
}

func surging(n int) v1alpha1.Strategy { return v1alpha1.Strategy{MaxSurge: new(intstr.FromInt(n))} }

func upgrade(image string, surge int) Spec {
	return Spec{Action: v1alpha1.ActionUpgradeImage, Image: image, Strategy: surging(surge)}
}

func (c *scene) on(call azuresim.Call) azuresim.Match {
	return azuresim.Match{Call: call, Pool: c.set.Name()}
}

func (c *scene) reach(fault *azuresim.Fault) {
	c.t.Helper()
	select {
	case <-fault.Reached():
	case <-time.After(sandboxtest.Patience):
		c.t.Fatal("the fault never struck")
	}
}

func (c *scene) says(r *Rollout, text string) {
	c.t.Helper()
	c.WaitRollout(r, func(r *Rollout) bool {
		ready := meta.FindStatusCondition(r.Status.Conditions, v1alpha1.ConditionReady)
		return ready != nil && strings.Contains(ready.Message, text)
	})
}

// wantEffects checks that each of these machines had the effect once, and no other machine at all.
func (c *scene) wantEffects(kind azuresim.EffectKind, machines ...azuresim.Machine) {
	c.t.Helper()
	var got, want []string
	for _, op := range c.set.Operations() {
		got = append(got, op.Machines(kind)...)
	}
	for _, m := range machines {
		want = append(want, m.Name)
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		c.t.Errorf("%s: %v, want %v", kind, got, want)
	}
}

// ends waits for the rollout, and checks the scale set's size and its model.
func (c *scene) ends(r *Rollout, phase v1alpha1.RolloutPhase, model string) {
	c.t.Helper()
	c.WaitPhase(r, phase)
	now := c.set.State()
	if size := c.before.Capacity; now.Capacity != size || len(now.Machines) != size || len(c.Nodes()) != size || now.Image != model {
		c.t.Errorf("the scale set ended as %+v, with %d nodes", now, len(c.Nodes()))
	}
	if phase == v1alpha1.RolloutSucceeded && slices.ContainsFunc(now.Machines, func(m azuresim.Machine) bool { return m.Image != model }) {
		c.t.Errorf("not every machine has %s: %+v", model, now.Machines)
	}
}
