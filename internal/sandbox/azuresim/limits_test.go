package azuresim_test

import (
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"

	"github.com/nodemolt/nodemolt/internal/sandbox/azuresim"
)

func (w *world) scaleSet() string {
	return w.cluster.NodeResourceGroupID() + "/providers/Microsoft.Compute/virtualMachineScaleSets/" + w.pool.State().ScaleSet
}

func TestRateLimits(t *testing.T) {
	for _, c := range []struct {
		name        string
		burst, wait int
		send        func(*world) response
	}{
		{"PUT pool", 20, 60, func(w *world) response { return w.put(azuresim.Object{"count": -1}) }},
		{"GET cluster", 60, 1, func(w *world) response { return w.get(w.cluster.ID()) }},
		{"other AKS calls", 60, 1, func(w *world) response {
			return w.get(w.pool.ID() + pick(len(w.Requests())%2 == 0, "/machines", ""))
		}},
		{"operation status", 200, 1, func(w *world) response {
			return w.get(subscription + "/providers/Microsoft.ContainerService/locations/x/operations/y")
		}},
		{"restart", 12, 15, func(w *world) response {
			return w.send(http.MethodPost, w.scaleSet()+"/virtualMachines/0/restart", nil)
		}},
		{"GET scale set", 36, 5, func(w *world) response { return w.get(w.scaleSet()) }},
		{"reads", 250, 1, func(w *world) response { return w.get(w.cluster.ResourceGroupID()) }},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t, azuresim.Options{})
			for range c.burst {
				c.send(w)
			}
			equal(t, len(w.Throttled()), 0)
			equal(t, c.send(w).header.Get("Retry-After"), strconv.Itoa(c.wait))
			w.Advance(time.Duration(c.wait) * time.Second)
			c.send(w)
			equal(t, len(w.Throttled()), 1)
		})
	}
}

func TestRemainingReadsAreReported(t *testing.T) {
	w := newWorld(t, azuresim.Options{})
	equal(t, w.get(w.pool.ID()).header.Get("x-ms-ratelimit-remaining-subscription-reads"), "249")
}

func (w *world) usage(name string) (used, limit int) {
	for _, item := range w.get(subscription + "/providers/Microsoft.Compute/locations/westeurope/usages").items() {
		if item.Text("name.value") == name {
			return item.Int("currentValue"), item.Int("limit")
		}
	}
	return -1, -1
}

func TestQuota(t *testing.T) {
	bothWays(t, azuresim.Unconfirmed{ShortagesFailLate: true}, func(t *testing.T, options azuresim.Options, on bool) {
		short := pick(on, "Failed ReconcileVMSSAgentPoolFailed OperationNotAllowed", "ErrCode_InsufficientVCPUQuota")
		for quota, needed := range map[string]int{azuresim.DefaultFamily: 8, azuresim.RegionalQuota: 8, azuresim.MachineQuota: 2} {
			w := newWorld(t, options)
			w.cluster.SetFreeQuota(quota, needed-1)
			used, limit := w.usage(quota)
			equal(t, []int{used, limit}, []int{2 * needed, 3*needed - 1})
			w.put(azuresim.Object{"count": 5}).ends(short)
			equal(t, len(w.names()), 3)

			w.SetQuota(quota, limit+1)
			w.put(azuresim.Object{"count": 5}).ends("Succeeded")
			w.publish()
			w.upgrade().ends(short)
		}
	})
}

func TestSpotQuota(t *testing.T) {
	bothWays(t, azuresim.Unconfirmed{SpotUsesRegularQuota: true}, func(t *testing.T, options azuresim.Options, on bool) {
		w := newWorld(t, options, func(_ *azuresim.ClusterSpec, p *azuresim.PoolSpec) { p.Spot = true })
		spot, _ := w.usage(azuresim.SpotQuota)
		regional, _ := w.usage(azuresim.RegionalQuota)
		equal(t, []int{spot, regional}, []int{12, pick(on, 16, 4)})
	})
}

func TestCapacityRunsOutPartWay(t *testing.T) {
	w := newWorld(t, azuresim.Options{})
	lift := w.LimitCapacity(azuresim.DefaultSize, 1)
	w.put(azuresim.Object{"count": 6}).ends("Failed ReconcileVMSSAgentPoolFailed AllocationFailed")
	equal(t, []int{w.pool.State().Count, len(w.names())}, []int{6, 4})
	lift()
	w.put(nil).ends("Succeeded")
	equal(t, len(w.names()), 6)
}

