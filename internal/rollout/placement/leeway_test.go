package placement

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/nodemolt/nodemolt/internal/cluster"
	ft "github.com/nodemolt/nodemolt/internal/cluster/clustertest"
)

// The bounds may pass over the trial only where it would find a place for every pod, also as nodes close and pods move.
func TestStuckAgreesWithTry(t *testing.T) {
	plain, stuck := 0, 0
	for seed := range uint64(600) {
		g := newTangle(seed, pick(newTangle(seed, 2), 4, 8, 16, 40))
		// With all of a tangle's anti-affinity, few pods plainly fit.
		objects := slices.DeleteFunc(g.objects(), func(o runtime.Object) bool {
			p, isPod := o.(*corev1.Pod)
			return isPod && p.Spec.Affinity.PodAntiAffinity != nil && !g.oneIn(1+g.nodes/4)
		})
		s := ft.Snapshot(append(tangleNamespaces(), objects...)...)
		x := New(s)
		for _, n := range s.AllNodes() {
			result := x.Try(n, n.Pods)
			if got := x.Stuck(n, n.Pods); !slices.Equal(got, result.Stuck) {
				t.Fatalf("seed %d: on %s, Stuck gives %v and Try gives %v", seed, n.Name, got, result.Stuck)
			}
			if len(result.Stuck) > 0 {
				stuck++
			} else if len(n.Pods) > 0 && x.plainlyFit(n, n.Pods) {
				plain++
			}
			if g.oneIn(4) {
				x.Commit(result)
			} else if g.oneIn(8) {
				x.Close(pick(g, s.AllNodes()...))
			}
		}
	}
	if plain < 100 || stuck < 100 {
		t.Errorf("%d nodes plainly fit and %d are stuck, which is too few to show anything", plain, stuck)
	}
}

func TestRoomyClusterNeedsNoTrial(t *testing.T) {
	s := ft.Large(150, 0.6).Snapshot()
	x := New(s)
	for _, n := range s.AllNodes() {
		if !x.plainlyFit(n, slices.DeleteFunc(slices.Clone(n.Pods), func(p *cluster.Pod) bool { return p.Daemon() })) {
			t.Fatalf("%s needs a trial", n.Name)
		}
	}
}

// Each pod here has enough nodes by its requests alone.
func TestStuckWhereTheBoundsAreTight(t *testing.T) {
	large := ft.Requesting(corev1.ResourceCPU, "5")
	avoidsB := func(p *corev1.Pod) {
		p.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{LabelSelector: ft.Selector("b"), TopologyKey: host}},
		}}
	}
	for name, pods := range map[string][]runtime.Object{
		"the pods use up each other's room": {
			ft.Pod("a", "0", "n0", large), ft.Pod("a", "1", "n0", large), ft.Pod("a", "2", "n0", large), ft.Pod("b", "1", "n1", large),
		},
		"the pod avoids every other node": {
			ft.Pod("a", "0", "n0", avoidsB), ft.Pod("b", "1", "n1"), ft.Pod("b", "2", "n2"), ft.Pod("b", "3", "n3"),
		},
	} {
		s := ft.Snapshot(append(pods, ft.Node("n0"), ft.Node("n1"), ft.Node("n2"), ft.Node("n3"))...)
		if n := s.Nodes["n0"]; len(New(s).Stuck(n, n.Pods)) != 1 {
			t.Errorf("%s: want one pod stuck", name)
		}
	}
}
