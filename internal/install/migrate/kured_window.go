package migrate

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/rollout/window"
)

const day = 24 * time.Hour

func (k *kured) window() error {
	days, err := k.days()
	if err != nil {
		return err
	}
	start, err := k.clock("start-time", "0:00")
	if err != nil {
		return err
	}
	end, err := k.clock("end-time", "23:59:59")
	if err != nil {
		return err
	}
	// A policy opens on the minute, and kured's last second is part of its window.
	start, end = (start + time.Minute - time.Second).Truncate(time.Minute), (end + time.Second).Truncate(time.Minute)
	zone := k.last("time-zone", "UTC")
	if zone == "Local" {
		zone = "UTC"
		k.lose("--time-zone Local depends on the container, so UTC stands in: set schedule.timeZone")
	}
	location, err := window.LoadZone(zone)
	if err != nil {
		return badFlag("time-zone", zone, "an IANA time zone")
	}
	schedule := &v1alpha1.Schedule{TimeZone: location.String()}
	add := func(from, length time.Duration) {
		if length > 0 {
			schedule.Windows = append(schedule.Windows, v1alpha1.Window{
				Days: days, Start: fmt.Sprintf("%02d:%02d", int(from.Hours())%24, int(from.Minutes())%60), Duration: duration(length),
			})
		}
	}
	switch {
	case start == end:
		return errors.New("kured's --start-time and --end-time leave it no window: correct them, and import again")
	case days == nil && end-start == day:
		return nil
	case start < end:
		add(start, end-start)
	case days == nil:
		add(start, day-start+end)
	default:
		add(0, end)
		add(start, day-start)
		k.note("kured's window runs past midnight, but it goes by the current day: so it is open early and late on each chosen day, and not on the morning after. "+
			"The policy's windows do the same; for one night, use a single window of %s", duration(day-start+end))
	}
	calendar, err := window.New(schedule)
	if err != nil {
		return err
	}
	// The windows repeat weekly, so any week will do.
	if short := calendar.TooShort(time.Unix(0, 0), false); short != "" {
		k.note("%s", short)
	}
	k.spec.Schedule = schedule
	k.note("kured may start a node in a window's last second; the policy starts only those that are expected to finish, and uncordons the rest")
	return nil
}

// days returns nil for every day.
func (k *kured) days() ([]string, error) {
	var chosen [7]bool
	for _, list := range k.all("reboot-days") {
		for text := range strings.SplitSeq(list, ",") {
			text = strings.Trim(text, `" `)
			weekday, err := window.ParseDay(text)
			if n, notNumber := strconv.Atoi(text); notNumber == nil && n >= 0 && n <= 6 {
				weekday, err = time.Weekday(n), nil
			}
			if err != nil {
				return nil, badFlag("reboot-days", text, "a day of the week")
			}
			chosen[weekday] = true
		}
	}
	var days []string
	for i := range 7 {
		if weekday := time.Weekday((i + 1) % 7); chosen[weekday] {
			days = append(days, weekday.String()[:3])
		}
	}
	if len(days) == 7 {
		return nil, nil
	}
	return days, nil
}

func (k *kured) clock(name, fallback string) (time.Duration, error) {
	text := k.last(name, fallback)
	for _, layout := range []string{"15:04", "15:04:05", "3:04pm", "15", "3pm"} {
		if t, err := time.Parse(layout, strings.ToLower(text)); err == nil {
			return t.Sub(t.Truncate(day)), nil
		}
	}
	return 0, badFlag(name, text, "a time of day")
}
