package referee

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/deploy"
	"github.com/nodemolt/nodemolt/internal/sandbox/controlplane"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// stage is a pool of three nodes on a real API server, where the test plays the kubelets and the drainer.
// The pool, its namespace and its rollout have one name. Each node has a pod of a set that may lose one.
type stage struct {
	*testing.T
	client.Client
	referee *Referee
	name    string
	set     *appsv1.StatefulSet
	rollout *v1alpha1.NodeRollout
}

func (s *stage) node(i int) *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(s.name, "-", i)}}
}

func (s *stage) pod(name string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: s.name, Name: name}}
}

func merge(format string, args ...any) client.Patch {
	return client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...))
}

func (s *stage) build() {
	ctx, labels := s.Context(), map[string]string{"app": "web"}
	must(s.T, s.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.name}}))
	s.set = &appsv1.StatefulSet{ObjectMeta: s.pod("web").ObjectMeta}
	s.set.Spec.Replicas, s.set.Spec.Selector, s.set.Spec.Template.Labels = new(int32(3)), &metav1.LabelSelector{MatchLabels: labels}, labels
	s.set.Spec.Template.Spec = corev1.PodSpec{TerminationGracePeriodSeconds: new(int64(0)), Containers: []corev1.Container{{Name: "c", Image: "i"}}}
	must(s.T, s.Create(ctx, s.set))
	pdb := &policyv1.PodDisruptionBudget{ObjectMeta: s.pod("web").ObjectMeta}
	pdb.Spec.Selector, pdb.Spec.MaxUnavailable = s.set.Spec.Selector, new(intstr.FromInt32(1))
	must(s.T, s.Create(ctx, pdb))
	// With this status the API server grants every eviction, so only the referee's own count can object.
	must(s.T, s.Status().Patch(ctx, pdb, merge(`{"status":{"observedGeneration":1,"disruptionsAllowed":99}}`)))
	for i := range 3 {
		node := s.node(i)
		node.Labels = map[string]string{"agentpool": s.name}
		must(s.T, s.Create(ctx, node))
		must(s.T, s.Create(ctx, &v1alpha1.NodeState{ObjectMeta: s.node(i).ObjectMeta}))
		s.boot(i, "first")
		s.run(fmt.Sprint("web", i), i)
	}
}

func (s *stage) boot(i int, id string) {
	must(s.T, s.Status().Patch(s.Context(), s.node(i), merge(`{"status":{"nodeInfo":{"bootID":%q},"conditions":[{"type":"Ready","status":"True"}]}}`, id)))
}

func (s *stage) run(name string, node int) {
	pod := s.pod(name)
	pod.Labels, pod.Spec, pod.OwnerReferences = s.set.Spec.Template.Labels, s.set.Spec.Template.Spec, controlledBy("StatefulSet", s.set.UID)
	pod.Spec.NodeName = s.node(node).Name
	must(s.T, s.Create(s.Context(), pod))
	must(s.T, s.Status().Patch(s.Context(), pod, merge(`{"status":{"phase":"Running","conditions":[{"type":"Ready","status":"True"}]}}`)))
}

func (s *stage) evict(name string) {
	must(s.T, s.SubResource("eviction").Create(s.Context(), s.pod(name), &policyv1.Eviction{}))
}

func (s *stage) phase(phase v1alpha1.RolloutPhase) {
	if s.rollout == nil {
		s.rollout = &v1alpha1.NodeRollout{ObjectMeta: metav1.ObjectMeta{Name: s.name}}
		s.rollout.Spec.Pool, s.rollout.Spec.Action = s.name, v1alpha1.ActionRestart
		must(s.T, s.Create(s.Context(), s.rollout))
	}
	must(s.T, s.Status().Patch(s.Context(), s.rollout, merge(`{"status":{"phase":%q}}`, phase)))
}

func (s *stage) progress(i int, phase v1alpha1.NodePhase) {
	node, state := s.node(i), &v1alpha1.NodeState{}
	must(s.T, s.Get(s.Context(), client.ObjectKeyFromObject(node), node))
	must(s.T, s.Get(s.Context(), client.ObjectKeyFromObject(node), state))
	state.Spec.Rollouts = []v1alpha1.NodeProgress{{Rollout: s.name, RolloutUID: s.rollout.UID, NodeUID: node.UID, Phase: phase, Since: metav1.NowMicro()}}
	must(s.T, s.Update(s.Context(), state))
}

func (s *stage) write(manager string, i int, patch string) {
	must(s.T, s.Patch(s.Context(), s.node(i), merge("%s", patch), client.FieldOwner(manager)))
}

