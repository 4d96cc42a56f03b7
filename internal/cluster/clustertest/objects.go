// Package clustertest builds Kubernetes objects and whole clusters for tests and benchmarks. It is
// pure: the same arguments give the same objects.
package clustertest

import (
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodemolt/nodemolt/internal/cluster"
)

// Where the objects are, unless a test changes them.
const (
	Namespace = "shop"
	Pool      = "workers"
	PoolLabel = "kubernetes.azure.com/agentpool"
)

// Now is a day after every object was created.
func Now() time.Time { return time.Date(2026, time.March, 2, 12, 0, 0, 0, time.UTC) }

func created() metav1.Time { return metav1.NewTime(Now().Add(-24 * time.Hour)) }

// Snapshot contains the objects.
func Snapshot(objects ...runtime.Object) *cluster.Snapshot {
	s := cluster.New("")
	for _, o := range objects {
		s.Set(o)
	}
	return s
}

// Node returns a Ready node of 8 CPUs and 32 GiB, after the changes.
func Node(name string, changes ...func(*corev1.Node)) *corev1.Node {
	size := corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse("8"), corev1.ResourceMemory: resource.MustParse("32Gi"), corev1.ResourcePods: resource.MustParse("110"),
	}
	return changed(changes, &corev1.Node{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Node"},
		ObjectMeta: metav1.ObjectMeta{
			Name: name, UID: types.UID("node-" + name), CreationTimestamp: created(),
			Labels: map[string]string{corev1.LabelHostname: name, corev1.LabelOSStable: "linux", PoolLabel: Pool},
		},
		Status: corev1.NodeStatus{
			Capacity: size, Allocatable: size, NodeInfo: corev1.NodeSystemInfo{BootID: "boot-" + name, KubeletVersion: "v1.34.3"},
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastTransitionTime: created(), LastHeartbeatTime: created()}},
		},
	})
}

// InZone puts a node in a zone.
func InZone(zone string) func(*corev1.Node) {
	return func(n *corev1.Node) { n.Labels[corev1.LabelTopologyZone] = zone }
}

// Cordoned cordons a node, and taints it as the node controller would.
func Cordoned(n *corev1.Node) {
	n.Spec.Unschedulable = true
	n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule})
}

// NotReady takes a node down.
func NotReady(n *corev1.Node) { n.Status.Conditions[0].Status = corev1.ConditionFalse }

// Pod returns the pod app-id of the Deployment app, labeled app=app, after the changes. It is Ready
// on its node after 5 s, or Pending if node is empty.
func Pod(app, id, node string, changes ...func(*corev1.Pod)) *corev1.Pod {
	p := &corev1.Pod{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{
			Namespace: Namespace, Name: app + "-" + id, UID: types.UID("pod-" + app + "-" + id), CreationTimestamp: created(),
			Labels: map[string]string{"app": app, "pod-template-hash": "1"}, OwnerReferences: ownedBy("ReplicaSet", app+"-1"),
		},
		Spec:   corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Name: "main", Image: "example.invalid/" + app}}},
		Status: corev1.PodStatus{Phase: corev1.PodPending},
	}
	if node != "" {
		StartedIn(5 * time.Second)(p)
	}
	return changed(changes, p)
}

func ownedBy(kind, name string) []metav1.OwnerReference {
	version := "apps/v1"
	if kind == "Job" {
		version = "batch/v1"
	}
	return []metav1.OwnerReference{{APIVersion: version, Kind: kind, Name: name, UID: types.UID(kind + "-" + name), Controller: new(true)}}
}

// OwnedBy gives a pod a controller of another kind, named as its app.
func OwnedBy(kind string) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		p.OwnerReferences = ownedBy(kind, p.Labels["app"])
		delete(p.Labels, "pod-template-hash")
	}
}

// Bare takes a pod's controller away.
func Bare(p *corev1.Pod) { p.OwnerReferences = nil }

// RunOnce makes a pod one that is never restarted.
func RunOnce(p *corev1.Pod) { p.Spec.RestartPolicy = corev1.RestartPolicyNever }

