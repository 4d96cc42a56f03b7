package clustertest

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Labeled gives a node a label.
func Labeled(key, value string) func(*corev1.Node) {
	return func(n *corev1.Node) { n.Labels[key] = value }
}

// ControlPlane labels a node as kubeadm does.
func ControlPlane(n *corev1.Node) { n.Labels["node-role.kubernetes.io/control-plane"] = "" }

// Deallocated stops a node's machine, and taints the node as the cloud's controller would.
func Deallocated(n *corev1.Node) {
	n.Status.Conditions[0].Status = corev1.ConditionUnknown
	n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: "node.cloudprovider.kubernetes.io/shutdown", Effect: corev1.TaintEffectNoSchedule})
}

// StaticPod returns the Ready mirror pod app-node, after the changes.
func StaticPod(app, node string, changes ...func(*corev1.Pod)) *corev1.Pod {
	return changed(changes, Pod(app, node, node, func(p *corev1.Pod) {
		p.Labels, p.Annotations = map[string]string{"component": app}, map[string]string{corev1.MirrorPodAnnotationKey: "hash"}
		p.OwnerReferences = ownedBy("Node", node)
	}))
}

// LocalService returns a LoadBalancer Service for an app, with externalTrafficPolicy Local.
func LocalService(app string) *corev1.Service {
	return &corev1.Service{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Service"}, ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: app},
		Spec: corev1.ServiceSpec{
			Type: corev1.ServiceTypeLoadBalancer, ExternalTrafficPolicy: corev1.ServiceExternalTrafficPolicyLocal, Selector: map[string]string{"app": app},
		},
	}
}
