package migrate

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/rollout/window"
)

type maintenanceWindow struct {
	Schedule             struct{ Daily, Weekly, AbsoluteMonthly, RelativeMonthly *recurrence }
	DurationHours        int
	StartTime, UTCOffset string
	StartDate            v1alpha1.Date
	NotAllowedDates      []struct{ Start, End v1alpha1.Date }
}

type recurrence struct {
	IntervalDays, IntervalWeeks, IntervalMonths, DayOfMonth int32
	DayOfWeek, WeekIndex                                    string
}

func (r *Result) schedule(in *maintenanceWindow) error {
	w := v1alpha1.Window{Start: in.StartTime, Duration: v1alpha1.Duration(fmt.Sprint(in.DurationHours, "h")), StartDate: dateOf(in.StartDate)}
	// An interval of 1 goes without saying.
	interval := func(n int32) int32 {
		if n == 1 {
			return 0
		}
		return n
	}
	switch s := in.Schedule; {
	case s.Daily != nil:
		w.EveryDays = interval(s.Daily.IntervalDays)
	case s.Weekly != nil:
		w.Days, w.EveryWeeks = []string{s.Weekly.DayOfWeek}, interval(s.Weekly.IntervalWeeks)
	case s.AbsoluteMonthly != nil:
		w.DaysOfMonth, w.EveryMonths = []int32{s.AbsoluteMonthly.DayOfMonth}, interval(s.AbsoluteMonthly.IntervalMonths)
	case s.RelativeMonthly != nil:
		w.Days, w.WeeksOfMonth, w.EveryMonths = []string{s.RelativeMonthly.DayOfWeek}, []string{s.RelativeMonthly.WeekIndex}, interval(s.RelativeMonthly.IntervalMonths)
	default:
		return errors.New("it has no schedule")
	}
	if max(w.EveryDays, w.EveryWeeks, w.EveryMonths) > 1 {
		r.note("AKS does not say how it counts intervals, and the policy counts from startDate: check the dates with nodemolt windows")
	}
	offset := cmp.Or(in.UTCOffset, "+00:00")
	schedule := &v1alpha1.Schedule{TimeZone: fixedZone(offset), Windows: []v1alpha1.Window{w}}
	if schedule.TimeZone == "" {
		r.lose("no zone keeps the offset %.10s all year, so UTC stands in: set schedule.timeZone", offset)
	} else {
		r.note("timeZone %s keeps AKS's fixed offset of %s: name your own zone to follow daylight saving", schedule.TimeZone, offset)
	}
	for _, dates := range in.NotAllowedDates {
		schedule.Blackouts = append(schedule.Blackouts, v1alpha1.Blackout{From: dateOf(dates.Start), To: dateOf(dates.End)})
	}
	r.Policy.Spec.Schedule = schedule
	_, err := window.New(schedule)
	return err
}

// dateOf drops the time that some tools add to a date.
func dateOf(text v1alpha1.Date) v1alpha1.Date { return text[:min(len(text), len(time.DateOnly))] }

// fixedZone returns a zone that keeps the offset all year, or "".
func fixedZone(offset string) string {
	t, err := time.Parse("-07:00", offset)
	_, seconds := t.Zone()
	switch hours := seconds / 3600; {
	case err != nil:
		return ""
	case seconds == 0:
		return "UTC"
	case seconds%3600 == 0 && hours >= -12 && hours <= 14:
		// These names have the sign reversed.
		return fmt.Sprintf("Etc/GMT%+d", -hours)
	}
	return map[string]string{
		"-09:30": "Pacific/Marquesas", "+03:30": "Asia/Tehran", "+04:30": "Asia/Kabul", "+05:30": "Asia/Kolkata",
		"+05:45": "Asia/Kathmandu", "+06:30": "Asia/Yangon", "+08:45": "Australia/Eucla", "+09:30": "Australia/Darwin",
	}[offset]
}
