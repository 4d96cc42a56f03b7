package forecast

import (
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	ft "github.com/nodemolt/nodemolt/internal/cluster/clustertest"
)

// restart takes every node, with no canary.
func restart(maxUnavailable string) *v1alpha1.NodeRollout {
	return &v1alpha1.NodeRollout{Spec: v1alpha1.NodeRolloutSpec{
		Action: v1alpha1.ActionRestart, Strategy: v1alpha1.Strategy{MaxUnavailable: new(intstr.Parse(maxUnavailable)), Canary: new(int32(0))},
	}}
}

func surging(action v1alpha1.Action, unavailable, surge int) *v1alpha1.NodeRollout {
	r := restart(fmt.Sprint(unavailable))
	r.Spec.Action, r.Spec.Strategy.MaxSurge = action, new(intstr.FromInt(surge))
	return r
}

func options() Options {
	return Options{Now: ft.Now(), RebootTime: time.Minute, StopTime: 5 * time.Second}
}

func mustRun(t *testing.T, s *cluster.Snapshot, r *v1alpha1.NodeRollout, opts Options) *Forecast {
	t.Helper()
	f, err := Run(s, r, opts)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func summary(f *Forecast) string {
	var parts []string
	for _, n := range f.Nodes {
		parts = append(parts, fmt.Sprintf("%s %s-%s", n.Name, n.Start, n.End))
	}
	for _, b := range f.Blocked {
		parts = append(parts, fmt.Sprintf("%s %s", b.Name, b.Reason))
	}
	return fmt.Sprintf("%s, %d evicted: %s", f.Duration, f.Evictions, strings.Join(parts, ", "))
}

// Each case has the nodes a and b. A reboot takes 1m, and a pod stops in 5s. A rollout ends with its last replacement.
func TestSmallClustersWorkedOutByHand(t *testing.T) {
	type objects = []runtime.Object
	type spec = v1alpha1.NodeRolloutSpec
	stateful, big := ft.OwnedBy("StatefulSet"), ft.Requesting("cpu", "5")
	zero := objects{ft.Pod("w", "0", "b"), ft.PDB("w", 1, "0")}
	full := objects{ft.Pod("w", "0", "a", big), ft.Pod("x", "0", "b", big)}
	for name, c := range map[string]struct {
		objects    objects
		change     func(*spec, *Options)
		want, note string
	}{
		"the empty node goes first": {objects: objects{ft.Pod("w", "0", "a")}, want: "2m5s, 1 evicted: b 0s-1m, a 1m-2m5s"},
		"a short grace period cuts the stop": {objects: objects{ft.Pod("w", "0", "a", func(p *corev1.Pod) { p.Spec.TerminationGracePeriodSeconds = new(int64(1)) })},
			want: "2m1s, 1 evicted: b 0s-1m, a 1m-2m1s"},
		"the canary soaks":                {change: func(s *spec, _ *Options) { s.Strategy.Canary = nil }, want: "3m, 0 evicted: a 0s-1m, b 2m-3m"},
		"the controller's node goes last": {change: func(_ *spec, o *Options) { o.ControllerNode = "a" }, want: "2m, 0 evicted: b 0s-1m, a 1m-2m"},
		"a budget lets one replica go per start and stop": {
			objects: objects{ft.Pod("w", "0", "b", stateful, ft.StartedIn(40*time.Second)), ft.Pod("w", "1", "b", stateful, ft.StartedIn(40*time.Second)), ft.PDB("w", 2, "1")},
			want:    "2m50s, 2 evicted: a 0s-1m, b 1m-2m50s"},
		"load balancers settle": {objects: objects{&corev1.Service{Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer}}}, want: "3m, 0 evicted: a 0s-1m30s, b 1m30s-3m"},
		"a zero budget":         {objects: zero, want: "1m, 0 evicted: a 0s-1m, b DisruptionBudget"},
		"force": {objects: zero, change: func(s *spec, _ *Options) { s.Drain.Force, s.Drain.Timeout = true, "100s" },
			want: "3m55s, 0 evicted: a 0s-1m, b 1m-3m55s", note: "Force deletes 1 pod"},
		"a pod that must finish": {objects: objects{ft.Pod("w", "0", "a", func(p *corev1.Pod) { p.Annotations = map[string]string{v1alpha1.DoNotDisruptAnnotation: "true"} })},
			want: "2m5s, 0 evicted: b 0s-1m, a 1m-2m5s", note: "1 pod must finish in place"},
		"pods that can only return": {objects: full, change: func(s *spec, _ *Options) { s.Strategy.MaxUnavailable = new(intstr.FromInt(2)) },
			want: "2m15s, 2 evicted: a 0s-1m5s, b 1m5s-2m10s"},
		"a drain with no room": {objects: full, change: func(s *spec, _ *Options) { s.Action, s.NodeNames = "Drain", []string{"a"} }, want: "0s, 0 evicted: a NoRoom"},
		"a drain that ignores placement": {objects: full, change: func(s *spec, _ *Options) {
			s.Action, s.NodeNames, s.Strategy.IgnorePlacement = "Drain", []string{"a"}, true
		},
			want: "5s, 1 evicted: a 0s-5s", note: "1 pod would be left with no node"},
		"a drain with an autoscaler": {objects: full, change: func(s *spec, o *Options) {
			s.Action, s.NodeNames, o.Headroom = "Drain", []string{"a"}, map[string]int{ft.Pool: 1}
		}, want: "1m5s, 1 evicted: a 0s-5s"},
		"a replacement with surge": {objects: full, change: func(s *spec, _ *Options) { *s = surging("Replace", 0, 1).Spec },
			want: "2m10s, 2 evicted: a 1m-1m5s, b 2m5s-2m10s"},
		"a restart with surge empties it again": {objects: full, change: func(s *spec, _ *Options) { *s = surging("Restart", 0, 1).Spec },
			want: "3m15s, 3 evicted: a 1m-2m5s, b 2m5s-3m10s"},
	} {
		t.Run(name, func(t *testing.T) {
			r, opts := restart("1"), options()
			if c.change != nil {
				c.change(&r.Spec, &opts)
			}
			f := mustRun(t, ft.Snapshot(append(objects{ft.Node("a"), ft.Node("b")}, c.objects...)...), r, opts)
			notes := strings.Join(f.Notes, " ")
			if got := summary(f); got != c.want || !strings.Contains(notes, c.note) || c.note == "" && notes != "" {
				t.Errorf("got  %s %s\nwant %s %s", got, notes, c.want, c.note)
			}
		})
	}
}

