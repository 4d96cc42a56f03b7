package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/deploy"
	"github.com/nodemolt/nodemolt/internal/cli"
	"github.com/nodemolt/nodemolt/internal/controller"
	"github.com/nodemolt/nodemolt/internal/sandbox"
	"github.com/nodemolt/nodemolt/internal/sandbox/sandboxtest"
	"github.com/nodemolt/nodemolt/internal/sandbox/workload"
)

// command runs nodemolt against the sandbox, and returns its exit status and then all that it prints.
func command(t *testing.T, env *Env, args ...string) string {
	var out strings.Builder
	line := slices.Concat([]string{"nodemolt", "--kubeconfig", env.ControlPlane.Kubeconfig()}, args)
	status := cli.Run(t.Context(), line, cli.Process{Out: &out, Err: &out})
	return fmt.Sprintf("exit %d\n%s", status, &out)
}

func diagnosis(t *testing.T, env *Env) string {
	return command(t, env, "doctor", "--azure-credential=none")
}

func staysUntouched(t *testing.T, env *Env, nodes ...int) {
	t.Helper()
	sandboxtest.Consistently(t, 2*time.Second, func() error {
		for _, name := range only(env, nodes...).NodeNames {
			if env.Node(name).Spec.Unschedulable || env.Machines.Get(name).Reboots() > 0 {
				return fmt.Errorf("%s was cordoned or rebooted", name)
			}
		}
		return nil
	})
}

func mergePatch(text string) client.Patch { return client.RawPatch(types.MergePatchType, []byte(text)) }

// storeUnreadable gives an object a number that Go cannot represent, as the schemas of earlier releases allowed.
func storeUnreadable(t *testing.T, env *Env, plural string, object client.Object) {
	t.Helper()
	crds, err := deploy.CRDs()
	env.Must(err)
	crd := crds[slices.IndexFunc(crds, func(o *unstructured.Unstructured) bool { return o.GetName() == plural+".nodemolt.io" })].DeepCopy()
	const field = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/strategy/properties/maxFailedNodes"
	env.Must(env.Client.Patch(t.Context(), crd, client.RawPatch(types.JSONPatchType, []byte(`[{"op":"replace","path":"`+field+`","value":{"type":"integer"}}]`))))
	set := func(number string, opts ...client.PatchOption) error {
		return env.Client.Patch(t.Context(), object, mergePatch(`{"spec":{"strategy":{"maxFailedNodes":`+number+`}}}`), opts...)
	}
	sandboxtest.Eventually(t, func() error { return set("9999999999") })
	env.Must(deploy.Apply(t.Context(), env.Client, crds))
	sandboxtest.Until(t, "the schema is strict again", func() bool { return apierrors.IsInvalid(set("8888888888", client.DryRunAll)) })
}

func TestAnUnreadableObjectStopsOnlyItsOwnWork(t *testing.T) {
	env := sandboxtest.Dedicated(t, sandbox.Options{RebootTime: 200 * time.Millisecond})
	env.AddNodes(4)
	env.StopController()
	bad := env.Rollout(Spec{Target: only(env, 0), Preflight: unchecked})
	doomed := env.Rollout(Spec{Target: only(env, 0), Preflight: unchecked})
	selector := &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelHostname: env.NodeName(1)}}
	careful := &v1alpha1.PoolPolicy{ObjectMeta: metav1.ObjectMeta{Name: "careful"}, Spec: v1alpha1.PoolPolicySpec{NodeSelector: selector}}
	fallback := &v1alpha1.PoolPolicy{ObjectMeta: metav1.ObjectMeta{Name: "default"}}
	env.Create(careful, fallback)
	storeUnreadable(t, env, "noderollouts", bad)
	storeUnreadable(t, env, "noderollouts", doomed)
	env.StartController()
	// The rollouts come in the first list, and the policy through a watch.
	sandboxtest.WantText(t, env.WaitReason(bad, v1alpha1.ReasonInvalidSpec), "spec.strategy.maxFailedNodes")
	storeUnreadable(t, env, "poolpolicies", careful)
	sandboxtest.Until(t, "the policy says why it has stopped, and keeps its node", func() bool {
		env.Refresh(careful)
		env.Refresh(fallback)
		invalid := slices.ContainsFunc(careful.Status.Conditions, func(c metav1.Condition) bool { return c.Reason == string(v1alpha1.ReasonInvalidSpec) })
		return invalid && careful.Status.Nodes == 1 && fallback.Status.Nodes == 3
	})
	heir := env.Rollout(Spec{Target: only(env, 1), Preflight: unchecked})
	sandboxtest.WantText(t, env.WaitReason(heir, v1alpha1.ReasonPolicyConflict), "kubectl edit poolpolicy careful")

	env.WaitPhase(env.Rollout(Spec{Target: only(env, 2), Preflight: unchecked}), v1alpha1.RolloutSucceeded)
	sandboxtest.WantText(t, command(t, env, "status"), "Unreadable  NodeRollout "+bad.Name, "Unreadable  PoolPolicy careful")
	sandboxtest.WantText(t, diagnosis(t, env), "exit 1", "NodeRollout "+bad.Name, "PoolPolicy careful")
	sandboxtest.WantText(t, command(t, env, "capture"), "exit 0", `"policyGap"`)
	sandboxtest.WantText(t, command(t, env, "cancel", doomed.Name), "exit 0")
	env.WaitPhase(doomed, v1alpha1.RolloutCancelled)
	staysUntouched(t, env, 0, 1)

	for _, object := range []client.Object{bad, careful} {
		env.Must(env.Client.Patch(t.Context(), object, mergePatch(`{"spec":{"strategy":{"maxFailedNodes":9}}}`)))
	}
	env.WaitPhase(bad, v1alpha1.RolloutSucceeded)
	env.WaitPhase(heir, v1alpha1.RolloutSucceeded)
	env.WantReboots(1, 1, 1, 0)
}

