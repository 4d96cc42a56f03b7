package load

import (
	"cmp"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/cluster/load/manifest"
)

const kedaDefaultMaxReplicas = 100

// addScaledObject stands in for the HorizontalPodAutoscaler that KEDA makes, which a dump may lack.
// One that cannot be read is passed over, since it bears only on the wording of a fix.
func (d *dump) addScaledObject(o manifest.Object) {
	var scaled struct {
		Spec struct {
			Target autoscalingv2.CrossVersionObjectReference `json:"scaleTargetRef"`
			Min    int32                                     `json:"minReplicaCount"`
			Max    int32                                     `json:"maxReplicaCount"`
		} `json:"spec"`
	}
	if o.Decode(&scaled) != nil {
		return
	}
	spec := scaled.Spec
	spec.Target.Kind = cmp.Or(spec.Target.Kind, string(cluster.Deployments))
	d.Cluster.Set(&autoscalingv2.HorizontalPodAutoscaler{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: o.Namespace, Name: "keda-hpa-" + o.Name,
			OwnerReferences: []metav1.OwnerReference{{Kind: o.Kind, Name: o.Name, Controller: new(true)}},
		},
		Spec: autoscalingv2.HorizontalPodAutoscalerSpec{ScaleTargetRef: spec.Target, MinReplicas: &spec.Min, MaxReplicas: cmp.Or(spec.Max, kedaDefaultMaxReplicas)},
	})
}
