package cli

import (
	"strings"
	"testing"
)

func TestWindowsOfAFile(t *testing.T) {
	policy := func(name, schedule string) string {
		return "---\r\napiVersion: nodemolt.io/v1alpha1\r\nkind: PoolPolicy\r\nmetadata: {name: " + name + "}\r\nspec: {schedule: " + schedule + "}\r\n"
	}
	weekly := policy("a", `{timeZone: Europe/Zurich, windows: [{days: [Thu], start: "22:00", duration: 6h}]}`)
	for _, c := range []struct {
		file, args string
		status     int
		want       string
	}{
		{weekly, "--count 1 -o json", 0, `[{"start":"2027-01-07T22:00:00+01:00","end":"2027-01-08T04:00:00+01:00"}]`},
		{weekly + policy("b", "null"), "--count 2", 0, "Thu2027-01-1422:00+01:00toFri2027-01-1504:00+01:00(6h)"},
		{weekly + policy("b", "null"), "b -o json", 0, "hasnowindows"},
		{weekly + policy("b", "{}"), "", 2, "nameoneofthem"},
		{policy("a", `{windows: [{start: "22:00", duration: 2m}]}`), "", 0, "tooshort"},
		{policy("a", `{windows: [{day: [Thu], start: "22:00", duration: 2h}]}`), "", 2, `unknownfield"schedule.windows[0].day"`},
		{strings.Replace(weekly, "timeZone", "timezone", 1), "", 2, `unknownfield"schedule.timezone"`},
		{strings.Replace(weekly, "spec", "Spec", 1), "", 2, "thereisnospec"},
		{policy("a", "{timeZone: Zurich}"), "", 2, "notaknowntimezone"},
		{policy("a", `{windows: [{start: "22:00", duration: 12m}]}, restart: {whenRequired: true}, strategy: {maxSurge: 1}`), "", 0, "removingthesurge,needsoneofmorethan15m"},
		{policy("a", `{windows: [{days: Thu, start: "22:00", duration: 2h}]}`), "", 2, "daystakesalist"},
		{policy("a", `{windows: [{start: "22:00", duration: 6}]}`), "", 2, "durationtakestext"},
		{policy("a", "{nodeTime: soon}"), "", 2, `"soon"isnotalengthoftime`},
		{strings.Replace(weekly, "schedule", "shedule", 1), "", 2, `unknownfield"shedule"`},
		{strings.Replace(weekly, "PoolPolicy", "NodeRollout", 1), "", 0, "Thu2027-01-0722:00"},
		{"", "", 2, "containsnoPoolPolicy"},
	} {
		var out strings.Builder
		status := Run(t.Context(), strings.Fields("nodemolt windows -f - --after 2027-01-02 "+c.args), Process{In: strings.NewReader(c.file), Out: &out, Err: &out})
		if status != c.status || !strings.Contains(strings.Join(strings.Fields(out.String()), ""), c.want) {
			t.Errorf("%s %s: status %d:\n%s", c.file, c.args, status, &out)
		}
	}
}
