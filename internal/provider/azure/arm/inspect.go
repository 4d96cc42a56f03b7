package arm

import (
	"context"
	"maps"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/nodemolt/nodemolt/internal/provider"
)

// RetryFix is the advice for a gap whose cause names no fix.
const RetryFix = "Try again when Azure answers."

// Inspect adds the quotas, sizes, subnets and locks to facts that have their Cluster and Pools, and
// what more sources read. Each source fills fields of its own, so they need no lock.
func Inspect(ctx context.Context, api *Client, facts *provider.Facts, more ...func(*Call, *provider.Facts) []provider.Gap) {
	sources := append([]func(*Call, *provider.Facts) []provider.Gap{inspectQuotas, inspectSizes, inspectSubnets, inspectLocks}, more...)
	gaps := make([][]provider.Gap, len(sources))
	var running sync.WaitGroup
	for i, inspect := range sources {
		running.Go(func() { gaps[i] = inspect(&Call{Client: api, ctx: ctx}, facts) })
	}
	running.Wait()
	facts.Gaps = slices.Concat(gaps...)
}

func subscriptionOf(facts *provider.Facts) string {
	subscription, _, _ := strings.Cut(facts.Cluster.NodeGroup, "/resourceGroups/")
	return subscription
}

// GapIn records why a source could not be read.
func GapIn(source provider.Source, scope string, err error) []provider.Gap {
	return []provider.Gap{provider.NewGap(source, strings.ToLower(scope), err, RetryFix)}
}

// usage is an entry of a quota or address list. Networking sends its numbers as floats.
type usage struct {
	ID                  string
	Name                struct{ Value string }
	CurrentValue, Limit float64
}

func (u usage) named(name string) provider.Usage {
	return provider.Usage{Name: name, Used: int64(u.CurrentValue), Limit: int64(u.Limit)}
}

// addresses reads a subnet's usage. Whether Azure's limit leaves out the five addresses that it
// reserves is unconfirmed, but the number tells: a subnet's whole size is a power of two.
func (u usage) addresses() provider.Usage {
	const reserved = 5
	subnet := u.named(path.Base(u.ID))
	if subnet.Limit > reserved && subnet.Limit&(subnet.Limit-1) == 0 {
		subnet.Limit -= reserved
	}
	return subnet
}

func inspectQuotas(c *Call, facts *provider.Facts) []provider.Gap {
	region := subscriptionOf(facts) + "/providers/Microsoft.Compute/locations/" + facts.Cluster.Location
	usages, err := List[usage](c, Request{Path: region + "/usages", Version: ComputeVersion, Needs: readQuotas})
	if err != nil {
		return GapIn(provider.SourceQuotas, "", err)
	}
	facts.Quotas = make(map[string]provider.Usage, len(usages))
	for _, u := range usages {
		facts.Quotas[strings.ToLower(u.Name.Value)] = u.named(u.Name.Value)
	}
	return nil
}

type sku struct {
	ResourceType, Name, Family string
	Capabilities               []struct{ Name, Value string }
	Restrictions               []struct {
		Type, ReasonCode string
		RestrictionInfo  struct{ Zones []string }
	}
}

func (s sku) size() provider.Size {
	size := provider.Size{Family: s.Family}
	for _, capability := range s.Capabilities {
		if strings.EqualFold(capability.Name, "vCPUs") {
			size.VCPUs, _ = strconv.Atoi(capability.Value) // the checks treat 0 as unknown
		}
	}
	for _, restriction := range s.Restrictions {
		size.Restriction = restriction.ReasonCode
		if size.Restriction == "" {
			size.Restriction = "Restricted"
		}
		if !strings.EqualFold(restriction.Type, "Zone") {
			size.RestrictedZones = nil
			break
		}
		size.RestrictedZones = append(size.RestrictedZones, restriction.RestrictionInfo.Zones...)
	}
	slices.Sort(size.RestrictedZones)
	return size
}

