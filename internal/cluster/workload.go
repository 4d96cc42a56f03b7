package cluster

import (
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
)

// Owner names an object of any kind.
type Owner struct {
	Kind string
	Key
}

func (o Owner) String() string { return o.Kind + " " + o.Key.String() }

// Workload is a Deployment, ReplicaSet, StatefulSet or DaemonSet.
type Workload struct {
	Replicas int
	// Owner is the workload's own controller, if it has one.
	Owner Owner
	// MaxUnavailable is the text of our annotation.
	MaxUnavailable string
	// RollingUnavailable is the maxUnavailable of a Deployment's rolling update, and empty for any other.
	RollingUnavailable string
}

// ReplicasOf returns a workload's pods by key, those that have finished or are terminating too. See [Traits.Replica].
func (s *Snapshot) ReplicasOf(workload Owner) []*Pod { return s.replicas[workload] }

func (s *Snapshot) addReplica(p *Pod) {
	if p.Replica() {
		s.replicas[p.Workload] = insertPod(s.replicas[p.Workload], p)
	}
}

func (s *Snapshot) removeReplica(p *Pod) {
	if !p.Replica() {
		return
	}
	if left := deletePod(s.replicas[p.Workload], p); len(left) > 0 {
		s.replicas[p.Workload] = left
	} else {
		delete(s.replicas, p.Workload)
	}
}

func ownerOf(o *metav1.ObjectMeta) Owner {
	if ref := metav1.GetControllerOfNoCopy(o); ref != nil {
		return Owner{ref.Kind, Key{o.Namespace, ref.Name}}
	}
	return Owner{}
}

func (s *Snapshot) setWorkload(kind Kind, o *metav1.ObjectMeta, replicas *int32, rollingUnavailable string) {
	w := Workload{Replicas: 1, Owner: ownerOf(o), MaxUnavailable: o.Annotations[v1alpha1.MaxUnavailableAnnotation], RollingUnavailable: rollingUnavailable}
	if replicas != nil {
		w.Replicas = int(*replicas)
	}
	s.Workloads[Owner{string(kind), Key{o.Namespace, o.Name}}] = w
}

func rollingUnavailable(strategy *appsv1.DeploymentStrategy) string {
	switch {
	case strategy.Type == appsv1.RecreateDeploymentStrategyType:
		return ""
	case strategy.RollingUpdate == nil || strategy.RollingUpdate.MaxUnavailable == nil:
		// The API server's default, which a file may lack.
		return "25%"
	}
	return strategy.RollingUpdate.MaxUnavailable.String()
}

// workloadMeta keeps what setWorkload reads.
func workloadMeta(o *metav1.ObjectMeta) metav1.ObjectMeta {
	t := owned(o)
	t.Annotations = only(o.Annotations, func(key string) bool { return key == v1alpha1.MaxUnavailableAnnotation })
	return t
}
