package azuresim_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/nodemolt/nodemolt/internal/sandbox/azuresim"
)

const (
	day          = 24 * time.Hour
	subscription = "/subscriptions/" + azuresim.SubscriptionID
)

// monday is where the clock stands still in every test.
func monday() time.Time { return time.Date(2026, time.September, 7, 12, 0, 0, 0, time.UTC) }

// world is a cluster with the pools "system" (one machine) and "work" (three), and a plain HTTP client.
type world struct {
	*azuresim.Server
	t        *testing.T
	cluster  *azuresim.Cluster
	pool     *azuresim.Pool
	machines *azuresim.MemoryMachines
	token    string
	// first is the image that the pools start on.
	first     string
	published int
}

func newWorld(t *testing.T, options azuresim.Options, edits ...func(*azuresim.ClusterSpec, *azuresim.PoolSpec)) *world {
	t.Helper()
	options.Now, options.Minute = monday, time.Millisecond
	if options.PollAfter == 0 {
		options.PollAfter = -1
	}
	w := &world{Server: must(azuresim.Start(options)), t: t, machines: new(azuresim.MemoryMachines)}
	t.Cleanup(w.Close)
	cluster, pool := azuresim.ClusterSpec{Machines: w.machines}, azuresim.PoolSpec{Name: "work", Count: 3}
	for _, edit := range edits {
		edit(&cluster, &pool)
	}
	w.cluster = must(w.AddCluster(cluster))
	must(w.cluster.AddPool(t.Context(), azuresim.PoolSpec{Name: "system", Count: 1, System: true}))
	w.pool = must(w.cluster.AddPool(t.Context(), pool))
	w.first = w.pool.State().Image
	w.signIn(w.Identity(), w.URL())
	return w
}

func withProperties(properties azuresim.Object) func(*azuresim.ClusterSpec, *azuresim.PoolSpec) {
	return func(_ *azuresim.ClusterSpec, p *azuresim.PoolSpec) { p.Properties = properties }
}

func autoscaled(_ *azuresim.ClusterSpec, p *azuresim.PoolSpec) { p.MinCount, p.MaxCount = 2, 5 }

// bothWays runs a test with every switch off, then with only the given one on.
func bothWays(t *testing.T, on azuresim.Unconfirmed, test func(t *testing.T, options azuresim.Options, on bool)) {
	t.Run("off", func(t *testing.T) { test(t, azuresim.Options{}, false) })
	t.Run("on", func(t *testing.T) { test(t, azuresim.Options{Unconfirmed: on}, true) })
}

func pick[T any](on bool, ifOn, ifOff T) T {
	if on {
		return ifOn
	}
	return ifOff
}

func (w *world) signIn(identity azuresim.Identity, audience string) {
	options := policy.TokenRequestOptions{Scopes: []string{audience + "/.default"}}
	w.token = must(must(w.CredentialFor(identity)).GetToken(w.t.Context(), options)).Token
}

// publish makes a newer Ubuntu image the latest.
func (w *world) publish() string {
	w.published++
	image := azuresim.ImageBuiltOn("Ubuntu", monday().AddDate(0, 0, w.published-10))
	w.cluster.PublishImage(image)
	return image
}

func (w *world) last() azuresim.Operation {
	all := w.Operations()
	return all[len(all)-1]
}

func (w *world) names() (names []string) {
	for _, m := range w.pool.State().Machines {
		names = append(names, m.Name)
	}
	return names
}

func (w *world) images() (images []string) {
	for _, name := range w.names() {
		images = append(images, w.machines.All()[name].Image)
	}
	return images
}

type response struct {
	w      *world
	status int
	header http.Header
	azuresim.Object
}

// try sends a request. headers are names and values in turn.
func (w *world) try(method, target string, body any, headers ...string) (response, error) {
	if !strings.HasPrefix(target, "https:") {
		target = w.URL() + target
	}
	if !strings.Contains(target, "?") {
		target += "?api-version=" + azuresim.APIVersion
	}
	encoded, isRaw := body.([]byte)
	if body != nil && !isRaw {
		encoded = must(json.Marshal(body))
	}
	request := must(http.NewRequestWithContext(w.t.Context(), method, target, bytes.NewReader(encoded)))
	request.Header.Set("Authorization", "Bearer "+w.token)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	raw, err := w.Client().Do(request)
	if err != nil {
		return response{}, err
	}
	defer func() { _ = raw.Body.Close() }()
	r := response{w: w, status: raw.StatusCode, header: raw.Header}
	if text := must(io.ReadAll(raw.Body)); len(text) > 0 {
		check(w.t, json.Unmarshal(text, &r.Object))
	}
	return r, nil
}

func (w *world) send(method, target string, body any, headers ...string) response {
	return must(w.try(method, target, body, headers...))
}

func (w *world) get(target string) response { return w.send(http.MethodGet, target, nil) }

func (w *world) upgrade(headers ...string) response {
	return w.send(http.MethodPost, w.pool.ID()+"/upgradeNodeImageVersion", nil, headers...)
}

func (w *world) deleteMachines(names ...string) response {
	return w.send(http.MethodPost, w.pool.ID()+"/deleteMachines", azuresim.Object{"machineNames": names})
}

// put sends the pool's own settings back, with changes by path.
func (w *world) put(changes azuresim.Object, headers ...string) response {
	settings := w.pool.State().Settings
	for path, value := range changes {
		settings.Set(path, value)
	}
	return w.send(http.MethodPut, w.pool.ID(), azuresim.Object{"properties": settings}, headers...)
}

func (w *world) create(name string, properties azuresim.Object, headers ...string) response {
	return w.send(http.MethodPut, w.cluster.ID()+"/agentPools/"+name, azuresim.Object{"properties": properties}, headers...)
}

func (r response) code() string { return r.Text("code") + r.Text("error.code") }

func (r response) want(status int, code string) response {
	r.w.t.Helper()
	if r.status != status || r.code() != code {
		r.w.t.Fatalf("got %d %v, want %d %s", r.status, r.Object, status, code)
	}
	return r
}

func (r response) items() (items []azuresim.Object) {
	for _, item := range r.Get("value").([]any) {
		items = append(items, item.(map[string]any))
	}
	return items
}

// outcome is the error code of a refused request, or else how its operation ends: its status,
// then the codes of its error. It reads the log, since polls would use up a rate limit.
func (r response) outcome() string {
	r.w.t.Helper()
	if r.status >= 400 {
		return r.code()
	}
	link := r.header.Get("Azure-AsyncOperation") + r.header.Get("Location")
	if link == "" {
		return "Done"
	}
	var text string
	eventually(r.w.t, func() bool {
		for _, op := range r.w.Operations() {
			if strings.Contains(link, op.ID) && op.Status != azuresim.InProgress {
				text = op.Status
				if op.Error != nil {
					text += " " + op.Error.Code
					for _, detail := range op.Error.Details {
						text += " " + detail.Code
					}
				}
			}
		}
		return text != ""
	})
	return text
}

func (r response) ends(want string) {
	r.w.t.Helper()
	if got := r.outcome(); got != want {
		r.w.t.Fatalf("ended as %q, want %q; the reply was %v", got, want, r.Object)
	}
}

func eventually(t *testing.T, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the condition never held")
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("-want +got:\n%s", diff)
	}
}

func contains(t *testing.T, got any, want string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(got), want) {
		t.Fatalf("got %v, want it to contain %q", got, want)
	}
}