// breaker ends and refuses the controller's watches of one resource, and notes the lists that were forbidden.
type breaker struct {
	mu        sync.Mutex
	broken    string
	ends      map[string][]context.CancelFunc
	forbidden []string
}

type transport func(*http.Request) (*http.Response, error)

func (f transport) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func (b *breaker) wrap(next http.RoundTripper) http.RoundTripper {
	return transport(func(r *http.Request) (*http.Response, error) {
		resource, watches := r.URL.Path[strings.LastIndex(r.URL.Path, "/")+1:], r.URL.Query().Has("watch")
		b.mu.Lock()
		refused := watches && b.broken == resource
		if watches {
			ctx, end := context.WithCancel(r.Context())
			r, b.ends[resource] = r.WithContext(ctx), append(b.ends[resource], end)
		}
		b.mu.Unlock()
		if refused {
			return nil, errors.New("the proxy says no")
		}
		reply, err := next.RoundTrip(r)
		if err == nil && reply.StatusCode == http.StatusForbidden {
			b.mu.Lock()
			defer b.mu.Unlock()
			b.forbidden = append(b.forbidden, r.URL.Path)
		}
		return reply, err
	})
}

func (b *breaker) set(resource string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.broken = resource
	for _, end := range b.ends[resource] {
		end()
	}
}

func TestAFailingWatchStartsNothingAndShows(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil || listener.Close() != nil {
		t.Fatal(err)
	}
	wire, health := &breaker{ends: map[string][]context.CancelFunc{}}, listener.Addr().String()
	env := sandboxtest.Dedicated(t, sandbox.Options{
		RebootTime: 200 * time.Millisecond, WrapController: wire.wrap, AdjustController: func(o *controller.Options) { o.HealthAddress = health },
	})
	probe := func(path string) string {
		reply, err := http.Get("http://" + health + path)
		env.Must(err)
		defer reply.Body.Close()
		body, _ := io.ReadAll(reply.Body)
		return fmt.Sprint(reply.StatusCode, " ", string(body))
	}
	env.AddNodes(3)
	var jobs []*workload.Workload
	for i := range 2 {
		jobs = append(jobs, workload.Deployment(fmt.Sprint("job", i), 1).OnNode(env.NodeName(i)).Edit(func(p *corev1.PodTemplateSpec) {
			metav1.SetMetaDataAnnotation(&p.ObjectMeta, v1alpha1.DoNotDisruptAnnotation, "true")
		}))
	}
	env.Apply(jobs...)
	draining := env.Rollout(Spec{Target: only(env, 0), Strategy: atOnce(3), Preflight: unchecked})
	doomed := env.Rollout(Spec{Target: only(env, 1), Strategy: atOnce(3), Preflight: unchecked})
	sandboxtest.Until(t, "both nodes wait for their pods", func() bool { return len(cordoned(env)) == 2 })
	sandboxtest.WantText(t, probe("/readyz"), "200")

	wire.set("poddisruptionbudgets")
	sandboxtest.WantText(t, env.WaitReason(draining, v1alpha1.ReasonWatchFailing), "poddisruptionbudgets")
	// The first node is now empty, and would be rebooted.
	env.Referee.AllowDeletion(env.Namespace, env.Pods(jobs[0])[0].Name)
	env.Must(env.Client.Delete(t.Context(), jobs[0].Objects()[0]))
	later := env.Rollout(Spec{Target: only(env, 2), Strategy: atOnce(3)})
	env.WaitReason(later, v1alpha1.ReasonWatchFailing)
	sandboxtest.Until(t, "status shows it", func() bool {
		return strings.Contains(command(t, env, "status"), "Watches     the controller cannot watch")
	})
	sandboxtest.WantText(t, command(t, env, "status"), "exit 1")
	sandboxtest.WantText(t, diagnosis(t, env), "exit 1", "cannot watch poddisruptionbudgets")
	sandboxtest.WantText(t, probe("/readyz"), "500")
	sandboxtest.WantText(t, probe("/healthz"), "200")
	cancel(env, doomed)
	env.WaitPhase(doomed, v1alpha1.RolloutCancelled)
	sandboxtest.Until(t, "the first node is empty", func() bool { return len(env.Pods(jobs[0])) == 0 })
	staysUntouched(t, env, 1, 2)
	if env.WantReboots(0, 0, 0); env.NodeState(env.NodeName(0)).Spec.Reboot != nil {
		t.Error("a reboot was asked for")
	}

	wire.set("")
	env.WaitPhase(draining, v1alpha1.RolloutSucceeded)
	env.WaitPhase(later, v1alpha1.RolloutSucceeded)
	sandboxtest.WantText(t, probe("/readyz"), "200")
	sandboxtest.Until(t, "status is well again", func() bool { return !strings.Contains(command(t, env, "status"), "Watches") })
	wire.mu.Lock()
	defer wire.mu.Unlock()
	if len(wire.forbidden) > 0 {
		t.Errorf("the controller made forbidden calls: %q", wire.forbidden)
	}
}

