package vmss

import (
	"cmp"
	"context"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/nodemolt/nodemolt/internal/image"
	"github.com/nodemolt/nodemolt/internal/provider"
	"github.com/nodemolt/nodemolt/internal/provider/azure/arm"
)

// instance is the part of a scale set's machine that we read.
type instance struct {
	Name, InstanceID string
	Properties       struct {
		ProvisioningState string
		StorageProfile    struct {
			ImageReference struct {
				image.Reference
				ExactVersion string
			}
		}
	}
}

func (i instance) machine(set string) provider.Machine {
	reference := i.Properties.StorageProfile.ImageReference
	return provider.Machine{ID: provider.MachineID(set + "/virtualMachines/" + i.InstanceID), Name: i.Name, Image: reference.At(reference.ExactVersion)}
}

func (i instance) idle() error {
	if state := arm.StateOf(i.Properties.ProvisioningState); state.Busy() {
		return arm.Refusal(provider.Busy, "", "machine %s is busy with another operation (%s)", i.Name, state)
	}
	return nil
}

func listInstances(c *arm.Call, set string) ([]instance, error) {
	instances, err := arm.List[instance](c, arm.Request{Path: set + "/virtualMachines", Version: arm.ComputeVersion, Needs: readInstances})
	slices.SortFunc(instances, func(a, b instance) int { return strings.Compare(a.Name, b.Name) })
	// A scale set that grows between two pages can show a machine on both.
	return slices.CompactFunc(instances, func(a, b instance) bool { return a.InstanceID == b.InstanceID }), err
}

// Machines implements [arm.PoolAPI].
func (p *Provider) Machines(ctx context.Context, pool string) (machines []provider.Machine, _ error) {
	c := p.api.Reading(ctx)
	set, err := p.find(c, pool)
	if err != nil {
		return nil, err
	}
	instances, err := listInstances(c, set)
	for _, i := range instances {
		machines = append(machines, i.machine(set))
	}
	return machines, err
}

// DeleteMachines implements [arm.PoolAPI].
func (p *Provider) DeleteMachines(ctx context.Context, pool string, ids []string) (provider.Operation, error) {
	c := p.api.Writing(ctx)
	set, err := p.read(c, pool)
	if err == nil {
		err = set.idle()
	}
	if err != nil {
		return "", err
	}
	instances, err := listInstances(c, set.ID)
	if err != nil {
		return "", err
	}
	var doomed []string
	for _, i := range instances {
		if own := i.machine(set.ID).ID; !slices.ContainsFunc(ids, func(id string) bool { return provider.MachineID(id) == own }) {
			continue
		}
		if err := i.idle(); err != nil {
			return "", err
		}
		doomed = append(doomed, i.InstanceID)
	}
	if len(doomed) == 0 {
		return "", nil
	}
	return p.post(c, set.Name, arm.Request{Path: set.ID + "/delete", Body: object{"instanceIds": doomed}, Needs: deleteInstances})
}

func (p *Provider) post(c *arm.Call, pool string, r arm.Request) (provider.Operation, error) {
	r.Method, r.Version = http.MethodPost, arm.ComputeVersion
	got, err := c.Send(r)
	if err != nil {
		return "", err
	}
	return p.tracker().Track(got, pool, false), nil
}

// locate reads the scale set of a machine, which must be one of the cluster's.
func (p *Provider) locate(c *arm.Call, id string) (arm.Resource, scaleSet, error) {
	machine, ok := arm.ParseMachine(id)
	if !ok || !p.hasHadNode(machine.Parent()) {
		return machine, scaleSet{}, arm.Refusal(provider.Invalid, "", "%.300q is not a machine in a scale set of this cluster", id)
	}
	set, err := readByID(c, machine.Parent())
	return machine, set, cmp.Or(err, set.writable())
}

// RestartMachine implements [arm.PoolAPI].
func (p *Provider) RestartMachine(ctx context.Context, id string) (provider.Operation, error) {
	c := p.api.Writing(ctx)
	machine, _, err := p.locate(c, id)
	if err != nil {
		return "", err
	}
	return p.post(c, "", arm.Request{Path: machine.ID + "/restart", Needs: restartInstances})
}

// ReimageMachine gives a machine its pool's image, and answers Stale once it has it. It applies the model: Compute's own reimage
// would only renew the image that the machine has.
func (p *Provider) ReimageMachine(ctx context.Context, id, want string) (provider.Operation, error) {
	c := p.api.Writing(ctx)
	machine, set, err := p.locate(c, id)
	if err != nil {
		return "", err
	}
	if model := set.pool().Image; !strings.EqualFold(model, want) {
		return "", arm.Refusal(provider.ImageMoved, "", "the image of scale set %s is now %s", set.Name, model)
	}
	var i instance
	if err := c.Get(arm.Request{Path: machine.ID, Version: arm.ComputeVersion, Needs: readInstances}, &i); err != nil {
		return "", err
	}
	if err := i.idle(); err != nil {
		return "", err
	}
	if strings.EqualFold(i.machine(set.ID).Image, want) {
		return "", arm.Refusal(provider.Stale, "", "machine %s has the image already", i.Name)
	}
	return p.post(c, "", arm.Request{
		Path: set.ID + "/manualupgrade", Body: object{"instanceIds": []string{path.Base(machine.ID)}}, Needs: upgradeInstances,
	})
}
