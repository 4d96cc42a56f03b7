package azuresim_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nodemolt/nodemolt/internal/sandbox/azuresim"
)

// steps spells the kinds of the last operation's effects.
func (w *world) steps() string {
	var kinds []string
	for _, effect := range w.last().Effects {
		kinds = append(kinds, string(effect.Kind))
	}
	return strings.Join(kinds, " ")
}

func (w *world) allOn(image string) {
	w.t.Helper()
	equal(w.t, w.images(), slices.Repeat([]string{image}, w.pool.State().Count))
	equal(w.t, w.pool.State().Image, image)
}

func TestUpgradeSurgesThenRollsThenRemovesTheSurplus(t *testing.T) {
	w := newWorld(t, azuresim.Options{})
	names, image := w.names(), w.publish()
	r := w.upgrade().want(http.StatusAccepted, "")
	equal(t, r.Text("properties.provisioningState"), "UpgradingNodeImageVersion")
	r.ends("Succeeded")
	equal(t, w.steps(), "Created Drained Reimaged Drained Reimaged Drained Reimaged Drained Deleted")
	equal(t, w.names(), names)
	w.allOn(image)
}

func TestSurgeSizes(t *testing.T) {
	for _, c := range []struct {
		properties      azuresim.Object
		created, drains int
	}{
		{azuresim.Object{"upgradeSettings.maxSurge": "34%"}, 2, 5},
		{azuresim.Object{"upgradeSettings.maxSurge": "9"}, 3, 6},
		{azuresim.Object{"upgradeSettings.maxSurge": "0", "upgradeSettings.maxUnavailable": "1"}, 0, 3},
		{azuresim.Object{"upgradeSettings": nil, "scaleSetPriority": "Spot"}, 0, 0},
	} {
		w := newWorld(t, azuresim.Options{}, withProperties(c.properties))
		image := w.publish()
		w.upgrade().ends("Succeeded")
		equal(t, []int{len(w.last().Machines(azuresim.Created)), len(w.last().Machines(azuresim.Drained))}, []int{c.created, c.drains})
		w.allOn(image)
	}
}

func TestEachNodeSoaksBeforeItsReimage(t *testing.T) {
	w := newWorld(t, azuresim.Options{}, withProperties(azuresim.Object{"upgradeSettings.nodeSoakDurationInMinutes": 30}))
	w.publish()
	start := time.Now()
	w.upgrade().ends("Succeeded")
	// A lower bound is valid on a machine of any speed.
	equal(t, time.Since(start) >= 3*30*time.Millisecond, true)
}

func TestUpgradeAtLatest(t *testing.T) {
	bothWays(t, azuresim.Unconfirmed{UpgradeAtLatestReimages: true}, func(t *testing.T, options azuresim.Options, on bool) {
		w := newWorld(t, options)
		w.upgrade().ends(pick(on, "Succeeded", "Done"))
		equal(t, w.machines.All()[w.names()[0]].Boots, pick(on, 2, 1))
	})
}

func TestAnyPutResumesAFailedUpgrade(t *testing.T) {
	bothWays(t, azuresim.Unconfirmed{ImageReportedEarly: true}, func(t *testing.T, options azuresim.Options, on bool) {
		w := newWorld(t, options)
		image, blocked := w.publish(), w.names()[1]
		w.machines.BlockDrains(blocked)
		w.upgrade().ends("Failed UpgradeFailed")
		equal(t, w.images(), []string{image, w.first, w.first})
		equal(t, w.machines.All()[blocked].Cordoned, false)
		pool := w.get(w.pool.ID())
		equal(t, pool.Text("properties.status.provisioningError.code"), "UpgradeFailed")
		equal(t, pool.Text("properties.nodeImageVersion"), pick(on, image, w.first))

		w.machines.BlockDrains()
		w.publish()
		w.put(azuresim.Object{"tags.owner": "me"}).ends("Succeeded")
		equal(t, len(w.last().Machines(azuresim.Reimaged)), 2)
		w.allOn(image)
	})
}

