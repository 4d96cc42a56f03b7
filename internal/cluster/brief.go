package cluster

import (
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Brief is what a pass over many pods needs of each. It settles a pod's role in a drain, and whether it can be evicted.
type Brief struct {
	Shape                                            *Shape
	Group                                            *Group
	Ready, Pending, Finished, Terminating, HasClaims bool
	shieldEnd                                        *time.Time
}

// Briefs appends the brief of each pod. The pods of a node lie far apart in memory, and a loop that
// does nothing else lets the processor fetch many at once.
func Briefs(briefs []Brief, pods []*Pod) []Brief {
	for _, p := range pods {
		briefs = append(briefs, Brief{p.Shape, p.Group, p.Ready, p.Phase == corev1.PodPending, p.Finished(), p.Terminating(), len(p.Claims) > 0, p.shieldEnd})
	}
	return briefs
}