func TestDeletingTheNamespaceDoesNotLiftThePause(t *testing.T) {
	env := sandboxtest.Dedicated(t, sandbox.Options{NoAgents: true})
	env.AddNodes(1)
	sandboxtest.WantText(t, command(t, env, "pause", "--all"), "exit 0")
	env.StopController()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.SystemNamespace}}
	env.Must(env.Client.Delete(t.Context(), namespace))
	sandboxtest.Until(t, "the namespace is gone", func() bool {
		return apierrors.IsNotFound(env.Client.Get(t.Context(), client.ObjectKeyFromObject(namespace), namespace))
	})
	sandboxtest.WantText(t, command(t, env, "install", "--crds-only"), "exit 0")
	roles, err := deploy.RBAC()
	env.Must(errors.Join(err, deploy.Apply(t.Context(), env.Client, roles)))
	env.StartController()
	r := env.Rollout(Spec{Action: v1alpha1.ActionDrain, Preflight: unchecked})
	env.WaitReason(r, v1alpha1.ReasonClusterPaused)
	staysUntouched(t, env, 0)
	sandboxtest.WantText(t, command(t, env, "resume", "--all"), "exit 0")
	env.WaitPhase(r, v1alpha1.RolloutSucceeded)
}

func TestABadEditPausesARollout(t *testing.T) {
	env := start(t, 2)
	strategy := atOnce(1)
	strategy.Canary, strategy.Soak = new(int32(1)), "1h"
	r := env.Rollout(Spec{Strategy: strategy, Preflight: unchecked})
	done(env, r, 1)
	env.Edit(r, func() { r.Spec.Strategy.Soak, r.Spec.Schedule = "0", &v1alpha1.Schedule{TimeZone: "Mars/Olympus"} })
	sandboxtest.WantText(t, env.WaitReason(r, v1alpha1.ReasonInvalidSpec), "Mars/Olympus")
	env.Edit(r, func() {
		r.Spec.Schedule, r.Spec.Health.Prometheus = nil, &v1alpha1.PrometheusGate{URL: "http://127.0.0.1:9/SECRET", Alerts: "("}
		r.Spec.Strategy.NodeTimeout = "0"
	})
	sandboxtest.WantText(t, env.WaitReason(r, v1alpha1.ReasonInvalidSpec), "health.prometheus.alerts")
	if r.Status.Nodes.Done != 1 || r.Status.Nodes.InFlight != 0 {
		t.Errorf("the rollout went on: %+v", r.Status.Nodes)
	}
	env.Edit(r, func() { r.Spec.Health.Prometheus = nil })
	env.WaitPhase(r, v1alpha1.RolloutSucceeded)

	r = env.Rollout(Spec{Target: only(env, 0), Suspend: true, Preflight: unchecked})
	env.Edit(r, func() { r.Spec.Suspend, r.Spec.Strategy.MaxSurge = false, new(intstr.FromInt(1)) })
	sandboxtest.WantText(t, env.WaitReason(r, v1alpha1.ReasonInvalidSpec), "surge")
	env.Edit(r, func() { r.Spec.Strategy.MaxSurge = nil })
	env.WaitPhase(r, v1alpha1.RolloutSucceeded)
}

func TestACaptureHoldsNoPathOfAURL(t *testing.T) {
	env := start(t, 1)
	spec := Spec{Action: v1alpha1.ActionPatch, Suspend: true}
	spec.Patch.Mirror, spec.Patch.Proxy = "https://127.0.0.1:9/SECRET/ubuntu", "http://127.0.0.1:9/SECRET"
	spec.Health.Prometheus = &v1alpha1.PrometheusGate{URL: `http://127.0.0.1:9/a"b/SECRET`, Alerts: "("}
	env.Rollout(spec)
	env.Create(&v1alpha1.PoolPolicy{ObjectMeta: metav1.ObjectMeta{Name: env.Pool}, Spec: v1alpha1.PoolPolicySpec{Pool: env.Pool, Patch: spec.Patch.PatchSettings}})
	for _, args := range [][]string{{"capture"}, {"status", "-o", "json"}} {
		if text := command(t, env, args...); strings.Contains(text, "SECRET") || !strings.Contains(text, env.Pool) {
			t.Errorf("%s: %s", args, text)
		}
	}
	sandboxtest.WantText(t, command(t, env, "capture"), `"mirror":"https://127.0.0.1:9/redacted-`)
}
