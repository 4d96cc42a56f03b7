package preflight

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/phrase"
	"github.com/nodemolt/nodemolt/internal/rollout/node"
	"github.com/nodemolt/nodemolt/internal/rollout/pdb"
)

// admissionWebhooks looks at webhooks that refuse requests while they have no backend.
func admissionWebhooks(f *Facts) []Finding {
	if len(f.Targets) == 0 {
		return nil
	}
	findings := f.lacking(cluster.ValidatingWebhooks, cluster.MutatingWebhooks)
	configs := slices.SortedFunc(maps.Keys(f.Cluster.Webhooks), func(a, b cluster.Owner) int { return cmp.Or(a.Compare(b.Key), cmp.Compare(a.Kind, b.Kind)) })
	needsServices := false
	for _, config := range configs {
		// The webhooks of a configuration mostly share their backends, so the gravest speaks for all.
		var gravest Finding
		for _, hook := range f.Cluster.Webhooks[config] {
			if !hook.FailsClosed || hook.Service == (cluster.Key{}) {
				continue
			}
			if _, exists := f.Cluster.Services[hook.Service]; !exists && f.lacks(cluster.Services) {
				needsServices = true
				continue
			}
			if finding, ok := webhookFinding(f, config, hook); ok && (gravest.Severity == "" || gravity(finding.Severity) > gravity(gravest.Severity)) {
				gravest = finding
			}
		}
		if gravest.Severity == v1alpha1.SeverityBlock && (f.Started || f.lacks(cluster.Pods)) {
			// Its other backends may be the ones that we have just evicted, or could not read.
			gravest.Severity = v1alpha1.SeverityWarn
		}
		if gravest.Severity != "" {
			findings = append(findings, gravest)
		}
	}
	if needsServices {
		findings = append(findings, f.lacking(cluster.Services)...)
	}
	return findings
}

func webhookFinding(f *Facts, config cluster.Owner, hook cluster.Webhook) (Finding, bool) {
	backends, known := f.Cluster.Backends(hook.Service)
	if _, exists := f.Cluster.Services[hook.Service]; exists && !known {
		// Its endpoints are set by hand, so no drain takes them.
		return Finding{}, false
	}
	if len(backends) == 0 {
		if finding, refuses := deadNodeWebhook(f, config, hook); refuses {
			return finding, true
		}
		return deadWebhook(f, config, hook)
	}
	v := f.survey()
	for _, p := range backends {
		if !v.targets[p.Node] || !f.Rules.Role(p).Moves() || len(p.PDBs()) == 1 && v.judge.Standing(p.PDBs()[0]).Desired > 0 {
			return Finding{}, false
		}
	}
	nodes := nodesOf(backends)
	if atOnce := f.Spec.Strategy.Unavailable(len(f.Targets)) + f.Spec.Strategy.Surge(len(f.Targets)); len(nodes) > max(atOnce, 1) {
		return Finding{}, false
	}
	finding := findingOn(config, backends, v1alpha1.SeverityWarn,
		fmt.Sprintf("the webhook %s fails closed and could lose its last backend, %s, so requests would be refused meanwhile", hook.Name, podsOn(backends)),
		fmt.Sprintf("Run two replicas of %s under a PodDisruptionBudget.", node.Subject(backends[0])))
	if pdb.Receives(f.Cluster, hook, backends[0], "pods") && sureOfScope(f, hook) && len(nodes) == 1 && (len(backends) == 1 || !f.lacks(cluster.PDBs)) {
		finding.Severity = v1alpha1.SeverityBlock
		finding.Message = fmt.Sprintf("the webhook %s fails closed and would lose its last backend, %s, whose replacement it must itself admit", hook.Name, podsOn(backends))
		finding.Fix = fmt.Sprintf("Run two replicas of %s under a PodDisruptionBudget, or exempt its namespace from the webhook.", node.Subject(backends[0]))
	} else if locksItselfOut(f, hook, backends) {
		finding.Severity = v1alpha1.SeverityBlock
		finding.Message = fmt.Sprintf("the webhook %s fails closed and must admit the uncordon of the only node that takes its last backend, %s", hook.Name, podsOn(backends))
		finding.Fix = fmt.Sprintf("Let %s run on a second node, or exempt Nodes from the webhook.", node.Subject(backends[0]))
	}
	return finding, true
}

// deadWebhook reports a webhook with no backend if it stands between a target's pods and another node.
func deadWebhook(f *Facts, config cluster.Owner, hook cluster.Webhook) (Finding, bool) {
	var pods []*cluster.Pod
	for _, w := range f.survey().evicted() {
		if p := w.moving[0]; pdb.Receives(f.Cluster, hook, p, "pods/eviction") || !p.Bare() && pdb.Receives(f.Cluster, hook, p, "pods") {
			pods = append(pods, w.moving...)
		}
	}
	severity := v1alpha1.SeverityBlock
	if !sureOfScope(f, hook) {
		severity = v1alpha1.SeverityUnknown
	}
	return findingOn(config, pods, severity,
		fmt.Sprintf("the webhook %s fails closed and has no ready backend behind the Service %s, so it would refuse the eviction or replacement of %s", hook.Name, hook.Service, podsOn(pods)),
		phrase.Kubectl(hook.Service.Namespace, "get", "services,pods")), len(pods) > 0
}

// sureOfScope is false if the webhook picks namespaces by labels that could not be read.
func sureOfScope(f *Facts, hook cluster.Webhook) bool {
	selector := hook.NamespaceSelector
	return selector == nil || len(selector.MatchLabels)+len(selector.MatchExpressions) == 0 || !f.lacks(cluster.Namespaces)
}
