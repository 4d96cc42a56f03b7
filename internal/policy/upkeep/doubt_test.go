package upkeep

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/rollout/node"
)

func TestANewNodeWithNoLimitWaitsThoughEachRequestExpires(t *testing.T) {
	p, now := policyOf("Working", v1alpha1.ChannelSecurityPatch), time.Unix(1e9, 0)
	p.Spec.NewNodes.Timeout = "0"
	s := cluster.New("")
	s.PutNode(cluster.Node{Name: "a", Taints: []corev1.Taint{{Key: v1alpha1.StartupTaint}}})
	g := &newNode{Input: Input{Cluster: s, Now: now}, node: s.Nodes["a"], policy: &p, state: &v1alpha1.NodeState{Status: v1alpha1.NodeStateStatus{RebootRequired: true}}}
	g.state, g.Now = g.installed().Next, now.Add(1000*time.Hour)
	step, due := g.awaitBoot()
	if !due || step.Next.Spec.NewNode.Phase != v1alpha1.NodeRebooting || !step.Next.Spec.Reboot.Expires.Time.Equal(g.Now.Add(node.LongestRequest)) {
		t.Errorf("got %+v", step.Next)
	}
}

func TestAPolicyThatIsNotValidPatchesNoNewNode(t *testing.T) {
	valid, invalid, unreadable := policyOf("Working"), policyOf("InvalidSpec"), policyOf("Working")
	unreadable.Unreadable = "spec.historyLimit"
	if s := cluster.New(""); paused(s, &valid) || !paused(s, &invalid) || !paused(s, &unreadable) {
		t.Error("only the valid policy may act")
	}
}
