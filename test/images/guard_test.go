package images

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/sandbox/akscluster/akstest"
	"github.com/nodemolt/nodemolt/internal/sandbox/azuresim"
	"github.com/nodemolt/nodemolt/internal/sandbox/sandboxtest"
	"github.com/nodemolt/nodemolt/internal/sandbox/workload"
)

// edit changes a pool's settings as someone else would.
func (c *scene) edit(pool *azuresim.Pool, settings azuresim.Object) {
	c.t.Helper()
	c.Must(pool.Apply(c.t.Context(), func(all azuresim.Object) {
		for name, value := range settings {
			all[name] = value
		}
	}))
}

func (c *scene) green(r *Rollout) *azuresim.Pool {
	return c.AKS.Pool(r.Status.Pools[0].BlueGreen.NewPool)
}

// keepsOldPool checks for a while that no one asks Azure to delete it.
func (c *scene) keepsOldPool() {
	c.t.Helper()
	sandboxtest.Consistently(c.t, 2*time.Second, func() error {
		if slices.ContainsFunc(c.Azure.Requests(azuresim.DeletePool), func(r azuresim.Request) bool { return strings.HasSuffix(r.Path, "/"+c.Pool) }) {
			return fmt.Errorf("the deletion of pool %s was asked for", c.Pool)
		}
		return nil
	})
}

func TestTheOnlySystemPoolIsReplacedButNeverDeletedAlone(t *testing.T) {
	t.Parallel()
	c := sceneIn(t, akstest.Dedicated(t, options(azuresim.Likely())), 2, autoscaled, func(spec *azuresim.PoolSpec) { spec.System = true })
	c.Must(c.AKS.Pool("system").Delete(t.Context()))
	r := c.upgrade(blueGreen(c.captured(10), true))
	c.says(r, "approve deletes it now")
	c.edit(c.green(r), azuresim.Object{"mode": "User"})
	c.run(0, "approve", r.Name)
	c.says(r, "is the last system pool")
	c.keepsOldPool()
	c.edit(c.green(r), azuresim.Object{"mode": "System"})
	c.replaced(r, c.aged(10))
}

func TestAPoolWithAWorkloadPodIsNotDeleted(t *testing.T) {
	c := start(t, 1)
	old := c.Nodes()[0].Name
	r := c.upgrade(blueGreen(c.captured(10), true))
	c.says(r, "approve deletes it now")
	late := workload.Job("late", 1).Annotate(v1alpha1.DoNotDisruptAnnotation, "true").Edit(func(pod *corev1.PodTemplateSpec) { pod.Spec.NodeName = old })
	c.Apply(late)
	c.annotate(r, v1alpha1.DeleteOldPoolAnnotation)
	c.says(r, "PodMustFinish")
	c.keepsOldPool()
	c.Must(c.Machines.FinishPod(t.Context(), c.Namespace, c.Pods(late)[0].Name, 0, ""))
	c.replaced(r, c.aged(10))
}

func TestOthersBoundsAreKept(t *testing.T) {
	for _, reverse := range []bool{false, true} {
		t.Run(fmt.Sprint("reverse=", reverse), func(t *testing.T) {
			c := start(t, 2, autoscaled)
			r := c.upgrade(blueGreen(c.captured(10), true))
			c.says(r, "approve deletes it now")
			c.edit(c.pool, azuresim.Object{"maxCount": 7})
			c.WaitRollout(r, func(*Rollout) bool { return c.green(r).State().MaxCount == 7 })
			c.edit(c.green(r), azuresim.Object{"minCount": 0})
			stays, phase, signal := c.green(r), v1alpha1.RolloutSucceeded, v1alpha1.DeleteOldPoolAnnotation
			if reverse {
				stays, phase, signal = c.pool, v1alpha1.RolloutCancelled, v1alpha1.CancelAnnotation
			}
			c.annotate(r, signal)
			if c.WaitPhase(r, phase); stays.State().MinCount != 0 || stays.State().MaxCount != 7 {
				t.Errorf("pool %s ends with %v, want the bounds 0 to 7", stays.Name(), stays.State().Settings)
			}
		})
	}
}

// opening returns a daily window of three hours that opens in that many hours, or has been open.
func opening(hours int) *v1alpha1.Schedule {
	return &v1alpha1.Schedule{Windows: []v1alpha1.Window{{Start: time.Now().UTC().Add(time.Duration(hours) * time.Hour).Format("15:04"), Duration: "3h"}}}
}

// rests checks for a while that no pod moves and no machine comes or goes.
func (c *scene) rests(machines int) {
	c.t.Helper()
	c.WaitUp(c.web)
	evictions := c.Judge().Evictions
	sandboxtest.Consistently(c.t, 2*time.Second, func() error {
		if nodes, now := len(c.Nodes()), c.Judge().Evictions; nodes != machines || now != evictions {
			return fmt.Errorf("there are %d nodes, want %d, and %d more evictions", nodes, machines, now-evictions)
		}
		return nil
	})
}

func TestBlueGreenKeepsItsWindows(t *testing.T) {
	c := start(t, 3)
	spec := blueGreen(c.captured(10), true)
	spec.Schedule, spec.Preflight.Skip = opening(-1), true
	// The PDB blocks the first drain until the old pool is busy, so the window closes on an empty machine.
	c.Apply(workload.Deployment("stuck", 3).AntiAffinity().MinAvailable("100%"))
	r := c.upgrade(spec)
	c.WaitRollout(r, func(r *Rollout) bool { return len(r.Status.Pools) > 0 && r.Status.Pools[0].SurgeReady })
	var free func()
	sandboxtest.Eventually(t, func() (err error) { free, err = c.pool.Occupy(); return err })
	c.Must(c.Client.Delete(t.Context(), &policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Namespace: c.Namespace, Name: "stuck"}}))
	c.WaitRollout(r, func(r *Rollout) bool { return r.Status.Nodes.Done == 1 })
	reschedule := func(hours int) {
		c.Edit(r, func() { r.Spec.Schedule = opening(hours) })
		c.WaitRollout(r, func(r *Rollout) bool { return (r.Status.Pause != nil) == (hours > 0) })
	}
	reschedule(6)
	free()
	c.WaitRollout(r, func(*Rollout) bool { return len(c.Nodes()) == 3 })
	c.says(r, "no window is open")
	c.rests(3)
	if slices.ContainsFunc(c.Nodes(), func(n corev1.Node) bool { return n.Spec.Unschedulable }) {
		t.Error("a node is cordoned between windows")
	}

	reschedule(-1)
	c.says(r, "cancel moves back")
	// The way back waits for a window too.
	reschedule(6)
	c.annotate(r, v1alpha1.CancelAnnotation)
	c.WaitPhase(r, v1alpha1.RolloutFinishing)
	c.rests(4)
	for _, pod := range c.Pods(c.web) {
		if c.Node(pod.Spec.NodeName).Labels[cluster.AKSPoolLabel] == c.Pool {
			t.Errorf("%s went back outside the window", pod.Name)
		}
	}
	reschedule(-1)
	c.reversed(r, v1alpha1.RolloutCancelled)
}
