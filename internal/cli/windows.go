package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/phrase"
	"github.com/nodemolt/nodemolt/internal/policy"
	"github.com/nodemolt/nodemolt/internal/rollout/window"
)

const maxOpenings = 10000

type windowsOptions struct {
	file, after, format string
	count               int
}

func (a *app) windowsCommand() *cobra.Command {
	var o windowsOptions
	cmd := &cobra.Command{
		Use:   "windows [POLICY]",
		Short: "Show the next openings of a schedule",
		Long: `Show the next openings of a PoolPolicy in the cluster, or of a PoolPolicy or NodeRollout in a file. One that is
open at that time comes first. Windows that touch are shown as one, and blackouts are cut out.`,
		Example: a.example("windows -f policy.yaml --after 2027-01-01T00:00:00Z --count 10", "windows workers"),
		Args:    cobra.MaximumNArgs(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return a.windows(cmd.Context(), args, o) },
	}
	flags := cmd.Flags()
	flags.StringVarP(&o.file, "filename", "f", "", "Read the schedule from this `FILE`, or from stdin with -. POLICY chooses among several")
	flags.StringVar(&o.after, "after", "", "Begin at this `TIME`: RFC 3339, or a date in the schedule's zone (default now)")
	flags.IntVar(&o.count, "count", 5, "Show `N` openings")
	addOutputFlag(cmd, &o.format)
	return cmd
}

func (a *app) windows(ctx context.Context, args []string, o windowsOptions) error {
	if o.count < 1 || o.count > maxOpenings {
		return fmt.Errorf("--count takes 1 to %d", maxOpenings)
	}
	found, err := a.findSchedule(ctx, o.file, args)
	if err != nil {
		return err
	}
	calendar, err := window.New(found.Schedule)
	if err != nil {
		return fmt.Errorf("%s: %w", found.name, err)
	}
	after, err := parseAfter(o.after, calendar.Zone())
	if err != nil {
		return err
	}
	spans := []window.Span{}
	if !calendar.HasWindows() {
		a.notef("%s has no windows, so work starts when it is needed, blackouts aside.", phrase.Line(found.name))
	} else if spans = calendar.Take(after, o.count); len(spans) == 0 {
		a.warnf("no window opens in the next ten years: check the blackouts and startDate")
	} else if short := calendar.TooShort(after, found.surges); short != "" {
		a.warnf("%s", short)
	}
	if found.UpgradePolicy == v1alpha1.UpgradeAutomatic && calendar.HasWindows() {
		a.warnf("upgradePolicy is Automatic, which keeps to blackouts but not to windows")
	}
	if o.format != "" {
		return a.print(o.format, spans)
	}
	for _, span := range spans {
		if err := a.printf("%s  to  %s  (%s)", span.Start.Format(window.Layout), span.End.Format(window.Layout), phrase.Duration(span.Length())); err != nil {
			return err
		}
	}
	return nil
}

func parseAfter(text string, zone *time.Location) (time.Time, error) {
	if text == "" {
		return time.Now(), nil
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly, "2006-01-02T15:04:05", "2006-01-02T15:04"} {
		if t, err := time.ParseInLocation(layout, text, zone); err == nil && t.Year() >= 1970 {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("--after %q is not a time from 1970 on: write 2027-01-31T22:00:00Z or 2027-01-31", text)
}

func (a *app) findSchedule(ctx context.Context, file string, args []string) (scheduled, error) {
	switch {
	case file != "":
		return a.scheduleInFile(ctx, file, args)
	case len(args) == 0:
		return scheduled{}, errors.New("name a policy of the cluster, or give a file with -f")
	}
	c, err := a.connect(ctx)
	if err != nil {
		return scheduled{}, err
	}
	var p v1alpha1.PoolPolicy
	if err := c.Get(ctx, client.ObjectKey{Name: args[0]}, &p); apierrors.IsNotFound(err) && !missingKind(err) {
		return scheduled{}, fmt.Errorf("there is no policy %q in context %q: see kubectl get poolpolicies, or give a file with -f", args[0], c.context)
	} else if err != nil {
		return scheduled{}, c.explain(err, "get", "poolpolicies.nodemolt.io")
	}
	return scheduled{"policy " + p.Name, p.Spec.Schedule, p.Spec.UpgradePolicy, policy.SurgesToReboot(&p.Spec)}, nil
}
