package aks

import (
	"fmt"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/sandbox/azuresim"
	"github.com/nodemolt/nodemolt/internal/sandbox/sandboxtest"
)

func TestUpgradeUsesItsSettingsAndPutsThePoolsBack(t *testing.T) {
	inEach(t, settings, func(t *testing.T, s setting) {
		c := start(t, s, 3)
		version := c.before.Machines[0].KubernetesVersion
		hold := c.Azure.Hold(c.on(azuresim.UpgradeImage), 4)
		spec := upgrade(2)
		spec.Drain.Timeout, spec.Strategy.Soak = "45m", "30s"
		r := c.begin(spec)

		c.reach(hold)
		during := c.pool.State().Settings
		got := fmt.Sprint(during.Get("upgradeSettings.maxSurge"), " ", during.Get("upgradeSettings.drainTimeoutInMinutes"), during.Get("upgradeSettings.nodeSoakDurationInMinutes"))
		if got != "2 45 1" {
			t.Errorf("surge, drain timeout and soak = %s", got)
		}
		c.WaitRollout(r, func(r *Rollout) bool { return r.Status.Nodes == v1alpha1.NodeCounts{Total: 3, InFlight: 2, Pending: 1} })
		c.says(r, "AKS is upgrading", c.before.LatestImage)
		hold.Remove()

		c.succeeds(r)
		for _, m := range c.pool.State().Machines {
			if m.KubernetesVersion != version {
				t.Errorf("%s went from Kubernetes %s to %s", m.Name, version, m.KubernetesVersion)
			}
		}
		if puts, posts := len(c.sent(azuresim.PutPool)), len(c.sent(azuresim.UpgradeImage)); puts != 2 || posts != 1 {
			t.Errorf("%d updates and %d upgrades", puts, posts)
		}

		// Contrary Azure would reimage a current pool if it were asked to.
		again := c.begin(upgrade(3))
		c.ends(again, v1alpha1.RolloutSucceeded, v1alpha1.ReasonSucceeded, "already runs the latest image")
		if sent := len(c.sent()); sent != 3 || again.Status.Progress != "3/3" {
			t.Errorf("a current pool shows %s, after %d operations", again.Status.Progress, sent)
		}
	})
}

func TestUpgradeCatchesALatestImageThatMoves(t *testing.T) {
	t.Parallel()
	for name, call := range map[string]azuresim.Call{"before the upgrade": azuresim.PutPool, "as it starts": azuresim.UpgradeImage} {
		t.Run(name, func(t *testing.T) {
			c := start(t, plain, 2)
			newer := azuresim.ImageBuiltOn("Ubuntu", time.Now())
			c.Azure.Before(c.on(call), func(azuresim.Request) { c.pool.PublishImage(newer) })
			r := c.begin(upgrade(2))
			c.ends(r, v1alpha1.RolloutFailed, v1alpha1.ReasonWrongImage, newer, c.before.LatestImage)
			c.wantRestored(r)
			if upgraded := len(c.sent(azuresim.UpgradeImage)) > 0; upgraded != (call == azuresim.UpgradeImage) {
				t.Errorf("upgraded = %v", upgraded)
			}
		})
	}
}

func TestCancelAbortsAnUpgradeAndOnlyConsentResumesIt(t *testing.T) {
	inEach(t, []setting{plain, {true, true}}, func(t *testing.T, s setting) {
		c := start(t, s, 3)
		c.Azure.Hold(c.on(azuresim.UpgradeImage), 3)
		spec := upgrade(1)
		spec.Drain.Timeout = "45m"
		r := c.begin(spec)
		c.WaitRollout(r, func(r *Rollout) bool { return r.Status.Nodes.Done == 1 })
		c.cancel(r)
		c.ends(r, v1alpha1.RolloutCancelled, v1alpha1.ReasonCancelled, "is unfinished", "are not restored", "--max-surge 10% --max-unavailable 0 --drain-timeout 30")
		c.wantAborted()

		next := c.begin(upgrade(2))
		c.says(next, "consent with resumeUpgrade")
		c.wantAborted()
		c.Edit(next, func() { next.Spec.ResumeUpgrade = true })
		c.WaitPhase(next, v1alpha1.RolloutSucceeded)
		c.wantWorkDone(next)
		if state := c.pool.State(); len(state.Machines) != 3 || state.Settings.Get("upgradeSettings.maxSurge") != "1" {
			t.Errorf("%d machines, with the settings %v", len(state.Machines), state.Settings["upgradeSettings"])
		}
	})
}

// wantAborted also requires that nothing was written after the abort.
func (c *scene) wantAborted() {
	c.t.Helper()
	sent := c.sent()
	if state := c.pool.State().ProvisioningState; state != azuresim.Canceled || sent[len(sent)-1].Call != azuresim.Abort {
		c.t.Errorf("the pool is %s, after %+v", state, sent)
	}
}

func (c *scene) awaitGone(r *Rollout) {
	c.t.Helper()
	sandboxtest.Eventually(c.t, func() error {
		if err := c.Client.Get(c.t.Context(), client.ObjectKeyFromObject(r), r); !apierrors.IsNotFound(err) {
			return fmt.Errorf("the rollout is still there: %+v", r.Status)
		}
		return nil
	})
}

func TestDeletionAbortsAnUpgradeAndOneThatWasResumed(t *testing.T) {
	c := start(t, plain, 2)
	hold := c.Azure.Hold(c.on(azuresim.UpgradeImage), 1)
	r := c.begin(upgrade(1))
	c.reach(hold)
	c.Must(c.Client.Delete(t.Context(), r))
	c.awaitGone(r)
	c.wantAborted()

	// Here it is the update of the settings that AKS takes for the upgrade.
	hold = c.Azure.Hold(c.on(azuresim.PutPool), 0)
	spec := upgrade(2)
	spec.ResumeUpgrade = true
	r = c.begin(spec)
	c.reach(hold)
	c.cancel(r)
	c.ends(r, v1alpha1.RolloutCancelled, v1alpha1.ReasonCancelled, "is unfinished", "are not restored")
	c.wantAborted()
}

func TestUpgradeThatCannotDrainFailsAndIsNotResumed(t *testing.T) {
	c := start(t, plain, 2)
	release := c.stick()
	spec := unchecked(upgrade(1))
	spec.Drain.Timeout = "5m"
	r := c.begin(spec)
	c.ends(r, v1alpha1.RolloutFailed, v1alpha1.ReasonCloudFailed, "UpgradeFailed", "are not restored")
	if sent := c.sent(); len(sent) != 2 {
		t.Errorf("want one update and one upgrade, got %+v", sent)
	}

	// Asking for an upgrade again, with the settings that the pool has, is consent enough.
	release()
	again := c.begin(Spec{Action: v1alpha1.ActionUpgradeImage})
	c.WaitPhase(again, v1alpha1.RolloutSucceeded)
	c.wantWorkDone(again)
}
