package forecast

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	ft "github.com/nodemolt/nodemolt/internal/cluster/clustertest"
)

// Five empty nodes take a minute each. It is noon on Monday, 2 March.
func TestNodesStartOnlyWhereTheWindowHasTimeForThem(t *testing.T) {
	for _, c := range []struct {
		start            string
		length, nodeTime v1alpha1.Duration
		surge            int
		want, note       string
	}{
		{"22:00", "1h", "", 0, "Mon:5", "take 1 window, and to end in the one that opens at 2026-03-02T22:00:00Z"},
		{"22:00", "150s", "1m", 0, "Mon:2 Tue:2 Wed:1", "take 3 windows"},
		{"11:58", "5m", "1m", 0, "Mon:3 Tue:2", "take 2 windows"},
		{"22:00", "5m", "3m", 0, "Mon:3 Tue:2", "take 2 windows"},
		// Each window must also have time to add the surge node and to remove it.
		{"22:00", "270s", "1m", 1, "Mon:2 Tue:2 Wed:1", "take 3 windows"},
		{"22:00", "5m", "6m", 0, "", "WindowTooShort"},
		// Until a node has been done, each is taken to need five minutes, and so are adding and removing the surge.
		{"22:00", "2m", "", 0, "", "WindowTooShort"},
		{"22:00", "15m", "", 0, "Mon:5", "take 1 window"},
		{"22:00", "15m", "", 1, "", "WindowTooShort"},
	} {
		r := restart("1")
		if c.surge > 0 {
			r = surging(v1alpha1.ActionRestart, 0, c.surge)
		}
		r.Spec.Schedule = &v1alpha1.Schedule{Windows: []v1alpha1.Window{{Start: c.start, Duration: c.length}}, NodeTime: c.nodeTime}
		f := mustRun(t, ft.Cluster{Nodes: 5}.Snapshot(), r, options())
		var got []string
		for _, w := range f.Windows {
			got = append(got, fmt.Sprintf("%s:%d", w.Start.Format("Mon"), w.Nodes))
		}
		blocked := len(f.Blocked) == 5 && len(f.Nodes) == 0
		if strings.Join(got, " ") != c.want || !strings.Contains(fmt.Sprint(f.Notes, f.Blocked), c.note) || blocked != (c.want == "") || f.Duration > Duration(10*time.Minute) {
			t.Errorf("%+v: got %q, %q and %s", c, got, f.Notes, summary(f))
		}
	}
}
