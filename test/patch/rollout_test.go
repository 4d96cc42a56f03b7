package patch

import (
	"fmt"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/agent/packages"
	"github.com/nodemolt/nodemolt/internal/controller"
	"github.com/nodemolt/nodemolt/internal/sandbox/machine"
	"github.com/nodemolt/nodemolt/internal/sandbox/patchsim"
	"github.com/nodemolt/nodemolt/internal/sandbox/sandboxtest"
	"github.com/nodemolt/nodemolt/internal/sandbox/workload"
)

func TestEveryNodeGetsTheCanarysSet(t *testing.T) {
	p := start(t, 3, openssl, kernel, patchsim.Update{Name: "kubelet", Version: 1}, patchsim.Update{Name: "nvidia-driver", Version: 1})
	p.Apply(workload.Deployment("web", 3).MaxUnavailable("1"))
	r := p.patch(func(s *v1alpha1.NodeRolloutSpec) { s.Strategy.Soak, s.Patch.Exclude = "1h", []string{"nvidia-*"} })
	p.WaitRollout(r, func(r *v1alpha1.NodeRollout) bool {
		return len(r.Status.Waiting) == 1 && r.Status.Waiting[0].Reason == v1alpha1.ReasonSoak
	})
	const level = "linux-image-azure=1 openssl=1 reboots=1"
	canary := p.Machines.Get(r.Status.Patch.ResolvedBy)
	p.want(level, canary)
	p.want("reboots=0", slices.DeleteFunc(slices.Clone(p.machines), func(m *machine.Machine) bool { return m == canary })...)

	p.Publish(patchsim.Update{Name: "openssl", Version: 2})
	p.Edit(r, func() { r.Spec.Strategy.Soak = "0" })
	p.WaitPhase(r, v1alpha1.RolloutSucceeded)
	p.want(level, p.machines...)
	sandboxtest.WantText(t, r.Status.Outcome.Message, "patched 3 nodes to package set "+r.Status.Patch.Level, "2 packages", "rebooted 3")
	for _, m := range p.machines {
		if state := p.NodeState(m.Name()); state.Status.Patch.Level != r.Status.Patch.Level || state.Spec.Patch != nil {
			t.Errorf("%s has the request %v and the report %v", m.Name(), state.Spec.Patch, state.Status.Patch)
		}
	}
}

func TestOnlyNodesThatNeedItAreDrained(t *testing.T) {
	p := start(t, 3, openssl)
	windows := p.AddNodes(1, func(s *machine.Spec) { s.OS = "windows" })[0]
	p.KillAgent(windows.Name())
	stays := workload.Deployment("stays", 1).OnNode(p.NodeName(0))
	p.Apply(stays)
	before := p.Pods(stays)[0].UID
	p.Must(p.machines[2].RequireReboot())

	r := p.patch()
	p.WaitPhase(r, v1alpha1.RolloutSucceeded)
	p.want("openssl=1 reboots=0", p.machines[:2]...)
	p.want("openssl=1 reboots=1", p.machines[2])
	p.want("reboots=0", windows)
	if p.Pods(stays)[0].UID != before || r.Status.Patch.Unsupported != 1 {
		t.Errorf("a pod was moved, or the Windows node is not counted: %+v", r.Status.Patch)
	}
	sandboxtest.WantText(t, r.Status.Outcome.Message, "patched 3 nodes", "rebooted 1", "1 Windows node")

	r = p.patch(func(s *v1alpha1.NodeRolloutSpec) { s.NodeNames = []string{windows.Name()} })
	p.WaitPhase(r, v1alpha1.RolloutFailed)
	sandboxtest.WantText(t, r.Status.Outcome.Message, "Windows")
}

func TestPendingRebootsAreReported(t *testing.T) {
	p := start(t, 2, kernel)
	// Neither a PDB that blocks every drain nor surge with no cloud matters when nothing is drained.
	p.Apply(workload.Deployment("web", 2).MaxUnavailable("0"))
	r := p.patch(func(s *v1alpha1.NodeRolloutSpec) {
		s.Patch.Reboot, s.Strategy.MaxSurge = new(false), new(intstr.FromInt32(1))
	})
	p.WaitPhase(r, v1alpha1.RolloutSucceeded)
	p.want("linux-image-azure=1 reboots=0", p.machines...)
	sandboxtest.WantText(t, r.Status.Outcome.Message, "a reboot is pending on "+p.NodeName(0))
	if r.Status.Patch.RebootsPending != 2 {
		t.Errorf("%d reboots are pending, want 2", r.Status.Patch.RebootsPending)
	}
}

