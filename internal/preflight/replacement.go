package preflight

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/phrase"
	"github.com/nodemolt/nodemolt/internal/rollout/pdb"
)

// The replacement check finds pods that run on, although no pod like them could be created today.

// flaw is something that stands between a pod and its replacement.
type flaw struct {
	severity     v1alpha1.Severity
	message, fix string
}

// admission judges replacements as the API server would.
type admission struct {
	*Facts
	security podSecurity
	quotas   quotaIndex
	// asked contains the kinds that some pod's replacement rests on.
	asked map[cluster.Kind]bool
}

func replacements(f *Facts) []Finding {
	a := admission{Facts: f, security: podSecurity{Facts: f}, quotas: indexQuotas(f.Cluster), asked: map[cluster.Kind]bool{}}
	var findings []Finding
	for _, w := range f.survey().workloads {
		pods := w.moving
		if f.Action.Deletes() && w.Kind == string(cluster.DaemonSets) {
			// A new node gets new DaemonSet pods.
			pods = w.staying
		}
		if len(pods) > 0 && w.replicas > 0 && w.Kind != string(cluster.Pods) {
			findings = append(findings, a.findingsOn(w, pods)...)
		}
	}
	if f.fromDump() {
		// Dumps without these are common, and keep their verdict. [LeftOut] says so.
		for _, kind := range templateKinds() {
			delete(a.asked, kind)
		}
	}
	return append(findings, f.lacking(slices.Sorted(maps.Keys(a.asked))...)...)
}

// templateKinds contain the pod templates, and the Pod Security levels that they must meet.
func templateKinds() []cluster.Kind {
	return []cluster.Kind{cluster.Namespaces, cluster.ReplicaSets, cluster.StatefulSets}
}

func (a *admission) findingsOn(w *workload, pods []*cluster.Pod) []Finding {
	// A Deployment makes a new ReplicaSet for each template, so its pods tell all.
	kind := cluster.Kind(w.Kind)
	templateUnread := (kind == cluster.StatefulSets || kind == cluster.ReplicaSets) && a.lacks(kind)
	if templateUnread {
		a.asked[kind] = true
	}
	var (
		affected map[flaw][]*cluster.Pod
		shape    *cluster.Shape
		shared   []flaw
	)
	for _, p := range pods {
		if w.shape == nil && p.Shape != shape || shape == nil {
			shape, shared = p.Shape, a.flawsOf(p)
		}
		flaws := shared
		if w.claims || len(a.Cluster.Templates[shape.Owner].Claims) > 0 {
			flaws = slices.Concat(shared, a.claimFlaws(p))
		} else if w.shape != nil && len(flaws) == 0 {
			return nil
		}
		for _, found := range flaws {
			if affected == nil {
				affected = map[flaw][]*cluster.Pod{}
			}
			affected[found] = append(affected[found], p)
		}
	}
	var findings []Finding
	for flaw, pods := range affected {
		finding := findingOn(w.Owner, pods, flaw.severity, fmt.Sprintf("the replacement of %s %s", podsOn(pods), flaw.message), flaw.fix)
		if flaw.severity == v1alpha1.SeverityBlock && !slices.ContainsFunc(pods, (*cluster.Pod).Healthy) {
			// Nothing that serves is lost.
			finding.Severity = v1alpha1.SeverityWarn
		} else if flaw.severity == v1alpha1.SeverityBlock && templateUnread {
			finding.Severity, finding.Message = v1alpha1.SeverityUnknown, finding.Message+", unless its template, which was not read, has changed"
		}
		finding.Advisory = flaw.severity == v1alpha1.SeverityUnknown
		findings = append(findings, finding)
	}
	return findings
}

// changedTemplate returns the template that a pod's replacement is made from, unless the pod is known
// to be made from it too. The pod is then the better guide, since it shows what webhooks add.
func (a *admission) changedTemplate(p *cluster.Pod) (cluster.Template, bool) {
	template, known := a.Cluster.Templates[p.Owner]
	same := p.Workload.Kind == string(cluster.Deployments) || template.Revision != "" && template.Revision == p.Blueprint.Revision
	return template, known && !same
}

func (a *admission) flawsOf(p *cluster.Pod) []flaw {
	own := p.Blueprint
	template, changed := a.changedTemplate(p)
	next := own
	if changed {
		next = template.Blueprint
	}
	flaws := slices.Concat(
		a.missing(cluster.ServiceAccounts, cluster.Key{Namespace: p.Namespace, Name: cmp.Or(template.ServiceAccount, next.ServiceAccount)}),
		a.missing(cluster.PriorityClasses, cluster.Key{Name: cmp.Or(template.PriorityClass, a.namedPriority(p, next))}),
		a.missing(cluster.RuntimeClasses, cluster.Key{Name: cmp.Or(template.RuntimeClass, next.RuntimeClass)}),
	)
	for _, class := range slices.Compact(slices.Sorted(slices.Values(p.EphemeralClasses))) {
		flaws = append(flaws, a.missing(cluster.StorageClasses, cluster.Key{Name: class})...)
	}
	a.asked[cluster.Namespaces], a.asked[cluster.Quotas], a.asked[cluster.LimitRanges] = true, true, true
	refusals := a.refusals(p, &next)
	if changed && len(refusals) > 0 && a.mutated(p) {
		proven := a.refusals(p, &own)
		for i := range refusals {
			if r := &refusals[i]; r.severity == v1alpha1.SeverityBlock && !slices.Contains(proven, *r) {
				r.severity, r.message = v1alpha1.SeverityUnknown, r.message+", unless a mutating webhook corrects the template"
			}
		}
	}
	return append(flaws, refusals...)
}

