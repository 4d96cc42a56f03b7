package aks

import (
	"context"

	"github.com/nodemolt/nodemolt/internal/provider"
	"github.com/nodemolt/nodemolt/internal/provider/azure/arm"
)

func (p *Provider) tracker() arm.Tracker {
	return arm.Tracker{API: p.api, Issuer: "aks1", Noun: "an AKS operation", ReadPool: func(c *arm.Call, name string) (provider.Pool, error) {
		stored, err := p.readPool(c, name)
		return stored.Pool, err
	}}
}

// Poll implements [arm.PoolAPI].
func (p *Provider) Poll(ctx context.Context, token provider.Operation) (provider.Progress, error) {
	return p.tracker().Poll(ctx, token)
}