// Annotated gives a pod an annotation.
func Annotated(key, value string) func(*corev1.Pod) {
	return func(p *corev1.Pod) { metav1.SetMetaDataAnnotation(&p.ObjectMeta, key, value) }
}

// Unready makes a running pod one that is not Ready.
func Unready(p *corev1.Pod) { p.Status.Conditions[0].Status = corev1.ConditionFalse }

// Aged has a pod created, and scheduled if it is, that long before [Now].
func Aged(age time.Duration) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		p.CreationTimestamp = metav1.NewTime(Now().Add(-age))
		for i := range p.Status.Conditions {
			p.Status.Conditions[i].LastTransitionTime = p.CreationTimestamp
		}
	}
}

// OnHostPath has a pod's container mount a path of its node.
func OnHostPath(path string, readOnly bool) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		p.Spec.Volumes = append(p.Spec.Volumes, corev1.Volume{Name: "host", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: path}}})
		p.Spec.Containers[0].VolumeMounts = append(p.Spec.Containers[0].VolumeMounts, corev1.VolumeMount{Name: "host", MountPath: "/host", ReadOnly: readOnly})
	}
}

// StartedIn makes a pod Ready, that long after it was scheduled.
func StartedIn(d time.Duration) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		p.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{
			{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(created().Add(d))},
			{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: created()},
		}}
	}
}

// Requesting sets a request of a pod's container.
func Requesting(name corev1.ResourceName, amount string) func(*corev1.Pod) {
	quantity := resource.MustParse(amount)
	return func(p *corev1.Pod) {
		r := &p.Spec.Containers[0].Resources
		if r.Requests == nil {
			r.Requests = corev1.ResourceList{}
		}
		r.Requests[name] = quantity
	}
}

// Selector selects the pods of an app.
func Selector(app string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}
}

// Avoiding gives a pod required anti-affinity to an app.
func Avoiding(app, topologyKey string) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		if p.Spec.Affinity == nil {
			p.Spec.Affinity = &corev1.Affinity{}
		}
		p.Spec.Affinity.PodAntiAffinity = &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{LabelSelector: Selector(app), TopologyKey: topologyKey}},
		}
	}
}

// SpreadOver makes a pod's app keep a skew of at most 1.
func SpreadOver(topologyKey string) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		p.Spec.TopologySpreadConstraints = append(p.Spec.TopologySpreadConstraints, corev1.TopologySpreadConstraint{
			MaxSkew: 1, TopologyKey: topologyKey, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: Selector(p.Labels["app"]),
		})
	}
}

// Deployment returns an app's Deployment, with the default strategy.
func Deployment(app string, replicas int32) *appsv1.Deployment {
	return &appsv1.Deployment{
		TypeMeta:   metav1.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"},
		ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: app}, Spec: appsv1.DeploymentSpec{Replicas: &replicas},
	}
}

// PDB returns the PDB of an app whose replicas are all healthy. maxUnavailable is a number or a percentage.
func PDB(app string, replicas int, maxUnavailable string) *policyv1.PodDisruptionBudget {
	limit := intstr.Parse(maxUnavailable)
	allowed, err := intstr.GetScaledValueFromIntOrPercent(&limit, replicas, true)
	if err != nil {
		panic(err)
	}
	allowed = min(allowed, replicas)
	return &policyv1.PodDisruptionBudget{
		TypeMeta:   metav1.TypeMeta{APIVersion: "policy/v1", Kind: "PodDisruptionBudget"},
		ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: app, Generation: 1},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: Selector(app), MaxUnavailable: &limit},
		Status: policyv1.PodDisruptionBudgetStatus{
			ObservedGeneration: 1, ExpectedPods: int32(replicas), CurrentHealthy: int32(replicas),
			DesiredHealthy: int32(replicas - allowed), DisruptionsAllowed: int32(allowed),
		},
	}
}

func changed[T any](changes []func(*T), object *T) *T {
	for _, change := range changes {
		change(object)
	}
	return object
}
