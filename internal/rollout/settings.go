package rollout

import (
	"errors"
	"time"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/policy"
	"github.com/nodemolt/nodemolt/internal/rollout/node"
	"github.com/nodemolt/nodemolt/internal/rollout/window"
)

// settings is what follows from a rollout's spec and its nodes' policies.
type settings struct {
	generation int64
	inherited  policy.Inheritance
	// spec is the rollout's own, with what it inherits, and since is when either last changed.
	spec  *v1alpha1.NodeRolloutSpec
	since time.Time
	// invalid says what is wrong with its timing.
	invalid error
	// openings are the next maintenance windows, and renew is when to work them out again.
	openings []window.Span
	renew    time.Time
}

func (t *task) updateSettings() {
	s, r := &t.memory.settings, t.stored
	inherited := policy.Inheritance{}
	if policies := t.assumed.Policies.List(); len(policies) > 0 {
		if nodes := node.Load(t.assumed, r).Nodes(); len(nodes) > 0 {
			inherited = policy.Inherit(r, policy.NewClaims(policies), nodes, t.now)
		} else {
			// While the last nodes are being replaced, their policies still count.
			inherited = s.inherited
		}
	}
	if s.spec == nil || s.generation != r.Generation || !inherited.Equal(s.inherited) {
		*s = settings{generation: r.Generation, spec: new(inherited.Apply(r.Spec)), since: t.now}
	}
	if s.inherited = inherited; !t.now.Before(s.renew) {
		s.openings, s.invalid = openingsOf(s.spec.Timing, t.now)
		if s.renew = t.now.Add(time.Hour); len(s.openings) > 0 && s.closes().Before(s.renew) {
			s.renew = s.closes()
		}
	}
}

// withSettings returns a copy of the rollout with the spec that it works by. That is never stored.
func (t *task) withSettings(r *v1alpha1.NodeRollout) *v1alpha1.NodeRollout {
	effective := *r
	effective.Spec = *t.memory.settings.spec
	return &effective
}

func openingsOf(timing v1alpha1.Timing, now time.Time) ([]window.Span, error) {
	calendar, err := window.New(timing.Schedule)
	if err = errors.Join(err, timing.Health.Prometheus.Validate()); err != nil || timing.Schedule == nil {
		return nil, err
	}
	return calendar.Take(now, window.Ahead), nil
}

// closes returns when the open window, or else the next, closes. It is zero with no schedule.
func (s *settings) closes() time.Time {
	if len(s.openings) == 0 {
		return time.Time{}
	}
	return s.openings[0].End
}

// invalidFromTheStart fails a rollout that was created with bad timing. No edit is to blame and no work is at
// stake, so whoever waits for it is told. A fault in what it inherits only pauses it.
func (t *task) invalidFromTheStart() *v1alpha1.Outcome {
	if t.memory.settings.invalid == nil || t.stored.Generation > 1 || t.run.Started() {
		return nil
	}
	if _, err := openingsOf(t.stored.Spec.Timing, t.now); err != nil {
		return node.Failure(v1alpha1.ReasonInvalidSpec, "%v", err)
	}
	return nil
}