func TestTheSoakCountsFromWhenTheMovedPodsAreReady(t *testing.T) {
	r, slow := restart("1"), ft.StartedIn(100*time.Second)
	r.Spec.Strategy.Canary, r.Spec.Strategy.Soak = nil, "2s"
	f := mustRun(t, ft.Snapshot(ft.Node("a"), ft.Node("b"), ft.Pod("w", "0", "a", slow), ft.Pod("x", "0", "b", slow)), r, options())
	if got := summary(f); !strings.Contains(got, " 1m42s-") {
		t.Errorf("the second node should start at 1m42s: %s", got)
	}
}

func TestLimits(t *testing.T) {
	canary := restart("100%")
	canary.Spec.Strategy.Canary, canary.Spec.Strategy.Soak = nil, "1h"
	crowded := ft.Cluster{Nodes: 6, Apps: []ft.App{{Name: "w", Count: 6, Replicas: 1, MilliCPU: 5000}}}
	for _, c := range []struct {
		cluster ft.Cluster
		rollout *v1alpha1.NodeRollout
		want    string
	}{
		{ft.Web(0), restart("12"), "MaxUnavailable: 12 nodes at a time makes 5 waves of at least 1m5s"},
		{ft.Mixed(0), restart("20"), "moves 1 pod per 50s, so more than 15 nodes at a time gains nothing"},
		{ft.Web(0), canary, "Canary: the canary and its soak take 1h1m"},
		{crowded, restart("3"), "NoRoom: "},
	} {
		if limit := mustRun(t, c.cluster.Snapshot(), c.rollout, options()).Limit; !strings.Contains(fmt.Sprintf("%s: %s", limit.Reason, limit.Message), c.want) {
			t.Errorf("got %v, want %s", limit, c.want)
		}
	}
}

