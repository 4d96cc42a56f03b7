package autoscaler

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func testNode(name string) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name}, Annotations: map[string]string{}},
		Status: corev1.NodeStatus{
			Allocatable: corev1.ResourceList{"cpu": resource.MustParse("4"), "memory": resource.MustParse("16Gi"), "pods": resource.MustParse("10")},
			Conditions:  []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}
}

// twoNodes is a group of the nodes a and b, which may have one to five.
func twoNodes() *view {
	return &view{
		groups: []Group{{Name: "g", Min: 1, Max: 5, Target: 2, Nodes: []string{"a", "b"}, Template: testNode("")}},
		nodes:  []*corev1.Node{testNode("a"), testNode("b")},
	}
}

// add puts a pod on a node, or leaves it unschedulable if the node is "".
func (v *view) add(node, cpu string) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "shop", Name: fmt.Sprint("pod-", len(v.pods)), Labels: map[string]string{"app": "web"}, Annotations: map[string]string{},
			OwnerReferences: []metav1.OwnerReference{{Kind: "ReplicaSet", Controller: new(true)}},
		},
		Spec: corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{
			Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": resource.MustParse(cpu)}},
		}}},
	}
	if node == "" {
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Reason: corev1.PodReasonUnschedulable}}
	}
	v.pods = append(v.pods, pod)
	return pod
}

func web() *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}}
}

func shunWeb() *corev1.Affinity {
	return &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: corev1.LabelHostname, LabelSelector: web()}},
	}}
}

func (v *view) pinTo(node string, pod *corev1.Pod) {
	pod.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}}
	v.volumes = map[string]*corev1.NodeSelector{"shop/data": {NodeSelectorTerms: []corev1.NodeSelectorTerm{{
		MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{node}}},
	}}}}
}

func TestGrowth(t *testing.T) {
	pending := func(v *view, count int, cpu string) {
		for range count {
			v.add("", cpu)
		}
	}
	for name, c := range map[string]struct {
		arrange func(*view)
		want    int
	}{
		"nothing pending":            {func(*view) {}, 0},
		"a raised minimum":           {func(v *view) { v.groups[0].Min = 4 }, 2},
		"the minimum makes room":     {func(v *view) { v.groups[0].Min = 3; pending(v, 2, "2") }, 1},
		"pods share new nodes":       {func(v *view) { pending(v, 3, "2") }, 2},
		"up to the maximum":          {func(v *view) { pending(v, 9, "3") }, 3},
		"fits an existing node":      {func(v *view) { pending(v, 1, "1") }, 0},
		"a cordoned node is no room": {func(v *view) { v.nodes[0].Spec.Unschedulable = true; pending(v, 2, "1") }, 1},
		"a node is on its way":       {func(v *view) { v.groups[0].Target = 3; pending(v, 1, "3") }, 0},
		"too large for any node":     {func(v *view) { pending(v, 1, "5") }, 0},
		"another pool's pod":         {func(v *view) { v.add("", "3").Spec.NodeSelector = map[string]string{"pool": "other"} }, 0},
		"anti-affinity":              {func(v *view) { v.add("", "1").Spec.Affinity = shunWeb() }, 1},
		"a local volume":             {func(v *view) { v.pinTo("a", v.add("", "3")) }, 0},
		"paused":                     {func(v *view) { v.groups[0].Paused = true; pending(v, 1, "3") }, 0},
		"not yet seen by scheduler":  {func(v *view) { v.add("", "3").Status.Conditions = nil }, 0},
		"an untolerated taint": {func(v *view) {
			v.groups[0].Template.Spec.Taints = []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}}
			pending(v, 1, "3")
		}, 0},
	} {
		v := twoNodes()
		v.add("a", "3")
		v.add("b", "3")
		c.arrange(v)
		if got := v.growth(func(Group) bool { return true })["g"]; got != c.want {
			t.Errorf("%s: adds %d nodes, want %d", name, got, c.want)
		}
	}
}

