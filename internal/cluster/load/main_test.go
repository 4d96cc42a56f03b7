package load_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	resourcev1beta1 "k8s.io/api/resource/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cli"
	"github.com/nodemolt/nodemolt/internal/cluster/clustertest"
	"github.com/nodemolt/nodemolt/internal/preflight"
	"github.com/nodemolt/nodemolt/internal/sandbox/controlplane"
)

const (
	// password is planted wherever people leave secrets.
	password = "hunter2-hunter2"
	// webPods is more than a page holds.
	webPods = 510

	oldBudget  = "apiVersion: policy/v1beta1\nkind: PodDisruptionBudget\nmetadata: {name: old, namespace: shop}\n"
	oldCronJob = "apiVersion: batch/v1beta1\nkind: CronJob\nmetadata: {name: hook}\n"
)

// live is the one control plane of these tests. It starts at its first use.
var live struct {
	once     sync.Once
	err      error
	plane    *controlplane.ControlPlane
	client   client.Client
	dir      string
	auditLog string
}

func TestMain(m *testing.M) {
	ctrllog.SetLogger(logr.Discard())
	status := m.Run()
	if live.plane != nil {
		live.plane.Stop()
	}
	if live.dir != "" {
		_ = os.RemoveAll(live.dir)
	}
	os.Exit(status)
}

func controlPlane(t *testing.T) *controlplane.ControlPlane {
	t.Helper()
	live.once.Do(func() { live.err = startCluster(context.Background()) })
	must(t, live.err)
	return live.plane
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startCluster(ctx context.Context) (err error) {
	if live.dir, err = os.MkdirTemp("", "nodemolt-collect"); err != nil {
		return err
	}
	live.auditLog = filepath.Join(live.dir, "audit.log")
	live.plane, err = controlplane.Start(ctx, controlplane.Options{
		NoScheduler: true, NoControllerManager: true, AuditLog: live.auditLog,
		APIServerFlags: []string{"--runtime-config=resource.k8s.io/v1beta1=true"},
	})
	if err != nil {
		return err
	}
	scheme, builder := runtime.NewScheme(), runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, v1alpha1.AddToScheme)
	if err := builder.AddToScheme(scheme); err != nil {
		return err
	}
	config := live.plane.Config()
	config.WarningHandler = rest.NoWarnings{}
	if live.client, err = client.New(config, client.Options{Scheme: scheme, FieldOwner: "old-operator"}); err != nil {
		return err
	}
	if err := live.client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop"}}); err != nil {
		return err
	}
	var creating errgroup.Group
	creating.SetLimit(8)
	for _, o := range clusterObjects() {
		creating.Go(func() error { return createWithStatus(ctx, o) })
	}
	if err := creating.Wait(); err != nil {
		return err
	}
	// This sets the API server's metric.
	return live.client.List(ctx, &corev1.ComponentStatusList{})
}

func createWithStatus(ctx context.Context, o client.Object) error {
	created := o.DeepCopyObject().(client.Object)
	created.SetUID("")
	if err := live.client.Create(ctx, created); err != nil {
		return err
	}
	if kind := o.GetObjectKind().GroupVersionKind().Kind; kind != "Pod" && kind != "PodDisruptionBudget" {
		return nil
	}
	o.SetUID(created.GetUID())
	o.SetResourceVersion(created.GetResourceVersion())
	return live.client.Status().Update(ctx, o)
}

