package controller

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/cluster/load"
	"github.com/nodemolt/nodemolt/internal/controller/check"
	"github.com/nodemolt/nodemolt/internal/preflight"
	"github.com/nodemolt/nodemolt/internal/provider"
	"github.com/nodemolt/nodemolt/internal/rollout/node"
)

const (
	// The checks run again after checkPause, or less often where they would take over a thirtieth of the time.
	checkPause = 2 * time.Second
	checkShare = 30
)

// checkMemory is what a rollout's checks last found.
type checkMemory struct {
	outside   outsideFacts
	gathering chan outsideFacts

	report     preflight.Report
	complete   bool
	ran, next  time.Time
	generation int64
	// stored is what the PreflightReport holds, once storedKnown.
	stored      []preflight.Finding
	storedKnown bool

	nodes nodeChecks
}

// outsideFacts are those that no watch brings.
type outsideFacts struct {
	time       time.Time
	apis       preflight.APIFacts
	autoscaler preflight.Autoscaler
	cloud      *provider.Facts
}

// gather renews the outside facts in the background, and reports whether there are any yet.
func (e *engine) gather(ctx context.Context, t *task, run *node.Run) bool {
	memory := &t.checks
	select {
	case memory.outside = <-memory.gathering:
		memory.gathering, memory.next = nil, time.Time{}
	default:
	}
	known := !memory.outside.time.IsZero()
	if memory.gathering == nil && time.Since(memory.outside.time) >= e.Recheck {
		facts, pools, machines := memory.outside, run.Fleet.Pools(), providerIDs(run.Fleet)
		// Once the rollout has started, the cloud's own answers to our calls say more than a forecast of them.
		checking := !run.Started() && !run.Spec.Preflight.Skip
		result := make(chan outsideFacts, 1)
		memory.gathering = result
		e.workers.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, 4*callTimeout)
			defer cancel()
			if facts.cloud = nil; checking && e.Connect != nil {
				facts.cloud = e.Connect.Inspect(ctx, machines)
			}
			if checking && !known {
				facts.apis = load.APIs(ctx, e.config)
			}
			// With no answer there is no headroom, which errs on the safe side.
			facts.autoscaler, _ = load.Autoscaler(ctx, e.config, pools)
			facts.time = time.Now()
			result <- facts
			nudge(e.wake)
		})
	}
	return known
}

func providerIDs(s *cluster.Snapshot) []string {
	var ids []string
	for _, n := range s.AllNodes() {
		if n.ProviderID != "" {
			ids = append(ids, n.ProviderID)
		}
	}
	return ids
}

// check runs the checks if they are due, and reports whether it did.
func (e *engine) check(ctx context.Context, t *task, run *node.Run, targets []*cluster.Node) bool {
	memory, began := &t.checks, time.Now()
	if began.Before(memory.next) && memory.generation == run.Generation {
		return false
	}
	facts := &preflight.Facts{
		Now: began, Fleet: run.Fleet, Targets: targets, Spec: t.checkedSpec(run), Rules: run.Rules, Rollout: run.Name, Started: run.Started(),
		APIs: memory.outside.apis, Autoscaler: memory.outside.autoscaler,
	}
	if memory.complete = true; !run.Started() {
		facts.Cloud = memory.outside.cloud
		facts.Custom, memory.complete = e.poll(ctx, check.Run{Stage: v1alpha1.BeforeRollout, Rollout: run.NodeRollout, Pools: cluster.PoolsOf(targets)})
	}
	memory.report, memory.generation = preflight.Run(facts), run.Generation
	memory.ran = time.Now()
	memory.next = memory.ran.Add(max(checkPause, checkShare*memory.ran.Sub(began)))
	return true
}

// preflightHold returns why the checks keep the rollout from starting, or the zero Wait.
func (e *engine) preflightHold(ctx context.Context, t *task, run *node.Run, targets []*cluster.Node) node.Wait {
	running := node.Wait{Reason: v1alpha1.ReasonProgressing, Message: "running the pre-flight checks"}
	if known := e.gather(ctx, t, run); run.Spec.Preflight.Skip {
		return node.Wait{}
	} else if !known {
		return running
	}
	memory := &t.checks
	e.check(ctx, t, run, targets)
	stored := e.storeReport(ctx, t, run)
	holding := slices.DeleteFunc(slices.Clone(memory.report.Findings), func(f preflight.Finding) bool {
		return !preflight.Holds(f) || len(f.Nodes) > 0 && run.Spec.Preflight.WhenBlocked == v1alpha1.BlockedProceed
	})
	switch {
	case len(holding) > 0:
		wait := findingWait(holding[0])
		if len(holding) > 1 {
			wait.Message += fmt.Sprintf(" (and %d more: see kubectl get preflightreport %s -o yaml)", len(holding)-1, run.Name)
		}
		return wait
	case !memory.complete || !stored:
		return running
	}
	return node.Wait{}
}

// deferredNodes returns the nodes that checks keep from starting.
func (e *engine) deferredNodes(ctx context.Context, t *task, run *node.Run) map[string]node.Wait {
	deferred := map[string]node.Wait{}
	var targets []*cluster.Node
	for _, m := range run.Members {
		// A node that was given back gets its second try whatever the checks say, so that the rollout ends.
		if run.Due(m) && m.Record.Attempts == 0 {
			targets = append(targets, m.Node)
		}
	}
	if run.WindsDown() || run.BetweenWindows() || run.Unfinished() == run.InFlight() {
		return deferred
	}
	if e.gather(ctx, t, run); run.Spec.Preflight.Skip {
		return deferred
	}
	if e.check(ctx, t, run, targets) {
		e.storeReport(ctx, t, run)
	}
	due := map[string]bool{}
	for _, n := range targets {
		due[n.Name] = true
	}
	for _, f := range slices.Backward(t.checks.report.Findings) {
		if !preflight.Holds(f) {
			continue
		}
		wait := findingWait(f)
		for _, name := range f.Nodes {
			if due[name] {
				deferred[name] = wait
			}
		}
	}
	t.checks.nodes.deferInto(deferred, run)
	return deferred
}

func findingWait(f preflight.Finding) node.Wait {
	return node.Wait{Reason: v1alpha1.ReasonPreflight, Message: describeFinding(f)}
}

func describeFinding(f preflight.Finding) string {
	if f.Object.Name == "" {
		return f.Check + ": " + f.Message
	}
	return f.Check + ": " + preflight.ObjectName(f.Object) + ": " + f.Message
}