// take sets no annotation, so that only the field manager shows whose cordon it is.
func (s *stage) take(i int) {
	s.progress(i, v1alpha1.NodeDraining)
	s.write("nodemolt", i, `{"spec":{"unschedulable":true}}`)
}

func (s *stage) release(i int) { s.write("nodemolt", i, `{"spec":{"unschedulable":null}}`) }

func (s *stage) reboot(i int, id string) {
	must(s.T, s.referee.BeforeReboot(s.Context(), s.node(i).Name))
	s.boot(i, id)
}

func (s *stage) report() Report {
	ctx, cancel := context.WithTimeout(s.Context(), time.Minute)
	defer cancel()
	report, err := s.referee.Report(ctx, Scope{Pool: s.name})
	must(s.T, err)
	return report
}

func (s *stage) wantReport(want Report) {
	s.Helper()
	if got := s.report(); !reflect.DeepEqual(got, want) {
		s.Errorf("got %+v, want %+v", got, want)
	}
}

type breakable struct {
	http.RoundTripper
	broken *atomic.Bool
}

func (b breakable) RoundTrip(r *http.Request) (*http.Response, error) {
	if b.broken.Load() {
		return nil, errors.New("no route to the API server")
	}
	return b.RoundTripper.RoundTrip(r)
}

