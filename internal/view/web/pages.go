package web

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/view"
)

const (
	missingView = "missing"
	// Bounds on a page that is drawn again every few seconds.
	maxRollouts = 50
	maxFindings = 200
	maxLanes    = 1000
)

func (s *Server) page(ctx context.Context, name string, query url.Values) page {
	cluster, assessed := s.follower.Now(), s.assessment.Load()
	p := page{Context: s.opts.Context, Live: true, Time: time.Now(), View: cmp.Or(name, "overview")}
	for _, kind := range slices.Sorted(maps.Keys(cluster.Cluster.Gaps)) {
		gap := cluster.Cluster.Gaps[kind]
		if notice := "Not everything is shown: " + gap.Reason + ". " + gap.Fix; !slices.Contains(p.Notices, notice) {
			p.Notices = append(p.Notices, notice)
		}
	}
	if assessed.err != nil {
		p.Notices = append(p.Notices, "Pre-flight and forecasts may be missing: "+assessed.err.Error())
	}
	switch r := cluster.Cluster.Rollouts[query.Get("name")]; {
	case name == "":
		p.Title, p.Body = "Overview", newOverview(cluster, assessed, p.Time)
	case name == "findings":
		p.Title, p.Body = "Findings", newFindings(cluster, assessed, p.Time)
	case name == "images":
		p.Title, p.Body = "Images", s.images(ctx, cluster.Images, query)
	case name == "rollout" && r != nil:
		p.Title, p.Body = r.Name, s.rollout(cluster, r, assessed.forecasts[r.UID], query.Get("node"), p.Time)
	default:
		p.Title, p.View = "Not found", missingView
	}
	return p
}

// summary is a rollout with the word for its state.
type summary struct {
	view.Rollout
	Word     string
	Progress []bar
}

func summarize(cluster view.Stored, r *v1alpha1.NodeRollout) summary {
	s := summary{Rollout: view.NewRollout(r, cluster.Report(r))}
	s.Word = s.State()
	if r.Status.BlockedSince != nil && (s.Word == string(v1alpha1.RolloutRunning) || s.Word == string(v1alpha1.RolloutPending)) {
		s.Word = "Blocked"
	}
	at, n := 0.0, s.Nodes
	for _, part := range []struct {
		class string
		count int32
	}{{"done", n.Done + n.Gone}, {"failed", n.Failed}, {"away", n.InFlight}} {
		width := 100 * float64(part.count) / float64(max(n.Total, 1))
		s.Progress, at = append(s.Progress, bar{part.class, fmt.Sprintf("%.1f%%", at), fmt.Sprintf("%.1f%%", width)}), at+width
	}
	return s
}

type overview struct {
	Pools    []view.Standing
	Rollouts []summary
	// RebootRequired is nil if the agents' reports cannot be read.
	RebootRequired                     *int
	Nodes, OffImage, Unfinished, Older int
	NodesUnread, RolloutsUnread        bool
}

// standings prefers the stored reports, which have the policies' own settings, to the ui's own checks.
func standings(cluster view.Stored, assessed *assessment, now time.Time) []view.Standing {
	pools := cluster.Standings(now)
	for i := range pools {
		if report := assessed.reports[pools[i].Name]; pools[i].Verdict == "" {
			pools[i].Verdict, pools[i].Findings = report.Verdict, report.Findings
		}
	}
	return pools
}

func newOverview(found view.Stored, assessed *assessment, now time.Time) overview {
	o := overview{Pools: standings(found, assessed, now)}
	_, o.NodesUnread = found.Cluster.Gaps[cluster.Nodes]
	_, o.RolloutsUnread = found.Cluster.Gaps[cluster.Rollouts]
	for _, pool := range o.Pools {
		o.Nodes, o.OffImage = o.Nodes+pool.Nodes, o.OffImage+pool.OffImage
		if pool.Agents != nil && *pool.Agents > 0 {
			o.RebootRequired = cmp.Or(o.RebootRequired, new(0))
			*o.RebootRequired += *pool.RebootRequired
		}
	}
	for i, r := range found.Rollouts() {
		if !view.PhaseOf(r).Final() {
			o.Unfinished++
		}
		if i < maxRollouts {
			o.Rollouts = append(o.Rollouts, summarize(found, r))
		} else {
			o.Older++
		}
	}
	return o
}

func newFindings(cluster view.Stored, assessed *assessment, now time.Time) (pools []findings) {
	for _, pool := range standings(cluster, assessed, now) {
		f := findings{Heading: "Nodes with no pool", Verdict: pool.Verdict, Omitted: max(len(pool.Findings)-maxFindings, 0)}
		f.Findings = pool.Findings[:len(pool.Findings)-f.Omitted]
		if pool.Name != "" {
			f.Heading = "Pool " + pool.Name
		}
		pools = append(pools, f)
	}
	slices.SortStableFunc(pools, func(a, b findings) int {
		return cmp.Compare(slices.Index(view.Verdicts(), b.Verdict), slices.Index(view.Verdicts(), a.Verdict))
	})
	return pools
}

type rolloutPage struct {
	summary
	Chart chart
	// Filter is the text that the lanes' names or phases must contain. Matches of the Lanes do.
	Filter         string
	Lanes, Matches int
	Outlook        string
	ForecastEnd    time.Time
	Report         *findings
}

func (s *Server) rollout(cluster view.Stored, r *v1alpha1.NodeRollout, o outlook, filter string, now time.Time) rolloutPage {
	p := rolloutPage{summary: summarize(cluster, r), Filter: strings.TrimSpace(filter)}
	if report := cluster.Report(r); report != nil {
		p.Report = &findings{Heading: "Pre-flight", Verdict: report.Verdict, Findings: report.Findings}
	}
	origin, until := now, now
	if r.Status.StartTime != nil {
		origin = r.Status.StartTime.Time
	}
	if r.Status.CompletionTime != nil {
		until = r.Status.CompletionTime.Time
	}
	var forecasts []lane
	switch base := origin; {
	case o.err != nil:
		p.Outlook = "There is no forecast: " + o.err.Error()
	case o.Forecast != nil && (r.Status.StartTime != nil || !p.Phase.Final()):
		if o.started {
			base = o.time
		}
		if forecasts = planned(o.Forecast, base); len(forecasts) > 0 {
			p.ForecastEnd = base.Add(time.Duration(o.Duration))
		}
		if o.Limit != nil {
			p.Outlook = "What limits the forecast: " + o.Limit.Message
		}
	}
	lanes := s.journal.merge(r.UID, forecasts)
	p.Chart = draw(lanes, origin, until)
	if p.Phase.Final() {
		p.Chart.Now = ""
	}
	p.Lanes = len(lanes)
	lanes = slices.DeleteFunc(lanes, func(l lane) bool {
		return !strings.Contains(strings.ToLower(l.Name+" "+string(l.Phase)), strings.ToLower(p.Filter))
	})
	// Of too many lanes, those around the work in hand are kept.
	p.Matches = len(lanes)
	first := slices.IndexFunc(lanes, func(l lane) bool { return l.actual.end.IsZero() })
	first = max(min(first-maxLanes/10, len(lanes)-maxLanes), 0)
	p.Chart.Lanes = lanes[first:min(first+maxLanes, len(lanes))]
	return p
}
