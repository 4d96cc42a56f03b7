package vmss

import (
	"cmp"
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/nodemolt/nodemolt/internal/image"
	"github.com/nodemolt/nodemolt/internal/provider"
	"github.com/nodemolt/nodemolt/internal/provider/azure/arm"
)

const (
	// poolTag gives a scale set a second name, for a pool label whose values are not the scale sets' names. aks-engine sets it.
	poolTag = "poolname"
	// aksTags begins the tags that AKS puts on its own scale sets.
	aksTags = "aks-managed-"
)

var setPattern = regexp.MustCompile(arm.GroupPrefix + `Microsoft\.Compute/virtualMachineScaleSets/` + arm.Segment + `$`)

// scaleSet is the part of a scale set that we read.
type scaleSet struct {
	ID, Name, Location, ETag string
	Zones                    []string
	Tags                     map[string]string
	SKU                      struct {
		Name     string
		Capacity int
	}
	Properties struct {
		ProvisioningState string
		Overprovision     bool
		UpgradePolicy     struct {
			Mode                     string
			AutomaticOSUpgradePolicy struct{ EnableAutomaticOSUpgrade bool }
		}
		VirtualMachineProfile struct {
			Priority       string
			StorageProfile struct {
				ImageReference image.Reference
				OSDisk         struct{ OSType string }
			}
			NetworkProfile struct {
				NetworkInterfaceConfigurations []struct {
					Properties struct {
						IPConfigurations []struct {
							Properties struct{ Subnet struct{ ID string } }
						}
					}
				}
			}
		}
	}
}

func (s scaleSet) pool() provider.Pool {
	in := s.Properties
	model := in.VirtualMachineProfile
	pool := provider.Pool{
		Name: strings.ToLower(s.Name), Version: s.ETag, Kind: provider.ScaleSet, Spot: strings.EqualFold(model.Priority, "Spot"),
		OS: model.StorageProfile.OSDisk.OSType, MachineSize: s.SKU.Name, Zones: s.Zones, Size: s.SKU.Capacity,
		Image: model.StorageProfile.ImageReference.String(), State: arm.StateOf(in.ProvisioningState),
		Policy: &provider.ScaleSetPolicy{
			Mode: cmp.Or(in.UpgradePolicy.Mode, provider.ManualMode), AutomaticOSUpgrade: in.UpgradePolicy.AutomaticOSUpgradePolicy.EnableAutomaticOSUpgrade,
		},
	}
	for key, value := range s.Tags {
		if strings.EqualFold(key, poolTag) {
			pool.LogicalName = value
		}
	}
	if in.Overprovision {
		pool.Unscalable = "it overprovisions, so Azure would delete new machines that may have pods by then; run az vmss update --set overprovision=false"
	}
	if cards := model.NetworkProfile.NetworkInterfaceConfigurations; len(cards) > 0 && len(cards[0].Properties.IPConfigurations) > 0 {
		addresses := cards[0].Properties.IPConfigurations
		pool.Subnet, pool.MaxPods = strings.ToLower(addresses[0].Properties.Subnet.ID), len(addresses)-1
	}
	return pool
}

// writable refuses AKS's scale sets, wherever they lie.
func (s scaleSet) writable() error {
	for key := range s.Tags {
		if strings.HasPrefix(strings.ToLower(key), aksTags) {
			return arm.Refusal(provider.Invalid, "Pass --aks-cluster RESOURCE_ID.", "AKS manages scale set %s, so nodemolt does not write to it", s.Name)
		}
	}
	return nil
}

func (s scaleSet) idle() error {
	if state := s.pool().State; state.Busy() {
		return arm.Refusal(provider.Busy, "", "scale set %s is busy with another operation (%s)", s.Name, state)
	}
	return s.writable()
}

// nearby lists every scale set in the nodes' resource groups, by name.
func (p *Provider) nearby(c *arm.Call) (sets []scaleSet, _ error) {
	p.mu.Lock()
	groups := slices.Sorted(maps.Keys(p.groups))
	p.mu.Unlock()
	for _, group := range groups {
		listed, err := arm.List[scaleSet](c, arm.Request{Path: group + "/providers/" + setType, Version: arm.ComputeVersion, Needs: readSets})
		// A group may have been deleted with its nodes.
		if err != nil && provider.ClassOf(err) != provider.NotFound {
			return nil, err
		}
		sets = append(sets, slices.DeleteFunc(listed, func(s scaleSet) bool { return !setPattern.MatchString(s.ID) })...)
	}
	slices.SortFunc(sets, func(a, b scaleSet) int { return strings.Compare(strings.ToLower(a.Name), strings.ToLower(b.Name)) })
	return sets, nil
}

// own lists the scale sets that have had a node. Others may share their resource groups.
func (p *Provider) own(c *arm.Call) ([]scaleSet, error) {
	sets, err := p.nearby(c)
	return slices.DeleteFunc(sets, func(s scaleSet) bool { return !p.hasHadNode(s.ID) }), err
}

// find returns the ID of the one scale set that has a pool's name, as its own or in its tag. One
// that has had a node goes first: a pool has none while its last machine is being replaced.
func (p *Provider) find(c *arm.Call, name string) (string, error) {
	p.mu.Lock()
	id := p.found[strings.ToLower(name)]
	p.mu.Unlock()
	if id != "" {
		return id, nil
	}
	sets, err := p.nearby(c)
	if err != nil {
		return "", err
	}
	var ids []string
	for _, set := range sets {
		if name != "" && (strings.EqualFold(set.Name, name) || strings.EqualFold(set.pool().LogicalName, name)) {
			ids = append(ids, set.ID)
		}
	}
	if slices.ContainsFunc(ids, p.hasHadNode) {
		ids = slices.DeleteFunc(ids, func(id string) bool { return !p.hasHadNode(id) })
	}
	switch {
	case len(ids) == 0:
		return "", arm.Refusal(provider.NotFound, "Tag the pool's scale set with poolName and the pool's name.",
			"no scale set in the nodes' resource groups has the name or the tag poolName %.80q", name)
	case len(ids) > 1:
		return "", arm.Refusal(provider.Invalid, "Give each a pool label and a poolName tag of its own.", "pool %s is several scale sets: %s", name, strings.Join(ids, ", "))
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.found[strings.ToLower(name)] = ids[0]
	return ids[0], nil
}

func (p *Provider) read(c *arm.Call, name string) (scaleSet, error) {
	id, err := p.find(c, name)
	if err != nil {
		return scaleSet{}, err
	}
	return readByID(c, id)
}

func readByID(c *arm.Call, id string) (set scaleSet, _ error) {
	if err := c.Get(arm.Request{Path: id, Version: arm.ComputeVersion, Needs: readSets}, &set); err != nil {
		return scaleSet{}, err
	}
	// Without its etag, no write could be made conditional.
	set.ID = id
	if set.Name == "" || set.ETag == "" {
		return scaleSet{}, arm.Refusal(provider.Unavailable, "", "Azure's reply for %s is not a scale set with an etag", id)
	}
	return set, nil
}

// Pools implements [arm.PoolAPI].
func (p *Provider) Pools(ctx context.Context) (pools []provider.Pool, _ error) {
	sets, err := p.own(p.api.Reading(ctx))
	for _, set := range sets {
		pools = append(pools, set.pool())
	}
	return pools, err
}

// Pool implements [arm.PoolAPI].
func (p *Provider) Pool(ctx context.Context, name string) (provider.Pool, error) {
	set, err := p.read(p.api.Reading(ctx), name)
	if err != nil {
		return provider.Pool{}, err
	}
	return set.pool(), nil
}
