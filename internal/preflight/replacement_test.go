package preflight

import (
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/cluster/clustertest"
)

func enforcing(level string, version ...string) *corev1.Namespace {
	labels := map[string]string{"pod-security.kubernetes.io/enforce": level}
	for _, v := range version {
		labels["pod-security.kubernetes.io/enforce-version"] = v
	}
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: clustertest.Namespace, Labels: labels}}
}

func hardened(p *corev1.Pod) {
	p.Spec.SecurityContext = &corev1.PodSecurityContext{RunAsNonRoot: new(true), SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}}
	p.Spec.Containers[0].SecurityContext = &corev1.SecurityContext{AllowPrivilegeEscalation: new(false), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}}}
}

func quotaOf(name corev1.ResourceName, used, hard string, scopes ...corev1.ResourceQuotaScope) *corev1.ResourceQuota {
	limit := corev1.ResourceList{name: resource.MustParse(hard)}
	return &corev1.ResourceQuota{
		ObjectMeta: inShop("team"), Spec: corev1.ResourceQuotaSpec{Hard: limit, Scopes: scopes},
		Status: corev1.ResourceQuotaStatus{Hard: limit, Used: corev1.ResourceList{name: resource.MustParse(used)}},
	}
}

func ranged(item corev1.LimitRangeItem) *corev1.LimitRange {
	return &corev1.LimitRange{ObjectMeta: inShop("bounds"), Spec: corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{item}}}
}

func cpu(amount string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(amount)}
}

// stateful is a StatefulSet whose one pod, on a, is of the revision "old".
func stateful(revision string, template, pod func(*corev1.Pod)) scene {
	set := &appsv1.StatefulSet{ObjectMeta: inShop("db"), Status: appsv1.StatefulSetStatus{UpdateRevision: revision}}
	set.Spec.Template.Spec = clustertest.Pod("db", "0", "", template).Spec
	return scene{set, clustertest.Pod("db", "0", "a", clustertest.OwnedBy("StatefulSet"), pod, func(p *corev1.Pod) { p.Labels[appsv1.ControllerRevisionHashLabelKey] = "old" })}
}

func omitted(kinds ...cluster.Kind) func(*Facts) {
	return func(f *Facts) {
		for _, kind := range kinds {
			f.Cluster.Omitted[kind] = true
		}
	}
}

