package pdb

import (
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/phrase"
)

const (
	drainCleanerHook = "strimzi-drain-cleaner.strimzi.io"
	kubeVirtHook     = "virt-launcher-eviction-interceptor.kubevirt.io"
)

// intercepted covers the operators that learn of an eviction through an admission webhook.
func intercepted(s *cluster.Snapshot, p *cluster.Pod) Release {
	set := p.Labels()
	switch name, virt := set["strimzi.io/name"], set["kubevirt.io"]; {
	case set["strimzi.io/kind"] == "Kafka" && (strings.HasSuffix(name, "-kafka") || strings.HasSuffix(name, "-zookeeper")):
		return throughWebhook(s, p, "Strimzi Drain Cleaner", drainCleanerHook,
			"Make sure that Drain Cleaner watches this namespace and that the Strimzi cluster operator is running.",
		).unlessDown(s, "strimzi.io/kind", "cluster-operator")
	case virt == "virt-launcher" || virt == "hotplug-disk":
		return kubeVirt(s, p)
	}
	return Release{}
}

func kubeVirt(s *cluster.Snapshot, p *cluster.Pod) Release {
	r := throughWebhook(s, p, "KubeVirt", kubeVirtHook, phrase.Kubectl(p.Namespace, "get", "vmi", "-o", "wide"))
	if r.Outlook != Expected {
		return r
	}
	const fix = "Stop the virtual machine, or set its evictionStrategy to LiveMigrateIfPossible."
	if slices.ContainsFunc(s.VolumesOf(p), func(v *cluster.Volume) bool { return v.NodeBound }) {
		return r.with(Never, "the virtual machine cannot migrate with a volume that lives on its node", fix)
	}
	if !hasOtherNode(s, p) {
		return r.with(NotNow, "the virtual machine has no schedulable node to migrate to", "Add a node. "+fix)
	}
	r.Evidence += ", and the virtual machine has another node to migrate to"
	return r.unlessDown(s, "kubevirt.io", "virt-controller")
}

func throughWebhook(s *cluster.Snapshot, p *cluster.Pod, operator, name, advice string) Release {
	r := Release{Operator: operator, Trigger: OnEviction}
	hook, found := evictionHook(s, p, name)
	if !found {
		if _, gap := s.Gaps[cluster.ValidatingWebhooks]; gap {
			r.Outlook, r.Lacks = Unverified, cluster.ValidatingWebhooks
			return r
		}
		return r.with(Never, fmt.Sprintf("no webhook %s receives the pod's eviction", name), "Install "+operator+", or let the PodDisruptionBudget allow an eviction.")
	}
	backends, hasSelector := s.Backends(hook.Service)
	_, exists := s.Services[hook.Service]
	_, gap := s.Gaps[cluster.Services]
	r.Intercepts = true
	switch {
	case len(backends) > 0:
		return r.with(Expected, fmt.Sprintf("the webhook %s has %s", name, phrase.Count(len(backends), "ready backend")), advice)
	case hook.Service == cluster.Key{} || exists && !hasSelector:
		return r.with(Expected, fmt.Sprintf("the webhook %s is registered, though no pod shows whether it answers", name), advice)
	case !exists && gap:
		r.Outlook, r.Lacks = Unverified, cluster.Services
		return r
	}
	r.Intercepts = hook.FailsClosed
	fix := phrase.Kubectl(hook.Service.Namespace, "get", "services,pods")
	if !exists {
		return r.with(Never, fmt.Sprintf("the webhook %s calls the Service %s, which does not exist", name, hook.Service), fix)
	}
	return r.with(NotNow, fmt.Sprintf("the webhook %s has no ready backend behind the Service %s", name, hook.Service), fix)
}

func evictionHook(s *cluster.Snapshot, p *cluster.Pod, name string) (hook cluster.Webhook, found bool) {
	var from string
	for config, hooks := range s.Webhooks {
		for _, h := range hooks {
			if h.Name == name && Receives(s, h, p, "pods/eviction") && (!found || config.Name < from) {
				hook, from, found = h, config.Name, true
			}
		}
	}
	return hook, found
}

// Receives reports whether the API server calls the webhook to create the resource, which is "pods"
// or "pods/eviction", for this pod. A namespace that the snapshot lacks is taken to match.
func Receives(s *cluster.Snapshot, h cluster.Webhook, p *cluster.Pod, resource string) bool {
	if !slices.ContainsFunc(h.Rules, func(rule admissionv1.RuleWithOperations) bool { return creates(rule, resource) }) {
		return false
	}
	if set, known := s.Namespaces[p.Namespace]; known && !selects(h.NamespaceSelector, set) {
		return false
	}
	if resource != "pods" {
		// The selector sees the Eviction, which has no labels.
		return selects(h.ObjectSelector, nil)
	}
	return selects(h.ObjectSelector, p.Labels())
}

func creates(rule admissionv1.RuleWithOperations, resource string) bool {
	name, sub, _ := strings.Cut(resource, "/")
	return (slices.Contains(rule.Operations, admissionv1.Create) || slices.Contains(rule.Operations, admissionv1.OperationAll)) &&
		(slices.Contains(rule.APIGroups, "") || slices.Contains(rule.APIGroups, "*")) &&
		(rule.Scope == nil || *rule.Scope != admissionv1.ClusterScope) &&
		slices.ContainsFunc(rule.Resources, func(pattern string) bool {
			wantName, wantSub, _ := strings.Cut(pattern, "/")
			return (wantName == "*" || wantName == name) && (wantSub == "*" || wantSub == sub)
		})
}

func selects(selector *metav1.LabelSelector, set labels.Set) bool {
	if selector == nil {
		return true
	}
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && parsed.Matches(set)
}
