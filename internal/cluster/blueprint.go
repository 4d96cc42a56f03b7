package cluster

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Blueprint is what admission reads of a pod, or of the template that it is made from.
type Blueprint struct {
	ServiceAccount, PriorityClass, RuntimeClass string
	// Revision tells apart the templates that a StatefulSet has had.
	Revision string
	// Unmodeled names something that the scheduler goes by and placement does not.
	Unmodeled string
	// packed is protobuf, since it is seldom read and would take many times the memory as a struct.
	packed string
}

// Template is a workload's pod template.
type Template struct {
	Blueprint
	Claims []string
	// NodeName is the node on which each pod is created, past the scheduler and any cordon.
	NodeName string
}

// Pod returns the fields that Pod Security and quotas read.
func (b *Blueprint) Pod() *corev1.Pod {
	var p corev1.Pod
	if err := p.Unmarshal([]byte(b.packed)); err != nil {
		panic("a pod cannot read what it wrote: " + err.Error())
	}
	return &p
}

func blueprintOf(annotations map[string]string, spec *corev1.PodSpec, revision string) Blueprint {
	p := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Annotations: only(annotations, isProfileAnnotation)}, Spec: admittedSpec(spec)}
	b := Blueprint{ServiceAccount: p.Spec.ServiceAccountName, PriorityClass: spec.PriorityClassName, Revision: revision, Unmodeled: unmodeledIn(spec)}
	if spec.RuntimeClassName != nil {
		b.RuntimeClass = *spec.RuntimeClassName
	}
	// Each replica of a StatefulSet has claims of its own.
	p.Spec.Volumes = slices.DeleteFunc(p.Spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil })
	packed, _ := p.Marshal() // No field of a pod fails to encode.
	b.packed = string(packed)
	return b
}

// InlineDisk is a value of [Blueprint.Unmodeled].
const InlineDisk = "inline disk"

func unmodeledIn(spec *corev1.PodSpec) string {
	inlineDisk := func(v corev1.Volume) bool {
		return v.AzureDisk != nil || v.AWSElasticBlockStore != nil || v.GCEPersistentDisk != nil || v.Cinder != nil ||
			v.VsphereVolume != nil || v.PortworxVolume != nil || v.RBD != nil || v.ISCSI != nil
	}
	switch {
	case len(spec.SchedulingGates) > 0:
		return "scheduling gates"
	case spec.SchedulingGroup != nil:
		return "scheduling group"
	case slices.ContainsFunc(spec.Volumes, inlineDisk):
		return InlineDisk
	}
	return ""
}

func (r *Related) setTemplate(object runtime.Object) {
	switch o := object.(type) {
	case *appsv1.ReplicaSet:
		r.putTemplate(Owner{string(ReplicaSets), keyOf(&o.ObjectMeta)}, trimTemplate(&o.Spec.Template, o.Spec.Replicas), "")
	case *appsv1.StatefulSet:
		r.putTemplate(Owner{string(StatefulSets), keyOf(&o.ObjectMeta)}, statefulTemplate(o), o.Status.UpdateRevision)
	}
}

func (r *Related) putTemplate(owner Owner, from corev1.PodTemplateSpec, revision string) {
	if len(from.Spec.Containers) == 0 {
		delete(r.Templates, owner)
		return
	}
	t := Template{Blueprint: blueprintOf(from.Annotations, &from.Spec, revision), NodeName: from.Spec.NodeName}
	for i := range from.Spec.Volumes {
		if claim := from.Spec.Volumes[i].PersistentVolumeClaim; claim != nil {
			t.Claims = append(t.Claims, claim.ClaimName)
		}
	}
	r.Templates[owner] = t
}

// trimTemplate keeps nothing of a workload with no replicas, as most ReplicaSets are.
func trimTemplate(t *corev1.PodTemplateSpec, replicas *int32) corev1.PodTemplateSpec {
	if replicas != nil && *replicas == 0 {
		return corev1.PodTemplateSpec{}
	}
	spec := admittedSpec(&t.Spec)
	spec.NodeName = t.Spec.NodeName
	return corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Annotations: only(t.Annotations, isProfileAnnotation)}, Spec: spec}
}

// statefulTemplate leaves out each volume whose place a claim template takes.
func statefulTemplate(o *appsv1.StatefulSet) corev1.PodTemplateSpec {
	t := trimTemplate(&o.Spec.Template, o.Spec.Replicas)
	for i := range o.Spec.VolumeClaimTemplates {
		t.Spec.Volumes = slices.DeleteFunc(t.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == o.Spec.VolumeClaimTemplates[i].Name })
	}
	if len(t.Spec.Volumes) == 0 {
		t.Spec.Volumes = nil
	}
	return t
}

func isProfileAnnotation(key string) bool {
	return strings.HasPrefix(key, corev1.DeprecatedAppArmorBetaContainerAnnotationKeyPrefix)
}

// admittedSpec copies by allow-list what a blueprint contains, and the claims.
func admittedSpec(spec *corev1.PodSpec) corev1.PodSpec {
	t := corev1.PodSpec{Containers: mapped(spec.Containers, admittedContainer), InitContainers: mapped(spec.InitContainers, admittedContainer)}
	keepAdmittedFields(&t, spec)
	for i := range spec.Volumes {
		source := volumeType(&spec.Volumes[i].VolumeSource)
		source.EmptyDir = nil
		if source != (corev1.VolumeSource{}) {
			t.Volumes = append(t.Volumes, corev1.Volume{Name: spec.Volumes[i].Name, VolumeSource: source})
		}
	}
	return t
}

