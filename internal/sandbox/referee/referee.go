// Package referee watches a cluster and judges whether nodemolt kept its guarantees.
//
// It shares no logic with the engine, so that one mistake cannot hide in both. It records every change,
// and judges by replaying them in the order of their resource versions. That order is valid across kinds
// only because a sandbox has one etcd.
package referee

import (
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// Options adjust a referee.
type Options struct {
	// PoolLabel is the node label that names a pool. By default, those of AKS, EKS, GKE and Karpenter are known.
	PoolLabel string
}

// Referee records a cluster from Start until Stop. Its methods may be called from any goroutine.
type Referee struct {
	opts     Options
	client   kubernetes.Interface
	recorder *recorder
}

// Start returns once the referee has seen the cluster as it is. The context bounds the start only.
// nodemolt's CRDs may be installed later, or never.
func Start(ctx context.Context, config *rest.Config, opts Options) (*Referee, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.RateLimiter = -1, nil
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("start the referee: %w", err)
	}
	recorder, err := startRecorder(ctx, config, client)
	if err != nil {
		return nil, fmt.Errorf("start the referee: %w", err)
	}
	return &Referee{opts: opts, client: client, recorder: recorder}, nil
}

// Stop ends the watches. It may be called more than once.
func (r *Referee) Stop() { r.recorder.stop() }

// BeforeReboot is for a simulator to call when it is about to obey an order to reboot, before it changes
// the node or its pods. A crash is no order. An error also appears in Report.Unchecked.
func (r *Referee) BeforeReboot(ctx context.Context, node string) error {
	return r.witness(ctx, node, rebooted)
}

// BeforeRemoval is BeforeReboot for a machine that is about to be deleted or reimaged.
func (r *Referee) BeforeRemoval(ctx context.Context, node string) error {
	return r.witness(ctx, node, removed)
}

// witness reads the pods live. The version of that list places the instant among the other events.
func (r *Referee) witness(ctx context.Context, node string, act act) error {
	onNode := metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("spec.nodeName", node).String()}
	pods, err := r.client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, onNode)
	if err != nil {
		r.recorder.add(event{missed: true, at: time.Now(), object: &disruption{node: node, act: act}})
		return fmt.Errorf("list the pods of node %s: %w", node, err)
	}
	seen := &disruption{node: node, act: act}
	for i := range pods.Items {
		seen.pods = append(seen.pods, trimPod(&pods.Items[i]))
	}
	r.recorder.add(event{version: parseVersion(pods.ResourceVersion), at: time.Now(), object: seen})
	return nil
}

// AllowDeletion declares that the caller, or a controller that it plays or prompts, deletes a pod.
// An empty name covers the namespace. It applies to the whole record, past and future.
func (r *Referee) AllowDeletion(namespace, name string) {
	r.recorder.add(event{initial: true, object: allowedDeletion{namespace, name}})
}

// AllowEdit declares that the caller, as an admin, takes its own cordon, load balancer label or scale-down
// annotation off a node during a rollout. The API does not record who removed a field.
func (r *Referee) AllowEdit(node string) {
	r.recorder.add(event{initial: true, object: allowedEdit(node)})
}

// SetWindows gives the times at which a pool may be worked on. The last call applies to the whole record,
// and a pool that has had none is always open.
func (r *Referee) SetWindows(pool string, open ...Interval) {
	r.recorder.add(event{initial: true, object: windows{pool, slices.Clone(open)}})
}

// Report judges all that happened before the call. A rollout's cordons, taints and labels are judged once it has ended.
func (r *Referee) Report(ctx context.Context, scope Scope) (Report, error) {
	log, err := r.recorder.catchUp(ctx)
	if err != nil {
		return Report{}, fmt.Errorf("the referee could not catch up with the cluster: %w", err)
	}
	report, nodes := judge(log, r.opts, scope)
	// A scope with a typing mistake must not pass for a clean run.
	for _, name := range scope.Nodes {
		if !slices.Contains(nodes, name) {
			return Report{}, fmt.Errorf("the referee has seen no node %q in its scope", name)
		}
	}
	if scope.Pool != "" && len(nodes) == 0 {
		return Report{}, fmt.Errorf("the referee has seen no node of pool %q", scope.Pool)
	}
	return report, nil
}
