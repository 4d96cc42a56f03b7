package poolplan

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster/clustertest"
	"github.com/nodemolt/nodemolt/internal/provider"
	"github.com/nodemolt/nodemolt/internal/rollout/node"
)

const (
	oldImage = "AKSUbuntu-2204gen2containerd-202602.01.0"
	newImage = "AKSUbuntu-2204gen2containerd-202602.20.0"
)

// started returns a rollout with a surge of 2 that has just claimed a pool of 3.
func started(action v1alpha1.Action) *View {
	now := clustertest.Now()
	r := &v1alpha1.NodeRollout{
		ObjectMeta: metav1.ObjectMeta{Name: "r", UID: "r"},
		Spec:       v1alpha1.NodeRolloutSpec{Action: action, Strategy: v1alpha1.Strategy{MaxSurge: new(intstr.FromInt(2))}},
		Status:     v1alpha1.NodeRolloutStatus{StartTime: new(metav1.NewTime(now))},
	}
	v := &View{
		Run: node.Load(clustertest.Snapshot(r), r), Now: now, Backoff: 5 * time.Second,
		Pool: provider.Pool{Name: clustertest.Pool, Version: "1", State: provider.StateSucceeded, Image: oldImage},
	}
	for range 3 {
		name := v.join(func(n *corev1.Node) { n.CreationTimestamp.Time = now.Add(-time.Hour) })
		v.store(node.Move{Next: v.Enroll(v.Fleet.Nodes[name], false, now)})
	}
	v.Record = v.claim().Record
	return v
}

func (v *View) claim() Decision {
	return Claim(v.Run, v.Fleet.AllNodes(), v.Pool, v.Machines, newImage, v.Now)
}

// join adds a machine and its node to the pool.
func (v *View) join(changes ...func(*corev1.Node)) string {
	name := fmt.Sprint("n", len(v.Fleet.Nodes))
	n := clustertest.Node(name)
	n.Spec.ProviderID, n.CreationTimestamp.Time, n.Labels[node.ImageLabel] = "azure:///"+name, v.Now, v.Pool.Image
	for _, change := range changes {
		change(n)
	}
	v.Fleet.Set(n)
	v.Fleet.Set(&v1alpha1.NodeState{ObjectMeta: metav1.ObjectMeta{Name: name}})
	v.Machines = append(v.Machines, provider.Machine{ID: "/" + name, Name: name})
	v.Pool.Size++
	return name
}

func (v *View) store(moves ...node.Move) {
	for _, move := range moves {
		v.Fleet.Set(move.Next)
	}
	v.Run = node.Load(v.Fleet, v.NodeRollout)
}

// keep stores a decision as the controller would.
func (v *View) keep(d Decision) Decision {
	if v.Record = d.Record; v.Status.Outcome == nil {
		v.Status.Outcome = d.Outcome
	}
	v.store(d.Moves...)
	return d
}

func (v *View) next() Decision { return v.keep(Next(*v)) }

func (v *View) cancel() { v.Status.Outcome = &v1alpha1.Outcome{Phase: v1alpha1.RolloutCancelled} }

// written moves the pool to a new version, at rest in a state.
func (v *View) written(state provider.State) {
	v.Pool.Version, v.Pool.State, v.Pool.Unfinished = v.Pool.Version+"+", state, state.Failed()
}

// surged takes a rollout to where its surge has joined.
func (v *View) surged() {
	v.next()
	v.join()
	v.join()
	v.written(provider.StateSucceeded)
	v.keep(Ended(*v, nil))
	v.next()
}
