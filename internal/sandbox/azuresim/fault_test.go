package azuresim_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/nodemolt/nodemolt/internal/sandbox/azuresim"
)

func TestPolling(t *testing.T) {
	w := newWorld(t, azuresim.Options{PollAfter: 1500 * time.Millisecond})
	hold := w.Hold(azuresim.Match{}, 0)
	scale := w.put(azuresim.Object{"count": 4})
	link := scale.header.Get("Azure-AsyncOperation")
	equal(t, len(link) > 3500 && len(link) <= 4096, true)
	running := w.get(link)
	equal(t, []string{running.Text("status"), running.header.Get("Retry-After")}, []string{"InProgress", "2"})
	w.get(link[:2048]).want(http.StatusBadRequest, "InvalidAsyncOperationUri")
	equal(t, len(w.names()), 3)
	hold.Remove()
	scale.ends("Succeeded")
	equal(t, w.get(link).Text("status"), "Succeeded")

	hold = w.Hold(azuresim.Match{}, 0)
	deletion := w.deleteMachines(w.names()[0])
	w.get(deletion.header.Get("Location")).want(http.StatusAccepted, "")
	hold.Remove()
	deletion.ends("Succeeded")
	w.get(deletion.header.Get("Location")).want(http.StatusNoContent, "")

	w.FailOperation(azuresim.Match{}, 0, azuresim.Error{Code: "Broken"})
	deletion = w.deleteMachines(w.names()[0])
	deletion.ends("Failed Broken")
	w.get(deletion.header.Get("Location")).want(http.StatusBadRequest, "Broken")
}

func TestRefuseStrikesOnlyItsMatches(t *testing.T) {
	w := newWorld(t, azuresim.Options{})
	fault := w.Refuse(azuresim.Match{Call: azuresim.GetPool, Pool: "work", Skip: 1, Times: 2}, azuresim.Error{Status: 503, Code: "Down", RetryAfter: 7 * time.Second})
	w.get(w.cluster.Pool("system").ID()).want(http.StatusOK, "")
	w.get(w.pool.ID()+"/machines").want(http.StatusOK, "")
	w.get(w.pool.ID()).want(http.StatusOK, "")
	equal(t, w.get(w.pool.ID()).Text("error.code"), "Down")
	equal(t, w.get(w.pool.ID()).want(503, "Down").header.Get("Retry-After"), "7")
	w.get(w.pool.ID()).want(http.StatusOK, "")
	equal(t, fault.Hits(), 2)

	fault = w.Refuse(azuresim.Match{Times: azuresim.Always}, azuresim.Error{Code: "Outer", Bare: true, Details: []*azuresim.Error{{Code: "Inner"}}})
	for range 3 {
		r := w.put(azuresim.Object{"count": 9})
		contains(t, []any{r.Text("code"), r.Get("details")}, "Outer [map[code:Inner")
	}
	fault.Remove()
	equal(t, w.get(w.pool.ID()).Int("properties.count"), 3)
}

func TestCutConnections(t *testing.T) {
	w := newWorld(t, azuresim.Options{})
	w.DropRequest(azuresim.Match{Call: azuresim.PutPool})
	w.LoseReply(azuresim.Match{Call: azuresim.PutPool})
	for _, want := range []int{3, 4} {
		_, err := w.try(http.MethodPut, w.pool.ID(), azuresim.Object{"properties": azuresim.Object{"count": 4}})
		equal(t, err != nil, true)
		equal(t, w.pool.State().Count, want)
	}
	log := w.Requests(azuresim.PutPool)
	equal(t, []any{log[0].Lost, log[0].Operation, log[1].Lost, log[1].Operation, log[1].Body.Int("properties.count")}, []any{true, "", true, w.last().ID, 4})
}

func TestHooksSurroundTheEffect(t *testing.T) {
	w := newWorld(t, azuresim.Options{})
	counts := make(chan int, 9)
	note := func(azuresim.Request) { counts <- w.pool.State().Count }
	w.Before(azuresim.Match{Call: azuresim.PutPool, Skip: 1}, note)
	w.After(azuresim.Match{Call: azuresim.PutPool}, note)
	w.put(azuresim.Object{"count": -1}).ends("InvalidParameter")
	w.put(azuresim.Object{"count": 4}).ends("Succeeded")
	equal(t, []int{len(counts), <-counts, <-counts}, []int{2, 3, 4})
}

func TestAnOperationFailsPartWayOrAtItsEnd(t *testing.T) {
	for steps, machines := range map[int]int{0: 3, 2: 5, 99: 6} {
		w := newWorld(t, azuresim.Options{})
		w.FailOperation(azuresim.Match{Call: azuresim.PutPool}, steps, azuresim.Error{Code: "Broken"})
		w.put(azuresim.Object{"count": 6}).ends("Failed Broken")
		equal(t, len(w.names()), machines)
	}
}

func TestApplyWaitsItsTurnAndEscapesFaults(t *testing.T) {
	w := newWorld(t, azuresim.Options{})
	hold := w.Hold(azuresim.Match{}, 0)
	w.put(azuresim.Object{"count": 4})
	w.FailOperation(azuresim.Match{}, 0, azuresim.Error{Code: "Broken"})
	applied := make(chan error)
	go func() {
		applied <- w.pool.Apply(t.Context(), func(settings azuresim.Object) { settings.Set("count", settings.Int("count")+2) })
	}()
	hold.Remove()
	check(t, <-applied)
	equal(t, len(w.names()), 6)
	log := w.pool.Operations(azuresim.PutPool)
	equal(t, []string{log[0].By, log[1].By}, []string{w.Identity().ClientID, azuresim.ByOutside})
}
