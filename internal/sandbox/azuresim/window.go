package azuresim

import (
	"slices"
	"time"
)

// window is a maintenanceWindow.
type window struct {
	Schedule struct {
		Daily, Weekly, AbsoluteMonthly, RelativeMonthly *recurrence
	}
	DurationHours                   int
	StartTime, UTCOffset, StartDate string
	NotAllowedDates                 []struct{ Start, End string }

	// first is the opening time on the start date, in the window's offset.
	first time.Time
}

type recurrence struct {
	IntervalDays, IntervalWeeks, IntervalMonths int
	DayOfMonth                                  int
	DayOfWeek, WeekIndex                        string
}

func (r *recurrence) hasWeekday() bool {
	return slices.Contains([]string{"Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"}, r.DayOfWeek)
}

// week is 0 to 3, 4 for the last, or -1.
func (r *recurrence) week() int {
	return slices.Index([]string{"First", "Second", "Third", "Fourth", "Last"}, r.WeekIndex)
}

func between(value, low, high int) bool { return low <= value && value <= high }

func parseWindow(stored Object) (window, *Error) {
	var w window
	if err := stored.decode(&w); err != nil {
		return w, invalid("The maintenanceWindow cannot be read: %v.", err)
	}
	var valid []bool
	if r := w.Schedule.Daily; r != nil {
		valid = append(valid, between(r.IntervalDays, 1, 7))
	}
	if r := w.Schedule.Weekly; r != nil {
		valid = append(valid, between(r.IntervalWeeks, 1, 4) && r.hasWeekday())
	}
	if r := w.Schedule.AbsoluteMonthly; r != nil {
		valid = append(valid, between(r.IntervalMonths, 1, 6) && between(r.DayOfMonth, 1, 31))
	}
	if r := w.Schedule.RelativeMonthly; r != nil {
		valid = append(valid, between(r.IntervalMonths, 1, 6) && r.hasWeekday() && r.week() >= 0)
	}
	if len(valid) != 1 || !valid[0] {
		return w, invalid("The schedule needs exactly one of daily, weekly, absoluteMonthly and relativeMonthly, with all its fields in range.")
	}
	if !between(w.DurationHours, 4, 24) {
		return w, invalid("durationHours must be between 4 and 24.")
	}
	var err error
	if w.first, err = time.ParseInLocation("2006-01-02 15:04 -07:00", w.StartDate+" "+w.StartTime+" "+w.UTCOffset, time.UTC); err != nil || len(w.StartTime) != len("15:04") {
		return w, invalid("startDate, startTime and utcOffset must have the forms YYYY-MM-DD, HH:MM and +HH:MM.")
	}
	for _, span := range w.NotAllowedDates {
		_, startErr := time.Parse(time.DateOnly, span.Start)
		_, endErr := time.Parse(time.DateOnly, span.End)
		if startErr != nil || endErr != nil || span.End < span.Start {
			return w, invalid("Each of notAllowedDates needs a start and an end, in order, as YYYY-MM-DD.")
		}
	}
	return w, nil
}

func (w window) open(now time.Time, switches Unconfirmed) bool {
	now = now.In(w.first.Location())
	today := now.Format(time.DateOnly)
	for _, span := range w.NotAllowedDates {
		if span.Start <= today && today <= span.End {
			return false
		}
	}
	// A window lasts at most a day, so only the last opening time can matter.
	opening := time.Date(now.Year(), now.Month(), now.Day(), w.first.Hour(), w.first.Minute(), 0, 0, now.Location())
	if opening.After(now) {
		opening = opening.Add(-day)
	}
	return !opening.Before(w.first) && now.Sub(opening) < time.Duration(w.DurationHours)*time.Hour && w.recursOn(opening, switches)
}

func (w window) recursOn(date time.Time, switches Unconfirmed) bool {
	anchor := w.first
	if switches.IntervalsIgnoreStartDate {
		anchor = time.Date(1970, time.January, 1, anchor.Hour(), anchor.Minute(), 0, 0, anchor.Location())
	}
	days := int(date.Sub(anchor) / day)
	months := (date.Year()-anchor.Year())*12 + int(date.Month()-anchor.Month())
	lastDay := time.Date(date.Year(), date.Month()+1, 0, 0, 0, 0, 0, time.UTC).Day()

	if r := w.Schedule.Daily; r != nil {
		return days%r.IntervalDays == 0
	}
	if r := w.Schedule.Weekly; r != nil {
		return date.Weekday().String() == r.DayOfWeek && days/7%r.IntervalWeeks == 0
	}
	if r := w.Schedule.AbsoluteMonthly; r != nil {
		wanted := r.DayOfMonth
		if switches.ShortMonthsUseLastDay {
			wanted = min(wanted, lastDay)
		}
		return months%r.IntervalMonths == 0 && date.Day() == wanted
	}
	r := w.Schedule.RelativeMonthly
	inWeek := (date.Day()-1)/7 == r.week() || r.WeekIndex == "Last" && date.Day()+7 > lastDay
	return months%r.IntervalMonths == 0 && date.Weekday().String() == r.DayOfWeek && inWeek
}
