package node

import (
	"strings"
	"testing"
	"time"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
)

// installing takes the first node of a Patch as far as the install on the drained node.
func installing(t *testing.T, restartsServices bool) *stage {
	s := newStage()
	s.Spec.Action, s.Status.Patch = v1alpha1.ActionPatch, &v1alpha1.PatchStatus{}
	s.set(s.StartPatch(s.member(), false, s.now))
	s.reports(v1alpha1.PatchReport{State: v1alpha1.PatchDone, NeedsDrain: true, RestartsServices: restartsServices})
	s.after(time.Second)
	s.want(t, v1alpha1.NodePending)
	s.asked().want(t, v1alpha1.NodePatching)
	return s
}

func (s *stage) reports(report v1alpha1.PatchReport) {
	state := s.member().State
	report.ID, state.Status.Patch = state.Spec.Patch.ID, &report
	state.Status.RebootRequired = !report.NeedsDrain
}

func TestANodeWhoseServicesWereRestartedTakesNoPodsBeforeItsReboot(t *testing.T) {
	cancel := func(s *stage) { s.Status.Outcome = &v1alpha1.Outcome{Phase: v1alpha1.RolloutCancelled} }
	pause := func(s *stage) {
		s.Status.Pause = &v1alpha1.Pause{Reason: v1alpha1.ReasonClusterPaused, CancelsDrains: true}
	}
	lock := func(s *stage) {
		s.Rules.WaitTimeout = "1m"
		s.answers(v1alpha1.RebootInhibited)
	}
	for name, c := range map[string]struct {
		// ordered is whether the reboot has been asked for by then.
		ordered bool
		happens func(*stage)
		want    v1alpha1.NodePhase
	}{
		"a cancel during the install": {false, cancel, v1alpha1.NodeFailed},
		"a cancel after the request":  {true, cancel, v1alpha1.NodeFailed},
		"a pause during the install":  {false, pause, v1alpha1.NodeDraining},
		"a pause after the request":   {true, pause, v1alpha1.NodeDraining},
		"a lock that is not released": {true, lock, v1alpha1.NodeFailed},
	} {
		for _, restarts := range []bool{true, false} {
			s := installing(t, restarts)
			if s.reports(v1alpha1.PatchReport{State: v1alpha1.PatchDone}); c.ordered {
				s.after(0)
				s.want(t, v1alpha1.NodeRebooting)
			}
			c.happens(s)
			s.after(2 * time.Minute)
			m, want := s.member(), c.want
			if !restarts {
				want = v1alpha1.NodePending
			}
			if m.Record.Phase != want || m.Record.Quarantine != (want == v1alpha1.NodeFailed) || m.State.Spec.Reboot != nil {
				t.Errorf("%s, with services restarted: %v: got %+v", name, restarts, m.State.Spec)
			}
		}
	}
}

func TestAnInstallThatFailsMidwayQuarantinesTheNode(t *testing.T) {
	for _, begun := range []bool{true, false} {
		s := installing(t, true)
		s.reports(v1alpha1.PatchReport{State: v1alpha1.PatchRetrying, Reason: v1alpha1.ReasonMirrorUnreachable})
		s.member().State.Status.RebootRequired = begun
		s.after(s.NodeTimeout())
		s.want(t, v1alpha1.NodeFailed)
		if record := s.member().Record; record.Quarantine != begun || strings.Contains(record.Message, ReleaseCommand(first)) != begun {
			t.Errorf("begun: %v: got %+v", begun, record)
		}
	}
}
