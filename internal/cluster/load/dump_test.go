package load_test

import (
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/cluster/clustertest"
	"github.com/nodemolt/nodemolt/internal/cluster/load"
	"github.com/nodemolt/nodemolt/internal/preflight"
	"github.com/nodemolt/nodemolt/internal/provider"
)

// stream gives each object a line of its own. A string is taken as it is.
func stream(objects ...any) string {
	var text strings.Builder
	for _, o := range objects {
		if line, ok := o.(string); ok {
			text.WriteString(line + "\n")
		} else {
			_ = json.NewEncoder(&text).Encode(o)
		}
	}
	return text.String()
}

func dumpOf(t *testing.T, objects ...any) *load.Result {
	t.Helper()
	result, err := load.Dump("-", strings.NewReader(stream(objects...)), load.Options{ScanAPIs: true})
	must(t, err)
	return result
}

func TestWhatAnAbsentKindMeans(t *testing.T) {
	node, pod := clustertest.Node("a"), clustertest.Pod("web", "0", "a")
	claiming := clustertest.Pod("db", "0", "a", func(p *corev1.Pod) {
		p.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}}
	})
	for name, c := range map[string]struct {
		objects []any
		kind    cluster.Kind
		gap     string
	}{
		"no budget in a List":       {[]any{node, pod}, cluster.PDBs, "the dump has no PodDisruptionBudget"},
		"an empty typed list":       {[]any{node, pod, `{"apiVersion":"policy/v1","kind":"PodDisruptionBudgetList","items":[]}`}, cluster.PDBs, ""},
		"other letter case":         {[]any{`{"apiVersion":"V1","kind":"node","metadata":{"name":"a"}}`}, cluster.Nodes, ""},
		"no pod has a claim":        {[]any{node, pod}, cluster.Claims, ""},
		"a pod has a claim":         {[]any{node, claiming}, cluster.Claims, "the dump has no"},
		"no pods to tell by":        {[]any{node}, cluster.Claims, "the dump has no"},
		"no pod of a StatefulSet":   {[]any{node, pod}, cluster.StatefulSets, ""},
		"a pod of a Deployment":     {[]any{node, pod}, cluster.Deployments, "the dump has no"},
		"no sign of nodemolt":       {[]any{node, pod}, cluster.States, ""},
		"another group's Service":   {[]any{`{"apiVersion":"serving.knative.dev/v1","kind":"Service","metadata":{"name":"a"}}`}, cluster.Services, "the dump has no"},
		"an old version":            {[]any{node, `{"apiVersion":"policy/v1beta1","kind":"PodDisruptionBudget","metadata":{"name":"a"}}`}, cluster.PDBs, "stdin:2"},
		"a field of the wrong type": {[]any{pod, `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"a"},"spec":{"priority":"high"}}`}, cluster.Pods, "stdin:2"},
		"which spares other kinds":  {[]any{node, `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"a"},"spec":7}`}, cluster.Nodes, ""},
		"a huge quantity":           {[]any{`{"apiVersion":"v1","kind":"Node","metadata":{"name":"a"},"status":{"capacity":{"cpu":"1e999999999"}}}`}, cluster.Nodes, "limit of 64 digits"},
		"no quota":                  {[]any{node, pod}, cluster.Quotas, ""},
		"a part that is no JSON":    {[]any{node, pod, `{"apiVersion":"v1","kind":`}, cluster.Pods, "stdin:3"},
	} {
		gap, found := dumpOf(t, c.objects...).Cluster.Gaps[c.kind]
		if found != (c.gap != "") || !strings.Contains(gap.Reason+gap.Source, c.gap) {
			t.Errorf("%s: got %+v, want %q", name, gap, c.gap)
		}
	}
}

func TestAPlainDumpIsJudgedAtItsOwnTimeAndCannotClearAzure(t *testing.T) {
	got := dumpOf(t, clustertest.Node("a", func(n *corev1.Node) {
		n.Status.Conditions[0].LastHeartbeatTime = metav1.NewTime(clustertest.Now())
		n.Spec.ProviderID = "azure:///subscriptions/s/resourceGroups/g/providers/Microsoft.Compute/virtualMachineScaleSets/v/virtualMachines/0"
	}))
	if !got.Time.Equal(clustertest.Now()) || got.Cloud == nil || len(got.Cloud.Gaps) != 1 || len(got.APIs.Gaps) != 1 {
		t.Errorf("time %v, cloud %+v, gaps %v", got.Time, got.Cloud, got.APIs.Gaps)
	}
}

