//go:build outsidetools

package tools

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/deploy"
	"github.com/nodemolt/nodemolt/internal/cli"
	"github.com/nodemolt/nodemolt/internal/install"
	"github.com/nodemolt/nodemolt/internal/sandbox"
	"github.com/nodemolt/nodemolt/internal/sandbox/sandboxtest"
)

func shipped(t *testing.T, name string) string {
	path, err := filepath.Abs(filepath.Join("../../deploy", name))
	must(t, err)
	return path
}

func byID(objects []*unstructured.Unstructured) map[string]any {
	found := map[string]any{}
	for _, o := range objects {
		unstructured.RemoveNestedField(o.Object, "metadata", "labels", deploy.ManagedByLabel)
		if o.GetKind() == "Deployment" {
			// Plain manifests store their values here, and Helm in its release.
			unstructured.RemoveNestedField(o.Object, "metadata", "annotations", "nodemolt.io/values")
			if len(o.GetAnnotations()) == 0 {
				o.SetAnnotations(nil)
			}
		}
		found[deploy.ID(o)] = o.Object
	}
	return found
}

func TestInstallRendersWhatHelmDoes(t *testing.T) {
	t.Parallel()
	helm := newTool(t, "helm")
	files, err := filepath.Glob("testdata/values-*.yaml")
	if err != nil || len(files) == 0 {
		t.Fatal("no values files: ", err)
	}
	for _, file := range append(files, shipped(t, "chart/values.yaml")) {
		file, err := filepath.Abs(file)
		must(t, err)
		data, err := os.ReadFile(file)
		must(t, err)
		values, err := install.ReadValues(strings.NewReader(string(data)))
		must(t, err)
		ours, err := install.Render(values)
		must(t, err)
		theirs, err := deploy.Decode(strings.NewReader(helm.run([]string{"template", "nodemolt", shipped(t, "chart"), "-f", file}, 0)))
		must(t, err)
		if diff := cmp.Diff(byID(theirs), byID(ours)); diff != "" {
			t.Errorf("%s (-helm +install):\n%s", file, diff)
		}
	}
	for set, want := range map[string]string{
		"controller.replica=1": "replica", "controller.replicas=two": "controller/replicas", "azure.credential=workload-identity": "azure.clientID is missing",
	} {
		helm.run([]string{"template", shipped(t, "chart"), "--set", set}, 1, want)
	}
}

// commandLine returns a function that runs nodemolt, and checks its exit status and what it wrote.
func commandLine(t *testing.T, env *sandboxtest.Env) func(line string, status int, text string) {
	return func(line string, status int, text string) {
		t.Helper()
		var out strings.Builder
		args := append([]string{"nodemolt", "--kubeconfig", env.ControlPlane.Kubeconfig()}, strings.Fields(line)...)
		if got := cli.Run(t.Context(), args, cli.Process{Out: &out, Err: &out}); got != status || !strings.Contains(out.String(), text) {
			t.Fatalf("%s: status %d, want %d and %q\n%s", line, got, status, text, &out)
		}
	}
}

