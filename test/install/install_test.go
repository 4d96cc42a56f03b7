package install

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/deploy"
	"github.com/nodemolt/nodemolt/internal/sandbox"
	"github.com/nodemolt/nodemolt/internal/sandbox/sandboxtest"
)

func controllerDeployment(env *sandboxtest.Env) *appsv1.Deployment {
	d := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: v1alpha1.SystemNamespace, Name: deploy.ControllerDeployment}}
	env.Refresh(d)
	return d
}

func awaitReplicas(t *testing.T, env *sandboxtest.Env, want int32) {
	t.Helper()
	sandboxtest.Eventually(t, func() error {
		if status := controllerDeployment(env).Status; status.ReadyReplicas != want || status.Replicas != want {
			return fmt.Errorf("want %d ready replicas: %+v", want, status)
		}
		return nil
	})
}

// TestInstall begins on one node that is cordoned and still has its start-up taint.
func TestInstall(t *testing.T) {
	t.Parallel()
	env := sandboxtest.Dedicated(t, sandbox.Options{NoInstall: true, NoReferee: true})
	env.AddNodes(1)
	run(t, env, "doctor", 1, "Block    crds", "fix: Run nodemolt install")
	run(t, env, "uninstall", 0, "not installed")
	shows := openUI(t, env, "")
	shows("", "CRDs are not installed. Run nodemolt install.", env.Pool, "1 of 1 ready", "!not checked yet")
	shows("images", "CRDs are not installed")
	node := env.Node(env.NodeName(0))
	gate := corev1.Taint{Key: "startup-taint.cluster-autoscaler.kubernetes.io/nodemolt", Effect: corev1.TaintEffectNoSchedule}
	env.Edit(node, func() { node.Spec.Unschedulable, node.Spec.Taints = true, append(node.Spec.Taints, gate) })

	run(t, env, "install --crds-only --set poolLabel=a", 2, "takes no values")
	run(t, env, "install --values missing.yaml", 2, "missing.yaml")
	run(t, env, "install --as nobody", 2, "you may not get deployments.apps")
	run(t, env, "install --set controller.resources.limits.memory=1Ki", 2, "must be less than or equal to memory limit")
	manifests, err := deploy.Decode(strings.NewReader(run(t, env, "install --dry-run", 0)))
	env.Must(err)
	if err := env.Client.Get(t.Context(), client.ObjectKey{Namespace: v1alpha1.SystemNamespace, Name: deploy.AgentDaemonSet}, &appsv1.DaemonSet{}); err == nil {
		t.Fatal("a refused install, or a dry run, left a workload")
	}

	run(t, env, "install", 0, "image.registry is localhost", deploy.ID(manifests[len(manifests)-1])+" applied")
	awaitReplicas(t, env, 2)
	shows("", "1 of 1 ready", "!Not everything is shown")
	after := env.Node(node.Name)
	if diff := cmp.Diff(node.Labels, after.Labels) + cmp.Diff(node.Annotations, after.Annotations); diff != "" || !after.Spec.Unschedulable {
		t.Errorf("installing changed the node: %s", diff)
	}
	controllerIsRestricted(t, env)
	upgrades(t, env)

	// Simulated pods run no program, so no controller lifts this cordon once it is nodemolt's.
	env.Edit(node, func() {
		node.Annotations = map[string]string{v1alpha1.MarksAnnotation: "cordon"}
	})
	run(t, env, "uninstall --as nobody", 2, "you may not list")
	run(t, env, "uninstall --keep-namespaces", 0, "the cordons and taints on "+node.Name, "one runs here")
	if spec := env.Node(node.Name).Spec; spec.Unschedulable || slices.Contains(spec.Taints, gate) {
		t.Errorf("the node was not cleaned up: %+v", spec)
	}
	env.Refresh(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.SystemNamespace}})
	if left := revisions(t, env); len(left) > 0 {
		t.Errorf("Helm would still list the release: %v", left)
	}
}

func controllerIsRestricted(t *testing.T, env *sandboxtest.Env) {
	strict := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "strict", Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"}}}
	env.Create(strict, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: strict.Name, Name: deploy.ControllerAccount}})
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: strict.Name, Name: "controller"}, Spec: controllerDeployment(env).Spec.Template.Spec}
	sandboxtest.Eventually(t, func() error { return env.Client.Create(t.Context(), pod, client.DryRunAll) })
}

func upgrades(t *testing.T, env *sandboxtest.Env) {
	image := func() string { return controllerDeployment(env).Spec.Template.Spec.Containers[0].Image }
	run(t, env, "install --set image.registry=r.example --set rbac.readHelmSecrets=true", 0, "nodemolt-controller-helm-reader applied")
	run(t, env, "install --set rbac.readHelmSecrets=null --set image.tag=2", 0, "nodemolt-controller-helm-reader deleted")
	if got := image(); got != "r.example/nodemolt:2" {
		t.Errorf("--set forgot the earlier values: %s", got)
	}
	file := filepath.Join(t.TempDir(), "values.yaml")
	env.Must(os.WriteFile(file, []byte("image: {tag: three}"), 0o600))
	if run(t, env, "install -f "+file, 0); image() != "localhost/nodemolt:three" {
		t.Errorf("--values kept the earlier values: %s", image())
	}

	d := controllerDeployment(env)
	env.Edit(d, func() { d.Annotations[deploy.ReleaseNameAnnotation] = "theirs" })
	run(t, env, "install", 2, "use helm upgrade")
}
