package preflight

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/cluster/clustertest"
	"github.com/nodemolt/nodemolt/internal/provider"
)

func localDiskOn(node string) scene {
	affinity := &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{
		{Key: corev1.LabelOSStable, Operator: corev1.NodeSelectorOpIn, Values: []string{"linux"}},
		{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{node}},
	}}}}}
	return scene{
		&corev1.PersistentVolumeClaim{ObjectMeta: inShop("data"), Spec: corev1.PersistentVolumeClaimSpec{VolumeName: "disk"}},
		&corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "disk"}, Spec: corev1.PersistentVolumeSpec{NodeAffinity: affinity}},
	}
}

func claimsData(p *corev1.Pod) {
	mounting(corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}})(p)
}

// boundTo is a Deployment whose template names the node of its first pod.
func boundTo(nodes string) scene {
	s := deployed("web", nodes)
	s[1].(*appsv1.ReplicaSet).Spec.Template.Spec = clustertest.Pod("web", "0", nodes[:1]).Spec
	return s
}

func consenting(f *Facts) { f.Spec.AllowDataLoss = true }

func roomCases() []clusterCase {
	drains, replaces := withAction(v1alpha1.ActionDrain), withAction(v1alpha1.ActionReplace)
	cpus := func(n string) func(*corev1.Pod) { return clustertest.Requesting(corev1.ResourceCPU, n) }
	selecting := func(key, value string) func(*corev1.Pod) {
		return func(p *corev1.Pod) { p.Spec.NodeSelector = map[string]string{key: value} }
	}
	full, local := deployed("web", "abcz", cpus("5")), deployed("db", "a", claimsData).and(localDiskOn("a")...)
	pinned := deployed("web", "aa", selecting(corev1.LabelHostname, "a"))
	surge := func(f *Facts) { f.Spec.Strategy.MaxSurge = new(intstr.FromInt32(1)) }
	headroom := func(pool string, n int) func(*Facts) {
		return func(f *Facts) { f.Autoscaler.Headroom = map[string]int{pool: n} }
	}
	bounds := func(b *provider.Bounds) func(*Facts) {
		return func(f *Facts) {
			f.Cloud = &provider.Facts{Pools: []provider.Pool{{Name: clustertest.Pool, Size: 3, Bounds: b}}}
		}
	}
	byTeam := func(p *corev1.Pod) {
		p.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{
			LabelSelector: clustertest.Selector("cache"), NamespaceSelector: clustertest.Selector("shop"), TopologyKey: corev1.LabelOSStable,
		}}}}
	}
	shop := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: clustertest.Namespace, Labels: map[string]string{"app": "shop"}}}
	const all = " Deployment web [a b c]"

	return []clusterCase{
		{"to spare", deployed("web", "abc", cpus("4")), nil, nil},
		{"full", full, nil, finds("Warn" + all + "|too little cpu|until its own node is back")},
		{"one per node", deployed("web", "abcz", clustertest.Avoiding("web", corev1.LabelHostname)), nil, finds("Warn" + all + "|anti-affinity")},
		{"full of bare pods", deployed("web", "abcz", cpus("5"), ownerless), given(drains), nil},
		{"full, with surge", full, given(surge), nil},
		{"full, upgraded with the surge that AKS adds", full, given(withAction(v1alpha1.ActionUpgradeImage)), nil},
		{"full, upgraded with none", full, given(withAction(v1alpha1.ActionUpgradeImage), func(f *Facts) { f.Spec.Strategy.MaxUnavailable = new(intstr.FromInt32(1)) }), finds("Info|waits for the node that replaces its own")},
		{"full, with the autoscaler", full, given(headroom("other", 1)), nil},
		{"full, within the cloud's bounds", full, given(bounds(&provider.Bounds{Max: 4})), nil},
		{"full, at the cloud's bounds", full, given(bounds(&provider.Bounds{Max: 3}), headroom(clustertest.Pool, 5)), finds("Warn")},
		{"full, replaced", full, given(replaces), finds("Info" + all)},
		{"full, drained", full, given(drains), finds("Block" + all)},
		{"full, drained anyway", full, given(drains, func(f *Facts) { f.Spec.Strategy.IgnorePlacement = true }), finds("Warn|goes ahead")},
		{"full, drained, under way", full, given(drains, underWay), finds("Warn")},
		{"full, drained, with too few new nodes", full, given(drains, headroom(clustertest.Pool, 2), surge), finds("Block Deployment web [c]")},
		{"full, drained, with enough new nodes", full, given(drains, headroom(clustertest.Pool, 3)), nil},
		{"for each node but not for all", deployed("web", "abc", cpus("4")), given(drains), finds("Block Deployment web [c]")},
		{"nowhere any more", deployed("web", "a", selecting("gone", "true")), nil, finds("Block Deployment web [a]|node selector|none could return")},
		{"under pressure", pinned.and(pdbOver("web", "max 2"), clustertest.Node("a", func(n *corev1.Node) {
			n.Spec.Taints = []corev1.Taint{{Key: corev1.TaintNodeDiskPressure, Effect: corev1.TaintEffectNoSchedule}}
			n.Status.Conditions = append(n.Status.Conditions, corev1.NodeCondition{Type: corev1.NodeDiskPressure, Status: corev1.ConditionTrue})
		})), nil, finds("Warn")},
		{"by host name", pinned.and(pdbOver("web", "max 2")), nil, finds("Warn")},
		{"by host name, replaced", pinned, given(replaces, surge), finds("Block")},
		{"beyond the budget", pinned.and(pdbOver("web", "max 1")), nil, finds("Block Deployment web [a]|could not finish")},
		{"for the first pod that the budget lets go", deployed("web", "aa", cpus("2")).and(deployed("big", "a", cpus("3"))...).and(deployed("b", "bc", cpus("8"))...).and(deployed("z", "z", cpus("5"))...),
			given(func(f *Facts) { f.Targets = f.Targets[:1] }), finds("Warn Deployment web [a]|until its own node is back")},
		{"by nodeName", boundTo("a"), nil, finds("Warn Deployment web [a]|nodeName")},
		{"by nodeName, drained", boundTo("a"), given(drains), finds("Block Deployment web [a]|nodeName")},
		{"by nodeName, replaced", boundTo("a"), given(replaces, surge), finds("Block")},
		{"by nodeName, beyond the budget", boundTo("aa"), nil, finds("Block|could not finish")},
		{"by volume", local, given(surge), finds("Warn Deployment db [a]|volume disk")},
		{"by volume, replaced", local, given(replaces), finds("Block")},
		{"by volume, replaced with consent", local, given(replaces, consenting), finds("Warn|loses its volume")},
		{"with volumes unread", local[:3], given(unread(cluster.Volumes)), finds("Unknown PersistentVolume")},
		{"beside another namespace", deployed("web", "a", byTeam).and(deployed("cache", "z")...).and(shop), nil, nil},
		{"with devices", deployed("web", "a", func(p *corev1.Pod) { p.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu"}} }), nil, finds("Unknown|devices")},
		{"of no size", deployed("web", "a").and(clustertest.Node("a", func(n *corev1.Node) { n.Status.Capacity, n.Status.Allocatable = nil, nil })), nil, finds("Unknown Node a")},
		{"with nodes unread", full, given(drains, unread(cluster.Nodes)), finds("Unknown Node")},
	}
}

func TestRoom(t *testing.T) { runClusterCases(t, "room", roomCases()) }

func localDataCases() []clusterCase {
	replaces := withAction(v1alpha1.ActionReplace)
	local := deployed("db", "a", claimsData).and(localDiskOn("a")...)
	hostPath := deployed("web", "a", mounting(corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/srv"}}))
	return []clusterCase{
		{"restarted", local, nil, finds("Warn Deployment db [a]|node-bound volume disk")},
		{"replaced", local, given(replaces), finds("Block Deployment db [a]|allowDataLoss")},
		{"reimaged", local, given(withAction(v1alpha1.ActionUpgradeImage)), finds("Block")},
		{"replaced with consent", local, given(replaces, consenting), finds("Warn|will be lost")},
		{"replaced, under way", local, given(replaces, underWay), finds("Block")},
		{"of a DaemonSet", localDiskOn("a").and(clustertest.Pod("logs", "0", "a", clustertest.OwnedBy("DaemonSet"), claimsData)), given(replaces), finds("Block DaemonSet logs")},
		{"idle", localDiskOn("b"), nil, nil},
		{"idle, replaced", localDiskOn("b"), given(replaces), finds("Block PersistentVolumeClaim data [b]")},
		{"idle in another pool", localDiskOn("z"), given(replaces), nil},
		{"unread", scene{}, given(replaces, unread(cluster.Claims)), finds("Unknown")},
		{"unread and not needed", deployed("web", "ab"), given(unread(cluster.Claims, cluster.Volumes)), nil},
		{"on the host", hostPath, nil, finds("Info|/srv")},
		{"on the host, replaced", hostPath, given(replaces), finds("Block|/srv|allowDataLoss")},
		{"on the host, replaced with consent", hostPath, given(replaces, func(f *Facts) { f.Spec.AllowDataLoss = true }), finds("Warn|/srv")},
		{"on the host, of a DaemonSet", scene{clustertest.Pod("cache", "0", "a", clustertest.OwnedBy("DaemonSet"), clustertest.OnHostPath("/srv", false))}, given(replaces), finds("Block DaemonSet cache")},
		{"on the host, read only", deployed("web", "a", clustertest.OnHostPath("/srv", true)), given(replaces), finds("Info")},
		{"in a system path", deployed("web", "a", clustertest.OnHostPath("/var/log/pods", false)), given(replaces), finds("Info")},
	}
}

func TestLocalData(t *testing.T) { runClusterCases(t, "local-data", localDataCases()) }
