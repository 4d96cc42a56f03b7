package azuresim_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/nodemolt/nodemolt/internal/sandbox/azuresim"
)

const nodeOSSchedule = "aksManagedNodeOSUpgradeSchedule"

// window opens from 10:00 to 14:00, with changes by path.
func window(changes azuresim.Object) azuresim.Object {
	w := azuresim.Object{"durationHours": 4, "startTime": "10:00"}
	for path, value := range changes {
		w.Set(path, value)
	}
	return w
}

func TestMaintenanceCalls(t *testing.T) {
	bothWays(t, azuresim.Unconfirmed{PastStartDatesRefused: true}, func(t *testing.T, options azuresim.Options, on bool) {
		w := newWorld(t, options)
		list := w.cluster.ID() + "/maintenanceConfigurations"
		put := func(name string, changes azuresim.Object) response {
			stored := window(azuresim.Object{"schedule.daily.intervalDays": 1})
			for path, value := range changes {
				stored.Set(path, value)
			}
			return w.send(http.MethodPut, list+"/"+name, azuresim.Object{"properties": azuresim.Object{"maintenanceWindow": stored}})
		}
		put("mine", nil).ends("InvalidParameter")
		put("default", nil).ends("InvalidParameter")
		for path, value := range (azuresim.Object{
			"durationHours": 3, "startTime": "24:00", "utcOffset": "Z", "schedule.daily": nil, "schedule.daily.intervalDays": 8,
			"schedule.weekly": azuresim.Object{"intervalWeeks": 1, "dayOfWeek": "Monday"}, "notAllowedDates": []azuresim.Object{{"start": "2026-01-01"}},
		}) {
			put(nodeOSSchedule, azuresim.Object{path: value}).ends("InvalidParameter")
		}
		created := put(nodeOSSchedule, nil).want(http.StatusCreated, "")
		equal(t, created.Text("properties.maintenanceWindow.startDate"), "2026-09-07")
		equal(t, w.get(list).items(), []azuresim.Object{w.get(list + "/" + nodeOSSchedule).Object})
		put(nodeOSSchedule, azuresim.Object{"startDate": "2026-09-06"}).ends(pick(on, "InvalidParameter", "Done"))
		w.send(http.MethodDelete, list+"/"+nodeOSSchedule, nil).want(http.StatusOK, "")
		w.get(list+"/"+nodeOSSchedule).want(http.StatusNotFound, "ResourceNotFound")
	})
}

func TestWhenWindowsOpen(t *testing.T) {
	type o = azuresim.Object
	daily, fortnightly := o{"intervalDays": 1}, o{"intervalWeeks": 2, "dayOfWeek": "Tuesday"}
	for _, c := range []struct {
		window   o
		switches azuresim.Unconfirmed
		// after counts from noon on Monday, 7 September 2026, which is also the start date.
		after time.Duration
		open  bool
	}{
		{window: o{"schedule.daily": daily}, open: true},
		{window: o{"schedule.daily": daily}, after: 2 * time.Hour},
		{window: o{"schedule.daily": daily, "utcOffset": "-07:00"}},
		{window: o{"schedule.daily": daily, "startTime": "23:00"}, after: 14 * time.Hour, open: true},
		{window: o{"schedule.daily": daily, "startDate": "2026-09-08"}},
		{window: o{"schedule.daily": daily, "notAllowedDates": []o{{"start": "2026-09-01", "end": "2026-09-07"}}}},
		{window: o{"schedule.daily.intervalDays": 2}, after: 2 * day, open: true},
		{window: o{"schedule.daily.intervalDays": 2}, after: 2 * day, switches: azuresim.Unconfirmed{IntervalsIgnoreStartDate: true}},
		{window: o{"schedule.weekly": fortnightly}, after: 8 * day},
		{window: o{"schedule.weekly": fortnightly}, after: 15 * day, open: true},
		{window: o{"schedule.absoluteMonthly": o{"intervalMonths": 1, "dayOfMonth": 31}}, after: 23 * day},
		{window: o{"schedule.absoluteMonthly": o{"intervalMonths": 1, "dayOfMonth": 31}}, after: 23 * day, switches: azuresim.Unconfirmed{ShortMonthsUseLastDay: true}, open: true},
		{window: o{"schedule.relativeMonthly": o{"intervalMonths": 1, "dayOfWeek": "Monday", "weekIndex": "First"}}, open: true},
		{window: o{"schedule.relativeMonthly": o{"intervalMonths": 1, "dayOfWeek": "Monday", "weekIndex": "Last"}}, after: 14 * day},
		{window: o{"schedule.relativeMonthly": o{"intervalMonths": 1, "dayOfWeek": "Monday", "weekIndex": "Last"}}, after: 21 * day, open: true},
	} {
		w := newWorld(t, azuresim.Options{Unconfirmed: c.switches})
		check(t, w.cluster.SetMaintenance(nodeOSSchedule, window(c.window)))
		w.cluster.SetChannels("none", "NodeImage")
		image := w.publish()
		w.Advance(c.after)
		check(t, w.cluster.RunChannel(t.Context()))
		if upgraded := w.pool.State().Image == image; upgraded != c.open {
			t.Errorf("%v after %s: upgraded is %t", c.window, c.after, upgraded)
		}
	}
}

func TestManualUpgradesOutsideTheWindow(t *testing.T) {
	bothWays(t, azuresim.Unconfirmed{ManualUpgradesObeyWindows: true}, func(t *testing.T, options azuresim.Options, on bool) {
		w := newWorld(t, options)
		check(t, w.cluster.SetMaintenance(nodeOSSchedule, window(azuresim.Object{"schedule.daily.intervalDays": 1, "startTime": "20:00"})))
		w.publish()
		w.upgrade().ends(pick(on, "OperationNotAllowed", "Succeeded"))
	})
}
