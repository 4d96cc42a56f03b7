package aks

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/nodemolt/nodemolt/internal/provider"
	"github.com/nodemolt/nodemolt/internal/provider/azure/arm"
)

// Machines implements [arm.PoolAPI].
func (p *Provider) Machines(ctx context.Context, pool string) ([]provider.Machine, error) {
	return p.readMachines(p.api.Reading(ctx), pool)
}

func (p *Provider) readMachines(c *arm.Call, pool string) ([]provider.Machine, error) {
	path, err := p.poolPath(pool)
	if err != nil {
		return nil, err
	}
	type machine struct {
		Name       string
		Properties struct{ ResourceID string }
	}
	listed, err := arm.List[machine](c, arm.Request{Path: path + "/machines", Version: APIVersion, Needs: readMachines})
	if err != nil {
		return nil, err
	}
	machines := make([]provider.Machine, len(listed))
	for i, m := range listed {
		machines[i] = provider.Machine{ID: provider.MachineID(m.Properties.ResourceID), Name: m.Name}
	}
	slices.SortFunc(machines, func(a, b provider.Machine) int { return strings.Compare(a.Name, b.Name) })
	// A pool that grows between two pages can show a machine on both.
	return slices.Compact(machines), nil
}

// DeleteMachines implements [arm.PoolAPI].
func (p *Provider) DeleteMachines(ctx context.Context, name string, ids []string) (provider.Operation, error) {
	if len(ids) == 0 {
		return "", nil
	}
	c := p.api.Writing(ctx)
	pool, err := p.readPool(c, name)
	if err != nil {
		return "", err
	}
	if err := pool.idle(); err != nil {
		return "", err
	}
	machines, err := p.readMachines(c, name)
	if err != nil {
		return "", err
	}
	doomed := make(map[string]bool, len(ids))
	for _, id := range ids {
		doomed[provider.MachineID(id)] = id != ""
	}
	var names []string
	for _, machine := range machines {
		if doomed[machine.ID] {
			names = append(names, machine.Name)
		}
	}
	if len(names) == 0 {
		return "", nil
	}
	got, err := c.Send(arm.Request{
		Method: http.MethodPost, Path: pool.path + "/deleteMachines", Version: APIVersion,
		Body: map[string]any{"machineNames": names}, Needs: deleteMachines,
	})
	if err != nil {
		return "", err
	}
	return p.tracker().Track(got, pool.Name, false), nil
}

// RestartMachine implements [arm.PoolAPI]. A node can write its own provider ID, so the
// machine must lie in this cluster's node resource group.
func (p *Provider) RestartMachine(ctx context.Context, id string) (provider.Operation, error) {
	machine, ok := arm.ParseMachine(id)
	if !ok || !p.owns(machine.ID) {
		return "", arm.Refusal(provider.Invalid, "", "%.300q is not a machine in the node resource group %s", id, p.nodeGroup)
	}
	needs := restartInstance
	if machine.Parent() == "" {
		needs = restartMachine
	}
	got, err := p.api.Writing(ctx).Send(arm.Request{
		Method: http.MethodPost, Path: machine.ID + "/restart", Version: arm.ComputeVersion, Needs: needs,
	})
	if err != nil {
		return "", err
	}
	return p.tracker().Track(got, "", false), nil
}
