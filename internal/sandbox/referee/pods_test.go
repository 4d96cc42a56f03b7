package referee

import (
	"fmt"
	"reflect"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
)

func TestCleanRunIsCounted(t *testing.T) {
	s := newScript()
	s.web("max", "1")
	s.join("other", "q", true)
	s.start("r")
	// web0 moves to n1, and so moves twice.
	for i, moves := range [][][3]string{
		{{"web0", "a", "n1"}}, {{"web1", "b", "n0"}, {"a", "c", "n0"}}, {{"web2", "d", "n1"}}, nil,
	} {
		node := fmt.Sprint("n", i)
		s.take("r", node)
		for _, move := range moves {
			s.evict(move[0])
			s.pod(move[1], move[2])
		}
		s.finish("r", node)
	}
	s.end("r", v1alpha1.RolloutSucceeded, 4)
	for _, c := range []struct {
		scope Scope
		want  Report
	}{
		{Scope{}, Report{Evictions: 4, PodsMoved: 3, NodesRestarted: 4, MostNodesDown: 1}},
		{Scope{Nodes: []string{"n1"}}, Report{Evictions: 2, PodsMoved: 1, NodesRestarted: 1, MostNodesDown: 1}},
		{Scope{Pool: "q"}, Report{}},
	} {
		if got := s.report(Options{}, c.scope); !reflect.DeepEqual(got, c.want) || got.Err() != nil {
			t.Errorf("scope %v: got %+v, want %+v", c.scope, got, c.want)
		}
	}
}

func TestPodsLeaveByEviction(t *testing.T) {
	leaves := func(name string, how func(*script), want ...string) {
		t.Helper()
		play(t, name, func(s *script) { s.pod("a", "n0"); s.start("r"); how(s) }, want...)
	}
	const deleted = "eviction guarantee: pod shop/a was deleted from node n0"
	leaves("deleted", func(s *script) { s.delete("a") }, deleted)
	leaves("deleted with no grace", func(s *script) { s.emit(event{object: s.pods["a"], deleted: true}) }, deleted)
	leaves("evicted", func(s *script) { s.evict("a") })
	leaves("preempted", func(s *script) { s.editPod("a", disruptedBy("PreemptionByScheduler")); s.delete("a") })
	leaves("finished", func(s *script) {
		s.editPod("a", func(p *corev1.Pod) { p.Status.Phase = corev1.PodSucceeded })
		s.delete("a")
	})
	leaves("its node vanished", func(s *script) { s.vanish("n0"); s.delete("a") })
	leaves("after the end", func(s *script) { s.end("r", v1alpha1.RolloutCancelled, 0); s.delete("a") })
	leaves("declared", func(s *script) { s.delete("a"); s.emit(event{initial: true, object: allowedDeletion{"shop", "a"}}) })
	leaves("its namespace declared", func(s *script) { s.delete("a"); s.emit(event{initial: true, object: allowedDeletion{"shop", ""}}) })
	leaves("another declared", func(s *script) { s.delete("a"); s.emit(event{initial: true, object: allowedDeletion{"shop", "b"}}) }, deleted)

	play(t, "outside the rollout", func(s *script) { s.pod("a", "n0"); s.start("r", only("n1")); s.delete("a") })
	play(t, "plain drain", func(s *script) { s.pod("a", "n0"); s.adminCordon("n0", true); s.delete("a") }, deleted)
	play(t, "an admin's work before a rollout", func(s *script) {
		s.pod("a", "n0")
		s.adminCordon("n0", true)
		s.delete("a")
		s.start("r")
	})
}

