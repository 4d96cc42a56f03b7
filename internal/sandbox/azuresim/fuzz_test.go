package azuresim

import (
	"encoding/json"
	"testing"
	"time"
)

// A panic in a handler would look like a lost reply, so no body may cause one.
func FuzzBodies(f *testing.F) {
	f.Add(`{"count":4,"upgradeSettings":{"maxSurge":"50%"},"nodeImageVersion":"AKSUbuntu:1604:2020.03.11"}`)
	f.Add(`{"orchestratorVersion":"1.34","osSKU":"AzureLinux","creationData":{"sourceResourceId":"x"},"nodeTaints":["a=b:NoSchedule"]}`)
	f.Add(`{"schedule":{"weekly":{"intervalWeeks":2,"dayOfWeek":"Monday"}},"durationHours":4,"startTime":"09:30","utcOffset":"-07:00","startDate":"2023-01-01"}`)
	s, err := Start(Options{})
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(s.Close)
	c, err := s.AddCluster(ClusterSpec{})
	if err != nil {
		f.Fatal(err)
	}
	p, err := c.AddPool(f.Context(), PoolSpec{Name: "work", Count: 2})
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var body Object
		if json.Unmarshal([]byte(text), &body) != nil {
			return
		}
		defer s.lock()()
		if change, failure := p.plan(&request{}, body); failure == nil && !between(change.count, 0, maxPoolSize) {
			t.Errorf("accepted the count %d", change.count)
		}
		if w, failure := parseWindow(body); failure == nil && w.open(w.first.Add(-time.Second), Likely()) {
			t.Error("the window is open before its start")
		} else if failure == nil {
			w.open(w.first.Add(40*day), Contrary())
		}
	})
}
