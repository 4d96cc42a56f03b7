package referee

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
)

// closeWindow ends the only opening of pool p now.
func (s *script) closeWindow() {
	s.log = append(s.log, event{initial: true, object: windows{"p", []Interval{{End: s.now}}}})
}

func TestPromise7(t *testing.T) {
	play(t, "all inside the window", func(s *script) {
		s.web("max", "1")
		s.start("r")
		s.take("r", "n0")
		s.evict("web0")
		s.finish("r", "n0")
		s.closeWindow()
	})
	play(t, "all after the closing", func(s *script) {
		s.web("max", "1")
		s.start("r")
		s.closeWindow()
		s.take("r", "n0")
		s.evict("web0")
		s.finish("r", "n0")
	}, "maintenance-window guarantee: node n0 was cordoned", "maintenance-window guarantee: pod shop/web0 was evicted from node n0", "maintenance-window guarantee: node n0 was rebooted")
	play(t, "before the opening", func(s *script) {
		s.emit(event{initial: true, object: windows{"p", []Interval{{Start: s.now.Add(time.Hour)}}}})
		s.start("r")
		s.take("r", "n0")
	}, "maintenance-window guarantee: node n0 was cordoned")
	play(t, "force is no excuse", func(s *script) {
		s.pod("lone", "n0")
		s.start("r", func(spec *v1alpha1.NodeRolloutSpec) { spec.Drain.Force = true })
		s.take("r", "n0")
		s.closeWindow()
		s.delete("lone")
	}, "maintenance-window guarantee: pod shop/lone was deleted from node n0")
	play(t, "a reboot that was under way comes back", func(s *script) {
		s.start("r")
		s.take("r", "n0")
		s.progress("r", "n0", v1alpha1.NodeRebooting)
		s.closeWindow()
		s.tick = reactionTime / 2
		s.reboot("n0")
		s.mark("", "n0", false)
	})
	play(t, "an empty surge node may go, and one with a pod may not", func(s *script) {
		s.start("r", surge)
		s.join("empty", "p", true)
		s.join("busy", "p", true)
		s.pod("lone", "busy")
		s.closeWindow()
		s.take("r", "empty")
		s.remove("empty")
		s.take("r", "busy")
		s.evict("lone")
	}, "maintenance-window guarantee: node busy was cordoned", "maintenance-window guarantee: pod shop/lone was evicted")
	play(t, "a new node and another pool are free", func(s *script) {
		s.closeWindow()
		s.join("new", "p", true)
		s.edit("new", func(n *corev1.Node) { n.Spec.Taints = []corev1.Taint{{Key: v1alpha1.StartupTaint}} })
		s.reboot("new")
		s.join("other", "q", true)
		s.start("r", only("other"))
		s.take("r", "other")
		s.finish("r", "other")
	})
}

func TestWhatAGapHidesIsUncheckedAndNoViolation(t *testing.T) {
	s := newScript()
	s.start("r", unavailable("2"))
	lost := gap{resource: "nodestates", after: uint64(len(s.log))}
	s.mark("r", "n0", true)
	s.progress("r", "n0", v1alpha1.NodeRebooting)
	lost.through = uint64(len(s.log))
	s.mark("r", "n1", true)
	s.log = append(s.log, event{initial: true, object: lost})

	report := s.report(Options{}, Scope{})
	wantViolations(t, report, "crash-safety guarantee: node n1 was cordoned")
	if len(report.Unchecked) != 1 || !strings.Contains(report.Unchecked[0], "node n0 was cordoned") {
		t.Errorf("unchecked = %q", report.Unchecked)
	}
}