func TestCordonQuarantinesUndrainableMachines(t *testing.T) {
	for surge, outcome := range map[string]string{"1": "Canceled UpgradeFailed", "2": "Failed UpgradeFailed"} {
		w := newWorld(t, azuresim.Options{}, withProperties(azuresim.Object{"upgradeSettings.maxSurge": surge, "upgradeSettings.undrainableNodeBehavior": "Cordon"}))
		image, blocked := w.publish(), w.names()[1]
		w.machines.BlockDrains(blocked)
		w.upgrade().ends(outcome)
		equal(t, w.images(), []string{image, w.first, pick(surge == "1", w.first, image), image})
		state := w.machines.All()[blocked]
		equal(t, state.Cordoned && state.Quarantined, true)

		w.deleteMachines(blocked).ends("Succeeded")
		equal(t, w.pool.State().Count, 3)
	}
}

func TestAbortUndoesNothingAndAPutResumes(t *testing.T) {
	w := newWorld(t, azuresim.Options{})
	abort := func() response { return w.send(http.MethodPost, w.pool.ID()+"/abort", nil) }
	abort().want(http.StatusConflict, "OperationNotAllowed")

	image := w.publish()
	hold, holdAbort := w.Hold(azuresim.Match{Call: azuresim.UpgradeImage}, 4), w.Hold(azuresim.Match{Call: azuresim.Abort}, 0)
	upgrade := w.upgrade()
	<-hold.Reached()
	aborting := abort()
	equal(t, w.pool.State().ProvisioningState, "Canceling")
	holdAbort.Remove()
	aborting.ends("Succeeded")
	upgrade.ends("Canceled OperationCanceled")
	equal(t, w.pool.State().ProvisioningState, "Canceled")
	equal(t, w.images(), []string{image, w.first, w.first, image})
	equal(t, w.machines.All()[w.names()[1]].Cordoned, true)

	w.put(nil).ends("Succeeded")
	w.allOn(image)
}

func TestZeroBudgetsAndForce(t *testing.T) {
	bothWays(t, azuresim.Unconfirmed{AnyZeroPDBBlocks: true}, func(t *testing.T, options azuresim.Options, on bool) {
		w := newWorld(t, options)
		w.publish()
		w.machines.SetZeroPDBs(azuresim.ZeroPDB{Name: "shop/cart", Pools: []string{"system"}})
		w.upgrade().ends(pick(on, "UnsatisfiablePDB", "Succeeded"))

		w.publish()
		w.machines.SetZeroPDBs(azuresim.ZeroPDB{Name: "shop/cart", Pools: []string{"work"}})
		w.machines.BlockDrains(w.names()...)
		w.cluster.SetForceUpgrade(monday().Add(-time.Hour))
		w.upgrade().ends("UnsatisfiablePDB")
		w.cluster.SetForceUpgrade(monday().Add(time.Hour))
		w.upgrade().ends("Succeeded")
	})
}

func TestProtectedInstances(t *testing.T) {
	bothWays(t, azuresim.Unconfirmed{ProtectionBlocksUpgrades: true}, func(t *testing.T, options azuresim.Options, on bool) {
		w := newWorld(t, options)
		w.publish()
		check(t, w.pool.Protect(w.names()[0]))
		w.upgrade().ends(pick(on, "Failed ReconcileVMSSAgentPoolFailed OperationNotAllowed", "Succeeded"))
	})
}

func TestAFailedSurgeRetriesWithOneFromKubernetes135(t *testing.T) {
	for version, outcome := range map[string]string{"1.34.3": "Failed ReconcileVMSSAgentPoolFailed AllocationFailed", "1.35.0": "Succeeded"} {
		w := newWorld(t, azuresim.Options{}, withProperties(azuresim.Object{"upgradeSettings.maxSurge": "3"}),
			func(c *azuresim.ClusterSpec, _ *azuresim.PoolSpec) { c.KubernetesVersion = version })
		w.publish()
		w.LimitCapacity(azuresim.DefaultSize, 1)
		w.upgrade().ends(outcome)
	}
}

