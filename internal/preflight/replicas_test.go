package preflight

import (
	"testing"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster/clustertest"
)

func TestReplicasCountOnlyOnceTheyAreReady(t *testing.T) {
	holds := func(f *Facts) {
		f.Spec.Preflight.Checks = map[string]v1alpha1.CheckMode{"single-replica": v1alpha1.CheckBlock}
	}
	second := func(node string, changes ...func(*corev1.Pod)) scene {
		return deployed("web", "az").and(clustertest.Pod("web", "1", node, changes...))
	}
	const held = "Block Deployment web [a]|only 1 of its 2 replicas Ready"
	runClusterCases(t, "single-replica", []clusterCase{
		{"with the second not yet created", deployed("web", "az")[:3], given(holds), finds(held)},
		{"with the second not yet scheduled", second(""), given(holds), finds(held)},
		{"with the second starting", second("b", notReady), given(holds), finds(held)},
		{"with the second leaving", second("z", dueAgo(time.Second)), given(holds), finds(held)},
		{"with the second Ready", second("z"), given(holds), nil},
		{"with the Ready one off the targets", deployed("web", "az").and(clustertest.Pod("web", "0", "a", notReady)), given(holds), nil},
		{"blocked under way", second(""), given(holds, underWay), finds(held)},
		{"short under way", second(""), given(underWay), nil},
	})
	runClusterCases(t, "colocated-replicas", []clusterCase{
		{"with a peer that is not Ready", deployed("web", "aaz").and(clustertest.Pod("web", "2", "z", notReady)), nil, finds("Warn Deployment web [a]|all 2 Ready")},
	})
}

func TestAFixOutlastsTheAutoscaler(t *testing.T) {
	scaled := func(target string, least, most int32, ownerKind string) scene {
		hpa := &autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: inShop("auto"), Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{Kind: "Deployment", Name: target}, MinReplicas: &least, MaxReplicas: most,
		}}
		if ownerKind != "" {
			hpa.OwnerReferences = []metav1.OwnerReference{{Kind: ownerKind, Name: "boss", Controller: new(true)}}
		}
		return deployed("web", "a").and(pdbOver("web", "min 1"), hpa)
	}
	for _, check := range []string{"single-replica", "disruption-budget"} {
		runClusterCases(t, check, []clusterCase{
			{"under an HPA", scaled("web", 1, 5, ""), nil, finds(`|patch horizontalpodautoscaler auto|"minReplicas":2,"maxReplicas":5`)},
			{"under an HPA that allows one", scaled("web", 1, 1, ""), nil, finds(`|"minReplicas":2,"maxReplicas":2`)},
			{"under an HPA that is behind", scaled("web", 3, 5, ""), nil, finds("|describe horizontalpodautoscaler auto")},
			{"under KEDA", scaled("web", 1, 5, "ScaledObject"), nil, finds(`|patch scaledobject boss|"minReplicaCount":2`)},
			{"under an operator's HPA", scaled("web", 1, 5, "Gateway"), nil, finds("|through Gateway shop/boss")},
			{"beside another's HPA", scaled("api", 1, 5, ""), nil, finds("|scale deployment web")},
		})
	}
}
