package pdb_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/rollout/pdb"
	"github.com/nodemolt/nodemolt/internal/sandbox/controlplane"
)

const randomScenarios = 80

// TestAgainstTheControlPlane compares every count with the disruption controller, and every verdict
// against the Eviction API: first as the pods are, and then once all have turned healthy.
func TestAgainstTheControlPlane(t *testing.T) {
	ctx := t.Context()
	cp, err := controlplane.Start(ctx, controlplane.Options{NoScheduler: true})
	must(t, err)
	t.Cleanup(cp.Stop)
	client, err := kubernetes.NewForConfig(cp.Config())
	must(t, err)

	scenarios := knownScenarios()
	for seed := range uint64(randomScenarios) {
		scenarios = append(scenarios, randomScenario(seed))
	}
	states := populate(t, client, scenarios)

	var before map[cluster.Key]pdb.Verdict
	var s *cluster.Snapshot
	eventually(t, func() (err error) { s, before, err = compare(ctx, client); return err })
	seen := map[pdb.Verdict]int{}
	for _, verdict := range before {
		seen[verdict]++
	}
	t.Logf("%d budgets; verdicts: %v", len(s.PDBs), seen)
	for _, verdict := range []pdb.Verdict{pdb.Evictable, pdb.WaitingOnHealth, pdb.BlockedForGood, pdb.SeveralPDBs} {
		if seen[verdict] < 15 {
			t.Errorf("only %d pods are %s, too few to test it", seen[verdict], verdict)
		}
	}
	for _, sc := range scenarios {
		for key, state := range states {
			if want, known := sc.want[state]; known && key.Namespace == sc.name && before[key] != want {
				t.Errorf("%v %v: pod in state %c is %s, want %s", sc.apps, sc.pdbs, state, before[key], want)
			}
		}
	}

	for _, p := range s.Pods {
		if !p.Ready && !p.Finished() && !p.Terminating() {
			must(t, setState(ctx, client, p.Namespace, p.Name, ready))
		}
	}
	// A pod's change wakes only one of its PDBs, so the controller is made to count them all again.
	for key := range s.PDBs {
		_, err := client.PolicyV1().PodDisruptionBudgets(key.Namespace).Patch(ctx, key.Name, types.MergePatchType, []byte(`{"metadata":{"labels":{"healed":"true"}}}`), metav1.PatchOptions{})
		must(t, err)
	}
	var after map[cluster.Key]pdb.Verdict
	eventually(t, func() (err error) { s, after, err = compare(ctx, client); return err })
	for key, was := range before {
		// Of an owner that a PDB selects in part, an unhealthy pod may or may not turn out to be selected.
		inPart := was == pdb.WaitingOnHealth && selectsFirst(s.Pods[key].PDBs()[0])
		if was == pdb.BlockedForGood && after[key] != was || was == pdb.WaitingOnHealth && after[key] != pdb.Evictable && !inPart {
			t.Errorf("%s was %s, and with every pod healthy is %s", key, was, after[key])
		}
	}
}

func selectsFirst(b *cluster.PDB) bool { return strings.Contains(b.Selector.String(), "first") }

func populate(t *testing.T, client kubernetes.Interface, scenarios []scenario) map[cluster.Key]byte {
	ctx, total, replaced := t.Context(), 0, 0
	for _, sc := range scenarios {
		_, err := client.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: sc.name}}, metav1.CreateOptions{})
		must(t, err)
	}
	for _, sc := range scenarios {
		eventually(t, func() error {
			_, err := client.CoreV1().ServiceAccounts(sc.name).Get(ctx, "default", metav1.GetOptions{})
			return err
		})
		for _, a := range sc.apps {
			must(t, a.create(ctx, client, sc.name))
			if total += len(a.states); a.kind != "Pod" {
				replaced += strings.Count(a.states, string(failed)) + strings.Count(a.states, string(terminating))
			}
		}
	}
	await := func(count int) (pods *corev1.PodList) {
		eventually(t, func() (err error) {
			if pods, err = client.CoreV1().Pods("").List(ctx, metav1.ListOptions{}); err == nil && len(pods.Items) != count {
				return fmt.Errorf("%d of %d pods exist", len(pods.Items), count)
			}
			return err
		})
		return pods
	}
	pods, states := await(total), map[cluster.Key]byte{}
	for _, sc := range scenarios {
		for _, a := range sc.apps {
			posed, err := a.pose(ctx, client, sc.name, pods.Items)
			must(t, err)
			for name, state := range posed {
				states[cluster.Key{Namespace: sc.name, Name: name}] = state
			}
		}
	}
	await(total + replaced)
	for _, sc := range scenarios {
		for i, spec := range sc.pdbs {
			pdb := &policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("budget-", i)}, Spec: spec}
			_, err := client.PolicyV1().PodDisruptionBudgets(sc.name).Create(ctx, pdb, metav1.CreateOptions{})
			must(t, err)
		}
	}
	return states
}

