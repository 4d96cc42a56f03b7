package policy

import (
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/sandbox/azuresim"
	"github.com/nodemolt/nodemolt/internal/sandbox/referee"
	"github.com/nodemolt/nodemolt/internal/sandbox/sandboxtest"
	"github.com/nodemolt/nodemolt/internal/sandbox/workload"
)

// surging is a pool of two machines, for a rollout that adds a third.
type surging struct {
	*azuresim.Pool
	t      *testing.T
	env    *Env
	before azuresim.PoolState
}

func newSurging(t *testing.T, env *Env, spec azuresim.PoolSpec) *surging {
	spec.Count, spec.VMSize = 2, env.OwnSize().Name
	pool := env.AddPool(spec)
	return &surging{pool, t, env, pool.State()}
}

func surgeOfOne(action v1alpha1.Action) Spec {
	return Spec{Action: action, Strategy: v1alpha1.Strategy{MaxSurge: new(intstr.FromInt(1))}}
}

func (s *surging) restored() bool {
	now := s.State()
	return len(now.Machines) == 2 && now.MinCount == s.before.MinCount && now.MaxCount == s.before.MaxCount && marked(s.env) == 0
}

func (s *surging) released(r *Rollout) {
	s.t.Helper()
	s.env.WaitRollout(r, func(r *Rollout) bool { return r.Status.Pools[0].Released })
	sandboxtest.Until(s.t, "the pool is as it was", s.restored)
}

func (s *surging) wantDone(r *Rollout) {
	s.t.Helper()
	if !s.restored() || r.Status.Progress != "2/2" {
		s.t.Errorf("after %s the pool is %+v", r.Status.Progress, s.State())
	}
}

func (s *surging) hold(call azuresim.Call) *azuresim.Fault {
	fault := s.env.Azure.Hold(azuresim.Match{Call: call, Pool: s.Name()}, 0)
	s.t.Cleanup(fault.Remove)
	return fault
}

func reached(t *testing.T, fault *azuresim.Fault) {
	t.Helper()
	sandboxtest.Until(t, "Azure is at work", func() bool {
		select {
		case <-fault.Reached():
			return true
		default:
			return false
		}
	})
}

// occupy starts a restart that is blocked at its last own node, and puts a pod that cannot leave on the surge node.
func (s *surging) occupy() (r *Rollout, w *shutter, releaseOwn, releaseSurge func()) {
	releaseOwn = stick(s.t, s.env, workload.Deployment("own", 1).Prefer(s.before.Machines[0].Name))
	r, w = inWindow(s.t, s.env, surgeOfOne(v1alpha1.ActionRestart))
	evicting(s.env, r)
	surge := s.State().Machines[2].Name
	guest := workload.Deployment("guest", 1).Prefer(surge)
	releaseSurge = stick(s.t, s.env, guest)
	if on := s.env.Pods(guest)[0].Spec.NodeName; on != surge {
		s.t.Fatalf("the pod is on %s, not on the surge node %s", on, surge)
	}
	return r, w, releaseOwn, releaseSurge
}

// keeps waits until the rollout says that it keeps its surge node, and wants that left open when its pod is free to go.
func (s *surging) keeps(r *Rollout, reason v1alpha1.Reason, free func()) {
	s.t.Helper()
	sandboxtest.Until(s.t, "the rollout says why", func() bool {
		return strings.Contains(s.env.WaitReason(r, reason), "a surge node has pods, and is kept until")
	})
	open := func() bool {
		machines := s.State().Machines
		return len(machines) == 3 && !s.env.Node(machines[2].Name).Spec.Unschedulable
	}
	sandboxtest.Until(s.t, "the surge node is open", open)
	free()
	stays(s.t, "the surge node is open", open)
}

