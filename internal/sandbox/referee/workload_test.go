package referee

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
)

type spec = v1alpha1.NodeRolloutSpec

func unready(p *corev1.Pod) { p.Status.Conditions = nil }

func recovered(p *corev1.Pod) {
	p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
}

func annotation(key, value string) func(*corev1.Pod) {
	return func(p *corev1.Pod) { p.Annotations[key] = value }
}

func owner(kind string) func(*corev1.Pod) {
	return func(p *corev1.Pod) { p.OwnerReferences = controlledBy(kind, "other") }
}

func (s *script) scale(replicas int, maxUnavailable string) {
	s.emit(event{object: &workload{ObjectMeta: metav1.ObjectMeta{UID: "deployment"}, replicas: replicas, maxUnavailable: maxUnavailable}})
}

// unguarded is a Deployment with no PDB, whose pods web0 and up are dealt out over n0 to n3.
func (s *script) unguarded(replicas int, maxUnavailable string, changes ...func(*corev1.Pod)) {
	s.scale(replicas, maxUnavailable)
	s.emit(event{object: &workload{ObjectMeta: metav1.ObjectMeta{UID: "set", OwnerReferences: controlledBy("Deployment", "deployment")}}})
	for i := range replicas {
		s.pod(fmt.Sprint("web", i), fmt.Sprint("n", i%4), changes...)
	}
}

func TestImplicitBudgets(t *testing.T) {
	type changes = []func(*corev1.Pod)
	for name, c := range map[string]struct {
		rolling string
		pods    changes
		spec    spec
		allowed int
	}{
		"its rolling update":      {rolling: "3", allowed: 3},
		"rounded down":            {rolling: "30%", allowed: 2},
		"but not to none":         {rolling: "0", allowed: 1},
		"no rolling update":       {allowed: 1},
		"another owner":           {rolling: "3", pods: changes{owner("Kafka")}, allowed: 1},
		"annotated":               {rolling: "1", pods: changes{annotation(v1alpha1.MaxUnavailableAnnotation, "50%")}, allowed: 4},
		"a mistyped annotation":   {rolling: "2", pods: changes{annotation(v1alpha1.MaxUnavailableAnnotation, "all")}, allowed: 2},
		"opted out":               {pods: changes{annotation(v1alpha1.MaxUnavailableAnnotation, "100%")}, allowed: 8},
		"ignored by the rollout":  {spec: spec{Drain: v1alpha1.DrainSettings{IgnoreImplicitBudgets: true}}, allowed: 8},
		"force before its moment": {spec: spec{Drain: v1alpha1.DrainSettings{Force: true}}, allowed: 1},
		"pods that run once":      {pods: changes{runOnce}, allowed: 8},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript()
			s.unguarded(8, c.rolling, c.pods...)
			s.start("r", func(o *spec) { o.Drain = c.spec.Drain })
			for i := range c.allowed {
				s.evict(fmt.Sprint("web", i))
			}
			wantViolations(t, s.report(Options{}, Scope{}))
			if c.allowed < 8 {
				s.evict("web7")
				wantViolations(t, s.report(Options{}, Scope{}), fmt.Sprintf("may lose %d at once, but had lost %d", c.allowed, c.allowed+1))
			}
		})
	}
}

func TestOnlyTheRolloutsHarmCounts(t *testing.T) {
	const tooMany = "workload-availability guarantee: Deployment shop/web has no PodDisruptionBudget and may lose 1 at once, but had lost 2"
	before := func(name string, steps func(*script), want ...string) {
		t.Helper()
		play(t, name, func(s *script) { s.unguarded(4, "25%"); s.start("r"); steps(s); s.evict("web1") }, want...)
	}
	before("one is sick", func(s *script) { s.editPod("web0", unready) })
	before("a sick one was evicted", func(s *script) { s.editPod("web0", unready); s.evict("web0") })
	before("one was on a dead node", func(s *script) { s.ready("n0", false); s.evict("web0") })
	before("an admin drained one", func(s *script) { s.adminCordon("n0", true); s.evict("web0") })
	before("the replacement is Ready", func(s *script) { s.evict("web0"); s.pod("a", "n2") })
	before("the replacement is starting", func(s *script) { s.evict("web0"); s.pod("a", "n2", unready) }, tooMany)
	before("a sick one hides no loss", func(s *script) { s.editPod("web2", unready); s.evict("web0") }, tooMany)
	before("it was scaled down", func(s *script) { s.evict("web0"); s.scale(3, "25%") })
	before("another rollout took one", func(s *script) { s.start("b"); s.take("b", "n0"); s.evict("web0") }, tooMany)
	before("a rollout that has ended took one", func(s *script) {
		s.evict("web0")
		s.end("r", v1alpha1.RolloutCancelled, 0)
		s.start("b")
	})
	play(t, "the last two that serve go together", func(s *script) {
		s.unguarded(4, "50%")
		s.editPod("web2", unready)
		s.editPod("web3", unready)
		s.start("r")
		s.evict("web0")
		s.evict("web1")
	}, tooMany)
	play(t, "force deletes", func(s *script) {
		s.unguarded(4, "25%")
		s.start("r", func(o *spec) { o.Drain.Force = true })
		s.take("r", "n1")
		s.evict("web0")
		s.delete("web1")
	})
}

