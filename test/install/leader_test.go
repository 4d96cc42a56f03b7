package install

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster/load"
	"github.com/nodemolt/nodemolt/internal/sandbox"
	"github.com/nodemolt/nodemolt/internal/sandbox/sandboxtest"
)

func TestPlanPutsTheLeadersNodeLast(t *testing.T) {
	t.Parallel()
	env := sandboxtest.Dedicated(t, sandbox.Options{NoReferee: true})
	env.AddNodes(3)
	run(t, env, "install", 0)
	awaitReplicas(t, env, 2)
	env.StopController()
	var pods corev1.PodList
	env.Must(env.Client.List(t.Context(), &pods, client.MatchingLabels{"app.kubernetes.io/component": "controller"}))
	if len(pods.Items) != 2 || pods.Items[0].Spec.NodeName == pods.Items[1].Spec.NodeName {
		t.Fatalf("want two controllers on two nodes, got %v", pods.Items)
	}
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: v1alpha1.SystemNamespace, Name: v1alpha1.LeaderLease}}
	for _, leader := range pods.Items {
		env.Edit(lease, func() { lease.Spec.HolderIdentity = new(leader.Name + "_0b7c2f6e") })
		capture := filepath.Join(t.TempDir(), "capture.json")
		env.Must(os.WriteFile(capture, []byte(run(t, env, "capture", 0)), 0o600))
		for _, source := range []string{"", " --from " + capture} {
			plan, first := run(t, env, "plan --max-unavailable 1 --pool "+env.Pool+source, 0), 0
			for i := range 3 {
				first = max(first, strings.Index(plan, env.NodeName(i)))
			}
			if !strings.HasPrefix(plan[first:], leader.Spec.NodeName) {
				t.Errorf("plan%s does not end with %s:\n%s", source, leader.Spec.NodeName, plan)
			}
		}
		dump, err := env.ControlPlane.Kubectl(t.Context(), "get", "-A", "-o", "json", "nodes,pods,leases").Output()
		env.Must(err)
		cluster, err := load.Dump("-", strings.NewReader(string(dump)), load.Options{})
		if env.Must(err); cluster.ControllerNode() != leader.Spec.NodeName {
			t.Errorf("kubectl's dump has the leader on %q, want %s", cluster.ControllerNode(), leader.Spec.NodeName)
		}
	}
}
