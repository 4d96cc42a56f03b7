package controller

import (
	"context"
	"encoding/json"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/phrase"
	"github.com/nodemolt/nodemolt/internal/policy"
	"github.com/nodemolt/nodemolt/internal/policy/upkeep"
	"github.com/nodemolt/nodemolt/internal/rollout/node"
)

// The engine watches policies itself, so that it never takes a node for ungoverned only because they are not yet read.
const policiesKind cluster.Kind = "PoolPolicy"

func policiesResource() cluster.Resource {
	return cluster.Resource{
		Kind: policiesKind, GroupVersionResource: v1alpha1.GroupVersion.WithResource("poolpolicies"),
		New: func() runtime.Object { return &v1alpha1.PoolPolicy{} },
	}
}

// upkeepMemory is what keepUp needs beside the snapshot.
type upkeepMemory struct {
	policies map[string]*v1alpha1.PoolPolicy
	losses   upkeep.Losses
}

func (u *upkeepMemory) note(id objectID, object client.Object) {
	if p, ok := object.(*v1alpha1.PoolPolicy); ok {
		if u.policies == nil {
			u.policies = map[string]*v1alpha1.PoolPolicy{}
		}
		u.policies[id.Name] = p
	} else if id.kind == policiesKind {
		delete(u.policies, id.Name)
	}
}

func (u *upkeepMemory) claims() policy.Claims {
	all := make([]v1alpha1.PoolPolicy, 0, len(u.policies))
	for _, p := range u.policies {
		all = append(all, *p)
	}
	return policy.NewClaims(all)
}

// keepUp does what policies ask of single nodes. It reports whether nothing is left to do or to wait for.
func (e *engine) keepUp(ctx context.Context) (settled bool) {
	memory, now := &e.fleet.upkeep, time.Now()
	claims := memory.claims()
	memory.losses.Observe(e.fleet.Snapshot, claims, now)
	steps, waiting := upkeep.Next(upkeep.Input{Fleet: e.fleet.Snapshot, Claims: claims, Losses: &memory.losses, Now: now})

	var stored, tainted []upkeep.Step
	var states, nodes []client.Object
	for _, step := range steps {
		if step.Next != nil {
			stored, states = append(stored, step), append(states, step.Next)
		} else {
			tainted, nodes = append(tainted, step), append(nodes, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: step.Node.Name}})
		}
	}
	ok, _ := e.write(ctx, cluster.States, states, func(ctx context.Context, i int) error {
		if stored[i].Empty {
			if err := e.confirmEmpty(ctx, &node.Run{}, node.Member{Node: stored[i].Node, Record: &v1alpha1.NodeProgress{}}); err != nil {
				return err
			}
		}
		return e.client.Update(ctx, states[i])
	})
	for i, step := range stored {
		if ok[i] && step.News != (upkeep.News{}) {
			e.tellOfNode(step)
		}
	}
	e.write(ctx, cluster.Nodes, nodes, func(ctx context.Context, i int) error {
		patch, err := json.Marshal(map[string]any{
			"metadata": map[string]any{"resourceVersion": tainted[i].Node.ResourceVersion},
			"spec":     map[string]any{"taints": tainted[i].Taints},
		})
		if err != nil {
			return err
		}
		return e.client.Patch(ctx, nodes[i], client.RawPatch(types.MergePatchType, patch))
	})
	return len(steps) == 0 && !waiting
}

// tellOfNode records the event on the policy, which outlives the node.
func (e *engine) tellOfNode(step upkeep.Step) {
	kind, message := corev1.EventTypeNormal, phrase.Clip(step.News.Message, maxNoteBytes)
	if step.News.Alert {
		kind = corev1.EventTypeWarning
	}
	e.log.Info(message, "node", step.Node.Name, "event", step.News.Reason)
	if step.Policy != nil {
		node := &corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: step.Node.Name, UID: step.Node.UID}
		e.events.Eventf(step.Policy, node, kind, step.News.Reason, string(v1alpha1.ActionPatch), "%s", message)
	}
}