func TestPodsThatLandAgainGoDownWithinTheirBudget(t *testing.T) {
	landed := func(s *script) { s.start("r"); s.take("r", "n0"); s.evict("web0"); s.pod("a", "n0") }
	play(t, "one", func(s *script) { s.unguarded(4, "1"); landed(s); s.finish("r", "n0") })
	play(t, "and is back", func(s *script) { s.unguarded(4, "1"); landed(s); s.finish("r", "n0"); s.evict("web1") })
	play(t, "and is not back", func(s *script) {
		s.unguarded(4, "1")
		landed(s)
		s.disrupt("n0", rebooted)
		s.evict("web1")
	}, "had lost 2 when pod web1")
	play(t, "two", func(s *script) {
		s.unguarded(5, "1")
		landed(s)
		s.evict("web4")
		s.pod("b", "n0")
		s.finish("r", "n0")
	}, "had lost 2 when pod b went down with node n0")
	play(t, "under a budget", func(s *script) { s.web("max", "1"); landed(s); s.finish("r", "n0") })
	play(t, "under a budget that is spent", func(s *script) {
		s.web("max", "1")
		landed(s)
		s.editPod("web1", unready)
		s.finish("r", "n0")
	}, "eviction guarantee: PodDisruptionBudget shop/web wants 2 healthy pods, and had 1")
}

func TestSuccessNeedsTheReplacements(t *testing.T) {
	const missing = "workload-availability guarantee: rollout r succeeded, but Deployment shop/web has no Ready pod in place of web0"
	ends := func(name string, phase v1alpha1.RolloutPhase, change func(*spec), steps func(*script), want ...string) {
		t.Helper()
		play(t, name, func(s *script) {
			s.unguarded(2, "1")
			s.start("r", change)
			s.evict("web0")
			steps(s)
			s.end("r", phase, 0)
		}, want...)
	}
	const succeeded = v1alpha1.RolloutSucceeded
	plain, nothing := func(*spec) {}, func(*script) {}
	ends("never created", succeeded, plain, nothing, missing)
	ends("never Ready", succeeded, plain, func(s *script) { s.pod("a", "n1", unready) }, missing)
	ends("never placed", succeeded, plain, func(s *script) { s.pod("a", "", unready) }, missing)
	ends("Ready", succeeded, plain, func(s *script) { s.pod("a", "n1") })
	ends("opted out since", succeeded, plain, func(s *script) { s.editPod("web1", annotation(v1alpha1.MaxUnavailableAnnotation, "100%")) })
	ends("not waited for", succeeded, func(o *spec) { o.Health.WorkloadTimeout = "0" }, nothing)
	ends("stranded by consent", succeeded, func(o *spec) { o.Strategy.IgnorePlacement = true }, func(s *script) { s.pod("a", "", unready) })
	ends("no success", v1alpha1.RolloutFailed, plain, nothing)
	play(t, "starting under a budget", func(s *script) {
		s.web("max", "1")
		s.start("r")
		s.evict("web0")
		s.pod("a", "n1", unready)
		s.end("r", succeeded, 0)
	})
}

func TestALocalServiceKeepsBackends(t *testing.T) {
	const last = "workload-availability guarantee: node n0 was taken out of load balancers with the last backends that Service shop/web could reach"
	backend := func(p *corev1.Pod) { p.Labels["app"] = "web" }
	exclude := func(s *script, name string) {
		s.edit(name, func(n *corev1.Node) {
			n.Labels[corev1.LabelNodeExcludeBalancers], n.Annotations[v1alpha1.LoadBalancerAnnotation] = "true", "now"
		})
	}
	with := func(name string, policy corev1.ServiceExternalTrafficPolicy, steps func(*script), want ...string) {
		t.Helper()
		play(t, name, func(s *script) {
			s.emit(event{object: &corev1.Service{
				ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"},
				Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, ExternalTrafficPolicy: policy, Selector: map[string]string{"app": "web"}},
			}})
			s.pod("a", "n0", backend)
			s.start("r")
			steps(s)
			exclude(s, "n0")
		}, want...)
	}
	const local = corev1.ServiceExternalTrafficPolicyLocal
	with("the only one", local, func(s *script) { s.pod("stranger", "n1") }, last)
	with("another elsewhere", local, func(s *script) { s.pod("b", "n1", backend) })
	with("that is not Ready", local, func(s *script) { s.pod("b", "n1", backend, unready) }, last)
	with("that is out of reach", local, func(s *script) { s.pod("b", "n1", backend); exclude(s, "n1") }, last)
	with("that failed that instant", local, func(s *script) {
		s.pod("b", "n1", backend)
		s.tick = time.Millisecond
		s.editPod("b", unready)
	})
	with("it was sick already", local, func(s *script) { s.editPod("a", unready) })
	with("any node forwards", corev1.ServiceExternalTrafficPolicyCluster, func(*script) {})
}
