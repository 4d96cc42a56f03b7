package placement

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/nodemolt/nodemolt/internal/cluster"
)

// noAttachLimit leaves room to add and subtract.
const noAttachLimit = math.MaxInt32

// attachments counts each node's volumes against the limits in its CSINode, as one more resource for each driver.
type attachments struct {
	supplies map[string]*supply
	// drivers has, for each pod that is charged for volumes, the driver of each, sorted and joined by spaces.
	drivers map[*cluster.Pod]string
}

// driversOf returns the drivers of the volumes that a pod takes along, ephemeral ones too.
func (x *Session) driversOf(p *cluster.Pod) string {
	if len(p.Claims) == 0 || len(x.snapshot.AttachLimits) == 0 {
		return ""
	}
	if x.attachments == nil {
		x.countAttachments()
	}
	drivers, known := x.attachments.drivers[p]
	if !known {
		drivers = strings.Join(x.charge(p, map[*cluster.Volume]bool{}), " ")
	}
	return drivers
}

// charge returns the drivers of those of a pod's volumes that are not yet counted, and counts them.
func (x *Session) charge(p *cluster.Pod, counted map[*cluster.Volume]bool) []string {
	var drivers []string
	for _, claim := range p.Claims {
		if v := x.snapshot.VolumeOf(p, claim); v != nil && x.attachments.supplies[v.Driver] != nil && !counted[v] {
			counted[v], drivers = true, append(drivers, v.Driver)
		}
	}
	slices.Sort(drivers)
	return drivers
}

// countAttachments can read the snapshot as it is, since no pod moves before its demands are known.
func (x *Session) countAttachments() {
	a := &attachments{supplies: map[string]*supply{}, drivers: map[*cluster.Pod]string{}}
	x.attachments = a
	for i, n := range x.nodes {
		if i >= x.existing {
			n = x.models[i-x.existing]
		}
		for driver, limit := range x.snapshot.AttachLimits[n.Name] {
			if a.supplies[driver] == nil {
				a.supplies[driver] = &supply{
					why: "at the attach limit of " + driver, free: slices.Repeat([]int64{noAttachLimit}, len(x.nodes)), demands: map[int64]*demand{},
				}
			}
			a.supplies[driver].free[i] = limit
		}
	}
	used, onNode := map[*cluster.Volume]bool{}, map[*cluster.Volume]bool{}
	for i, n := range x.nodes {
		// Pods that share a volume on one node take one attachment, which the first is charged for.
		clear(onNode)
		for _, p := range n.Pods {
			if len(p.Claims) == 0 || p.Finished() {
				continue
			}
			drivers := x.charge(p, onNode)
			for _, driver := range drivers {
				a.supplies[driver].free[i]--
			}
			a.drivers[p] = strings.Join(drivers, " ")
		}
		maps.Copy(used, onNode)
	}
	for _, p := range x.snapshot.Unscheduled() {
		x.charge(p, used)
	}
	// A volume that no pod uses counts towards the attach limit until it is detached. One in use is on its way to its pod.
	for _, attached := range x.snapshot.Attachments {
		v, node := x.snapshot.Volumes[attached.Volume], x.position(attached.Node)
		if v != nil && node != nowhere && !used[v] && a.supplies[v.Driver] != nil {
			a.supplies[v.Driver].free[node]--
		}
	}
}

// attachDemands takes what driversOf returns.
func (x *Session) attachDemands(drivers string) []*demand {
	var demands []*demand
	for names := strings.Fields(drivers); len(names) > 0; {
		count := 1
		for count < len(names) && names[count] == names[0] {
			count++
		}
		demands, names = append(demands, x.attachments.supplies[names[0]].demand(int64(count))), names[count:]
	}
	return demands
}