func TestSurgeIsReturnedBetweenWindows(t *testing.T) {
	t.Parallel()
	for name, spec := range map[string]azuresim.PoolSpec{"fixed": {}, "autoscaled": {MinCount: 1, MaxCount: 2}} {
		for _, action := range []v1alpha1.Action{v1alpha1.ActionRestart, v1alpha1.ActionReplace} {
			t.Run(name+string(action), func(t *testing.T) {
				env := start(t, 0)
				pool := newSurging(t, env, spec)
				release := stick(t, env, workload.Deployment("stuck", 1).Prefer(pool.before.Machines[0].Name))
				r, w := inWindow(t, env, surgeOfOne(action))
				evicting(env, r)
				w.close()
				pool.released(r)
				env.WaitReason(r, v1alpha1.ReasonOutsideWindow)
				release()
				w.finish()
				pool.wantDone(r)
			})
		}
	}
}

func TestClosingWhileSurgeIsAdded(t *testing.T) {
	env := start(t, 0)
	pool := newSurging(t, env, azuresim.PoolSpec{})
	growth := pool.hold(azuresim.PutPool)
	r, w := inWindow(t, env, surgeOfOne(v1alpha1.ActionRestart))
	reached(t, growth)
	w.close()
	growth.Remove()
	pool.released(r)
	if r.Status.Progress != "0/2" || len(pool.Operations(azuresim.DeleteMachines)) != 1 {
		t.Errorf("%s done, after %+v", r.Status.Progress, pool.Operations())
	}
	w.finish()
	pool.wantDone(r)
}

// It runs alone, since a slow cloud delays every rollout.
func TestClosingDuringASlowCloudCallEvictsNothing(t *testing.T) {
	env := alone(t, 0)
	pool := newSurging(t, env, azuresim.PoolSpec{})
	stuck := workload.Deployment("stuck", 1).Prefer(pool.before.Machines[0].Name)
	release := stick(t, env, stuck)
	kept := env.Pods(stuck)[0].UID
	r, w := inWindow(t, env, surgeOfOne(v1alpha1.ActionRestart))
	evicting(env, r)
	w.endIn(8 * time.Second)
	env.WaitRollout(r, func(r *Rollout) bool { return r.Status.ObservedGeneration == r.Generation })

	// The call outlasts the window, and the pause between two tries at an eviction.
	answer := time.Now().Add(12 * time.Second)
	slow := env.Azure.Before(azuresim.Match{Call: azuresim.GetPool, Pool: pool.Name(), Times: azuresim.Always}, func(azuresim.Request) { time.Sleep(time.Until(answer)) })
	defer slow.Remove()
	time.Sleep(time.Until(answer) - 2*time.Second)
	release()
	env.WaitReason(r, v1alpha1.ReasonOutsideWindow)
	stays(t, "the pod is not evicted", func() bool {
		pods := env.Pods(stuck)
		return len(pods) == 1 && pods[0].UID == kept && pods[0].DeletionTimestamp == nil
	})
	pool.released(r)
	w.finish()
	pool.wantDone(r)
}

func TestClosingKeepsASurgeNodeThatHasPods(t *testing.T) {
	env := start(t, 0)
	pool := newSurging(t, env, azuresim.PoolSpec{})
	r, w, releaseOwn, releaseSurge := pool.occupy()
	w.close()
	pool.keeps(r, v1alpha1.ReasonOutsideWindow, func() { releaseOwn(); releaseSurge() })
	w.reopen()
	env.WaitPhase(r, v1alpha1.RolloutSucceeded)
	pool.wantDone(r)
}

func TestClosingStopsTheDrainOfASurgeNodeButNotItsDeletion(t *testing.T) {
	env := start(t, 0)
	pool := newSurging(t, env, azuresim.PoolSpec{MinCount: 1, MaxCount: 2})
	r, w, releaseOwn, releaseSurge := pool.occupy()
	releaseOwn()
	env.WaitPhase(r, v1alpha1.RolloutFinishing)
	evicting(env, r)
	w.close()
	pool.keeps(r, v1alpha1.ReasonOutsideWindow, releaseSurge)

	deletion := pool.hold(azuresim.DeleteMachines)
	w.reopen()
	reached(t, deletion)
	w.close()
	deletion.Remove()
	env.WaitPhase(r, v1alpha1.RolloutSucceeded)
	pool.wantDone(r)
}

