package window

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // The controller's image has no zone files.

	"github.com/nodemolt/nodemolt/api/v1alpha1"
)

// The same bounds as the schema's, for schedules that are read from files.
const (
	maxWindows   = 32
	maxBlackouts = 128
)

// New checks a schedule. A nil one is always open.
func New(s *v1alpha1.Schedule) (*Calendar, error) {
	if s == nil {
		s = &v1alpha1.Schedule{}
	}
	if len(s.Windows) > maxWindows || len(s.Blackouts) > maxBlackouts {
		return nil, fmt.Errorf("schedule: the limits are %d windows and %d blackouts", maxWindows, maxBlackouts)
	}
	zone, err := LoadZone(s.TimeZone)
	if err != nil {
		return nil, fmt.Errorf("schedule.timeZone: %w", err)
	}
	if s.NodeTime != "" && s.NodeTime.Or(-1) < 0 {
		return nil, fmt.Errorf("schedule.nodeTime: %.24q is not a length of time: write one such as 10m", string(s.NodeTime))
	}
	c := &Calendar{zone: zone, nodeTime: s.NodeTime.Or(v1alpha1.DefaultNodeTime)}
	for i, w := range s.Windows {
		r, err := parseRule(w)
		if err != nil {
			return nil, fmt.Errorf("schedule.windows[%d]: %w", i, err)
		}
		c.rules, c.longest = append(c.rules, r), max(c.longest, r.duration)
	}
	for i, b := range s.Blackouts {
		span, err := c.parseBlackout(b)
		if err != nil {
			return nil, fmt.Errorf("schedule.blackouts[%d]: %w", i, err)
		}
		c.blackouts = append(c.blackouts, span)
	}
	for i := range s.AlsoBlackouts {
		other, err := New(&s.AlsoBlackouts[i])
		if err != nil {
			return nil, err
		}
		c.blackouts = append(c.blackouts, other.blackouts...)
	}
	slices.SortFunc(c.blackouts, func(a, b Span) int { return a.Start.Compare(b.Start) })
	return c, nil
}

var zoneWord = regexp.MustCompile(`[A-Za-z]+`)

// LoadZone finds an IANA zone. Most are found in any letter case. The empty name is UTC.
func LoadZone(name string) (*time.Location, error) {
	titled := zoneWord.ReplaceAllStringFunc(name, func(word string) string {
		if upper := strings.ToUpper(word); upper == "UTC" || upper == "GMT" || upper == "US" {
			return upper
		}
		return strings.ToUpper(word[:1]) + strings.ToLower(word[1:])
	})
	// These would differ from one machine to the next.
	if titled != "Local" && titled != "Localtime" {
		for _, spelling := range []string{name, titled, strings.ToUpper(name)} {
			if zone, err := time.LoadLocation(spelling); err == nil {
				return zone, nil
			}
		}
	}
	return nil, fmt.Errorf("%.64q is not a known time zone: use an IANA name such as Europe/Zurich or UTC", name)
}

// ParseDay reads Thu, thursday or th.
func ParseDay(text string) (time.Weekday, error) {
	for weekday := time.Sunday; weekday <= time.Saturday; weekday++ {
		name := weekday.String()
		if strings.EqualFold(text, name) || strings.EqualFold(text, name[:3]) || strings.EqualFold(text, name[:2]) {
			return weekday, nil
		}
	}
	return 0, fmt.Errorf("%.24q is not a day of the week: write Thu, thursday or th", text)
}

func parseDate(text v1alpha1.Date) (date, error) {
	t, err := time.Parse(time.DateOnly, string(text))
	if err != nil {
		return 0, fmt.Errorf("%.24q is not a date that exists: write one as 2026-12-20", string(text))
	}
	return dateOf(t), nil
}

func (c *Calendar) parseBlackout(b v1alpha1.Blackout) (Span, error) {
	from, err := parseDate(b.From)
	if err != nil {
		return Span{}, fmt.Errorf("from: %w", err)
	}
	to, err := parseDate(b.To)
	if err != nil {
		return Span{}, fmt.Errorf("to: %w", err)
	}
	if to < from {
		return Span{}, fmt.Errorf("it ends on %s, before it begins on %s: swap from and to", b.To, b.From)
	}
	return Span{c.instant(from, 0), c.instant(to+1, 0)}, nil
}

func parseRule(w v1alpha1.Window) (rule, error) {
	r := rule{
		daysOfMonth: w.DaysOfMonth, duration: w.Duration.Or(0),
		everyDays: max(int(w.EveryDays), 1), everyWeeks: max(int(w.EveryWeeks), 1), everyMonths: max(int(w.EveryMonths), 1),
	}
	if err := checkShape(w); err != nil {
		return r, err
	}
	clock, err := time.Parse("15:04", w.Start)
	if err != nil {
		return r, fmt.Errorf(`start %.24q is not a time of day: write one from "00:00" to "23:59"`, w.Start)
	}
	r.start = time.Duration(clock.Hour())*time.Hour + time.Duration(clock.Minute())*time.Minute
	if r.duration < time.Second || r.duration > MaxDuration {
		return r, fmt.Errorf("duration %.24q is not from 1s to 744h: write one such as 6h or 90m", string(w.Duration))
	}
	for _, text := range w.Days {
		weekday, err := ParseDay(text)
		if err != nil {
			return r, err
		}
		r.weekdays = append(r.weekdays, weekday)
	}
	for _, text := range w.WeeksOfMonth {
		at := slices.Index([]string{"first", "second", "third", "fourth", "last"}, strings.ToLower(text))
		if at < 0 {
			return r, fmt.Errorf("%.24q is not a week of the month: write First, Second, Third, Fourth or Last", text)
		}
		r.weeks = append(r.weeks, at+1)
	}
	if w.StartDate != "" {
		from, err := parseDate(w.StartDate)
		if err != nil {
			return r, fmt.Errorf("startDate: %w", err)
		}
		r.from = &from
	}
	return r, nil
}

// checkShape repeats the schema's rules.
func checkShape(w v1alpha1.Window) error {
	weekly, nth, dated := len(w.Days) > 0, len(w.WeeksOfMonth) > 0, len(w.DaysOfMonth) > 0
	switch {
	case w.Days != nil && !weekly:
		return errors.New("days is empty: name some, or remove it for a daily window")
	case weekly && dated:
		return errors.New("set days or daysOfMonth, not both: use two windows")
	case nth && !weekly:
		return errors.New("weeksOfMonth needs days, such as [Tue]")
	case slices.ContainsFunc(w.DaysOfMonth, func(n int32) bool { return n < 1 || n > 31 }):
		return errors.New("daysOfMonth takes 1 to 31, and 31 is the last day of any month")
	case min(w.EveryDays, w.EveryWeeks, w.EveryMonths) < 0 || w.EveryDays > 366 || w.EveryWeeks > 52 || w.EveryMonths > 12:
		return errors.New("everyDays takes 1 to 366, everyWeeks 1 to 52, and everyMonths 1 to 12")
	case w.EveryDays > 0 && (weekly || dated):
		return errors.New("everyDays is for a daily window: remove days and daysOfMonth")
	case w.EveryWeeks > 0 && (!weekly || nth):
		return errors.New("everyWeeks needs days, and cannot go with weeksOfMonth")
	case w.EveryMonths > 0 && !nth && !dated:
		return errors.New("everyMonths needs daysOfMonth or weeksOfMonth")
	case max(w.EveryDays, w.EveryWeeks, w.EveryMonths) > 1 && w.StartDate == "":
		return errors.New("an interval is counted from startDate: set it")
	}
	return nil
}
