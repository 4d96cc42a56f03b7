package akscluster_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"
	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodemolt/nodemolt/internal/sandbox"
	"github.com/nodemolt/nodemolt/internal/sandbox/akscluster"
	"github.com/nodemolt/nodemolt/internal/sandbox/akscluster/akstest"
	"github.com/nodemolt/nodemolt/internal/sandbox/autoscaler"
	"github.com/nodemolt/nodemolt/internal/sandbox/azuresim"
	"github.com/nodemolt/nodemolt/internal/sandbox/machine"
	"github.com/nodemolt/nodemolt/internal/sandbox/sandboxtest"
	"github.com/nodemolt/nodemolt/internal/sandbox/workload"
)

func options() akscluster.Options {
	return akscluster.Options{
		Sandbox:    sandbox.Options{NoInstall: true, RebootTime: 50 * time.Millisecond},
		Azure:      azuresim.Options{Minute: time.Second, PollAfter: -1},
		Autoscaler: autoscaler.Options{Scan: 50 * time.Millisecond, Backoff: 300 * time.Millisecond, Termination: 4 * time.Second},
	}
}

var shared = akstest.NewShared(options())

func TestMain(m *testing.M) { os.Exit(shared.Run(m)) }

func parallel(t *testing.T) *akstest.Env {
	t.Parallel()
	return shared.Env(t)
}

func differ[T any](got, want T) error {
	if diff := cmp.Diff(want, got); diff != "" {
		return fmt.Errorf("-want +got:\n%s", diff)
	}
	return nil
}

func publish(pool *azuresim.Pool) string {
	image := azuresim.ImageBuiltOn("Ubuntu", time.Now())
	pool.PublishImage(image)
	return image
}

func failsWith(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got the error %v, want one with %q", err, part)
		}
	}
}

// summary lists each of the test's nodes as its image, cordon and taints.
func summary(env *akstest.Env) (lines []string) {
	for _, node := range env.Nodes() {
		line := node.Labels[akscluster.ImageLabel]
		if node.Spec.Unschedulable {
			line += " cordoned"
		}
		lines = append(lines, strings.TrimSpace(line+" "+node.Labels[akscluster.UpgradeStatusLabel]))
	}
	return lines
}

// podsLost returns a function that lists the test's pods that were on a machine as it went down.
func podsLost(t *testing.T, env *akstest.Env) func() []string {
	var mu sync.Mutex
	var lost []string
	t.Cleanup(env.Machines.Observe(func(event machine.Event) {
		if event.Kind != machine.Reimaging && event.Kind != machine.Removing {
			return
		}
		var pods corev1.PodList
		err := env.Client.List(t.Context(), &pods, client.InNamespace(env.Namespace), client.MatchingFields{"spec.nodeName": event.Machine.Name()})
		mu.Lock()
		defer mu.Unlock()
		if err != nil {
			lost = append(lost, err.Error())
		}
		for _, pod := range pods.Items {
			lost = append(lost, pod.Labels[workload.AppLabel])
		}
	}))
	return func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Compact(slices.Sorted(slices.Values(lost)))
	}
}

func TestMachinesJoinAsAKSNodesAndFollowTheirPool(t *testing.T) {
	env := parallel(t)
	pool := env.AddPool(azuresim.PoolSpec{Count: 2, Zones: []string{"1", "2"}, Labels: map[string]string{"team": "a"}, Taints: []string{"old=1:NoSchedule"}})
	state := pool.State()
	node := env.Node(state.ScaleSet + "000001")
	env.Must(differ(node.Spec.ProviderID, "azure:///subscriptions/"+azuresim.SubscriptionID+
		"/resourceGroups/mc_sandbox-rg_sandbox_westeurope/providers/Microsoft.Compute/virtualMachineScaleSets/"+state.ScaleSet+"/virtualMachines/1"))
	for key, want := range map[string]string{
		"kubernetes.azure.com/agentpool": env.Pool, "kubernetes.azure.com/cluster": "MC_sandbox-rg_sandbox_westeurope",
		"kubernetes.azure.com/mode": "user", "kubernetes.azure.com/node-image-version": state.Image,
		"topology.kubernetes.io/zone": "westeurope-2", "node.kubernetes.io/instance-type": azuresim.DefaultSize, "team": "a",
	} {
		env.Must(differ(key+"="+node.Labels[key], key+"="+want))
	}
	env.Must(differ(node.Status.Allocatable.Cpu().Value(), 4))

	env.Edit(node, func() { node.Labels["mine"] = "yes" })
	env.Must(pool.Apply(t.Context(), func(settings azuresim.Object) {
		settings.Set("nodeLabels.team", nil)
		settings.Set("nodeTaints", []string{"new:NoSchedule"})
	}))
	node = env.Node(node.Name)
	env.Must(differ([]string{node.Labels["team"], node.Labels["mine"]}, []string{"", "yes"}))
	env.Must(differ(node.Spec.Taints, []corev1.Taint{{Key: "new", Effect: corev1.TaintEffectNoSchedule}}))

	env.Must(pool.Apply(t.Context(), func(settings azuresim.Object) { settings.Set("count", 1) }))
	env.Must(differ(len(env.Nodes()), 1))
}

