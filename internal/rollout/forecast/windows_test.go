package forecast

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	ft "github.com/nodemolt/nodemolt/internal/cluster/clustertest"
)

// Five empty nodes take a minute each. It is noon on Monday, 2 March.
func TestNodesAreSharedOutAmongWindows(t *testing.T) {
	for _, c := range []struct {
		start            string
		length, nodeTime v1alpha1.Duration
		want, note       string
	}{
		{"22:00", "1h", "", "Mon:5", "take 1 window, and to end in the one that opens at 2026-03-02T22:00:00Z"},
		{"22:00", "2m", "", "Mon:2 Tue:2 Wed:1", "take 3 windows"},
		{"11:58", "5m", "", "Mon:3 Tue:2", "take 2 windows"},
		{"22:00", "5m", "3m", "Mon:3 Tue:2", "take 2 windows"},
		{"22:00", "5m", "6m", "", "leave 5 nodes undone"},
	} {
		r := restart("1")
		r.Spec.Schedule = &v1alpha1.Schedule{Windows: []v1alpha1.Window{{Start: c.start, Duration: c.length}}, NodeTime: c.nodeTime}
		f := mustRun(t, ft.Cluster{Nodes: 5}.Snapshot(), r, options())
		var got []string
		for _, w := range f.Windows {
			got = append(got, fmt.Sprintf("%s:%d", w.Start.Format("Mon"), w.Nodes))
		}
		if strings.Join(got, " ") != c.want || !strings.Contains(strings.Join(f.Notes, " "), c.note) {
			t.Errorf("%+v: got %q and %q", c, got, f.Notes)
		}
	}
}
