package checks

import (
	"fmt"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/cluster/clustertest"
	"github.com/nodemolt/nodemolt/internal/preflight"
	"github.com/nodemolt/nodemolt/internal/provider"
)

func TestAzureState(t *testing.T) {
	replace := aksRollout(v1alpha1.ActionReplace, 0)
	scaling := aksPool(func(p *provider.Pool) { p.State = "Scaling" })
	failed := aksPool(func(p *provider.Pool) {
		p.State, p.Failure = provider.StateFailed, &provider.Error{Code: "UpgradeFailed", Message: "no\x1b[2J\ndrain"}
	})
	runAKSCases(t, map[string]aksCase{
		"stopped": aksWhen(replace, aksCluster(func(c *provider.Cluster) { c.Stopped = true }), aksPool(func(p *provider.Pool) { p.Stopped = true })).gives(
			"azure-state Block holds: az aks start --subscription s -g g -n prod"),
		"stopped pool": aksWhen(replace, aksPool(func(p *provider.Pool) { p.Stopped = true })).gives(
			"azure-state Block holds: az aks nodepool start --subscription s -g g --cluster-name prod -n work"),
		"busy cluster":         aksWhen(replace, aksCluster(func(c *provider.Cluster) { c.State = "Upgrading" })).gives("azure-state Block holds: cluster prod is busy (Upgrading)"),
		"busy pool":            aksWhen(replace, scaling).gives("azure-state Block holds: pool work is busy"),
		"another pool":         aksWhen(replace, func(f *preflight.Facts) { f.Cloud.Pools[1].State = "Scaling" }),
		"our own operation":    aksWhen(replace, scaling, aksStarted),
		"a plain restart":      aksWhen(aksRollout(v1alpha1.ActionRestart, 0), scaling).gives("azure-state Warn advises: busy"),
		"failed":               aksWhen(replace, failed).gives("azure-state Block holds: UpgradeFailed: no\ufffd[2J drain"),
		"failed, with consent": aksWhen(replace, failed, func(f *preflight.Facts) { f.Spec.ResumeUpgrade = true }).gives("azure-state Warn advises: ended Failed"),
		"failed and retried":   aksWhen(aksRollout(v1alpha1.ActionUpgradeImage, 0), failed).gives("azure-state Warn advises: ended Failed"),
	})
}

func TestAzureLocks(t *testing.T) {
	replace := aksRollout(v1alpha1.ActionReplace, 0)
	lock := func(scope string, readOnly bool) aksEdit {
		return func(f *preflight.Facts) {
			f.Cloud.Locks = []provider.Lock{{Name: "a; b", Scope: scope, ReadOnly: readOnly}}
		}
	}
	lockedDown := aksCluster(func(c *provider.Cluster) { c.LockedDown = true })
	runAKSCases(t, map[string]aksCase{
		"read-only cluster":            aksWhen(replace, lock(aksID, true)).gives("azure-lock Block holds: 4 nodes | az lock delete --ids '" + aksID + "/providers/Microsoft.Authorization/locks/a; b'"),
		"undeletable cluster":          aksWhen(replace, lock("/subscriptions/s/resourcegroups/g", false)),
		"undeletable machines":         aksWhen(replace, lock(aksNodeGroup, false)).gives("azure-lock Block holds: CanNotDelete"),
		"the subscription":             aksWhen(lock("/subscriptions/s", false)).gives("azure-lock Warn advises: 4 nodes"),
		"another scale set":            aksWhen(replace, lock(aksSets+"batch", true)),
		"a plain restart":              aksWhen(aksRollout(v1alpha1.ActionRestart, 0), lock(aksNodeGroup, true)),
		"not granted":                  aksWhen(replace, aksGap(provider.SourceLocks, "")).gives("azure-lock Unknown holds: Grant it."),
		"lockdown":                     aksWhen(aksRollout(v1alpha1.ActionRestart, 0), lockedDown).gives("azure-lockdown Info advises: mc_g is locked down"),
		"lockdown, via the scale set":  aksWhen(aksViaScaleSet, lockedDown).gives("azure-lockdown Block holds: 4 nodes"),
		"read-only, via the scale set": aksWhen(aksViaScaleSet, lock(aksNodeGroup, true)).gives("azure-lock Block holds: ReadOnly"),
		"a restart deletes nothing":    aksWhen(aksViaScaleSet, lock(aksNodeGroup, false)),
		"nor writes to the cluster":    aksWhen(aksViaScaleSet, lock(aksID, true)),
		"lockdown lets AKS act":        aksWhen(replace, lockedDown),
	})
}

