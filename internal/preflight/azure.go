package preflight

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/phrase"
	"github.com/nodemolt/nodemolt/internal/provider"
)

const aksPoolLabel = "kubernetes.azure.com/agentpool"

// azureChecks declare no Needs, which would put their names on clusters that are not on Azure.
func azureChecks() []Check {
	return []Check{
		azureCheck("azure-access", (*azureView).access),
		azureCheck("azure-state", (*azureView).state),
		azureCheck("azure-pool", (*azureView).poolSupport),
		azureCheck("azure-quota", (*azureView).quota),
		azureCheck("azure-sku", (*azureView).skuRestrictions),
		azureCheck("azure-addresses", (*azureView).addresses),
		azureCheck("azure-lock", (*azureView).locks),
		azureCheck("azure-lockdown", (*azureView).lockdown),
		azureCheck("azure-secret", (*azureView).secretExpiry),
		azureCheck("azure-channel", (*azureView).channels),
		azureCheck("azure-scale-set", (*azureView).scaleSetPolicies),
		azureCheck("azure-image-age", (*azureView).imageAge),
		azureCheck("azure-spot", (*azureView).spotPools),
		azureCheck("azure-must-finish", (*azureView).podsThatMustFinish),
		azureCheck("azure-no-budget", (*azureView).unguardedWorkloads),
		azureCheck("azure-force-upgrade", (*azureView).forceUpgrade),
		azureCheck("azure-zero-budget", (*azureView).zeroBudgets),
	}
}

func azureCheck(name string, run func(*azureView) []Finding) Check {
	return Check{Name: name, Run: func(f *Facts) []Finding {
		if f.Cloud == nil || f.Fleet == nil {
			return nil
		}
		findings := run(&azureView{Facts: f, pools: azurePoolsOf(f.Cloud, f.Targets)})
		for i := range findings {
			// Facts may come from a file.
			findings[i].Message, findings[i].Fix = phrase.Line(findings[i].Message), phrase.Line(findings[i].Fix)
		}
		return findings
	}}
}

// azureView is the facts with the targets sorted into AKS's pools.
type azureView struct {
	*Facts
	pools []azurePool
}

// azurePool is a pool and those of its nodes that a rollout takes.
type azurePool struct {
	provider.Pool
	// listed is false if AKS has no such pool, or could not be asked. Only Name is then set.
	listed bool
	nodes  []*cluster.Node
}

func azurePoolsOf(cloud *provider.Facts, nodes []*cluster.Node) []azurePool {
	byPool := map[string][]*cluster.Node{}
	for _, n := range nodes {
		// AKS's label comes first, since the user may have named another for pools.
		name := cmp.Or(n.Labels[aksPoolLabel], n.Pool)
		byPool[name] = append(byPool[name], n)
	}
	var pools []azurePool
	for _, name := range slices.Sorted(maps.Keys(byPool)) {
		pool, listed := cloud.Pool(name)
		pool.Name = name
		pools = append(pools, azurePool{pool, listed, byPool[name]})
	}
	return pools
}

func (p azurePool) ref() v1alpha1.ObjectRef {
	return v1alpha1.ObjectRef{Kind: "AgentPool", Name: p.Name}
}

func (v *azureView) clusterRef() v1alpha1.ObjectRef {
	ref := v1alpha1.ObjectRef{Kind: "ManagedCluster"}
	if id := v.Cloud.Cluster.ID; id != "" {
		ref.Name = path.Base(id)
	}
	return ref
}

func (v *azureView) upgrades() bool { return v.Spec.UpgradesPool() }

// changesPools reports whether the rollout has AKS add, remove or reimage machines.
func (v *azureView) changesPools() bool {
	return v.Spec.ChangesPools() || v.Spec.Action == "" && v.Spec.Strategy.Surges()
}

func (v *azureView) viaScaleSet() bool { return v.Spec.Via == v1alpha1.ViaScaleSet }

// surveys is true when no rollout is named. The checks then warn of what would stop AKS's next upgrade.
func (v *azureView) surveys() bool {
	return v.Spec.Action == "" && !v.changesPools() && !v.Cloud.Cluster.SelfManaged
}

// obstacle is something that makes a change to a pool fail. It blocks only a rollout that makes one.
// After the start it holds nothing: Azure's own answer is then retried and shown.
func (v *azureView) obstacle(object v1alpha1.ObjectRef, message, fix string) Finding {
	if !v.changesPools() {
		return azureAdvice(v1alpha1.SeverityWarn, object, message, fix)
	}
	return Finding{Severity: v1alpha1.SeverityBlock, Object: object, Message: message, Fix: fix, Advisory: v.Started}
}

// unchecked is an obstacle that could not be ruled out.
func (v *azureView) unchecked(object v1alpha1.ObjectRef, message, fix string) Finding {
	return Finding{Severity: v1alpha1.SeverityUnknown, Object: object, Message: message, Fix: fix, Advisory: v.Started || !v.changesPools()}
}

// stopsRestart gives full weight to a finding that a restart through the scale set would fail on too.
func (v *azureView) stopsRestart(f Finding) Finding {
	if v.viaScaleSet() {
		if f.Advisory = v.Started; f.Severity != v1alpha1.SeverityUnknown {
			f.Severity = v1alpha1.SeverityBlock
		}
	}
	return f
}

func azureAdvice(severity v1alpha1.Severity, object v1alpha1.ObjectRef, message, fix string) Finding {
	return Finding{Severity: severity, Object: object, Message: message, Fix: fix, Advisory: true}
}

func (v *azureView) gapFinding(gap provider.Gap, what string) Finding {
	return v.unchecked(v.clusterRef(), fmt.Sprintf("%s not checked: %s", what, &gap.Cause), gap.Fix)
}

// gaps returns a finding for each gap in the sources.
func (v *azureView) gaps(what string, sources ...provider.Source) (findings []Finding) {
	for _, source := range sources {
		for _, gap := range v.Cloud.GapsIn(source) {
			findings = append(findings, v.gapFinding(gap, what))
		}
	}
	return findings
}

// access speaks for every check when the cluster could not be read at all.
func (v *azureView) access() []Finding {
	findings := v.gaps("Azure's quota, addresses, locks, secret expiry and cluster settings were", provider.SourceCluster)
	for i := range findings {
		findings[i] = v.stopsRestart(findings[i])
	}
	return findings
}

// az writes an Azure CLI command on the cluster, or on one of its pools.
func (v *azureView) az(command, pool string, args ...string) string {
	words := strings.Fields("az aks " + command)
	if parts := strings.Split(v.Cloud.Cluster.ID, "/"); len(parts) == 9 {
		words = append(words, "--subscription", parts[2], "-g", parts[4])
		if pool == "" {
			words = append(words, "-n", parts[8])
		} else {
			words = append(words, "--cluster-name", parts[8], "-n", pool)
		}
	}
	return shellquote.Join(append(words, args...)...)
}