func TestHelmManagesTheReleaseThatInstallMakes(t *testing.T) {
	t.Parallel()
	env := sandboxtest.Dedicated(t, sandbox.Options{NoInstall: true, NoReferee: true})
	helm, nodemolt := newTool(t, "helm", "KUBECONFIG="+env.ControlPlane.Kubeconfig()), commandLine(t, env)
	env.Must(os.Symlink(shipped(t, "chart"), filepath.Join(helm.dir, "chart")))
	const upgrade = "upgrade nodemolt ./chart -n nodemolt-system --reuse-values "

	// Helm would refuse to change a field that the plain manifests still owned.
	plain, err := install.Render(install.Values{"poolLabel": "example.com/pool"})
	env.Must(err)
	env.Must(deploy.Apply(t.Context(), env.Client, plain))
	nodemolt("install", 0, "applied")
	nodemolt("install --crds-only", 0, "applied")
	helm.do("list -n nodemolt-system", 0, "nodemolt", "deployed")
	helm.do(upgrade+"--set image.tag=next", 0)
	nodemolt("install --set controller.replicas=1", 0, "applied")
	helm.do("get values nodemolt -n nodemolt-system", 0, "poolLabel: example.com/pool", "tag: next", "replicas: 1")
	helm.do("rollback nodemolt 1 -n nodemolt-system", 0)

	helm.do(upgrade+"--labels nodemolt.io/installer=null", 0)
	nodemolt("install", 2, "use helm upgrade")
	helm.do(upgrade+"--labels nodemolt.io/installer=nodemolt", 0)
	nodemolt("install", 0, "applied")

	helm.do("uninstall nodemolt -n nodemolt-system --keep-history", 0)
	env.Must(env.ControlPlane.Kubectl(t.Context(), "get", "crd", "noderollouts.nodemolt.io").Run())
	env.Must(env.ControlPlane.Kubectl(t.Context(), "wait", "--for=delete", "namespace/"+v1alpha1.ChecksNamespace, "--timeout=2m").Run())
	nodemolt("install", 0, "applied")
	nodemolt("uninstall --keep-namespaces", 0, "Uninstalled")
	helm.do("status nodemolt -n nodemolt-system", 1, "not found")
}

func TestHelmInstallsUpgradesAndUninstalls(t *testing.T) {
	t.Parallel()
	env := sandboxtest.Dedicated(t, sandbox.Options{NoInstall: true, NoReferee: true})
	env.AddNodes(2)
	helm := newTool(t, "helm", "KUBECONFIG="+env.ControlPlane.Kubeconfig())
	env.Must(os.Symlink(shipped(t, "chart"), filepath.Join(helm.dir, "chart")))
	nodemolt := commandLine(t, env)
	controller := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: v1alpha1.SystemNamespace, Name: deploy.ControllerDeployment}}

	helm.do("install nodemolt ./chart -n nodemolt-system --create-namespace --wait", 0, "nodemolt doctor")
	if env.Refresh(controller); controller.Status.ReadyReplicas != 2 {
		t.Errorf("got %+v", controller.Status)
	}
	nodemolt("install", 2, "use helm upgrade")

	// An upgrade brings a CRD up to date, which a chart's crds folder never would.
	crd := []string{"crd", "noderollouts.nodemolt.io"}
	env.Must(env.ControlPlane.Kubectl(t.Context(), "patch", crd[0], crd[1], "--field-manager=helm", "--type=json", "-p", `[{"op": "remove", "path": "/spec/names/categories"}]`).Run())
	helm.do("upgrade nodemolt ./chart -n nodemolt-system --set image.tag=next --wait", 0)
	categories, err := env.ControlPlane.Kubectl(t.Context(), "get", crd[0], crd[1], "-o", "jsonpath={.spec.names.categories}").Output()
	if env.Refresh(controller); err != nil || len(categories) == 0 || !strings.HasSuffix(controller.Spec.Template.Spec.Containers[0].Image, ":next") {
		t.Errorf("not upgraded: categories %q, %v, %+v", categories, err, controller.Spec.Template.Spec.Containers[0].Image)
	}

	helm.do("uninstall nodemolt -n nodemolt-system", 0, "noderollouts.nodemolt.io")
	sandboxtest.Eventually(t, func() error {
		if err := env.Client.Get(t.Context(), client.ObjectKeyFromObject(controller), controller); !apierrors.IsNotFound(err) {
			return fmt.Errorf("the controller is left: %w", err)
		}
		return nil
	})
	nodemolt("uninstall", 0, "noderollouts.nodemolt.io deleted")

	// With its release in another namespace, the chart has both namespaces. It can take all over from nodemolt install.
	nodemolt("install", 0, "applied")
	helm.do("install nodemolt ./chart --take-ownership --force-conflicts", 0)
	nodemolt("install", 2, "use helm upgrade")
	nodemolt("uninstall", 0, "helm uninstall nodemolt --namespace default")
	helm.do("uninstall nodemolt --namespace default", 0)
}
