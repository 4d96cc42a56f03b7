package watch

import (
	"context"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	ft "github.com/nodemolt/nodemolt/internal/cluster/clustertest"
)

func newPod() runtime.Object { return &corev1.Pod{} }

func TestPackingLosesNothingThatTrimmingKeeps(t *testing.T) {
	// Empty fields carry meaning here: a probe that exists, and a selector that takes everything.
	pod := ft.Pod("web", "1", "a", ft.Avoiding("web", corev1.LabelHostname), ft.Requesting(corev1.ResourceCPU, "250m"), func(p *corev1.Pod) {
		p.TypeMeta, p.ResourceVersion = metav1.TypeMeta{}, "7"
		p.Spec.Containers[0].ReadinessProbe = &corev1.Probe{PeriodSeconds: 3}
		p.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution[0].NamespaceSelector = &metav1.LabelSelector{}
		p.Spec.Volumes = []corev1.Volume{{Name: "scratch", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
	})
	once, _ := pack(pod, newPod)
	twice, err := pack(once, newPod)
	if _, ok := twice.(*packed); !ok || err != nil || twice.GetResourceVersion() != "7" {
		t.Fatalf("got %#v, %v", twice, err)
	}
	if got, want := unpack(twice), trim(pod); !equality.Semantic.DeepEqual(got, want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
	own := &v1alpha1.NodeState{}
	if got, err := pack(own, nil); got != own || unpack(got) != own || err != nil {
		t.Errorf("a kind with no protobuf form became %#v, %v", got, err)
	}
}

func TestEveryPageOfAListIsPacked(t *testing.T) {
	pages := map[string]*corev1.PodList{
		"":     {ListMeta: metav1.ListMeta{ResourceVersion: "9", Continue: "more"}, Items: []corev1.Pod{*ft.Pod("web", "1", "a"), *ft.Pod("web", "2", "a")}},
		"more": {ListMeta: metav1.ListMeta{ResourceVersion: "9"}, Items: []corev1.Pod{*ft.Pod("web", "3", "b")}},
	}
	serve := func(_ context.Context, o metav1.ListOptions) (runtime.Object, error) { return pages[o.Continue], nil }
	list, _, err := pager.New(pager.ListPageFunc(packPages(serve, newPod))).ListWithAlloc(t.Context(), metav1.ListOptions{})
	if err != nil {
		t.Fatal(err)
	}
	items, _ := meta.ExtractListWithAlloc(list)
	got, _ := meta.NewAccessor().ResourceVersion(list)
	for _, item := range items {
		got += " " + item.(*packed).Name + "@" + unpack(item.(client.Object)).(*corev1.Pod).Spec.NodeName
	}
	if want := "9 web-1@a web-2@a web-3@b"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
