package vmss

import (
	"cmp"
	"encoding/json"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/nodemolt/nodemolt/internal/provider"
	"github.com/nodemolt/nodemolt/internal/provider/azure/arm"
	"github.com/nodemolt/nodemolt/internal/provider/azure/clienttest"
	"github.com/nodemolt/nodemolt/internal/sandbox/azuresim"
)

const nextImage = "Canonical:ubuntu:server:24.4.2"

type world struct {
	*azuresim.Server
	t       *testing.T
	options arm.Options
	ids     []string
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func errOf[T any](_ T, err error) error { return err }

func newWorld(t *testing.T, options azuresim.Options) *world {
	options.PollAfter, options.PageSize = -1, 2
	w := &world{Server: must(azuresim.Start(options)), t: t}
	t.Cleanup(w.Close)
	w.options = arm.Options{Endpoint: w.URL(), CA: w.CertificatePEM(), Token: must(w.Credential()), Speedup: 1000}
	w.PublishVersion(nextImage)
	return w
}

// add makes a scale set whose machines are nodes of the cluster.
func (w *world) add(spec azuresim.ScaleSetSpec) *azuresim.ScaleSet {
	spec.Count, spec.Image = cmp.Or(spec.Count, 3), cmp.Or(spec.Image, "Canonical:ubuntu:server:24.4.1")
	set := must(w.AddScaleSet(w.t.Context(), spec))
	for _, m := range set.State().Machines {
		w.ids = append(w.ids, m.ProviderID)
	}
	return set
}

func (w *world) connect() (*Provider, error) {
	return New(w.t.Context(), must(arm.NewClient(w.options)), w.ids)
}

func (w *world) update(pool string, change arm.Change) error {
	p := must(w.connect())
	return errOf(p.UpdatePool(w.t.Context(), arm.Update{Pool: pool, Version: must(p.Pool(w.t.Context(), pool)).Version, Change: change}))
}

func (w *world) want(err error, class provider.Class, text string) {
	w.t.Helper()
	if provider.ClassOf(err) != class || !strings.Contains(err.Error(), text) {
		w.t.Errorf("got %q (%v), want %s with %q", provider.ClassOf(err), err, class, text)
	}
}

func TestContractWithTheDocumentedRole(t *testing.T) {
	var role struct{ Actions []string }
	if err := json.Unmarshal(regexp.MustCompile("(?s)```json\n(.*?)```").FindSubmatch(must(os.ReadFile("../../../../docs/scale-sets.md")))[1], &role); err != nil {
		t.Fatal(err)
	}
	for first, next := range map[string]string{
		"Canonical:ubuntu:server:24.4.1":                nextImage,
		azuresim.GalleryImage("ubuntu", ""):             azuresim.GalleryImage("other", "2.0.0"),
		"/CommunityGalleries/c/Images/i/Versions/1.0.0": "/CommunityGalleries/c/Images/i/Versions/1.0.1",
	} {
		w := newWorld(t, azuresim.Options{Unthrottled: true})
		w.options.Token = must(w.CredentialFor(w.AddIdentity(azuresim.Grant{Actions: role.Actions})))
		w.PublishVersion(azuresim.GalleryImage("ubuntu", "1.0.0"))
		w.PublishVersion(next)
		set := w.add(azuresim.ScaleSetSpec{Name: "Work-VMSS", Image: first})
		subject := clienttest.Subject{
			Pool: "work-vmss", Image: next, Interval: time.Millisecond, Patience: time.Minute,
			Connect: func(*testing.T) arm.PoolAPI { return must(w.connect()) },
		}
		clienttest.Read(t, subject)
		if operations := w.Operations(); len(operations) > 0 {
			t.Fatalf("reading started %+v", operations)
		}
		clienttest.Write(t, subject)
		if state := set.State(); state.Capacity != 3 || state.Machines[2].Image != next || len(set.Operations(azuresim.UpgradeInstances)) != 3 {
			t.Errorf("the scale set ended as %+v", state)
		}
		for _, request := range w.Requests() {
			if request.Status == http.StatusForbidden || request.Call == azuresim.PatchScaleSet && request.IfMatch == "" {
				t.Errorf("forbidden or unconditional: %+v", request)
			}
		}
	}
}

func TestPoolsAreFoundByNameOrTag(t *testing.T) {
	w, tags := newWorld(t, azuresim.Options{}), map[string]string{"poolName": "agents"}
	stranger := w.add(azuresim.ScaleSetSpec{Name: "another-clusters", Tags: tags})
	w.ids = nil
	w.add(azuresim.ScaleSetSpec{Name: "k8s-agents-1-vmss", Tags: tags})
	p := must(w.connect())
	if pool, all := must(p.Pool(t.Context(), "Agents")), must(p.Pools(t.Context())); pool.Name != "k8s-agents-1-vmss" || len(all) != 1 {
		t.Errorf("found %s among %+v", pool.Name, all)
	}
	w.want(errOf(p.RestartMachine(t.Context(), stranger.State().Machines[0].ProviderID)), provider.Invalid, "not a machine in a scale set of this cluster")
	w.add(azuresim.ScaleSetSpec{Name: "k8s-agents-2-vmss", Tags: tags})
	p.AddNodes(w.ids)
	w.want(errOf(p.Pool(t.Context(), "agents")), provider.Invalid, "several scale sets")
}

func TestHarmfulWritesAreNotSent(t *testing.T) {
	w := newWorld(t, azuresim.Options{})
	w.add(azuresim.ScaleSetSpec{Name: "auto", Mode: azuresim.AutomaticMode, Overprovision: true})
	w.add(azuresim.ScaleSetSpec{Name: "aks", Tags: map[string]string{"aks-managed-poolName": "x"}})
	w.want(w.update("auto", arm.Change{Image: nextImage}), provider.Invalid, "no drain")
	w.want(w.update("auto", arm.Change{Size: new(4)}), provider.Invalid, "overprovisions")
	w.want(w.update("aks", arm.Change{Policy: &provider.ScaleSetPolicy{Mode: azuresim.AutomaticMode}}), provider.Invalid, "AKS manages")
	if sent := w.Requests(azuresim.PatchScaleSet); len(sent) > 0 {
		t.Errorf("sent %+v", sent)
	}
}

func TestAnImpatientCallerIsThrottledOnceForEachRetryAfter(t *testing.T) {
	start := time.Now()
	w := newWorld(t, azuresim.Options{Now: func() time.Time { return start }})
	set := w.add(azuresim.ScaleSetSpec{Name: "work", Count: 1})
	p := must(w.connect())
	p.api.UseClock(w.Now)
	waits := 0
	for tries := 0; set.State().Capacity < 30; tries++ {
		pool, err := p.Pool(t.Context(), "work")
		if err == nil {
			update := arm.Update{Pool: "work", Version: pool.Version, Change: clienttest.GrowTo(pool, pool.Size+1)}
			if _, err = p.UpdatePool(t.Context(), update); provider.ClassOf(err) == provider.Throttled {
				_, err = p.UpdatePool(t.Context(), update)
			}
		}
		if err != nil && !provider.ClassOf(err).CanPass() || tries > 1000 {
			t.Fatalf("try %d, with %d machines: %v", tries, set.State().Capacity, err)
		}
		if provider.ClassOf(err) == provider.Throttled {
			waits++
		}
		if err != nil {
			w.Advance(provider.AsError(err).RetryAfter)
		}
	}
	if throttled := len(w.Throttled()); throttled > waits {
		t.Errorf("%d requests got 429, for %d waits", throttled, waits)
	}
}
