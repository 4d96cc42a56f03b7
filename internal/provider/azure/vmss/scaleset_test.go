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
	"github.com/nodemolt/nodemolt/internal/provider/azure/aks"
	"github.com/nodemolt/nodemolt/internal/provider/azure/arm"
	"github.com/nodemolt/nodemolt/internal/provider/providertest"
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

func (w *world) connect() (provider.Provider, error) {
	return Connector(w.options, aks.Connector(w.options))(w.t.Context(), w.ids)
}

func (w *world) update(pool string, change provider.Change) error {
	p := must(w.connect()).(*Provider)
	return errOf(p.UpdatePool(w.t.Context(), provider.Update{Pool: pool, Version: must(p.Pool(w.t.Context(), pool)).Version, Change: change}))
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
		subject := providertest.Subject{
			Pool: "work-vmss", Image: next, Interval: time.Millisecond, Patience: time.Minute,
			Connect: func(*testing.T) provider.Provider { return must(w.connect()) },
		}
		providertest.Read(t, subject)
		if operations := w.Operations(); len(operations) > 0 {
			t.Fatalf("reading started %+v", operations)
		}
		providertest.Write(t, subject)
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

func TestTheNodesChooseTheProvider(t *testing.T) {
	w := newWorld(t, azuresim.Options{})
	w.want(errOf(w.connect()), provider.Invalid, "no node of this cluster is on Azure")
	w.add(azuresim.ScaleSetSpec{Name: "work"})
	if _, own := must(w.connect()).(*Provider); !own {
		t.Error("scale sets outside AKS got another provider")
	}
	w.ids = []string{strings.Replace(w.ids[0], "virtualMachineScaleSets/work/", "", 1)}
	w.want(errOf(w.connect()), provider.NotFound, "no AKS cluster manages")

	managed := must(must(w.AddCluster(azuresim.ClusterSpec{})).AddPool(t.Context(), azuresim.PoolSpec{Name: "aks", Count: 1}))
	w.ids = []string{managed.State().Machines[0].ProviderID}
	if _, own := must(w.connect()).(*aks.Provider); !own {
		t.Error("AKS's scale sets got another provider")
	}
	w.add(azuresim.ScaleSetSpec{Name: "more"})
	w.want(errOf(w.connect()), provider.NotFound, "pass --aks-cluster")
}

func TestPoolsAreFoundByNameOrTag(t *testing.T) {
	w, tags := newWorld(t, azuresim.Options{}), map[string]string{"poolName": "agents"}
	stranger := w.add(azuresim.ScaleSetSpec{Name: "another-clusters", Tags: tags})
	w.ids = nil
	w.add(azuresim.ScaleSetSpec{Name: "k8s-agents-1-vmss", Tags: tags})
	p := must(w.connect()).(*Provider)
	if pool, all := must(p.Pool(t.Context(), "Agents")), must(p.Pools(t.Context())); pool.Name != "k8s-agents-1-vmss" || len(all) != 1 {
		t.Errorf("found %s among %+v", pool.Name, all)
	}
	w.want(errOf(p.RestartMachine(t.Context(), stranger.State().Machines[0].ProviderID)), provider.Invalid, "not a machine in a scale set of this cluster")
	w.add(azuresim.ScaleSetSpec{Name: "k8s-agents-2-vmss", Tags: tags})
	p.learn(w.ids)
	w.want(errOf(p.Pool(t.Context(), "agents")), provider.Invalid, "several scale sets")
}

func TestHarmfulWritesAreNotSent(t *testing.T) {
	w := newWorld(t, azuresim.Options{})
	w.add(azuresim.ScaleSetSpec{Name: "auto", Mode: azuresim.AutomaticMode, Overprovision: true})
	w.add(azuresim.ScaleSetSpec{Name: "aks", Tags: map[string]string{"aks-managed-poolName": "x"}})
	w.want(w.update("auto", provider.Change{Image: nextImage}), provider.Invalid, "no drain")
	w.want(w.update("auto", provider.Change{Size: new(4)}), provider.Invalid, "overprovisions")
	w.want(w.update("aks", provider.Change{Policy: &provider.ScaleSetPolicy{Mode: azuresim.AutomaticMode}}), provider.Invalid, "AKS manages")
	if sent := w.Requests(azuresim.PatchScaleSet); len(sent) > 0 {
		t.Errorf("sent %+v", sent)
	}
}

func TestAnImpatientCallerIsNeverThrottled(t *testing.T) {
	start := time.Now()
	w := newWorld(t, azuresim.Options{Now: func() time.Time { return start }})
	set := w.add(azuresim.ScaleSetSpec{Name: "work", Count: 1})
	p := must(w.connect()).(*Provider)
	p.api.UseClock(w.Now)
	for set.State().Capacity < 30 {
		pool, err := p.Pool(t.Context(), "work")
		if err == nil {
			_, err = p.UpdatePool(t.Context(), provider.Update{Pool: "work", Version: pool.Version, Change: pool.GrowTo(pool.Size + 1)})
		}
		if err != nil && !provider.ClassOf(err).CanPass() {
			t.Fatal(err)
		} else if err != nil {
			w.Advance(provider.AsError(err).RetryAfter)
		}
	}
	if throttled := w.Throttled(); len(throttled) > 0 {
		t.Errorf("got 429 for %+v", throttled)
	}
}