// namedPriority leaves out a class that the pod has and its template does not name. That was the
// cluster's default, and the replacement gets whatever is the default then.
func (a *admission) namedPriority(p *cluster.Pod, next cluster.Blueprint) string {
	if _, known := a.Cluster.Templates[p.Owner]; known {
		return ""
	}
	return next.PriorityClass
}

func (a *admission) refusals(p *cluster.Pod, b *cluster.Blueprint) []flaw {
	return slices.Concat(a.security.flaws(p.Namespace, b), a.quotas.flaws(p, b, a.has(cluster.LimitRanges)), limitRangeFlaws(a.quotas.ranges[p.Namespace], b))
}

func (a *admission) mutated(p *cluster.Pod) bool {
	for config, hooks := range a.Cluster.Webhooks {
		receives := func(h cluster.Webhook) bool { return pdb.Receives(a.Cluster, h, p, "pods") }
		if config.Kind == string(cluster.MutatingWebhooks) && slices.ContainsFunc(hooks, receives) {
			return true
		}
	}
	return a.lacks(cluster.MutatingWebhooks)
}

func (a *admission) missing(kind cluster.Kind, key cluster.Key) []flaw {
	// Kubernetes creates these again by itself.
	builtIn := kind == cluster.ServiceAccounts && key.Name == "default" || kind == cluster.PriorityClasses && strings.HasPrefix(key.Name, "system-")
	if key.Name == "" || builtIn {
		return nil
	}
	object := cluster.Owner{Kind: string(kind), Key: key}
	a.asked[kind] = true
	if a.Cluster.Exists[object] || !a.has(kind) {
		return nil
	}
	fate, fix := "would be refused", "Create it again, or take it out of the pod template."
	switch kind {
	case cluster.ServiceAccounts:
		fix = kubectlOn("create", object)
	case cluster.StorageClasses:
		fate = "would get no ephemeral volume"
	}
	return []flaw{{v1alpha1.SeverityBlock, fmt.Sprintf("%s: its %s does not exist", fate, object), fix}}
}

func (a *admission) claimFlaws(p *cluster.Pod) []flaw {
	// A StatefulSet names its claims after their pod, and creates those that are missing.
	perPod := func(claim string) bool {
		return p.Owner.Kind == string(cluster.StatefulSets) && strings.HasSuffix(claim, "-"+p.Name)
	}
	claims := p.LastingClaims()
	if template, changed := a.changedTemplate(p); changed {
		claims = slices.DeleteFunc(slices.Clone(claims), func(claim string) bool { return !perPod(claim) })
		claims = append(claims, template.Claims...)
	}
	var flaws []flaw
	for _, name := range claims {
		a.asked[cluster.Claims] = true
		key, state := cluster.Key{Namespace: p.Namespace, Name: name}, "is being deleted"
		if _, exists := a.Cluster.Claims[key]; !exists && !a.lacks(cluster.Claims) {
			state = "does not exist"
		} else if !a.Cluster.DeletedClaims[key] {
			continue
		}
		cause := fmt.Sprintf("its PersistentVolumeClaim %s %s", key, state)
		switch cluster.Kind(p.Owner.Kind) {
		case cluster.ReplicaSets, cluster.StatefulSets, cluster.DaemonSets, jobKind, "ReplicationController":
			if !perPod(name) {
				flaws = append(flaws, flaw{v1alpha1.SeverityBlock, "could not start: " + cause, "Copy its data to a new claim, and name that in the pod template."})
				continue
			}
		}
		flaws = append(flaws, flaw{v1alpha1.SeverityWarn, "would start with an empty volume, if its owner creates one: " + cause, "Copy the data elsewhere first."})
	}
	return flaws
}

// has reports whether every object of a related kind is known.
func (f *Facts) has(kind cluster.Kind) bool { return !f.Cluster.Omitted[kind] && !f.lacks(kind) }

func (f *Facts) fromDump() bool { return f.Source != "" && f.Source != SourceCluster }

// LeftOut returns a line on what a dump lacks that makes no check Unknown, or none.
func LeftOut(f *Facts) []string {
	if f.Cluster == nil {
		return nil
	}
	var absent []string
	for _, r := range cluster.RelatedKinds() {
		if f.Cluster.Omitted[r.Kind] {
			absent = append(absent, r.Resource)
		}
	}
	for _, kind := range templateKinds() {
		if f.fromDump() && f.lacks(kind) {
			absent = append(absent, strings.ToLower(string(kind))+"s")
		}
	}
	if f.Cluster.NoBlueprints {
		absent = append(absent, "security contexts")
	}
	if len(absent) == 0 {
		return nil
	}
	return []string{"The dump has no " + phrase.List(absent, len(absent)) + ", so what they mean for the replacements of evicted pods was left out. A new nodemolt capture has them."}
}