func TestEachFormOfAutoscalerInADumpIsRead(t *testing.T) {
	for _, object := range []string{
		`{"apiVersion":"keda.sh/v1alpha1","kind":"ScaledObject","metadata":{"namespace":"shop","name":"a"},"spec":{"scaleTargetRef":{"name":"web"},"maxReplicaCount":7}}`,
		`{"apiVersion":"autoscaling/v1","kind":"HorizontalPodAutoscaler","metadata":{"namespace":"shop","name":"a"},"spec":{"scaleTargetRef":{"kind":"Deployment","name":"web"},"maxReplicas":7}}`,
	} {
		scalers := slices.Collect(maps.Values(dumpOf(t, object).Cluster.Scalers))
		if len(scalers) != 1 || scalers[0].Target.String() != "Deployment shop/web" || scalers[0].Max != 7 || (scalers[0].Owner.Name == "a") != strings.Contains(object, "keda") {
			t.Errorf("%s gave %+v", object, scalers)
		}
	}
}

func TestEvidenceInMetadata(t *testing.T) {
	object := func(kind, name, metadata string) string {
		return `{"apiVersion":"apps/v1","kind":"` + kind + `","metadata":{"name":"` + name + `",` + metadata + `}}`
	}
	applied := `"annotations":{"kubectl.kubernetes.io/last-applied-configuration":` +
		`"{\"apiVersion\":\"apps/v1beta2\",\"kind\":\"DaemonSet\",\"metadata\":{\"name\":\"proxy\"}}"}`
	written := func(manager string) string {
		return `"managedFields":[{"manager":"` + manager + `","apiVersion":"apps/v1beta2","time":"2020-01-02T03:04:05Z"}]`
	}
	got := dumpOf(t,
		object("DaemonSet", "proxy", applied+`,"labels":{"eks.amazonaws.com/component":"kube-proxy"},`+written("kubectl-client-side-apply")),
		object("ControllerRevision", "proxy", applied), object("DaemonSet", "copy", applied),
		object("Deployment", "ours", written("old-operator")), object("Deployment", "theirs", written("kube-controller-manager")),
	).APIs
	if diff := cmp.Diff([]string{"LastApplied apps/v1beta2 proxy", "ManagedFields apps/v1beta2 ours old-operator"}, usesOf(got)); diff != "" {
		t.Fatal(diff)
	}
	if !got.Uses[0].Platform || got.Uses[1].Platform || got.Uses[1].Time.Year() != 2020 || got.Uses[1].Source != "stdin:4" {
		t.Errorf("%+v", got.Uses)
	}
}

func TestOneBadHelmReleaseDoesNotEndTheScan(t *testing.T) {
	got := dumpOf(t,
		helmSecret("big", 1, "deployed", helmRecord(strings.Repeat(" ", load.MaxHelmRecordBytes))),
		helmSecret("broken", 1, "deployed", helmRecord("a: *"+password+"\n---\n"+oldBudget)),
		helmSecret("damaged", 1, "deployed", []byte("H4sIAAAA")),
		helmSecret("failed", 1, "failed", helmRecord(oldBudget)),
		helmSecret("fine", 1, "superseded", helmRecord(oldBudget)), helmSecret("fine", 2, "deployed", helmRecord(oldCronJob)),
		helmSecret("gone", 1, "superseded", helmRecord(oldBudget)), helmSecret("gone", 2, "uninstalled", helmRecord(oldBudget)),
	).APIs
	if diff := cmp.Diff([]string{"HelmRelease batch/v1beta1 hook shop/fine", "HelmRelease policy/v1beta1 old shop/broken"}, usesOf(got)); diff != "" {
		t.Error(diff)
	}
	want := []string{"kubectl's output", "shop/big unzips to more than the limit of 32 MiB", "shop/broken has a manifest", "shop/damaged is damaged", "shop/failed is failed"}
	if len(got.Gaps) != len(want) {
		t.Fatalf("%+v", got.Gaps)
	}
	for i, gap := range got.Gaps {
		if !strings.Contains(gap.Reason, want[i]) || strings.Contains(gap.Reason, password) {
			t.Errorf("got %q, want %q", gap.Reason, want[i])
		}
	}
}

