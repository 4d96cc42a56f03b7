package azuresim_test

import (
	"net/http"
	"testing"

	"github.com/nodemolt/nodemolt/internal/sandbox/azuresim"
)

func fromSnapshot(id string) azuresim.Object {
	return azuresim.Object{"count": 1, "creationData": azuresim.Object{"sourceResourceId": id}}
}

func TestSnapshotCalls(t *testing.T) {
	w := newWorld(t, azuresim.Options{})
	list := w.cluster.ResourceGroupID() + "/providers/Microsoft.ContainerService/snapshots"
	put := func(location, source string) response {
		return w.send(http.MethodPut, list+"/one", azuresim.Object{"location": location, "tags": azuresim.Object{"by": "me"}, "properties": fromSnapshot(source)})
	}
	put("eastus", w.pool.ID()).ends("InvalidParameter")
	put("westeurope", w.pool.ID()+"x").ends("InvalidParameter")
	release := must(w.pool.Occupy())
	contains(t, put("westeurope", w.pool.ID()).Text("message"), "Succeeded")
	release()
	put("westeurope", w.pool.ID()).want(http.StatusCreated, "")

	w.publish()
	w.upgrade().ends("Succeeded")
	equal(t, put("westeurope", w.pool.ID()).want(http.StatusOK, "").Text("properties.nodeImageVersion"), w.first)
	equal(t, w.get(list).items(), []azuresim.Object{w.get(list + "/ONE").Object})
	equal(t, w.Snapshots(), []azuresim.Snapshot{{ID: list + "/one", Image: w.first, Tags: azuresim.Object{"by": "me"}}})
	w.send(http.MethodDelete, list+"/one", nil).want(http.StatusOK, "")
	w.send(http.MethodDelete, list+"/one", nil).want(http.StatusNoContent, "")
}

func TestUpgradeToASnapshotFromAnotherRegion(t *testing.T) {
	w := newWorld(t, azuresim.Options{})
	staging := must(w.AddCluster(azuresim.ClusterSpec{Name: "staging", Location: "eastus"}))
	pinned := w.publish()
	id := must(must(staging.AddPool(t.Context(), azuresim.PoolSpec{Name: "a", Image: pinned})).TakeSnapshot("pin"))
	latest := w.publish()

	w.SetImagePublished(pinned, monday().Add(-91*day))
	contains(t, w.upgrade("AKSSnapshotId", id).Text("message"), "90 days")
	w.SetImagePublished(pinned, monday().Add(-90*day))
	w.upgrade("AKSSnapshotId", id+"x").ends("ResourceNotFound")
	w.upgrade("AKSSnapshotId", id).ends("Succeeded")
	w.put(azuresim.Object{"count": 4}).ends("Succeeded")
	w.allOn(pinned)

	w.upgrade().ends("Succeeded")
	w.allOn(latest)
}

func TestDowngradeBySnapshot(t *testing.T) {
	bothWays(t, azuresim.Unconfirmed{SnapshotsDowngrade: true}, func(t *testing.T, options azuresim.Options, on bool) {
		w := newWorld(t, options)
		id, image := must(w.pool.TakeSnapshot("old")), w.publish()
		w.upgrade().ends("Succeeded")
		w.upgrade("AKSSnapshotId", id).ends(pick(on, "Succeeded", "InvalidParameter"))
		w.allOn(pick(on, w.first, image))
	})
}

func TestNewPoolsFromSnapshots(t *testing.T) {
	bothWays(t, azuresim.Unconfirmed{OldSnapshotsRefusedForNewPools: true}, func(t *testing.T, options azuresim.Options, on bool) {
		w := newWorld(t, options)
		id, latest := must(w.pool.TakeSnapshot("old")), w.publish()
		w.create("pinned", fromSnapshot(id)).ends("Succeeded")
		w.create("plain", azuresim.Object{"count": 1, "nodeImageVersion": w.first}).ends("Succeeded")
		equal(t, []string{w.cluster.Pool("pinned").State().Image, w.cluster.Pool("plain").State().Image}, []string{w.first, latest})

		for field, value := range map[string]string{"vmSize": "Standard_E4s_v5", "type": azuresim.VirtualMachinesPool, "osSKU": "AzureLinux"} {
			properties := fromSnapshot(id)
			properties[field] = value
			w.create("unlike", properties).ends("InvalidParameter")
		}
		w.Advance(77 * day)
		w.create("late", fromSnapshot(id)).ends(pick(on, "InvalidParameter", "Succeeded"))
	})
}

func TestScalingAfterTheSnapshotOrImageHasGone(t *testing.T) {
	bothWays(t, azuresim.Unconfirmed{DeletedSnapshotBreaksPool: true}, func(t *testing.T, options azuresim.Options, on bool) {
		w := newWorld(t, options)
		id := must(w.pool.TakeSnapshot("old"))
		w.create("pinned", fromSnapshot(id)).ends("Succeeded")
		w.RemoveSnapshot(id)
		w.create("pinned", azuresim.Object{"count": 2}).ends(pick(on, "Failed ReconcileVMSSAgentPoolFailed ResourceNotFound", "Succeeded"))
		w.Retire(w.first)
		w.put(azuresim.Object{"count": 4}).ends("Failed ReconcileVMSSAgentPoolFailed GalleryImageNotFound")
	})
}

func TestTheNodeImageChannel(t *testing.T) {
	bothWays(t, azuresim.Unconfirmed{ChannelsSkipSnapshotPools: true}, func(t *testing.T, options azuresim.Options, on bool) {
		w := newWorld(t, options)
		w.create("pinned", fromSnapshot(must(w.pool.TakeSnapshot("old")))).ends("Succeeded")
		image := w.publish()
		check(t, w.cluster.RunChannel(t.Context()))
		w.allOn(w.first)

		w.cluster.SetChannels("none", "NodeImage")
		check(t, w.cluster.RunChannel(t.Context()))
		w.allOn(image)
		equal(t, w.cluster.Pool("pinned").State().Image, pick(on, w.first, image))
	})
}
