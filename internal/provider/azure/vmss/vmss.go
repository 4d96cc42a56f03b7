// Package vmss is the provider for clusters on Azure scale sets that AKS does not manage, such
// as those of kubeadm, Cluster API and aks-engine. A pool is one uniform scale set.
package vmss

import (
	"cmp"
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nodemolt/nodemolt/internal/provider"
	"github.com/nodemolt/nodemolt/internal/provider/azure/arm"
)

const (
	setType = "Microsoft.Compute/virtualMachineScaleSets"
	onGroup = " on the scale set's resource group"

	readSets         arm.Permission = setType + "/read" + onGroup
	writeSets        arm.Permission = setType + "/write" + onGroup
	readInstances    arm.Permission = setType + "/virtualMachines/read" + onGroup
	deleteInstances  arm.Permission = setType + "/delete/action" + onGroup
	upgradeInstances arm.Permission = setType + "/manualUpgrade/action" + onGroup
	restartInstances arm.Permission = setType + "/virtualMachines/restart/action" + onGroup
)

func setUpdates(id string) arm.Limit {
	return arm.Limit{Name: "updates of one scale set", Burst: 12, Every: time.Minute / 4, Of: strings.ToLower(id)}
}

func listings() arm.Limit {
	return arm.Limit{Name: "lists of scale sets", Burst: 1080, Every: time.Minute / 360}
}

func instanceActions() arm.Limit {
	return arm.Limit{Name: "actions on scale sets", Burst: 1500, Every: time.Minute / 500}
}

// Provider is the scale sets of one cluster.
type Provider struct {
	api *arm.Client

	mu sync.Mutex
	// held has the scale sets that have held a node, by ID in lower case, and groups their resource groups.
	held, groups map[string]bool
	// found has the ID of each pool that has been looked up.
	found map[string]string
}

var _ interface {
	provider.Provider
	provider.PoolUpdater
	provider.MachineDeleter
	provider.Restarter
	provider.Reimager
	provider.Inspector
} = (*Provider)(nil)

// Connector returns a lazy way to the cluster: through managed, unless that finds no cluster and
// the nodes are in scale sets whose resource groups no AKS cluster manages.
func Connector(options arm.Options, managed provider.Connector) provider.Connector {
	var (
		chosen atomic.Pointer[Provider]
		// The client outlives a failed attempt, so that attempts share one budget.
		client = sync.OnceValues(func() (*arm.Client, error) { return arm.NewClient(options) })
	)
	return func(ctx context.Context, providerIDs []string) (provider.Provider, error) {
		if chosen.Load() == nil {
			cloud, noCluster := managed(ctx, providerIDs)
			if provider.ClassOf(noCluster) != provider.NotFound || options.Cluster != "" {
				return cloud, noCluster
			}
			api, err := client()
			if err != nil {
				return nil, err
			}
			p := &Provider{api: api, held: map[string]bool{}, groups: map[string]bool{}, found: map[string]string{}}
			if p.learn(providerIDs); len(p.held) == 0 {
				return nil, noCluster
			}
			for group := range p.groups {
				if cluster, err := arm.ManagingCluster(api.Reading(ctx), group); err != nil || cluster != "" {
					return nil, cmp.Or(err, noCluster)
				}
			}
			chosen.CompareAndSwap(nil, p)
		}
		chosen.Load().learn(providerIDs)
		return chosen.Load(), nil
	}
}

func (p *Provider) learn(providerIDs []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, id := range providerIDs {
		if set, _ := provider.ScaleSetOf(id); set == "" || p.held[set] {
			continue
		}
		if machine, ok := arm.ParseMachine(id); ok {
			p.held[strings.ToLower(machine.Parent())], p.groups[strings.ToLower(machine.GroupID())] = true, true
			// A name may mean this scale set now.
			clear(p.found)
		}
	}
}

func (p *Provider) holds(id string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.held[strings.ToLower(id)]
}

func (p *Provider) tracker() arm.Tracker {
	return arm.Tracker{API: p.api, Issuer: "vmss1", Noun: "an operation on a scale set", ReadPool: func(c *arm.Call, name string) (provider.Pool, error) {
		set, err := p.read(c, name)
		return set.pool(), err
	}}
}

// Poll implements [provider.Provider].
func (p *Provider) Poll(ctx context.Context, token provider.Operation) (provider.Progress, error) {
	return p.tracker().Poll(ctx, token)
}

// Inspect implements [provider.Inspector]. Quotas and locks are those of the first scale set's region and resource group.
func (p *Provider) Inspect(ctx context.Context, providerIDs []string) *provider.Facts {
	p.learn(providerIDs)
	sets, err := p.own(p.api.Reading(ctx))
	if err == nil && len(sets) == 0 {
		err = arm.Refusal(provider.NotFound, "", "Azure lists none of the nodes' scale sets")
	}
	if err != nil {
		return provider.Unreachable(err, arm.RetryFix)
	}
	first, _ := arm.ParseResource(setPattern, sets[0].ID)
	facts := &provider.Facts{
		Cluster:   provider.Cluster{SelfManaged: true, Location: strings.ToLower(sets[0].Location), NodeGroup: first.GroupID(), Network: provider.OwnCNI},
		ScaleSets: map[string]provider.ScaleSetPolicy{},
	}
	for _, set := range sets {
		pool := set.pool()
		facts.Pools, facts.ScaleSets[strings.ToLower(set.ID)] = append(facts.Pools, pool), *pool.Policy
		if pool.MaxPods > 0 {
			facts.Cluster.Network = provider.AzureCNI
		}
	}
	arm.Inspect(ctx, p.api, facts)
	return facts
}
