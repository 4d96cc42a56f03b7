package referee

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
)

func mirror(p *corev1.Pod) { p.Annotations[corev1.MirrorPodAnnotationKey] = "hash" }

func TestQuorum(t *testing.T) {
	promote := func(s *script, names ...string) {
		for _, name := range names {
			s.edit(name, func(n *corev1.Node) { n.Labels["node-role.kubernetes.io/etcd"] = "" })
		}
	}
	// second has n1 cordoned, after something has happened to the rest of the control plane, n0 and n2.
	second := func(name string, change func(*spec), steps func(*script), want ...string) {
		t.Helper()
		play(t, name, func(s *script) {
			promote(s, "n0", "n1", "n2")
			s.pod("etcd", "n2", mirror)
			s.start("r", unavailable("4"), change)
			steps(s)
			s.take("r", "n1")
		}, want...)
	}
	plain, regardless := func(*spec) {}, func(o *spec) { o.Strategy.IgnoreControlPlaneHealth = true }
	const together = "control-plane guarantee: control-plane node n1 was cordoned while n0 was in flight"
	second("together", plain, func(s *script) { s.take("r", "n0") }, together)
	second("no setting allows that", regardless, func(s *script) { s.take("r", "n0") }, together)
	second("in two rollouts", plain, func(s *script) { s.start("b", unavailable("4")); s.take("b", "n0") }, together)
	second("in turn", plain, func(s *script) { s.take("r", "n0"); s.finish("r", "n0") })
	second("beside a worker", plain, func(s *script) { s.take("r", "n3") })
	second("another is down", plain, func(s *script) { s.ready("n0", false) }, "while n0 was not Ready")
	second("another fell that instant", plain, func(s *script) { s.tick = time.Millisecond; s.ready("n0", false) })
	second("another is down, with consent", regardless, func(s *script) { s.ready("n0", false) })
	second("another's etcd is down", plain, func(s *script) { s.editPod("etcd", unready) }, "while n2 had a static pod that was not Ready")
	second("it is the sick one", plain, func(s *script) { s.ready("n1", false) })

	wipe := func(o *spec) { o.Action, o.AllowDataLoss = v1alpha1.ActionReplace, true }
	gone := func(s *script) { s.take("r", "n0"); s.remove("n0") }
	replaced := func(s *script) { gone(s); s.join("x", "p", true); promote(s, "x") }
	second("one is removed", wipe, gone, "one that was removed had no replacement")
	second("and replaced", wipe, replaced)
	second("without consent", action(v1alpha1.ActionReplace), replaced, "control-plane guarantee: control-plane node n0 was removed or reimaged without allowDataLoss")

	play(t, "another falls during the drain", func(s *script) {
		promote(s, "n0", "n1")
		s.start("r")
		s.take("r", "n0")
		s.ready("n1", false)
		s.finish("r", "n0")
	}, "node n0 was rebooted while n1 was not Ready")
}

func TestANodeReturnsAsHealthyAsItWas(t *testing.T) {
	back := func(name string, pod []func(*corev1.Pod), after func(*script), want ...string) {
		t.Helper()
		play(t, name, func(s *script) {
			s.pod("a", "n0", pod...)
			s.start("r")
			s.take("r", "n0")
			s.progress("r", "n0", v1alpha1.NodeRebooting)
			s.reboot("n0")
			s.tick = time.Millisecond
			s.editPod("a", unready)
			after(s)
			s.progress("r", "n0", v1alpha1.NodeDone)
		}, want...)
	}
	type changes = []func(*corev1.Pod)
	daemon, nothing := owner("DaemonSet"), func(*script) {}
	back("a daemon is not back", changes{daemon}, nothing, "node-health guarantee: rollout r took node n0 to be back, but the pod of DaemonSet shop/web")
	back("a static pod is not back", changes{mirror}, nothing, "but the static pod shop/a was Ready before")
	back("it is back", changes{mirror}, func(s *script) { s.editPod("a", recovered) })
	back("and fails that instant", changes{mirror}, func(s *script) { s.editPod("a", recovered); s.editPod("a", unready) })
	back("a new pod has its place", changes{daemon}, func(s *script) { s.pod("b", "n0", daemon) })
	back("it was sick before", changes{daemon, unready}, nothing)
}

func TestAFailedNodeStaysCordoned(t *testing.T) {
	failed := func(name string, goesDown bool, steps func(*script), want ...string) {
		t.Helper()
		play(t, name, func(s *script) {
			s.start("r")
			s.take("r", "n0")
			s.progress("r", "n0", v1alpha1.NodeRebooting)
			if goesDown {
				s.reboot("n0")
			}
			s.progress("r", "n0", v1alpha1.NodeFailed)
			steps(s)
			s.end("r", v1alpha1.RolloutFailed, 0)
		}, want...)
	}
	keep := func(s *script) {
		s.edit("n0", func(n *corev1.Node) {
			delete(n.Annotations, v1alpha1.RolloutAnnotation)
			n.Annotations[v1alpha1.FailedAnnotation] = "now"
		})
	}
	uncordon := func(s *script) { s.mark("", "n0", false) }
	failed("kept", true, keep)
	failed("uncordoned", true, uncordon, "node-health guarantee: node n0 failed after its reboot, and was not kept cordoned")
	failed("it never went down", false, uncordon)
	failed("it came back late", true, func(s *script) { s.progress("r", "n0", v1alpha1.NodeDone); uncordon(s) })
	failed("an admin releases it", true, func(s *script) { s.adminCordon("n0", false); uncordon(s) })
}
