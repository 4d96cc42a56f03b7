package e2e

import (
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/sandbox/machine"
	"github.com/nodemolt/nodemolt/internal/sandbox/sandboxtest"
	"github.com/nodemolt/nodemolt/internal/sandbox/workload"
)

func TestVanishedNodeFreesItsSlotAndNewOnesAreLeftAlone(t *testing.T) {
	t.Parallel()
	env := shared.Env(t)
	machines := env.AddNodes(3)
	machines[0].SetFaults(machine.Faults{NeverReturns: true})
	r := env.Rollout(Spec{Strategy: atOnce(1)})
	sandboxtest.Eventually(t, func() error { return sandboxtest.Expect(!machines[0].Running(), "the first node is still up") })

	env.AddNodes(1)
	_, err := machines[1].Recreate(t.Context())
	env.Must(err)
	env.Must(machines[0].Vanish(t.Context()))
	env.WaitPhase(r, v1alpha1.RolloutSucceeded)
	if want := (v1alpha1.NodeCounts{Total: 3, Done: 1, Gone: 2}); r.Status.Nodes != want {
		t.Errorf("counts = %+v", r.Status.Nodes)
	}
	for node, want := range map[int]int{1: 0, 2: 1, 3: 0} {
		if got := env.Machines.Get(env.NodeName(node)).Reboots(); got != want {
			t.Errorf("node %d rebooted %d times", node, got)
		}
	}
	wantClean(t, env)
}

// timeOut ends the patience for a node once it has waited a while for something.
func timeOut(env *Env, r *Rollout, awaited string) {
	env.WaitRollout(r, func(r *Rollout) bool {
		return len(r.Status.InFlight) == 1 && strings.Contains(r.Status.InFlight[0].Message, awaited)
	})
	env.Edit(r, func() { r.Spec.Strategy.NodeTimeout = "4s" })
}

// release wants the node kept cordoned by a rollout that has ended, and runs the command that the rollout names.
func release(t *testing.T, env *Env, r *Rollout, node int) {
	t.Helper()
	if got := cordoned(env); len(got) != 1 || got[0] != env.NodeName(node) {
		t.Errorf("cordoned = %v, want only the failed node", got)
	}
	sandboxtest.WantText(t, r.Status.Failed[0].Message, "kubectl uncordon "+env.NodeName(node))
	setCordon(env, node, false)
	sandboxtest.Eventually(t, func() error {
		return sandboxtest.Expect(len(marksOn(env)) == 0, "cordons, taints or labels are left: %v", marksOn(env))
	})
	wantClean(t, env)
}

func TestANodeThatDoesNotComeBackHaltsTheRollout(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		faults machine.Faults
		cause  string
	}{
		"never-returns": {machine.Faults{NeverReturns: true}, "new boot ID"},
		"same-boot":     {machine.Faults{SameBootID: true}, "new boot ID"},
		"ignores":       {machine.Faults{IgnoresReboot: true}, "new boot ID"},
		"daemonset":     {machine.Faults{DaemonSetsFail: true}, "DaemonSet"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := shared.Env(t)
			machines := env.AddNodes(3, func(s *machine.Spec) { s.Faults = c.faults })
			env.Apply(workload.DaemonSet("network"))
			strategy := atOnce(2)
			strategy.Canary, strategy.MaxFailedNodes = new(int32(1)), 3
			r := env.Rollout(Spec{Strategy: strategy})
			timeOut(env, r, c.cause)
			env.WaitPhase(r, v1alpha1.RolloutFailed)
			if ready(r).Reason != string(v1alpha1.ReasonCanaryFailed) || r.Status.Nodes.Pending != 2 {
				t.Errorf("reason %s, counts %+v", ready(r).Reason, r.Status.Nodes)
			}
			sandboxtest.WantText(t, ready(r).Message, env.NodeName(0), c.cause)
			if machines[0].Reboots() > 1 || env.NodeState(env.NodeName(0)).Spec.Reboot != nil {
				t.Error("the failed node was, or may yet be, rebooted again")
			}
			release(t, env, r, 0)
		})
	}
}

func TestFailedNodesAreToleratedUpToTheLimit(t *testing.T) {
	t.Parallel()
	env := shared.Env(t)
	machines := env.AddNodes(3)
	machines[0].SetFaults(machine.Faults{IgnoresReboot: true})
	strategy := atOnce(1)

	halting := env.Rollout(Spec{Strategy: strategy})
	timeOut(env, halting, "new boot ID")
	env.WaitPhase(halting, v1alpha1.RolloutFailed)
	sandboxtest.WantText(t, ready(halting).Message, "maxFailedNodes")
	env.WantReboots(0, 0, 0)
	release(t, env, halting, 0)

	strategy.MaxUnavailable, strategy.MaxFailedNodes = atOnce(2).MaxUnavailable, 1
	tolerant := env.Rollout(Spec{Strategy: strategy})
	done(env, tolerant, 2)
	timeOut(env, tolerant, "new boot ID")
	env.WaitPhase(tolerant, v1alpha1.RolloutFailed)
	env.WantReboots(0, 1, 1)
	release(t, env, tolerant, 0)
}

func TestAStaleReadyDoesNotFreeTheSlot(t *testing.T) {
	t.Parallel()
	env := shared.Env(t)
	env.AddNodes(2, func(s *machine.Spec) { s.Faults.StaleReady, s.RebootTime = true, 3*time.Second })
	env.Apply(workload.DaemonSet("network").Takes(2*time.Second, 0))
	r := env.Rollout(Spec{Strategy: atOnce(1)})
	env.WaitPhase(r, v1alpha1.RolloutSucceeded)
	first, second := env.NodeState(env.NodeName(0)).Progress(r.UID), env.NodeState(env.NodeName(1)).Progress(r.UID)
	if took := second.StartTime.Sub(first.StartTime.Time); took < 5*time.Second {
		t.Errorf("the second node started %s after the first, before its reboot and its DaemonSet", took)
	}
}