func replacementCases() []clusterCase {
	plain := func(*corev1.Pod) {}
	account := func(name string) func(*corev1.Pod) { return func(p *corev1.Pod) { p.Spec.ServiceAccountName = name } }
	priority := func(name string) func(*corev1.Pod) { return func(p *corev1.Pod) { p.Spec.PriorityClassName = name } }
	sandboxed := func(p *corev1.Pod) { p.Spec.RuntimeClassName = new("gvisor") }
	probesAHost := func(p *corev1.Pod) {
		p.Spec.Containers[0].LivenessProbe = &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Host: "db"}}}
	}
	ownClaim := mounting(corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data-db-0"}})
	deleted := func(name string) *corev1.PersistentVolumeClaim {
		claim := &corev1.PersistentVolumeClaim{ObjectMeta: inShop(name), Spec: corev1.PersistentVolumeClaimSpec{VolumeName: "disk"}}
		claim.DeletionTimestamp = new(timeAgo(0))
		return claim
	}
	hook := hookOn("defaults", "pods")[0].(*admissionv1.ValidatingWebhookConfiguration).Webhooks[0]
	mutating := &admissionv1.MutatingWebhookConfiguration{Webhooks: []admissionv1.MutatingWebhook{{Name: hook.Name, Rules: hook.Rules}}}
	defaults := &corev1.LimitRange{ObjectMeta: inShop("defaults"), Spec: corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{
		{Type: corev1.LimitTypeContainer, Default: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("1Gi")}},
	}}}
	web, sized := deployed("web", "abz"), deployed("web", "ab", clustertest.Requesting(corev1.ResourceCPU, "500m"))
	orphans := deployed("web", "abz", account("api"))
	daemon := scene{clustertest.Pod("cni", "0", "a", clustertest.OwnedBy("DaemonSet"), account("cni"))}
	const blocked = "Block Deployment web [a b]|"

	return []clusterCase{
		{"with no account", orphans, nil, finds(blocked + "ServiceAccount shop/api does not exist|create serviceaccount api")},
		{"with no account, under way", orphans, given(underWay), finds(blocked)},
		{"with its account", orphans.and(&corev1.ServiceAccount{ObjectMeta: inShop("api")}), nil, nil},
		{"with the default account", deployed("web", "ab", account("default")), nil, nil},
		{"with accounts omitted", orphans, given(omitted(cluster.ServiceAccounts)), nil},
		{"with accounts unread", orphans, given(unread(cluster.ServiceAccounts)), finds("Unknown ServiceAccount")},
		{"with accounts unread and not needed", web, given(unread(cluster.ServiceAccounts)), nil},
		{"of pods that serve nothing", deployed("web", "ab", account("api"), crashing), nil, finds("Warn")},
		{"of a DaemonSet, restarted", daemon, nil, nil},
		{"of a DaemonSet, replaced", daemon, given(withAction(v1alpha1.ActionReplace)), finds("Block DaemonSet cni [a]")},
		{"with no priority class", deployed("web", "ab", priority("high")), nil, finds(blocked + "PriorityClass high")},
		{"with its priority class", deployed("web", "ab", priority("high")).and(&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "high"}}), nil, nil},
		{"with a former default priority", stateful("old", plain, priority("high")), nil, nil},
		{"with no runtime class", deployed("web", "ab", sandboxed), nil, finds(blocked + "RuntimeClass gvisor")},
		{"with its runtime class", deployed("web", "ab", sandboxed).and(&nodev1.RuntimeClass{ObjectMeta: metav1.ObjectMeta{Name: "gvisor"}}), nil, nil},
		{"with no storage class", deployed("web", "ab", ephemeralOf("fast")), nil, finds(blocked + "StorageClass fast")},
		{"from a template that has gone bad", stateful("new", account("api"), plain), nil, finds("Block StatefulSet db [a]")},
		{"from a template that was corrected", stateful("new", plain, account("api")), nil, nil},

		{"with no claim", deployed("web", "ab", claimsData), nil, finds(blocked + "shop/data does not exist")},
		{"with a deleted claim", deployed("web", "ab", claimsData).and(deleted("data")), nil, finds(blocked + "is being deleted")},
		{"with its claim", deployed("web", "a", claimsData).and(localDiskOn("a")...), nil, nil},
		{"with a deleted claim that is made anew", stateful("old", plain, ownClaim).and(deleted("data-db-0")), nil, finds("Warn|empty volume")},
		{"with a new claim that is missing", stateful("new", claimsData, plain), nil, finds("Block|shop/data does not exist")},

		{"under restricted", web.and(enforcing("restricted")), nil, finds(blocked + "restricted:latest|allowPrivilegeEscalation")},
		{"under restricted, hardened", deployed("web", "ab", hardened).and(enforcing("restricted")), nil, nil},
		{"under restricted, with NFS", deployed("web", "ab", hardened, mounting(corev1.VolumeSource{NFS: &corev1.NFSVolumeSource{}})).and(enforcing("restricted")), nil, finds(blocked + "nfs")},
		{"under baseline", web.and(enforcing("baseline")), nil, nil},
		{"under the latest baseline", deployed("web", "ab", probesAHost).and(enforcing("baseline")), nil, finds(blocked + "probe")},
		{"under an older baseline", deployed("web", "ab", probesAHost).and(enforcing("baseline", "v1.33")), nil, nil},
		{"under an older server's baseline", deployed("web", "ab", probesAHost).and(enforcing("baseline")), given(func(f *Facts) { f.APIs.Server = "v1.33.1" }), nil},
		{"in a capture with no security contexts", web.and(enforcing("restricted")), given(func(f *Facts) { f.Cluster.NoBlueprints = true }), nil},
		{"hardened by a webhook", stateful("old", plain, hardened).and(enforcing("restricted")), nil, nil},
		{"no longer hardened", stateful("new", plain, hardened).and(enforcing("restricted")), nil, finds("Block StatefulSet db")},
		{"perhaps hardened by a webhook", stateful("new", plain, hardened).and(enforcing("restricted"), mutating), nil, finds("Unknown|mutating webhook")},

		{"within a quota", web.and(quotaOf("pods", "3", "4")), nil, nil},
		{"at a quota", web.and(quotaOf("pods", "3", "3")), nil, finds("Warn|is full")},
		{"past a quota", web.and(quotaOf("count/pods", "3", "2")), nil, finds(blocked + `3 of 2 count/pods|{"count/pods":"4"}`)},
		{"past a quota on CPU", sized.and(quotaOf("requests.cpu", "1", "750m")), nil, finds(blocked + `"1500m"`)},
		{"past a quota on something else", sized.and(quotaOf("services", "3", "2")), nil, nil},
		{"past a quota of another scope", sized.and(quotaOf("pods", "3", "2", corev1.ResourceQuotaScopeBestEffort)), nil, nil},
		{"past a quota of its scope", sized.and(quotaOf("pods", "3", "2", corev1.ResourceQuotaScopeNotBestEffort, corev1.ResourceQuotaScopeNotTerminating)), nil, finds(blocked)},
		{"without a limit that a quota counts", sized.and(quotaOf("limits.memory", "0", "9Gi")), nil, finds(blocked + "set limits.memory")},
		{"with a default for that limit", sized.and(quotaOf("limits.memory", "0", "9Gi"), defaults), nil, nil},
		{"with defaults omitted", sized.and(quotaOf("limits.memory", "0", "9Gi")), given(omitted(cluster.LimitRanges)), nil},

		{"within a LimitRange", sized.and(ranged(corev1.LimitRangeItem{Type: corev1.LimitTypeContainer, Min: cpu("500m"), Max: cpu("500m")})), nil, nil},
		{"above its maximum", sized.and(ranged(corev1.LimitRangeItem{Type: corev1.LimitTypeContainer, Max: cpu("250m")})), nil, finds(blocked + "500m cpu|at most 250m")},
		{"below its minimum for a pod", sized.and(ranged(corev1.LimitRangeItem{Type: corev1.LimitTypePod, Min: cpu("1")})), nil, finds(blocked + "at least 1")},
		{"above its default limit", sized.and(ranged(corev1.LimitRangeItem{Type: corev1.LimitTypeContainer, Default: cpu("100m")})), nil, finds(blocked + "the limit 100m")},
	}
}

