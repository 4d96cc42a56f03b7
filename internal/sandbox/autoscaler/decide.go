package autoscaler

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemolt/nodemolt/internal/sandbox/akscluster/evict"
)

// view is the cluster at one moment. Its methods are pure.
type view struct {
	groups []Group
	nodes  []*corev1.Node
	pods   []*corev1.Pod
	pdbs   []*policyv1.PodDisruptionBudget
	// volumes says where each claim, as namespace/name, can be mounted.
	volumes map[string]*corev1.NodeSelector
}

func (v view) nodesOf(g Group) []*corev1.Node {
	return slices.DeleteFunc(slices.Clone(v.nodes), func(node *corev1.Node) bool { return !slices.Contains(g.Nodes, node.Name) })
}

func (v view) unschedulable() []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(v.pods), func(pod *corev1.Pod) bool {
		return pod.Spec.NodeName != "" || pod.DeletionTimestamp != nil || evict.Stays(pod) ||
			!slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
				return c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable
			})
	})
}

// growth says how many nodes to add to each group that may grow.
func (v view) growth(mayGrow func(Group) bool) map[string]int {
	added := map[string]int{}
	layout := v.layout()
	var growable []Group
	for _, g := range v.groups {
		if !g.Paused && mayGrow(g) {
			growable = append(growable, g)
			added[g.Name] = max(g.Min-g.Target, 0)
		}
		// Nodes that are on their way count as room, or each scan would order them again.
		for range g.Target + added[g.Name] - len(slices.DeleteFunc(v.nodesOf(g), starting)) {
			layout.hosts = append(layout.hosts, newHost(g, len(layout.hosts)))
		}
	}
	for _, pod := range v.unschedulable() {
		if layout.place(pod) {
			continue
		}
		for _, g := range growable {
			if h := newHost(g, len(layout.hosts)); g.Target+added[g.Name] < g.Max && layout.fits(pod, h) {
				h.pods = []*corev1.Pod{pod}
				layout.hosts = append(layout.hosts, h)
				added[g.Name]++
				break
			}
		}
	}
	return added
}

func newHost(g Group, number int) host {
	node := g.Template.DeepCopy()
	node.Name = fmt.Sprintf("upcoming-%d", number)
	metav1.SetMetaDataLabel(&node.ObjectMeta, corev1.LabelHostname, node.Name)
	return host{node: node, open: true}
}

// unneeded names the nodes of each group that could all be removed together.
func (v view) unneeded() map[string][]string {
	found := map[string][]string{}
	layout := v.layout()
	// Room that a waiting pod is about to take is not spare.
	for _, pod := range v.unschedulable() {
		layout.place(pod)
	}
	for _, g := range v.groups {
		nodes := slices.DeleteFunc(v.nodesOf(g), func(node *corev1.Node) bool { return hasTaint(node, ToBeDeletedTaint) })
		spare := min(g.Target, len(nodes)) - g.Min
		// Empty nodes go first: removing them moves nothing.
		slices.SortStableFunc(nodes, func(x, y *corev1.Node) int { return len(layout.movers(x.Name)) - len(layout.movers(y.Name)) })
		for _, node := range nodes {
			if g.Paused || len(found[g.Name]) >= spare || !v.removable(layout, node) {
				continue
			}
			if rest, fits := layout.without(node.Name); fits {
				layout = rest
				found[g.Name] = append(found[g.Name], node.Name)
			}
		}
	}
	return found
}

func (v view) removable(l *layout, node *corev1.Node) bool {
	if node.Annotations[ScaleDownDisabled] == "true" || !ready(node) || starting(node) {
		return false
	}
	used := requests(l.find(node.Name).pods...)
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		if allocatable := node.Status.Allocatable[name]; used[name]*2 >= allocatable.MilliValue() {
			return false
		}
	}
	evictions := map[*policyv1.PodDisruptionBudget]int32{}
	for _, pod := range l.movers(node.Name) {
		budgeted := false
		for _, pdb := range v.pdbs {
			if pdb.Namespace != pod.Namespace || !selects(pdb.Spec.Selector, pod) {
				continue
			}
			budgeted = true
			if evictions[pdb]++; evictions[pdb] > pdb.Status.DisruptionsAllowed {
				return false
			}
		}
		if !safeToEvict(pod, budgeted) {
			return false
		}
	}
	return true
}

func safeToEvict(pod *corev1.Pod, budgeted bool) bool {
	if choice := pod.Annotations[SafeToEvict]; choice == "true" || choice == "false" {
		return choice == "true"
	}
	expendable := strings.Split(pod.Annotations[SafeToEvictLocalVolumes], ",")
	losesData := slices.ContainsFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool {
		local := volume.HostPath != nil || volume.EmptyDir != nil && volume.EmptyDir.Medium != corev1.StorageMediumMemory
		return local && !slices.Contains(expendable, volume.Name)
	})
	return !losesData && metav1.GetControllerOf(pod) != nil && (budgeted || pod.Namespace != metav1.NamespaceSystem)
}

// starting reports whether the node has a start-up taint, with which it counts as still on its way.
func starting(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool {
		return strings.HasPrefix(t.Key, "startup-taint.cluster-autoscaler.kubernetes.io/")
	})
}

func ready(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}
