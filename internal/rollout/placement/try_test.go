package placement

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/nodemolt/nodemolt/internal/cluster"
	ft "github.com/nodemolt/nodemolt/internal/cluster/clustertest"
)

func cpu(amount string) func(*corev1.Pod) { return ft.Requesting(corev1.ResourceCPU, amount) }

func port(p *corev1.Pod) { p.Spec.Containers[0].Ports = []corev1.ContainerPort{{HostPort: 443}} }

func near(app string) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		p.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{LabelSelector: ft.Selector(app), TopologyKey: host}},
		}}
	}
}

func terminating(p *corev1.Pod) { p.DeletionTimestamp = new(metav1.NewTime(ft.Now())) }

func local(p *corev1.Pod) []runtime.Object {
	return append(withVolume(p, &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
		MatchExpressions: []corev1.NodeSelectorRequirement{{Key: "topology.topolvm.io/node", Operator: "In", Values: []string{"a"}}},
	}}}), p, ft.Node("a", func(n *corev1.Node) { n.Labels["topology.topolvm.io/node"] = "a" }))
}

func movable(n *cluster.Node) []*cluster.Pod {
	var pods []*cluster.Pod
	for _, p := range n.Pods {
		if !p.Daemon() {
			pods = append(pods, p)
		}
	}
	return pods
}

