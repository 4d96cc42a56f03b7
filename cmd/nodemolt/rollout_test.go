package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/sandbox/machine"
	"github.com/nodemolt/nodemolt/internal/sandbox/sandboxtest"
	"github.com/nodemolt/nodemolt/internal/sandbox/workload"
	"github.com/nodemolt/nodemolt/internal/view"
)

func TestRestartWaits(t *testing.T) {
	t.Parallel()
	env := shared.Env(t)
	machines := env.AddNodes(3)
	env.Apply(workload.Deployment("web", 3).MaxUnavailable("1"))
	u, rollout := adminOf(t, env), rolloutNamed(t, env, env.Pool)

	c := u.run("restart --pool %s --name %s --canary 0 --wait", strings.ToUpper(env.Pool), env.Pool).exits(0).
		says("in context ", "3 nodes: "+env.NodeName(0)+", "+env.NodeName(1)+" and "+env.NodeName(2)).prints("Succeeded: 3/3 done")
	if strings.Contains(c.transcript(), "\x1b") || strings.Contains(c.transcript(), "[y/N]") {
		t.Errorf("a pipe got escape codes or a question\n%s", c.transcript())
	}
	for _, m := range machines {
		if m.Reboots() != 1 {
			t.Errorf("%s rebooted %d times", m.Name(), m.Reboots())
		}
	}
	if env.Refresh(rollout); rollout.Spec.Pool != env.Pool || rollout.Spec.Strategy.Canaries() != 0 {
		t.Errorf("got spec %+v", rollout.Spec)
	}
	env.Judge()

	var model view.Rollout
	if u.run("status noderollout.nodemolt.io/%s -o json", env.Pool).exits(0).decode(&model); model.Phase != v1alpha1.RolloutSucceeded || model.Nodes.Done != 3 {
		t.Errorf("got %+v", model)
	}
	var overview view.Overview
	u.run("status -o json").ends().decode(&overview)
	counted := slices.ContainsFunc(overview.Pools, func(p view.Pool) bool { return p.Name == env.Pool && p.Ready == 3 && *p.Agents == 3 })
	if !counted || overview.Controller != view.ControllerRunning {
		t.Errorf("got %+v", overview)
	}
	u.run("status %s --watch", env.Pool).exits(0).prints("Succeeded")
	u.run("restart --pool %s --name %[1]s", env.Pool).refuses(2, "already a rollout", "--name")
	u.run("pause %s", env.Pool).refuses(1, "Succeeded")
	u.run("cancel %s", env.Pool).exits(0).prints("already ended as Succeeded")
}

func TestDrainByAnotherLabel(t *testing.T) {
	t.Parallel()
	env := shared.Env(t)
	env.AddNodes(1, func(s *machine.Spec) { s.Labels["example.com/rack"] = env.Pool })
	env.AddNodes(1)
	env.KillAgent(env.NodeName(0))
	rolloutNamed(t, env, env.Pool)
	u := adminOf(t, env)

	var result v1alpha1.NodeRollout
	u.run("drain --pool %s --pool-label example.com/rack --name %[1]s --canary 0 --wait -o json", env.Pool).exits(0).says("Succeeded").decode(&result)
	if result.Kind != "NodeRollout" || result.Status.Phase != v1alpha1.RolloutSucceeded {
		t.Errorf("got %+v", result)
	}
	if nodes := env.Nodes(); !nodes[0].Spec.Unschedulable || nodes[1].Spec.Unschedulable {
		t.Error("want the node that was named cordoned, and no other")
	}
	var overview view.Overview
	u.run("status --pool-label example.com/rack -o json").ends().decode(&overview)
	if !slices.ContainsFunc(overview.Pools, func(p view.Pool) bool { return p.Name == env.Pool && p.Nodes == 1 && p.Cordoned == 1 }) {
		t.Errorf("got %+v", overview.Pools)
	}
}

func TestDryRunCanBeApplied(t *testing.T) {
	t.Parallel()
	env := shared.Env(t)
	env.AddNodes(1)
	u := adminOf(t, env)
	c := u.run("restart -l %s=%s --name %[2]s --canary 0 --dry-run", sandboxtest.OwnerLabel, env.Pool).exits(0).says("1 node: " + env.NodeName(0))
	wantUntouched(t, env)

	rollout := rolloutNamed(t, env, env.Pool)
	if output, err := env.ControlPlane.Kubectl(t.Context(), "apply", "-f", u.write("rollout.yaml", c.stdout.String())).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s\n%s", err, output, c.transcript())
	}
	env.WaitPhase(rollout, v1alpha1.RolloutSucceeded)
}

