package migrate

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/phrase"
	"github.com/nodemolt/nodemolt/internal/rollout/placement"
)

// chooseNodes gives the policy the nodes that kured runs on.
func (k *kured) chooseNodes() {
	selector := &metav1.LabelSelector{MatchLabels: maps.Clone(k.pod.NodeSelector)}
	if affinity := k.pod.Affinity; affinity != nil && affinity.NodeAffinity != nil && affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		terms := affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
		exact := len(terms) == 1 && len(terms[0].MatchFields) == 0 && len(terms[0].MatchExpressions) > 0
		if exact {
			for _, e := range terms[0].MatchExpressions {
				selector.MatchExpressions = append(selector.MatchExpressions, metav1.LabelSelectorRequirement{Key: e.Key, Operator: metav1.LabelSelectorOperator(e.Operator), Values: e.Values})
			}
		}
		if _, err := metav1.LabelSelectorAsSelector(selector); err != nil || !exact {
			selector.MatchExpressions = nil
			k.lose("the node affinity is more than a label selector can say: set nodeSelector")
		}
	}
	if k.pod.NodeName != "" {
		k.lose("nodeName keeps kured to one node, and did not carry over: set nodeSelector")
	}
	// Only Linux nodes have an agent, so that alone needs no selector, and pools may have policies of their own.
	if len(selector.MatchExpressions) > 0 || len(selector.MatchLabels) > 1 || len(selector.MatchLabels) == 1 && selector.MatchLabels[corev1.LabelOSStable] != "linux" {
		k.spec.NodeSelector = selector
	}
	if k.cluster != nil {
		// A selector that matches nothing says nothing of the nodes to come, just as a manifest does not.
		k.nodes, _ = k.cluster.Select(v1alpha1.Target{NodeSelector: k.spec.NodeSelector})
		k.nodes = slices.DeleteFunc(k.nodes, (*cluster.Node).Windows)
	}
}

// taints looks for nodes that kured never ran on, and so never rebooted.
func (k *kured) taints() {
	if slices.ContainsFunc(k.pod.Tolerations, func(t corev1.Toleration) bool {
		return t.Key == "" && t.Operator == corev1.TolerationOpExists && t.Effect == ""
	}) {
		return
	}
	const differs = "kured skips nodes with taints that it does not tolerate, and the policy does not"
	var skipped []string
	for _, n := range k.nodes {
		if slices.ContainsFunc(n.Taints, k.keptOffBy) {
			skipped = append(skipped, n.Name)
		}
	}
	switch {
	case len(k.nodes) == 0:
		k.lose("%s: leave any out with nodeSelector", differs)
	case len(skipped) > 0:
		k.lose("%s: leave %s out with nodeSelector", differs, phrase.List(skipped, 5))
	default:
		k.note("%s. The cluster has no such node now", differs)
	}
}

func (k *kured) keptOffBy(taint corev1.Taint) bool {
	// These tell of a passing state, and every DaemonSet tolerates them.
	passing := strings.HasPrefix(taint.Key, "node.kubernetes.io/")
	return !passing && taint.Effect != corev1.TaintEffectPreferNoSchedule && !placement.Tolerates(&cluster.Shape{Tolerations: k.pod.Tolerations}, taint)
}

// inOnePool reports whether the nodes are known to be in one pool, where maxUnavailable means what --concurrency does.
func (k *kured) inOnePool() bool {
	if len(k.nodes) == 0 {
		return cluster.PoolOf("", k.pod.NodeSelector) != ""
	}
	return !slices.ContainsFunc(k.nodes, func(n *cluster.Node) bool { return n.Pool != k.nodes[0].Pool })
}