// Each case drains node a of a cluster that also has node b, in another zone.
func TestTry(t *testing.T) {
	type objects = []runtime.Object
	const closed = "0/2 nodes fit: 1 cordoned, down or being drained, 1 "
	honorTaints := func(p *corev1.Pod) {
		p.Spec.TopologySpreadConstraints[0].NodeTaintsPolicy = new(corev1.NodeInclusionPolicyHonor)
	}
	surge := func(x *Session, s *cluster.Snapshot) { x.AddLike(s.Nodes["a"], 1) }
	for name, c := range map[string]struct {
		objects objects
		before  func(*Session, *cluster.Snapshot)
		want    string
	}{
		"an exact fit":                {objects: objects{ft.Pod("w", "0", "a", cpu("4")), ft.Pod("w", "1", "b", cpu("4"))}},
		"pods fit singly but not all": {objects: objects{ft.Pod("w", "0", "a", cpu("3")), ft.Pod("w", "1", "a", cpu("3")), ft.Pod("w", "2", "b", cpu("3"))}, want: "w-1 returns: " + closed + "with too little cpu"},
		"overhead counts": {objects: objects{ft.Pod("w", "1", "b", cpu("4")), ft.Pod("w", "0", "a", cpu("4"), func(p *corev1.Pod) {
			p.Spec.Overhead = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1m")}
		})}, want: "w-0 returns: " + closed + "with too little cpu"},
		"a finished pod takes no room": {objects: objects{ft.Pod("w", "0", "a", cpu("8"), port), ft.Pod("w", "1", "b", cpu("8"), port, func(p *corev1.Pod) { p.Status.Phase = corev1.PodSucceeded })}},
		"no node lists the device":     {objects: objects{ft.Pod("w", "0", "a", ft.Requesting(gpu, "1"))}},
		"every device has failed":      {objects: objects{ft.Node("a", func(n *corev1.Node) { n.Status.Allocatable[gpu] = resource.MustParse("0") }), ft.Pod("w", "0", "a", ft.Requesting(gpu, "1"))}, want: "w-0 is lost: " + closed + "with too little " + gpu},
		"the other node is down":       {objects: objects{ft.Node("b", ft.NotReady), ft.Pod("w", "0", "a")}, want: "w-0 returns: 0/2 nodes fit: 2 cordoned, down or being drained"},
		"a cordoned node takes its pod back": {objects: objects{ft.Node("a", ft.Cordoned), ft.Pod("w", "0", "a", port), ft.Pod("x", "0", "b", port)},
			want: "w-0 returns: " + closed + "with host port 443 in use"},
		"a taint": {objects: objects{ft.Pod("w", "0", "a"), ft.Node("b", func(n *corev1.Node) { n.Spec.Taints = []corev1.Taint{{Key: "k", Value: "v", Effect: "NoSchedule"}} })},
			want: "w-0 returns: " + closed + "with the untolerated taint k=v:NoSchedule"},
		"a selector that its own node has lost": {objects: objects{ft.Pod("w", "0", "a", func(p *corev1.Pod) { p.Spec.NodeSelector = map[string]string{"k": "v"} })},
			want: "w-0 is lost: " + closed + "not matching the pod's node selector or affinity"},
		"its own anti-affinity":     {objects: objects{ft.Pod("w", "0", "a", ft.Avoiding("x", host)), ft.Pod("x", "0", "b")}, want: "w-0 returns: " + closed + "ruled out by pod anti-affinity on " + host},
		"another's anti-affinity":   {objects: objects{ft.Pod("w", "0", "a"), ft.Pod("x", "0", "b", ft.Avoiding("w", host))}, want: "w-0 returns: " + closed + "ruled out by the anti-affinity of shop/x"},
		"a pod follows its partner": {objects: objects{ft.Pod("w", "0", "a", near("x")), ft.Pod("x", "0", "a")}},
		"a cordoned zone still counts": {objects: objects{ft.Pod("w", "0", "a", ft.SpreadOver(zone)), ft.Pod("w", "1", "b", ft.SpreadOver(zone))},
			want: "w-0 returns: " + closed + "ruled out by topology spread on " + zone},
		"unless taints are honored":       {objects: objects{ft.Pod("w", "0", "a", ft.SpreadOver(zone), honorTaints), ft.Pod("w", "1", "b")}},
		"spread ignores terminating pods": {objects: objects{ft.Pod("w", "0", "a", ft.SpreadOver(zone)), ft.Pod("w", "1", "b", terminating)}},
		"a local volume":                  {objects: local(ft.Pod("w", "0", "a")), want: "w-0 returns: " + closed + "out of reach of volume w-0"},
		"surge does not reach a local volume": {objects: local(ft.Pod("w", "0", "a")), before: surge,
			want: "w-0 returns: 0/3 nodes fit: 1 cordoned, down or being drained, 2 out of reach of volume w-0"},
		"surge is another host, and uncordoned": {objects: objects{ft.Node("a", ft.Cordoned), ft.Pod("w", "0", "a", ft.Avoiding("w", host)), ft.Pod("w", "1", "b")}, before: surge},
		"surge runs the DaemonSets":             {objects: objects{ft.Pod("w", "0", "a", near("d")), ft.Pod("d", "0", "a", ft.OwnedBy("DaemonSet"))}, before: surge},
		"surge loses room to the DaemonSets": {objects: objects{ft.Node("b", ft.NotReady), ft.Pod("w", "0", "a", cpu("7")), ft.Pod("d", "0", "a", cpu("2"), ft.OwnedBy("DaemonSet"))}, before: surge,
			want: "w-0 is lost: 0/3 nodes fit: 2 cordoned, down or being drained, 1 with too little cpu"},
		"expected pods go first": {
			objects: objects{ft.Node("c"), ft.Node("d"), ft.Pod("w", "0", "a", cpu("5")), ft.Pod("w", "1", "a", cpu("3")), ft.Pod("x", "0", "c", cpu("8"))},
			before: func(x *Session, s *cluster.Snapshot) {
				x.Close(s.Nodes["c"])
				x.Close(s.Nodes["d"])
				x.Expect(s.Nodes["c"].Pods)
			},
			want: "w-0 returns: 0/4 nodes fit: 3 cordoned, down or being drained, 1 with too little cpu; w-1 returns: 0/4 nodes fit: 3 cordoned, down or being drained, 1 with too little cpu",
		},
		"placements outlast surge": {
			objects: objects{ft.Node("c"), ft.Pod("w", "0", "a", cpu("8")), ft.Pod("w", "1", "a", cpu("1")), ft.Pod("x", "0", "c", cpu("8"))},
			before: func(x *Session, s *cluster.Snapshot) {
				x.Commit(x.Try(s.Nodes["c"], s.Nodes["c"].Pods))
				surge(x, s)
			},
			want: "w-1 returns: 0/4 nodes fit: 2 cordoned, down or being drained, 2 with too little cpu",
		},
		"room that was promised is not taken away": {
			objects: objects{ft.Pod("x", "0", "b")},
			before:  func(x *Session, s *cluster.Snapshot) { x.Commit(x.Try(s.Nodes["b"], s.Nodes["b"].Pods)) },
			want:    "x-0 is lost: 0/2 nodes fit: 2 cordoned, down or being drained",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := ft.Snapshot(append(objects{ft.Node("a", ft.InZone("1")), ft.Node("b", ft.InZone("2"))}, c.objects...)...)
			x := New(s)
			if c.before != nil {
				c.before(x, s)
			}
			var lines []string
			for _, stuck := range x.Try(s.Nodes["a"], movable(s.Nodes["a"])).Stuck {
				lines = append(lines, fmt.Sprintf("%s %s: %s", stuck.Pod.Name, map[bool]string{true: "returns", false: "is lost"}[stuck.CanReturn], stuck.Why))
			}
			if got := strings.Join(lines, "; "); got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
		})
	}
}
