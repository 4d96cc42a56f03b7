package cluster

import (
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
)

// Kind is a kind that a snapshot contains, spelled as in Kubernetes.
type Kind string

// The kinds.
const (
	Nodes              Kind = "Node"
	Pods               Kind = "Pod"
	PDBs               Kind = "PodDisruptionBudget"
	Deployments        Kind = "Deployment"
	ReplicaSets        Kind = "ReplicaSet"
	StatefulSets       Kind = "StatefulSet"
	DaemonSets         Kind = "DaemonSet"
	Namespaces         Kind = "Namespace"
	Services           Kind = "Service"
	Claims             Kind = "PersistentVolumeClaim"
	Volumes            Kind = "PersistentVolume"
	Attachments        Kind = "VolumeAttachment"
	ValidatingWebhooks Kind = "ValidatingWebhookConfiguration"
	MutatingWebhooks   Kind = "MutatingWebhookConfiguration"
	States             Kind = "NodeState"
	Rollouts           Kind = "NodeRollout"
)

// Resource says where the API serves a kind.
type Resource struct {
	Kind Kind
	schema.GroupVersionResource
	// New returns an empty object of the kind.
	New func() runtime.Object
}

// Kinds lists what a snapshot is made from.
func Kinds() []Resource {
	core, apps, admission := corev1.SchemeGroupVersion, appsv1.SchemeGroupVersion, admissionv1.SchemeGroupVersion
	return append([]Resource{
		resource[corev1.Node](Nodes, core, "nodes"),
		resource[corev1.Pod](Pods, core, "pods"),
		resource[policyv1.PodDisruptionBudget](PDBs, policyv1.SchemeGroupVersion, "poddisruptionbudgets"),
		resource[appsv1.Deployment](Deployments, apps, "deployments"),
		resource[appsv1.ReplicaSet](ReplicaSets, apps, "replicasets"),
		resource[appsv1.StatefulSet](StatefulSets, apps, "statefulsets"),
		resource[appsv1.DaemonSet](DaemonSets, apps, "daemonsets"),
		resource[corev1.Namespace](Namespaces, core, "namespaces"),
		resource[corev1.Service](Services, core, "services"),
		resource[corev1.PersistentVolumeClaim](Claims, core, "persistentvolumeclaims"),
		resource[corev1.PersistentVolume](Volumes, core, "persistentvolumes"),
		resource[storagev1.VolumeAttachment](Attachments, storagev1.SchemeGroupVersion, "volumeattachments"),
		resource[admissionv1.ValidatingWebhookConfiguration](ValidatingWebhooks, admission, "validatingwebhookconfigurations"),
		resource[admissionv1.MutatingWebhookConfiguration](MutatingWebhooks, admission, "mutatingwebhookconfigurations"),
		resource[v1alpha1.NodeState](States, v1alpha1.GroupVersion, "nodestates"),
		resource[v1alpha1.NodeRollout](Rollouts, v1alpha1.GroupVersion, "noderollouts"),
	}, RelatedKinds()...)
}

func resource[T any, P interface {
	*T
	runtime.Object
}](kind Kind, version schema.GroupVersion, plural string) Resource {
	return Resource{kind, version.WithResource(plural), func() runtime.Object { return P(new(T)) }}
}
