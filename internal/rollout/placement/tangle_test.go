package placement

import (
	"fmt"
	"math/rand/v2"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	ft "github.com/nodemolt/nodemolt/internal/cluster/clustertest"
)

const (
	host = corev1.LabelHostname
	zone = corev1.LabelTopologyZone
	gpu  = "example.com/gpu"
)

// tangle makes clusters in which every kind of constraint is common. Pods are bound with no regard to them.
type tangle struct {
	*rand.Rand
	prefix string
	nodes  int
}

func newTangle(seed uint64, maxNodes int) tangle {
	r := rand.New(rand.NewPCG(seed, 3))
	return tangle{r, fmt.Sprintf("s%d", seed), 2 + r.IntN(maxNodes-1)}
}

func pick[T any](g tangle, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g tangle) oneIn(n int) bool { return g.IntN(n) == 0 }

func (g tangle) nodeName(i int) string { return g.prefix + "-n" + strconv.Itoa(i) }

func tangleNamespaces() []runtime.Object {
	namespace := func(name, team string) *corev1.Namespace {
		return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"team": team, corev1.LabelMetadataName: name}}}
	}
	return []runtime.Object{namespace("shop", "a"), namespace("bank", "b")}
}

func (g tangle) objects() []runtime.Object {
	var objects []runtime.Object
	for i := range g.nodes {
		objects = append(objects, g.node(i))
	}
	for i := range 2 * g.nodes {
		p := g.pod(i)
		if g.oneIn(8) {
			objects = append(objects, g.volume(p)...)
		}
		objects = append(objects, p)
	}
	return objects
}

func (g tangle) node(i int) *corev1.Node {
	n := ft.Node(g.nodeName(i))
	n.Labels["size"] = pick(g, "1", "2", "3")
	if !g.oneIn(8) {
		n.Labels[zone] = pick(g, "a", "b", "c")
	}
	n.Status.Allocatable[corev1.ResourcePods] = resource.MustParse(pick(g, "3", "110", "110"))
	n.Status.Allocatable[gpu] = resource.MustParse(pick(g, "0", "1"))
	if g.oneIn(4) {
		n.Spec.Taints = []corev1.Taint{{Key: "team", Value: pick(g, "a", "b"), Effect: pick[corev1.TaintEffect](g, "NoSchedule", "NoExecute", "PreferNoSchedule")}}
	}
	if g.oneIn(8) {
		ft.Cordoned(n)
	}
	return n
}

func (g tangle) pod(i int) *corev1.Pod {
	p := ft.Pod(pick(g, "a", "b"), g.prefix+"-"+strconv.Itoa(i), g.nodeName(g.IntN(g.nodes)), ft.Requesting("cpu", pick(g, "0", "1", "1", "3")))
	p.Namespace, p.Labels["version"], p.Spec.Affinity = pick(g, "shop", "shop", "shop", "bank"), pick(g, "1", "2"), &corev1.Affinity{}
	spec, main := &p.Spec, &p.Spec.Containers[0]
	if g.oneIn(5) {
		init := *main.DeepCopy()
		init.Name, init.Resources.Requests[corev1.ResourceCPU] = "init", resource.MustParse("4")
		init.RestartPolicy = pick(g, nil, new(corev1.ContainerRestartPolicyAlways))
		spec.InitContainers = append(spec.InitContainers, init)
	}
	if g.oneIn(10) {
		ft.Requesting(gpu, "1")(p)
		main.Resources.Limits = corev1.ResourceList{gpu: resource.MustParse("1")}
	}
	if g.oneIn(4) {
		main.Ports = []corev1.ContainerPort{{ContainerPort: 80, HostPort: 80, HostIP: pick(g, "", "127.0.0.1", "127.0.0.2"), Protocol: pick[corev1.Protocol](g, "TCP", "TCP", "UDP")}}
	}
	if g.oneIn(2) {
		spec.Tolerations = []corev1.Toleration{pick(g,
			corev1.Toleration{Key: "team", Operator: "Exists"}, corev1.Toleration{Key: "team", Value: "a"},
			corev1.Toleration{Key: "team", Operator: "Exists", Effect: "NoExecute"})}
	}
	if g.oneIn(10) {
		spec.NodeSelector = map[string]string{"size": pick(g, "1", "2")}
	}
	if g.oneIn(5) {
		spec.Affinity.NodeAffinity = &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: g.nodeSelector(true)}
	}
	if g.oneIn(5) {
		spec.Affinity.PodAffinity = &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: g.terms()}
	}
	if g.oneIn(5) {
		spec.Affinity.PodAntiAffinity = &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: g.terms()}
	}
	for _, key := range []string{zone, host} {
		if g.oneIn(3) {
			spec.TopologySpreadConstraints = append(spec.TopologySpreadConstraints, g.spread(key, p.Labels["app"]))
		}
	}
	return p
}

