package pdb_test

import (
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/cluster/clustertest"
	"github.com/nodemolt/nodemolt/internal/rollout/pdb"
)

type objects = []runtime.Object

func set(text string) labels.Set {
	parsed, err := labels.ConvertSelectorToLabelsMap(text)
	if err != nil {
		panic(err)
	}
	return parsed
}

// pod is named db-id, and is owned by a custom resource.
func pod(id, node, podLabels string, changes ...func(*corev1.Pod)) *corev1.Pod {
	return clustertest.Pod("db", id, node, append([]func(*corev1.Pod){clustertest.OwnedBy("Cluster"), func(p *corev1.Pod) { p.Labels = set(podLabels) }}, changes...)...)
}

func down(p *corev1.Pod) { p.Status.Conditions[0].Status = corev1.ConditionFalse }

// atLeast has no status, so it is recounted.
func atLeast(name, selector string, pods int32) *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: clustertest.Namespace, Name: name},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{MatchLabels: set(selector)}, MinAvailable: new(intstr.FromInt32(pods))},
	}
}

func webhook(name string, changes ...func(*admissionv1.ValidatingWebhook)) runtime.Object {
	hook := admissionv1.ValidatingWebhook{
		Name: name, FailurePolicy: new(admissionv1.Ignore),
		ClientConfig: admissionv1.WebhookClientConfig{Service: &admissionv1.ServiceReference{Namespace: clustertest.Namespace, Name: "hook"}},
		Rules: []admissionv1.RuleWithOperations{{
			Operations: []admissionv1.OperationType{admissionv1.Create}, Rule: admissionv1.Rule{APIGroups: []string{""}, Resources: []string{"pods/eviction"}},
		}},
	}
	for _, change := range changes {
		change(&hook)
	}
	return &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "hooks"}, Webhooks: []admissionv1.ValidatingWebhook{hook}}
}

