package placement

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
)

// tainted is the nodes that have one taint.
type tainted struct {
	taint corev1.Taint
	nodes nodeSet
	why   string
}

// passing reports whether a taint only mirrors that its node is cordoned or down. The set of open
// nodes stands for those, so that a node can be thought of as back.
func passing(t corev1.Taint) bool {
	return t.Key == corev1.TaintNodeUnschedulable || t.Key == corev1.TaintNodeNotReady || t.Key == corev1.TaintNodeUnreachable
}

func (x *Session) indexTaints() {
	known := map[corev1.Taint]int{}
	for i, n := range x.nodes {
		for _, t := range n.Taints {
			if t.Effect == corev1.TaintEffectPreferNoSchedule || passing(t) {
				continue
			}
			t.TimeAdded = nil
			at, ok := known[t]
			if !ok {
				at, known[t] = len(x.taints), len(x.taints)
				x.taints = append(x.taints, tainted{t, x.newSet(), "with the untolerated taint " + t.ToString()})
			}
			x.taints[at].nodes.put(i, true)
		}
	}
}

// Tolerates reports whether pods of a shape put up with a taint.
func Tolerates(shape *cluster.Shape, taint corev1.Taint) bool {
	return slices.ContainsFunc(shape.Tolerations, func(t corev1.Toleration) bool {
		if t.Effect != "" && t.Effect != taint.Effect || t.Key != "" && t.Key != taint.Key {
			return false
		}
		switch t.Operator {
		case corev1.TolerationOpExists:
			return true
		case corev1.TolerationOpEqual, "":
			return t.Value == taint.Value
		case corev1.TolerationOpGt, corev1.TolerationOpLt:
			return beyond(taint.Value, t.Value, t.Operator == corev1.TolerationOpGt)
		}
		return false
	})
}

func (x *Session) untolerated(shape *cluster.Shape) []filter {
	var filters []filter
	for _, t := range x.taints {
		if !Tolerates(shape, t.taint) {
			filters = append(filters, filter{nodes: t.nodes, bars: true, why: t.why})
		}
	}
	return filters
}

// incidental reports whether a taint comes from what has happened to a node, so that a new one would lack it.
func incidental(t corev1.Taint) bool {
	probe := cluster.Node{Taints: []corev1.Taint{t}}
	return strings.HasPrefix(t.Key, "node.kubernetes.io/") || t.Key == v1alpha1.PendingTaint || probe.Leaving()
}
