package cluster

import (
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
)

// Volume is a PersistentVolume.
type Volume struct {
	Name string
	// Affinity is nil for a volume that any node can reach.
	Affinity *corev1.NodeSelector
	// NodeBound means that the data lives on one node, and is lost with it.
	NodeBound bool
	// Driver is the CSI driver that attaches it, if any.
	Driver, Class string
}

// Attachment is a volume that is attached to a node, or is being attached or detached.
type Attachment struct{ Node, Volume string }

// VolumesOf returns the volumes that a pod's lasting claims are bound to, as far as they are known.
func (s *Snapshot) VolumesOf(p *Pod) []*Volume {
	var volumes []*Volume
	for _, claim := range p.LastingClaims() {
		if v := s.VolumeOf(p, claim); v != nil {
			volumes = append(volumes, v)
		}
	}
	return volumes
}

// NodeBoundClaims returns, by node, a claim whose data would be lost with the node, whether or not a pod uses it.
func (s *Snapshot) NodeBoundClaims() map[string]Key {
	byValue := map[string]Key{}
	keep := func(claims map[string]Key, name string, claim Key) {
		if known, found := claims[name]; !found || claim.Compare(known) < 0 {
			claims[name] = claim
		}
	}
	for claim, name := range s.Claims {
		if v := s.Volumes[name]; v != nil && v.NodeBound && v.Affinity != nil && !s.Ephemeral(claim) {
			for _, term := range v.Affinity.NodeSelectorTerms {
				for _, r := range slices.Concat(term.MatchExpressions, term.MatchFields) {
					for _, value := range r.Values {
						keep(byValue, value, claim)
					}
				}
			}
		}
	}
	claims := map[string]Key{}
	for _, n := range s.ordered {
		for _, value := range []string{n.Name, n.Labels[corev1.LabelHostname]} {
			if claim, found := byValue[value]; found {
				keep(claims, n.Name, claim)
			}
		}
		for _, p := range n.Pods {
			for _, name := range p.LastingClaims() {
				claim := Key{p.Namespace, name}
				if v := s.Volumes[s.Claims[claim]]; v != nil && v.NodeBound && !p.Daemon() {
					keep(claims, n.Name, claim)
				}
			}
		}
	}
	return claims
}

func volumeOf(o *corev1.PersistentVolume) *Volume {
	v := &Volume{Name: o.Name, NodeBound: o.Spec.Local != nil || o.Spec.HostPath != nil}
	v.Driver, v.Class = driverOf(&o.Spec.PersistentVolumeSource), o.Spec.StorageClassName
	if o.Spec.NodeAffinity == nil || o.Spec.NodeAffinity.Required == nil {
		if !v.NodeBound {
			v.Affinity = zonesOf(o)
		}
		return v
	}
	v.Affinity = o.Spec.NodeAffinity.Required
	if terms := v.Affinity.NodeSelectorTerms; len(terms) == 1 {
		v.NodeBound = v.NodeBound || len(terms[0].MatchFields) > 0 || slices.ContainsFunc(terms[0].MatchExpressions, namesOneNode)
	}
	return v
}

// namesOneNode knows the host name label, and the likes of topology.topolvm.io/node that local drivers use.
func namesOneNode(r corev1.NodeSelectorRequirement) bool {
	if r.Operator != corev1.NodeSelectorOpIn || len(r.Values) != 1 {
		return false
	}
	switch path.Base(r.Key) {
	case "hostname", "node", "nodename", "nodeid":
		return true
	}
	return false
}

func attachmentOf(o *storagev1.VolumeAttachment) Attachment {
	a := Attachment{Node: o.Spec.NodeName}
	if name := o.Spec.Source.PersistentVolumeName; name != nil {
		a.Volume = *name
	}
	return a
}