func TestARestrictedSize(t *testing.T) {
	w := newWorld(t, azuresim.Options{PageSize: 3})
	w.SetSize(azuresim.Size{Name: azuresim.DefaultSize, Family: azuresim.DefaultFamily, VCPUs: 4, Restricted: true})
	w.put(azuresim.Object{"count": 4}).ends("SKUNotAvailable")

	client := must(armcompute.NewResourceSKUsClient(azuresim.SubscriptionID, must(w.Credential()), &arm.ClientOptions{ClientOptions: w.ClientOptions()}))
	var restricted []string
	for pager := client.NewListPager(&armcompute.ResourceSKUsClientListOptions{Filter: new("location eq 'westeurope'")}); pager.More(); {
		for _, sku := range must(pager.NextPage(t.Context())).Value {
			if len(sku.Restrictions) > 0 {
				restricted = append(restricted, *sku.Name, *sku.Family, *sku.Capabilities[0].Value)
			}
		}
	}
	equal(t, restricted, []string{azuresim.DefaultSize, azuresim.DefaultFamily, "4"})
}

func withNetwork(network azuresim.Network) func(*azuresim.ClusterSpec, *azuresim.PoolSpec) {
	return func(c *azuresim.ClusterSpec, _ *azuresim.PoolSpec) { c.Network = network }
}

func TestAddressesForEachPlugin(t *testing.T) {
	// fit is the most machines that the network has room for, the system pool's one included.
	for _, c := range []struct {
		network azuresim.Network
		fit     int
	}{
		{azuresim.Network{Plugin: azuresim.NodeSubnet, NodeCIDR: "10.0.0.0/24"}, 251 / 31},
		{azuresim.Network{Plugin: azuresim.Overlay, NodeCIDR: "10.0.0.0/28"}, 11},
		{azuresim.Network{Plugin: azuresim.Overlay, PodCIDR: "10.8.0.0/21"}, 8},
		{azuresim.Network{Plugin: azuresim.Kubenet, PodCIDR: "10.8.0.0/14"}, 400},
		{azuresim.Network{Plugin: azuresim.PodSubnetDynamic, PodCIDR: "10.8.0.0/24"}, 251 / 16},
		{azuresim.Network{Plugin: azuresim.PodSubnetStatic, PodCIDR: "10.8.0.0/22"}, 1019 / 112},
	} {
		bothWays(t, azuresim.Unconfirmed{ShortagesFailLate: true}, func(t *testing.T, options azuresim.Options, on bool) {
			w := newWorld(t, options, withNetwork(c.network))
			w.put(azuresim.Object{"count": c.fit}).ends(pick(on, "Failed ReconcileVMSSAgentPoolFailed SubnetIsFull", "InsufficientSubnetSize"))
			w.put(azuresim.Object{"count": c.fit - 1}).ends("Succeeded")
		})
	}
}

func TestValidationCountsAutoscaledPoolsAtTheirMaximum(t *testing.T) {
	w := newWorld(t, azuresim.Options{}, autoscaled)
	w.cluster.SetFreeAddresses(2)
	w.put(azuresim.Object{"maxCount": 6}).ends("InsufficientSubnetSize")
	w.create("other", azuresim.Object{"count": 1}).ends("InsufficientSubnetSize")
}

func TestSubnetUsage(t *testing.T) {
	bothWays(t, azuresim.Unconfirmed{SubnetLimitIncludesReserved: true}, func(t *testing.T, options azuresim.Options, on bool) {
		w := newWorld(t, options, withNetwork(azuresim.Network{Plugin: azuresim.NodeSubnet, NodeCIDR: "10.0.0.0/24", Custom: true}))
		subnet := w.get(w.pool.ID()).Text("properties.vnetSubnetID")
		equal(t, w.get(subnet).Text("properties.addressPrefix"), "10.0.0.0/24")
		network, _, _ := strings.Cut(subnet, "/subnets/")
		equal(t, w.get(w.cluster.ResourceGroupID()+"/providers/Microsoft.Network/virtualNetworks").items(), []azuresim.Object{w.get(network).Object})
		usages := w.get(network + "/usages").items()
		equal(t, usages[1].Text("id"), subnet)
		equal(t, []int{usages[0].Int("limit"), usages[1].Int("currentValue"), usages[1].Int("limit")}, []int{-1, 4 * 31, pick(on, 256, 251)})
	})
}
