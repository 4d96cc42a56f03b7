package install

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/deploy"
	"github.com/nodemolt/nodemolt/internal/phrase"
)

// A waitNotice says what uninstall waits for: at once, again when that changes, and now and then meanwhile.
type waitNotice struct {
	text string
	told time.Time
}

func (n *waitNotice) tell(c Cluster, text string) {
	if since := time.Since(n.told); since > 30*time.Second || text != n.text && since > 4*time.Second {
		n.text, n.told = text, time.Now()
		c.Notef("Waiting for %s...", text)
	}
}

// remains is what is still there after all was deleted.
type remains struct {
	objects []string
	// stopping pods are on Ready nodes.
	stopping []string
}

func (r remains) String() string {
	text := phrase.List(r.objects, maxNames) + " to go"
	if len(r.stopping) > 0 {
		text += "; still stopping: " + phrase.List(r.stopping, 3)
	}
	return phrase.Line(text)
}

func podOnNode(pod *corev1.Pod) string {
	return fmt.Sprintf("pod %s/%s on node %s", pod.Namespace, pod.Name, pod.Spec.NodeName)
}

// awaitRemoval returns once the deleted objects have gone.
func (c Cluster) awaitRemoval(ctx context.Context, deleted []*unstructured.Unstructured) (waitingFor string, err error) {
	var notice waitNotice
	waitingFor = "the API server"
	err = wait.PollUntilContextCancel(ctx, uninstallPoll, true, func(ctx context.Context) (bool, error) {
		var left remains
		if deleted, err = c.stillThere(ctx, deleted); err != nil {
			return false, err
		}
		for _, object := range deleted {
			left.objects = append(left.objects, deploy.ID(object)+keptBy(object))
		}
		for _, namespace := range []string{v1alpha1.SystemNamespace, v1alpha1.ChecksNamespace} {
			if err := c.sweepPods(ctx, namespace, &left); err != nil {
				return false, err
			}
		}
		if len(deleted) == 0 {
			return true, nil
		}
		waitingFor = left.String()
		notice.tell(c, waitingFor)
		return false, nil
	})
	return waitingFor, errors.Join(ctx.Err(), err)
}

// stillThere reads the objects again.
func (c Cluster) stillThere(ctx context.Context, objects []*unstructured.Unstructured) (left []*unstructured.Unstructured, err error) {
	for _, object := range objects {
		now := object.DeepCopy()
		switch err := c.Get(ctx, client.ObjectKeyFromObject(object), now); {
		case err == nil:
			left = append(left, now)
		case !apierrors.IsNotFound(err):
			return nil, fmt.Errorf("get %s: %w", deploy.ID(object), err)
		}
	}
	return left, nil
}

// keptBy says why a deleted object stays, if it says so. A namespace has a true condition for each cause.
func keptBy(o *unstructured.Unstructured) string {
	var causes []string
	if finalizers := o.GetFinalizers(); len(finalizers) > 0 {
		causes = append(causes, "kept by the finalizer "+phrase.List(finalizers, 3))
	}
	conditions, _, _ := unstructured.NestedSlice(o.Object, "status", "conditions")
	for _, item := range conditions {
		if c, ok := item.(map[string]any); ok && o.GetKind() == "Namespace" && c["status"] == string(corev1.ConditionTrue) {
			causes = append(causes, phrase.Clip(fmt.Sprint(c["message"]), 200))
		}
	}
	if len(causes) == 0 {
		return ""
	}
	return " (" + strings.Join(causes, "; ") + ")"
}

// sweepPods deletes nodemolt's own pods from dead nodes with no grace period. They keep no data, and a kubelet that
// comes back stops them. Those on Ready nodes are added to left.
func (c Cluster) sweepPods(ctx context.Context, namespace string, left *remains) error {
	var pods corev1.PodList
	if err := c.List(ctx, &pods, client.InNamespace(namespace)); err != nil {
		return fmt.Errorf("list pods: %w", err)
	}
	if len(pods.Items) == 0 {
		return nil
	}
	var nodes corev1.NodeList
	if err := c.List(ctx, &nodes); err != nil {
		return fmt.Errorf("list nodes: %w", err)
	}
	ready := readyNodes(nodes.Items)
	for i := range pods.Items {
		pod := &pods.Items[i]
		ended := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
		switch {
		case pod.Spec.NodeName == "" || ended || !isOurs(pod.Labels):
		case ready[pod.Spec.NodeName]:
			left.stopping = append(left.stopping, podOnNode(pod))
		case pod.DeletionGracePeriodSeconds == nil || *pod.DeletionGracePeriodSeconds > 0:
			if err := c.Delete(ctx, pod, client.GracePeriodSeconds(0)); client.IgnoreNotFound(err) != nil {
				return fmt.Errorf("delete %s: %w", podOnNode(pod), err)
			}
			c.Notef("Node %s is not Ready, so pod %s/%s was deleted without waiting for it.", pod.Spec.NodeName, pod.Namespace, pod.Name)
		}
	}
	return nil
}

func readyNodes(nodes []corev1.Node) map[string]bool {
	ready := make(map[string]bool, len(nodes))
	for i := range nodes {
		ready[nodes[i].Name] = slices.ContainsFunc(nodes[i].Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
		})
	}
	return ready
}
