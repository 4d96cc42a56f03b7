package poolplan

import (
	"fmt"
	"strings"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/provider"
)

// UpdateOf returns the request for the outstanding update.
func UpdateOf(v View) provider.Update {
	record, op := &v.Record, v.Record.Operation
	return provider.Update{
		Pool: record.InCloud(), Version: op.PoolVersion, Change: changeBy(op), Shrink: op.Shrinks,
		Resume: record.FailedVersion != "" && record.FailedVersion == op.PoolVersion || consents(v.Run, record) && !gated(v),
	}
}

func changeBy(op *v1alpha1.CloudOperation) provider.Change {
	change := changeOf(op.Settings)
	change.Image = op.Image
	if op.Size != nil {
		change.Size = new(int(*op.Size))
	}
	return change
}

func changeOf(s v1alpha1.PoolSettings) provider.Change {
	var change provider.Change
	if b := s.Autoscaler; b != nil {
		change.Bounds = &provider.Bounds{Min: int(b.Min), Max: int(b.Max)}
	}
	if u := s.Upgrade; u != nil {
		change.Upgrade = &provider.UpgradeSettings{
			MaxSurge: u.MaxSurge, MaxUnavailable: u.MaxUnavailable, DrainTimeoutMinutes: int(u.DrainTimeoutMinutes), SoakMinutes: int(u.SoakMinutes),
		}
	}
	return change
}

func settingsOf(change provider.Change) v1alpha1.PoolSettings {
	var s v1alpha1.PoolSettings
	if b := change.Bounds; b != nil {
		s.Autoscaler = &v1alpha1.AutoscalerBounds{Min: int32(b.Min), Max: int32(b.Max)}
	}
	if u := change.Upgrade; u != nil {
		s.Upgrade = &v1alpha1.PoolUpgradeSettings{
			MaxSurge: u.MaxSurge, MaxUnavailable: u.MaxUnavailable, DrainTimeoutMinutes: int32(u.DrainTimeoutMinutes), SoakMinutes: int32(u.SoakMinutes),
		}
	}
	return s
}

// undo returns the change that puts back what is still as the rollout set it.
func (d *decider) undo() provider.Change {
	original := changeOf(d.record.Original)
	if original.Upgrade == nil {
		original.Upgrade = &d.Pool.Upgrade
	}
	return changeOf(d.record.Applied).Undo(d.Pool, original.Bounds, *original.Upgrade)
}

// followSettings makes whatever someone else has set the thing to go back to.
func (d *decider) followSettings() {
	if !d.ownFailure() {
		d.record.FailedVersion = ""
	}
	undo, now := d.undo(), provider.Change{}
	if undo.Bounds != nil {
		now.Bounds = d.Pool.Bounds
	}
	if undo.Upgrade != nil {
		now.Upgrade = &d.Pool.Upgrade
	}
	d.record.Original, d.record.Applied = settingsOf(undo), settingsOf(now)
}

// restore puts the settings back, and reports whether that is behind us.
func (d *decider) restore() bool {
	switch {
	case d.record.Applied == v1alpha1.PoolSettings{}:
		return true
	case !d.mayUpdate():
		d.abandonSettings(fmt.Sprintf("its last operation ended %s, and any update would resume an upgrade", d.Pool.State))
		return true
	}
	d.update(v1alpha1.CloudOperation{Settings: d.record.Original, Restores: true})
	return false
}

func (d *decider) abandonSettings(why string) {
	if d.record.Applied == (v1alpha1.PoolSettings{}) {
		return
	}
	flags := []string{"az aks nodepool update --name", d.record.InCloud()}
	original := changeOf(d.record.Original)
	if b := original.Bounds; b != nil {
		flags = append(flags, fmt.Sprintf("--update-cluster-autoscaler --min-count %d --max-count %d", b.Min, b.Max))
	}
	if original.Upgrade != nil {
		u := original.Upgrade.Effective()
		flags = append(flags, fmt.Sprintf("--max-surge %s --max-unavailable %s --drain-timeout %d --node-soak-duration %d", u.MaxSurge, u.MaxUnavailable, u.DrainTimeoutMinutes, u.SoakMinutes))
	}
	d.leave(fmt.Sprintf("the settings of pool %s are not restored, since %s: when ready, run %s with your --resource-group and --cluster-name", d.record.Name, why, strings.Join(flags, " ")))
	d.record.Applied = v1alpha1.PoolSettings{}
}
