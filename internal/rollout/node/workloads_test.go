package node

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	ft "github.com/nodemolt/nodemolt/internal/cluster/clustertest"
	"github.com/nodemolt/nodemolt/internal/rollout/action"
)

// moved returns a stage whose first node, a canary, has evicted one of web's two pods and is back.
func moved(t *testing.T) *stage {
	s := newStage(ft.Deployment("web", 2), ft.Pod("web", "0", first), ft.Pod("web", "1", second))
	s.Spec.Strategy.Canary = new(int32(1))
	s.draining(0)
	s.member().Record.Canary = true
	s.Cluster.Remove(cluster.Pods, cluster.Key{Namespace: ft.Namespace, Name: "web-0"})
	s.set()
	s.after(0)
	s.boots()
	s.after(0)
	s.want(t, v1alpha1.NodeDone)
	return s
}

func TestAReplacementThatDoesNotComeStopsTheRollout(t *testing.T) {
	type objects = []runtime.Object
	for name, c := range map[string]struct {
		objects objects
		timeout v1alpha1.Duration
		want    string
	}{
		"never created":      {want: "Deployment shop/web has not replaced"},
		"never Ready":        {objects: objects{ft.Pod("web", "2", third, ft.Aged(0), ft.Unready)}, want: "describe pod web-2"},
		"never scheduled":    {objects: objects{ft.Pod("web", "2", "", ft.Aged(0))}, want: "describe pod web-2"},
		"Ready":              {objects: objects{ft.Pod("web", "2", third, ft.Aged(0))}},
		"no longer wanted":   {objects: objects{ft.Deployment("web", 1)}},
		"opted out":          {objects: objects{ft.Pod("web", "1", second, ft.Annotated(v1alpha1.MaxUnavailableAnnotation, "100%"))}},
		"with no time limit": {timeout: "0"},
	} {
		s := moved(t)
		s.Spec.Health.WorkloadTimeout = c.timeout
		s.set(c.objects...)
		if early := s.UnreadyWorkload(s.now.Add(v1alpha1.DefaultWorkloadTimeout - time.Second)); early != (Wait{}) {
			t.Errorf("%s: stops before the timeout: %s", name, early.Message)
		}
		got := s.UnreadyWorkload(s.now.Add(v1alpha1.DefaultWorkloadTimeout)).Message
		if !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
		if awaited := s.AwaitedWorkloads() != (Wait{}); awaited != (c.want != "") {
			t.Errorf("%s: success waits for it: %v", name, awaited)
		}
	}
}

func TestTheSoakWatchesTheCanarysMovedWorkloads(t *testing.T) {
	s := moved(t)
	s.set(ft.Pod("web", "2", third, ft.Aged(0), ft.Unready))
	late := s.now.Add(2 * time.Hour)
	if passed, failure := s.Soaked(late); passed || failure != "" || !strings.Contains(s.CanaryWait().Message, "web-2") {
		t.Fatalf("with a replacement not Ready: passed %v, failure %q, wait %+v", passed, failure, s.CanaryWait())
	}
	s.set(ft.Pod("web", "2", third, ft.Aged(0), func(p *corev1.Pod) { p.Status.Conditions[0].LastTransitionTime = metav1.NewTime(late) }))
	for after, want := range map[time.Duration]bool{v1alpha1.DefaultSoak - time.Second: false, v1alpha1.DefaultSoak: true} {
		if passed, failure := s.Soaked(late.Add(after)); passed != want || failure != "" {
			t.Errorf("%s after it turned Ready: passed %v, failure %q", after, passed, failure)
		}
	}
}

func TestNothingIsDestroyedWithoutConsent(t *testing.T) {
	type spec = v1alpha1.NodeRolloutSpec
	bare, data := ft.Pod("shell", "0", first, ft.Bare), ft.Pod("db", "0", first, ft.OnHostPath("/mnt/data", false))
	for name, c := range map[string]struct {
		pod  *corev1.Pod
		spec spec
		held bool
	}{
		"a bare pod":               {pod: bare, held: true},
		"with pre-flight skipped":  {pod: bare, spec: spec{Preflight: v1alpha1.PreflightSettings{Skip: true}}, held: true},
		"with its check a warning": {pod: bare, spec: spec{Preflight: v1alpha1.PreflightSettings{Checks: map[string]v1alpha1.CheckMode{BarePodCheck: v1alpha1.CheckWarn}}}},
		"safe to evict":            {pod: ft.Pod("shell", "0", first, ft.Bare, ft.Annotated(cluster.SafeToEvict, "true"))},
		"host data, restarted":     {pod: data, spec: spec{Action: v1alpha1.ActionRestart}},
		"replaced":                 {pod: data, spec: spec{Action: v1alpha1.ActionReplace}, held: true},
		"with consent":             {pod: data, spec: spec{Action: v1alpha1.ActionReplace, AllowDataLoss: true}},
	} {
		s := newStage(c.pod)
		s.Spec = c.spec
		s.Action = action.Of(s.NodeRollout)
		if wait := s.DataLossWait(s.member(), s.member().Node.Pods[0], s.now); (wait != Wait{}) != c.held {
			t.Errorf("%s: got %+v", name, wait)
		}
	}
}

func TestADrainNamesThePodsThatLandedAgain(t *testing.T) {
	s := newStage(ft.Pod("scanner", "0", first, ft.OwnedBy("Scanner")), ft.Pod("logs", "0", first, ft.OwnedBy("DaemonSet")))
	s.Spec.Action = v1alpha1.ActionDrain
	s.Action = action.Of(s.NodeRollout)
	want := "; a cordon does not keep away pod shop/scanner-0, which has landed on " + first + " again"
	if got := s.finished().Message; !strings.HasSuffix(got, want) {
		t.Errorf("the outcome is %q, want it to end with %q", got, want)
	}
}