// storedCapture was written by an earlier build, and must stay readable as it is.
func storedCapture(t testing.TB) string {
	data, err := os.ReadFile("testdata/capture-format-1.json")
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

func TestAStoredCaptureStillReadsInAnyEncoding(t *testing.T) {
	text, powerShell := storedCapture(t), []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(strings.ReplaceAll(text, "\n", "\r\n"))) {
		powerShell = append(powerShell, byte(unit), byte(unit>>8))
	}
	for _, input := range []string{text, "\ufeff" + text, string(powerShell)} {
		got, err := load.Dump("-", strings.NewReader(input), load.Options{ScanAPIs: true})
		must(t, err)
		cart := got.Cluster.Pods[cluster.Key{Namespace: "shop", Name: "cart-0"}]
		if cart == nil || cart.Node != "a" || !cart.Ready || len(cart.PDBs()) != 1 || !slices.Equal(got.Cluster.Pools(), []string{"system", "workers"}) {
			t.Errorf("cart is %+v, the pools are %v", cart, got.Cluster.Pools())
		}
		if len(got.Cluster.Gaps) > 0 || got.APIs.Server != "v1.34.3" || got.Time.Year() != 2026 || got.Autoscaler.Headroom["workers"] != 3 {
			t.Errorf("%+v, gaps %v", got, got.Cluster.Gaps)
		}
		if !got.Cluster.NoBlueprints || len(got.Cluster.Omitted) != len(cluster.RelatedKinds()) {
			t.Errorf("it is taken to hold what it never saved: only %v are omitted", got.Cluster.Omitted)
		}
		if uses := usesOf(got.APIs); !slices.Contains(uses, "HelmRelease policy/v1beta1 old shop/db") {
			t.Errorf("uses %q", uses)
		}
	}
}

func TestACaptureThatCannotBeTrusted(t *testing.T) {
	text := storedCapture(t)
	for want, input := range map[string]string{
		"in format 2, and this nodemolt reads up to format 1": strings.Replace(text, `"format":1,`, `"format":2,"cloud":7,`, 1),
		"the capture is damaged":                              strings.Replace(text, `"format":1,`, `"format":1,"cloud":7,`, 1),
		"a second capture":                                    text + text,
	} {
		if _, err := load.Dump("-", strings.NewReader(input), load.Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	for cut := 1; cut < len(text)-2; cut += 97 {
		if got, err := load.Dump("-", strings.NewReader(text[:cut]), load.Options{}); err == nil && len(got.Cluster.Gaps) < len(cluster.Kinds()) {
			t.Fatalf("cut at byte %d, it has only the gaps %v", cut, got.Cluster.Gaps)
		}
	}
	older := dumpOf(t, strings.Replace(text, `"VolumeAttachment",`, "", 1))
	if gaps := slices.Collect(maps.Keys(older.Cluster.Gaps)); !slices.Equal(gaps, []cluster.Kind{cluster.Attachments}) {
		t.Errorf("a capture from before a kind was saved has the gaps %v", gaps)
	}
}

func TestACaptureKeepsItsPoolLabelAndCloud(t *testing.T) {
	capture, err := load.NewCapture(t.Context(), controlPlane(t).Config(), corev1.LabelHostname)
	must(t, err)
	capture.Cloud = &provider.Facts{Quotas: map[string]provider.Usage{"cores": {Used: 8, Limit: 10}}}
	var saved strings.Builder
	must(t, capture.SaveJSON(&saved))
	got := dumpOf(t, saved.String())
	if diff := cmp.Diff([]any{[]string{"a", "b", "c"}, capture.Cloud, capture.Time}, []any{got.Cluster.Pools(), got.Cloud, got.Time}); diff != "" {
		t.Error(diff)
	}
}

func FuzzDump(f *testing.F) {
	f.Add(storedCapture(f))
	f.Add(stream(clustertest.Node("a"), clustertest.Pod("web", "0", "a"), clustertest.PDB("web", 1, "1"), helmSecret("a", 1, "deployed", helmRecord(oldBudget))))
	f.Fuzz(func(t *testing.T, text string) {
		got, err := load.Dump("-", strings.NewReader(text), load.Options{ScanAPIs: true})
		if err != nil {
			return
		}
		facts, err := got.Facts(v1alpha1.NodeRolloutSpec{})
		must(t, err)
		if verdict := preflight.Run(facts).Verdict; len(got.Cluster.Gaps) == len(cluster.Kinds()) && verdict != v1alpha1.VerdictUnknown && verdict != v1alpha1.VerdictBlock {
			t.Errorf("nothing could be read, yet the verdict is %s", verdict)
		}
	})
}
