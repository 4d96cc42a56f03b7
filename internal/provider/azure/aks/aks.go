// Package aks is the provider for Azure Kubernetes Service.
package aks

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/nodemolt/nodemolt/internal/provider"
	"github.com/nodemolt/nodemolt/internal/provider/azure/arm"
)

// APIVersion is the version of the AKS API that every call asks for.
const APIVersion = "2026-04-01"

// Provider is one AKS cluster. It has every capability of package provider.
type Provider struct {
	api       *arm.Client
	cluster   arm.Resource
	nodeGroup string
	// matched is the connector's to guard.
	matched bool
	// keepsOmitted is set once AKS has kept an upgrade setting that a PUT left out.
	keepsOmitted atomic.Bool
}

var _ interface {
	provider.Provider
	provider.PoolUpdater
	provider.MachineDeleter
	provider.ImageUpgrader
	provider.Restarter
	provider.Inspector
} = (*Provider)(nil)

// Connector returns a lazy way to the cluster.
func Connector(options Options) provider.Connector {
	var (
		// A channel and not a mutex, so that a caller can give up while another signs in.
		turn      = make(chan struct{}, 1)
		api       *arm.Client
		connected *Provider
	)
	return func(ctx context.Context, providerIDs []string) (provider.Provider, error) {
		select {
		case turn <- struct{}{}:
			defer func() { <-turn }()
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		if connected != nil {
			if err := connected.matchNodes(providerIDs); err != nil {
				return nil, err
			}
			return connected, nil
		}
		if options.Cluster == "" && !slices.ContainsFunc(providerIDs, provider.OnAzure) {
			return nil, provider.ErrNoCloud
		}
		var err error
		// The client outlives a failed attempt, so that attempts share one budget.
		if api == nil {
			if api, err = arm.NewClient(options); err != nil {
				return nil, err
			}
		}
		if connected, err = connect(ctx, api, options.Cluster, providerIDs); err != nil {
			return nil, err
		}
		return connected, nil
	}
}

// Connect finds the cluster now. providerIDs are those of its nodes; with Options.Cluster they
// may be left out.
func Connect(ctx context.Context, options Options, providerIDs []string) (*Provider, error) {
	api, err := arm.NewClient(options)
	if err != nil {
		return nil, err
	}
	return connect(ctx, api, options.Cluster, providerIDs)
}

func connect(ctx context.Context, api *arm.Client, id string, providerIDs []string) (*Provider, error) {
	c := api.Reading(ctx)
	var err error
	if id == "" {
		if id, err = findCluster(c, providerIDs); err != nil {
			return nil, err
		}
	}
	p := &Provider{api: api}
	if p.cluster, err = arm.ParseCluster(id); err != nil {
		return nil, err
	}
	cluster, err := p.readCluster(c)
	if err != nil {
		return nil, err
	}
	p.nodeGroup = cluster.NodeGroup
	if err := p.matchNodes(providerIDs); err != nil {
		return nil, err
	}
	return p, nil
}

// matchNodes refuses a cluster that holds none of the nodes, until it has once held one. Pool names
// repeat between clusters, so a wrong ID would otherwise act on a stranger's pool.
func (p *Provider) matchNodes(providerIDs []string) error {
	p.matched = p.matched || slices.ContainsFunc(providerIDs, p.owns)
	if !p.matched && slices.ContainsFunc(providerIDs, func(id string) bool { return id != "" }) {
		return arm.Refusal(provider.Invalid, "Point --aks-cluster and the kubeconfig at the same cluster.",
			"no node of this Kubernetes cluster is in %s, the node resource group of %s", p.nodeGroup, p.cluster.ID)
	}
	return nil
}

func (p *Provider) owns(machineID string) bool { return provider.Within(machineID, p.nodeGroup) }

// findCluster asks who manages the resource group that most nodes are in.
func findCluster(c *arm.Call, providerIDs []string) (string, error) {
	const fix = "Pass --aks-cluster RESOURCE_ID."
	nodes, group := map[string]int{}, ""
	for _, id := range providerIDs {
		if machine, ok := arm.ParseMachine(id); ok {
			key := strings.ToLower(machine.GroupID())
			if nodes[key]++; nodes[key] > nodes[strings.ToLower(group)] {
				group = machine.GroupID()
			}
		}
	}
	if group == "" {
		return "", arm.Refusal(provider.NotFound, fix, "no node has the provider ID of an Azure machine")
	}
	cluster, err := arm.ManagingCluster(c, group)
	if err == nil && cluster == "" {
		return "", arm.Refusal(provider.NotFound, "If this is an AKS cluster, pass --aks-cluster RESOURCE_ID.",
			"no AKS cluster manages the nodes' resource group %s", group)
	}
	return cluster, err
}

// Options say where Azure is, how to sign in and which cluster to use.
type Options = arm.Options
