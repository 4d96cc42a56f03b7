package placement

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	typedv1 "k8s.io/client-go/kubernetes/typed/core/v1"
	typedstoragev1 "k8s.io/client-go/kubernetes/typed/storage/v1"

	"github.com/nodemolt/nodemolt/internal/cluster"
	ft "github.com/nodemolt/nodemolt/internal/cluster/clustertest"
	"github.com/nodemolt/nodemolt/internal/sandbox/controlplane"
)

type realCluster struct {
	*testing.T
	api      typedv1.CoreV1Interface
	csiNodes typedstoragev1.CSINodeInterface
}

func (c realCluster) must(_ any, err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c realCluster) create(objects ...runtime.Object) {
	ctx, options := c.Context(), metav1.CreateOptions{}
	for _, object := range objects {
		switch o := object.(type) {
		case *corev1.Namespace:
			c.must(c.api.Namespaces().Create(ctx, o, options))
		case *corev1.Node:
			c.must(c.api.Nodes().Create(ctx, o, options))
		case *corev1.Pod:
			c.must(c.api.Pods(o.Namespace).Create(ctx, o, options))
		case *storagev1.CSINode:
			c.must(c.csiNodes.Create(ctx, o, options))
		case *corev1.PersistentVolume:
			c.must(c.api.PersistentVolumes().Create(ctx, o, options))
		case *corev1.PersistentVolumeClaim:
			c.must(c.api.PersistentVolumeClaims(o.Namespace).Create(ctx, o, options))
		}
	}
}

func (c realCluster) remove(objects ...runtime.Object) {
	for _, object := range objects {
		switch o := object.(type) {
		case *corev1.Node:
			c.must(nil, c.api.Nodes().Delete(c.Context(), o.Name, metav1.DeleteOptions{}))
		case *corev1.Pod:
			c.must(nil, c.api.Pods(o.Namespace).Delete(c.Context(), o.Name, *metav1.NewDeleteOptions(0)))
		}
	}
}

// schedule offers the scheduler a copy of a pod, and returns the node that it chose, or why it chose none.
func (c realCluster) schedule(p *corev1.Pod) (node, why string) {
	p = p.DeepCopy()
	p.Spec.NodeName = ""
	c.create(p)
	defer c.remove(p)
	c.must(nil, wait.PollUntilContextTimeout(c.Context(), 3*time.Millisecond, time.Minute, false, func(ctx context.Context) (bool, error) {
		got, err := c.api.Pods(p.Namespace).Get(ctx, p.Name, metav1.GetOptions{})
		if err != nil || len(got.Status.Conditions) == 0 {
			return false, err
		}
		node, why = got.Spec.NodeName, got.Status.Conditions[0].Message
		return true, nil
	}))
	return node, why
}

func (c realCluster) replace(n *corev1.Node) {
	c.must(c.api.Nodes().Update(c.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.Name, Labels: n.Labels}, Spec: n.Spec}, metav1.UpdateOptions{}))
}

// compare drains one pod for real and in a session, and reports whether it found a node.
func (c realCluster) compare(s *cluster.Snapshot, n *corev1.Node, p *corev1.Pod) bool {
	pod, x := s.Pods[cluster.Key{Namespace: p.Namespace, Name: p.Name}], New(s)
	result := x.Try(s.Nodes[n.Name], []*cluster.Pod{pod})
	x.Commit(result)
	fits := fitsOnceLifted(x, pod)
	if (len(fits) == 0) != (len(result.Stuck) > 0) {
		c.Fatalf("%s fits on %v, but Try says %v", p.Name, fits, result.Stuck)
	}
	if !n.Spec.Unschedulable {
		cordoned := n.DeepCopy()
		ft.Cordoned(cordoned)
		c.replace(cordoned)
		defer c.replace(n)
	}
	c.remove(p)
	defer c.create(p)
	// The scheduler's caches may lag, so only a disagreement that lasts counts.
	for pause := 10 * time.Millisecond; ; pause *= 2 {
		node, why := c.schedule(p)
		if node == "" && len(fits) == 0 || slices.Contains(fits, node) {
			return node != ""
		}
		if pause > 10*time.Second {
			c.Fatalf("%s: the scheduler chose %q (%s), but the session allows %v %v\n%s", p.Name, node, why, fits, result.Stuck, fmt.Sprint(&p.Spec))
		}
		time.Sleep(pause)
	}
}

// compareAtAttachLimit moves a pod with a volume to the only other node, which has one already.
func (c realCluster) compareAtAttachLimit(limit int32) bool {
	app := fmt.Sprint("limit", limit)
	from, to := ft.Node(app+"-a"), ft.Node(app+"-b")
	objects := []runtime.Object{from, to, &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: to.Name}, Spec: storagev1.CSINodeSpec{
		Drivers: []storagev1.CSINodeDriver{{Name: "example.com", NodeID: to.Name, Allocatable: &storagev1.VolumeNodeResources{Count: &limit}}},
	}}}
	anywhere := &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: host, Operator: corev1.NodeSelectorOpExists}}}}}
	moving := ft.Pod(app, "0", from.Name)
	for _, p := range []*corev1.Pod{moving, ft.Pod(app, "1", to.Name)} {
		objects = append(append(objects, withVolume(p, anywhere)...), p)
	}
	c.create(objects...)
	defer c.remove(objects...)
	return c.compare(ft.Snapshot(objects...), from, moving)
}

func TestAgreesWithTheRealScheduler(t *testing.T) {
	clusters := 20
	if count, err := strconv.Atoi(os.Getenv("NODEMOLT_TEST_CLUSTERS")); err == nil {
		clusters = count
	}
	plane, err := controlplane.Start(t.Context(), controlplane.Options{NoControllerManager: true})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { plane.Stop() })
	kube := kubernetes.NewForConfigOrDie(plane.Config())
	c := realCluster{t, kube.CoreV1(), kube.StorageV1().CSINodes()}
	c.create(tangleNamespaces()...)
	verdicts := map[bool]int{}
	for seed := range uint64(clusters) {
		objects := newTangle(seed, 5).objects()
		s, nodes := ft.Snapshot(append(tangleNamespaces(), objects...)...), map[string]*corev1.Node{}
		c.create(objects...)
		for _, object := range objects {
			switch o := object.(type) {
			case *corev1.Node:
				nodes[o.Name] = o
			case *corev1.Pod:
				verdicts[c.compare(s, nodes[o.Spec.NodeName], o)]++
			}
		}
		slices.Reverse(objects)
		c.remove(objects...)
	}
	for limit, fits := range map[int32]bool{1: false, 2: true} {
		if got := c.compareAtAttachLimit(limit); got != fits {
			t.Errorf("a second volume under an attach limit of %d: fits is %t", limit, got)
		}
	}
	t.Logf("%d pods fit and %d did not", verdicts[true], verdicts[false])
	if min(verdicts[true], verdicts[false]) < clusters {
		t.Errorf("the clusters are too one-sided to show agreement")
	}
}
