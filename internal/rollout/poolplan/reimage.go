package poolplan

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/image"
	"github.com/nodemolt/nodemolt/internal/phrase"
	"github.com/nodemolt/nodemolt/internal/provider"
	"github.com/nodemolt/nodemolt/internal/rollout/node"
)

// ClaimReimage is [Claim] for an UpgradeImage on a self-managed scale set.
func ClaimReimage(run *node.Run, nodes []*cluster.Node, pool provider.Pool, machines []provider.Machine, now time.Time) Decision {
	if !run.Spec.Strategy.Surges() {
		pool.Unscalable = ""
	}
	want := run.Spec.Image
	d := &decider{View: View{Run: run, Pool: pool, Machines: machines}, Decision: Claim(run, nodes, pool, machines, want, now)}
	d.record = &d.Decision.Record
	d.record.Route, d.Outdated = v1alpha1.RouteReimage, d.offImage()
	d.record.Surge = min(d.record.Surge, int32(len(d.Outdated)))
	switch refusal := ReimageRefusal(&run.Spec, d.record.Name); {
	case refusal != nil:
		d.fail(refusal.Reason, "%s", refusal.Message)
	case pool.State.Busy():
	case len(d.Outdated) == 0 && strings.EqualFold(pool.Image, want):
		d.record.Route, d.Outcome = v1alpha1.RouteHold, node.Success("pool "+d.record.Name+" already runs "+want)
	case pool.Policy.Restarts():
		d.Wait = CloudWait("scale set %s upgrades its own machines, so a new image would take them down with no drain: "+
			"set its upgrade mode to Manual and turn automatic OS upgrades off", pool.Name)
	}
	d.record.Released = d.Outcome != nil
	return d.Decision
}

// ReimageRefusal says why no self-managed scale set can take a rollout, or returns nil.
func ReimageRefusal(spec *v1alpha1.NodeRolloutSpec, pool string) *v1alpha1.Outcome {
	switch reference, err := image.ParseReference(spec.Image); {
	case spec.Strategy.BlueGreen != nil || spec.SnapshotID != "":
		return node.Failure(v1alpha1.ReasonInvalidSpec, "blueGreen and snapshotID need AKS: remove them")
	case spec.Image == "":
		return node.Failure(v1alpha1.ReasonImageUnreachable, "pool %s is a self-managed scale set, which has no latest image: set image to an exact version", pool)
	case err != nil:
		return node.Failure(v1alpha1.ReasonImageUnreachable, "%v", err)
	case !reference.Exact():
		return node.Failure(v1alpha1.ReasonImageUnreachable, "%s names whichever version is the latest: name an exact one", spec.Image)
	}
	return nil
}

// offImage names the nodes whose machines lack the recorded image.
func (d *decider) offImage() []string {
	byNode, _ := d.join()
	maps.DeleteFunc(byNode, func(node string, m provider.Machine) bool {
		return strings.EqualFold(m.Image, d.record.Image) || d.Fleet.Nodes[node].Excluded != ""
	})
	return slices.Sorted(maps.Keys(byNode))
}

// reimage puts the image in the model before any surge, so that new machines have it from the start.
func (d *decider) reimage() {
	record := d.record
	switch inModel := strings.EqualFold(d.Pool.Image, record.Image); {
	case d.Ending():
		retry := record.Retry
		if d.resize(); record.Released && d.mustRestoreModel() {
			// A machine that has been asked to take the model must get the image that was checked.
			if record.Released = false; d.InFlight() == 0 {
				record.Retry = retry
				d.update(v1alpha1.CloudOperation{Image: record.PreviousImage, Restores: true})
			}
		}
	case inModel:
		record.ModelUpdated = true
		d.resize()
		d.verifyMachines()
	case record.ModelUpdated:
		d.fail(v1alpha1.ReasonWrongImage, "someone has changed the image of scale set %s to %s", d.Pool.Name, d.Pool.Image)
	case !d.Spec.Suspend:
		record.PreviousImage = d.Pool.Image
		d.update(v1alpha1.CloudOperation{Image: record.Image})
	}
}

// mustRestoreModel reports whether later machines would get an image that the rollout did not see through.
func (d *decider) mustRestoreModel() bool {
	return d.record.PreviousImage != "" && d.Status.Outcome.Phase != v1alpha1.RolloutSucceeded && strings.EqualFold(d.Pool.Image, d.record.Image)
}

func (d *decider) abandonModel(why string) {
	if d.mustRestoreModel() {
		d.leave("new machines of pool " + d.record.Name + " still get the new image, not " + d.record.PreviousImage + ", since " + why)
	}
}

// verifyMachines lets the rollout end once Azure shows the image on every node's machine. A new boot ID does not prove it.
func (d *decider) verifyMachines() {
	if d.Unfinished() > 0 {
		return
	}
	strays := d.offImage()
	recent := slices.ContainsFunc(d.Members, func(m node.Member) bool { return d.Now.Sub(m.Record.Since.Time) < min(labelLag, d.NodeTimeout()) })
	switch {
	case len(strays) == 0 || d.Counts().Failed > 0:
		d.record.UpgradeEnded = true
	case recent:
		d.Wait = node.Wait{Reason: v1alpha1.ReasonUpgrade, Message: "waiting for Azure to show the new image on " + strays[0]}
	default:
		d.fail(v1alpha1.ReasonWrongImage, "Azure shows another image on %s: run the upgrade again", phrase.List(strays, 5))
	}
}

// modelWait is why no node of the pool may start yet, or the zero Wait.
func modelWait(run *node.Run, record v1alpha1.PoolStatus) node.Wait {
	if !run.Spec.Reimages() || record.ModelUpdated || run.Ending() {
		return node.Wait{}
	}
	return node.Wait{Reason: v1alpha1.ReasonUpgrade, Message: "the model of pool " + record.Name + " gets the image first"}
}
