package cluster

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
)

// Shape is what the replicas of a workload have in common. Equal shapes are usually one pointer,
// so it serves as a key to remember results by.
type Shape struct {
	Traits
	// Requests includes init containers, sidecars, overhead and one pod.
	Requests     Resources
	NodeSelector map[string]string
	Affinity     *corev1.Affinity
	Tolerations  []corev1.Toleration
	Spread       []corev1.TopologySpreadConstraint
	HostPorts    []corev1.ContainerPort
	// EphemeralClasses has the storage class of each generic ephemeral volume, or "" for the default.
	EphemeralClasses []string
	Blueprint        Blueprint
}

// ToleratesCordon reports whether the scheduler may put the pod on a cordoned node.
func (s *Shape) ToleratesCordon() bool {
	return slices.ContainsFunc(s.Tolerations, func(t corev1.Toleration) bool {
		return (t.Effect == "" || t.Effect == corev1.TaintEffectNoSchedule) &&
			(t.Key == "" || t.Key == corev1.TaintNodeUnschedulable) &&
			(t.Operator == corev1.TolerationOpExists || t.Key != "" && t.Value == "")
	})
}

type shapeKey struct {
	Traits
	cpu, memory, storage int64
	scheduling           string
	blueprint            Blueprint
}

func (s *Snapshot) shapeOf(o *corev1.Pod) *Shape {
	shape := Shape{
		Traits: traitsOf(o), NodeSelector: o.Spec.NodeSelector, Affinity: o.Spec.Affinity,
		Tolerations: o.Spec.Tolerations, Spread: o.Spec.TopologySpreadConstraints, HostPorts: hostPortsOf(&o.Spec),
		Requests: resourcesOf(resourcehelper.PodRequests(o, resourcehelper.PodResourcesOptions{UseStatusResources: true})),
	}
	shape.Requests.Pods = 1
	shape.EphemeralClasses = ephemeralClassesOf(&o.Spec)
	shape.Blueprint = blueprintOf(o.Annotations, &o.Spec, o.Labels[appsv1.ControllerRevisionHashLabelKey])
	if claim := o.Status.ExtendedResourceClaimStatus; claim != nil {
		// These requests are met by dynamic resource allocation, and take nothing of what the node lists.
		shape.ClaimsDevices = true
		for _, request := range claim.RequestMappings {
			delete(shape.Requests.Extended, corev1.ResourceName(request.ResourceName))
		}
	}
	if a := shape.Affinity; a != nil && shape.Daemon() {
		// Each pod of a DaemonSet is tied to its own node, and is never placed by us.
		shape.Affinity = &corev1.Affinity{PodAffinity: a.PodAffinity, PodAntiAffinity: a.PodAntiAffinity}
	}
	spec := corev1.PodSpec{NodeSelector: shape.NodeSelector, Affinity: shape.Affinity, Tolerations: shape.Tolerations, TopologySpreadConstraints: shape.Spread}
	encoded, err := spec.Marshal()
	if err != nil {
		return &shape
	}
	if len(shape.HostPorts)+len(shape.Requests.Extended) > 0 {
		encoded = fmt.Append(encoded, shape.HostPorts, shape.Requests.Extended)
	}
	key := shapeKey{shape.Traits, shape.Requests.MilliCPU, shape.Requests.Memory, shape.Requests.Storage, string(encoded), shape.Blueprint}
	if known := s.shapes[key]; known != nil {
		return known
	}
	if len(s.shapes) > 2*len(s.Pods)+1000 {
		// Most are of pods long gone. Starting afresh costs only some sharing.
		clear(s.shapes)
	}
	kept := shape
	s.shapes[key] = &kept
	return &kept
}

func hostPortsOf(spec *corev1.PodSpec) []corev1.ContainerPort {
	var ports []corev1.ContainerPort
	add := func(c *corev1.Container) {
		for _, port := range c.Ports {
			if port.HostPort > 0 {
				ports = append(ports, corev1.ContainerPort{HostIP: port.HostIP, HostPort: port.HostPort, Protocol: port.Protocol})
			}
		}
	}
	for i := range spec.InitContainers {
		if c := &spec.InitContainers[i]; c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways {
			add(c)
		}
	}
	for i := range spec.Containers {
		add(&spec.Containers[i])
	}
	return ports
}