func clusterObjects() []client.Object {
	leaky := func(p *corev1.Pod) {
		p.Annotations = map[string]string{"example.com/token": password}
		p.Spec.Containers[0].Args, p.Spec.Containers[0].Env = []string{password}, []corev1.EnvVar{{Name: "PASSWORD", Value: password}}
	}
	cart, selector := clustertest.Pod("cart", "0", "a", leaky), map[string]string{"app": "cart"}
	applied := `{"apiVersion":"extensions/v1beta1","kind":"Deployment","metadata":{"name":"cart"},"spec":"` + password + `"}`
	objects := []client.Object{
		clustertest.Node("a"), clustertest.Node("b"), clustertest.Node("c", func(n *corev1.Node) { n.Labels[clustertest.PoolLabel] = "system" }),
		cart, clustertest.PDB("cart", 1, "0"),
		&appsv1.Deployment{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "cart", Annotations: map[string]string{corev1.LastAppliedConfigAnnotation: applied}},
			Spec: appsv1.DeploymentSpec{
				Selector: &metav1.LabelSelector{MatchLabels: selector},
				Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: selector}, Spec: cart.Spec},
			},
		},
		&resourcev1beta1.DeviceClass{ObjectMeta: metav1.ObjectMeta{Name: "gpu", Labels: selector}},
		helmSecret("web", 9, "deployed", helmRecord(oldBudget)),
		helmSecret("web", 10, "deployed", helmRecord("---\n# empty\n---\napiVersion: v1\nkind: Secret\nmetadata: {name: "+password+"}\n", oldCronJob)),
		helmSecret("web", 11, "failed", helmRecord(oldBudget)),
		&corev1.ConfigMap{ObjectMeta: helmSecret("db", 1, "deployed", nil).ObjectMeta, Data: map[string]string{"release": string(helmRecord(oldBudget))}},
		&corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "cluster-autoscaler-status"},
			Data:       map[string]string{"status": "nodeGroups:\n- name: aks-workers-123-vmss\n  health: {status: Healthy, cloudProviderTarget: 2, maxSize: 5}\n"},
		},
	}
	for i := range webPods {
		objects = append(objects, clustertest.Pod("web", strconv.Itoa(i), "c"))
	}
	return objects
}

// helmRecord encodes a release as Helm does.
func helmRecord(manifest string, hooks ...string) []byte {
	release := map[string]any{"manifest": manifest, "config": map[string]string{"password": password}}
	var list []map[string]string
	for _, hook := range hooks {
		list = append(list, map[string]string{"manifest": hook})
	}
	release["hooks"] = list
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	_ = json.NewEncoder(w).Encode(release)
	_ = w.Close()
	return base64.StdEncoding.AppendEncode(nil, zipped.Bytes())
}

func helmSecret(release string, revision int, status string, record []byte) *corev1.Secret {
	return &corev1.Secret{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}, Type: "helm.sh/release.v1", Data: map[string][]byte{"release": record},
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "shop", Name: fmt.Sprintf("sh.helm.release.v1.%s.v%d", release, revision),
			Labels: map[string]string{"owner": "helm", "name": release, "version": strconv.Itoa(revision), "status": status},
		},
	}
}

// account returns the connection and the kubeconfig of a new service account with these rights.
func account(t *testing.T, name string, rules ...rbacv1.PolicyRule) (*rest.Config, string) {
	t.Helper()
	plane, meta := controlPlane(t), metav1.ObjectMeta{Name: name}
	for _, o := range []client.Object{
		&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}},
		&rbacv1.ClusterRole{ObjectMeta: meta, Rules: rules},
		&rbacv1.ClusterRoleBinding{
			ObjectMeta: meta, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: name},
			Subjects: []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: "shop", Name: name}},
		},
	} {
		must(t, live.client.Create(t.Context(), o))
		t.Cleanup(func() { _ = live.client.Delete(context.Background(), o) })
	}
	config, err := plane.ServiceAccountConfig(t.Context(), "shop", name, "")
	must(t, err)
	path := filepath.Join(t.TempDir(), "kubeconfig")
	must(t, controlplane.WriteKubeconfig(config, path))
	eventually(t, "the role to take effect", func() bool {
		c, err := client.New(config, client.Options{})
		return err == nil && c.List(t.Context(), &corev1.NodeList{}) == nil
	})
	return config, path
}

func nodemolt(t *testing.T, kubeconfig string, args ...string) (stdout, stderr string, status int) {
	var out, errs strings.Builder
	status = cli.Run(t.Context(), append([]string{"nodemolt", "--kubeconfig", kubeconfig}, args...), cli.Process{Out: &out, Err: &errs})
	return out.String(), errs.String(), status
}

// usesOf gives each use as "Evidence apiVersion name by".
func usesOf(facts preflight.APIFacts) []string {
	var uses []string
	for _, u := range facts.Uses {
		uses = append(uses, strings.TrimSpace(fmt.Sprintf("%s %s %s %s", u.Evidence, u.Object.APIVersion, u.Object.Name, u.By)))
	}
	return uses
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
