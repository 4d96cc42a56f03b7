package agent

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/agent/packages"
	"github.com/nodemolt/nodemolt/internal/image/patchset"
)

// gatedPatcher ends each call that has work to do with the next of its answers.
type gatedPatcher struct {
	answers chan error
	setting atomic.Value
	// kernel is the newest that is installed.
	kernel atomic.Value
}

func (p *gatedPatcher) Survey(_ context.Context, _ v1alpha1.PatchSettings, boot patchset.Boot) patchset.Survey {
	survey := patchset.Survey{Contents: &v1alpha1.PackageContents{OS: "test"}}
	if kernel := p.kernel.Load(); kernel != nil && kernel != boot.Kernel {
		survey.RebootCause = "a kernel waits"
	}
	return survey
}

func (p *gatedPatcher) await(ctx context.Context) error {
	select {
	case err := <-p.answers:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p *gatedPatcher) Resolve(ctx context.Context, _ v1alpha1.PatchSettings) (*v1alpha1.PackageSet, error) {
	return &v1alpha1.PackageSet{OS: "test"}, p.await(ctx)
}

func (p *gatedPatcher) Install(ctx context.Context, _ *v1alpha1.PatchRequest, _ patchset.Boot) (packages.Outcome, error) {
	return packages.Outcome{}, p.await(ctx)
}

func (p *gatedPatcher) SetUpdater(ctx context.Context, setting v1alpha1.UpdaterSetting) error {
	if before, _ := p.setting.Swap(setting).(v1alpha1.UpdaterSetting); before == "" && setting == "" {
		return nil
	}
	return p.await(ctx)
}

func (p *gatedPatcher) Wait(ctx context.Context) { _ = p.await(ctx) }

func (m *machine) awaitPatch(id string, state v1alpha1.PatchState, attempts int32) {
	m.Helper()
	m.await(string(state), func(s v1alpha1.NodeStateStatus) bool {
		return s.Patch != nil && s.Patch.ID == id && s.Patch.State == state && s.Patch.Attempts == attempts
	})
}

func TestAPatchRequestOutlastsTheAgentAndHoldsAReboot(t *testing.T) {
	m, patcher := newMachine(t), &gatedPatcher{answers: make(chan error)}
	m.create(false)
	must(t, m.patch(`{"patch":{"id":"a","install":{"os":"test"}}}`))
	ctx, kill := context.WithCancel(t.Context())
	ended := m.run(ctx, Options{Patcher: patcher}, nil)
	m.awaitPatch("a", v1alpha1.PatchRunning, 1)
	kill()
	ended()

	m.run(t.Context(), Options{Patcher: patcher}, nil)
	patcher.answers <- &packages.Trouble{Reason: v1alpha1.ReasonPackageLock, Message: "locked"}
	m.awaitPatch("a", v1alpha1.PatchRunning, 3)
	must(t, m.patch(`{"reboot":{"id":"r","bootID":"first"}}`))
	m.wantOrders(0)
	patcher.answers <- &packages.Trouble{Reason: v1alpha1.ReasonPackageMissing, Message: "gone"}
	m.awaitPatch("a", v1alpha1.PatchFailed, 3)
	eventually(t, "the reboot", func() bool { return m.orders.Load() == 1 })
	if report := m.state().Status.Patch; report.Reason != v1alpha1.ReasonPackageMissing || report.Level != "" {
		t.Errorf("the report is %+v", report)
	}
}

func TestAnEarlierAgentsInstallHoldsAReboot(t *testing.T) {
	const reboot = `"reboot":{"id":"r","bootID":"first"}`
	for name, c := range map[string]struct {
		spec, id string
		attempts int32
		end      v1alpha1.PatchState
	}{
		"the request stands":    {`{` + reboot + `}`, "a", 2, v1alpha1.PatchDone},
		"the request is gone":   {`{"patch":null,` + reboot + `}`, "a", 1, v1alpha1.PatchFailed},
		"there is a second one": {`{"patch":{"id":"b"},` + reboot + `}`, "b", 1, v1alpha1.PatchDone},
	} {
		t.Run(name, func(t *testing.T) {
			m, patcher := newMachine(t), &gatedPatcher{answers: make(chan error)}
			m.create(false)
			must(t, m.patch(`{"patch":{"id":"a","install":{"os":"test"}}}`))
			ctx, kill := context.WithCancel(t.Context())
			ended := m.run(ctx, Options{Patcher: patcher}, nil)
			m.awaitPatch("a", v1alpha1.PatchRunning, 1)
			kill()
			ended()

			must(t, m.patch(c.spec))
			m.run(t.Context(), Options{Patcher: patcher}, nil)
			m.probe()
			if status := m.state().Status; status.Reboot != nil || status.Patch.State != v1alpha1.PatchRunning {
				t.Fatalf("while the command runs, the reboot is %s and the patch %s", summary(status.Reboot), status.Patch.State)
			}
			patcher.answers <- nil
			m.awaitPatch(c.id, c.end, c.attempts)
			m.awaitReboot("r Issued 1")
		})
	}
}

func TestAResolvedSetIsKeptOnlyWhileAskedFor(t *testing.T) {
	m, patcher := newMachine(t), &gatedPatcher{answers: make(chan error)}
	m.create(false)
	m.run(t.Context(), Options{Patcher: patcher}, nil)
	must(t, m.patch(`{"patch":{"id":"a"}}`))
	patcher.answers <- nil
	m.await("the set", func(s v1alpha1.NodeStateStatus) bool { return s.Patch != nil && s.Patch.Resolved != nil })
	must(t, m.patch(`{"patch":null}`))
	m.await("the set to go", func(s v1alpha1.NodeStateStatus) bool { return s.Patch.Resolved == nil })
}

func TestAnUpdaterThatWasHalfSwitchedIsRestored(t *testing.T) {
	m, patcher := newMachine(t), &gatedPatcher{answers: make(chan error)}
	m.create(false)
	must(t, m.patch(`{"updater":"Disabled"}`))
	ctx, kill := context.WithCancel(t.Context())
	ended := m.run(ctx, Options{Patcher: patcher}, nil)
	patcher.answers <- errors.New("read-only")
	m.await("the failure", func(s v1alpha1.NodeStateStatus) bool { return s.Updater != nil && s.Updater.Message == "read-only" })
	kill()
	ended()

	must(t, m.patch(`{"updater":null}`))
	m.run(t.Context(), Options{Patcher: patcher}, nil)
	patcher.answers <- nil
	m.await("the report to go", func(s v1alpha1.NodeStateStatus) bool { return s.Updater == nil })
	if got := patcher.setting.Load(); got != v1alpha1.UpdaterSetting("") {
		t.Errorf("the last setting was %q", got)
	}
}

func TestTheUpdatersSwitchIsRenewedAndALaterAgentLooksAtTheDisk(t *testing.T) {
	m, patcher := newMachine(t), &gatedPatcher{answers: make(chan error)}
	// An earlier installation has left this, and the NodeState knows nothing of it.
	patcher.setting.Store(v1alpha1.UpdaterDisabled)
	m.create(false)
	m.run(t.Context(), Options{Patcher: patcher, SurveyInterval: 50 * time.Millisecond}, nil)
	patcher.answers <- nil
	if got := patcher.setting.Load(); got != v1alpha1.UpdaterSetting("") {
		t.Errorf("the first setting was %q", got)
	}
	must(t, m.patch(`{"updater":"Disabled"}`))
	for range 3 {
		patcher.answers <- nil
	}
	m.await("the setting", func(s v1alpha1.NodeStateStatus) bool {
		return s.Updater != nil && s.Updater.Setting == v1alpha1.UpdaterDisabled
	})
}

func TestAKernelThatWaitsAsksForARebootWithNoSentinel(t *testing.T) {
	m, patcher := newMachine(t), &gatedPatcher{}
	put(m, m.root, kernelFile, "1")
	m.create(false)
	m.run(t.Context(), Options{Patcher: patcher, SurveyInterval: 50 * time.Millisecond}, nil)
	m.await("a survey", func(s v1alpha1.NodeStateStatus) bool { return s.Packages != nil && !s.RebootRequired })
	patcher.kernel.Store("2")
	m.await("the need for a reboot", func(s v1alpha1.NodeStateStatus) bool { return s.RebootRequired })
	put(m, m.root, kernelFile, "2")
	m.boot("second")
	m.await("the need to go", func(s v1alpha1.NodeStateStatus) bool { return s.BootID == "second" && !s.RebootRequired })
}