func TestReleases(t *testing.T) {
	const (
		kafka, cleanerHook = "strimzi.io/kind=Kafka,strimzi.io/name=bus-kafka", "strimzi-drain-cleaner.strimzi.io"
		vm, virtHook       = "kubevirt.io=virt-launcher", "virt-launcher-eviction-interceptor.kubevirt.io"
		primary, replica   = "cnpg.io/cluster=pg,cnpg.io/instanceRole=primary", "cnpg.io/cluster=pg,cnpg.io/instanceRole=replica"
		spilo              = "application=spilo,cluster-name=pg,spilo-role="
		manager, osd       = "longhorn.io/component=instance-manager", "app=rook-ceph-osd"
		es                 = "elasticsearch.k8s.elastic.co/cluster-name=logs"
		esMaster           = es + ",elasticsearch.k8s.elastic.co/node-master=true"
	)
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: clustertest.Namespace, Name: "hook"}, Spec: corev1.ServiceSpec{Selector: set("app=hook")}}
	backend, cordoned := pod("hook", "b", "app=hook"), clustertest.Node("b", clustertest.Cordoned)
	broker := objects{pod("0", "a", kafka), atLeast("bus", kafka, 1)}
	cleaner := objects{webhook(cleanerHook), service, backend}
	virt := objects{pod("0", "a", vm), webhook(virtHook), service, backend}
	postgres := objects{pod("0", "a", primary), atLeast("pg-primary", primary, 1)}
	patroni := objects{pod("0", "a", spilo+"master"), atLeast("postgres-pg-pdb", spilo+"master", 1)}
	storage := objects{pod("0", "a", manager+",longhorn.io/node=a"), atLeast("im", "longhorn.io/node=a", 1)}
	claiming := func(p *corev1.Pod) {
		p.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}}
	}
	localDisk := objects{
		&corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: clustertest.Namespace, Name: "data"}, Spec: corev1.PersistentVolumeClaimSpec{VolumeName: "disk"}},
		&corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "disk"}, Spec: corev1.PersistentVolumeSpec{PersistentVolumeSource: corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{}}}},
	}
	deployment := objects{clustertest.Pod("db", "0", "a"), atLeast("db", "app=db", 1)}
	scaler := func(changes ...func(*corev1.Pod)) runtime.Object {
		return pod("scaler", "b", "app.kubernetes.io/name=eviction-autoscaler", append(changes, func(p *corev1.Pod) { p.Namespace = "kube-system" })...)
	}
	with := func(base objects, more ...runtime.Object) objects { return slices.Concat(base, more) }

	for _, c := range []struct {
		name     string
		objects  objects
		gap      cluster.Kind
		want     pdb.Verdict
		evidence string
	}{
		{"Strimzi", with(broker, cleaner...), "", pdb.ExpectedToRelease, "1 ready backend"},
		{"Strimzi under an ordinary budget", with(cleaner, broker[0], atLeast("bus", kafka, 0)), "", pdb.ExpectedToRelease, "1 ready backend"},
		{"Strimzi with no webhook", broker, "", pdb.BlockedForGood, "no webhook"},
		{"Strimzi with no webhook and an ordinary budget", objects{broker[0], atLeast("bus", kafka, 0)}, "", pdb.Evictable, ""},
		{"Strimzi with a broker down", objects{broker[0], pod("1", "b", kafka, down), broker[1]}, "", pdb.WaitingOnHealth, ""},
		{"Strimzi with no Service", with(broker, cleaner[0]), "", pdb.BlockedForGood, "does not exist"},
		{"Strimzi with no backend", with(broker, cleaner[0], service, pod("hook", "b", "app=hook", down)), "", pdb.WaitingOnHealth, "no ready backend"},
		{"Strimzi with its operator down", with(with(broker, cleaner...), pod("op", "b", "strimzi.io/kind=cluster-operator", down)), "", pdb.WaitingOnHealth, "db-op is not Ready"},
		{"Strimzi called by URL", with(broker, webhook(cleanerHook, func(w *admissionv1.ValidatingWebhook) { w.ClientConfig.Service = nil })), "", pdb.ExpectedToRelease, "is registered"},
		{"Strimzi with a webhook on pods alone", with(broker, service, backend, webhook(cleanerHook, func(w *admissionv1.ValidatingWebhook) { w.Rules[0].Resources = []string{"*"} })), "", pdb.BlockedForGood, "no webhook"},
		{"Strimzi with a webhook for other namespaces", with(broker, service, backend, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: clustertest.Namespace}},
			webhook(cleanerHook, func(w *admissionv1.ValidatingWebhook) { w.NamespaceSelector = clustertest.Selector("bus") })), "", pdb.BlockedForGood, "no webhook"},
		{"Strimzi with webhooks unread", broker, cluster.ValidatingWebhooks, pdb.Undecided, ""},
		{"Strimzi with Services unread", with(broker, cleaner[0]), cluster.Services, pdb.Undecided, ""},
		{"Kafka's exporter", with(cleaner, pod("0", "a", "strimzi.io/kind=Kafka,strimzi.io/name=bus-kafka-exporter"), atLeast("x", "strimzi.io/kind=Kafka", 1)), "", pdb.BlockedForGood, ""},

		{"KubeVirt with no budget", virt, "", pdb.ExpectedToRelease, "another node"},
		{"KubeVirt with nowhere to go", with(virt, cordoned), "", pdb.WaitingOnHealth, "no schedulable node"},
		{"KubeVirt on a local disk", with(with(virt, localDisk...), pod("0", "a", vm, claiming)), "", pdb.BlockedForGood, "cannot migrate"},
		{"KubeVirt with no webhook", virt[:1], "", pdb.Evictable, ""},

		{"CloudNativePG", with(postgres, pod("1", "b", replica)), "", pdb.ExpectedToRelease, "db-1, which is Ready on the schedulable node b"},
		{"CloudNativePG with a pooler and one instance", with(postgres, pod("1", "b", "cnpg.io/cluster=pg,cnpg.io/podRole=pooler")), "", pdb.BlockedForGood, "one instance"},
		{"CloudNativePG with its replica down", with(postgres, pod("1", "b", replica, down)), "", pdb.WaitingOnHealth, "no replica"},
		{"CloudNativePG with its replica alongside", with(postgres, pod("1", "a", replica)), "", pdb.WaitingOnHealth, "no replica"},
		{"CloudNativePG with its replica cordoned", with(postgres, pod("1", "b", replica), cordoned), "", pdb.WaitingOnHealth, "no replica"},
		{"CloudNativePG under a user's budget", objects{postgres[0], pod("1", "b", replica), atLeast("mine", "cnpg.io/cluster=pg", 2)}, "", pdb.BlockedForGood, ""},

		{"Zalando", with(patroni, pod("1", "b", spilo+"replica")), "", pdb.ExpectedToRelease, "switch over to db-1"},
		{"Zalando alone", patroni, "", pdb.ExpectedToRelease, "downtime"},
		{"Zalando with its replica down", with(patroni, pod("1", "b", spilo+"replica", down)), "", pdb.WaitingOnHealth, "no replica"},
		{"Zalando in a major upgrade", with(patroni, atLeast("postgres-pg-critical-op-pdb", "cluster-name=pg", 1)), "", pdb.SeveralPDBs, ""},

		{"Longhorn", with(storage, pod("1", "b", manager), pod("user", "a", "app=user", claiming)), "", pdb.ExpectedToRelease, "node b too"},
		{"Longhorn with the last replica", with(storage, pod("user", "a", "app=user", claiming)), "", pdb.WaitingOnHealth, "last healthy"},
		{"Longhorn with its managers down", with(storage, pod("m", "b", "app=longhorn-manager", down)), "", pdb.WaitingOnHealth, "db-m is not Ready"},

		{"Rook at rest", objects{pod("0", "a", osd), pod("1", "b", osd), atLeast("rook-ceph-osd", osd, 1)}, "", pdb.Evictable, ""},
		{"Rook after the node's first OSD", objects{pod("0", "a", osd), pod("1", "a", osd, down), atLeast("rook-ceph-osd", osd, 1)}, "", pdb.ExpectedToRelease, "share its node"},
		{"Rook with another node's OSD down", objects{pod("0", "a", osd), pod("1", "b", osd, down), atLeast("rook-ceph-osd", osd, 1)}, "", pdb.WaitingOnHealth, ""},
		{"Rook degraded", objects{pod("0", "a", osd), atLeast("rook-ceph-osd-host-a", osd, 1)}, "", pdb.WaitingOnHealth, "degraded"},

		{"ECK on yellow", objects{pod("0", "a", esMaster), pod("1", "b", esMaster), atLeast("logs-es-default", es, 2)}, "", pdb.WaitingOnHealth, "green"},
		{"ECK with one master", objects{pod("0", "a", esMaster), pod("1", "b", es), atLeast("logs-es-default", es, 2)}, "", pdb.BlockedForGood, "one master"},

		{"eviction autoscaler", with(deployment, scaler()), "", pdb.ExpectedToRelease, "adds replicas"},
		{"eviction autoscaler down", with(deployment, scaler(down)), "", pdb.WaitingOnHealth, "none of its pods"},
		{"eviction autoscaler with no other node", with(deployment, scaler(), cordoned), "", pdb.WaitingOnHealth, "no other"},
		{"eviction autoscaler and maxUnavailable 0", objects{deployment[0], clustertest.PDB("db", 1, "0"), scaler()}, "", pdb.BlockedForGood, ""},
		{"no operator", deployment, "", pdb.BlockedForGood, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := clustertest.Snapshot(with(objects{clustertest.Node("a"), clustertest.Node("b")}, c.objects...)...)
			if c.gap != "" {
				s.Gaps[c.gap] = cluster.Gap{Reason: "forbidden"}
			}
			p := s.Pods[cluster.Key{Namespace: clustertest.Namespace, Name: "db-0"}]
			got, release := pdb.NewJudge(s).Verdict(p)
			if got != c.want || !strings.Contains(release.Evidence, c.evidence) || c.evidence == "" && release.Evidence != "" || release.Lacks != c.gap {
				t.Errorf("got %s with %+v, want %s with evidence %q", got, release, c.want, c.evidence)
			}
			if want := c.want == pdb.ExpectedToRelease || c.want == pdb.Undecided; pdb.ExpectedRelease(s, p) != want {
				t.Errorf("ExpectedRelease is not %v", want)
			}
		})
	}
}
