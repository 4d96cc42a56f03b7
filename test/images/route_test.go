package images

import (
	"strings"
	"testing"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/provider/azure"
	"github.com/nodemolt/nodemolt/internal/sandbox/azuresim"
	"github.com/nodemolt/nodemolt/internal/sandbox/sandboxtest"
)

func TestRoutesInPlace(t *testing.T) {
	c := start(t, 2)
	c.arrives(c.upgrade(Spec{Image: strings.ToLower(c.aged(30))}), v1alpha1.RouteHold, c.aged(30))
	if sent := c.sent(c.Pool); len(sent) > 0 {
		t.Errorf("a blocked rollout wrote to Azure: %+v", sent)
	}
	c.arrives(c.upgrade(Spec{Image: c.captured(10)}), v1alpha1.RouteSnapshot, c.aged(10))
	c.arrives(c.upgrade(Spec{Image: c.aged(2)}), v1alpha1.RouteLatest, c.aged(2))
	c.arrives(c.upgrade(Spec{Image: c.aged(10)}), v1alpha1.RouteRollback, c.aged(10))
}

func TestRefusalsMoveNothing(t *testing.T) {
	c := start(t, 1)
	old, snapshots := c.captured(50), c.AKS.ResourceGroupID()+"/providers/Microsoft.ContainerService/snapshots/"
	own, err := c.pool.TakeSnapshot(c.Pool)
	c.Must(err)
	rollouts := map[string]*Rollout{}
	for want, spec := range map[string]Spec{
		"It can reach " + c.aged(2) + " and " + c.aged(30) + ". With a new pool it can reach " + old: {Image: c.aged(20), AllowPoolReplacement: true},
		"consent with allowPoolReplacement":       {Image: old},
		"another OS":                              {Image: "AKSAzureLinux-V3gen2-202608.20.0"},
		"another flavor":                          {Image: strings.Replace(c.aged(2), "2204", "2404", 1)},
		"is not an AKS image ID":                  {Image: "latest-ish"},
		"snapshotID names contains " + c.aged(30): {Image: c.aged(2), SnapshotID: own},
		"cannot use snapshotID":                   {Image: c.aged(20), SnapshotID: snapshots + "missing"},
		"is not the resource ID of a pool":        {Image: c.aged(20), SnapshotID: "my-snapshot"},
	} {
		rollouts[want] = c.upgrade(spec)
	}
	for want, r := range rollouts {
		c.WaitPhase(r, v1alpha1.RolloutFailed)
		sandboxtest.WantText(t, message(r), string(v1alpha1.ReasonImageUnreachable), want)
	}
	if sent := c.sent(c.Pool); len(sent) > 0 {
		t.Errorf("Azure was written to: %+v", sent)
	}
}

func TestMovedLatestIsNoSuccess(t *testing.T) {
	c := start(t, 1)
	c.Azure.Before(azuresim.Match{Call: azuresim.UpgradeImage, Pool: c.Pool}, func(azuresim.Request) { c.pool.PublishImage(c.aged(1)) })
	r := c.upgrade(Spec{Image: c.aged(2)})
	c.WaitPhase(r, v1alpha1.RolloutFailed)
	sandboxtest.WantText(t, message(r), "WrongImage", "got the image "+c.aged(1))
}

// Staging is a cluster in another region, where an image has come out that this one is not offered.
func TestExportedImageCrossesClusters(t *testing.T) {
	c := start(t, 1)
	staging, err := c.Azure.AddCluster(azuresim.ClusterSpec{
		Name: "staging", ResourceGroup: "staging-rg", Location: "eastus", KubernetesVersion: c.AKS.Spec().KubernetesVersion,
	})
	c.Must(err)
	staging.PublishImage(c.aged(1))
	_, err = staging.AddPool(t.Context(), azuresim.PoolSpec{Name: "system", Count: 1, System: true, VMSize: c.size.Name})
	c.Must(err)
	options := access(c.Cluster)
	options.Cluster = staging.ID()
	theirs, err := azure.New(options).FindAKS(t.Context(), nil)
	c.Must(err)
	pool, err := theirs.Pool(t.Context(), "system")
	c.Must(err)
	snapshot, err := theirs.TakeSnapshot(t.Context(), pool)
	c.Must(err)

	c.WaitPhase(c.upgrade(Spec{Image: c.aged(1)}), v1alpha1.RolloutFailed)
	c.arrives(c.upgrade(Spec{Image: c.aged(1), SnapshotID: snapshot.ID}), v1alpha1.RouteSnapshot, c.aged(1))
}
