package bluegreen

import (
	"cmp"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/provider"
)

// The walk steers both pools' autoscalers. Record.Original holds the bounds that the pool which
// stays is to end with, and takes over whatever someone else sets on either pool meanwhile.

func recorded(b *provider.Bounds) *v1alpha1.AutoscalerBounds {
	if b == nil {
		return nil
	}
	return &v1alpha1.AutoscalerBounds{Min: int32(b.Min), Max: int32(b.Max)}
}

func sameBounds(a, b *v1alpha1.AutoscalerBounds) bool {
	return a == b || a != nil && b != nil && *a == *b
}

func (d *decider) boundsRecord(pool string) *v1alpha1.BoundsRecord {
	if pool == d.state.NewPool {
		return &d.state.NewBounds
	}
	return &d.state.OldBounds
}

// mayAsk reports whether the intent to set a pool's bounds is stored. If not, this step stores it,
// so that no later process takes the write for someone else's.
func (d *decider) mayAsk(pool string, bounds *provider.Bounds) bool {
	record := d.boundsRecord(pool)
	if bounds == nil || sameBounds(record.Asked, recorded(bounds)) {
		return true
	}
	record.Asked = recorded(bounds)
	return false
}

// followBounds takes a step of its own over someone's edit, since the next write may erase it from the pool.
func (d *decider) followBounds() (edited bool) {
	for _, pool := range []*Pool{d.Old, d.New} {
		if pool == nil {
			continue
		}
		record, now := d.boundsRecord(pool.Name), recorded(pool.Bounds)
		if sameBounds(now, record.Seen) {
			continue
		}
		if now != nil && !sameBounds(now, record.Asked) {
			d.record.Original.Autoscaler, edited = adopt(*cmp.Or(d.record.Original.Autoscaler, now), *record, *now), true
		}
		*record = v1alpha1.BoundsRecord{Seen: now}
	}
	return edited
}

// adopt returns own with each bound of now that is neither as it was seen nor as it was asked for.
func adopt(own v1alpha1.AutoscalerBounds, record v1alpha1.BoundsRecord, now v1alpha1.AutoscalerBounds) *v1alpha1.AutoscalerBounds {
	newMin, newMax := true, true
	for _, known := range []*v1alpha1.AutoscalerBounds{record.Seen, record.Asked} {
		if known != nil {
			newMin, newMax = newMin && now.Min != known.Min, newMax && now.Max != known.Max
		}
	}
	// Where the two would cross, the older one gives way.
	if newMin {
		own.Min, own.Max = now.Min, max(own.Max, now.Min)
	}
	if newMax {
		own.Min, own.Max = min(own.Min, now.Max), now.Max
	}
	return &own
}

// boundsFrom returns the pool's own bounds with another minimum, or nil if like has no autoscaler.
func (d *decider) boundsFrom(like *Pool, least int) *provider.Bounds {
	if own := d.record.Original.Autoscaler; own != nil && like.Bounds != nil {
		return &provider.Bounds{Min: least, Max: max(int(own.Max), least)}
	}
	return nil
}

// freezing returns the bounds that the pool being left still needs, or nil. A lower maximum removes no machine.
func (d *decider) freezing() *provider.Bounds {
	frozen := provider.Bounds{Max: 1}
	if d.from.System {
		frozen.Min = 1
	}
	if d.from.Bounds == nil || *d.from.Bounds == frozen {
		return nil
	}
	return &frozen
}

// freeze keeps the autoscaler from refilling the pool that is being left.
func (d *decider) freeze() bool {
	frozen := d.freezing()
	if frozen != nil {
		d.update(d.from, provider.Change{Bounds: frozen})
	}
	return frozen != nil
}

// restoreBounds gives the pool that stays the autoscaler's own bounds, and reports whether it has them.
func (d *decider) restoreBounds() bool {
	own := d.record.Original.Autoscaler
	if own == nil || d.to.Bounds == nil {
		return true
	}
	change := provider.Change{Bounds: &provider.Bounds{Min: int(own.Min), Max: int(own.Max)}}
	if change.MetBy(d.to.Pool) {
		return true
	}
	d.update(d.to, change)
	return false
}
