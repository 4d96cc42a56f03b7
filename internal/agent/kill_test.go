package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/agent/packages"
	"github.com/nodemolt/nodemolt/internal/image/patchset"
)

// auditedHost is a Patcher that objects to any act for which no intent is stored.
type auditedHost struct {
	m *machine

	mu   sync.Mutex
	acts []string
	// updater is the setting on the disk.
	updater v1alpha1.UpdaterSetting
}

// act records an act, which name checks against the status that is stored.
func (h *auditedHost) act(ctx context.Context, name func(v1alpha1.NodeStateStatus) string) error {
	state := h.m.object()
	if err := h.m.admin.Get(ctx, client.ObjectKeyFromObject(state), state); err != nil {
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.acts = append(h.acts, name(state.Status))
	return nil
}

func (h *auditedHost) attempt(s v1alpha1.NodeStateStatus) string {
	if s.Patch == nil || s.Patch.State != v1alpha1.PatchRunning {
		h.m.Errorf("package work began while the report was %+v", s.Patch)
		return ""
	}
	return s.Patch.ID
}

func (h *auditedHost) Resolve(ctx context.Context, _ v1alpha1.PatchSettings) (*v1alpha1.PackageSet, error) {
	return &v1alpha1.PackageSet{OS: "test"}, h.act(ctx, h.attempt)
}

func (h *auditedHost) Survey(context.Context, v1alpha1.PatchSettings, patchset.Boot) patchset.Survey {
	return patchset.Survey{Contents: &v1alpha1.PackageContents{OS: "test"}}
}

func (h *auditedHost) Install(ctx context.Context, _ *v1alpha1.PatchRequest, _ patchset.Boot) (packages.Outcome, error) {
	return packages.Outcome{}, h.act(ctx, h.attempt)
}

// SetUpdater counts only a change as an act: each new agent looks at the disk.
func (h *auditedHost) SetUpdater(ctx context.Context, setting v1alpha1.UpdaterSetting) error {
	h.mu.Lock()
	same := h.updater == setting
	h.mu.Unlock()
	if same {
		return nil
	}
	return h.act(ctx, func(s v1alpha1.NodeStateStatus) string {
		h.updater = setting
		if s.Updater == nil || s.Updater.Setting != "" {
			h.m.Errorf("the updater was switched while the report was %+v", s.Updater)
		}
		return "updater=" + string(setting)
	})
}

func (h *auditedHost) Wait(context.Context) {}

// Reboot takes effect at once, as it would within ResendGrace.
func (h *auditedHost) Reboot(ctx context.Context) error {
	return h.act(ctx, func(s v1alpha1.NodeStateStatus) string {
		if s.Reboot == nil || s.Reboot.State != accepted {
			h.m.Errorf("the order came while the status was %s", summary(s.Reboot))
		}
		h.m.boot("second")
		return "reboot"
	})
}

// The agent is killed before and after each kind of write, and each kind fails or loses its reply. Only an agent that
// is killed between package work and its report may repeat that work, which then finds nothing left to do.
func TestAFaultAtEveryWrite(t *testing.T) {
	patchIs := func(id string, state v1alpha1.PatchState) func(v1alpha1.NodeStateStatus) bool {
		return func(s v1alpha1.NodeStateStatus) bool {
			return s.Patch != nil && s.Patch.ID == id && s.Patch.State == state
		}
	}
	steps := []struct {
		act, spec       string
		intent, outcome func(v1alpha1.NodeStateStatus) bool
	}{
		{"updater=Disabled", `{"updater":"Disabled"}`,
			func(s v1alpha1.NodeStateStatus) bool { return s.Updater != nil && s.Updater.Setting == "" },
			func(s v1alpha1.NodeStateStatus) bool { return s.Updater != nil && s.Updater.Setting != "" }},
		{"resolve", `{"patch":{"id":"resolve"}}`, patchIs("resolve", v1alpha1.PatchRunning), patchIs("resolve", v1alpha1.PatchDone)},
		{"install", `{"patch":{"id":"install","install":{"os":"test"}}}`, patchIs("install", v1alpha1.PatchRunning), patchIs("install", v1alpha1.PatchDone)},
		{"reboot", `{"reboot":{"id":"r","bootID":"first"}}`,
			func(s v1alpha1.NodeStateStatus) bool { return s.Reboot != nil && s.Reboot.State == accepted },
			func(s v1alpha1.NodeStateStatus) bool { return s.Reboot != nil && s.Reboot.State == done }},
		{"updater=", `{"updater":null}`,
			func(s v1alpha1.NodeStateStatus) bool { return s.Updater != nil && s.Updater.Setting == "" },
			func(s v1alpha1.NodeStateStatus) bool { return s.Updater == nil }},
	}
	for _, write := range []string{"intent", "outcome"} {
		for _, fault := range []struct {
			name          string
			stored, kills bool
		}{{"killed before", false, true}, {"killed after", true, true}, {"refused", false, false}, {"reply lost", true, false}} {
			t.Run(fmt.Sprint(write, "/", fault.name), func(t *testing.T) {
				t.Parallel()
				m := newMachine(t)
				m.create(false)
				host := &auditedHost{m: m}
				opts := Options{Patcher: host, Rebooter: host, ResendGrace: 50 * time.Millisecond}
				var want []string
				for _, step := range steps {
					target := step.intent
					if want = append(want, step.act); write == "outcome" {
						target = step.outcome
						if fault.kills && !fault.stored && (step.act == "resolve" || step.act == "install") {
							want = append(want, step.act)
						}
					}
					must(t, m.patch(step.spec))
					ctx, kill := context.WithCancel(t.Context())
					var struck atomic.Bool
					ended := m.run(ctx, opts, func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
						if r.Method != http.MethodPut || struck.Load() || !target(writtenStatus(t, r)) {
							return next.RoundTrip(r)
						}
						if fault.stored {
							response, err := next.RoundTrip(r)
							if err != nil || response.StatusCode != http.StatusOK {
								return response, err
							}
							_ = response.Body.Close()
						}
						if fault.kills {
							kill()
						}
						struck.Store(true)
						return nil, errors.New("the fault")
					})
					eventually(t, "the fault in "+step.act, struck.Load)
					if fault.kills {
						ended()
						ctx, kill = context.WithCancel(t.Context())
						ended = m.run(ctx, opts, nil)
					}
					m.await("the end of "+step.act, step.outcome)
					m.probe()
					kill()
					ended()
				}
				if !slices.Equal(host.acts, want) {
					t.Errorf("the host saw %q, want %q", host.acts, want)
				}
			})
		}
	}
}

func writtenStatus(t *testing.T, r *http.Request) v1alpha1.NodeStateStatus {
	var state v1alpha1.NodeState
	body, err := r.GetBody()
	if err == nil {
		err = json.NewDecoder(body).Decode(&state)
	}
	if err != nil {
		t.Error(err)
	}
	return state.Status
}
