package drain

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	ft "github.com/nodemolt/nodemolt/internal/cluster/clustertest"
)

func TestProtectedPodsAreWaitedFor(t *testing.T) {
	type changes = []func(*corev1.Pod)
	runner, daemon := ft.OwnedBy("EphemeralRunner"), ft.OwnedBy("DaemonSet")
	unsafe, ours := ft.Annotated(cluster.SafeToEvict, "false"), ft.Annotated(v1alpha1.DoNotDisruptAnnotation, "true")
	karpenter := func(value string) func(*corev1.Pod) { return ft.Annotated(cluster.KarpenterDoNotDisrupt, value) }
	anHourOld := func(p *corev1.Pod) { p.Status.StartTime = new(ago(time.Hour)) }
	for name, c := range map[string]struct {
		pod  changes
		want Role
	}{
		"a runner that is not safe to evict": {changes{runner, ft.RunOnce, unsafe}, MustFinish},
		"an unprotected one":                 {changes{runner, ft.RunOnce}, Evict},
		"one that has finished":              {changes{runner, ft.RunOnce, unsafe, succeeded}, Stays},
		"a bare pod not safe to evict":       {changes{ft.Bare, unsafe}, MustFinish},
		"a replica not safe to evict":        {changes{unsafe}, Evict},
		"Karpenter's annotation":             {changes{karpenter("true")}, MustFinish},
		"within its duration":                {changes{karpenter("2h"), anHourOld}, MustFinish},
		"past it":                            {changes{karpenter("30m"), anHourOld}, Evict},
		"before the pod has started":         {changes{karpenter("30m")}, MustFinish},
		"overruled by ours":                  {changes{karpenter("true"), ft.Annotated(v1alpha1.DoNotDisruptAnnotation, "false")}, Evict},
		"a DaemonSet's pod, annotated":       {changes{daemon, ours}, MustFinish},
		"a DaemonSet's pod that is not":      {changes{daemon, unsafe}, Stays},
	} {
		s := ft.Snapshot(ft.Node("n"), ft.Pod("work", "0", "n", c.pod...))
		if got := (&Rules{Now: ft.Now()}).Role(s.Nodes["n"].Pods[0]); got != c.want {
			t.Errorf("%s: got role %d, want %d", name, got, c.want)
		}
	}
}
