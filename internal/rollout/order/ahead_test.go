package order

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	ft "github.com/nodemolt/nodemolt/internal/cluster/clustertest"
	"github.com/nodemolt/nodemolt/internal/rollout/node"
)

// Node a is done, b uses up maxUnavailable, and c, d and e each have a replica under a PDB of one.
func TestMovesAheadOnlyWhenItIsSafeAndHelps(t *testing.T) {
	for name, c := range map[string]struct {
		pod    func(*corev1.Pod)
		change func(*scene)
		moves  bool
	}{
		"a slow pod with a tight budget": {moves: true},
		"turned off":                     {change: func(s *scene) { s.rollout.Spec.Strategy.MoveAhead = new(false) }},
		"before the canary has passed":   {change: func(s *scene) { s.rollout.Spec.Strategy.Canary = nil }},
		"while paused":                   {change: func(s *scene) { s.rollout.Spec.Suspend = true }},
		"once cancelled":                 {change: func(s *scene) { s.rollout.Status.Outcome = &v1alpha1.Outcome{} }},
		"with no finished node":          {change: func(s *scene) { s.enter("a", v1alpha1.NodePending) }},
		"with no room on it":             {pod: ft.Requesting("cpu", "2"), change: func(s *scene) { s.snapshot.Set(ft.Pod("x", "0", "a", ft.Requesting("cpu", "7"))) }},
		"when the budget is spent":       {change: func(s *scene) { s.snapshot.Set(ft.PDB("db", 3, "0")) }},
		"when a node in flight needs it": {change: func(s *scene) { s.enter("c", v1alpha1.NodeDraining) }},
		"from deferred nodes": {change: func(s *scene) {
			wait := node.Wait{Reason: v1alpha1.ReasonPreflight}
			s.Deferred = map[string]node.Wait{"c": wait, "d": wait, "e": wait}
		}},
		"a quick pod":                    {pod: ft.StartedIn(5 * time.Second)},
		"a pod younger than the rollout": {pod: func(p *corev1.Pod) { p.CreationTimestamp = metav1.NewTime(ft.Now().Add(-time.Minute)) }},
		"a pod that must finish":         {pod: mustFinish},
		"a Job's pod":                    {pod: ft.OwnedBy("Job")},
		"a bare pod":                     {pod: func(p *corev1.Pod) { p.OwnerReferences = nil }},
		"a pod that cannot be steered": {pod: func(p *corev1.Pod) {
			p.Spec.Tolerations = []corev1.Toleration{{Key: v1alpha1.PendingTaint, Operator: "Exists"}}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			if c.pod == nil {
				c.pod = func(*corev1.Pod) {}
			}
			s := newScene(nodesAnd("a b c d e", replicas("db", "c d e", c.pod)), 1)
			s.enter("a", v1alpha1.NodeDone)
			s.enter("b", v1alpha1.NodeRebooting)
			if c.change != nil {
				c.change(s)
			}
			if ahead := s.next().Ahead; len(ahead) > 1 || (len(ahead) == 1) != c.moves {
				t.Errorf("%d pods move ahead", len(ahead))
			}
		})
	}
}