func TestCancellingOutsideAWindowEvictsNothing(t *testing.T) {
	env := start(t, 0)
	pool := newSurging(t, env, azuresim.PoolSpec{})
	r, w, _, releaseSurge := pool.occupy()
	w.close()
	nodemolt(t, env, "cancel", r.Name)
	env.WaitPhase(r, v1alpha1.RolloutFinishing)
	pool.keeps(r, v1alpha1.ReasonOutsideWindow, releaseSurge)
	// This is the way out that the status names.
	env.Referee.SetWindows(env.Pool, append(w.open, referee.Interval{Start: time.Now()})...)
	reschedule(env, r, nil)
	env.WaitPhase(r, v1alpha1.RolloutCancelled)
	sandboxtest.Until(t, "the pool is as it was", pool.restored)
}

func TestTheSwitchStopsTheDrainOfASurgeNode(t *testing.T) {
	env := alone(t, 0)
	pool := newSurging(t, env, azuresim.PoolSpec{})
	r, _, _, releaseSurge := pool.occupy()
	nodemolt(t, env, "pause", "--all")
	resume := sync.OnceFunc(func() { nodemolt(t, env, "resume", "--all") })
	defer resume()
	nodemolt(t, env, "cancel", r.Name)
	pool.keeps(r, v1alpha1.ReasonClusterPaused, releaseSurge)
	resume()
	env.WaitPhase(r, v1alpha1.RolloutCancelled)
}

// Any update of a pool resumes its failed upgrade, which drains nodes.
func TestNoUpdateResumesAFailedUpgradeOutsideAWindow(t *testing.T) {
	t.Parallel()
	broke := azuresim.Error{Code: "UpgradeFailed", Message: "It broke."}
	for _, action := range []v1alpha1.Action{v1alpha1.ActionUpgradeImage, v1alpha1.ActionRestart} {
		t.Run(string(action), func(t *testing.T) {
			env := start(t, 0)
			pool := newSurging(t, env, azuresim.PoolSpec{})
			pool.PublishImage(azuresim.ImageBuiltOn("Ubuntu", time.Now().AddDate(0, 0, -2)))
			env.Azure.FailOperation(azuresim.Match{Call: azuresim.UpgradeImage, Pool: pool.Name()}, 0, broke)
			env.WaitPhase(env.Rollout(Spec{Action: v1alpha1.ActionUpgradeImage, Preflight: unchecked}), v1alpha1.RolloutFailed)
			sent := len(pool.Operations())

			// An update that got no answer stays stored, to be sent again.
			silence := env.Azure.DropRequest(azuresim.Match{Call: azuresim.PutPool, Pool: pool.Name(), Times: azuresim.Always})
			defer silence.Remove()
			spec := surgeOfOne(action)
			spec.Strategy.MaxSurge, spec.ResumeUpgrade = new(intstr.FromInt(2)), true
			r, w := inWindow(t, env, spec)
			sandboxtest.Until(t, "an update is lost", func() bool {
				return slices.ContainsFunc(env.Azure.Requests(azuresim.PutPool), func(r azuresim.Request) bool { return r.Pool == pool.Name() })
			})
			w.close()
			silence.Remove()
			env.WaitRollout(r, func(r *Rollout) bool { return r.Status.Pools[0].Operation == nil })
			stays(t, "Azure is asked nothing", func() bool { return len(pool.Operations()) == sent })

			// The upgrade fails again, so that the test does not end with Azure at work.
			env.Azure.FailOperation(azuresim.Match{Call: azuresim.PutPool, Pool: pool.Name(), Times: azuresim.Always}, 0, broke)
			w.reopen()
			env.WaitPhase(r, v1alpha1.RolloutFailed)
			if len(pool.Operations(azuresim.PutPool)) == 0 {
				t.Errorf("no update was sent in the window: %s", r.Status.Outcome.Message)
			}
		})
	}
}
