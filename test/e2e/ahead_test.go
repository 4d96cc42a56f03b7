package e2e

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/sandbox/machine"
	"github.com/nodemolt/nodemolt/internal/sandbox/sandboxtest"
	"github.com/nodemolt/nodemolt/internal/sandbox/workload"
)

func TestASlowPodMovesAheadOfItsNodeUnlessThatIsTurnedOff(t *testing.T) {
	env := start(t, 4)
	slow := workload.Deployment("slow", 3).MaxUnavailable("1").CPU("2")
	// The first node stays empty, so it goes first. The next to reboot uses up maxUnavailable.
	setCordon(env, 0, true)
	env.Apply(slow)
	setCordon(env, 0, false)
	for _, p := range env.Pods(slow) {
		// The planner learns a start time from these conditions, and the test need not sit through it.
		at := slices.IndexFunc(p.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodScheduled })
		p.Status.Conditions[at].LastTransitionTime = metav1.NewTime(time.Now().Add(-20 * time.Minute))
		env.Must(env.Client.Status().Update(t.Context(), &p))
	}
	for node := 1; node < 4; node++ {
		env.Machines.Get(env.NodeName(node)).SetFaults(machine.Faults{NeverReturns: true})
	}
	// Only pods older than the rollout move, and times are kept to the second.
	time.Sleep(time.Second)

	strategy := atOnce(1)
	strategy.MoveAhead = new(false)
	r := env.Rollout(Spec{Strategy: strategy})
	var down *machine.Machine
	sandboxtest.Eventually(t, func() error {
		for node := 1; node < 4; node++ {
			if m := env.Machines.Get(env.NodeName(node)); !m.Running() {
				down = m
			}
		}
		return sandboxtest.Expect(down != nil, "no node is unavailable yet")
	})
	env.WaitUp(slow)
	sandboxtest.Consistently(t, 2*time.Second, func() error {
		return sandboxtest.Expect(env.Judge().Evictions == 1, "a pod was moved ahead, though that is turned off")
	})

	env.Edit(r, func() { r.Spec.Strategy.MoveAhead = nil })
	sandboxtest.Eventually(t, func() error { return sandboxtest.Expect(env.Judge().Evictions > 1, "no pod has moved ahead") })
	if started := cordoned(env); !slices.Equal(started, []string{down.Name()}) {
		t.Errorf("cordoned = %v, want only %s", started, down.Name())
	}
	for node := 1; node < 4; node++ {
		env.Machines.Get(env.NodeName(node)).SetFaults(machine.Faults{})
	}
	env.Must(down.PowerOn(t.Context()))
	env.WaitPhase(r, v1alpha1.RolloutSucceeded)
}