func TestSteer(t *testing.T) {
	t.Parallel()
	env := shared.Env(t)
	env.AddNodes(2)
	// The node stays in flight for as long as its pod takes to stop.
	env.Apply(workload.Deployment("slow", 2).AntiAffinity().Fault(machine.IgnoreDeletion))
	u, rollout := adminOf(t, env), rolloutNamed(t, env, env.Pool)

	u.run("restart --pool %s --name %[1]s --paused", env.Pool).exits(0).prints("/" + env.Pool + " created").says("nodemolt cancel " + env.Pool)
	u.run("pause %s", env.Pool).exits(0).prints("unchanged")
	u.run("status %s", env.Pool).exits(0).prints("Paused")
	u.run("status %s --watch --timeout 1s", env.Pool).exits(1).says("timed out after 1s", "goes on")
	watch := u.run("status %s --watch -o yaml", env.Pool).prints("---\n", "paused: true")

	u.run("resume %s", env.Pool).exits(0).prints("resumed")
	watch.prints("paused: false", "phase: Draining")
	if u.run("pause %s -o json", env.Pool).exits(0).decode(rollout); !rollout.Spec.Suspend {
		t.Error("the rollout is not suspended")
	}
	u.run("cancel %s --wait", env.Pool).exits(0).prints("Cancelled")
	watch.exits(1).prints("phase: Cancelled").says("was cancelled")
	if env.Refresh(rollout); !rollout.CancelRequested() || slices.ContainsFunc(env.Nodes(), cordoned) {
		t.Errorf("annotations %v, nodes %v", rollout.Annotations, env.Nodes())
	}
}

func TestWaitEndsButTheRolloutStays(t *testing.T) {
	t.Parallel()
	env := shared.Env(t)
	env.AddNodes(1)
	u := adminOf(t, env)
	wait := func(suffix, flags string) (*command, *v1alpha1.NodeRollout) {
		return u.run("restart --pool %s --name %[1]s-%s --paused --wait %s", env.Pool, suffix, flags).prints("Paused"), rolloutNamed(t, env, env.Pool+"-"+suffix)
	}
	c, rollout := wait("a", "--kubeconfig "+env.ControlPlane.Kubeconfig())
	c.signal(os.Interrupt).exits(1).says("The rollout goes on", "Cancel it: nodemolt cancel "+rollout.Name+" --kubeconfig "+env.ControlPlane.Kubeconfig())
	if env.Refresh(rollout); rollout.CancelRequested() {
		t.Error("Ctrl-C cancelled the rollout")
	}

	c, _ = wait("b", "--timeout 1s")
	c.exits(1).says("rollout "+rollout.Name+" does the same", "timed out after 1s")

	c, rollout = wait("c", "")
	env.Must(env.Client.Delete(t.Context(), rollout))
	c.exits(1).says("was deleted")
}

func TestWaitReportsAFailure(t *testing.T) {
	t.Parallel()
	env := shared.Env(t)
	env.AddNodes(1, func(s *machine.Spec) { s.Faults.NeverReturns = true })
	rolloutNamed(t, env, env.Pool)
	u := adminOf(t, env)
	u.run("restart --node %s --name %s --node-timeout 2s --wait", env.NodeName(0), env.Pool).exits(1).
		prints(env.NodeName(0) + ": Failed").says("rollout " + env.Pool + " failed")
	u.run("status %s", env.Pool).exits(1).prints("Failed", env.NodeName(0))
}

func TestHeldByPreflight(t *testing.T) {
	t.Parallel()
	env := shared.Env(t)
	machines := env.AddNodes(2)
	env.Apply(workload.Deployment("cart", 2).MaxUnavailable("0"))
	u := adminOf(t, env)
	restart := func(suffix, flags string) *command {
		rolloutNamed(t, env, env.Pool+suffix)
		return u.run("restart --pool %s --name %[1]s%s --canary 0 --wait %s", env.Pool, suffix, flags)
	}
	patient := restart("-patient", "--timeout 4m").prints("Held")
	impatient, stalled := restart("", ""), restart("-stalled", "--drain-timeout 2s --timeout 4m")

	blocker := "PodDisruptionBudget " + env.Namespace + "/cart"
	stalled.exits(1).says("is stalled")
	u.run("cancel %s-stalled --wait", env.Pool).exits(0)
	impatient.exits(1).prints("Block: "+blocker, "fix: kubectl").says("blocked by pre-flight", "goes on by itself")
	u.run("status %s", env.Pool).exits(0).prints("Held", blocker, "fix: kubectl")
	u.run("cancel %s --wait", env.Pool).exits(0)
	if machines[0].Reboots()+machines[1].Reboots() > 0 || !patient.running() {
		t.Fatalf("want no reboot, and --timeout to keep --wait going\n%s", patient.transcript())
	}

	pdb := &policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Name: "cart"}}
	env.Edit(pdb, func() { pdb.Spec.MaxUnavailable = new(intstr.FromInt32(1)) })
	patient.exits(0).prints("Succeeded: 2/2 done")
}

