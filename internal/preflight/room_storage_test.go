package preflight

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/cluster/clustertest"
)

const azureDisk = "disk.csi.azure.com"

func ephemeralOf(class string) func(*corev1.Pod) {
	return mounting(corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{VolumeClaimTemplate: &corev1.PersistentVolumeClaimTemplate{
		Spec: corev1.PersistentVolumeClaimSpec{StorageClassName: &class},
	}}})
}

// disk is a claim that is bound to an Azure disk of the same name.
func disk(name string, changes ...func(*corev1.PersistentVolume)) scene {
	v := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}}
	v.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: azureDisk}
	for _, change := range changes {
		change(v)
	}
	return scene{v, &corev1.PersistentVolumeClaim{ObjectMeta: inShop(name), Spec: corev1.PersistentVolumeClaimSpec{VolumeName: name}}}
}

func onlyWhere(key, value string) func(*corev1.PersistentVolume) {
	return func(v *corev1.PersistentVolume) {
		v.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}},
		}}}}
	}
}

// attachLimit gives every node the same limit.
func attachLimit(count int32) (s scene) {
	for _, node := range []string{"a", "b", "c", "z"} {
		s = append(s, &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: node}, Spec: storagev1.CSINodeSpec{
			Drivers: []storagev1.CSINodeDriver{{Name: azureDisk, Allocatable: &storagev1.VolumeNodeResources{Count: &count}}},
		}})
	}
	return s
}

func TestRoomForVolumes(t *testing.T) {
	drains := withAction(v1alpha1.ActionDrain)
	ownDisks := func(nodes string, changes ...func(*corev1.PersistentVolume)) (s scene) {
		return deployed("db", nodes, func(p *corev1.Pod) {
			mounting(corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: p.Name}})(p)
			s = s.and(disk(p.Name, changes...)...)
		}).and(s...)
	}
	inTree := func(v *corev1.PersistentVolume) { v.Spec.CSI, v.Spec.AzureDisk = nil, &corev1.AzureDiskVolumeSource{} }
	stuck := disk("old").and(&storagev1.VolumeAttachment{Spec: storagev1.VolumeAttachmentSpec{NodeName: "z", Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: new("old")}}})
	zones := scene{clustertest.Node("a", clustertest.InZone("1")), clustertest.Node("z", inOtherPool, clustertest.InZone("2"))}
	labeled := func(zones string) func(*corev1.PersistentVolume) {
		return func(v *corev1.PersistentVolume) {
			v.Labels = map[string]string{corev1.LabelFailureDomainBetaZone: zones}
		}
	}
	scratch := zones.and(deployed("web", "a", ephemeralOf("fast"))...).and(disk("web-0-data", onlyWhere(corev1.LabelTopologyZone, "1"))...)
	localScratch := scratch.and(disk("web-0-data", onlyWhere(corev1.LabelHostname, "a"))...)
	zonalClass := &storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: "fast"}, AllowedTopologies: []corev1.TopologySelectorTerm{{
		MatchLabelExpressions: []corev1.TopologySelectorLabelRequirement{{Key: corev1.LabelTopologyZone, Values: []string{"1"}}},
	}}}
	full := ownDisks("abcz").and(attachLimit(1)...)

	runClusterCases(t, "room", []clusterCase{
		{"below the attach limit", ownDisks("az").and(attachLimit(2)...), given(drains), nil},
		{"at the attach limit", ownDisks("azz").and(attachLimit(2)...), given(drains), finds("Block Deployment db [a]|attach limit of " + azureDisk)},
		{"beside an inline disk", ownDisks("a").and(deployed("old", "z", mounting(corev1.VolumeSource{AzureDisk: &corev1.AzureDiskVolumeSource{}}))...).and(attachLimit(1)...),
			given(drains), finds("Unknown Deployment db [a]|inline disks")},
		{"for one disk but not two", ownDisks("abz").and(attachLimit(2)...), given(drains), finds("Block Deployment db [b]")},
		{"at the limit, with in-tree disks", ownDisks("azz", inTree).and(attachLimit(2)...), given(drains), finds("Block")},
		{"at the limit, with a disk that is left attached", ownDisks("az").and(attachLimit(2)...).and(stuck...), given(drains), finds("Block")},
		{"for pods that share a disk", deployed("db", "aa", claimsData).and(disk("data")...).and(attachLimit(1)...), given(drains), nil},
		{"at the limit, restarted", full, nil, finds("Warn Deployment db [a b c]|until its own node is back")},
		{"at the limit, with surge", full, given(func(f *Facts) { f.Spec.Strategy.MaxSurge = new(intstr.FromInt32(1)) }), nil},
		{"at the limit of new nodes too", full, given(drains, func(f *Facts) { f.Autoscaler.Headroom = map[string]int{"other": 2} }), finds("Block Deployment db [c]")},
		{"with limits unread", ownDisks("az"), given(drains, unread(cluster.CSINodes)), finds("Unknown CSINode")},
		{"by a volume's zone label", zones.and(ownDisks("a", labeled("1"))...), given(drains), finds("Block|out of reach")},
		{"by a regional volume's label", zones.and(ownDisks("a", labeled("1__2"))...), given(drains), nil},
		{"for an ephemeral volume", scratch, given(drains), nil},
		{"for an ephemeral volume of a zonal class", scratch.and(zonalClass), given(drains), finds("Block|allowedTopologies")},
		{"for an ephemeral volume, at the limit", scratch.and(ownDisks("z")...).and(attachLimit(1)...), given(drains), finds("Block|attach limit")},
		{"for a local ephemeral volume", localScratch, given(drains), finds("Unknown|free storage")},
	})
	runClusterCases(t, "local-data", []clusterCase{{"that is ephemeral", localScratch, given(withAction(v1alpha1.ActionReplace)), nil}})
}

