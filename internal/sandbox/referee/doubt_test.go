package referee

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
)

func (s *script) editRollout(name string, change func(*v1alpha1.NodeRollout)) {
	s.rollouts[name] = s.rollouts[name].DeepCopy()
	change(s.rollouts[name])
	s.emit(event{object: s.rollouts[name]})
}

func (s *script) suspend(on bool) {
	s.editRollout("r", func(o *v1alpha1.NodeRollout) { o.Spec.Suspend = on })
}

func (s *script) cancel(on bool) {
	s.editRollout("r", func(o *v1alpha1.NodeRollout) { store(o.Annotations, v1alpha1.CancelAnnotation, string(o.UID), !on) })
}

func (s *script) pauseAll(on bool) {
	namespace := &corev1.Namespace{ObjectMeta: s.meta(v1alpha1.SystemNamespace)}
	store(namespace.Labels, v1alpha1.PausedLabel, "true", !on)
	s.emit(event{object: namespace})
}

func TestNothingBeginsAfterAStop(t *testing.T) {
	for how, stop := range map[string]func(*script, bool){"suspend": (*script).suspend, "cancel": (*script).cancel, "pause all": (*script).pauseAll} {
		for step, take := range map[string]func(*script){
			"started node n1":                 func(s *script) { s.progress("r", "n1", v1alpha1.NodeDraining) },
			"took a pod off node n0":          func(s *script) { s.evict("a") },
			"asked for the reboot of node n0": func(s *script) { s.progress("r", "n0", v1alpha1.NodeRebooting) },
		} {
			stopped := func(s *script, since time.Duration) {
				s.pod("a", "n0")
				s.start("r")
				s.take("r", "n0")
				stop(s, true)
				s.now = s.now.Add(since)
			}
			name := how + "/" + step
			play(t, name, func(s *script) { stopped(s, time.Minute); take(s) }, "fail-safe guarantee: rollout r "+step+" long after")
			play(t, name+"/at once", func(s *script) { stopped(s, 0); take(s) })
			play(t, name+"/lifted", func(s *script) { stopped(s, time.Minute); stop(s, false); take(s) })
		}
	}

	returnsSurge := func(paused bool) func(*script) {
		return func(s *script) {
			s.pod("a", "n0")
			s.start("r", surge)
			s.cancel(true)
			s.pauseAll(paused)
			s.now = s.now.Add(time.Minute)
			s.progress("r", "n0", v1alpha1.NodeDraining)
			s.evict("a")
		}
	}
	play(t, "a cancelled rollout returns its surge", returnsSurge(false))
	play(t, "but evicts nothing in a paused cluster", returnsSurge(true), "took a pod off node n0 long after the cluster was paused")
}

func TestAnExpiredRequestRebootsNothing(t *testing.T) {
	asked := func(lifetime time.Duration) func(*script) {
		return func(s *script) {
			s.start("r")
			s.take("r", "n0")
			s.progress("r", "n0", v1alpha1.NodeRebooting)
			s.log[len(s.log)-1].object.(*v1alpha1.NodeState).Spec.Reboot.Expires = new(metav1.NewTime(s.now.Add(lifetime)))
			s.now = s.now.Add(time.Hour)
			s.reboot("n0")
		}
	}
	play(t, "in time", asked(2*time.Hour))
	play(t, "too late", asked(time.Minute), "fail-safe guarantee: node n0 was rebooted on request")
}
