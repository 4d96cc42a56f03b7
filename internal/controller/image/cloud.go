package image

import (
	"context"
	"errors"
	"time"

	"github.com/nodemolt/nodemolt/internal/image"
	"github.com/nodemolt/nodemolt/internal/image/catalog"
	"github.com/nodemolt/nodemolt/internal/provider"
)

// deference is how many times longer than needed a throttled call waits, so that rollouts get the rate limit first.
const deference = 4

type cloud interface {
	provider.Provider
	provider.ImageKeeper
}

// connect returns nil and no error for a cluster whose cloud keeps no images.
func (k *Keeper) connect(ctx context.Context, nodes []*node) (cloud, error) {
	if k.Connect == nil {
		return nil, nil
	}
	var ids []string
	for _, n := range nodes {
		ids = append(ids, n.providerID)
	}
	p, err := k.Connect(ctx, ids)
	if errors.Is(err, provider.ErrNoCloud) {
		return nil, nil
	}
	azure, _ := p.(cloud)
	return azure, err
}

func patiently[T any](ctx context.Context, call func() (T, error)) (T, error) {
	for {
		value, err := call()
		if provider.ClassOf(err) != provider.Throttled {
			return value, err
		}
		select {
		case <-ctx.Done():
			return value, err
		case <-time.After(deference * max(provider.AsError(err).RetryAfter, time.Millisecond)):
		}
	}
}

// survey reads the cloud, and takes the snapshots that are missing.
func (k *Keeper) survey(ctx context.Context, azure cloud) (*catalog.Cloud, error) {
	pools, err := patiently(ctx, func() ([]provider.Pool, error) { return azure.Pools(ctx) })
	if err != nil {
		return nil, err
	}
	c := &catalog.Cloud{Pools: pools, Offers: map[string]provider.ImageOffer{}, Problems: map[string]string{}}
	var unlisted error
	c.Snapshots, unlisted = patiently(ctx, func() ([]provider.Snapshot, error) { return azure.Snapshots(ctx) })
	if unlisted != nil && provider.ClassOf(unlisted) != provider.Forbidden {
		return nil, unlisted
	}
	for _, pool := range c.Unsaved() {
		if err := k.save(ctx, azure, c, pool, unlisted); err != nil {
			c.Problems[image.ObjectName(pool.Image)] = err.Error()
		}
	}
	for _, pool := range pools {
		c.Offers[pool.Name], err = patiently(ctx, func() (provider.ImageOffer, error) { return azure.ImageOffer(ctx, pool.Name) })
		if err != nil && provider.ClassOf(err) != provider.NotFound {
			return nil, err
		}
	}
	return c, nil
}

func (k *Keeper) save(ctx context.Context, azure cloud, c *catalog.Cloud, pool provider.Pool, unlisted error) error {
	switch {
	case k.NoSnapshots:
		return errors.New("the controller runs with --no-snapshots")
	case unlisted != nil:
		// Snapshots that cannot be listed would be taken again and again.
		return unlisted
	}
	taken, err := patiently(ctx, func() (provider.Snapshot, error) { return azure.TakeSnapshot(ctx, pool) })
	if err == nil && taken.Image != "" {
		k.Log.Info("took a snapshot", "pool", pool.Name, "image", taken.Image, "id", taken.ID)
		c.Snapshots = append(c.Snapshots, taken)
	}
	return err
}