func TestTroubleThatPassesIsShownAndRetried(t *testing.T) {
	p := start(t, 1, openssl)
	host := p.Packages.Host(p.machines[0])
	p.SetDown(true)
	r := p.patch()
	for _, reason := range []v1alpha1.Reason{v1alpha1.ReasonPackageLock, v1alpha1.ReasonDiskFull} {
		host.SetTrouble(&packages.Trouble{Reason: reason, Message: "as the host says"})
		p.WaitInFlight(r, reason)
	}
	host.SetTrouble(nil)
	p.WaitInFlight(r, v1alpha1.ReasonMirrorUnreachable)
	if p.Node(p.NodeName(0)).Spec.Unschedulable {
		t.Error("the node is cordoned")
	}
	p.Edit(r, func() { r.Spec.Patch.Mirror = "http://mirror.example.com/ubuntu" })
	p.WaitPhase(r, v1alpha1.RolloutSucceeded)
	p.want("openssl=1 reboots=0", p.machines...)
}

func TestTroubleThatLastsHaltsTheRollout(t *testing.T) {
	p := start(t, 3, openssl)
	p.SetDown(true)
	r := p.patch(func(s *v1alpha1.NodeRolloutSpec) { s.Strategy.NodeTimeout = "2s" })
	p.WaitPhase(r, v1alpha1.RolloutFailed)
	if r.Status.Outcome.Reason != v1alpha1.ReasonCanaryFailed || r.Status.Nodes.Failed != 1 {
		t.Errorf("the status is %+v", r.Status)
	}

	p.SetDown(false)
	r = p.patch(func(s *v1alpha1.NodeRolloutSpec) { s.Strategy.Soak = "1h" })
	p.WaitRollout(r, func(r *v1alpha1.NodeRollout) bool { return r.Status.Nodes.Done == 1 })
	p.Withdraw(openssl)
	p.Edit(r, func() { r.Spec.Strategy.Soak = "0" })
	p.WaitPhase(r, v1alpha1.RolloutFailed)
	if failed := r.Status.Failed; len(failed) != 1 || failed[0].Reason != v1alpha1.ReasonPackageMissing || r.Status.Nodes.Pending != 1 {
		t.Errorf("the status is %+v", r.Status)
	}
}

func TestAMalformedSetIsNotRecorded(t *testing.T) {
	p := start(t, 2, openssl, patchsim.Update{Name: "not a name", Version: 1})
	r := p.patch()
	p.WaitPhase(r, v1alpha1.RolloutFailed)
	if r.Status.Patch != nil || r.Status.Failed[0].Reason != v1alpha1.ReasonInvalidPackageSet {
		t.Errorf("the status is %+v", r.Status)
	}
	p.want("reboots=0", p.machines...)
}

func (p *pool) waitInstalling(m *machine.Machine) {
	sandboxtest.Eventually(p.t, func() error {
		state := &v1alpha1.NodeState{ObjectMeta: metav1.ObjectMeta{Name: m.Name()}}
		_ = p.Client.Get(p.t.Context(), client.ObjectKeyFromObject(state), state)
		request, report := state.Spec.Patch, state.Status.Patch
		if request != nil && request.Drain == v1alpha1.PatchDrainDone && report != nil && report.ID == request.ID || report != nil && report.Level != "" {
			return nil
		}
		return fmt.Errorf("%s is not installing: %+v", m.Name(), report)
	})
}

func TestKillingTheAgentOrTheController(t *testing.T) {
	t.Parallel()
	opts := options()
	opts.AdjustController = func(o *controller.Options) { o.LeaseDuration = 3 * time.Second }
	p := newPool(t, sandboxtest.Dedicated(t, opts), 2, kernel)
	p.SetInstallTime(time.Second)
	p.Apply(workload.Deployment("web", 1).OnNode(p.NodeName(1)))
	r := p.patch()
	for _, m := range p.machines {
		p.waitInstalling(m)
		p.KillAgent(m.Name())
		p.KillController()
		p.StartAgent(m.Name())
		p.StartController()
	}
	p.WaitPhase(r, v1alpha1.RolloutSucceeded)
	p.want("linux-image-azure=1 reboots=1", p.machines...)
	for _, m := range p.machines {
		if installs := p.disk(m).Installs; installs != 1 {
			t.Errorf("%s installed %d times", m.Name(), installs)
		}
	}
}
