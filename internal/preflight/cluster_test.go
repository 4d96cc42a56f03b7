package preflight

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/cluster/clustertest"
	"github.com/nodemolt/nodemolt/internal/rollout/drain"
)

// scene is a cluster's objects. A later one replaces an earlier one of its name.
type scene []runtime.Object

func (s scene) and(more ...runtime.Object) scene { return slices.Concat(s, more) }

// clusterCase runs on the nodes a, b and c of the target pool, and z of another.
type clusterCase struct {
	name  string
	scene scene
	facts []func(*Facts)
	// want has a line for each of the check's findings: the start of "Severity Kind name [nodes]", and
	// then, after each "|", words of its message or fix.
	want []string
}

func (c clusterCase) build(t testing.TB) *Facts {
	nodes := scene{clustertest.Node("a"), clustertest.Node("b"), clustertest.Node("c"), clustertest.Node("z", inOtherPool)}
	f := &Facts{Now: clustertest.Now(), Cluster: clustertest.Snapshot(nodes.and(c.scene...)...)}
	f.APIs.Server = "v1.34.3"
	var err error
	if f.Targets, err = f.Cluster.Select(v1alpha1.Target{Pool: clustertest.Pool}); err != nil {
		t.Fatal(err)
	}
	for _, change := range c.facts {
		change(f)
	}
	if f.Rules, err = drain.NewRules(f.Spec.Drain); err != nil {
		t.Fatal(err)
	}
	return f
}

func runClusterCases(t *testing.T, check string, cases []clusterCase) {
	for _, c := range cases {
		t.Run(check+" "+c.name, func(t *testing.T) {
			got := slices.DeleteFunc(Run(c.build(t)).Findings, func(f Finding) bool { return f.Check != check })
			if len(got) != len(c.want) {
				t.Fatalf("got %+v, want %q", got, c.want)
			}
			for i, f := range got {
				parts := strings.Split(c.want[i], "|")
				head := fmt.Sprint(f.Severity, " ", f.Object.Kind, " ", f.Object.Name, " ", f.Nodes)
				if !strings.HasPrefix(head, parts[0]) || f.Fix == "" ||
					slices.ContainsFunc(parts[1:], func(words string) bool { return !strings.Contains(f.Message+"\n"+f.Fix, words) }) {
					t.Errorf("got %s: %s\n%s\nwant %s", head, f.Message, f.Fix, c.want[i])
				}
			}
		})
	}
}

func given(changes ...func(*Facts)) []func(*Facts) { return changes }
func finds(lines ...string) []string               { return lines }

func withAction(a v1alpha1.Action) func(*Facts) { return func(f *Facts) { f.Spec.Action = a } }

func unread(kinds ...cluster.Kind) func(*Facts) {
	return func(f *Facts) {
		for _, kind := range kinds {
			f.Cluster.Gaps[kind] = cluster.Gap{Reason: "the dump has no " + string(kind), Fix: "nodemolt capture"}
		}
	}
}

// underWay is a rollout that began an hour ago.
func underWay(f *Facts) {
	f.Started, f.Rollout = true, "ours"
	f.Cluster.Set(&v1alpha1.NodeRollout{ObjectMeta: metav1.ObjectMeta{Name: "ours"}, Status: v1alpha1.NodeRolloutStatus{StartTime: new(timeAgo(time.Hour))}})
}

func timeAgo(d time.Duration) metav1.Time { return metav1.NewTime(clustertest.Now().Add(-d)) }

func inOtherPool(n *corev1.Node) { n.Labels[clustertest.PoolLabel] = "other" }

func inFlight(n *corev1.Node) {
	clustertest.Cordoned(n)
	n.Annotations = map[string]string{v1alpha1.RolloutAnnotation: "ours"}
}

func inShop(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: clustertest.Namespace, Name: name}
}

// deployed is a Deployment with a well-made pod on each node that is named by a letter.
func deployed(name, nodes string, changes ...func(*corev1.Pod)) scene {
	replicas := new(int32(len(nodes)))
	set := &appsv1.ReplicaSet{ObjectMeta: inShop(name + "-1"), Spec: appsv1.ReplicaSetSpec{Replicas: replicas}}
	set.OwnerReferences = []metav1.OwnerReference{{Kind: "Deployment", Name: name, Controller: new(true)}}
	s := scene{&appsv1.Deployment{ObjectMeta: inShop(name), Spec: appsv1.DeploymentSpec{Replicas: replicas}}, set}
	for i, node := range nodes {
		s = append(s, clustertest.Pod(name, strconv.Itoa(i), string(node), append([]func(*corev1.Pod){wellMade}, changes...)...))
	}
	return s
}

func wellMade(p *corev1.Pod) {
	p.Spec.Containers[0].ReadinessProbe = &corev1.Probe{}
	p.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{MaxSkew: 1, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.ScheduleAnyway}}
}

func notReady(p *corev1.Pod)  { p.Status.Conditions[0].Status = corev1.ConditionFalse }
func ownerless(p *corev1.Pod) { p.OwnerReferences = nil }

func crashing(p *corev1.Pod) {
	notReady(p)
	p.Status.ContainerStatuses = []corev1.ContainerStatus{{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}}}
}

