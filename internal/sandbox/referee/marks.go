package referee

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
)

const (
	fieldManager = "nodemolt"
	// allTaints begins the name of every taint.
	allTaints = "the taint "

	// The marks that both nodemolt and admins set.
	cordonMark       = "the cordon"
	loadBalancerMark = "the label " + corev1.LabelNodeExcludeBalancers
	scaleDownMark    = "the annotation cluster-autoscaler.kubernetes.io/scale-down-disabled"
)

// marks are a node's cordon, taints, labels and annotations, each by a name that reads well in a sentence.
type marks map[string]string

func marksOf(n *corev1.Node) marks {
	all := marks{}
	if n.Spec.Unschedulable {
		all[cordonMark] = ""
	}
	for _, taint := range n.Spec.Taints {
		// Whoever sets the start-up taint does so for nodemolt to lift, and it is no rollout's.
		if taint.Key != v1alpha1.StartupTaint {
			all[allTaints+taint.Key+":"+string(taint.Effect)] = taint.Value
		}
	}
	for key, value := range n.Labels {
		all["the label "+key] = value
	}
	for key, value := range n.Annotations {
		all["the annotation "+key] = value
	}
	return all
}

// changed names the marks that differ in any way, in order.
func changed(a, b marks) []string {
	var names []string
	for name, value := range a {
		if other, ok := b[name]; !ok || other != value {
			names = append(names, name)
		}
	}
	for name := range b {
		if _, ok := a[name]; !ok {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// onlyNodemolts is true for a mark that no one else has a reason to set.
func onlyNodemolts(mark string) bool {
	switch strings.TrimPrefix(mark, "the annotation ") {
	case v1alpha1.MarksAnnotation, v1alpha1.RolloutAnnotation, v1alpha1.LoadBalancerAnnotation, v1alpha1.FailedAnnotation:
		return true
	}
	return strings.HasPrefix(mark, allTaints+v1alpha1.PendingTaint+":")
}

// managed returns the marks that the API server records as set by nodemolt. Taints are all one field.
func managed(n *corev1.Node) map[string]bool {
	owned := map[string]bool{}
	for _, entry := range n.ManagedFields {
		var fields struct {
			Metadata struct {
				Labels      map[string]any `json:"f:labels"`
				Annotations map[string]any `json:"f:annotations"`
			} `json:"f:metadata"`
			Spec map[string]any `json:"f:spec"`
		}
		if entry.Manager != fieldManager || entry.FieldsV1 == nil || json.Unmarshal(entry.FieldsV1.GetRawBytes(), &fields) != nil {
			continue
		}
		_, owned[cordonMark] = fields.Spec["f:unschedulable"]
		_, owned[allTaints] = fields.Spec["f:taints"]
		for key := range fields.Metadata.Labels {
			owned["the label "+strings.TrimPrefix(key, "f:")] = true
		}
		for key := range fields.Metadata.Annotations {
			owned["the annotation "+strings.TrimPrefix(key, "f:")] = true
		}
	}
	return owned
}

// foreignMarks are the marks of a node, seen for the first time, that do not show as nodemolt's.
// A cordon with no rollout behind it was left by a Drain, and belongs to the admin.
func foreignMarks(n *corev1.Node) marks {
	theirs, owned := marksOf(n), managed(n)
	owned[cordonMark] = owned[cordonMark] && n.Annotations[v1alpha1.RolloutAnnotation] != ""
	maps.DeleteFunc(theirs, func(mark, _ string) bool { return owned[mark] || onlyNodemolts(mark) })
	return theirs
}

// writtenByNodemolt tells whose write turned one version of a node into the next.
func writtenByNodemolt(before, after *corev1.Node) bool {
	differences := changed(marksOf(before), marksOf(after))
	if len(differences) == 0 {
		return false
	}
	// Whoever sets or changes a field becomes its manager.
	owned := managed(after)
	return slices.ContainsFunc(differences, func(mark string) bool {
		return owned[mark] || onlyNodemolts(mark) || owned[allTaints] && strings.HasPrefix(mark, allTaints)
	})
}

// trackMarks applies everyone else's writes to the node as it would be without nodemolt.
func (r *replay) trackMarks(n *node, before *corev1.Node, own bool) {
	if own {
		return
	}
	now := marksOf(n.Node)
	for _, mark := range changed(marksOf(before), now) {
		value, present := now[mark]
		// A write that only removes is anonymous. It is taken for nodemolt's if nodemolt sets that mark too.
		shared := mark == cordonMark || mark == loadBalancerMark || mark == scaleDownMark
		if !present && shared && !r.allowedEdits[n.Name] && !n.drained &&
			r.findRollout(func(o *rollout) bool { return o.running() && o.members[n] != nil && !o.delegated() }) != nil {
			continue
		}
		store(n.theirs, mark, value, !present)
	}
}

// keepDrainCordon hands the cordons of a successful Drain over to the admin.
func (r *replay) keepDrainCordon(o *rollout, n *node) {
	succeeded := o.Status.Phase == v1alpha1.RolloutSucceeded || o.Status.Outcome != nil && o.Status.Outcome.Phase == v1alpha1.RolloutSucceeded
	switch {
	case o.Spec.Action != v1alpha1.ActionDrain || !succeeded || n.gone:
	case n.Spec.Unschedulable:
		n.theirs[cordonMark] = ""
	case n.ownUncordon:
		r.violate(guaranteeCleanup, n, "Drain %s succeeded, but nodemolt uncordoned node %s", o.Name, n.Name)
	}
}

// judgeCleanup checks the cleanup guarantee for a node that no unfinished rollout concerns.
func (r *replay) judgeCleanup(n *node) {
	if n.gone || r.findRollout(func(o *rollout) bool { return o.concerns(n) }) != nil {
		return
	}
	now := marksOf(n.Node)
	for _, mark := range changed(n.theirs, now) {
		_, present := now[mark]
		switch _, foreign := n.theirs[mark]; {
		case !foreign && n.quarantined() && quarantineMark(mark):
		case !foreign:
			r.violate(guaranteeCleanup, n, "%s was left on node %s", mark, n.Name)
		case present:
			r.violate(guaranteeCleanup, n, "%s on node %s was someone else's, and was changed", mark, n.Name)
		default:
			r.violate(guaranteeCleanup, n, "%s on node %s was someone else's, and was removed", mark, n.Name)
		}
	}
}
