package preflight

import (
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/phrase"
	"github.com/nodemolt/nodemolt/internal/rollout/action"
	"github.com/nodemolt/nodemolt/internal/rollout/placement"
)

// nodeWrite is a write to Nodes that a rollout cannot do without.
type nodeWrite struct {
	operation   admissionv1.OperationType
	subresource string
	purpose     string
}

func (f *Facts) nodeWrites() []nodeWrite {
	writes := []nodeWrite{{admissionv1.Update, "", "cordon and uncordon"}}
	if f.Action.Then != action.StayCordoned {
		writes = append(writes, nodeWrite{admissionv1.Update, "status", "kubelet's report of the return"})
	}
	if f.Action.ChangesPools {
		writes = append(writes, nodeWrite{admissionv1.Create, "", "registration of new nodes in place"}, nodeWrite{admissionv1.Delete, "", "deletion"})
	}
	return writes
}

// guardedNodes returns the first of the rollout's writes that a webhook receives, and for which targets.
func guardedNodes(f *Facts, hook cluster.Webhook) (nodeWrite, []string) {
	writes := f.nodeWrites()
	at := slices.IndexFunc(writes, func(w nodeWrite) bool { return slices.ContainsFunc(hook.Rules, w.matches) })
	// A namespaceSelector does not apply to Nodes.
	selector, err := metav1.LabelSelectorAsSelector(hook.ObjectSelector)
	if at < 0 || err != nil {
		return nodeWrite{}, nil
	}
	var nodes []string
	for _, n := range f.Targets {
		if hook.ObjectSelector == nil || selector.Matches(n.Labels) {
			nodes = append(nodes, n.Name)
		}
	}
	return writes[at], nodes
}

func (w nodeWrite) matches(rule admissionv1.RuleWithOperations) bool {
	return (slices.Contains(rule.Operations, w.operation) || slices.Contains(rule.Operations, admissionv1.OperationAll)) &&
		(slices.Contains(rule.APIGroups, "") || slices.Contains(rule.APIGroups, "*")) &&
		(rule.Scope == nil || *rule.Scope != admissionv1.NamespacedScope) &&
		slices.ContainsFunc(rule.Resources, func(pattern string) bool {
			name, sub, _ := strings.Cut(pattern, "/")
			return (name == "*" || name == "nodes") && (sub == "*" || sub == w.subresource)
		})
}

// deadNodeWebhook reports a webhook with no backend if the targets' Nodes cannot be written without it.
func deadNodeWebhook(f *Facts, config cluster.Owner, hook cluster.Webhook) (Finding, bool) {
	write, nodes := guardedNodes(f, hook)
	return Finding{
		Severity: v1alpha1.SeverityBlock, Object: refTo(config), Nodes: nodes, Fix: phrase.Kubectl(hook.Service.Namespace, "get", "services,pods"),
		Message: fmt.Sprintf("the webhook %s fails closed and has no ready backend behind the Service %s, so it would refuse the %s of %s", hook.Name, hook.Service, write.purpose, nodeList(nodes)),
	}, len(nodes) > 0
}

// locksItselfOut reports whether a webhook must admit the return of the only node that its backends can run on.
func locksItselfOut(f *Facts, hook cluster.Webhook, backends []*cluster.Pod) bool {
	n := f.Cluster.Nodes[backends[0].Node]
	if _, guarded := guardedNodes(f, hook); len(nodesOf(backends)) > 1 || !slices.Contains(guarded, n.Name) || f.Spec.Strategy.Surges() {
		return false
	}
	return len(placement.New(f.Cluster).Try(n, backends).Stuck) == len(backends)
}