func TestAWindowsNodeRestartsThroughItsScaleSet(t *testing.T) {
	env := parallel(t)
	pool := env.AddPool(azuresim.PoolSpec{Count: 1, Windows: true})
	before := env.Node("aks" + pool.Name() + "000000")
	env.Must(differ(before.Labels[corev1.LabelOSStable]+" "+before.Labels[akscluster.ImageLabel][:10], "windows AKSWindows"))

	instances, err := armcompute.NewVirtualMachineScaleSetVMsClient(azuresim.SubscriptionID, env.Cluster.Credential, &arm.ClientOptions{ClientOptions: env.Azure.ClientOptions()})
	env.Must(err)
	poller, err := instances.BeginRestart(t.Context(), env.AKS.NodeResourceGroup(), pool.State().ScaleSet, "0", nil)
	env.Must(err)
	_, err = poller.PollUntilDone(t.Context(), &runtime.PollUntilDoneOptions{Frequency: 500 * time.Millisecond})
	env.Must(err)
	env.Must(env.Machines.Get(before.Name).WaitReady(t.Context()))
	if env.Node(before.Name).Status.NodeInfo.BootID == before.Status.NodeInfo.BootID {
		t.Error("the node kept its boot ID")
	}
}

func TestUpgradeSurgesDrainsAndReimages(t *testing.T) {
	env := parallel(t)
	pool := env.AddPool(azuresim.PoolSpec{Count: 2, Properties: azuresim.Object{"upgradeSettings.drainTimeoutInMinutes": 120}})
	env.Apply(workload.Deployment("web", 4).MaxUnavailable("1"), workload.DaemonSet("logs"))
	before, lost, image := env.Nodes(), podsLost(t, env), publish(pool)

	env.Must(pool.Upgrade(t.Context()))
	env.Must(differ(summary(env), []string{image, image}))
	env.Must(differ(lost(), []string{"logs"}))
	env.Must(differ(env.Node(before[0].Name).UID, before[0].UID))

	surge := pool.Operations()[0].Machines(azuresim.Created)[0]
	for node, want := range map[string][]string{before[0].Name: {"Drain", "Upgrade"}, surge: {"Drain", "Surge"}} {
		var events corev1.EventList
		env.Must(env.Client.List(t.Context(), &events, client.MatchingFields{"involvedObject.name": node, "source": "upgrader"}))
		var reasons []string
		for _, event := range events.Items {
			reasons = append(reasons, event.Reason)
		}
		env.Must(differ(slices.Sorted(slices.Values(reasons)), want))
	}
}

// blockedPool has one node with a pod that its PDB never lets go.
func blockedPool(env *akstest.Env, spec azuresim.PoolSpec) (pool *azuresim.Pool, old, image string) {
	spec.Count = 1
	pool = env.AddPool(spec)
	env.Apply(workload.Deployment("db", 1).MinAvailable("1"))
	return pool, pool.State().Image, publish(pool)
}

func quickTimeout(behavior string) azuresim.PoolSpec {
	return azuresim.PoolSpec{Properties: azuresim.Object{"upgradeSettings.drainTimeoutInMinutes": 2, "upgradeSettings.undrainableNodeBehavior": behavior}}
}

