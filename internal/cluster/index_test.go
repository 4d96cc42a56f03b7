package cluster_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/cluster/clustertest"
)

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func randomLabels(r *rand.Rand) map[string]string {
	set := map[string]string{}
	for range r.IntN(3) {
		set[pick(r, "app", "tier")] = pick(r, "a", "b", "")
	}
	return set
}

func randomSelector(r *rand.Rand) *metav1.LabelSelector {
	if r.IntN(8) == 0 {
		return nil
	}
	selector := &metav1.LabelSelector{MatchLabels: randomLabels(r)}
	if r.IntN(2) == 0 {
		e := metav1.LabelSelectorRequirement{Key: pick(r, "app", "tier"), Operator: pick[metav1.LabelSelectorOperator](r, "In", "NotIn", "Exists", "DoesNotExist")}
		if strings.HasSuffix(string(e.Operator), "In") {
			e.Values = pick(r, []string{"a"}, []string{"a", "b"})
		}
		selector.MatchExpressions = append(selector.MatchExpressions, e)
	}
	return selector
}

// change makes one random change, among few enough names that they often meet.
func change(r *rand.Rand, s *cluster.Snapshot) {
	namespace, id, node := pick(r, "x", "y"), pick(r, "0", "1", "2", "3", "4"), pick(r, "n0", "n1", "n2")
	switch r.IntN(10) {
	case 0:
		s.Set(clustertest.Node(node))
	case 1:
		s.Remove(cluster.Nodes, cluster.Key{Name: node})
	case 2, 3:
		b := clustertest.PDB(id, 3, "1")
		b.Namespace, b.Spec.Selector = namespace, randomSelector(r)
		s.Set(b)
	case 4:
		s.Remove(cluster.PDBs, cluster.Key{Namespace: namespace, Name: id})
	case 5:
		s.Remove(cluster.Pods, cluster.Key{Namespace: namespace, Name: "p-" + id})
	default:
		p := clustertest.Pod("p", id, pick(r, node, node, ""), clustertest.Requesting("cpu", pick(r, "1", "2")), clustertest.Requesting("example.com/gpu", pick(r, "0", "1")))
		p.Namespace, p.Labels, p.Status.Phase = namespace, randomLabels(r), pick(r, corev1.PodRunning, corev1.PodRunning, corev1.PodSucceeded)
		s.Set(p)
	}
}

func podsWhere(s *cluster.Snapshot, keep func(*cluster.Pod) bool) []*cluster.Pod {
	return slices.DeleteFunc(slices.SortedFunc(maps.Values(s.Pods), byKey), func(p *cluster.Pod) bool { return !keep(p) })
}

func byKey(a, b *cluster.Pod) int { return a.Compare(b.Key) }

func checkIndexes(s *cluster.Snapshot, selector labels.Selector) error {
	if got, want := cluster.Names(s.AllNodes()), slices.Sorted(maps.Keys(s.Nodes)); !slices.Equal(got, want) {
		return fmt.Errorf("AllNodes is %v, want %v", got, want)
	}
	if !slices.Equal(s.Unscheduled(), podsWhere(s, func(p *cluster.Pod) bool { return p.Node == "" })) {
		return fmt.Errorf("wrong unscheduled pods")
	}
	for _, p := range s.Pods {
		if !slices.Equal(s.ReplicasOf(p.Workload), podsWhere(s, func(other *cluster.Pod) bool { return other.Workload == p.Workload })) {
			return fmt.Errorf("wrong replicas of %s", p.Workload)
		}
	}
	for _, n := range s.Nodes {
		var used cluster.Resources
		for _, p := range podsWhere(s, func(p *cluster.Pod) bool { return p.Node == n.Name && !p.Finished() }) {
			used.Add(p.Requests, 1)
		}
		if !slices.Equal(n.Pods, podsWhere(s, func(p *cluster.Pod) bool { return p.Node == n.Name })) ||
			used.MilliCPU != n.Used.MilliCPU || used.Pods != n.Used.Pods || used.Extended["example.com/gpu"] != n.Used.Extended["example.com/gpu"] {
			return fmt.Errorf("wrong load on %s: uses %v, want %v", n.Name, n.Used, used)
		}
	}
	selects := func(b *cluster.PDB, p *cluster.Pod) bool {
		return b.Namespace == p.Namespace && b.Selector.Matches(p.Labels())
	}
	pdbs := slices.SortedFunc(maps.Values(s.PDBs), func(a, b *cluster.PDB) int { return a.Compare(b.Key) })
	for _, b := range pdbs {
		if !slices.Equal(slices.SortedFunc(b.Pods(), byKey), podsWhere(s, func(p *cluster.Pod) bool { return selects(b, p) })) {
			return fmt.Errorf("wrong pods for budget %s, which selects %q", b.Key, b.Selector)
		}
	}
	for _, p := range s.Pods {
		if !slices.Equal(p.PDBs(), slices.DeleteFunc(slices.Clone(pdbs), func(b *cluster.PDB) bool { return !selects(b, p) })) {
			return fmt.Errorf("wrong budgets for pod %s", p.Key)
		}
	}
	var matched []*cluster.Pod
	for g := range s.Matching("x", selector) {
		matched = append(matched, g.Pods...)
	}
	slices.SortFunc(matched, byKey)
	if !slices.Equal(matched, podsWhere(s, func(p *cluster.Pod) bool { return p.Namespace == "x" && selector.Matches(p.Labels()) })) {
		return fmt.Errorf("wrong pods for the selector %q", selector)
	}
	return nil
}

func TestIndexesAgreeWithBruteForce(t *testing.T) {
	for seed := range uint64(100) {
		r, s := rand.New(rand.NewPCG(seed, 0)), cluster.New("")
		for step := range 100 {
			change(r, s)
			selector, err := metav1.LabelSelectorAsSelector(randomSelector(r))
			if err == nil {
				err = checkIndexes(s, selector)
			}
			if err != nil {
				t.Fatalf("seed %d, step %d: %v", seed, step, err)
			}
		}
	}
}

func describe(s *cluster.Snapshot) string {
	var lines []string
	for _, n := range s.Nodes {
		lines = append(lines, fmt.Sprint(n.Name, n.Used.MilliCPU, n.Used.Extended["example.com/gpu"], len(n.Pods)))
	}
	for _, p := range s.Pods {
		lines = append(lines, fmt.Sprint(p.Key, p.Node, p.Labels(), len(p.PDBs()), len(p.Group.Pods), len(s.ReplicasOf(p.Workload))))
	}
	for _, b := range s.PDBs {
		lines = append(lines, fmt.Sprint(b.Key, b.Selector, len(b.Groups)))
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

func TestCloneIsEqualAndIndependent(t *testing.T) {
	for seed := range uint64(100) {
		r, s := rand.New(rand.NewPCG(seed, 0)), cluster.New("")
		for range 50 {
			change(r, s)
		}
		clone, before := s.Clone(), describe(s)
		if got := describe(clone); got != before {
			t.Fatalf("seed %d: the clone is\n%s\nwant\n%s", seed, got, before)
		}
		for range 50 {
			change(r, clone)
		}
		if got := describe(s); got != before {
			t.Fatalf("seed %d: changing the clone made the original\n%s\nwant\n%s", seed, got, before)
		}
		if err := checkIndexes(clone, labels.Everything()); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
	}
}
