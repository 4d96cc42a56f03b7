package cluster

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
)

// LastingClaims returns the claims that the pod's replacement would use too.
func (p *Pod) LastingClaims() []string { return p.Claims[:len(p.Claims)-len(p.EphemeralClasses)] }

// EphemeralClaims returns the claims that are deleted with the pod, in the order of its EphemeralClasses.
func (p *Pod) EphemeralClaims() []string { return p.Claims[len(p.Claims)-len(p.EphemeralClasses):] }

// VolumeOf returns the volume that one of a pod's claims is bound to, or nil.
func (s *Snapshot) VolumeOf(p *Pod, claim string) *Volume {
	return s.Volumes[s.Claims[Key{p.Namespace, claim}]]
}

// Ephemeral reports whether a claim is deleted with a pod. Such a claim's name starts with its pod's.
func (s *Snapshot) Ephemeral(claim Key) bool {
	for i, c := range claim.Name {
		if c != '-' {
			continue
		}
		if p := s.Pods[Key{claim.Namespace, claim.Name[:i]}]; p != nil && slices.Contains(p.EphemeralClaims(), claim.Name) {
			return true
		}
	}
	return false
}

func claimsOf(o *corev1.Pod) []string {
	var lasting, ephemeral []string
	for i := range o.Spec.Volumes {
		if v := &o.Spec.Volumes[i]; v.Ephemeral != nil {
			ephemeral = append(ephemeral, o.Name+"-"+v.Name)
		} else if v.PersistentVolumeClaim != nil {
			lasting = append(lasting, v.PersistentVolumeClaim.ClaimName)
		}
	}
	return append(lasting, ephemeral...)
}

func ephemeralClassesOf(spec *corev1.PodSpec) []string {
	var classes []string
	for i := range spec.Volumes {
		if v := spec.Volumes[i].Ephemeral; v != nil {
			classes = append(classes, ephemeralClass(v))
		}
	}
	return classes
}

func ephemeralClass(v *corev1.EphemeralVolumeSource) string {
	if v == nil || v.VolumeClaimTemplate == nil || v.VolumeClaimTemplate.Spec.StorageClassName == nil {
		return ""
	}
	return *v.VolumeClaimTemplate.Spec.StorageClassName
}

// driverOf also knows the CSI drivers that have taken over the in-tree disks.
func driverOf(v *corev1.PersistentVolumeSource) string {
	switch {
	case v.CSI != nil:
		return v.CSI.Driver
	case v.AzureDisk != nil:
		return "disk.csi.azure.com"
	case v.AWSElasticBlockStore != nil:
		return "ebs.csi.aws.com"
	case v.GCEPersistentDisk != nil:
		return "pd.csi.storage.gke.io"
	case v.Cinder != nil:
		return "cinder.csi.openstack.org"
	case v.VsphereVolume != nil:
		return "csi.vsphere.vmware.com"
	case v.PortworxVolume != nil:
		return "pxd.portworx.com"
	}
	return ""
}

func attachLimitsOf(o *storagev1.CSINode) map[string]int64 {
	limits := map[string]int64{}
	for _, d := range o.Spec.Drivers {
		if d.Allocatable != nil && d.Allocatable.Count != nil {
			limits[d.Name] = int64(*d.Allocatable.Count)
		}
	}
	return limits
}

func topologyOf(allowed []corev1.TopologySelectorTerm) *corev1.NodeSelector {
	selector := &corev1.NodeSelector{NodeSelectorTerms: make([]corev1.NodeSelectorTerm, len(allowed))}
	for i, term := range allowed {
		to := &selector.NodeSelectorTerms[i]
		for _, r := range term.MatchLabelExpressions {
			to.MatchExpressions = append(to.MatchExpressions, corev1.NodeSelectorRequirement{Key: r.Key, Operator: corev1.NodeSelectorOpIn, Values: r.Values})
		}
	}
	return selector
}

func isZoneLabel(key string) bool {
	return key == corev1.LabelTopologyZone || key == corev1.LabelFailureDomainBetaZone
}

// zonesOf gives the reach of a volume that has only a label to tell it by, or nil. The scheduler
// lets it onto any node that has no zone.
func zonesOf(o *corev1.PersistentVolume) *corev1.NodeSelector {
	zones := cmp.Or(o.Labels[corev1.LabelTopologyZone], o.Labels[corev1.LabelFailureDomainBetaZone])
	if zones == "" {
		return nil
	}
	return &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{
		{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: strings.Split(zones, "__")}}},
		{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpDoesNotExist}}},
	}}
}

func trimVolume(o *corev1.PersistentVolume) *corev1.PersistentVolume {
	t := &corev1.PersistentVolume{TypeMeta: o.TypeMeta, ObjectMeta: identity(&o.ObjectMeta)}
	t.Labels, t.Spec.StorageClassName = only(o.Labels, isZoneLabel), o.Spec.StorageClassName
	t.Spec.NodeAffinity, t.Spec.Local, t.Spec.HostPath = o.Spec.NodeAffinity, emptied(o.Spec.Local), emptied(o.Spec.HostPath)
	if driver := driverOf(&o.Spec.PersistentVolumeSource); driver != "" {
		t.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: driver}
	}
	return t
}