func TestAnUndrainableNodeIsUncordonedByDefault(t *testing.T) {
	env := parallel(t)
	pool, old, _ := blockedPool(env, quickTimeout(""))
	failsWith(t, pool.Upgrade(t.Context()), "UpgradeFailed")
	env.Must(differ(summary(env)[0], old))
}

func TestAQuarantinedNodeIsUpgradedByTheNextPut(t *testing.T) {
	env := parallel(t)
	pool, old, image := blockedPool(env, quickTimeout("Cordon"))
	failsWith(t, pool.Upgrade(t.Context()), "UpgradeFailed")
	env.Must(differ(summary(env), []string{old + " cordoned Quarantined", image}))

	env.Must(env.Client.DeleteAllOf(t.Context(), &policyv1.PodDisruptionBudget{}, client.InNamespace(env.Namespace)))
	env.Must(pool.Apply(t.Context(), func(settings azuresim.Object) { settings.Set("upgradeSettings.drainTimeoutInMinutes", 120) }))
	env.Must(differ(summary(env), []string{image}))
}

func TestSpotNodesAreNotDrained(t *testing.T) {
	env := parallel(t)
	pool, _, image := blockedPool(env, azuresim.PoolSpec{Spot: true})
	lost := podsLost(t, env)
	env.Must(pool.Upgrade(t.Context()))
	env.Must(differ(summary(env), []string{image}))
	env.Must(differ(lost(), []string{"db"}))
	env.Must(differ(env.Nodes()[0].Labels["kubernetes.azure.com/priority"], "spot"))
}

func TestAZeroBudgetRefusesTheUpgrade(t *testing.T) {
	env := parallel(t)
	pool := env.AddPool(azuresim.PoolSpec{Count: 1})
	env.Apply(workload.Deployment("db", 1).MaxUnavailable("0"))
	publish(pool)
	failsWith(t, pool.Upgrade(t.Context()), "UnsatisfiablePDB", env.Namespace+"/db")
}

// This test changes the whole cluster, so it has its own, which also covers Start.
func TestForceUpgradeUnderTheContrarySwitches(t *testing.T) {
	t.Parallel()
	opts := options()
	opts.Azure.Unconfirmed = azuresim.Contrary()
	opts.Pools = []azuresim.PoolSpec{{Name: "only", Count: 1, System: true}}
	opts.AdjustMachine = func(m azuresim.Machine, spec *machine.Spec) { spec.Kernel = m.Image }
	var endpoint string
	opts.Configure = func(c *akscluster.Cluster, _ *sandbox.Options) { endpoint = c.Azure.URL() }
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	cluster, err := akscluster.Start(t.Context(), opts)
	must(err)
	t.Cleanup(cluster.Stop)

	certificate, err := os.ReadFile(cluster.CAFile)
	must(err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certificate)
	connection, err := tls.Dial("tcp", strings.TrimPrefix(endpoint, "https://"), &tls.Config{RootCAs: roots})
	must(err)
	must(connection.Close())

	must(workload.Apply(t.Context(), cluster.Client, workload.Deployment("db", 1).MaxUnavailable("0")))
	pool := cluster.AKS.Pool("only")
	key, image := client.ObjectKey{Name: pool.State().Machines[0].Name}, publish(pool)
	var before, after corev1.Node
	must(cluster.Client.Get(t.Context(), key, &before))
	cluster.AKS.SetForceUpgrade(time.Now().Add(time.Hour))
	must(pool.Upgrade(t.Context()))
	must(cluster.Client.Get(t.Context(), key, &after))
	must(differ(after.Status.NodeInfo.KernelVersion, image))
	if before.UID == after.UID {
		t.Error("the reimaged machine kept its Node")
	}
}

func hasNodes(env *akstest.Env, pool *azuresim.Pool, count int) func() error {
	return func() error { return differ([]int{len(env.Nodes()), pool.State().Count}, []int{count, count}) }
}

func autoscalerSays(env *akstest.Env, parts ...string) func() error {
	return func() error {
		var status corev1.ConfigMap
		err := env.Client.Get(context.Background(), client.ObjectKey{Namespace: "kube-system", Name: autoscaler.StatusConfigMap}, &status)
		for _, part := range parts {
			if err == nil && !strings.Contains(status.Data["status"], part) {
				return fmt.Errorf("no %q in:\n%s", part, status.Data["status"])
			}
		}
		return err
	}
}

