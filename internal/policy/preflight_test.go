package policy

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster/clustertest"
	"github.com/nodemolt/nodemolt/internal/preflight"
)

func TestAnotherRolloutsEvictionsAreNoBlocker(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*v1alpha1.NodeRollout)
		blocks bool
	}{
		"at work":         {func(*v1alpha1.NodeRollout) {}, false},
		"not started":     {func(r *v1alpha1.NodeRollout) { r.Status.StartTime = nil }, true},
		"paused":          {func(r *v1alpha1.NodeRollout) { r.Spec.Suspend = true }, true},
		"in another pool": {func(r *v1alpha1.NodeRollout) { r.Spec.Pool = "other" }, true},
	} {
		w := newWorld(t, "pool: POOL")
		w.Cloud = nil
		pdb := clustertest.PDB("web", 2, "1")
		pdb.Status.CurrentHealthy, pdb.Status.DisruptionsAllowed = 1, 0
		w.Cluster.Set(pdb)
		w.Cluster.Set(clustertest.Pod("web", "old", "a"))
		w.Cluster.Set(clustertest.Pod("web", "new", "b", func(p *corev1.Pod) {
			p.CreationTimestamp, p.Status.Conditions = metav1.NewTime(w.Now), nil
		}))
		r := &v1alpha1.NodeRollout{ObjectMeta: metav1.ObjectMeta{Name: "manual", UID: "manual"}}
		r.Spec.Pool, r.Status.StartTime = clustertest.Pool, new(metav1.NewTime(w.Now))
		c.change(r)
		w.Cluster.Set(r)
		w.Now = w.Now.Add(w.step)

		findings := Inspect(w.Input, preflight.APIFacts{}, preflight.Autoscaler{}).Findings
		blocks := slices.ContainsFunc(findings, func(f preflight.Finding) bool {
			return f.Object.Kind == "PodDisruptionBudget" && f.Severity == v1alpha1.SeverityBlock
		})
		if blocks != c.blocks {
			t.Errorf("%s: blocks = %t: %+v", name, blocks, findings)
		}
	}
}
