// Package e2e runs the real controller and agents against a real control plane. The referee judges
// every test at its end, so each also checks evictions, maxUnavailable, drains, reboots and cleanup.
package e2e

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/sandbox"
	"github.com/nodemolt/nodemolt/internal/sandbox/sandboxtest"
)

type (
	Env     = sandboxtest.Env
	Spec    = v1alpha1.NodeRolloutSpec
	Rollout = v1alpha1.NodeRollout
)

var shared = sandboxtest.NewShared(sandbox.Options{})

func TestMain(m *testing.M) {
	// The tests mostly wait, so more of them than there are cores can run at once.
	_ = flag.Set("test.parallel", "8")
	os.Exit(shared.Run(m))
}

// start gives a parallel test a pool of its own.
func start(t *testing.T, nodes int) *Env {
	t.Parallel()
	env := shared.Env(t)
	env.AddNodes(nodes)
	return env
}

func atOnce(n int) v1alpha1.Strategy {
	return v1alpha1.Strategy{MaxUnavailable: new(intstr.FromInt(n)), Canary: new(int32(0))}
}

func only(env *Env, nodes ...int) v1alpha1.Target {
	var target v1alpha1.Target
	for _, n := range nodes {
		target.NodeNames = append(target.NodeNames, env.NodeName(n))
	}
	return target
}

// lingering is a stop time for StatefulSets. If a pod is back under its name before the disruption
// controller has seen it go, its PDB counts it as disrupted for two minutes.
const lingering = 2 * time.Second

var unchecked = v1alpha1.PreflightSettings{Skip: true}

func ready(r *Rollout) metav1.Condition {
	if c := meta.FindStatusCondition(r.Status.Conditions, v1alpha1.ConditionReady); c != nil {
		return *c
	}
	return metav1.Condition{}
}

// waiting waits until nodes that have not started wait for the reason, and returns their group.
func waiting(env *Env, r *Rollout, reason v1alpha1.Reason) (group v1alpha1.WaitGroup) {
	env.WaitRollout(r, func(r *Rollout) bool {
		at := slices.IndexFunc(r.Status.Waiting, func(g v1alpha1.WaitGroup) bool { return g.Reason == reason })
		if at >= 0 {
			group = r.Status.Waiting[at]
		}
		return at >= 0
	})
	return group
}

func done(env *Env, r *Rollout, nodes int32) {
	env.WaitRollout(r, func(r *Rollout) bool { return r.Status.Nodes.Done >= nodes })
}

func cancel(env *Env, r *Rollout) {
	env.Edit(r, func() { metav1.SetMetaDataAnnotation(&r.ObjectMeta, v1alpha1.CancelAnnotation, string(r.UID)) })
}

func setCordon(env *Env, node int, on bool) {
	n := env.Node(env.NodeName(node))
	env.Edit(n, func() { n.Spec.Unschedulable = on })
}

func cordoned(env *Env) (names []string) {
	for _, n := range env.Nodes() {
		if n.Spec.Unschedulable {
			names = append(names, n.Name)
		}
	}
	return names
}

// marksOn lists whatever of nodemolt's is on the test's nodes.
func marksOn(env *Env) (found []string) {
	for _, n := range env.Nodes() {
		for key := range n.Annotations {
			if strings.HasPrefix(key, "nodemolt.io/") {
				found = append(found, n.Name+" "+key)
			}
		}
		if slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == v1alpha1.PendingTaint }) {
			found = append(found, n.Name+" taint")
		}
	}
	return found
}

func wantClean(t *testing.T, env *Env, stillCordoned ...int) {
	t.Helper()
	if got, want := cordoned(env), only(env, stillCordoned...).NodeNames; !slices.Equal(got, want) {
		t.Errorf("cordoned = %v, want %v", got, want)
	}
	if left := marksOn(env); len(left) > 0 {
		t.Errorf("cordons, taints or labels are left: %v", left)
	}
}

// event waits for an event on the rollout, and returns its note.
func event(t *testing.T, env *Env, r *Rollout, reason string) (note string) {
	t.Helper()
	sandboxtest.Eventually(t, func() error {
		var events eventsv1.EventList
		env.Must(env.Client.List(t.Context(), &events))
		for _, e := range events.Items {
			if e.Regarding.UID == r.UID && e.Reason == reason {
				note = e.Note
				return nil
			}
		}
		return fmt.Errorf("no event %s", reason)
	})
	return note
}

// doneOrder returns the test's nodes by when they finished.
func doneOrder(env *Env, r *Rollout) []string {
	var names []string
	when := map[string]time.Time{}
	for _, n := range env.Nodes() {
		if record := env.NodeState(n.Name).Progress(r.UID); record != nil && record.Phase == v1alpha1.NodeDone {
			names, when[n.Name] = append(names, n.Name), record.Since.Time
		}
	}
	slices.SortFunc(names, func(a, b string) int { return when[a].Compare(when[b]) })
	return names
}
