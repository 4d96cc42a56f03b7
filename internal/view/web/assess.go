package web

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/cluster/load"
	"github.com/nodemolt/nodemolt/internal/preflight"
	"github.com/nodemolt/nodemolt/internal/rollout/forecast"
	"github.com/nodemolt/nodemolt/internal/view"
)

const (
	// Reading every pod is costly, so it is done seldom, and only while someone looks or a rollout begins.
	assessEvery = 2 * time.Minute
	retryAfter  = 15 * time.Second
)

// assessment is what the ui has worked out from one full read of the cluster. It does not change once stored.
type assessment struct {
	time time.Time
	err  error
	// reports are by pool.
	reports   map[string]preflight.Report
	forecasts map[types.UID]outlook
}

// outlook is a rollout's forecast. The first one after its start is kept, to measure it against.
type outlook struct {
	*forecast.Forecast
	err     error
	time    time.Time
	started bool
}

func (s *Server) assessWhenDue(ctx context.Context) {
	for {
		now, last := s.follower.Now(), s.assessment.Load()
		s.journal.forget(now.Cluster)
		age, looked := time.Since(last.time), time.Since(time.Unix(s.lastLook.Load(), 0)) < retryAfter
		unforecast := slices.ContainsFunc(now.Rollouts(), func(r *v1alpha1.NodeRollout) bool {
			known, tried := last.forecasts[r.UID]
			return !view.PhaseOf(r).Final() && (!tried || !known.started && r.Status.StartTime != nil)
		})
		if last.time.IsZero() || last.err == nil && (unforecast || looked && age > assessEvery) || last.err != nil && looked && age > retryAfter {
			s.assessment.Store(s.assess(ctx, last))
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(2 * time.Second):
		}
	}
}

func (s *Server) assess(ctx context.Context, last *assessment) *assessment {
	found, err := s.opts.Load(ctx)
	if err != nil {
		return &assessment{time: time.Now(), err: err, forecasts: last.forecasts}
	}
	next := &assessment{reports: checkPools(found, s.opts.ProviderChecks), forecasts: map[types.UID]outlook{}}
	for _, r := range found.Cluster.Rollouts {
		known := last.forecasts[r.UID]
		if !known.started && !view.PhaseOf(r).Final() {
			known = outlook{time: found.Time, started: r.Status.StartTime != nil}
			known.Forecast, known.err = s.opts.Forecast(found, r)
		}
		next.forecasts[r.UID] = known
	}
	next.time = time.Now()
	if gap, unread := found.Cluster.Gaps[cluster.Rollouts]; unread {
		next.err, next.forecasts = gapError(gap), last.forecasts
	}
	return next
}

type gapError cluster.Gap

func (g gapError) Error() string { return g.Reason + ": " + g.Fix }

// checkPools does for each pool what nodemolt preflight --pool does.
func checkPools(found *load.Result, providerChecks []preflight.Check) map[string]preflight.Report {
	members, reports := map[string][]string{}, map[string]preflight.Report{}
	for _, n := range found.Cluster.AllNodes() {
		members[n.Pool] = append(members[n.Pool], n.Name)
	}
	for pool, names := range members {
		target := v1alpha1.Target{Pool: pool}
		if pool == "" {
			target.NodeNames = names
		}
		if facts, err := found.Facts(v1alpha1.NodeRolloutSpec{Target: target}); err == nil {
			reports[pool] = preflight.Run(facts, providerChecks...)
		}
	}
	return reports
}
