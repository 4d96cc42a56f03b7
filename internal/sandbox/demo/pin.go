package demo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nodemolt/nodemolt/internal/provider/azure"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/controller"
	"github.com/nodemolt/nodemolt/internal/image"
	"github.com/nodemolt/nodemolt/internal/sandbox"
	"github.com/nodemolt/nodemolt/internal/sandbox/akscluster"
	"github.com/nodemolt/nodemolt/internal/sandbox/azuresim"
	"github.com/nodemolt/nodemolt/internal/sandbox/controlplane"
	"github.com/nodemolt/nodemolt/internal/sandbox/referee"
	"github.com/nodemolt/nodemolt/internal/sandbox/workload"
)

const (
	pinnedNodes = 3
	// sampleNotes has the form of AKS's release notes, and made-up contents.
	sampleNotes = `Starting build on %[1]d
  - containerd version 1.7.3%[1]d
images pre-pulled:
  - registry.example/pause:3.10
=== Installed Packages Begin
curl/jammy,now 7.81.0-1 amd64 [installed]
openssl/jammy,now 3.0.2-%[1]d amd64 [installed]
=== Installed Packages End
Using kernel:
Linux version 5.15.0-111%[1]d-azure
Install completed successfully
`
)

// pinPlay is a play about two images.
type pinPlay struct {
	*play
	aks          *azuresim.Cluster
	older, newer string
}

// Pin pins a pool, scales it out after a newer image has come, compares the two, moves the pin and rolls back.
func Pin(ctx context.Context, stage Stage) error {
	if err := stage.say("Starting a real Kubernetes control plane on this machine, inside a simulated Azure. No real cloud is called."); err != nil {
		return err
	}
	p := &pinPlay{older: azuresim.ImageBuiltOn("Ubuntu", time.Now().AddDate(0, 0, -20)), newer: azuresim.ImageBuiltOn("Ubuntu", time.Now().AddDate(0, 0, -3))}
	cluster, err := akscluster.Start(ctx, akscluster.Options{
		Sandbox: sandbox.Options{ControlPlane: controlplane.Options{Progress: stage.Progress}, RebootTime: rebootTime / 2},
		Azure:   azuresim.Options{Unthrottled: true, PollAfter: -1},
		Pools:   []azuresim.PoolSpec{{Name: Pool, Count: pinnedNodes, Image: p.older}},
		Configure: func(c *akscluster.Cluster, o *sandbox.Options) {
			c.AKS.SetChannels("none", "None")
			c.AKS.PublishImage(p.older)
			cloud := azure.New(azure.Options{Endpoint: c.Azure.URL(), CA: c.Azure.CertificatePEM(), Token: c.Credential, Speedup: 100})
			o.AdjustController = func(o *controller.Options) {
				o.Azure, o.Recheck, o.Images.Interval = cloud, 2*time.Second, 2*time.Second
			}
		},
	})
	if err != nil {
		return err
	}
	defer cluster.Stop()
	p.play, p.aks = &play{Stage: stage, cluster: cluster.Sandbox}, cluster.AKS
	ctx, cancel := context.WithTimeout(ctx, settleTimeout+2*rolloutTimeout)
	defer cancel()
	everyPool := &v1alpha1.PoolPolicy{ObjectMeta: metav1.ObjectMeta{Name: "default"}, Spec: v1alpha1.PoolPolicySpec{
		UpgradePolicy: v1alpha1.UpgradeRolling, Strategy: v1alpha1.Strategy{MaxSurge: new(intstr.FromInt(2))},
	}}
	web := shop(workload.Deployment("web", 4)).MaxUnavailable("2")
	if err := errors.Join(cluster.Client.Create(ctx, everyPool), workload.Apply(ctx, cluster.Client, web)); err != nil {
		return err
	}
	return p.perform(ctx, []scene{
		{"Pin the pool to the image that it runs.", func(ctx context.Context) error { return p.show(ctx, 0, "pin", "--pool", Pool) }},
		{"AKS publishes a newer image, and the pool scales out.", p.scaleOut},
		{"What is in the newer image? These release notes are made up.", p.compare},
		{"Move the pin.", p.movePin},
		{"Roll back.", p.rollBack},
	})
}

