// Package vmss makes the calls for clusters on Azure scale sets that AKS does not manage, such
// as those of kubeadm, Cluster API and aks-engine. A pool is one uniform scale set.
package vmss

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"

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

// Provider is the scale sets of one cluster.
type Provider struct {
	api *arm.Client

	mu sync.Mutex
	// hadNode has the scale sets that have had a node, by ID in lower case, and groups their resource groups.
	hadNode, groups map[string]bool
	// found has the ID of each pool that has been looked up.
	found map[string]string
}

// ErrManaged is the answer of New for nodes that are in no scale set, or in one of AKS's.
var ErrManaged = errors.New("the nodes are not in scale sets of their own")

// New finds the scale sets of the nodes with these provider IDs.
func New(ctx context.Context, api *arm.Client, providerIDs []string) (*Provider, error) {
	p := &Provider{api: api, hadNode: map[string]bool{}, groups: map[string]bool{}, found: map[string]string{}}
	if p.AddNodes(providerIDs); len(p.hadNode) == 0 {
		return nil, ErrManaged
	}
	for group := range p.groups {
		if cluster, err := arm.ManagingCluster(api.Reading(ctx), group); err != nil || cluster != "" {
			return nil, cmp.Or(err, ErrManaged)
		}
	}
	return p, nil
}

// AddNodes makes the nodes' scale sets the cluster's.
func (p *Provider) AddNodes(providerIDs []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, id := range providerIDs {
		if set, _ := provider.ScaleSetOf(id); set == "" || p.hadNode[set] {
			continue
		}
		if machine, ok := arm.ParseMachine(id); ok {
			p.hadNode[strings.ToLower(machine.Parent())], p.groups[strings.ToLower(machine.GroupID())] = true, true
			// A name may mean this scale set now.
			clear(p.found)
		}
	}
}

func (p *Provider) hasHadNode(id string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.hadNode[strings.ToLower(id)]
}

func (p *Provider) tracker() arm.Tracker {
	return arm.Tracker{API: p.api, Issuer: "vmss1", Noun: "an operation on a scale set", ReadPool: func(c *arm.Call, name string) (provider.Pool, error) {
		set, err := p.read(c, name)
		return set.pool(), err
	}}
}

// Poll implements [arm.PoolAPI].
func (p *Provider) Poll(ctx context.Context, token provider.Operation) (provider.Progress, error) {
	return p.tracker().Poll(ctx, token)
}

// Inspect implements [arm.PoolAPI]. Quotas and locks are those of the first scale set's region and resource group.
func (p *Provider) Inspect(ctx context.Context, providerIDs []string) *provider.Facts {
	p.AddNodes(providerIDs)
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
