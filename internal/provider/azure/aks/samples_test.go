package aks

import (
	"encoding/json"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/nodemolt/nodemolt/internal/provider"
	"github.com/nodemolt/nodemolt/internal/provider/azure/arm"
	"github.com/nodemolt/nodemolt/internal/provider/providertest"
)

// sample is a reply to one call, in the form of the examples in Azure's API specification.
type sample struct {
	Body    map[string]any
	Headers map[string]string
}

// serveSamples answers each call with the sample that is filed under the last word of its path.
// The links in samples lead to other hosts, so they are pointed at this one.
func serveSamples(t *testing.T, samples map[string]sample) *Provider {
	p, _ := scripted(t, func(w http.ResponseWriter, r *http.Request) {
		name := path.Base(r.URL.Path)
		if strings.Contains(r.URL.Path, "/locations/") && name == "usages" {
			name = "quotas"
		}
		s, found := samples[name]
		if !found {
			s.Body = map[string]any{"value": []any{}}
		}
		if s.Body["nextLink"] != nil {
			s.Body["nextLink"] = "https://" + r.Host + "/last"
		}
		for header, link := range s.Headers {
			w.Header().Set(header, "https://"+r.Host+"/"+strings.SplitN(link, "/", 4)[3])
		}
		_ = json.NewEncoder(w).Encode(s.Body)
	})
	return p
}

// summary is what the provider makes of a set of samples.
type summary struct {
	Network                  provider.Network
	Image, Latest, Machine   string
	Size, VCPUs, Quotas      int
	Forced                   bool
	FreeAddresses            []int64
	Delete, Restart, Upgrade string
}

func summarize(t *testing.T, samples map[string]sample, size string) summary {
	p, ctx := serveSamples(t, samples), t.Context()
	pool, machines := providertest.OK(p.Pool(ctx, "agentpool1"))(t), providertest.OK(p.Machines(ctx, "agentpool1"))(t)
	facts := p.Inspect(ctx, nil)
	if len(facts.Pools) != 1 || facts.Pools[0].Image != pool.Image || len(facts.Gaps) != len(facts.GapsIn(provider.SourceSecrets)) {
		t.Fatalf("facts: %+v", facts)
	}
	facts.Pools = []provider.Pool{{MachineSize: size, Subnet: p.nodeGroup + "/providers/Microsoft.Network/virtualNetworks/v/subnets/s"}}
	if arm.Inspect(ctx, p.api, facts); len(facts.Gaps) > 0 {
		t.Fatalf("gaps: %+v", facts.Gaps)
	}
	routeOf := func(token provider.Operation, err error) string {
		return strings.Split(string(providertest.OK(token, err)(t))+":", ":")[1]
	}
	got := summary{
		Network: facts.Cluster.Network, Forced: !facts.Cluster.ForceUpgradeUntil.IsZero(), Image: pool.Image, Size: pool.Size,
		Latest: providertest.OK(p.LatestImage(ctx, "agentpool1"))(t), Machine: path.Base(machines[0].ID),
		VCPUs: facts.Sizes[strings.ToLower(size)].VCPUs, Quotas: len(facts.Quotas),
		Delete:  routeOf(p.DeleteMachines(ctx, "agentpool1", []string{machines[0].ID})),
		Restart: routeOf(p.RestartMachine(ctx, p.nodeGroup+"/providers/Microsoft.Compute/virtualMachines/m")),
	}
	accepted := providertest.OK(p.api.Writing(ctx).Send(arm.Request{Method: http.MethodPost, Path: "/upgradeNodeImageVersion"}))(t)
	got.Upgrade = routeOf(p.tracker().Track(accepted, "agentpool1", false), nil)
	for _, subnet := range facts.Subnets {
		got.FreeAddresses = append(got.FreeAddresses, subnet.Free())
	}
	return got
}

const ownSamples = `{
 "c": {"body": {"location": "West Europe", "properties": {"nodeResourceGroup": "mc", "networkProfile": {"networkPlugin": "none"},
   "upgradeSettings": {"overrideSettings": {"forceUpgrade": false, "until": "2030-01-01T00:00:00Z"}}}}},
 "agentpool1": {"body": {"name": "agentpool1", "properties": {"provisioningState": "Succeeded", "count": 7, "nodeImageVersion": "old"}}},
 "agentPools": {"body": {"value": [{"name": "agentpool1", "properties": {"nodeImageVersion": "old"}}], "nextLink": null}},
 "default": {"body": {"properties": {"latestNodeImageVersion": "new"}}},
 "machines": {"body": {"value": [{"name": "m", "properties": {"resourceId": "/A/VM9"}}], "nextLink": "more"}},
 "skus": {"body": {"value": [{"resourceType": "virtualMachines", "name": "Big", "capabilities": [{"name": "vCPUs", "value": "96"}]}]}},
 "usages": {"body": {"value": [{"id": "/a", "currentValue": 1.0, "limit": 32.0}, {"id": "/gateway", "currentValue": -1, "limit": -1}]}},
 "deleteMachines": {"headers": {"Location": "https://host/1"}},
 "upgradeNodeImageVersion": {"headers": {"Location": "https://host/1", "Azure-AsyncOperation": "https://host/2"}}
}`

func TestSamplesDecode(t *testing.T) {
	var samples map[string]sample
	if err := json.Unmarshal([]byte(ownSamples), &samples); err != nil {
		t.Fatal(err)
	}
	want := summary{Network: provider.OwnCNI, Image: "old", Latest: "new", Machine: "vm9", Size: 7, VCPUs: 96, FreeAddresses: []int64{26}, Delete: "location", Upgrade: "status"}
	if diff := cmp.Diff(want, summarize(t, samples, "BIG")); diff != "" {
		t.Error(diff)
	}

	// Azure's own examples are not part of this repository.
	if dir := os.Getenv("NODEMOLT_TESTDATA"); dir != "" {
		const image = "AKSUbuntu:1604:2020.03.11"
		want := summary{
			Network: provider.Kubenet, Forced: true, Image: image, Latest: image, Machine: "0", Size: 3, VCPUs: 1, Quotas: 1,
			FreeAddresses: []int64{1}, Delete: "location", Restart: "location", Upgrade: "status",
		}
		if diff := cmp.Diff(want, summarize(t, azuresSamples(t, filepath.Join(dir, "azure", "rest")), "Standard_A1")); diff != "" {
			t.Error(diff)
		}
	}
}

func azuresSamples(t *testing.T, dir string) map[string]sample {
	samples := map[string]sample{}
	for name, file := range map[string]string{
		"c": "ManagedClustersGet", "agentpool1": "AgentPoolsGet", "agentPools": "AgentPoolsList", "default": "AgentPoolsGetUpgradeProfile",
		"machines": "MachineList", "skus": "ListAvailableResourceSkusForARegion", "quotas": "Usage_List_MaximumSet_Gen", "usages": "VirtualNetworkListUsage",
		"deleteMachines": "AgentPoolsDeleteMachines", "restart": "VirtualMachineScaleSetVM_Restart_MaximumSet_Gen", "upgradeNodeImageVersion": "AgentPoolsUpgradeNodeImageVersion",
	} {
		var example struct{ Responses map[string]sample }
		if err := json.Unmarshal(providertest.OK(os.ReadFile(filepath.Join(dir, file+".json")))(t), &example); err != nil {
			t.Fatal(err)
		}
		samples[name] = example.Responses["200"]
		if accepted, async := example.Responses["202"]; async {
			samples[name] = accepted
		}
	}
	return samples
}