func aged(d time.Duration) func(*corev1.Pod) {
	return func(p *corev1.Pod) { p.CreationTimestamp = timeAgo(d) }
}

func dueAgo(d time.Duration) func(*corev1.Pod) {
	return func(p *corev1.Pod) { p.DeletionTimestamp = new(timeAgo(d)) }
}

func mounting(source corev1.VolumeSource) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		p.Spec.Volumes = append(p.Spec.Volumes, corev1.Volume{Name: "data", VolumeSource: source})
	}
}

// pdbOver has no status, as in a cluster with no controller manager. limit is "min 2" or "max 25%".
func pdbOver(app, limit string) *policyv1.PodDisruptionBudget {
	b := &policyv1.PodDisruptionBudget{ObjectMeta: inShop(app), Spec: policyv1.PodDisruptionBudgetSpec{Selector: clustertest.Selector(app)}}
	if kind, value, _ := strings.Cut(limit, " "); kind == "min" {
		b.Spec.MinAvailable = new(intstr.Parse(value))
	} else if kind == "max" {
		b.Spec.MaxUnavailable = new(intstr.Parse(value))
	}
	return b
}

func TestHealthyClusterPasses(t *testing.T) {
	healthy := deployed("web", "abc").and(clustertest.PDB("web", 3, "1"),
		clustertest.Pod("logs", "a", "a", clustertest.OwnedBy("DaemonSet"), mounting(corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})),
		clustertest.Pod("done", "0", "a", clustertest.OwnedBy("Job"), func(p *corev1.Pod) { p.Status.Phase = corev1.PodSucceeded }),
	).and(deployed("elsewhere", "z").and(pdbOver("elsewhere", "min 1"))...)
	for _, a := range []v1alpha1.Action{"", v1alpha1.ActionDrain, v1alpha1.ActionReplace} {
		if report := Run(clusterCase{scene: healthy, facts: given(withAction(a), func(f *Facts) { f.Rollout = "ours" })}.build(t)); report.Verdict != v1alpha1.VerdictPass || len(report.Findings) > 0 {
			t.Errorf("%q: got %+v", a, report)
		}
	}
}

func TestPlainDumpLeavesOnlyWebhooksUnknown(t *testing.T) {
	var absent []cluster.Kind
	for _, r := range cluster.Kinds() {
		related := slices.ContainsFunc(cluster.RelatedKinds(), func(other cluster.Resource) bool { return other.Kind == r.Kind })
		if !related && !slices.Contains([]cluster.Kind{cluster.Nodes, cluster.Pods, cluster.PDBs, cluster.Deployments, cluster.ReplicaSets}, r.Kind) {
			absent = append(absent, r.Kind)
		}
	}
	report := Run(clusterCase{scene: deployed("web", "abc").and(pdbOver("web", "max 1")), facts: given(unread(absent...), func(f *Facts) { f.Source = "dump.json" })}.build(t))
	if report.Verdict != v1alpha1.VerdictUnknown || slices.ContainsFunc(report.Findings, func(f Finding) bool { return f.Check != "admission-webhook" }) {
		t.Errorf("got %+v", report)
	}
}

// Losing a kind may turn a finding into Unknown. It may neither invent a Block nor hide one behind an all-clear.
func TestMissingKindsNeverMislead(t *testing.T) {
	for _, c := range slices.Concat(pdbCases(), roomCases(), localDataCases(), webhookCases(), replacementCases()) {
		whole := Run(c.build(t)).Verdict
		for _, r := range cluster.Kinds() {
			if r.Kind == cluster.Nodes {
				continue
			}
			part := c
			part.scene = slices.DeleteFunc(slices.Clone(c.scene), func(o runtime.Object) bool { return fmt.Sprintf("%T", o) == fmt.Sprintf("%T", r.New()) })
			part.facts = append(slices.Clone(c.facts), unread(r.Kind))
			report := Run(part.build(t))
			blocks, cleared := report.Verdict == v1alpha1.VerdictBlock, !slices.ContainsFunc(report.Findings, Blocks)
			if whole == v1alpha1.VerdictBlock && cleared || blocks && whole != v1alpha1.VerdictBlock && whole != v1alpha1.VerdictUnknown {
				t.Errorf("%s is %s, and without %s: %+v", c.name, whole, r.Kind, report)
			}
		}
	}
}

func BenchmarkChecks(b *testing.B) {
	for _, nodes := range []int{500, 5000} {
		for _, fill := range []float64{0.7, 0.99} {
			s := clustertest.Large(nodes, fill).Snapshot()
			for _, a := range []v1alpha1.Action{v1alpha1.ActionRestart, v1alpha1.ActionDrain} {
				f := &Facts{Now: clustertest.Now(), Cluster: s, Targets: s.AllNodes(), Spec: v1alpha1.NodeRolloutSpec{Action: a}}
				if a == v1alpha1.ActionDrain {
					f.Targets = f.Targets[:nodes/4]
				}
				b.Run(fmt.Sprintf("nodes=%d/fill=%v/%s", nodes, fill, a), func(b *testing.B) {
					b.ReportAllocs()
					findings := 0
					for b.Loop() {
						findings = len(Run(f).Findings)
					}
					b.ReportMetric(float64(len(s.Pods)), "pods")
					b.ReportMetric(float64(findings), "findings")
				})
			}
		}
	}
}
