package machine

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// pdbPatience bounds the wait for a disruption controller, which may not be running.
const pdbPatience = 10 * time.Second

// A podRun is what a kubelet remembers of a pod. Only the worker that has the pod's key uses it.
type podRun struct {
	// boot is the machine's boot in which the containers started.
	boot     int
	started  time.Time
	restarts int32
	// deleted is when the kubelet learned of the deletion.
	deleted time.Time
	// hooked is the behavior of a pod without annotations.
	hooked   *Behavior
	attached bool
}

func (s *Simulator) workOnPods() {
	for {
		key, shutdown := s.queue.Get()
		if shutdown {
			return
		}
		// A conflict means that a newer version of the pod is on its way.
		if err := s.syncPod(s.life, key); ignoreNotFound(err) == nil || apierrors.IsConflict(err) {
			s.queue.Forget(key)
		} else {
			s.queue.AddRateLimited(key)
		}
		s.queue.Done(key)
	}
}

func (s *Simulator) syncPod(ctx context.Context, key string) error {
	now := time.Now()
	// Reading the cache under the mutex keeps a pod that was just forgotten from being remembered again.
	s.mu.Lock()
	item, _, _ := s.pods.GetStore().GetByKey(key)
	pod, _ := item.(*corev1.Pod)
	if pod == nil {
		s.mu.Unlock()
		return nil
	}
	m, orphan := s.machines[pod.Spec.NodeName], s.removed[pod.Spec.NodeName]
	if m == nil || !m.servesPods {
		s.mu.Unlock()
		if orphan {
			return s.deleteNow(ctx, pod)
		}
		return nil
	}
	run := s.runs[pod.UID]
	if run == nil {
		run = &podRun{boot: m.boots, started: now}
		s.runs[pod.UID] = run
	}
	boot, daemonSetsFail := m.boots, m.boots > 1 && m.spec.Faults.DaemonSetsFail
	s.mu.Unlock()

	if run.boot != boot {
		run.boot, run.started, run.restarts = boot, now, run.restarts+1
	}
	if pod.DeletionTimestamp != nil && run.deleted.IsZero() {
		run.deleted = now
	}
	behavior, invalid := s.behaviorOf(pod, run)
	if owner := metav1.GetControllerOf(pod); daemonSetsFail && owner != nil && owner.Kind == "DaemonSet" {
		behavior.Fault = CrashLoop
	}
	step := nextStep(pod, behavior, invalid, *run, now)
	if step.again > 0 {
		s.queue.AddAfter(key, step.again)
	}
	return s.take(ctx, pod, run, step, now)
}

func (s *Simulator) behaviorOf(pod *corev1.Pod, run *podRun) (Behavior, error) {
	behavior, found, err := parseBehavior(pod.Annotations)
	if found {
		return behavior, err
	}
	if run.hooked == nil {
		run.hooked = new(s.askHooks(pod))
	}
	return *run.hooked, nil
}

func (s *Simulator) take(ctx context.Context, pod *corev1.Pod, run *podRun, step podStep, now time.Time) error {
	if finished(pod) {
		s.volumes.release(pod.UID)
	} else if !run.attached {
		if err := s.volumes.attach(ctx, pod); err != nil {
			return err
		}
		run.attached = true
	}
	if step.state != unchanged {
		if status := podStatus(pod, step, *run, now); !equality.Semantic.DeepEqual(status, pod.Status) {
			updated := pod.DeepCopy()
			updated.Status = status
			if _, err := s.client.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, updated, metav1.UpdateOptions{}); err != nil {
				return err
			}
		}
	}
	if !step.remove {
		return nil
	}
	if now.Sub(run.deleted) < pdbPatience {
		if err := s.evictionNoticed(ctx, pod); err != nil {
			return err
		}
	}
	return s.deleteNow(ctx, pod)
}

// evictionNoticed fails while a PDB still expects a StatefulSet's pod to go. PDBs know pods by
// name, so one that misses the departure writes the replacement off for two minutes. Only a simulated
// pod stops quickly enough for that to be common.
func (s *Simulator) evictionNoticed(ctx context.Context, pod *corev1.Pod) error {
	if owner := metav1.GetControllerOf(pod); owner == nil || owner.Kind != "StatefulSet" {
		return nil
	}
	pdbs, err := s.client.PolicyV1().PodDisruptionBudgets(pod.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, pdb := range pdbs.Items {
		if _, expected := pdb.Status.DisruptedPods[pod.Name]; expected {
			return fmt.Errorf("PodDisruptionBudget %s has yet to see pod %s leave", pdb.Name, pod.Name)
		}
	}
	return nil
}

// deleteNow is a kubelet's last word on a pod. Only a finalizer keeps it after that.
func (s *Simulator) deleteNow(ctx context.Context, pod *corev1.Pod) error {
	err := s.client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{
		GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(pod.UID)),
	})
	if apierrors.IsConflict(err) {
		return nil
	}
	return ignoreNotFound(err)
}

func (s *Simulator) forget(pod types.UID) {
	s.mu.Lock()
	delete(s.runs, pod)
	s.mu.Unlock()
	s.volumes.release(pod)
}
