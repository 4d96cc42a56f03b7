package scaleset

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cli"
	"github.com/nodemolt/nodemolt/internal/sandbox/azuresim"
	"github.com/nodemolt/nodemolt/internal/sandbox/sandboxtest"
)

// run runs a command on the pool, as a user who is signed in to the simulated Azure, and checks what it prints.
func (c *scene) run(status int, line string, want ...string) {
	c.t.Helper()
	args := slices.Concat([]string{"nodemolt", "--kubeconfig", c.ControlPlane.Kubeconfig()}, strings.Fields(line), []string{"--pool", c.Pool})
	if strings.HasPrefix(line, "preflight") || strings.HasPrefix(line, "plan") {
		ca := filepath.Join(c.t.TempDir(), "ca.pem")
		c.Must(os.WriteFile(ca, cloud.CertificatePEM(), 0o600))
		args = append(args, "--azure-credential", "environment", "--azure-endpoint", cloud.URL(), "--azure-ca-file", ca)
		for name, value := range map[string]string{
			"AZURE_AUTHORITY_HOST": cloud.URL(), "AZURE_TENANT_ID": azuresim.TenantID, "AZURE_CLIENT_ID": cloud.Identity().ClientID, "AZURE_CLIENT_SECRET": cloud.Identity().Secret,
		} {
			c.t.Setenv(name, value)
		}
	}
	var out, errs strings.Builder
	got := cli.Run(c.t.Context(), args, cli.Process{Out: &out, Err: &errs})
	words := strings.Join(strings.Fields(out.String()+errs.String()), " ")
	if got != status || slices.ContainsFunc(want, func(text string) bool { return !strings.Contains(words, text) }) {
		c.t.Fatalf("%s ended with %d, want %d and %q:\n%s%s", line, got, status, want, &out, &errs)
	}
}

func (c *scene) settlesOn(p *v1alpha1.PoolPolicy, image, reason string) {
	c.t.Helper()
	sandboxtest.Eventually(c.t, func() error {
		*p = v1alpha1.PoolPolicy{ObjectMeta: metav1.ObjectMeta{Name: p.Name}}
		c.Refresh(p)
		state, current := c.set.State(), meta.FindStatusCondition(p.Status.Conditions, v1alpha1.ConditionUpToDate)
		if current == nil || current.Reason != reason || current.ObservedGeneration != p.Generation || p.Status.Pools[0].Rollout != "" ||
			state.Image != image || len(state.Machines) != 1 || state.Machines[0].Image != image || len(p.EndedHolds()) > 0 {
			return fmt.Errorf("the scale set is %+v, and the policy %v %+v", state, p.Annotations, p.Status)
		}
		return nil
	})
}

func TestPinAndRollBackAScaleSet(t *testing.T) {
	c := start(t, 1)
	p := &v1alpha1.PoolPolicy{ObjectMeta: metav1.ObjectMeta{Name: c.Pool}, Spec: v1alpha1.PoolPolicySpec{
		Pool: c.Pool, UpgradePolicy: v1alpha1.UpgradeRolling, Strategy: surging(1),
	}}
	p.Spec.Strategy.Canary = new(int32(0))
	c.Create(p)
	c.run(1, "pin", "name the exact version")
	c.run(1, "pin "+azuresim.GalleryImage("ubuntu", ""), "name an exact one")
	c.run(1, "pin AKSUbuntu-2204gen2containerd-202608.14.0", "is not a scale set's image")
	c.run(1, "rollback", "no rollout shows an earlier image")

	c.run(0, "pin "+newImage, "pins pool "+c.Pool)
	c.settlesOn(p, newImage, string(v1alpha1.ReasonUpToDate))
	c.run(0, "rollback --max-surge 1 --canary 0 --wait --timeout 3m", "- pin: "+newImage, "+ pin: "+oldImage)
	c.settlesOn(p, oldImage, string(v1alpha1.ReasonRolledBack))
	c.Edit(p, func() { p.Spec.Image.Pin = oldImage })
	c.settlesOn(p, oldImage, string(v1alpha1.ReasonUpToDate))
	// The hold has gone for good.
	c.Edit(p, func() { p.Spec.Image.Pin = newImage })
	c.settlesOn(p, newImage, string(v1alpha1.ReasonUpToDate))
	c.Judge()
}

// It runs alone, since it sets variables.
func TestCommandsOnAScaleSet(t *testing.T) {
	c := newScene(t, 2)
	c.run(2, "preflight --image "+newImage, "image-route", "whether Azure has the image")
	c.run(1, "preflight --image "+azuresim.GalleryImage("ubuntu", ""), "name an exact one")
	c.run(1, "preflight --blue-green", "need AKS")
	c.run(0, "plan --image "+newImage, "by the route Reimage")
	c.run(0, "upgrade --dry-run --canary 2 --max-surge 1 --max-unavailable 1 --image "+newImage, "canary: 2", "2 nodes")
	sandboxtest.Eventually(t, func() error {
		var all v1alpha1.NodeImageList
		if c.Must(c.Client.List(t.Context(), &all)); !slices.ContainsFunc(all.Items, func(entry v1alpha1.NodeImage) bool { return entry.Use(c.Pool) != nil }) {
			return fmt.Errorf("no image is on the pool: %+v", all.Items)
		}
		return nil
	})
}
