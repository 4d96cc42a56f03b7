package e2e

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/sandbox/machine"
	"github.com/nodemolt/nodemolt/internal/sandbox/sandboxtest"
)

// staticPod stands for the mirror pod that a kubelet would make.
func staticPod(env *Env, node int) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "etcd-" + env.NodeName(node), Annotations: map[string]string{corev1.MirrorPodAnnotationKey: "hash"}},
		Spec: corev1.PodSpec{
			NodeName: env.NodeName(node), AutomountServiceAccountToken: new(false),
			Containers: []corev1.Container{{Name: "etcd", Image: "example.invalid/etcd"}},
		},
	}
	env.Create(pod)
	return pod
}

func waitReady(t *testing.T, env *Env, pod *corev1.Pod) {
	sandboxtest.Eventually(t, func() error {
		env.Refresh(pod)
		return sandboxtest.Expect(len(pod.Status.ContainerStatuses) == 1 && pod.Status.ContainerStatuses[0].Ready, "%s is not ready", pod.Name)
	})
}

// The quorum spans the cluster, so no other test of this package may add control-plane nodes.
func TestAControlPlaneNodeThatLosesItsStaticPodHoldsTheOthers(t *testing.T) {
	const fault = "sandbox.nodemolt.io/fault"
	t.Parallel()
	env := shared.Env(t)
	machines := env.AddNodes(3, func(s *machine.Spec) { s.Labels["node-role.kubernetes.io/master"] = "" })
	env.AddNodes(1, func(s *machine.Spec) { s.Labels["type"] = "virtual-kubelet" })
	etcd := staticPod(env, 0)
	waitReady(t, env, etcd)
	machines[0].SetFaults(machine.Faults{NeverReturns: true})
	failing := env.Rollout(Spec{Target: only(env, 0), Preflight: unchecked})
	sandboxtest.Eventually(t, func() error { return sandboxtest.Expect(!machines[0].Running(), "the first node is still up") })
	rest := env.Rollout(Spec{Target: only(env, 1, 2, 3), Strategy: atOnce(4), Preflight: unchecked})
	// Only the quorum is to block the second rollout, and not the first one's limit.
	env.Edit(failing, func() { failing.Spec.Strategy = atOnce(4) })
	sandboxtest.WantText(t, waiting(env, rest, v1alpha1.ReasonOtherRollout).Message, "one at a time", failing.Name)

	env.Edit(etcd, func() { etcd.Annotations[fault] = string(machine.CrashLoop) })
	machines[0].SetFaults(machine.Faults{})
	env.Must(machines[0].PowerOn(t.Context()))
	timeOut(env, failing, "the static pod")
	env.WaitPhase(failing, v1alpha1.RolloutFailed)
	sandboxtest.WantText(t, ready(failing).Message, etcd.Name, "kubectl uncordon "+env.NodeName(0))
	sandboxtest.WantText(t, waiting(env, rest, v1alpha1.ReasonControlPlane).Message, etcd.Name, "ignoreControlPlaneHealth")
	if env.WantReboots(1, 0, 0, 0); len(cordoned(env)) != 1 {
		t.Errorf("cordoned = %v, want the failed node", cordoned(env))
	}

	// A reboot that goes well releases the node, and with it the others.
	env.Edit(etcd, func() { delete(etcd.Annotations, fault) })
	env.WaitPhase(env.Rollout(Spec{Target: only(env, 0), Strategy: atOnce(4), Preflight: unchecked}), v1alpha1.RolloutSucceeded)
	env.WaitPhase(rest, v1alpha1.RolloutSucceeded)
	sandboxtest.WantText(t, ready(rest).Message, "left out 1 virtual node ("+env.NodeName(3)+")")
	env.WantReboots(2, 1, 1, 0)
	wantClean(t, env)
	if report := env.Judge(); report.MostNodesDown != 1 {
		t.Errorf("%d nodes were down at once", report.MostNodesDown)
	}
}
