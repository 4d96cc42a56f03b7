// Package drain decides how to empty a node, one step at a time. It is pure: the caller evicts.
package drain

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/rollout/pdb"
)

// Role is what a drain does about a pod.
type Role int

// The roles.
const (
	// Stays is for DaemonSet, static and finished pods.
	Stays Role = iota
	// Leaving is for a pod that is terminating already.
	Leaving
	// Evict is for most pods.
	Evict
	// EvictLast is for a pod that tolerates the cordon, so that its replacement may come back.
	EvictLast
	// MustFinish is for a pod that is waited for, and never evicted.
	MustFinish
)

// Moves reports whether the drain will evict the pod.
func (r Role) Moves() bool { return r == Evict || r == EvictLast }

// Rules are a rollout's drain settings, ready to use.
type Rules struct {
	v1alpha1.DrainSettings
	// Now is what protections with an end are compared with. Left zero, none has ended.
	Now     time.Time
	waitFor []labels.Selector
}

// NewRules fails if the settings' selector is not valid.
func NewRules(settings v1alpha1.DrainSettings) (Rules, error) {
	rules := Rules{DrainSettings: settings}
	if settings.WaitForPods == nil {
		return rules, nil
	}
	for _, pods := range append([]metav1.LabelSelector{*settings.WaitForPods}, settings.AlsoWaitForPods...) {
		selector, err := metav1.LabelSelectorAsSelector(&pods)
		if err != nil {
			return Rules{}, fmt.Errorf("drain.waitForPods is not a valid selector: %w", err)
		}
		rules.waitFor = append(rules.waitFor, selector)
	}
	return rules, nil
}

// Patience is how long something may stand still before it is taken for stuck. Unlike the timeout, it always has a limit.
func (r *Rules) Patience() time.Duration {
	return cmp.Or(r.Timeout.Or(0), v1alpha1.DefaultDrainTimeout)
}

// Role returns what a drain does about the pod.
func (r *Rules) Role(p *cluster.Pod) Role {
	switch {
	case p.Daemon() && p.DoNotDisrupt && !p.Terminating() && !p.Finished():
		return MustFinish
	case p.Static || p.Daemon():
		return Stays
	case p.Terminating():
		// The kubelet marks a pod finished before it lets go of it, and a finalizer may keep it after that.
		return Leaving
	case p.Finished():
		return Stays
	case r.WhyMustFinish(p) != "":
		return MustFinish
	case p.ToleratesCordon():
		return EvictLast
	}
	return Evict
}

// WhyMustFinish returns why a pod must finish where it is, as words to follow its name, or "".
func (r *Rules) WhyMustFinish(p *cluster.Pod) string {
	switch {
	case p.DoNotDisrupt:
		return "is annotated " + v1alpha1.DoNotDisruptAnnotation
	case slices.ContainsFunc(r.waitFor, func(s labels.Selector) bool { return s.Matches(p.Labels()) }):
		return "matches drain.waitForPods"
	case p.RunOnce && r.WaitForJobs != nil && !*r.WaitForJobs:
		return ""
	case p.ShieldedFor > 0 && r.shielded(p):
		if end, known := p.DoNotDisruptEnd(); known {
			return "is annotated " + cluster.KarpenterDoNotDisrupt + " until " + end.UTC().Format(time.RFC3339)
		}
		return "is annotated " + cluster.KarpenterDoNotDisrupt
	case p.NotSafeToEvict && (p.RunOnce || p.Bare()):
		return "is marked not safe to evict, and nothing would take up its work"
	case p.RunOnce && slices.ContainsFunc(p.PDBs(), func(b *cluster.PDB) bool { return pdb.Width(b) == 0 }):
		return "runs once, under a PodDisruptionBudget that allows no eviction"
	}
	return ""
}

func (r *Rules) shielded(p *cluster.Pod) bool {
	end, known := p.DoNotDisruptEnd()
	return !known || r.Now.Before(end)
}