func TestDaemonSetPodsThatAShutdownEndsAreWaitedFor(t *testing.T) {
	t.Parallel()
	env := shared.Env(t)
	env.AddNodes(2, func(s *machine.Spec) { s.GracefulShutdown = true })
	network := workload.DaemonSet("network").Takes(2*time.Second, 0)
	env.Apply(network)
	r := env.Rollout(Spec{Strategy: atOnce(1)})
	env.WaitPhase(r, v1alpha1.RolloutSucceeded)
	pods := env.Pods(network)
	if len(pods) != 2 {
		t.Fatalf("the DaemonSet has %d pods, want 2", len(pods))
	}
	for _, p := range pods {
		if p.CreationTimestamp.Before(r.Status.StartTime) || !p.Status.ContainerStatuses[0].Ready {
			t.Errorf("pod %s is not a Ready replacement: %+v", p.Name, p.Status)
		}
	}
}

func TestANodeWithNoAgentIsNamedBeforeAnyCordon(t *testing.T) {
	env := start(t, 2)
	sandboxtest.Eventually(t, func() error {
		var state v1alpha1.NodeState
		_ = env.Client.Get(t.Context(), client.ObjectKey{Name: env.NodeName(1)}, &state)
		return sandboxtest.Expect(state.Reporting(time.Now()), "no report yet")
	})
	// Its last report is fresh, so only a probe can tell.
	env.KillAgent(env.NodeName(1))
	r := env.Rollout(Spec{Drain: v1alpha1.DrainSettings{Timeout: "1s"}})
	sandboxtest.WantText(t, env.WaitReason(r, v1alpha1.ReasonAgentMissing), env.NodeName(1))
	wantClean(t, env)
	env.WaitRollout(r, func(r *Rollout) bool {
		return meta.IsStatusConditionTrue(r.Status.Conditions, v1alpha1.ConditionStalled)
	})
	sandboxtest.WantText(t, event(t, env, r, "Stalled"), env.NodeName(1))

	env.Edit(r, func() { r.Spec.Preflight.WhenBlocked = v1alpha1.BlockedProceed })
	done(env, r, 1)
	env.StartAgent(env.NodeName(1))
	env.WaitPhase(r, v1alpha1.RolloutSucceeded)
	env.WantReboots(1, 1)
}

func TestPodsThatCanOnlyReturnGoSingly(t *testing.T) {
	env := start(t, 3)
	env.Apply(
		workload.StatefulSet("local", 3).LocalVolumes(env.NodeName(0), env.NodeName(1), env.NodeName(2)).Takes(time.Second, 0),
		workload.Deployment("spread", 3).AntiAffinity().MaxUnavailable("1"),
	)
	env.WaitPhase(env.Rollout(Spec{Strategy: atOnce(3)}), v1alpha1.RolloutSucceeded)
	if report := env.Judge(); report.MostNodesDown != 1 || report.NodesRestarted != 3 {
		t.Errorf("%d nodes were down at once, and %d restarted", report.MostNodesDown, report.NodesRestarted)
	}
}

func TestOneNodePoolRestartsOnceTheOutageIsAccepted(t *testing.T) {
	env := start(t, 1)
	web := workload.Deployment("web", 2)
	env.Apply(web, workload.Deployment("single", 1))
	r := env.Rollout(Spec{})
	sandboxtest.WantText(t, env.WaitReason(r, v1alpha1.ReasonPreflight), "implicit budget", env.Namespace+"/web")
	env.Edit(r, func() { r.Spec.Drain.IgnoreImplicitBudgets = true })
	env.WaitPhase(r, v1alpha1.RolloutSucceeded)
	env.WaitUp(web)
	env.WantReboots(1)
}

func TestNoRoomIsExplainedAndCanBeOverridden(t *testing.T) {
	env := start(t, 2)
	env.Apply(workload.Deployment("big", 2).CPU("6"))
	r := env.Rollout(Spec{Action: v1alpha1.ActionDrain, Target: only(env, 0), Preflight: unchecked})
	sandboxtest.WantText(t, env.WaitReason(r, v1alpha1.ReasonNoRoom), env.Namespace+"/big", "cpu", "ignorePlacement")
	if len(cordoned(env)) > 0 {
		t.Error("cordoned with nowhere for its pod to go")
	}
	env.Edit(r, func() { r.Spec.Strategy.IgnorePlacement = true })
	env.WaitPhase(r, v1alpha1.RolloutSucceeded)
}

func TestANodeWithADeadKubeletGoesFirstAndItsPodsAreNotWaitedForForEver(t *testing.T) {
	t.Parallel()
	env := shared.Env(t)
	machines := env.AddNodes(3)
	env.Apply(workload.Deployment("web", 1).Prefer(env.NodeName(2)).Edit(grace(1)))
	env.Must(machines[2].StopKubelet(t.Context()))
	r := env.Rollout(Spec{Strategy: atOnce(1), Drain: v1alpha1.DrainSettings{TerminatingTimeout: "1h"}})
	sandboxtest.WantText(t, env.WaitInFlight(r, v1alpha1.ReasonPodTerminating).Message, "kubelet")
	env.Edit(r, func() { r.Spec.Drain.TerminatingTimeout = "1s" })
	env.WaitPhase(r, v1alpha1.RolloutSucceeded)
	if order := doneOrder(env, r); order[0] != env.NodeName(2) {
		t.Errorf("order = %v", order)
	}
}