func TestUnneeded(t *testing.T) {
	pdb := func(v *view, allowed int32) {
		v.pdbs = []*policyv1.PodDisruptionBudget{{
			ObjectMeta: metav1.ObjectMeta{Namespace: v.pods[0].Namespace},
			Spec:       policyv1.PodDisruptionBudgetSpec{Selector: web()}, Status: policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: allowed},
		}}
	}
	scratch := []corev1.Volume{{Name: "tmp", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
	// Node b is half full, so only node a, with the pod p, can go.
	for name, c := range map[string]struct {
		arrange func(v *view, p *corev1.Pod)
		goes    bool
	}{
		"nearly idle":          {func(*view, *corev1.Pod) {}, true},
		"at the minimum":       {func(v *view, _ *corev1.Pod) { v.groups[0].Min = 2 }, false},
		"paused":               {func(v *view, _ *corev1.Pod) { v.groups[0].Paused = true }, false},
		"scale-down-disabled":  {func(v *view, _ *corev1.Pod) { v.nodes[0].Annotations[ScaleDownDisabled] = "true" }, false},
		"a cordon is no guard": {func(v *view, _ *corev1.Pod) { v.nodes[0].Spec.Unschedulable = true }, true},
		"half used":            {func(v *view, _ *corev1.Pod) { v.add("a", "1") }, false},
		"no room elsewhere":    {func(v *view, _ *corev1.Pod) { v.add("b", "1500m") }, false},
		"a pod is waiting":     {func(v *view, _ *corev1.Pod) { v.add("", "3") }, false},
		"not safe to evict":    {func(_ *view, p *corev1.Pod) { p.Annotations[SafeToEvict] = "false" }, false},
		"no owner":             {func(_ *view, p *corev1.Pod) { p.OwnerReferences = nil }, false},
		"no owner but safe":    {func(_ *view, p *corev1.Pod) { p.OwnerReferences, p.Annotations[SafeToEvict] = nil, "true" }, true},
		"scratch data":         {func(_ *view, p *corev1.Pod) { p.Spec.Volumes = scratch }, false},
		"expendable data": {func(_ *view, p *corev1.Pod) {
			p.Spec.Volumes, p.Annotations[SafeToEvictLocalVolumes] = scratch, "x,tmp"
		}, true},
		"a local volume":      {func(v *view, p *corev1.Pod) { v.pinTo("a", p) }, false},
		"anti-affinity":       {func(_ *view, p *corev1.Pod) { p.Spec.Affinity = shunWeb() }, false},
		"a spent budget":      {func(v *view, _ *corev1.Pod) { pdb(v, 0) }, false},
		"a budget with room":  {func(v *view, _ *corev1.Pod) { pdb(v, 1) }, true},
		"a budget for one":    {func(v *view, _ *corev1.Pod) { pdb(v, 1); v.add("a", "1m") }, false},
		"kube-system":         {func(_ *view, p *corev1.Pod) { p.Namespace = "kube-system" }, false},
		"kube-system, budget": {func(v *view, p *corev1.Pod) { p.Namespace = "kube-system"; pdb(v, 1) }, true},
		"a DaemonSet's pod":   {func(_ *view, p *corev1.Pod) { p.OwnerReferences[0].Kind, p.Spec.Volumes = "DaemonSet", scratch }, true},
	} {
		v := twoNodes()
		p := v.add("a", "1")
		v.add("b", "2")
		c.arrange(v, p)
		var want []string
		if c.goes {
			want = []string{"a"}
		}
		if got := v.unneeded()["g"]; !slices.Equal(got, want) {
			t.Errorf("%s: unneeded are %v, want %v", name, got, want)
		}
	}
}

func TestTwoIdleNodesDoNotEachCountOnTheOther(t *testing.T) {
	v := twoNodes()
	v.groups[0].Min = 0
	v.add("a", "1")
	if got := v.unneeded()["g"]; !slices.Equal(got, []string{"b"}) {
		t.Errorf("unneeded are %v, want only the empty node b", got)
	}
}
