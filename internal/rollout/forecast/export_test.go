package forecast

import (
	"time"

	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/rollout"
)

// Decide has a simulation take one step on another's observations.
func Decide(snapshot *cluster.Snapshot, seen rollout.Observed, now time.Time) rollout.Effects {
	s := &simulation{world: &world{Snapshot: snapshot, now: now}, seen: seen}
	return s.step()
}
