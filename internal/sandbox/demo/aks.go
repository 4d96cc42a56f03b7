package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"time"

	"github.com/nodemolt/nodemolt/internal/provider/azure"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/controller"
	"github.com/nodemolt/nodemolt/internal/sandbox"
	"github.com/nodemolt/nodemolt/internal/sandbox/akscluster"
	"github.com/nodemolt/nodemolt/internal/sandbox/azuresim"
	"github.com/nodemolt/nodemolt/internal/sandbox/controlplane"
	"github.com/nodemolt/nodemolt/internal/sandbox/referee"
	"github.com/nodemolt/nodemolt/internal/sandbox/workload"
)

const (
	aksPoolNodes = 6
	// aksSpeedup shortens the controller's pauses, which suit a cloud that takes minutes.
	aksSpeedup  = 10
	upgradeName = "workers-new-image"
	upgradeYAML = `apiVersion: nodemolt.io/v1alpha1
kind: NodeRollout
metadata: {name: ` + upgradeName + `}
spec:
  pool: ` + Pool + `
  action: UpgradeImage
  strategy: {maxSurge: 2}`
)

// aksPlay is a play on a simulated AKS cluster.
type aksPlay struct {
	*play
	pool   *azuresim.Pool
	before azuresim.PoolState
}

// AKS declares an image upgrade, shows pre-flight blocking it on quota, raises the quota and follows
// the upgrade to its end. It leaves nothing behind, however it ends.
func AKS(ctx context.Context, stage Stage) error {
	err := stage.say("Starting a real Kubernetes control plane on this machine, inside a simulated Azure. No real cloud is called.\n"+
		"Pool %s has %d nodes, a newer node image is out, and the subscription has quota for one more node.", Pool, aksPoolNodes)
	if err != nil {
		return err
	}
	cluster, err := startAKS(ctx, stage.Progress)
	if err != nil {
		return err
	}
	defer cluster.Stop()

	p := &aksPlay{play: &play{Stage: stage, cluster: cluster.Sandbox}, pool: cluster.AKS.Pool(Pool)}
	cluster.AKS.PublishImage(azuresim.ImageBuiltOn("Ubuntu", time.Now().AddDate(0, 0, -3)))
	p.before = p.pool.State()
	size := p.before.Template.Size
	cluster.AKS.SetFreeQuota(size.Family, size.VCPUs)
	return p.perform(ctx, []scene{
		{"Declare the upgrade, as you would in Git.", p.declare},
		{"Pre-flight blocks it on quota, before Azure is asked to do anything.", p.showBlocked},
		{"The quota is raised, and the rollout goes on by itself.", func(ctx context.Context) error {
			cluster.AKS.SetFreeQuota(size.Family, 2*size.VCPUs)
			if err := p.say("\nThe simulated Azure now has %d vCPUs of %s free.", 2*size.VCPUs, size.Family); err != nil {
				return err
			}
			return p.show(ctx, 0, "status", upgradeName, "--watch", "--timeout", "10m")
		}},
		{"What the nodes, Azure and a referee say.", p.judgeUpgrade},
	})
}

func startAKS(ctx context.Context, progress io.Writer) (*akscluster.Cluster, error) {
	cluster, err := akscluster.Start(ctx, akscluster.Options{
		Sandbox: sandbox.Options{ControlPlane: controlplane.Options{Progress: progress}, RebootTime: rebootTime, NoAgents: true},
		Azure:   azuresim.Options{Unthrottled: true},
		Pools:   []azuresim.PoolSpec{{Name: Pool, Count: aksPoolNodes}},
		Configure: func(c *akscluster.Cluster, o *sandbox.Options) {
			cloud := azure.New(azure.Options{Endpoint: c.Azure.URL(), CA: c.Azure.CertificatePEM(), Token: c.Credential, Speedup: aksSpeedup})
			o.AdjustController = func(o *controller.Options) { o.Azure, o.Recheck = cloud, 30*time.Second/aksSpeedup }
		},
	})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, settleTimeout)
	defer cancel()
	web := shop(workload.Deployment("web", 8)).CPU("500m").Takes(time.Second, time.Second/2).MaxUnavailable("25%")
	if err := workload.Apply(ctx, cluster.Client, web); err != nil {
		cluster.Stop()
		return nil, fmt.Errorf("start the sample workloads: %w", err)
	}
	return cluster, nil
}

func (p *aksPlay) declare(ctx context.Context) error {
	path := filepath.Join(p.cluster.ControlPlane.Dir(), "upgrade.yaml")
	if err := errors.Join(os.WriteFile(path, []byte(upgradeYAML), 0o600), p.prompt("cat upgrade.yaml"), p.say("%s", upgradeYAML), p.prompt("kubectl apply -f upgrade.yaml")); err != nil {
		return err
	}
	output, err := p.cluster.ControlPlane.Kubectl(ctx, "apply", "-f", path).CombinedOutput()
	if err != nil {
		return fmt.Errorf("apply the rollout: %w\n%s", err, output)
	}
	_, err = p.Out.Write(output)
	return err
}

func (p *aksPlay) showBlocked(ctx context.Context) error {
	waiting, cancel := context.WithTimeout(ctx, settleTimeout)
	defer cancel()
	err := wait.PollUntilContextCancel(waiting, 100*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		var r v1alpha1.NodeRollout
		err := p.cluster.Client.Get(ctx, client.ObjectKey{Name: upgradeName}, &r)
		if r.Status.StartTime != nil || r.Status.Outcome != nil {
			return false, errors.New("the rollout was not blocked")
		}
		ready := meta.FindStatusCondition(r.Status.Conditions, v1alpha1.ConditionReady)
		return ready != nil && strings.HasPrefix(ready.Message, "azure-quota"), err
	})
	if err != nil {
		return fmt.Errorf("wait for pre-flight to find the quota short: %w", err)
	}
	if sent := p.pool.Operations(); len(sent) > 0 {
		return fmt.Errorf("pre-flight blocks the rollout, yet Azure was asked for %s", sent[0].Call)
	}
	return p.show(ctx, 0, "status", upgradeName)
}

func (p *aksPlay) judgeUpgrade(ctx context.Context) error {
	report, err := p.cluster.Referee.Report(ctx, referee.Scope{})
	if err != nil {
		return err
	}
	var nodes corev1.NodeList
	if err := p.cluster.Client.List(ctx, &nodes, client.MatchingLabels{"kubernetes.azure.com/agentpool": Pool}); err != nil {
		return err
	}
	current := 0
	for _, n := range nodes.Items {
		if n.Labels[akscluster.ImageLabel] == p.before.LatestImage {
			current++
		}
	}
	restored := reflect.DeepEqual(p.before.Settings, p.pool.State().Settings)
	err = p.say("\n  image before       %s\n  image now          %s, on %d of %d nodes\n  settings restored  %t\n  PDBs violated      %d\n",
		p.before.Image, p.before.LatestImage, current, len(nodes.Items), restored, report.PDBsViolated)
	err = errors.Join(err, report.Err())
	switch {
	case err != nil:
		return err
	case current != aksPoolNodes || len(nodes.Items) != aksPoolNodes || !restored || report.PDBsViolated > 0:
		return errors.New("the pool did not end as it should")
	}
	return p.say("%s", p.Style.Good("The pool is current, and otherwise as it was."))
}