func (g tangle) nodeSelector(fields bool) *corev1.NodeSelector {
	type requirement = corev1.NodeSelectorRequirement
	var selector corev1.NodeSelector
	for range 1 + g.IntN(2) {
		term := corev1.NodeSelectorTerm{MatchExpressions: []requirement{pick(g,
			requirement{Key: zone, Operator: "In", Values: []string{"a", "b"}}, requirement{Key: zone, Operator: "NotIn", Values: []string{"a"}},
			requirement{Key: zone, Operator: "Exists"}, requirement{Key: zone, Operator: "DoesNotExist"},
			requirement{Key: "size", Operator: "Gt", Values: []string{"1"}}, requirement{Key: "size", Operator: "Lt", Values: []string{"3"}})}}
		if fields && g.oneIn(4) {
			term.MatchFields = []requirement{{Key: "metadata.name", Operator: "NotIn", Values: []string{g.nodeName(0)}}}
		}
		selector.NodeSelectorTerms = append(selector.NodeSelectorTerms, term)
	}
	return &selector
}

func (g tangle) podSelector(app string) *metav1.LabelSelector {
	expression := func(operator metav1.LabelSelectorOperator, values ...string) *metav1.LabelSelector {
		return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "app", Operator: operator, Values: values}}}
	}
	return pick(g, ft.Selector(app), ft.Selector(app), ft.Selector(app), expression("In", "a", "b"), expression("NotIn", app), &metav1.LabelSelector{})
}

func (g tangle) terms() []corev1.PodAffinityTerm {
	terms := make([]corev1.PodAffinityTerm, pick(g, 1, 1, 2))
	for i := range terms {
		t := corev1.PodAffinityTerm{LabelSelector: g.podSelector(pick(g, "a", "b")), TopologyKey: pick(g, host, host, zone)}
		t.Namespaces = pick(g, nil, nil, nil, []string{"bank"})
		t.NamespaceSelector = pick(g, nil, nil, nil, &metav1.LabelSelector{}, &metav1.LabelSelector{MatchLabels: map[string]string{"team": "a"}})
		if g.oneIn(4) {
			t.MatchLabelKeys = []string{"version"}
		} else if g.oneIn(4) {
			t.MismatchLabelKeys = []string{"version"}
		}
		terms[i] = t
	}
	return terms
}

func (g tangle) spread(key, app string) corev1.TopologySpreadConstraint {
	honor, ignore := new(corev1.NodeInclusionPolicyHonor), new(corev1.NodeInclusionPolicyIgnore)
	c := corev1.TopologySpreadConstraint{
		MaxSkew: pick[int32](g, 1, 1, 2), TopologyKey: key, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: g.podSelector(app),
		MinDomains: pick(g, nil, nil, new(int32(3))), NodeAffinityPolicy: pick(g, nil, honor, ignore), NodeTaintsPolicy: pick(g, nil, honor, ignore),
		MatchLabelKeys: pick(g, nil, nil, []string{"version"}),
	}
	if g.oneIn(8) {
		c.WhenUnsatisfiable, c.MinDomains = corev1.ScheduleAnyway, nil
	}
	return c
}

func (g tangle) volume(p *corev1.Pod) []runtime.Object { return withVolume(p, g.nodeSelector(false)) }

// withVolume mounts a new bound volume in the pod, and returns it with its claim.
func withVolume(p *corev1.Pod, reach *corev1.NodeSelector) []runtime.Object {
	p.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: p.Name}}}}
	size, modes := corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}, []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	return []runtime.Object{
		&corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: p.Name}, Spec: corev1.PersistentVolumeSpec{
			Capacity: size, AccessModes: modes, NodeAffinity: &corev1.VolumeNodeAffinity{Required: reach},
			PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: "example.com", VolumeHandle: p.Name}},
		}},
		&corev1.PersistentVolumeClaim{
			ObjectMeta: metav1.ObjectMeta{Namespace: p.Namespace, Name: p.Name, Annotations: map[string]string{"pv.kubernetes.io/bind-completed": "yes"}},
			Spec:       corev1.PersistentVolumeClaimSpec{VolumeName: p.Name, AccessModes: modes, Resources: corev1.VolumeResourceRequirements{Requests: size}},
		},
	}
}
