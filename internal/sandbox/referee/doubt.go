package referee

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
)

// staleAfter is how long a program may go on by what it has read. On a busy machine a pass, or the way from
// accepting a reboot to ordering it, takes longer than reactionTime.
const staleAfter = 5 * time.Second

// since keeps the time at which a state began, which is zero outside that state.
func (r *replay) since(began *time.Time, holds bool) {
	if !holds {
		*began = time.Time{}
	} else if began.IsZero() {
		*began = r.event.at
	}
}

func (r *replay) longAgo(t time.Time) bool { return !t.IsZero() && r.event.at.Sub(t) >= staleAfter }

func (o *rollout) cancelled() bool {
	return o.DeletionTimestamp != nil || o.Annotations[v1alpha1.CancelAnnotation] == string(o.UID)
}

// applyNamespace follows the switch that pauses everything. Deleting its namespace does not lift it.
func (r *replay) applyNamespace(object *corev1.Namespace) {
	if object.Name == v1alpha1.SystemNamespace {
		value, set := object.Labels[v1alpha1.PausedLabel]
		r.since(&r.pausedAt, set && value != "false")
	}
}

// judgeStopped checks the fail-safe guarantee for a step that a rollout has just taken on a node. A frozen watch shows in this way.
func (r *replay) judgeStopped(o *rollout, n *node, step string, evicts bool) {
	// To end, or to wait for its next window, a rollout that has added nodes may have to drain as many.
	returnsSurge := o.addsNodes() && (o.cancelled() || o.Status.Outcome != nil || o.Status.Pause != nil && o.Status.Pause.ReleasesPools)
	switch {
	case r.event.initial, o.delegated():
	case r.longAgo(r.pausedAt) && (evicts || !returnsSurge):
		r.violate(guaranteeFailSafe, n, "rollout %s %s node %s long after the cluster was paused", o.Name, step, n.Name)
	case r.longAgo(o.stoppedAt) && !returnsSurge:
		r.violate(guaranteeFailSafe, n, "rollout %s %s node %s long after it was suspended or cancelled", o.Name, step, n.Name)
	}
}

// judgeRequest checks the fail-safe guarantee for a node that is about to reboot on a request.
func (r *replay) judgeRequest(n *node, request *v1alpha1.RebootRequest) {
	if request.Expires != nil && r.longAgo(request.Expires.Time) {
		r.violate(guaranteeFailSafe, n, "node %s was rebooted on request %s, which had expired", n.Name, request.ID)
	}
}
