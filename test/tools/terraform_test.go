//go:build outsidetools

package tools

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nodemolt/nodemolt/internal/provider/azure"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/controller"
	"github.com/nodemolt/nodemolt/internal/sandbox"
	"github.com/nodemolt/nodemolt/internal/sandbox/akscluster"
	"github.com/nodemolt/nodemolt/internal/sandbox/akscluster/akstest"
	"github.com/nodemolt/nodemolt/internal/sandbox/azuresim"
	"github.com/nodemolt/nodemolt/internal/sandbox/sandboxtest"
)

const configuration = `
provider "kubernetes" { config_path = %q }

variable "image" {}
variable "policy" { default = "Manual" }
variable "wait" { default = false }
variable "timeout" { default = "6m" }

module "workers" {
  source         = "./module"
  pool           = "workers"
  image_id       = var.image == "none" ? null : var.image
  channels       = ["None"]
  upgrade_policy = var.policy
  wait           = var.wait
  wait_timeout   = var.timeout
  spec = {
    strategy = { maxUnavailable = "20%%", maxSurge = 2, canary = 0 }
    schedule = { timeZone = "Europe/Zurich", windows = [{ everyDays = 1, start = "22:00", duration = "30h" }] }
  }
}

output "snapshot" { value = module.workers.snapshot_id }
`

// openTofu takes its providers from beside the program, where conda-forge puts them, and so needs no registry.
func openTofu(t *testing.T, kubeconfig string) tool {
	program, err := exec.LookPath("tofu")
	must(t, err)
	tofu := newTool(t, program, "TF_CLI_ARGS=-no-color", "TF_INPUT=0")
	must(t, os.CopyFS(filepath.Join(tofu.dir, "module"), os.DirFS(shipped(t, "terraform"))))
	must(t, os.WriteFile(filepath.Join(tofu.dir, "main.tf"), fmt.Appendf(nil, configuration, kubeconfig), 0o600))
	plugins := filepath.Join(tofu.dir, "plugins")
	provider := os.DirFS(filepath.Join(program, "../../plugins/registry.terraform.io/hashicorp/kubernetes"))
	must(t, os.CopyFS(filepath.Join(plugins, "registry.opentofu.org/hashicorp/kubernetes"), provider))
	tofu.do("init -plugin-dir "+plugins, 0)
	return tofu
}

func TestTerraform(t *testing.T) {
	t.Parallel()
	old, next := azuresim.ImageBuiltOn("Ubuntu", time.Now().AddDate(0, 0, -30)), azuresim.ImageBuiltOn("Ubuntu", time.Now().AddDate(0, 0, -2))
	env := akstest.Dedicated(t, akscluster.Options{
		Azure:   azuresim.Options{Unthrottled: true, PollAfter: -1, Minute: time.Second},
		Sandbox: sandbox.Options{RebootTime: 300 * time.Millisecond},
		Configure: func(c *akscluster.Cluster, o *sandbox.Options) {
			c.AKS.SetChannels("none", "None")
			o.AdjustController = func(o *controller.Options) {
				o.Recheck, o.Images.Interval = time.Second, 2*time.Second
				o.Azure = azure.New(azure.Options{Endpoint: c.Azure.URL(), CA: c.Azure.CertificatePEM(), Token: c.Credential, Speedup: 1000})
			}
		},
	})
	env.AddPool(azuresim.PoolSpec{Name: "workers", Count: 2, Image: old}).PublishImage(next)
	runs := func(id string) {
		t.Helper()
		for _, node := range env.Nodes() {
			if got := node.Labels[akscluster.ImageLabel]; got != id {
				t.Errorf("%s runs %s, want %s", node.Name, got, id)
			}
		}
	}
	tofu := openTofu(t, env.ControlPlane.Kubeconfig())
	image := &v1alpha1.NodeImage{}
	sandboxtest.Eventually(t, func() error {
		if err := env.Client.Get(t.Context(), client.ObjectKey{Name: strings.ToLower(old)}, image); err != nil || len(image.Status.Snapshots) > 0 {
			return err
		}
		return fmt.Errorf("no snapshot yet: %+v", image.Status)
	})

	tofu.do("plan -var image=none -var wait=true", 1, "wait needs image_id")
	held := " -var wait=true -var image=" + old
	tofu.do("apply -auto-approve"+held, 0, "1 added", image.Status.Snapshots[0].ID)
	policy := &v1alpha1.PoolPolicy{ObjectMeta: metav1.ObjectMeta{Name: "workers"}}
	if env.Refresh(policy); policy.Spec.Image.Pin != old || policy.Spec.Strategy.MaxSurge.IntValue() != 2 || policy.Spec.Schedule == nil {
		t.Errorf("got %+v", policy.Spec)
	}
	tofu.do("plan -detailed-exitcode"+held, 0, "No changes")

	// Nobody approves the rollout of a Manual policy.
	moved := " -var wait=true -var image=" + next
	tofu.do("apply -auto-approve -var timeout=5s"+moved, 1, fmt.Sprintf("%q -> %q", old, next), "0 to add, 1 to change, 0 to destroy", "timed out")
	if env.Refresh(policy); policy.Spec.Image.Pin != next {
		t.Errorf("the pin is %s", policy.Spec.Image.Pin)
	}
	runs(old)
	moved += " -var policy=Rolling"
	tofu.do("apply -auto-approve"+moved, 0, "1 changed")
	runs(next)
	tofu.do("destroy -auto-approve"+moved, 0, "1 destroyed")
	if err := env.Client.Get(t.Context(), client.ObjectKeyFromObject(policy), policy); !apierrors.IsNotFound(err) {
		t.Errorf("the policy is left: %v", err)
	}
}