func TestAgainstAnAPIServer(t *testing.T) {
	plane, err := controlplane.Start(t.Context(), controlplane.Options{NoScheduler: true, NoControllerManager: true})
	must(t, err)
	defer plane.Stop()
	kinds := runtime.NewScheme()
	must(t, errors.Join(scheme.AddToScheme(kinds), v1alpha1.AddToScheme(kinds)))
	admin, err := client.New(plane.Config(), client.Options{Scheme: kinds})
	must(t, err)

	// The referee comes before the CRDs.
	referee, err := Start(t.Context(), plane.SimulatorConfig(), Options{})
	must(t, err)
	defer referee.Stop()
	crds, err := deploy.CRDs()
	must(t, err)
	must(t, deploy.Apply(t.Context(), admin, crds))
	on := func(name string, steps func(*stage)) {
		t.Run(name, func(t *testing.T) {
			s := &stage{T: t, Client: admin, referee: referee, name: name}
			s.build()
			steps(s)
		})
	}

	on("kubectl", func(s *stage) {
		kubectl := func(args ...string) {
			if out, err := plane.Kubectl(s.Context(), args...).CombinedOutput(); err != nil {
				s.Fatalf("%v: %s", err, out)
			}
		}
		kubectl("drain", s.node(0).Name)
		s.run("moved", 2)
		s.reboot(0, "second")
		s.write("kubectl", 0, `{"spec":{"unschedulable":null}}`)
		s.wantReport(Report{Evictions: 1, PodsMoved: 1, NodesRestarted: 1, MostNodesDown: 1})
		kubectl("drain", "--disable-eviction", s.node(1).Name)
		wantViolations(s.T, s.report(), "eviction guarantee: pod kubectl/web1 was deleted")
	})
	on("clean", func(s *stage) {
		s.write("admin", 1, `{"metadata":{"labels":{"team":"a"}},"spec":{"taints":[{"key":"gpu","effect":"NoSchedule"}]}}`)
		s.phase(v1alpha1.RolloutRunning)
		for i, pods := range [][]string{{"web0"}, {"web1", "web0"}, {"web2"}} {
			s.take(i)
			for _, name := range pods {
				s.evict(name)
				s.run(name, (i+1)%2)
			}
			s.reboot(i, "second")
			s.release(i)
			s.progress(i, v1alpha1.NodeDone)
		}
		s.phase(v1alpha1.RolloutSucceeded)
		s.wantReport(Report{Evictions: 4, PodsMoved: 3, NodesRestarted: 3, MostNodesDown: 1})
	})
	on("pods", func(s *stage) {
		s.phase(v1alpha1.RolloutRunning)
		s.run("declared", 0)
		referee.AllowDeletion(s.name, "declared")
		must(s.T, s.Delete(s.Context(), s.pod("declared")))
		must(s.T, s.Delete(s.Context(), s.pod("web0")))
		s.evict("web1")
		must(s.T, referee.BeforeRemoval(s.Context(), s.node(2).Name))
		wantViolations(s.T, s.report(), "eviction guarantee: pod pods/web0 was deleted", "eviction guarantee: PodDisruptionBudget pods/web wants 2 healthy pods, and had 1",
			"drain-first guarantee: node pods-2 was removed with pod pods/web2", "eviction guarantee: PodDisruptionBudget pods/web wants 2 healthy pods, and had 0")
	})
	on("nodes", func(s *stage) {
		s.phase(v1alpha1.RolloutRunning)
		s.take(0)
		s.take(1)
		s.evict("web0")
		s.reboot(0, "second")
		s.reboot(0, "third")
		s.progress(1, v1alpha1.NodeDone)
		s.write("nodemolt", 2, `{"spec":{"unschedulable":true}}`)
		wantViolations(s.T, s.report(), "maxUnavailable guarantee: cordoning node nodes-1", "once-per-node guarantee: rollout nodes rebooted node nodes-0 more than once",
			"once-per-node guarantee: rollout nodes counted node nodes-1 as done", "crash-safety guarantee: node nodes-2 was cordoned", "maxUnavailable guarantee: cordoning node nodes-2")
	})
	on("marks", func(s *stage) {
		s.write("admin", 1, `{"spec":{"taints":[{"key":"a","effect":"NoSchedule"},{"key":"b","effect":"NoSchedule"}]}}`)
		s.phase(v1alpha1.RolloutRunning)
		s.take(0)
		s.write("nodemolt", 0, `{"metadata":{"labels":{"node.kubernetes.io/exclude-from-external-load-balancers":"true"}}}`)
		s.write("admin", 0, `{"metadata":{"labels":{"team":"a"}}}`)
		s.write("nodemolt", 1, `{"spec":{"taints":[{"key":"a","effect":"NoSchedule"}]}}`)
		for i := 1; i <= 2; i++ {
			s.write("admin", i, `{"spec":{"unschedulable":true}}`)
			s.release(i)
		}
		referee.AllowEdit(s.node(2).Name)
		s.phase(v1alpha1.RolloutFailed)
		wantViolations(s.T, s.report(), "the cordon was left on node marks-0", "load-balancers was left on node marks-0",
			"the cordon on node marks-1 was someone else's", "the taint b:NoSchedule on node marks-1 was someone else's")
	})
	on("late", func(s *stage) {
		s.phase(v1alpha1.RolloutRunning)
		s.take(0)
		s.write("nodemolt", 0, `{"metadata":{"annotations":{"nodemolt.io/rollout":"late"}}}`)
		late, err := Start(s.Context(), plane.SimulatorConfig(), Options{})
		must(s.T, err)
		defer late.Stop()
		s.referee = late
		s.reboot(0, "second")
		s.release(0)
		s.phase(v1alpha1.RolloutCancelled)
		wantViolations(s.T, s.report(), "drain-first guarantee: node late-0 was rebooted with pod late/web0", "the annotation nodemolt.io/rollout was left")
	})
	on("window", func(s *stage) {
		s.phase(v1alpha1.RolloutRunning)
		s.take(0)
		s.evict("web0")
		referee.SetWindows(s.name, Interval{Start: time.Now().Add(-time.Hour)})
		wantViolations(s.T, s.report())
		referee.SetWindows(s.name, Interval{End: time.Now().Add(-time.Hour)})
		wantViolations(s.T, s.report(), "maintenance-window guarantee: node window-0 was cordoned", "maintenance-window guarantee: pod window/web0 was evicted")
	})
	on("outage", func(s *stage) {
		var away atomic.Bool
		config := plane.SimulatorConfig()
		config.Wrap(func(next http.RoundTripper) http.RoundTripper { return breakable{next, &away} })
		s.referee, err = Start(s.Context(), config, Options{})
		must(s.T, err)
		defer s.referee.Stop()
		s.phase(v1alpha1.RolloutRunning)
		s.wantReport(Report{})
		away.Store(true)
		must(s.T, plane.RestartAPIServer(s.Context()))
		s.take(0)
		s.progress(0, v1alpha1.NodeRebooting)
		// A second restart forgets those changes. A list then shows the cordon, and only a later record.
		must(s.T, plane.RestartAPIServer(s.Context()))
		away.Store(false)
		if report := s.report(); len(report.Violations) > 0 || len(report.Unchecked) != 1 {
			s.Errorf("want one thing unchecked, got %+v", report)
		}
		s.take(1)
		wantViolations(s.T, s.report(), "maxUnavailable guarantee: cordoning node outage-1")
	})

	for _, scope := range []Scope{{Pool: "typo"}, {Nodes: []string{"clean-0", "typo"}}} {
		if _, err := referee.Report(t.Context(), scope); err == nil || !strings.Contains(err.Error(), `"typo"`) {
			t.Errorf("scope %v: got %v", scope, err)
		}
	}
}

func TestSharesNoCodeWithTheEngine(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", "-f", "{{if .DepOnly}}{{.ImportPath}}{{end}}", ".").Output()
	must(t, err)
	for _, path := range strings.Fields(string(out)) {
		if strings.HasPrefix(path, "github.com/nodemolt/") && !strings.HasSuffix(path, "/api/v1alpha1") {
			t.Errorf("the referee imports %s", path)
		}
	}
}
