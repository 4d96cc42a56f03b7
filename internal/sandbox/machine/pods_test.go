package machine_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemolt/nodemolt/internal/sandbox/machine"
	"github.com/nodemolt/nodemolt/internal/sandbox/sandboxtest"
	"github.com/nodemolt/nodemolt/internal/sandbox/workload"
)

func waitingReason(pod corev1.Pod) string {
	for _, status := range pod.Status.ContainerStatuses {
		if status.State.Waiting != nil {
			return status.State.Waiting.Reason
		}
	}
	return ""
}

func TestPodsStartAndStopOnTimers(t *testing.T) {
	env, _ := oneMachine(t)
	quick := workload.Pod("quick").Takes(100*time.Millisecond, 100*time.Millisecond).Edit(func(pod *corev1.PodTemplateSpec) {
		pod.Spec.InitContainers = []corev1.Container{
			{Name: "setup", Image: "a"}, {Name: "proxy", Image: "b", RestartPolicy: new(corev1.ContainerRestartPolicyAlways)},
		}
	})
	slow := workload.Pod("slow").Takes(time.Hour, 0)
	env.Launch(slow)
	env.Apply(quick)
	sandboxtest.Eventually(t, func() error { return equal("phase", env.Pods(slow)[0].Status.Phase, corev1.PodRunning) })
	env.Must(equal("ready", env.Pods(slow)[0].Status.ContainerStatuses[0].Ready, false))

	pod := env.Pods(quick)[0]
	sandboxtest.Consistently(t, 300*time.Millisecond, func() error {
		return equal("version of a pod at rest", env.Pods(quick)[0].ResourceVersion, pod.ResourceVersion)
	})
	env.Must(env.Client.Delete(t.Context(), &pod))
	sandboxtest.Eventually(t, func() error { return equal("pods", len(env.Pods(quick)), 0) })
}

func TestPodFaults(t *testing.T) {
	env, _ := oneMachine(t)
	crash, never := workload.Pod("crash").Fault(machine.CrashLoop), workload.Pod("never").Fault(machine.NeverStart)
	stuck, typo := workload.Pod("stuck").Fault(machine.IgnoreDeletion), workload.Pod("typo").Annotate("sandbox.nodemolt.io/start", "5")
	env.Launch(typo)
	env.Apply(crash, never, stuck)
	env.Must(env.Client.Delete(t.Context(), &env.Pods(stuck)[0]))
	for w, want := range map[*workload.Workload]string{
		crash: "Running CrashLoopBackOff", never: "Pending ContainerCreating", typo: "Pending CreateContainerConfigError",
	} {
		sandboxtest.Eventually(t, func() error {
			pod := env.Pods(w)[0]
			return equal(w.Name(), string(pod.Status.Phase)+" "+waitingReason(pod), want)
		})
	}
	sandboxtest.Consistently(t, 300*time.Millisecond, func() error { return equal("pods that ignore deletion", len(env.Pods(stuck)), 1) })

	for _, name := range []string{"crash", "stuck"} {
		env.Must(env.Machines.SetBehavior(t.Context(), env.Namespace, name, machine.Behavior{}))
	}
	sandboxtest.Eventually(t, func() error {
		return errors.Join(equal("stuck pods", len(env.Pods(stuck)), 0), equal("ready", env.Pods(crash)[0].Status.ContainerStatuses[0].Ready, true))
	})
}

func TestJobsFinishByTimeOnDemandAndByHook(t *testing.T) {
	env, _ := oneMachine(t)
	t.Cleanup(env.Machines.HookPods(func(pod *corev1.Pod) (machine.Behavior, bool) {
		return machine.Behavior{Exit: &machine.Exit{Code: 3, Message: "from " + pod.Name}}, pod.Namespace == env.Namespace
	}))
	timed, asked := workload.Job("timed", 2).Exits(machine.Exit{After: 100 * time.Millisecond}), workload.Job("asked", 1)
	env.Apply(timed, asked)
	hooked := workload.Pod("hooked").In(env.Namespace).OnPool(env.Pool).Objects()[0].(*corev1.Pod)
	hooked.Annotations = nil
	env.Create(hooked)
	env.Must(env.Machines.FinishPod(t.Context(), env.Namespace, env.Pods(asked)[0].Name, 0, "done"))

	for name, want := range map[string]int32{"timed": 2, "asked": 1} {
		job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: name}}
		sandboxtest.Eventually(t, func() error {
			env.Refresh(job)
			return equal("successes of "+name, job.Status.Succeeded, want)
		})
	}
	sandboxtest.Eventually(t, func() error {
		env.Refresh(hooked)
		return equal("phase", hooked.Status.Phase, corev1.PodFailed)
	})
	end := hooked.Status.ContainerStatuses[0].State.Terminated
	env.Must(errors.Join(equal("exit code", end.ExitCode, 3), equal("message", end.Message, "from hooked")))
}

func TestBudgetRecoversAfterAnInstantStop(t *testing.T) {
	env, _ := oneMachine(t)
	db := workload.StatefulSet("db", 1).MaxUnavailable("1")
	env.Apply(db)
	for range 15 {
		evicted := env.Pods(db)[0]
		sandboxtest.Eventually(t, func() error {
			return env.Client.SubResource("eviction").Create(t.Context(), &evicted, &policyv1.Eviction{})
		})
		sandboxtest.Eventually(t, func() error {
			pods := env.Pods(db)
			return equal("replaced", len(pods) == 1 && pods[0].UID != evicted.UID && pods[0].Status.Phase == corev1.PodRunning, true)
		})
		pdb := &policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Name: "db"}}
		env.Refresh(pdb)
		env.Must(equal("pods that the budget still expects to go", len(pdb.Status.DisruptedPods), 0))
	}
}

func TestFinalizerKeepsAStoppedPod(t *testing.T) {
	env, _ := oneMachine(t)
	held := workload.Pod("held").Edit(func(pod *corev1.PodTemplateSpec) { pod.Finalizers = []string{"example.com/hold"} })
	env.Apply(held)
	pod := &env.Pods(held)[0]
	env.Must(env.Client.Delete(t.Context(), pod))
	sandboxtest.Eventually(t, func() error {
		env.Refresh(pod)
		return errors.Join(equal("phase", pod.Status.Phase, corev1.PodFailed), equal("grace", *pod.DeletionGracePeriodSeconds, 0))
	})
	env.Must(equal("finalizers", strings.Join(pod.Finalizers, ""), "example.com/hold"))
}