func TestIsRepeatableAndChangesNothing(t *testing.T) {
	s, r := ft.Mixed(1).Snapshot(), restart("12")
	first, second := mustRun(t, s, r, options()), mustRun(t, s, r, options())
	if !reflect.DeepEqual(first, second) {
		t.Errorf("two runs differ:\n%s\n%s", summary(first), summary(second))
	}
	fresh := ft.Mixed(1).Snapshot()
	for name, n := range s.Nodes {
		if was := fresh.Nodes[name]; n.BootID != was.BootID || len(n.Pods) != len(was.Pods) || len(n.Taints)+len(n.Annotations)+len(s.States) > 0 {
			t.Fatalf("node %s has changed", name)
		}
	}
	if !reflect.DeepEqual(r, restart("12")) {
		t.Errorf("the rollout has changed")
	}
}

func TestMovingAheadSavesTimeAndCanBeTurnedOff(t *testing.T) {
	s, r, opts := ft.Stateful(0).Snapshot(), restart("12"), options()
	opts.RebootTime = 30 * time.Second
	with := mustRun(t, s, r, opts)
	r.Spec.Strategy.MoveAhead = new(false)
	if without := mustRun(t, s, r, opts); with.MovedAhead == 0 || without.MovedAhead != 0 || with.Duration >= without.Duration {
		t.Errorf("moving %d ahead takes %s, and moving %d takes %s", with.MovedAhead, with.Duration, without.MovedAhead, without.Duration)
	}
	if quick := mustRun(t, ft.Web(0).Snapshot(), restart("12"), opts); quick.MovedAhead != 0 {
		t.Errorf("%d quick pods were moved ahead", quick.MovedAhead)
	}
}

func TestPicksUpARolloutUnderWay(t *testing.T) {
	for _, r := range []*v1alpha1.NodeRollout{restart("12"), surging("Replace", 0, 12), surging("Restart", 6, 6)} {
		r.Spec.Strategy.Canary = nil
		s := ft.Mixed(2).Snapshot()
		whole := mustRun(t, s, r, options())
		for _, share := range []float64{0.1, 0.2, 0.5, 0.8} {
			c, err := newSimulation(s, r, options())
			if err != nil {
				t.Fatal(err)
			}
			for c.now.Sub(c.began) < time.Duration(share*float64(whole.Duration)) && !c.pass() && c.advance() {
			}
			opts := options()
			opts.Now = c.now
			rest := mustRun(t, c.Snapshot, c.rollout, opts)
			total := c.now.Sub(c.began) + time.Duration(rest.Duration)
			if rest.Done+len(rest.Nodes) != 60 || math.Abs(float64(total)/float64(whole.Duration)-1) > 0.15 {
				t.Errorf("%s from %v: %d nodes done and %d to go end at %s, want %s; %v", r.Spec.Action, share, rest.Done, len(rest.Nodes), total, whole.Duration, rest.Blocked)
			}
		}
	}
}

func TestRefusesARolloutThatHasEnded(t *testing.T) {
	r := restart("1")
	r.ObjectMeta, r.Status.Outcome = metav1.ObjectMeta{Name: "old"}, &v1alpha1.Outcome{}
	if _, err := Run(ft.Snapshot(ft.Node("a")), r, options()); err == nil || !strings.Contains(err.Error(), "old has ended") {
		t.Errorf("got %v", err)
	}
}

func TestEstimateIsNearTheSimulation(t *testing.T) {
	for _, cluster := range []ft.Cluster{ft.Web(0), ft.Mixed(0), ft.Large(250, 0.6)} {
		s, r := cluster.Snapshot(), restart("10%")
		r.Spec.Strategy.Canary = nil
		s.Set(ft.Pod("odd", "0", ft.NodeName(3), func(p *corev1.Pod) { p.Spec.NodeSelector = map[string]string{"label": "gone"} }))
		exact, err := runWithin(s, r, options(), math.MaxInt)
		if err != nil {
			t.Fatal(err)
		}
		for _, limit := range []int{0, 4_000_000} {
			f, err := runWithin(s, r, options(), limit)
			if err != nil {
				t.Fatal(err)
			}
			t.Logf("%d nodes: estimated %s, simulated %s", cluster.Nodes, f.Duration, exact.Duration)
			if math.Abs(float64(f.Duration)/float64(exact.Duration)-1) > 0.25 || len(f.Nodes) != cluster.Nodes-1 ||
				len(f.Blocked) != 1 || f.Blocked[0].Reason != v1alpha1.ReasonNoRoom || !strings.Contains(strings.Join(f.Notes, ""), "work limit") {
				t.Errorf("limit %d: %d nodes, blocked %v, notes %v", limit, len(f.Nodes), f.Blocked, f.Notes)
			}
		}
	}
}