func TestTheAutoscalerGrowsToARaisedMinimumOnceThereIsCapacity(t *testing.T) {
	env := parallel(t)
	size := env.OwnSize()
	pool := env.AddPool(azuresim.PoolSpec{Count: 1, MinCount: 1, MaxCount: 3, VMSize: size.Name})
	env.Must(pool.Apply(t.Context(), func(settings azuresim.Object) { settings.Set("minCount", 2) }))
	sandboxtest.Eventually(t, hasNodes(env, pool, 2))

	lift := env.Azure.LimitCapacity(size.Name, 0)
	env.Must(pool.Apply(t.Context(), func(settings azuresim.Object) { settings.Set("minCount", 3) }))
	sandboxtest.Eventually(t, autoscalerSays(env, "name: "+pool.State().ScaleSet, "status: Backoff", "AllocationFailed"))
	lift()
	sandboxtest.Eventually(t, hasNodes(env, pool, 3))
}

func TestTheAutoscalerAddsNodesForPendingPodsUpToTheMaximum(t *testing.T) {
	env := parallel(t)
	pool := env.AddPool(azuresim.PoolSpec{MaxCount: 3})
	env.Apply(workload.Deployment("big", 2).CPU("3"))
	env.Must(hasNodes(env, pool, 2)())
	env.Launch(workload.Deployment("more", 3).CPU("3"))
	sandboxtest.Eventually(t, hasNodes(env, pool, 3))
	sandboxtest.Consistently(t, 300*time.Millisecond, hasNodes(env, pool, 3))
}

func TestTheAutoscalerMovesPodsOffAnIdleNodeAndSparesAProtectedOne(t *testing.T) {
	env := parallel(t)
	pool := env.AddPool(azuresim.PoolSpec{Count: 2, MaxCount: 2})
	idle, protected := &env.Nodes()[0], &env.Nodes()[1]
	env.Edit(protected, func() { protected.Annotations = map[string]string{autoscaler.ScaleDownDisabled: "true"} })
	web := workload.Deployment("web", 1)
	env.Edit(protected, func() { protected.Spec.Unschedulable = true })
	env.Apply(web)
	env.Edit(protected, func() { protected.Spec.Unschedulable = false })

	taints := func(want ...string) error {
		var keys []string
		var node corev1.Node
		err := env.Client.Get(context.Background(), client.ObjectKeyFromObject(idle), &node)
		for _, taint := range node.Spec.Taints {
			keys = append(keys, taint.Key)
		}
		if err != nil {
			return err
		}
		return differ(keys, want)
	}
	sandboxtest.Eventually(t, func() error { return taints(autoscaler.CandidateTaint) })
	atRemoval := make(chan error, 1)
	t.Cleanup(env.Machines.Observe(func(event machine.Event) {
		if event.Kind == machine.Removing && event.Machine.Name() == idle.Name {
			atRemoval <- taints(autoscaler.ToBeDeletedTaint)
		}
	}))
	lost := podsLost(t, env)

	env.Cluster.RemoveIdleAfter(pool, 0)
	sandboxtest.Eventually(t, hasNodes(env, pool, 1))
	env.Must(<-atRemoval)
	env.Must(differ(lost(), nil))
	env.WaitUp(web)
	env.Must(differ(env.Nodes()[0].Name, protected.Name))
}

func TestTheAutoscalerDoesNotWaitForEverForAPodToStop(t *testing.T) {
	env := parallel(t)
	pool := env.AddPool(azuresim.PoolSpec{Count: 2})
	env.Cluster.RemoveIdleAfter(pool, 0)
	for _, node := range env.Nodes() {
		env.Apply(workload.Pod("stuck-"+node.Name).Annotate(autoscaler.SafeToEvict, "true").Fault(machine.IgnoreDeletion).
			Edit(func(pod *corev1.PodTemplateSpec) { pod.Spec.NodeName = node.Name }))
	}
	env.Must(pool.Apply(t.Context(), func(settings azuresim.Object) {
		maps.Copy(settings, azuresim.Object{"enableAutoScaling": true, "minCount": 1, "maxCount": 2})
	}))
	sandboxtest.Eventually(t, hasNodes(env, pool, 1))
}