func TestReplacements(t *testing.T) { runClusterCases(t, "replacement", replacementCases()) }

func TestADumpWithoutTheRelatedKindsKeepsItsVerdictAndSaysSo(t *testing.T) {
	f := clusterCase{scene: deployed("web", "abc").and(pdbOver("web", "max 1"))}.build(t)
	if lines := LeftOut(f); len(lines) > 0 {
		t.Errorf("nothing is left out, yet: %q", lines)
	}
	f.Source = "dump.json"
	omitted(cluster.Quotas, cluster.ServiceAccounts)(f)
	unread(cluster.Namespaces)(f)
	report, lines := Run(f), LeftOut(f)
	if report.Verdict != v1alpha1.VerdictPass || len(lines) != 1 || !strings.Contains(lines[0], "serviceaccounts, resourcequotas and namespaces") {
		t.Errorf("got %+v and %q", report, lines)
	}
}

func TestOurOwnControllerGetsNoAdviceButMustBeReplaceable(t *testing.T) {
	ours := func(changes ...func(*corev1.Pod)) []Finding {
		pod := clustertest.Pod("nodemolt-controller", "0", "a", append(changes, func(p *corev1.Pod) {
			p.Namespace, p.Spec.Tolerations = v1alpha1.SystemNamespace, []corev1.Toleration{{Key: corev1.TaintNodeUnschedulable, Operator: corev1.TolerationOpExists}}
		})...)
		return Run(clusterCase{scene: scene{pod}}.build(t)).Findings
	}
	if findings := ours(); len(findings) > 0 {
		t.Errorf("got %+v", findings)
	}
	if findings := ours(func(p *corev1.Pod) { p.Spec.ServiceAccountName = "gone" }); !slices.ContainsFunc(findings, Blocks) {
		t.Errorf("with no account: %+v", findings)
	}
}
