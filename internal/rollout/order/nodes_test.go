package order

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	ft "github.com/nodemolt/nodemolt/internal/cluster/clustertest"
	"github.com/nodemolt/nodemolt/internal/rollout/node"
)

// master is in a pool of its own, so that only the quorum can block it.
func master(name string, changes ...func(*corev1.Node)) *corev1.Node {
	return ft.Node(name, append(changes, ft.ControlPlane, ft.Labeled(ft.PoolLabel, name))...)
}

// wantPlan takes the nodes that start, and the reason why the last of the others waits.
func wantPlan(t *testing.T, name string, p Plan, starts string, reason v1alpha1.Reason) {
	t.Helper()
	var started []string
	for _, start := range p.Start {
		started = append(started, start.Node.Name)
	}
	slices.Sort(started)
	var last node.Waiter
	for _, w := range p.Waits {
		if w.Node > last.Node {
			last = w
		}
	}
	if strings.Join(started, " ") != starts || last.Reason != reason {
		t.Errorf("%s: %v start, and the waits are %v", name, started, p.Waits)
	}
}

func TestControlPlaneNodesKeepTheirQuorum(t *testing.T) {
	replace := func(s *scene) { s.rollout.Spec.Action = v1alpha1.ActionReplace }
	removed := func(s *scene) {
		s.rollout.Spec.Action, s.rollout.Spec.AllowDataLoss = v1alpha1.ActionReplace, true
		record := s.enter("m1", v1alpha1.NodeDone)
		record.ControlPlane, record.Disrupted = true, true
		s.snapshot.Remove(cluster.Nodes, cluster.Key{Name: "m1"})
	}
	twoDown := objects{master("m1", ft.NotReady), ft.StaticPod("etcd", "m2", ft.Unready)}
	for name, c := range map[string]struct {
		objects objects
		change  func(*scene)
		starts  string
		reason  v1alpha1.Reason
	}{
		"one at a time, beside workers": {objects{ft.Node("a"), ft.Node("b")}, nil, "a b m1", v1alpha1.ReasonMaxUnavailable},
		"one is in flight":              {nil, func(s *scene) { s.enter("m1", v1alpha1.NodeRebooting) }, "", v1alpha1.ReasonMaxUnavailable},
		"all are cordoned and empty":    {objects{master("m1", ft.Cordoned), master("m2", ft.Cordoned), master("m3", ft.Cordoned)}, nil, "m1", v1alpha1.ReasonMaxUnavailable},
		"another rollout has one": {nil, func(s *scene) {
			s.snapshot.Set(&v1alpha1.NodeRollout{ObjectMeta: metav1.ObjectMeta{Name: "other", UID: "other"}})
			record := s.enter("m1", v1alpha1.NodePatching)
			record.Rollout, record.RolloutUID = "other", "other"
		}, "", v1alpha1.ReasonOtherRollout},
		"the sick one goes first":        {objects{ft.StaticPod("etcd", "m2", ft.Unready)}, nil, "m2", v1alpha1.ReasonControlPlane},
		"even with the controller on it": {objects{master("m2", ft.NotReady)}, func(s *scene) { s.ControllerNode = "m2" }, "m2", v1alpha1.ReasonControlPlane},
		"two are sick":                   {twoDown, nil, "", v1alpha1.ReasonControlPlane},
		"two are sick, with consent":     {twoDown, func(s *scene) { s.rollout.Spec.Strategy.IgnoreControlPlaneHealth = true }, "m1", v1alpha1.ReasonMaxUnavailable},
		"one is deallocated":             {nil, func(s *scene) { s.enter("m1", v1alpha1.NodeGone); s.snapshot.Set(master("m1", ft.Deallocated)) }, "", v1alpha1.ReasonControlPlane},
		"a worker is the canary": {objects{ft.Node("a"), ft.Pod("web", "0", "a")}, func(s *scene) {
			s.rollout.Spec.Strategy.Canary, s.ControllerNode = new(int32(2)), "a"
		}, "a", v1alpha1.ReasonCanary},
		"there is no worker":        {nil, func(s *scene) { s.rollout.Spec.Strategy.Canary = new(int32(1)) }, "m1", v1alpha1.ReasonCanary},
		"a replace without consent": {nil, replace, "", v1alpha1.ReasonDataLoss},
		"a reimage without consent": {nil, func(s *scene) {
			s.rollout.Spec.Action, s.rollout.Spec.Image = v1alpha1.ActionUpgradeImage, "a:b:c:1"
		}, "", v1alpha1.ReasonDataLoss},
		"one is removed, and not replaced": {nil, removed, "", v1alpha1.ReasonControlPlane},
		"its replacement has joined": {nil, func(s *scene) {
			removed(s)
			s.snapshot.Set(master("m4", func(n *corev1.Node) { n.CreationTimestamp.Time = s.Now }))
		}, "m2", v1alpha1.ReasonMaxUnavailable},
	} {
		s := newScene(nodesAnd("", append(objects{master("m1"), master("m2"), master("m3")}, c.objects...)), 10)
		if c.change != nil {
			c.change(s)
		}
		wantPlan(t, name, s.next(), c.starts, c.reason)
	}
}

func TestControlPlaneNodesInstallOneAtATimeAndAfterTheCanary(t *testing.T) {
	for canaries, want := range map[int32]string{0: "a m1", 1: "a"} {
		s := newScene(nodesAnd("a", objects{master("m1"), master("m2"), ft.Pod("web", "0", "a")}), 10)
		s.rollout.Spec.Action, s.rollout.Spec.Strategy.Canary, s.rollout.Status.Patch = v1alpha1.ActionPatch, &canaries, &v1alpha1.PatchStatus{}
		s.Deferred = Unpatched(node.Load(s.snapshot, s.rollout))
		waits := s.next().Waits
		wantPlan(t, want, Installs(s.Run, waits, ""), want, []v1alpha1.Reason{v1alpha1.ReasonMaxUnavailable, v1alpha1.ReasonCanary}[canaries])
	}
}

func TestCordonedNodesWithPodsTakeASlot(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*scene)
		starts string
	}{
		"two at a time":   {func(*scene) {}, "a b"},
		"one is draining": {func(s *scene) { s.enter("a", v1alpha1.NodeDraining) }, "b"},
		"one is done, and still cordoned": {func(s *scene) {
			s.enter("a", v1alpha1.NodeDone)
			s.snapshot.Nodes["a"].Cordoned = true
		}, "b c"},
		"one is NotReady": {func(s *scene) { s.snapshot.Nodes["d"].Ready = false }, "a d"},
		"one is empty": {func(s *scene) {
			s.enter("a", v1alpha1.NodeDraining)
			s.enter("b", v1alpha1.NodeDraining)
			s.snapshot.Remove(cluster.Pods, cluster.Key{Namespace: ft.Namespace, Name: "d-0"})
		}, "d"},
	} {
		var all objects
		for _, node := range []string{"a", "b", "c", "d", "e"} {
			all = append(all, ft.Node(node, ft.Cordoned), ft.Pod(node, "0", node))
		}
		s := newScene(nodesAnd("", all), 2)
		s.snapshot.Set(ft.Node("new", ft.Labeled(ft.PoolLabel, "new")))
		c.change(s)
		wantPlan(t, name, s.next(), c.starts, v1alpha1.ReasonMaxUnavailable)
	}
}
