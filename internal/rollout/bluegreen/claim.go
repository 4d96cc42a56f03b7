package bluegreen

import (
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/image/route"
	"github.com/nodemolt/nodemolt/internal/provider"
	"github.com/nodemolt/nodemolt/internal/rollout/node"
	"github.com/nodemolt/nodemolt/internal/rollout/poolplan"
)

// Claim returns the first record of a pool that is to be replaced, or why that cannot start.
func Claim(run *node.Run, nodes []*cluster.Node, old provider.Pool, all []provider.Pool, way route.Route, now time.Time) poolplan.Decision {
	d := poolplan.Decision{Record: v1alpha1.PoolStatus{
		Name: nodes[0].Pool, Size: int32(old.Size), Surge: int32(min(run.Spec.AsReplace().Strategy.Surge(old.Size), old.Size)),
		Image: way.Image, Route: way.Kind, SnapshotID: way.Snapshot, ChangeTime: metav1.NewTime(now).Rfc3339Copy(),
		BlueGreen: &v1alpha1.BlueGreenStatus{Phase: v1alpha1.BlueGreenMoving, NewPool: nextName(nodes[0].Pool, old, all)},
	}}
	d.Record.Original.Autoscaler, d.Record.BlueGreen.OldBounds.Seen = recorded(old.Bounds), recorded(old.Bounds)
	switch {
	case old.Unscalable != "":
		d.Outcome = node.Failure(v1alpha1.ReasonInvalidSpec, "pool %s cannot be replaced step by step: %s", old.Name, old.Unscalable)
	case d.Record.BlueGreen.NewPool == "":
		d.Outcome = node.Failure(v1alpha1.ReasonInvalidSpec, "every name for a sibling of pool %s is taken: delete the pools that are left over", old.Name)
	case old.State.Busy():
		d.Wait = poolplan.CloudWait("pool %s is busy with another operation (%s)", old.Name, old.State)
	case old.Stopped:
		d.Wait = poolplan.CloudWait("pool %s is stopped: start it", old.Name)
	case old.Unfinished && !run.Spec.ResumeUpgrade:
		d.Wait = poolplan.UnfinishedWait(old)
	case old.Size > len(nodes):
		d.Wait = poolplan.CloudWait("pool %s should have %d nodes and has %d: wait for the rest, or scale it down", old.Name, old.Size, len(nodes))
	}
	if d.Outcome != nil {
		d.Record.Released, d.Record.BlueGreen = true, nil
	}
	return d
}

// nextName returns the pool's name with the next free generation, as in paymentsg2, or "".
func nextName(logical string, old provider.Pool, all []provider.Pool) string {
	const generations = "23456789abcdefghijklmnopqrstuvwxyz"
	longest := 12
	if strings.EqualFold(old.OS, "Windows") {
		longest = 6
	}
	stem, after := strings.ToLower(old.Name), -1
	if old.Name != logical && len(stem) > 2 && stem[len(stem)-2] == 'g' {
		stem, after = stem[:len(stem)-2], strings.IndexByte(generations, stem[len(stem)-1])
	}
	stem = stem[:min(len(stem), longest-2)] + "g"
	for i := range len(generations) {
		name := stem + string(generations[(after+1+i)%len(generations)])
		if !slices.ContainsFunc(all, func(p provider.Pool) bool { return strings.EqualFold(p.Name, name) || p.LogicalName == name }) {
			return name
		}
	}
	return ""
}
