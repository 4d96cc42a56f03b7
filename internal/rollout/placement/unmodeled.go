package placement

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodemolt/nodemolt/internal/cluster"
)

// gkeScheduler scores nodes in its own way, and filters them as the default scheduler does.
const gkeScheduler = "gke.io/optimize-utilization-scheduler"

// Unmodeled names something that bears on where the pod's replacement may go, and that a session
// does not weigh. It returns "" if there is nothing.
func (x *Session) Unmodeled(p *cluster.Pod) string {
	if p.ClaimsDevices {
		return "devices, which dynamic resource allocation assigns"
	}
	if len(p.Requests.Extended) > 0 {
		for _, name := range slices.Sorted(maps.Keys(p.Requests.Extended)) {
			if p.Requests.Extended[name] > 0 && x.servedByDRA(name) {
				return "devices for " + string(name) + ", which no node lists, so that dynamic resource allocation must assign them"
			}
		}
	}
	if name := p.SchedulerName; name != "" && name != corev1.DefaultSchedulerName && name != gkeScheduler {
		return "scheduler " + name
	}
	// Scheduling gates are gone from a pod by the time that it runs.
	if what := cmp.Or(p.Blueprint.Unmodeled, x.snapshot.Templates[p.Owner].Unmodeled); what != "" {
		return what
	}
	for _, claim := range p.EphemeralClaims() {
		if v := x.snapshot.VolumeOf(p, claim); v != nil && v.NodeBound {
			return "ephemeral volume, which needs free storage on the node itself"
		}
	}
	for _, claim := range p.LastingClaims() {
		if volume, exists := x.snapshot.Claims[cluster.Key{Namespace: p.Namespace, Name: claim}]; exists && volume == "" {
			return "claim " + claim + ", which has no volume yet"
		}
	}
	if len(p.Claims) > 0 && x.inlineDisks() {
		return "volumes, which share attach limits with other pods' inline disks"
	}
	return ""
}

// findInlineDisks reports whether a node with attach limits has a disk that no claim names, which a session does not count.
func findInlineDisks(s *cluster.Snapshot) bool {
	return slices.ContainsFunc(s.AllNodes(), func(n *cluster.Node) bool {
		return len(s.AttachLimits[n.Name]) > 0 && slices.ContainsFunc(n.Pods, func(p *cluster.Pod) bool { return p.Blueprint.Unmodeled == cluster.InlineDisk })
	})
}

// servedByDRA reports whether no node lists an extended resource, so that a pod can have it only
// from a DeviceClass. A device plugin that has failed leaves it listed, as zero.
func (x *Session) servedByDRA(name corev1.ResourceName) bool {
	served, known := x.byDRA[name]
	if !known {
		served = strings.Contains(string(name), "/") && !slices.ContainsFunc(x.nodes, func(n *cluster.Node) bool {
			_, listed := n.Allocatable.Extended[name]
			return listed
		})
		x.byDRA[name] = served
	}
	return served
}
