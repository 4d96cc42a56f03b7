package aks

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/nodemolt/nodemolt/internal/provider"
	"github.com/nodemolt/nodemolt/internal/provider/azure/arm"
)

// Neither is needed for rollouts.
const (
	writeCluster    arm.Permission = aksType + "/write" + onClusterGroup
	readMaintenance arm.Permission = aksType + "/maintenanceConfigurations/read" + onClusterGroup
)

// Settings returns the cluster and its maintenance configurations, as Azure words them.
func (p *Provider) Settings(ctx context.Context) ([]json.RawMessage, error) {
	c := p.api.Reading(ctx)
	var cluster json.RawMessage
	if err := c.Get(arm.Request{Path: p.cluster.ID, Version: APIVersion, Needs: readCluster}, &cluster); err != nil {
		return nil, err
	}
	windows, err := arm.List[json.RawMessage](c, arm.Request{Path: p.cluster.ID + "/maintenanceConfigurations", Version: APIVersion, Needs: readMaintenance})
	return append(windows, cluster), err
}

// SetUpgradeChannel changes the cluster's channel if it is from, so a repeat is safe. A write to the cluster may
// resume any unfinished upgrade, so it answers Busy unless every pool is at rest and whole.
func (p *Provider) SetUpgradeChannel(ctx context.Context, from, to string) error {
	c := p.api.Writing(ctx)
	got, err := c.Send(arm.Request{Path: p.cluster.ID, Version: APIVersion, Needs: readCluster})
	if err != nil {
		return err
	}
	var cluster managedCluster
	var body map[string]any
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(got.Body, []byte("\ufeff"))))
	decoder.UseNumber()
	if got.Decode(&cluster) != nil || decoder.Decode(&body) != nil || cluster.Properties.NodeResourceGroup == "" {
		return arm.Refusal(provider.Unavailable, "", "cannot read Azure's reply for %s", p.cluster.ID)
	}
	if !strings.EqualFold(cluster.Properties.AutoUpgradeProfile.UpgradeChannel, from) {
		return nil
	}
	if state := cluster.Properties.state(); state != provider.StateSucceeded || cluster.Properties.stopped() {
		return arm.Refusal(provider.Busy, "", "the cluster is stopped or %s, and a change to it might resume an upgrade", state)
	}
	pools, err := p.readPools(c)
	if err != nil {
		return err
	}
	for _, pool := range pools {
		if pool.State != provider.StateSucceeded {
			return arm.Refusal(provider.Busy, "", "pool %s is %s, and a change to the cluster might resume an upgrade of it", pool.Name, pool.State)
		}
	}
	properties := child(body, "properties")
	child(properties, "autoUpgradeProfile")["upgradeChannel"] = to
	// The cluster's eTag does not cover its pools, so an echo of them could undo a change to one.
	for _, name := range []string{"agentPoolProfiles", "provisioningState", "powerState", "status"} {
		delete(properties, name)
	}
	version, _ := body["eTag"].(string)
	delete(body, "eTag")
	_, err = c.Send(arm.Request{
		Method: http.MethodPut, Path: p.cluster.ID, Version: APIVersion, IfMatch: version, Body: body,
		Needs: writeCluster,
	})
	return err
}
