package azuresim_test

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"

	"github.com/nodemolt/nodemolt/internal/sandbox/azuresim"
)

const imagePath = "properties.virtualMachineProfile.storageProfile.imageReference.id"

func ownSet(t *testing.T, spec azuresim.ScaleSetSpec) (*azuresim.Server, *azuresim.ScaleSet) {
	t.Helper()
	server, err := azuresim.Start(azuresim.Options{PollAfter: -1})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	server.PublishVersion(azuresim.GalleryImage("ubuntu", "1.0.0"))
	spec.Name = "workers"
	set, err := server.AddScaleSet(t.Context(), spec)
	if err != nil {
		t.Fatal(err)
	}
	return server, set
}

func versionsOf(set *azuresim.ScaleSet) string {
	var versions []string
	for _, m := range set.State().Machines {
		versions = append(versions, m.Image[strings.LastIndex(m.Image, "/")+1:][:1])
	}
	return strings.Join(versions, "")
}

func finishes[T any](poller *runtime.Poller[T], err error) error {
	for err == nil && !poller.Done() {
		time.Sleep(time.Millisecond)
		_, err = poller.Poll(context.Background()) //nolint:bodyclose // The poller has read and closed it.
	}
	if err == nil {
		_, err = poller.Result(context.Background())
	}
	return err
}

func TestTheSDKDrivesAScaleSetOutsideAKS(t *testing.T) {
	server, set := ownSet(t, azuresim.ScaleSetSpec{Count: 2, Image: azuresim.GalleryImage("ubuntu", "1.0.0")})
	credential, _ := server.Credential()
	options := &arm.ClientOptions{ClientOptions: server.ClientOptions()}
	options.Retry.MaxRetries = -1
	sets, _ := armcompute.NewVirtualMachineScaleSetsClient(azuresim.SubscriptionID, credential, options)
	instances, _ := armcompute.NewVirtualMachineScaleSetVMsClient(azuresim.SubscriptionID, credential, options)
	ctx, next := t.Context(), azuresim.GalleryImage("ubuntu", "2.0.0")
	update := func(etag string) error {
		return finishes(sets.BeginUpdate(ctx, "kubernetes", "workers", armcompute.VirtualMachineScaleSetUpdate{
			SKU: &armcompute.SKU{Capacity: new(int64(3))},
			Properties: &armcompute.VirtualMachineScaleSetUpdateProperties{VirtualMachineProfile: &armcompute.VirtualMachineScaleSetUpdateVMProfile{
				StorageProfile: &armcompute.VirtualMachineScaleSetUpdateStorageProfile{ImageReference: &armcompute.ImageReference{ID: &next}},
			}},
		}, &armcompute.VirtualMachineScaleSetsClientBeginUpdateOptions{IfMatch: &etag}))
	}
	step := func(what string, err error, code, versions string) {
		t.Helper()
		if (err == nil) != (code == "") || err != nil && !strings.Contains(err.Error(), code) || versionsOf(set) != versions {
			t.Fatalf("%s: machines %s and error %v, want %s and %q", what, versionsOf(set), err, versions, code)
		}
	}
	first := armcompute.VirtualMachineScaleSetVMInstanceRequiredIDs{InstanceIDs: []*string{new("0")}}
	read, err := sets.Get(ctx, "kubernetes", "workers", nil)
	step("read", err, "", "11")
	step("a missing image", update(*read.Etag), "GalleryImageNotFound", "11")
	server.PublishVersion(next)
	step("only new machines get the model", update(*read.Etag), "", "112")
	step("an old etag", update(*read.Etag), "PreconditionFailed", "112")
	step("a reimage keeps the version", finishes(instances.BeginReimage(ctx, "kubernetes", "workers", "1", nil)), "", "112")
	step("upgrade", finishes(sets.BeginUpdateInstances(ctx, "kubernetes", "workers", first, nil)), "", "212")
	step("delete", finishes(sets.BeginDeleteInstances(ctx, "kubernetes", "workers", first, nil)), "", "12")
	step("delete again", finishes(sets.BeginDeleteInstances(ctx, "kubernetes", "workers", first, nil)), "InvalidParameter", "12")
	if capacity := set.State().Capacity; capacity != 2 {
		t.Errorf("the capacity is %d after a deletion from 3", capacity)
	}
	for range 12 {
		_ = update("old")
	}
	if throttled := server.Throttled(); len(throttled) == 0 || throttled[0].Method != http.MethodPatch {
		t.Errorf("15 updates in a row were throttled as %+v", throttled)
	}
}

// gated lets reimages end only once together of them have begun.
type gated struct {
	azuresim.MemoryMachines
	together, down, most int
	full                 *sync.Cond
	begun                int
}

func (g *gated) Reimage(context.Context, azuresim.Machine) error {
	g.full.L.Lock()
	defer g.full.L.Unlock()
	g.begun, g.down = g.begun+1, g.down+1
	g.most = max(g.most, g.down)
	g.full.Broadcast()
	for batchEnd := (g.begun + g.together - 1) / g.together * g.together; g.begun < batchEnd; {
		g.full.Wait()
	}
	g.down--
	return nil
}

func TestUpgradeModesTakeMachinesDown(t *testing.T) {
	for mode, together := range map[string]int{azuresim.ManualMode: 0, azuresim.RollingMode: 2, azuresim.AutomaticMode: 10} {
		hosts := &gated{together: together, full: sync.NewCond(&sync.Mutex{})}
		server, set := ownSet(t, azuresim.ScaleSetSpec{Count: 10, Image: azuresim.GalleryImage("ubuntu", "1.0.0"), Mode: mode, HealthProbe: true, Instances: hosts})
		server.PublishVersion(azuresim.GalleryImage("ubuntu", "2.0.0"))
		body := azuresim.Object{}
		body.Set(imagePath, azuresim.GalleryImage("ubuntu", "2.0.0"))
		if err := set.Patch(t.Context(), body); err != nil || hosts.most != together || strings.Contains(versionsOf(set), "1") != (together == 0) {
			t.Errorf("%s: %d down at once, machines %s, error %v", mode, hosts.most, versionsOf(set), err)
		}
	}
}

func TestAutomaticOSUpgradesFollowTheLatestVersion(t *testing.T) {
	on := azuresim.Object{}
	on.Set("properties.upgradePolicy.automaticOSUpgradePolicy.enableAutomaticOSUpgrade", true)
	_, unprobed := ownSet(t, azuresim.ScaleSetSpec{Count: 1, Image: azuresim.GalleryImage("ubuntu", "")})
	if err := unprobed.Patch(t.Context(), on); err == nil {
		t.Error("the switch went on with no health probe")
	}
	server, set := ownSet(t, azuresim.ScaleSetSpec{Count: 2, Image: azuresim.GalleryImage("ubuntu", ""), HealthProbe: true})
	if err := set.Patch(t.Context(), on); err != nil {
		t.Fatal(err)
	}
	server.PublishVersion(azuresim.GalleryImage("ubuntu", "2.0.0"))
	for slices.ContainsFunc(set.Operations(), func(op azuresim.Operation) bool { return op.Status == azuresim.InProgress }) {
		time.Sleep(time.Millisecond)
	}
	if got := versionsOf(set); got != "22" {
		t.Errorf("machines are on %s", got)
	}
}