func TestAzureSecret(t *testing.T) {
	replace := aksRollout(v1alpha1.ActionReplace, 0)
	expiring := func(days ...int) aksEdit {
		return func(f *preflight.Facts) {
			f.Cloud.Cluster.ServicePrincipal = "app"
			for _, n := range days {
				f.Cloud.SecretExpiries = append(f.Cloud.SecretExpiries, f.Now.AddDate(0, 0, n))
			}
		}
	}
	runAKSCases(t, map[string]aksCase{
		"far off":         aksWhen(replace, expiring(31, 300)),
		"soon":            aksWhen(replace, expiring(30)).gives("azure-secret Warn advises: on 2026-10-01, in 30 days"),
		"expired":         aksWhen(replace, expiring(-3, -90)).gives("azure-secret Block holds: on 2026-08-29, 3 days ago"),
		"mixed":           aksWhen(replace, expiring(300, -3)).gives("azure-secret Unknown advises: 2 secrets"),
		"mixed and soon":  aksWhen(replace, expiring(5, -3)).gives("azure-secret Unknown advises: 2 secrets"),
		"none":            aksWhen(replace, expiring()).gives("azure-secret Unknown advises: 0 secrets"),
		"no Graph":        aksWhen(replace, expiring(), aksGap(provider.SourceSecrets, "")).gives("azure-secret Unknown advises: Grant it."),
		"a plain restart": aksWhen(aksRollout(v1alpha1.ActionRestart, 0), expiring(-3)),
	})
}

func TestAzureChannels(t *testing.T) {
	upgrade := aksRollout(v1alpha1.ActionUpgradeImage, 0)
	channels := func(os, cluster string) aksEdit {
		return aksCluster(func(c *provider.Cluster) { c.OSChannel, c.UpgradeChannel = os, cluster })
	}
	runAKSCases(t, map[string]aksCase{
		"off":     aksWhen(upgrade, channels("Unmanaged", "none")),
		"both":    aksWhen(upgrade, channels("NodeImage", "stable")).gives("azure-channel Warn advises: --node-os-upgrade-channel None --auto-upgrade-channel none"),
		"restart": aksWhen(aksRollout(v1alpha1.ActionRestart, 0), channels("SecurityPatch", "")).gives("azure-channel Info advises: SecurityPatch"),
	})
}

func TestAzurePools(t *testing.T) {
	surge, upgrade, restart := aksRollout(v1alpha1.ActionRestart, 2), aksRollout(v1alpha1.ActionUpgradeImage, 0), aksRollout(v1alpha1.ActionRestart, 0)
	availabilitySet := aksPool(func(p *provider.Pool) { p.Kind = provider.AvailabilitySet })
	mixed := aksPool(func(p *provider.Pool) { p.Unscalable = "several sizes" })
	unlisted := func(f *preflight.Facts) { f.Cloud.Pools = f.Cloud.Pools[1:] }
	policy := func(set, mode string, automatic bool) aksEdit {
		return func(f *preflight.Facts) {
			f.Cloud.ScaleSets[aksSets+set] = provider.ScaleSetPolicy{Mode: mode, AutomaticOSUpgrade: automatic}
		}
	}
	aged := func(days int) aksEdit {
		return func(f *preflight.Facts) { f.Now = time.Date(2026, 8, 20+days, 0, 0, 0, 0, time.UTC) }
	}
	runAKSCases(t, map[string]aksCase{
		"availability set":          aksWhen(upgrade, availabilitySet).gives("azure-pool Block holds: availability set"),
		"availability set, restart": aksWhen(restart, availabilitySet).gives("azure-pool Warn advises: availability set"),
		"unscalable":                aksWhen(surge, mixed).gives("azure-pool Block holds: several sizes"),
		"unscalable, upgrade":       aksWhen(upgrade, mixed),
		"not AKS's":                 aksWhen(surge, unlisted).gives(`azure-pool Block holds: no pool "work"`),
		"not AKS's, restart":        aksWhen(restart, unlisted),
		"another pool label":        aksWhen(surge, func(f *preflight.Facts) { f.Targets[0].Pool = "team" }),
		"too large":                 aksWhen(surge, aksPool(func(p *provider.Pool) { p.Size = 999 })).gives("azure-pool Block holds: Lower maxSurge to 1."),
		"system pool": aksWhen(upgrade, aksPool(func(p *provider.Pool) { p.System = true }), func(f *preflight.Facts) { f.Spec.Strategy.MaxUnavailable = new(intstr.FromString("50%")) }).gives(
			"azure-pool Block holds: comes to 2"),

		"rolling":           aksWhen(upgrade, policy("work", "Rolling", false)).gives("azure-scale-set Block holds: Rolling, so Azure may reimage its 4 nodes"),
		"automatic OS":      aksWhen(restart, policy("work", "manual", true)).gives("azure-scale-set Warn advises: enableAutomaticOSUpgrade=false"),
		"another scale set": aksWhen(upgrade, policy("batch", "Automatic", true), aksGap(provider.SourceScaleSets, aksSets+"batch")),
		"not granted":       aksWhen(upgrade, aksGap(provider.SourceScaleSets, aksSets+"work")).gives("azure-scale-set Unknown holds: Grant it."),

		"74 days":        aksWhen(aged(74)),
		"75 days":        aksWhen(aged(75)).gives("azure-image-age Warn advises: built 75 days ago; AKS supports an image for 90 days | nodemolt upgrade --pool work"),
		"being upgraded": aksWhen(upgrade, aged(120)).gives("azure-image-age Info advises: 120 days"),
		"one old node": aksWhen(func(f *preflight.Facts) {
			f.Targets[2].Labels[aksImageLabel] = "AKSUbuntu-2204gen2containerd-202605.01.0-2026.08.30"
		}).gives(
			"azure-image-age Warn advises: 123 days"),
	})
}

