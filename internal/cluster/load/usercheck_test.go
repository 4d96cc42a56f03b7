package load_test

import (
	"context"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/deploy"
	"github.com/nodemolt/nodemolt/internal/cli"
	"github.com/nodemolt/nodemolt/internal/cluster/load"
)

func installCRDs(t *testing.T) {
	controlPlane(t)
	crds, err := deploy.CRDs()
	must(t, err)
	must(t, deploy.Apply(t.Context(), live.client, crds))
	t.Cleanup(func() {
		ctx := context.Background()
		for _, crd := range crds {
			must(t, live.client.Delete(ctx, crd))
		}
		eventually(t, "the CRDs to go", func() bool {
			return apierrors.IsNotFound(kubernetes.NewForConfigOrDie(live.plane.Config()).RESTClient().Get().AbsPath("/apis/nodemolt.io/v1alpha1").Do(ctx).Error())
		})
	})
}

func TestWithNodemoltInstalled(t *testing.T) {
	installCRDs(t)
	create := func(o client.Object) {
		eventually(t, "the kind to be served", func() bool { return client.IgnoreAlreadyExists(live.client.Create(t.Context(), o)) == nil })
	}

	t.Run("a capture has our kinds, with only our annotations", func(t *testing.T) {
		create(&v1alpha1.NodeRollout{
			ObjectMeta: metav1.ObjectMeta{Name: "r", Annotations: map[string]string{"example.com/token": password, v1alpha1.CancelAnnotation: "uid"}},
			Spec:       v1alpha1.NodeRolloutSpec{Target: v1alpha1.Target{Pool: "workers"}, Action: v1alpha1.ActionRestart},
		})
		saved, stderr, _ := nodemolt(t, live.plane.Kubeconfig(), "capture")
		got, err := load.Dump("-", strings.NewReader(saved), load.Options{})
		must(t, err)
		if r := got.Cluster.Rollouts["r"]; r == nil || r.Spec.Pool != "workers" || len(r.Annotations) != 1 || strings.Contains(saved, password) {
			t.Errorf("%+v: %s", r, stderr)
		}
	})

	t.Run("users' checks run only when asked", func(t *testing.T) {
		create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.ChecksNamespace}})
		create(&v1alpha1.PreflightCheck{ObjectMeta: metav1.ObjectMeta{Name: "backup"}, Spec: v1alpha1.PreflightCheckSpec{Image: "example.invalid/check"}})
		if stdout, _, _ := nodemolt(t, live.plane.Kubeconfig(), "preflight", "--node", "b"); strings.Contains(stdout, "custom/backup") || !strings.Contains(stdout, "--run-checks") {
			t.Error(stdout)
		}
		// Nothing runs Jobs here, so the run is interrupted once it has created one.
		ctx, interrupt := context.WithCancel(t.Context())
		defer interrupt()
		var stdout strings.Builder
		ended := make(chan int, 1)
		go func() {
			ended <- cli.Run(ctx, []string{"nodemolt", "preflight", "--kubeconfig", live.plane.Kubeconfig(), "--node", "b", "--run-checks"}, cli.Process{Out: &stdout})
		}()
		var jobs batchv1.JobList
		eventually(t, "the Job", func() bool { return live.client.List(t.Context(), &jobs) == nil && len(jobs.Items) == 1 })
		interrupt()
		if status := <-ended; status != 2 || !strings.Contains(stdout.String(), "Unknown  custom/backup") {
			t.Errorf("status %d: %s", status, &stdout)
		}
		must(t, live.client.List(t.Context(), &jobs))
		for _, job := range jobs.Items {
			if job.DeletionTimestamp == nil {
				t.Errorf("the Job %s was left behind", job.Name)
			}
		}
	})
}
