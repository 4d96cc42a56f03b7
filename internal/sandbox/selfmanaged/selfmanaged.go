// Package selfmanaged joins the machines of simulated scale sets to a sandbox, as kubeadm or
// Cluster API would: their Nodes have a provider ID, and no label for their pool or their image.
package selfmanaged

import (
	"context"
	"fmt"
	"time"

	"github.com/nodemolt/nodemolt/internal/sandbox/azuresim"
	"github.com/nodemolt/nodemolt/internal/sandbox/machine"
)

// bootTimeout fails an operation whose machine never turns Ready.
const bootTimeout = 3 * time.Minute

// Nodes implements [azure.Instances] on a sandbox's machines.
type Nodes struct {
	Machines *machine.Simulator
	// Adjust may change each machine as it is created or reimaged.
	Adjust func(azuresim.Machine, *machine.Spec)
}

func (n Nodes) describe(m azuresim.Machine, spec *machine.Spec) {
	spec.Name, spec.ProviderID, spec.Labels = m.Name, m.ProviderID, m.Labels
	if n.Adjust != nil {
		n.Adjust(m, spec)
	}
}

// Create implements [azure.Instances].
func (n Nodes) Create(ctx context.Context, m azuresim.Machine) error {
	var spec machine.Spec
	n.describe(m, &spec)
	host, err := n.Machines.Add(ctx, spec)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, bootTimeout)
	defer cancel()
	return host.WaitReady(ctx)
}

// Delete removes the Node too, as the cloud controller manager does.
func (n Nodes) Delete(ctx context.Context, m azuresim.Machine) error {
	if host := n.Machines.Get(m.Name); host != nil {
		return host.Remove(ctx)
	}
	return nil
}

// Restart implements [azure.Instances].
func (n Nodes) Restart(ctx context.Context, m azuresim.Machine) error {
	host := n.Machines.Get(m.Name)
	if host == nil {
		return fmt.Errorf("machine %s has vanished", m.Name)
	}
	return host.Reboot(ctx)
}

// Reimage leaves the Node, and so its cordon, as it is.
func (n Nodes) Reimage(ctx context.Context, m azuresim.Machine) error {
	host := n.Machines.Get(m.Name)
	if host == nil {
		return fmt.Errorf("machine %s has vanished", m.Name)
	}
	return host.Reimage(ctx, func(spec *machine.Spec) { n.describe(m, spec) })
}