func TestAzureUpgradeRules(t *testing.T) {
	upgrade, replace := aksRollout(v1alpha1.ActionUpgradeImage, 0), aksRollout(v1alpha1.ActionReplace, 0)
	spot := aksPool(func(p *provider.Pool) { p.Spot = true })
	job := func(node string) aksEdit {
		return func(f *preflight.Facts) {
			f.Cluster.PutPod(cluster.Pod{Key: cluster.Key{Namespace: "ml", Name: "train"}, Node: node, Shape: &cluster.Shape{Traits: cluster.Traits{DoNotDisrupt: true}}}, nil)
		}
	}
	web := func(nodes ...string) aksEdit {
		return func(f *preflight.Facts) {
			for i, node := range nodes {
				f.Cluster.Set(clustertest.Pod("web", fmt.Sprint(i), node))
			}
		}
	}
	forced := func(d time.Duration) aksEdit {
		return func(f *preflight.Facts) { f.Cloud.Cluster.ForceUpgradeUntil = f.Now.Add(d) }
	}
	limit := func(maxUnavailable *intstr.IntOrString, expected, desired int) aksEdit {
		return func(f *preflight.Facts) {
			f.Cluster.PutPDB(cluster.PDB{
				Key: cluster.Key{Namespace: "shop", Name: "cart"}, Selector: labels.Everything(), MaxUnavailable: maxUnavailable,
				PDBStatus: cluster.PDBStatus{Expected: expected, Desired: desired},
			})
		}
	}
	runAKSCases(t, map[string]aksCase{
		"spot":                 aksWhen(upgrade, spot, aksFree("lowprioritycores", 0)).gives("azure-spot Block holds: blue/green"),
		"spot, survey":         aksWhen(spot).gives("azure-spot Info advises: 4 nodes with no surge and no drain"),
		"spot, our drain":      aksWhen(replace, spot),
		"must finish":          aksWhen(upgrade, job("work1")).gives("azure-must-finish Block holds: ml/train is annotated nodemolt.io/do-not-disrupt | Go blue/green"),
		"must finish, started": aksWhen(upgrade, job("work1"), aksStarted).gives("azure-must-finish Block holds: 1 pod"),
		"in another pool":      aksWhen(upgrade, job("batch1")),
		"no budget, together":  aksWhen(upgrade, web("work1", "work1")).gives("azure-no-budget Block holds: 2 of its 2 Ready pods"),
		"no budget, one wave":  aksWhen(aksRollout(v1alpha1.ActionUpgradeImage, 2), web("work1", "work2")).gives("azure-no-budget Block holds: --blue-green"),
		"no budget, spread":    aksWhen(upgrade, web("work1", "work2")),
		"no budget, one stays": aksWhen(upgrade, web("work1", "work1", "batch1")).gives("azure-no-budget Warn advises: 2 of its 3 Ready pods"),
		"no budget, one pod":   aksWhen(upgrade, web("work1")),
		"no budget, accepted":  aksWhen(upgrade, web("work1", "work1"), func(f *preflight.Facts) { f.Rules.IgnoreImplicitBudgets = true }),
		"no budget, our drain": aksWhen(replace, web("work1", "work1")),
		"our drain waits":      aksWhen(replace, job("work1"), forced(time.Hour), limit(nil, 2, 2)),
		"pods unread":          aksWhen(upgrade, func(f *preflight.Facts) { f.Cluster.Gaps[cluster.Pods] = cluster.Gap{Fix: "Grant it."} }).gives("azure-must-finish Unknown holds: Grant it."),
		"forced":               aksWhen(upgrade, forced(time.Hour)).gives("azure-force-upgrade Block holds: blue/green"),
		"forced, survey":       aksWhen(forced(time.Hour)).gives("azure-force-upgrade Warn advises: until 2026-09-01T01:00:00Z"),
		"no longer forced":     aksWhen(upgrade, forced(0)),
		"zero, with no pods":   aksWhen(upgrade, limit(new(intstr.FromString("0%")), 0, 0)).gives("azure-zero-budget Warn advises: blue/green"),
		"all must stay":        aksWhen(upgrade, limit(nil, 2, 2)).gives("azure-zero-budget Warn advises: shop/cart allows 0 disruptions of its 2 pods"),
		"room for one":         aksWhen(upgrade, limit(new(intstr.FromInt(1)), 2, 1)),
		"unused":               aksWhen(upgrade, limit(nil, 0, 1)),
		"budgets unread":       aksWhen(upgrade, func(f *preflight.Facts) { f.Cluster.Gaps[cluster.PDBs] = cluster.Gap{Fix: "Grant it."} }).gives("azure-zero-budget Unknown advises: Grant it."),
	})
}
