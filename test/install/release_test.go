package install

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"helm.sh/helm/v4/pkg/release/common"
	release "helm.sh/helm/v4/pkg/release/v1"
	"helm.sh/helm/v4/pkg/storage"
	"helm.sh/helm/v4/pkg/storage/driver"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/deploy"
	"github.com/nodemolt/nodemolt/internal/sandbox"
	"github.com/nodemolt/nodemolt/internal/sandbox/sandboxtest"
)

// revisions returns the status of each revision of the release, by its number.
func revisions(t *testing.T, env *sandboxtest.Env) map[string]string {
	var secrets corev1.SecretList
	env.Must(env.Client.List(t.Context(), &secrets, client.InNamespace(v1alpha1.SystemNamespace), client.MatchingLabels{"owner": "helm"}))
	statuses := map[string]string{}
	for _, s := range secrets.Items {
		statuses[s.Labels["version"]] = s.Labels["status"]
	}
	return statuses
}

func editLastRevision(t *testing.T, env *sandboxtest.Env, edit func(*release.Release)) {
	t.Helper()
	clients, err := kubernetes.NewForConfig(env.ControlPlane.Config())
	env.Must(err)
	store := storage.Init(driver.NewSecrets(clients.CoreV1().Secrets(v1alpha1.SystemNamespace)))
	last, err := store.Last(deploy.ReleaseName)
	env.Must(err)
	edit(last.(*release.Release))
	env.Must(store.Update(last))
}

func TestInstallTakesOverPlainObjectsAndKeepsItsReleaseUpgradable(t *testing.T) {
	t.Parallel()
	env := sandboxtest.Dedicated(t, sandbox.Options{NoInstall: true, NoReferee: true})
	// Before there were releases, install applied what its dry run prints, under this field manager.
	plain, err := deploy.Decode(strings.NewReader(run(t, env,
		"install --dry-run --set image.registry=r.example --set rbac.readHelmSecrets=true --set azure.secretName=principal", 0)))
	env.Must(err)
	env.Must(deploy.Apply(t.Context(), env.Client, plain))
	rollout := &v1alpha1.NodeRollout{
		ObjectMeta: metav1.ObjectMeta{Name: "mine"},
		Spec:       v1alpha1.NodeRolloutSpec{Action: v1alpha1.ActionDrain, Target: v1alpha1.Target{Pool: "a"}},
	}
	env.Must(env.Client.Create(t.Context(), rollout))
	before := controllerDeployment(env)

	env.Edit(before, func() { before.Labels[deploy.ManagedByLabel] = deploy.ByHelm })
	run(t, env, "install", 2, "use helm upgrade")
	env.Must(deploy.Apply(t.Context(), env.Client, plain))
	run(t, env, "install --set controller.resources.limits.memory=1Ki", 2, "must be less than or equal to memory limit")
	run(t, env, "install --set metrics.enabled=true,metrics.rules.enabled=true", 2, "add that kind to the cluster")
	if made := revisions(t, env); len(made) > 0 {
		t.Fatalf("a refused install made a release: %v", made)
	}

	run(t, env, "install --set rbac.readHelmSecrets=null --set azure.secretName=null", 0, "nodemolt-controller-helm-reader deleted")
	var controllers appsv1.DeploymentList
	env.Must(env.Client.List(t.Context(), &controllers))
	after := controllerDeployment(env)
	if c := after.Spec.Template.Spec.Containers[0]; len(controllers.Items) != 1 || after.UID != before.UID || !strings.HasPrefix(c.Image, "r.example/") || len(c.EnvFrom) > 0 {
		t.Errorf("want the same controller, with its registry and without its Secret: %d Deployments, %+v", len(controllers.Items), c)
	}
	if got := revisions(t, env); got["1"] != "deployed" {
		t.Errorf("got revisions %v", got)
	}

	// The CRDs leave the release and come back, and their objects stay.
	run(t, env, "install --set crds.enabled=false", 0)
	run(t, env, "install --set crds.enabled=null", 0)
	uid := rollout.UID
	if env.Refresh(rollout); rollout.UID != uid || rollout.DeletionTimestamp != nil {
		t.Errorf("the rollout was deleted: %+v", rollout.ObjectMeta)
	}

	upgradesACRD(t, env)
	outlivesInterruptionsAndRemovedAPIs(t, env)

	editLastRevision(t, env, func(r *release.Release) { delete(r.Labels, "nodemolt.io/installer") })
	run(t, env, "install", 2, "use helm upgrade")
}

func upgradesACRD(t *testing.T, env *sandboxtest.Env) {
	env.Must(env.ControlPlane.Kubectl(t.Context(), "patch", "crd", "nodeimages.nodemolt.io", "--type=json",
		"-p", `[{"op": "remove", "path": "/spec/versions/0/additionalPrinterColumns"}]`).Run())
	run(t, env, "install", 0)
	missing, different, err := deploy.CompareCRDs(t.Context(), env.Client)
	if err != nil || len(missing)+len(different) > 0 {
		t.Errorf("CRDs missing: %v, different: %v, %v", missing, different, err)
	}
}

func outlivesInterruptionsAndRemovedAPIs(t *testing.T, env *sandboxtest.Env) {
	editLastRevision(t, env, func(r *release.Release) { r.Info.Status = common.StatusPendingUpgrade })
	run(t, env, "install", 2, "another install or upgrade is under way")
	var killed int
	editLastRevision(t, env, func(r *release.Release) {
		killed, r.Info.LastDeployed = r.Version, time.Now().Add(-time.Hour)
		r.Manifest += "\n---\napiVersion: monitoring.coreos.com/v1\nkind: PrometheusRule\nmetadata: {name: nodemolt}\n"
	})
	run(t, env, "install", 0)
	image := controllerDeployment(env).Spec.Template.Spec.Containers[0].Image
	if got := revisions(t, env); got[fmt.Sprint(killed+1)] != "deployed" || !strings.HasPrefix(image, "r.example/") {
		t.Errorf("got revisions %v and image %s", got, image)
	}
}