func TestWhatPlacementDoesNotModelIsUnknown(t *testing.T) {
	const gpu = "example.com/gpu"
	web := func(changes ...func(*corev1.Pod)) scene { return deployed("web", "a", changes...) }
	listing := func(node, count string) *corev1.Node {
		return clustertest.Node(node, func(n *corev1.Node) { n.Status.Allocatable[gpu] = resource.MustParse(count) })
	}
	scheduler := func(name string) scene { return web(func(p *corev1.Pod) { p.Spec.SchedulerName = name }) }
	claimed := func(p *corev1.Pod) {
		p.Status.ExtendedResourceClaimStatus = &corev1.PodExtendedResourceClaimStatus{RequestMappings: []corev1.ContainerExtendedResourceRequest{{ResourceName: gpu}}}
	}
	gated := func(p *corev1.Pod) { p.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "quota"}} }
	runClusterCases(t, "room", []clusterCase{
		{"for a device that no node lists", web(clustertest.Requesting(gpu, "1")), nil, finds("Unknown Deployment web [a]|" + gpu)},
		{"for a device from a claim", web(clustertest.Requesting(gpu, "1"), claimed).and(listing("b", "0")), nil, finds("Unknown|dynamic resource allocation")},
		{"for a device whose plugin has failed", web(clustertest.Requesting(gpu, "1")).and(listing("a", "0")), nil, finds("Block|too little " + gpu)},
		{"for a device that is listed", web(clustertest.Requesting(gpu, "1")).and(listing("a", "1"), listing("b", "1")), nil, nil},
		{"for a huge request", web(clustertest.Requesting(corev1.ResourceCPU, "1e99")), nil, finds("Block|too little cpu")},
		{"by another scheduler", scheduler("volcano"), nil, finds("Unknown|scheduler volcano")},
		{"by the default scheduler", scheduler(corev1.DefaultSchedulerName), nil, nil},
		{"behind a gate", stateful("old", gated, func(*corev1.Pod) {}), nil, finds("Unknown|scheduling gates")},
		{"in a group", web(func(p *corev1.Pod) { p.Spec.SchedulingGroup = &corev1.PodSchedulingGroup{} }), nil, finds("Unknown|scheduling group")},
		{"for an inline disk", web(mounting(corev1.VolumeSource{ISCSI: &corev1.ISCSIVolumeSource{}})), nil, finds("Unknown|inline disk")},
		{"for an unbound claim", web(claimsData).and(&corev1.PersistentVolumeClaim{ObjectMeta: inShop("data")}), nil, finds("Unknown|no volume yet")},
	})
}
