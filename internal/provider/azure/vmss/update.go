package vmss

import (
	"context"
	"net/http"

	"github.com/nodemolt/nodemolt/internal/image"
	"github.com/nodemolt/nodemolt/internal/provider"
	"github.com/nodemolt/nodemolt/internal/provider/azure/arm"
)

type object = map[string]any

// UpdatePool implements [arm.PoolAPI]. It sends a PATCH, since a PUT would need the
// model's secrets and custom data, which Azure never returns.
func (p *Provider) UpdatePool(ctx context.Context, update arm.Update) (provider.Operation, error) {
	c, change := p.api.Writing(ctx), update.Change
	set, err := p.read(c, update.Pool)
	if err != nil {
		return "", err
	}
	pool := set.pool()
	if pool.Version != update.Version {
		return "", arm.Refusal(provider.Stale, "", "scale set %s has changed since it was read", set.Name)
	}
	if change.MetBy(pool) {
		return "", nil
	}
	if err := set.idle(); err != nil {
		return "", err
	}
	body, err := patchFor(pool, change)
	if err != nil {
		return "", err
	}
	if change.Size != nil && !update.Shrink {
		instances, err := listInstances(c, set.ID)
		if err != nil {
			return "", err
		}
		if *change.Size < len(instances) {
			return "", arm.Refusal(provider.Invalid, "", "scale set %s has %d machines, and at size %d Azure would choose which to remove", set.Name, len(instances), *change.Size)
		}
	}
	got, err := c.Send(arm.Request{
		Method: http.MethodPatch, Path: set.ID, Version: arm.ComputeVersion, IfMatch: set.ETag, Body: body, Needs: writeSets,
	})
	if err != nil {
		return "", err
	}
	return p.tracker().Track(got, pool.Name, false), nil
}

func patchFor(pool provider.Pool, change arm.Change) (object, error) {
	refuse := func(format string, args ...any) (object, error) {
		return nil, arm.Refusal(provider.Invalid, "", format, args...)
	}
	body, properties := object{}, object{}
	switch size := change.Size; {
	case change.Bounds != nil || change.Upgrade != nil:
		return refuse("scale set %s has neither autoscaler bounds nor AKS's upgrade settings", pool.Name)
	case size == nil:
	case pool.Unscalable != "":
		return refuse("scale set %s cannot be resized: %s", pool.Name, pool.Unscalable)
	case *size < 0 || *size > provider.MaxPoolSize:
		return refuse("scale set %s cannot have %d machines: the range is 0 to %d", pool.Name, *size, provider.MaxPoolSize)
	default:
		body["sku"] = object{"name": pool.MachineSize, "capacity": *size}
	}
	if policy := change.Policy; policy != nil {
		properties["upgradePolicy"] = object{"mode": policy.Mode, "automaticOSUpgradePolicy": object{"enableAutomaticOSUpgrade": policy.AutomaticOSUpgrade}}
	}
	if change.Image != "" {
		reference, err := image.ParseReference(change.Image)
		if err != nil {
			return refuse("%v", err)
		}
		if pool.Policy.Restarts() || change.Policy != nil && change.Policy.Restarts() {
			return refuse("scale set %s upgrades its own machines, so a new image would take them down with no drain", pool.Name)
		}
		properties["virtualMachineProfile"] = object{"storageProfile": object{"imageReference": reference}}
	}
	if len(properties) > 0 {
		body["properties"] = properties
	}
	return body, nil
}