func inspectSizes(c *Call, facts *provider.Facts) []provider.Gap {
	skus, err := List[sku](c, Request{
		Path: subscriptionOf(facts) + "/providers/Microsoft.Compute/skus", Version: skusVersion,
		Query: url.Values{"$filter": {"location eq " + quoted(facts.Cluster.Location)}}, Needs: readSizes,
	})
	if err != nil {
		return GapIn(provider.SourceSizes, "", err)
	}
	facts.Sizes = map[string]provider.Size{}
	for _, s := range skus {
		inUse := slices.ContainsFunc(facts.Pools, func(pool provider.Pool) bool { return strings.EqualFold(pool.MachineSize, s.Name) })
		if inUse && strings.EqualFold(s.ResourceType, "virtualMachines") {
			facts.Sizes[strings.ToLower(s.Name)] = s.size()
		}
	}
	return nil
}

// quoted writes text as an OData string.
func quoted(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

func inspectSubnets(c *Call, facts *provider.Facts) (gaps []provider.Gap) {
	networks, managed := map[string]bool{}, false
	for _, pool := range facts.Pools {
		managed = managed || pool.Subnet == ""
		for _, id := range []string{pool.Subnet, pool.PodSubnet} {
			if subnet, ok := ParseResource(subnetPattern, id); ok {
				networks[subnet.Parent()] = true
			}
		}
	}
	if managed {
		own, err := List[struct{ ID string }](c, Request{
			Path: facts.Cluster.NodeGroup + "/providers/Microsoft.Network/virtualNetworks", Version: networkVersion, Needs: readNetworks,
		})
		if err != nil {
			gaps = GapIn(provider.SourceSubnets, facts.Cluster.NodeGroup, err)
		}
		for _, network := range own {
			if provider.Within(network.ID, facts.Cluster.NodeGroup) {
				networks[strings.ToLower(network.ID)] = true
			}
		}
	}

	facts.Subnets = map[string]provider.Usage{}
	for _, network := range slices.Sorted(maps.Keys(networks)) {
		usages, err := List[usage](c, Request{Path: network + "/usages", Version: networkVersion, Needs: readAddresses})
		if err != nil {
			gaps = append(gaps, GapIn(provider.SourceSubnets, network, err)...)
		}
		for _, u := range usages {
			if u.Limit >= 0 { // a gateway's subnet has -1
				facts.Subnets[strings.ToLower(u.ID)] = u.addresses()
			}
		}
	}
	if managed {
		facts.ManagedSubnet = managedSubnet(facts)
	}
	return gaps
}

// managedSubnet picks the nodes' subnet in the network that AKS made. Add-ons put others beside it.
func managedSubnet(facts *provider.Facts) string {
	own := slices.DeleteFunc(slices.Sorted(maps.Keys(facts.Subnets)), func(id string) bool { return !provider.Within(id, facts.Cluster.NodeGroup) })
	for _, id := range own {
		if len(own) == 1 || strings.HasSuffix(id, "/subnets/aks-subnet") {
			return id
		}
	}
	return ""
}

// inspectLocks lists the subscription's locks, which include those of everything in it, and keeps
// those that reach the cluster or its machines.
func inspectLocks(c *Call, facts *provider.Facts) []provider.Gap {
	const suffix = "/providers/microsoft.authorization/locks/"
	type lock struct {
		ID, Name   string
		Properties struct{ Level string }
	}
	locks, err := List[lock](c, Request{
		Path: subscriptionOf(facts) + "/providers/Microsoft.Authorization/locks", Version: locksVersion, Needs: readLocks,
	})
	if err != nil {
		return GapIn(provider.SourceLocks, "", err)
	}
	for _, l := range locks {
		scope, _, _ := strings.Cut(strings.ToLower(l.ID), suffix)
		overlaps := func(id string) bool { return provider.Within(id, scope) || provider.Within(scope, id) }
		if overlaps(facts.Cluster.ID) || overlaps(facts.Cluster.NodeGroup) {
			facts.Locks = append(facts.Locks, provider.Lock{Name: l.Name, Scope: scope, ReadOnly: strings.EqualFold(l.Properties.Level, "ReadOnly")})
		}
	}
	return nil
}