// compare fails for as long as the controllers are still at work, and for good if we disagree with them.
func compare(ctx context.Context, client kubernetes.Interface) (*cluster.Snapshot, map[cluster.Key]pdb.Verdict, error) {
	s, uncounted, err := snapshots(ctx, client)
	if err != nil {
		return nil, nil, err
	}
	var errs []error
	for key, b := range s.PDBs {
		c := pdb.Recount(uncounted, uncounted.PDBs[key])
		got, want := [...]any{c.Expected, c.Desired, c.Healthy, c.Allowed, c.SyncFailure != ""}, [...]any{b.Expected, b.Desired, b.Healthy, b.Allowed, b.SyncFailure != ""}
		// The pods of an owner that a snapshot cannot contain stand in for its replicas, which is right only if all are selected.
		guess := c.Unseen.Kind == "ReplicationController" && selectsFirst(b) && c.Healthy == b.Healthy
		if got != want && !guess || b.Stale && b.SyncFailure == "" {
			errs = append(errs, fmt.Errorf("%s: recounted %v, the controller has %v", key, got, want))
		}
	}
	if len(errs) > 0 {
		return nil, nil, errors.Join(errs...)
	}
	verdicts, judge, recounting := map[cluster.Key]pdb.Verdict{}, pdb.NewJudge(s), pdb.NewJudge(uncounted)
	for key, p := range s.Pods {
		verdict, _ := judge.Verdict(p)
		verdicts[key] = verdict
		recounted, _ := recounting.Verdict(uncounted.Pods[key])
		if recounted != verdict && (recounted != pdb.Undecided || pdb.Recount(s, p.PDBs()[0]).Unseen.Kind != "ReplicationController") {
			errs = append(errs, fmt.Errorf("%s is %s, but %s without the budget's status", key, verdict, recounted))
		}
		want := http.StatusTooManyRequests
		switch verdict {
		case pdb.Evictable:
			want = http.StatusCreated
		case pdb.SeveralPDBs:
			want = http.StatusInternalServerError
		}
		if got := tryEviction(ctx, client, key); got != want || pdb.Allows(p) != (got == http.StatusCreated) || verdict == pdb.Undecided {
			errs = append(errs, fmt.Errorf("%s is %s and Allows is %v, but its eviction gives %d", key, verdict, pdb.Allows(p), got))
		}
	}
	return s, verdicts, errors.Join(errs...)
}

// tryEviction is safe as a dry run here, where there is no webhook to take it for real.
func tryEviction(ctx context.Context, client kubernetes.Interface, pod cluster.Key) int {
	err := client.CoreV1().RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("eviction").
		Param("dryRun", metav1.DryRunAll).Body(&policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}}).
		MaxRetries(0).Do(ctx).Error()
	if err == nil {
		return http.StatusCreated
	}
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return int(status.ErrStatus.Code)
	}
	return 0
}

// snapshots returns the cluster twice: as it is, and with no status on any PDB.
func snapshots(ctx context.Context, client kubernetes.Interface) (s, uncounted *cluster.Snapshot, err error) {
	s, uncounted = cluster.New(""), cluster.New("")
	add := func(list runtime.Object, err error) error {
		if err != nil {
			return err
		}
		return meta.EachListItem(list, func(o runtime.Object) error {
			s.Set(o)
			if pdb, ok := o.(*policyv1.PodDisruptionBudget); ok {
				o = &policyv1.PodDisruptionBudget{ObjectMeta: pdb.ObjectMeta, Spec: pdb.Spec}
			}
			uncounted.Set(o)
			return nil
		})
	}
	all := metav1.ListOptions{}
	return s, uncounted, errors.Join(
		add(client.CoreV1().Pods("").List(ctx, all)), add(client.PolicyV1().PodDisruptionBudgets("").List(ctx, all)),
		add(client.AppsV1().Deployments("").List(ctx, all)), add(client.AppsV1().ReplicaSets("").List(ctx, all)),
		add(client.AppsV1().StatefulSets("").List(ctx, all)),
	)
}

func eventually(t *testing.T, try func() error) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(300 * time.Millisecond) {
		if err := try(); err == nil {
			return
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
