package workload

import (
	"context"
	"errors"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodemolt/nodemolt/internal/sandbox/machine"
)

// Apply is Create and then Wait.
func Apply(ctx context.Context, c client.Client, workloads ...*Workload) error {
	if err := Create(ctx, c, workloads...); err != nil {
		return err
	}
	return Wait(ctx, c, workloads...)
}

// Create creates the workloads, and their namespaces if need be.
func Create(ctx context.Context, c client.Client, workloads ...*Workload) error {
	namespaces := map[string]bool{}
	for _, w := range workloads {
		if !namespaces[w.namespace] {
			if err := EnsureNamespace(ctx, c, w.namespace); err != nil {
				return err
			}
			namespaces[w.namespace] = true
		}
		for _, object := range w.Objects() {
			if err := c.Create(ctx, object); err != nil {
				return fmt.Errorf("create workload %s/%s: %w", w.namespace, w.name, err)
			}
		}
	}
	return nil
}

// EnsureNamespace returns once a namespace exists and can take pods.
func EnsureNamespace(ctx context.Context, c client.Client, name string) error {
	for _, object := range []client.Object{
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}},
		&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: name, Name: "default"}},
	} {
		if err := c.Create(ctx, object); err != nil && !apierrors.IsAlreadyExists(err) {
			return fmt.Errorf("create namespace %s: %w", name, err)
		}
	}
	return nil
}

// Wait returns once every pod has come as far as it ever will, which for most is Ready, and each
// PDB's status says so. When the context ends first, the error names what was missing.
func Wait(ctx context.Context, c client.Client, workloads ...*Workload) error {
	for _, w := range workloads {
		var missing error
		for pause := 20 * time.Millisecond; ; pause = min(pause*3/2, 500*time.Millisecond) {
			err := w.settled(ctx, c)
			if err == nil {
				break
			}
			if ctx.Err() == nil {
				missing = err
			}
			select {
			case <-ctx.Done():
				return fmt.Errorf("wait for workload %s/%s: %w", w.namespace, w.name, errors.Join(missing, ctx.Err()))
			case <-time.After(pause):
			}
		}
	}
	return nil
}

// Pods lists the workload's pods, terminating and finished ones too.
func (w *Workload) Pods(ctx context.Context, c client.Client) ([]corev1.Pod, error) {
	var pods corev1.PodList
	err := c.List(ctx, &pods, client.InNamespace(w.namespace), client.MatchingLabels{AppLabel: w.name})
	return pods.Items, err
}

func (w *Workload) settled(ctx context.Context, c client.Client) error {
	key, want := client.ObjectKey{Namespace: w.namespace, Name: w.name}, w.replicas
	if w.kind == daemonSet {
		var set appsv1.DaemonSet
		if err := c.Get(ctx, key, &set); err != nil {
			return err
		}
		if set.Status.ObservedGeneration < set.Generation {
			return errors.New("the DaemonSet has no status yet")
		}
		want = set.Status.DesiredNumberScheduled
	}
	pods, err := w.Pods(ctx, c)
	if err != nil {
		return err
	}
	var up, healthy int32
	var why string
	for _, pod := range pods {
		if pod.DeletionTimestamp != nil {
			continue
		}
		if condition(pod, corev1.PodReady).Status == corev1.ConditionTrue {
			up, healthy = up+1, healthy+1
		} else if w.atRestUnready(pod) {
			up++
		} else if message := condition(pod, corev1.PodScheduled).Message; message != "" {
			why = "; " + pod.Name + ": " + message
		}
	}
	if up < want {
		return fmt.Errorf("%d of %d pods are up%s", up, want, why)
	}
	if w.pdb == nil {
		return nil
	}
	var pdb policyv1.PodDisruptionBudget
	if err := c.Get(ctx, key, &pdb); err != nil {
		return err
	}
	if pdb.Status.ObservedGeneration < pdb.Generation || pdb.Status.CurrentHealthy != healthy {
		return fmt.Errorf("the PodDisruptionBudget counts %d of %d healthy pods", pdb.Status.CurrentHealthy, healthy)
	}
	return nil
}

func (w *Workload) atRestUnready(pod corev1.Pod) bool {
	if w.behavior.Fault == machine.CrashLoop || w.behavior.Fault == machine.NeverStart {
		return len(pod.Status.ContainerStatuses) > 0
	}
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed && w.behavior.Exit != nil
}

func condition(pod corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for _, c := range pod.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return corev1.PodCondition{}
}
