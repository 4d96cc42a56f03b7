package preflight

import (
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster/clustertest"
)

func TestWebhooksOnNodes(t *testing.T) {
	type hook = admissionv1.ValidatingWebhook
	on := func(operation admissionv1.OperationType) scene {
		return hookOn("gate", "nodes", func(w *hook) { w.Rules[0].Operations[0] = operation })
	}
	selecting := func(key, value string) scene {
		return hookOn("gate", "nodes", func(w *hook) { w.ObjectSelector = &metav1.LabelSelector{MatchLabels: map[string]string{key: value}} })
	}
	pinned := func(p *corev1.Pod) { p.Spec.NodeSelector = map[string]string{corev1.LabelHostname: "a"} }
	const blocked = "Block ValidatingWebhookConfiguration policy [a b c]|no ready backend|"
	runClusterCases(t, "admission-webhook", []clusterCase{
		{"dead, on updates", on(admissionv1.Update), nil, finds(blocked + "cordon")},
		{"with a backend that is not Ready", on(admissionv1.Update).and(deployed("hook", "z", notReady)...), nil, finds(blocked)},
		{"alive", on(admissionv1.Update).and(deployed("hook", "z")...), nil, nil},
		{"dead, and failing open", hookOn("gate", "nodes", func(w *hook) { w.FailurePolicy = new(admissionv1.Ignore) }), nil, nil},
		{"dead, on everything in some namespaces", hookOn("gate", "*", func(w *hook) { w.NamespaceSelector = clustertest.Selector("guarded") }), nil, finds(blocked)},
		{"dead, on what has a namespace", hookOn("gate", "*", func(w *hook) { w.Rules[0].Scope = new(admissionv1.NamespacedScope) }), nil, nil},
		{"dead, on the status", hookOn("gate", "nodes/status"), nil, finds(blocked + "kubelet")},
		{"dead, on deletions, restarted", on(admissionv1.Delete), nil, nil},
		{"dead, on deletions, replaced", on(admissionv1.Delete), given(withAction(v1alpha1.ActionReplace)), finds(blocked + "deletion")},
		{"dead, on one target", selecting(corev1.LabelHostname, "b"), nil, finds("Block ValidatingWebhookConfiguration policy [b]")},
		{"dead, on other nodes", selecting(clustertest.PoolLabel, "other"), nil, nil},
		{"whose backend can move", on(admissionv1.Update).and(deployed("hook", "a")...), nil, finds("Warn")},
		{"whose backend cannot move", on(admissionv1.Update).and(deployed("hook", "a", pinned)...), nil, finds("Block|uncordon of the only node")},
	})
}
