package patch

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/sandbox/machine"
	"github.com/nodemolt/nodemolt/internal/sandbox/patchsim"
	"github.com/nodemolt/nodemolt/internal/sandbox/sandboxtest"
	"github.com/nodemolt/nodemolt/internal/sandbox/workload"
)

var systemd = patchsim.Update{Name: "systemd", Version: 1}

// waitDrainedInstall returns once the agent of an empty node is installing.
func (p *pool) waitDrainedInstall(m *machine.Machine) {
	p.t.Helper()
	p.until("the install on the drained node", func() bool {
		var state v1alpha1.NodeState
		_ = p.Client.Get(p.t.Context(), client.ObjectKey{Name: m.Name()}, &state)
		request, report := state.Spec.Patch, state.Status.Patch
		return request != nil && request.Drain == v1alpha1.PatchDrainDone && report != nil && report.ID == request.ID
	})
}

func TestSystemdAndTheRuntimeAreInstalledOnAnEmptyNode(t *testing.T) {
	p := start(t, 2, openssl, systemd, patchsim.Update{Name: "runc", Version: 1}, patchsim.Update{Name: "kubelet", Version: 1})
	m, web := p.machines[0], workload.Deployment("web", 4).MaxUnavailable("1")
	p.Apply(web)
	only := func(s *v1alpha1.NodeRolloutSpec) { s.NodeNames = []string{m.Name()} }

	r := p.patch(only, func(s *v1alpha1.NodeRolloutSpec) { s.Patch.Reboot = new(false) })
	p.WaitPhase(r, v1alpha1.RolloutSucceeded)
	p.want("openssl=1 reboots=0", m)
	sandboxtest.WantText(t, r.Status.Outcome.Message, "are open on "+m.Name(), "runc and systemd", "are excluded on "+m.Name(), "kubelet")

	release := p.Packages.Host(m).Hold()
	defer release()
	r = p.patch(only)
	p.waitDrainedInstall(m)
	for _, pod := range p.Pods(web) {
		if pod.Spec.NodeName == m.Name() {
			t.Errorf("%s is on the node during its install", pod.Name)
		}
	}
	if !p.Node(m.Name()).Spec.Unschedulable {
		t.Error("the node is not cordoned during its install")
	}
	release()
	p.WaitPhase(r, v1alpha1.RolloutSucceeded)
	p.want("openssl=1 runc=1 systemd=1 reboots=1", m)
}

func TestAPauseKeepsPodsOffANodeThatAwaitsItsReboot(t *testing.T) {
	p := start(t, 1, systemd)
	m := p.machines[0]
	release := p.Packages.Host(m).Hold()
	defer release()
	r := p.patch()
	p.waitDrainedInstall(m)
	p.Edit(r, func() {
		r.Spec.Schedule = &v1alpha1.Schedule{Blackouts: []v1alpha1.Blackout{{From: "2000-01-01", To: "2099-12-31"}}}
	})
	p.WaitRollout(r, func(r *v1alpha1.NodeRollout) bool { return r.Paused() })
	release()
	p.WaitInFlight(r, v1alpha1.ReasonRebootPending)
	if p.want("systemd=1 reboots=0", m); !p.Node(m.Name()).Spec.Unschedulable {
		t.Error("the node was uncordoned before its reboot")
	}
	p.Edit(r, func() { r.Spec.Schedule = nil })
	p.WaitPhase(r, v1alpha1.RolloutSucceeded)
	p.want("systemd=1 reboots=1", m)
}

func TestCancellingWaitsForTheInstall(t *testing.T) {
	p := start(t, 1, kernel)
	release := p.Packages.Host(p.machines[0]).Hold()
	defer release()
	r := p.patch()
	p.waitDrainedInstall(p.machines[0])
	p.Edit(r, func() { metav1.SetMetaDataAnnotation(&r.ObjectMeta, v1alpha1.CancelAnnotation, string(r.UID)) })
	p.WaitRollout(r, func(r *v1alpha1.NodeRollout) bool { return r.Status.Outcome != nil })
	if r.Status.Phase.Final() {
		t.Error("the rollout ended during an install")
	}
	release()
	p.WaitPhase(r, v1alpha1.RolloutCancelled)
	p.want("linux-image-azure=1 reboots=0", p.machines...)
}

func TestCancellingLeavesANodeWithARestartedSystemdCordonedUntilARestart(t *testing.T) {
	p := start(t, 1, systemd)
	m := p.machines[0]
	release := p.Packages.Host(m).Hold()
	defer release()
	r := p.patch()
	p.waitDrainedInstall(m)
	p.Edit(r, func() { metav1.SetMetaDataAnnotation(&r.ObjectMeta, v1alpha1.CancelAnnotation, string(r.UID)) })
	p.WaitRollout(r, func(r *v1alpha1.NodeRollout) bool { return r.Status.Outcome != nil })
	release()
	p.WaitPhase(r, v1alpha1.RolloutCancelled)
	if p.want("systemd=1 reboots=0", m); !p.Node(m.Name()).Spec.Unschedulable {
		t.Error("the node was uncordoned before its reboot")
	}
	p.WaitPhase(p.patch(func(s *v1alpha1.NodeRolloutSpec) { s.Action = v1alpha1.ActionRestart }), v1alpha1.RolloutSucceeded)
	if p.want("systemd=1 reboots=1", m); p.Node(m.Name()).Spec.Unschedulable {
		t.Error("the node is cordoned after its reboot")
	}
}
