package policy

import (
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/provider"
	"github.com/nodemolt/nodemolt/internal/rollout/node"
)

func TestAPolicyForAPoolThatDoesNotExistIsNotReady(t *testing.T) {
	w := newWorld(t, "pool: spot")
	w.want("Ready False PoolNotFound", "the pools are: workers")
	w.Cloud.Pools = []provider.Pool{{Name: "Spot"}}
	w.want("Ready True Working", "0 nodes")
}

func TestAPolicyWhosePinCannotBeDeliveredIsNotReady(t *testing.T) {
	pinned := rolling + "pool: POOL, image: {pin: " + imageOn(time.Unix(18e8, 0)) + "}"
	w := newWorld(t, pinned)
	w.Cloud = nil
	w.want("Ready False ImageUnreachable", "need a cloud provider")

	w = newWorld(t, pinned)
	if ready := meta.FindStatusCondition(Decide(w.Input).Status.Conditions, v1alpha1.ConditionReady); ready.Status != metav1.ConditionUnknown {
		t.Errorf("before the pin is looked for, Ready is %+v", ready)
	}
	w.outcome = node.Failure(v1alpha1.ReasonImageUnreachable, "no snapshot contains it")
	w.want("Ready False ImageUnreachable", "no snapshot contains it")
	w.edit(pinned + ", historyLimit: 1")
	if ready := meta.FindStatusCondition(Decide(w.Input).Status.Conditions, v1alpha1.ConditionReady); ready.Status != metav1.ConditionFalse {
		t.Errorf("during the next try, Ready is %+v", ready)
	}
	w.outcome = nil
	w.want("Ready True Working", "")
}

func TestAnInvalidSelectorKeepsItsNodesFromTheDefaultPolicy(t *testing.T) {
	const typo = "nodeSelector: {matchExpressions: [{key: tier, operator: IN, values: [fragile]}]}"
	w := newWorld(t, restarts)
	w.Cluster.Nodes["a"].Labels["tier"] = "fragile"
	w.Cluster.States["a"].Status.RebootRequired, w.Cluster.States["b"].Status.RebootRequired = true, true
	w.Claims = NewClaims([]v1alpha1.PoolPolicy{*w.Policy, {ObjectMeta: metav1.ObjectMeta{Name: "typo"}, Spec: parse[v1alpha1.PoolPolicySpec](t, typo)}})
	w.want("UpToDate Unknown Conflict", "no policy acts on a, since the nodeSelector of policy typo")
	if !w.Cluster.States["a"].Status.RebootRequired || w.Cluster.States["b"].Status.RebootRequired {
		t.Error("the default policy has not restarted b alone")
	}

	w = newWorld(t, restarts)
	w.outcome, w.Cluster.States["a"].Status.RebootRequired = nil, true
	w.settle()
	w.edit(restarts + ", " + typo)
	if w.want("Ready False InvalidSpec", "nodeSelector"); !w.active().Spec.Suspend || w.active().CancelRequested() {
		t.Errorf("the bad edit has not just paused %+v", w.active())
	}
}

func TestOnlyAPersonsCancellationBacksOff(t *testing.T) {
	pin := func(seconds int64) string {
		return rolling + "pool: POOL, image: {pin: " + imageOn(time.Unix(seconds, 0)) + "}"
	}
	for name, c := range map[string]struct {
		before string
		cancel func(*world)
		active int
	}{
		"an edit that takes a node away": {restarts, func(w *world) {
			w.Cluster.Nodes["a"].Labels["keep"] = "yes"
			w.edit(restarts + ", nodeSelector: {matchLabels: {keep: 'yes'}}")
		}, 1},
		"an edit that ends reboots": {restarts + ", channels: [SecurityPatch]", func(w *world) { w.edit(rolling + "channels: [SecurityPatch]") }, 1},
		"another pin":               {pin(18e8), func(w *world) { w.edit(pin(19e8)) }, 1},
		"a person":                  {restarts, func(w *world) { w.active().Annotations[v1alpha1.CancelAnnotation] = string(w.active().UID) }, 0},
	} {
		w := newWorld(t, c.before)
		w.outcome, w.Cluster.States["a"].Status.RebootRequired, w.Cluster.States["b"].Status.RebootRequired = nil, true, true
		w.settle()
		c.cancel(w)
		r := w.active()
		if !r.CancelRequested() {
			t.Fatalf("%s cancels nothing", name)
		}
		r.Status.Phase, r.Status.Outcome = v1alpha1.RolloutCancelled, &v1alpha1.Outcome{Phase: v1alpha1.RolloutCancelled}
		if w.pass(time.Hour); len(node.Active(w.Cluster)) != c.active {
			t.Errorf("after %s, the status is %+v", name, w.Policy.Status.Pools)
		}
	}
}

func TestAnUnreadablePolicyPausesItsWorkAndKeepsItsNodes(t *testing.T) {
	w := newWorld(t, restarts)
	w.outcome, w.Cluster.States["a"].Status.RebootRequired = nil, true
	w.settle()
	w.Policy.Unreadable = "spec.strategy.canary"
	w.edit("pool: POOL")
	if w.want("Ready False InvalidSpec", "spec.strategy.canary"); !w.active().Spec.Suspend || w.active().CancelRequested() {
		t.Errorf("the policy has not just paused %+v", w.active())
	}
	claims := NewClaims([]v1alpha1.PoolPolicy{*w.Policy, {ObjectMeta: metav1.ObjectMeta{Name: "default"}}})
	if claim := claims.Of(w.Cluster.Nodes["a"]); claim.Policy == nil || claim.Policy.Name != "p" {
		t.Errorf("the node has gone to %+v", claim)
	}
	if got := Inherit(&v1alpha1.NodeRollout{}, claims, w.Cluster.AllNodes(), w.Now); !strings.Contains(got.Conflict, "kubectl edit poolpolicy p") {
		t.Errorf("a one-off rollout inherits %+v", got)
	}
}
