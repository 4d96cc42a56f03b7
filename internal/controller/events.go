package controller

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/phrase"
	"github.com/nodemolt/nodemolt/internal/rollout/node"
)

// maxNoteBytes is the API server's limit for an event.
const maxNoteBytes = 1024

// tell logs a transition and records it as an event on the rollout.
func (e *engine) tell(r *v1alpha1.NodeRollout, related runtime.Object, kind, reason, message string) {
	message = phrase.Clip(message, maxNoteBytes)
	e.log.Info(message, "rollout", r.Name, "event", reason)
	e.events.Eventf(r, related, kind, reason, string(r.Spec.Action), "%s", message)
}

// announce tells of what a write to the status has changed.
func (e *engine) announce(t *task, before, after *v1alpha1.NodeRollout) {
	if e.OnStatus != nil {
		e.OnStatus(before, after)
	}
	was, now := &before.Status, &after.Status
	ready := meta.FindStatusCondition(now.Conditions, v1alpha1.ConditionReady)
	if was.StartTime == nil && now.StartTime != nil {
		e.tell(after, nil, corev1.EventTypeNormal, "Started", fmt.Sprintf("%s of %s has started", after.Spec.Action, phrase.Count(int(now.Nodes.Total), "node")))
	}
	if was.CanaryPassedTime == nil && now.CanaryPassedTime != nil {
		e.tell(after, nil, corev1.EventTypeNormal, "CanaryPassed", "the canary has stayed healthy")
	}
	if now.Phase.Final() {
		kind := corev1.EventTypeNormal
		if now.Phase == v1alpha1.RolloutFailed {
			kind = corev1.EventTypeWarning
		}
		e.tell(after, nil, kind, string(now.Phase), ready.Message)
		return
	}

	kind, alert, message := corev1.EventTypeWarning, v1alpha1.Reason(""), ready.Message
	slotsHeld := slices.IndexFunc(now.Waiting, func(g v1alpha1.WaitGroup) bool { return g.Message == node.SlotsHeld })
	switch reason := v1alpha1.Reason(ready.Reason); {
	case meta.IsStatusConditionTrue(now.Conditions, v1alpha1.ConditionStalled):
		alert = v1alpha1.ConditionStalled
	case slotsHeld >= 0:
		alert, message = "SlotsHeld", node.SlotsHeld
	case reason == v1alpha1.ReasonSuspended:
		kind, alert = corev1.EventTypeNormal, reason
	case reason == v1alpha1.ReasonAgentMissing, reason == v1alpha1.ReasonNoRoom, reason == v1alpha1.ReasonMultipleBudgets, reason == v1alpha1.ReasonDataLoss,
		reason == v1alpha1.ReasonControlPlane:
		alert = reason
	}
	if alert != "" && alert != t.alerted {
		e.tell(after, nil, kind, string(alert), message)
	}
	t.alerted = alert
}

// announceNode tells of a node's step once it is stored.
func (e *engine) announceNode(run *node.Run, move node.Move) {
	was, now, name := move.Record, move.Next.Progress(run.UID), move.Next.Name
	if was == nil || now == nil {
		return
	}
	node := &corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: name, UID: now.NodeUID}
	tell := func(kind, reason, text string) { e.tell(run.NodeRollout, node, kind, reason, name+" "+text) }
	switch {
	case now.Forced && !was.Forced:
		tell(corev1.EventTypeWarning, "DrainForced", "has made no progress, so its pods are deleted whatever their budgets say")
	case now.Phase == was.Phase, was.Phase == v1alpha1.NodeRemoving && now.Phase == v1alpha1.NodeDone && run.Replacement() != nil:
	case now.Phase == v1alpha1.NodeDraining && was.Phase == v1alpha1.NodePatching:
		// It was drained before its install, and has started already.
	case now.Phase == v1alpha1.NodeDraining:
		tell(corev1.EventTypeNormal, "NodeStarted", "has started")
	case now.Phase == v1alpha1.NodePatching:
		tell(corev1.EventTypeNormal, "NodePatching", "is being patched")
	case now.Phase == v1alpha1.NodeDone:
		tell(corev1.EventTypeNormal, "NodeDone", "is done")
	case now.Phase == v1alpha1.NodeGone:
		tell(corev1.EventTypeNormal, "NodeGone", cmp.Or(now.Message, "has left the cluster"))
	case now.Phase == v1alpha1.NodeFailed:
		tell(corev1.EventTypeWarning, "NodeFailed", "has failed: "+cmp.Or(now.Message, string(now.Reason)))
	case now.Attempts > was.Attempts:
		tell(corev1.EventTypeWarning, "NodeGivenBack", "is given back, and will be tried again at the end: "+now.Message)
	}
}
