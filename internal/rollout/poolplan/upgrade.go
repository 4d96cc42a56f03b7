package poolplan

import (
	"math"
	"time"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/image"
	"github.com/nodemolt/nodemolt/internal/phrase"
	"github.com/nodemolt/nodemolt/internal/provider"
	"github.com/nodemolt/nodemolt/internal/rollout/node"
)

// labelLag is how long after an upgrade the nodes may take to show their images.
const labelLag = time.Minute

// upgrade serves UpgradeImage.
func (d *decider) upgrade() {
	switch settings := d.upgradeSettings(); {
	case d.Ending():
		if d.record.UpgradeStarted && d.Pool.Unfinished {
			d.leave("the upgrade of pool " + d.record.Name + " is unfinished, so AKS may keep surge and cordoned nodes, and any update " +
				"of the pool resumes it: finish it with nodemolt upgrade --pool " + d.record.Name)
		}
		if d.restore() {
			d.release("")
		}
	case d.record.UpgradeEnded:
		d.verify()
	case d.Paused():
	case settings != nil && !d.record.UpgradeStarted:
		if d.record.Original.Upgrade == nil {
			d.record.Original.Upgrade = settingsOf(provider.Change{Upgrade: &d.Pool.Upgrade}).Upgrade
		}
		d.update(v1alpha1.CloudOperation{Settings: settingsOf(provider.Change{Upgrade: settings})})
	default:
		d.begin(v1alpha1.CloudOperation{Kind: v1alpha1.OperationUpgradeImage})
	}
}

// upgradeSettings returns the pool's settings with what the rollout sets in their place, or nil if that changes nothing.
func (d *decider) upgradeSettings() *provider.UpgradeSettings {
	settings, strategy := d.Pool.Upgrade, d.Spec.Strategy
	// AKS takes surge or unavailability, not both, and neither for a spot pool.
	switch {
	case d.Pool.Spot:
	case strategy.Surges():
		settings.MaxSurge, settings.MaxUnavailable = strategy.MaxSurge.String(), ""
	case strategy.MaxUnavailable != nil:
		settings.MaxSurge, settings.MaxUnavailable = "0", strategy.MaxUnavailable.String()
	}
	if timeout := d.Spec.Drain.Timeout; timeout != "" {
		settings.DrainTimeoutMinutes = minutes(timeout.Limit(0), 5, 1440)
	}
	if strategy.Soak != "" {
		settings.SoakMinutes = minutes(strategy.Soak.Or(0), 0, 30)
	}
	if settings.Effective() == d.Pool.Upgrade.Effective() {
		return nil
	}
	return &settings
}

// minutes rounds up, within the range that AKS accepts.
func minutes(d time.Duration, least, most int) int {
	return min(max(int(math.Ceil(d.Minutes())), least), most)
}

// strays returns the pool's nodes that are not on the recorded image.
func (d *decider) strays() []*cluster.Node {
	var nodes []*cluster.Node
	for _, n := range d.Fleet.AllNodes() {
		if n.Pool == d.record.Name && n.Excluded == "" && !node.Runs(n, d.record.Image) {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

// verify trusts the nodes, not the operation: the latest image may have moved as the upgrade began.
func (d *decider) verify() {
	record, strays := d.record, d.strays()
	switch {
	case !image.SameBuild(d.Pool.Image, record.Image):
		d.fail(v1alpha1.ReasonWrongImage, "pool %s got the image %s, not %s", record.Name, d.Pool.Image, record.Image)
	case len(strays) == 0:
		d.Outcome = node.Success("pool " + record.Name + " runs " + record.Image)
	case d.Now.Sub(record.ChangeTime.Time) >= min(labelLag, d.NodeTimeout()):
		d.fail(v1alpha1.ReasonWrongImage, "AKS reports success, but %s is not the image of %s; %s has %q",
			record.Image, phrase.Count(len(strays), "node"), strays[0].Name, strays[0].Labels[node.ImageLabel])
	default:
		d.Wait = node.Wait{Reason: v1alpha1.ReasonUpgrade, Message: "waiting for " + strays[0].Name + " to show its new image"}
	}
}