// keepAdmittedFields copies what a blueprint contains, but for the containers and volumes.
func keepAdmittedFields(t, spec *corev1.PodSpec) {
	t.ServiceAccountName = cmp.Or(spec.ServiceAccountName, spec.DeprecatedServiceAccount)
	t.PriorityClassName, t.RuntimeClassName = spec.PriorityClassName, spec.RuntimeClassName
	t.SchedulingGates, t.SchedulingGroup = spec.SchedulingGates, emptied(spec.SchedulingGroup)
	t.ActiveDeadlineSeconds, t.Overhead, t.Resources = emptied(spec.ActiveDeadlineSeconds), spec.Overhead, spec.Resources
	t.HostNetwork, t.HostPID, t.HostIPC, t.HostUsers, t.OS = spec.HostNetwork, spec.HostPID, spec.HostIPC, spec.HostUsers, spec.OS
	if c := spec.SecurityContext; c != nil {
		t.SecurityContext = &corev1.PodSecurityContext{
			RunAsUser: c.RunAsUser, RunAsNonRoot: c.RunAsNonRoot, Sysctls: c.Sysctls, WindowsOptions: hostProcessOnly(c.WindowsOptions),
			SELinuxOptions: c.SELinuxOptions, SeccompProfile: c.SeccompProfile, AppArmorProfile: c.AppArmorProfile,
		}
	}
}

func admittedContainer(c *corev1.Container) corev1.Container {
	t := corev1.Container{
		Name: c.Name, RestartPolicy: c.RestartPolicy, Resources: corev1.ResourceRequirements{Requests: c.Resources.Requests, Limits: c.Resources.Limits},
		ReadinessProbe: probeHost(c.ReadinessProbe), LivenessProbe: probeHost(c.LivenessProbe), StartupProbe: probeHost(c.StartupProbe),
	}
	for _, port := range c.Ports {
		if port.HostPort > 0 {
			t.Ports = append(t.Ports, port)
		}
	}
	if hooks := c.Lifecycle; hooks != nil {
		t.Lifecycle = &corev1.Lifecycle{PostStart: hookHost(hooks.PostStart), PreStop: hookHost(hooks.PreStop)}
	}
	if s := c.SecurityContext; s != nil {
		t.SecurityContext = &corev1.SecurityContext{
			Privileged: s.Privileged, AllowPrivilegeEscalation: s.AllowPrivilegeEscalation, Capabilities: s.Capabilities, ProcMount: s.ProcMount,
			RunAsUser: s.RunAsUser, RunAsNonRoot: s.RunAsNonRoot, WindowsOptions: hostProcessOnly(s.WindowsOptions),
			SELinuxOptions: s.SELinuxOptions, SeccompProfile: s.SeccompProfile, AppArmorProfile: s.AppArmorProfile,
		}
	}
	return t
}

// hostProcessOnly drops the credential spec.
func hostProcessOnly(o *corev1.WindowsSecurityContextOptions) *corev1.WindowsSecurityContextOptions {
	if o == nil {
		return nil
	}
	return &corev1.WindowsSecurityContextOptions{HostProcess: o.HostProcess}
}

func probeHost(p *corev1.Probe) *corev1.Probe {
	if p == nil {
		return nil
	}
	return &corev1.Probe{ProbeHandler: corev1.ProbeHandler{TCPSocket: hostOnly(p.HTTPGet, p.TCPSocket)}}
}

func hookHost(h *corev1.LifecycleHandler) *corev1.LifecycleHandler {
	if h == nil {
		return nil
	}
	return &corev1.LifecycleHandler{TCPSocket: hostOnly(h.HTTPGet, h.TCPSocket)}
}

// hostOnly keeps the host that a handler names, which Pod Security forbids in either form. Paths and headers may be secret.
func hostOnly(get *corev1.HTTPGetAction, socket *corev1.TCPSocketAction) *corev1.TCPSocketAction {
	switch {
	case get != nil && get.Host != "":
		return &corev1.TCPSocketAction{Host: get.Host}
	case socket != nil && socket.Host != "":
		return &corev1.TCPSocketAction{Host: socket.Host}
	}
	return nil
}

// volumeType keeps a claim's name and an ephemeral volume's class, and of the rest only which type
// it is. It is zero for the types that no check reads.
func volumeType(v *corev1.VolumeSource) corev1.VolumeSource {
	t := *v
	t.ConfigMap, t.Secret, t.Projected, t.DownwardAPI, t.CSI, t.Image = nil, nil, nil, nil, nil, nil
	if t == (corev1.VolumeSource{}) {
		return corev1.VolumeSource{}
	}
	kept := t
	fields := reflect.ValueOf(&kept).Elem()
	for i := range fields.NumField() {
		if field := fields.Field(i); !field.IsNil() {
			field.Set(reflect.New(field.Type().Elem()))
		}
	}
	kept.PersistentVolumeClaim = v.PersistentVolumeClaim
	if class := ephemeralClass(v.Ephemeral); class != "" {
		kept.Ephemeral.VolumeClaimTemplate = &corev1.PersistentVolumeClaimTemplate{Spec: corev1.PersistentVolumeClaimSpec{StorageClassName: &class}}
	}
	return kept
}