func (p *pinPlay) scaleOut(ctx context.Context) error {
	p.aks.PublishImage(p.newer)
	if err := p.aks.Pool(Pool).Apply(ctx, func(s azuresim.Object) { s["count"] = pinnedNodes + 1 }); err != nil {
		return err
	}
	if err := p.await(ctx, p.newer, func(i *v1alpha1.NodeImage) bool { return slices.Contains(i.Status.LatestFor, Pool) }); err != nil {
		return err
	}
	return errors.Join(p.show(ctx, 0, "images", "list"), p.count(ctx, p.older))
}

func (p *pinPlay) compare(ctx context.Context) error {
	folder := p.cluster.ControlPlane.Dir()
	for i, id := range []string{p.older, p.newer} {
		if err := os.WriteFile(filepath.Join(folder, id+".txt"), fmt.Appendf(nil, sampleNotes, i+1), 0o600); err != nil {
			return err
		}
	}
	return p.show(ctx, 0, "images", "diff", Pool, p.newer, "--release-notes", folder)
}

func (p *pinPlay) movePin(ctx context.Context) error {
	if err := p.show(ctx, 0, "pin", "--pool", Pool, p.newer); err != nil {
		return err
	}
	var rollouts v1alpha1.NodeRolloutList
	err := wait.PollUntilContextCancel(ctx, 200*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		err := p.cluster.Client.List(ctx, &rollouts)
		return len(rollouts.Items) > 0, err
	})
	if err != nil {
		return fmt.Errorf("wait for the policy's rollout: %w", err)
	}
	if err := p.show(ctx, 0, "status", rollouts.Items[0].Name, "--watch", "--timeout", rolloutTimeout.String()); err != nil {
		return err
	}
	return errors.Join(p.await(ctx, p.newer, func(i *v1alpha1.NodeImage) bool { return i.Use(Pool) != nil }), p.count(ctx, p.newer))
}

func (p *pinPlay) rollBack(ctx context.Context) error {
	// Its stderr has the change to make in Git.
	args := []string{"rollback", "--pool", Pool, "--max-surge", "2", "--name", "undo", "--yes", "--wait", "--timeout", rolloutTimeout.String()}
	if err := p.prompt(p.Program + " " + strings.Join(args, " ")); err != nil {
		return err
	}
	if status := p.Run(ctx, p.cluster.ControlPlane.Kubeconfig(), p.Out, p.Out, args...); status != 0 {
		return fmt.Errorf("rollback ended with status %d", status)
	}
	report, err := p.cluster.Referee.Report(ctx, referee.Scope{})
	if err := errors.Join(err, report.Err(), p.count(ctx, p.older)); err != nil {
		return err
	}
	return p.say("%s", p.Style.Good("The pool is back on its first image, and the referee saw no guarantee broken."))
}

func (p *pinPlay) await(ctx context.Context, id string, reached func(*v1alpha1.NodeImage) bool) error {
	return wait.PollUntilContextCancel(ctx, 200*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		entry := &v1alpha1.NodeImage{}
		err := p.cluster.Client.Get(ctx, client.ObjectKey{Name: image.ObjectName(id)}, entry)
		return err == nil && reached(entry), client.IgnoreNotFound(err)
	})
}

// count fails unless every node of the grown pool runs an image.
func (p *pinPlay) count(ctx context.Context, id string) error {
	var nodes corev1.NodeList
	if err := p.cluster.Client.List(ctx, &nodes, client.MatchingLabels{cluster.AKSPoolLabel: Pool, akscluster.ImageLabel: id}); err != nil {
		return err
	}
	if len(nodes.Items) != pinnedNodes+1 {
		return fmt.Errorf("%d nodes run %s, not %d", len(nodes.Items), id, pinnedNodes+1)
	}
	return p.say("\nAll %d nodes run %s.", len(nodes.Items), id)
}