func TestBudgets(t *testing.T) {
	for _, c := range []struct {
		field, value string
		allowed      int
	}{{"min", "2", 1}, {"min", "66%", 1}, {"min", "67%", 0}, {"max", "1", 1}, {"max", "34%", 2}, {"max", "0", 0}} {
		s := newScript()
		s.web(c.field, c.value)
		s.start("r")
		for i := range c.allowed {
			s.evict(fmt.Sprint("web", i))
		}
		wantViolations(t, s.report(Options{}, Scope{}))
		s.evict(fmt.Sprint("web", c.allowed))
		report := s.report(Options{}, Scope{})
		wantViolations(t, report, fmt.Sprintf("eviction guarantee: PodDisruptionBudget shop/web wants %d healthy pods, and had %d", 3-c.allowed, 2-c.allowed))
		if report.PDBsViolated != 1 || s.report(Options{}, Scope{Nodes: []string{"n3"}}).PDBsViolated != 0 {
			t.Errorf("%v: the broken budget is not counted in its scope alone", c)
		}
	}

	sick := func(s *script) {
		s.web("min", "2")
		s.start("r")
		s.editPod("web1", func(p *corev1.Pod) { p.Status.Conditions = nil })
	}
	play(t, "another pod is sick", func(s *script) { sick(s); s.evict("web0") }, "PodDisruptionBudget shop/web")
	play(t, "another pod fell sick that instant", func(s *script) { sick(s); s.tick = time.Millisecond; s.evict("web0") })
	play(t, "the sick pod goes", func(s *script) { sick(s); s.evict("web1") })
}

func TestForceBreaksBudgetsButNoPromise(t *testing.T) {
	s := newScript()
	s.web("max", "0")
	s.start("r", func(spec *v1alpha1.NodeRolloutSpec) { spec.Drain.Force = true })
	s.take("r", "n0")
	s.delete("web0")
	if report := s.report(Options{}, Scope{}); report.Err() != nil || report.PDBsViolated != 1 {
		t.Errorf("got %+v", report)
	}
}

func TestNodesGoDownEmpty(t *testing.T) {
	const occupied = "drain-first guarantee: node n0 was rebooted with pod shop/a on it"
	with := func(name string, place func(*script), want ...string) {
		t.Helper()
		play(t, name, func(s *script) { s.start("r"); s.take("r", "n0"); place(s); s.reboot("n0") }, want...)
	}
	tolerant := func(p *corev1.Pod) { p.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}} }
	finalizer := func(p *corev1.Pod) { p.Finalizers = []string{"example.com/hold"} }
	evicted := disruptedBy("EvictionByEvictionAPI")

	with("a pod", func(s *script) { s.pod("a", "n0") }, occupied)
	with("DaemonSet", func(s *script) {
		s.pod("a", "n0", func(p *corev1.Pod) { p.OwnerReferences = controlledBy("DaemonSet", "d") })
	})
	with("mirror", func(s *script) {
		s.pod("a", "n0", func(p *corev1.Pod) { p.Annotations[corev1.MirrorPodAnnotationKey] = "" })
	})
	with("finished", func(s *script) { s.pod("a", "n0", func(p *corev1.Pod) { p.Status.Phase = corev1.PodFailed }) })
	with("came back", func(s *script) { s.pod("a", "n0", tolerant) })
	with("tolerates something else", func(s *script) {
		s.pod("a", "n0", tolerant, func(p *corev1.Pod) { p.Spec.Tolerations[0].Effect = corev1.TaintEffectNoExecute })
	}, occupied)
	with("within its grace", func(s *script) { s.pod("a", "n0", evicted, finalizer, s.terminating(time.Hour)) }, occupied)
	with("held by a finalizer", func(s *script) { s.pod("a", "n0", evicted, finalizer, s.terminating(0)) })
	with("held by a dead kubelet", func(s *script) { s.pod("a", "n0", evicted, s.terminating(0)); s.ready("n0", false) })
	with("still being stopped", func(s *script) { s.pod("a", "n0", evicted, s.terminating(0)) }, occupied)

	play(t, "tolerant and never evicted", func(s *script) { s.pod("a", "n0", tolerant); s.adminCordon("n0", true); s.reboot("n0") }, occupied)
	play(t, "removed", func(s *script) { s.web("min", "3"); s.remove("n0") },
		"drain-first guarantee: node n0 was removed with pod shop/web0", "eviction guarantee: PodDisruptionBudget shop/web")
}

func TestWhatWasMissedIsNotPassed(t *testing.T) {
	s := newScript()
	s.pod("a", "n0")
	s.start("r")
	s.take("r", "n0")
	s.emit(event{object: s.pods["a"], deleted: true, missed: true})
	s.emit(event{object: &disruption{node: "n0", act: rebooted}, missed: true})
	if report := s.report(Options{}, Scope{}); len(report.Violations) != 0 || len(report.Unchecked) != 2 || report.Err() == nil {
		t.Errorf("got %+v", report)
	}
}