func TestRollback(t *testing.T) {
	w := newWorld(t, azuresim.Options{})
	to := func(image string) response { return w.put(azuresim.Object{"nodeImageVersion": image}) }
	second := w.publish()
	to(second).ends("InvalidParameter")
	w.upgrade().ends("Succeeded")
	third := w.publish()
	w.upgrade().ends("Succeeded")

	to(w.first).ends("InvalidParameter")
	w.cluster.SetChannels("patch", "None")
	to(second).ends("OperationNotAllowed")
	w.cluster.SetChannels("none", "None")
	w.Advance(7 * day)
	to(second).ends("Succeeded")
	w.allOn(second)
	to(third).ends("InvalidParameter")

	w.upgrade().ends("Succeeded")
	w.Advance(7*day + time.Second)
	equal(t, w.get(w.pool.ID()+"/upgradeProfiles/default").Get("properties.recentlyUsedVersions"), nil)
	to(second).ends("InvalidParameter")
}

func TestAKubernetesUpgradeMovesTheImageAndRollsBackAsAPair(t *testing.T) {
	w := newWorld(t, azuresim.Options{}, withProperties(azuresim.Object{"orchestratorVersion": "1.33.5"}))
	image := w.publish()
	w.put(azuresim.Object{"orchestratorVersion": "1.34"}).ends("Succeeded")
	w.allOn(image)
	equal(t, w.machines.All()[w.names()[0]].KubernetesVersion, "1.34.3")

	w.put(azuresim.Object{"orchestratorVersion": "1.33.5"}).ends("InvalidParameter")
	w.put(azuresim.Object{"nodeImageVersion": w.first}).ends("InvalidParameter")
	w.Retire("1.33")
	contains(t, w.put(azuresim.Object{"nodeImageVersion": w.first, "orchestratorVersion": "1.33.5"}).Text("message"), "not supported")
}

func TestEchoingAStaleGet(t *testing.T) {
	bothWays(t, azuresim.Unconfirmed{StaleEchoIgnored: true}, func(t *testing.T, options azuresim.Options, on bool) {
		w := newWorld(t, options)
		stale, image := w.get(w.pool.ID()), w.publish()
		check(t, w.pool.Upgrade(t.Context()))
		w.send(http.MethodPut, w.pool.ID(), stale.Object).ends("Succeeded")
		w.allOn(pick(on, image, w.first))
	})
}

func TestPutWithLatest(t *testing.T) {
	bothWays(t, azuresim.Unconfirmed{PutAcceptsLatest: true}, func(t *testing.T, options azuresim.Options, on bool) {
		w := newWorld(t, options)
		image := w.publish()
		w.put(azuresim.Object{"nodeImageVersion": "latest"}).ends(pick(on, "Succeeded", "InvalidParameter"))
		w.allOn(pick(on, image, w.first))
	})
}

func TestLivePatchDate(t *testing.T) {
	bothWays(t, azuresim.Unconfirmed{ImageCarriesPatchDate: true}, func(t *testing.T, options azuresim.Options, on bool) {
		w := newWorld(t, options)
		check(t, w.pool.LivePatch(t.Context(), monday()))
		equal(t, w.images()[0], "AKSUbuntu-2204gen2containerd-202608.24.0-2026.09.07")
		equal(t, w.pool.State().Image, pick(on, w.images()[0], w.first))
		w.send(http.MethodPut, w.pool.ID(), w.get(w.pool.ID()).Object).ends("Succeeded")
		equal(t, w.steps(), "")
	})
}

func TestSwitchingToUnmanagedReimages(t *testing.T) {
	w := newWorld(t, azuresim.Options{})
	for _, c := range []struct {
		channel  string
		reimages int
	}{{"SecurityPatch", 0}, {"Unmanaged", 4}, {"None", 4}} {
		cluster := w.get(w.cluster.ID()).Object
		cluster.Set("properties.autoUpgradeProfile.nodeOSUpgradeChannel", c.channel)
		w.send(http.MethodPut, w.cluster.ID(), cluster).ends("Succeeded")
		equal(t, len(w.last().Machines(azuresim.Reimaged)), c.reimages)
	}
}
