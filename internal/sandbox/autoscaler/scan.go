package autoscaler

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodemolt/nodemolt/internal/sandbox/akscluster/evict"
)

// read takes a view of the cluster from the caches, whose listers cannot fail.
func (a *Autoscaler) read(groups []Group) view {
	core, all := a.informers.Core().V1(), labels.Everything()
	v := view{groups: groups, volumes: map[string]*corev1.NodeSelector{}}
	v.nodes, _ = core.Nodes().Lister().List(all)
	v.pods, _ = core.Pods().Lister().List(all)
	v.pdbs, _ = a.informers.Policy().V1().PodDisruptionBudgets().Lister().List(all)
	volumes, _ := core.PersistentVolumes().Lister().List(all)
	for _, volume := range volumes {
		if claim, affinity := volume.Spec.ClaimRef, volume.Spec.NodeAffinity; claim != nil && affinity != nil {
			v.volumes[claim.Namespace+"/"+claim.Name] = affinity.Required
		}
	}
	slices.SortFunc(v.nodes, func(x, y *corev1.Node) int { return strings.Compare(x.Name, y.Name) })
	slices.SortFunc(v.pods, func(x, y *corev1.Pod) int { return strings.Compare(x.Name, y.Name) })
	return v
}

// scan decides once. Whatever fails is decided again by the next scan.
func (a *Autoscaler) scan(ctx context.Context, now time.Time) {
	// Read first: growth that ends after the groups are read is not yet in them.
	growing := a.growingGroups()
	groups := a.cloud.Groups()
	if len(groups) == 0 && a.publishedAt.IsZero() {
		return
	}
	v := a.read(groups)
	growth := v.growth(func(g Group) bool { return !now.Before(a.state(g.Name).backoffUntil) })
	unneeded := v.unneeded()

	since := map[string]time.Time{}
	for _, g := range groups {
		if nodes := growth[g.Name]; nodes > 0 && !growing[g.Name] {
			a.grow(ctx, g.Name, nodes)
		}
		for _, node := range v.nodesOf(g) {
			state := a.state(g.Name)
			first, known := a.unneededSince[node.Name]
			if !known {
				first = now
			}
			switch {
			case state.removing == node.Name:
			case !slices.Contains(unneeded[g.Name], node.Name):
				_ = a.setTaint(ctx, node, "", "")
			case hasTaint(node, CandidateTaint) && state.removing == "" && now.Sub(first) >= state.unneeded:
				since[node.Name] = first
				a.remove(ctx, g.Name, node)
			default:
				since[node.Name] = first
				_ = a.setTaint(ctx, node, CandidateTaint, corev1.TaintEffectPreferNoSchedule)
			}
		}
	}
	a.unneededSince = since

	// A group that has had the autoscaler turned off keeps none of its taints.
	for _, node := range v.nodes {
		if !slices.ContainsFunc(groups, func(g Group) bool { return slices.Contains(g.Nodes, node.Name) }) && a.marked[node.Name] {
			_ = a.setTaint(ctx, node, "", "")
		}
	}
	a.publish(ctx, a.describe(v, unneeded, now), now)
}

func (a *Autoscaler) grow(ctx context.Context, group string, nodes int) {
	a.change(group, func(state *groupState) { state.growing = true })
	a.running.Go(func() {
		err := a.cloud.Grow(ctx, group, nodes)
		a.change(group, func(state *groupState) {
			state.growing, state.failure = false, err
			if err != nil {
				state.backoffUntil = time.Now().Add(a.options.Backoff)
			}
		})
	})
}

// remove taints a node, evicts its pods and deletes it. If that fails, a later scan lifts the taint.
func (a *Autoscaler) remove(ctx context.Context, group string, node *corev1.Node) {
	if a.setTaint(ctx, node, ToBeDeletedTaint, corev1.TaintEffectNoSchedule) != nil {
		return
	}
	a.change(group, func(state *groupState) { state.removing = node.Name })
	a.running.Go(func() {
		defer a.change(group, func(state *groupState) { state.removing = "" })
		drain, cancel := context.WithTimeout(ctx, a.options.Termination)
		defer cancel()
		// A pod that will not stop goes down with its node. One that could not be evicted saves it.
		refused := func(pod *corev1.Pod) bool {
			return pod.Spec.NodeName == node.Name && pod.DeletionTimestamp == nil && !evict.Stays(pod)
		}
		if evict.All(drain, a.client, node.Name, false) == nil || ctx.Err() == nil && !slices.ContainsFunc(a.read(nil).pods, refused) {
			_ = a.cloud.Remove(ctx, group, node.Name)
		}
	})
}

// setTaint leaves a node with one of the autoscaler's taints, or with none if key is empty. It
// fails if the node has changed since the view was taken.
func (a *Autoscaler) setTaint(ctx context.Context, node *corev1.Node, key string, effect corev1.TaintEffect) error {
	if hasTaint(node, CandidateTaint) == (key == CandidateTaint) && hasTaint(node, ToBeDeletedTaint) == (key == ToBeDeletedTaint) {
		return nil
	}
	node = node.DeepCopy()
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == CandidateTaint || t.Key == ToBeDeletedTaint })
	if key != "" {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: key, Value: strconv.FormatInt(time.Now().Unix(), 10), Effect: effect})
	}
	_, err := a.client.CoreV1().Nodes().Update(ctx, node, metav1.UpdateOptions{})
	if err == nil {
		a.marked[node.Name] = key != ""
	}
	return err
}

func hasTaint(node *corev1.Node, key string) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
}
