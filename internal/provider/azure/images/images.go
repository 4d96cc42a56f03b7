// Package images takes and prunes the pool snapshots that keep AKS's images within reach.
package images

import (
	"context"
	"errors"
	"time"

	"github.com/go-logr/logr"

	"github.com/nodemolt/nodemolt/internal/provider/azure"
	"github.com/nodemolt/nodemolt/internal/provider/azure/aks"

	"github.com/nodemolt/nodemolt/internal/image"
	"github.com/nodemolt/nodemolt/internal/image/catalog"
	"github.com/nodemolt/nodemolt/internal/provider"
)

// deference is how many times longer than needed a throttled call waits, so that rollouts get the rate limit first.
const deference = 4

// Keeper is the catalog's way to AKS.
type Keeper struct {
	Azure *azure.Cloud
	// NoSnapshots takes none and prunes none.
	NoSnapshots bool
	Log         logr.Logger
}

// Survey reads the pools and their snapshots, and takes those that are missing. It returns nil outside AKS.
func (k *Keeper) Survey(ctx context.Context, providerIDs []string) (*catalog.Cloud, error) {
	managed, err := k.Azure.FindAKS(ctx, providerIDs)
	switch {
	case errors.Is(err, provider.ErrNoCloud), errors.Is(err, azure.ErrNotAKS):
		return nil, nil
	case err != nil:
		return nil, err
	}
	return k.survey(ctx, managed)
}

// Prune deletes a snapshot that nodemolt took.
func (k *Keeper) Prune(ctx context.Context, providerIDs []string, id string) error {
	managed, err := k.Azure.FindAKS(ctx, providerIDs)
	if err != nil || k.NoSnapshots {
		return err
	}
	k.Log.Info("pruning a snapshot", "id", id)
	return managed.DeleteSnapshot(ctx, id)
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

func (k *Keeper) survey(ctx context.Context, managed *aks.Provider) (*catalog.Cloud, error) {
	pools, err := patiently(ctx, func() ([]provider.Pool, error) { return managed.Pools(ctx) })
	if err != nil {
		return nil, err
	}
	c := &catalog.Cloud{Pools: pools, Offers: map[string]provider.ImageOffer{}, Problems: map[string]string{}}
	var unlisted error
	c.Snapshots, unlisted = patiently(ctx, func() ([]provider.Snapshot, error) { return managed.Snapshots(ctx) })
	if unlisted != nil && provider.ClassOf(unlisted) != provider.Forbidden {
		return nil, unlisted
	}
	for _, pool := range c.Unsaved() {
		if err := k.save(ctx, managed, c, pool, unlisted); err != nil {
			c.Problems[image.ObjectName(pool.Image)] = err.Error()
		}
	}
	for _, pool := range pools {
		c.Offers[pool.Name], err = patiently(ctx, func() (provider.ImageOffer, error) { return managed.ImageOffer(ctx, pool.Name) })
		if err != nil && provider.ClassOf(err) != provider.NotFound {
			return nil, err
		}
	}
	return c, nil
}

func (k *Keeper) save(ctx context.Context, managed *aks.Provider, c *catalog.Cloud, pool provider.Pool, unlisted error) error {
	switch {
	case k.NoSnapshots:
		return errors.New("the controller runs with --no-snapshots")
	case unlisted != nil:
		// Snapshots that cannot be listed would be taken again and again.
		return unlisted
	}
	taken, err := patiently(ctx, func() (provider.Snapshot, error) { return managed.TakeSnapshot(ctx, pool) })
	if err == nil && taken.Image != "" {
		k.Log.Info("took a snapshot", "pool", pool.Name, "image", taken.Image, "id", taken.ID)
		c.Snapshots = append(c.Snapshots, taken)
	}
	return err
}