func TestNodesWithNoAgent(t *testing.T) {
	t.Parallel()
	env := shared.Env(t)
	env.KillAgent(env.NodeName(1))
	env.KillAgent(env.NodeName(2))
	env.AddNodes(3)
	u := adminOf(t, env)

	refused := u.run("restart --pool %s", env.Pool)
	late, proceeding := rolloutNamed(t, env, "late-agent"), rolloutNamed(t, env, "no-agent")
	waiting := u.run("restart --node %s --name %s --paused", env.NodeName(2), late.Name).says("Waiting up to 30s for the agents")
	env.StartAgent(env.NodeName(2))
	waiting.exits(0)
	u.run("restart --pool %s --name %s --paused --when-blocked proceed", env.Pool, proceeding.Name).exits(0).says("warning: no live agent", env.NodeName(1))

	refused.refuses(1, "no live agent on 1 node ("+env.NodeName(1)+")", "nodemolt-agent", "--when-blocked=Proceed")
	wantUntouched(t, env)
}

func TestBadTargets(t *testing.T) {
	t.Parallel()
	env := shared.Env(t)
	env.AddNodes(1)
	u := adminOf(t, env)
	for flags, want := range map[string][]string{
		"--pool wrokers":                       {`no pool "wrokers"`, env.Pool},
		"--pool wrokers --dry-run":             {`no pool "wrokers"`, env.Pool},
		"-l tier=none":                         {`no node matches the selector "tier=none"`, "--show-labels"},
		"--node " + env.NodeName(0) + ",ghost": {`no node "ghost"`},
		"--all --token stale":                  {"does not accept your credentials"},
	} {
		u.run("restart --name %s %s", env.Pool, flags).refuses(2, want...)
	}
	u.run("status ghost").refuses(2, `no rollout "ghost"`)
	u.run("cancel ../ghost").refuses(2, `no rollout "../ghost"`)
	wantUntouched(t, env)
}

func TestMissingPermissions(t *testing.T) {
	t.Parallel()
	env := shared.Env(t)
	env.AddNodes(1)
	u := adminOf(t, env)
	grant := func(verb, group, resource string) {
		name := env.Pool + "-" + verb + "-" + resource
		env.Create(
			&rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: name}, Rules: []rbacv1.PolicyRule{{Verbs: []string{verb}, APIGroups: []string{group}, Resources: []string{resource}}}},
			&rbacv1.ClusterRoleBinding{
				ObjectMeta: metav1.ObjectMeta{Name: name}, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: name},
				Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: env.Pool}},
			})
		sandboxtest.Eventually(t, func() error {
			return env.ControlPlane.Kubectl(t.Context(), "auth", "can-i", verb, strings.TrimSuffix(resource+"."+group, "."), "--as", env.Pool).Run()
		})
	}
	as := func(line string) *command { return u.run("%s --as %s", line, env.Pool) }
	restart := "restart --paused --pool " + env.Pool + " --name " + env.Pool

	as(restart).refuses(2, "you may not list nodes")
	as("install --crds-only").refuses(2, "you may not get namespaces")
	grant("list", "", "nodes")
	as(restart + " --dry-run").exits(0).prints("kind: NodeRollout")
	as("status").exits(2).prints(env.Pool, "unknown").says("you may not list noderollouts.nodemolt.io")
	as(restart).refuses(2, "you may not create noderollouts.nodemolt.io")
	grant("create", "nodemolt.io", "noderollouts")
	as(restart+" --wait").refuses(2, "you may not get noderollouts.nodemolt.io")
	wantUntouched(t, env)

	// This user may not read the Lease or the NodeStates, nor watch.
	grant("get", "nodemolt.io", "noderollouts")
	rolloutNamed(t, env, env.Pool)
	wait := as(restart+" --canary 0 --wait").says("cannot tell whether the controller", "cannot tell whether the agents").prints("Paused")
	as("resume "+env.Pool).refuses(2, "you may not patch noderollouts.nodemolt.io")
	u.run("resume %s", env.Pool).exits(0)
	wait.exits(0).prints("Succeeded")
}

func TestCompletesLiveNames(t *testing.T) {
	t.Parallel()
	env := shared.Env(t)
	env.AddNodes(1)
	rollout := env.Rollout(v1alpha1.NodeRolloutSpec{Suspend: true})
	u := adminOf(t, env)
	u.run("__complete drain --node %s", env.Pool).exits(0).prints(env.NodeName(0) + "\n")
	u.run("__complete cancel %s", env.Pool).exits(0).prints(rollout.Name + "\n")

	// kubectl finds the shim and the plugin on PATH.
	u.write("kubectl_complete-nodemolt", u.run("completion kubectl").exits(0).stdout.String())
	env.Must(os.Symlink(u.program, filepath.Join(u.home, "kubectl-nodemolt")))
	u = u.with("PATH=" + u.home)
	u.program = env.ControlPlane.KubectlPath()
	u.run("__complete nodemolt restart --pool %s", env.Pool[:4]).exits(0).prints(env.Pool + "\n")
}

func cordoned(node corev1.Node) bool { return node.Spec.Unschedulable }
