package azuresim

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// The upgrade modes of a scale set.
const (
	ManualMode    = "Manual"
	RollingMode   = "Rolling"
	AutomaticMode = "Automatic"
)

// Instances stands for the virtual machines of a scale set. Compute knows nothing of Kubernetes.
type Instances interface {
	Create(context.Context, Machine) error
	Delete(context.Context, Machine) error
	Restart(context.Context, Machine) error
	Reimage(context.Context, Machine) error
}

// ScaleSetSpec describes a uniform scale set that AKS does not manage.
type ScaleSetSpec struct {
	Name string
	// ResourceGroup defaults to "kubernetes", and VMSize to DefaultSize.
	ResourceGroup, VMSize string
	Count                 int
	// Image is a gallery ID or a marketplace URN. It is published if it is new.
	Image string
	// Mode defaults to ManualMode.
	Mode string
	// HealthProbe is what RollingMode and automatic OS upgrades need.
	HealthProbe   bool
	Overprovision bool
	Tags          map[string]string
	// Labels are those that its kubelets register with.
	Labels map[string]string
	// Instances defaults to machines in memory.
	Instances Instances
}

// ScaleSet is a scale set that AKS does not manage.
type ScaleSet struct {
	slot
	server *Server
	spec   ScaleSetSpec
	// image is the model's, and may name the latest version.
	image              string
	mode               string
	automaticOSUpgrade bool
	capacity, created  int
	instances          []*instance
}

type instance struct {
	number int
	// model is the image as the model named it, and exact the version that this came to.
	model, exact string
	state        string
}

// ScaleSetState is a scale set at one moment.
type ScaleSetState struct {
	Image, Mode        string
	AutomaticOSUpgrade bool
	Capacity           int
	Machines           []Machine
}

const ownLocation = "westeurope"

// AddScaleSet creates a scale set, and returns once its machines run.
func (s *Server) AddScaleSet(ctx context.Context, spec ScaleSetSpec) (*ScaleSet, error) {
	spec.ResourceGroup, spec.VMSize = cmp.Or(spec.ResourceGroup, "kubernetes"), cmp.Or(spec.VMSize, DefaultSize)
	if spec.Instances == nil {
		spec.Instances = &MemoryMachines{}
	}
	if !namesLatest(spec.Image) {
		s.PublishVersion(spec.Image)
	}
	set := &ScaleSet{server: s, spec: spec, image: spec.Image, mode: cmp.Or(spec.Mode, ManualMode)}
	s.locked(func() { s.own.sets = append(s.own.sets, set) })
	return set, set.apply(ctx, "", Object{"sku": Object{"capacity": spec.Count}})
}

// Patch changes the scale set from outside, as `az vmss update` would, and waits for the end.
func (v *ScaleSet) Patch(ctx context.Context, body Object) error {
	return v.apply(ctx, ByOutside, body)
}

func (v *ScaleSet) apply(ctx context.Context, by string, body Object) error {
	var answer reply
	var failure *Error
	v.server.locked(func() {
		answer, failure = v.patch(&request{route: route{call: PatchScaleSet}, caller: by, body: body.clone()})
	})
	if failure != nil {
		return failure
	}
	return answer.operation.wait(ctx)
}

// Name returns the scale set's name, which Match.Pool and the logs have in lower case.
func (v *ScaleSet) Name() string { return v.spec.Name }

// ID returns the scale set's resource ID.
func (v *ScaleSet) ID() string {
	return groupID(v.spec.ResourceGroup) + "/providers/" + computeProvider + "/virtualMachineScaleSets/" + v.spec.Name
}

// State returns the scale set as it is now.
func (v *ScaleSet) State() ScaleSetState {
	defer v.server.lock()()
	state := ScaleSetState{Image: v.image, Mode: v.mode, AutomaticOSUpgrade: v.automaticOSUpgrade, Capacity: v.capacity}
	for _, i := range v.instances {
		state.Machines = append(state.Machines, v.describe(i))
	}
	return state
}

// Operations is Server.Operations for this scale set alone.
func (v *ScaleSet) Operations(calls ...Call) []Operation {
	return slices.DeleteFunc(v.server.Operations(calls...), func(o Operation) bool { return o.Cluster != "" || o.Pool != v.key() })
}

func (v *ScaleSet) key() string { return strings.ToLower(v.spec.Name) }

func (v *ScaleSet) describe(i *instance) Machine {
	size, _ := v.server.findSize(v.spec.VMSize)
	id := v.ID() + "/virtualMachines/" + strconv.Itoa(i.number)
	return Machine{
		Name: fmt.Sprintf("%s%06s", v.key(), strconv.FormatInt(int64(i.number), 36)), ResourceID: id, ProviderID: "azure://" + id,
		Location: ownLocation, Size: size, OSType: "Linux", Labels: maps.Clone(v.spec.Labels), Image: i.exact,
	}
}

func (v *ScaleSet) subnetID() string {
	return groupID(v.spec.ResourceGroup) + "/providers/" + networkProvider + "/virtualNetworks/vnet/subnets/nodes"
}

func (v *ScaleSet) render() Object {
	network := Object{"networkInterfaceConfigurations": []Object{{"name": "nic", "properties": Object{
		"primary": true, "ipConfigurations": []Object{{"name": "ip", "properties": Object{"subnet": Object{"id": v.subnetID()}}}},
	}}}}
	if v.spec.HealthProbe {
		network["healthProbe"] = Object{"id": groupID(v.spec.ResourceGroup) + "/providers/" + networkProvider + "/loadBalancers/lb/probes/kubelet"}
	}
	return Object{
		"id": v.ID(), "name": v.spec.Name, "type": computeProvider + "/virtualMachineScaleSets", "location": ownLocation,
		"etag": strconv.Quote(v.etag), "tags": v.spec.Tags, "sku": Object{"name": v.spec.VMSize, "tier": "Standard", "capacity": v.capacity},
		"properties": Object{
			"provisioningState": v.state, "orchestrationMode": "Uniform", "overprovision": v.spec.Overprovision,
			"upgradePolicy": Object{"mode": v.mode, "automaticOSUpgradePolicy": Object{"enableAutomaticOSUpgrade": v.automaticOSUpgrade}},
			"virtualMachineProfile": Object{
				"storageProfile": Object{"imageReference": referenceTo(v.image), "osDisk": Object{"osType": "Linux", "createOption": "FromImage"}},
				"networkProfile": network,
			},
		},
	}
}

func (v *ScaleSet) renderInstance(i *instance) Object {
	view, reference := v.describe(i), referenceTo(i.model)
	reference["exactVersion"] = i.exact[strings.LastIndexAny(i.exact, ":/")+1:]
	return Object{
		"id": view.ResourceID, "name": v.spec.Name + "_" + strconv.Itoa(i.number), "instanceId": strconv.Itoa(i.number), "location": ownLocation,
		"properties": Object{
			"provisioningState": i.state, "latestModelApplied": i.model == v.image,
			"osProfile": Object{"computerName": view.Name}, "storageProfile": Object{"imageReference": reference},
		},
	}
}
