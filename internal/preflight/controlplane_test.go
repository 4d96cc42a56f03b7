package preflight

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	ft "github.com/nodemolt/nodemolt/internal/cluster/clustertest"
)

func TestControlPlane(t *testing.T) {
	three := scene{ft.Node("a", ft.ControlPlane), ft.Node("b", ft.ControlPlane), ft.Node("z", ft.ControlPlane, inOtherPool)}
	sickOutside := three.and(ft.StaticPod("etcd", "z", ft.Unready))
	replace := func(f *Facts) { f.Spec.Action = v1alpha1.ActionReplace }
	const pace = "Info Node a [a b]|one at a time"
	runClusterCases(t, "control-plane", []clusterCase{
		{name: "is not among the targets", scene: scene{ft.Node("z", ft.ControlPlane, ft.NotReady, inOtherPool)}},
		{name: "is healthy", scene: three, want: []string{pace}},
		{name: "has one node", scene: three[:1], want: []string{"Warn Node a [a]|its API is down"}},
		{name: "has a sick target", scene: three.and(ft.Node("b", ft.ControlPlane, ft.NotReady)), want: []string{"Warn Node b|is not Ready", pace}},
		{name: "is sick elsewhere", scene: sickOutside, want: []string{"Block Node z [a b]|etcd-z", pace}},
		{
			name: "is sick, with consent", scene: sickOutside, want: []string{"Warn Node z|lose its quorum", pace},
			facts: given(func(f *Facts) { f.Spec.Strategy.IgnoreControlPlaneHealth = true }),
		},
		{name: "is replaced", scene: three, facts: given(replace), want: []string{"Block Node a [a]|etcd|allowDataLoss", "Block Node b [b]", pace}},
		{
			name: "is replaced with consent", scene: three, want: []string{"Warn Node a [a]|members", "Warn Node b [b]", pace},
			facts: given(replace, func(f *Facts) { f.Spec.AllowDataLoss = true }),
		},
	})
}

func TestLocalTraffic(t *testing.T) {
	web := scene{ft.LocalService("web"), ft.Pod("web", "0", "a")}
	runClusterCases(t, "local-traffic", []clusterCase{
		{name: "reaches one target", scene: web.and(ft.Pod("web", "1", "b", ft.Unready)), want: []string{"Warn Service web [a]|stays in load balancers"}},
		{name: "reaches two", scene: web.and(ft.Pod("web", "1", "b"))},
		{name: "reaches no target", scene: web.and(ft.Pod("web", "0", "z"))},
	})
}

func TestExcludedAndQuarantinedNodes(t *testing.T) {
	virtual := ft.Node("aci", ft.Labeled("type", "virtual-kubelet"), func(n *corev1.Node) { n.Status.NodeInfo.KubeletVersion = "v1.19.1-vk" })
	failed := ft.Node("a", ft.Cordoned, func(n *corev1.Node) { n.Annotations = map[string]string{v1alpha1.FailedAnnotation: "then"} })
	runClusterCases(t, "node-health", []clusterCase{
		{name: "are left out", scene: scene{virtual, ft.Node("off", ft.Deallocated)}, want: []string{"Info Node|1 virtual node (aci) and 1 deallocated machine (off)"}},
		{name: "has failed", scene: scene{failed}, want: []string{"Warn Node a|failed after a reboot|kubectl uncordon a"}},
	})
	report := Run(clusterCase{scene: scene{virtual}, facts: given(func(f *Facts) { f.APIs.Target = 35 })}.build(t))
	if slices.ContainsFunc(report.Findings, func(f Finding) bool { return f.Check == "version-skew" }) {
		t.Errorf("the virtual node's version counts: %+v", report.Findings)
	}
}
