package autoscaler

import (
	"context"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

// StatusConfigMap is the name of the ConfigMap in kube-system that contains the status.
const StatusConfigMap = "cluster-autoscaler-status"

// heartbeat is how often the status is written when nothing changes.
const heartbeat = 10 * time.Second

type status struct {
	Time             string        `json:"time"`
	AutoscalerStatus string        `json:"autoscalerStatus"`
	ClusterWide      groupStatus   `json:"clusterWide"`
	NodeGroups       []groupStatus `json:"nodeGroups"`
}

type groupStatus struct {
	Name   string `json:"name,omitempty"`
	Health struct {
		Status     string `json:"status"`
		NodeCounts struct {
			Registered struct {
				Total int `json:"total"`
				Ready int `json:"ready"`
			} `json:"registered"`
		} `json:"nodeCounts"`
		CloudProviderTarget *int `json:"cloudProviderTarget,omitempty"`
		MinSize             *int `json:"minSize,omitempty"`
		MaxSize             *int `json:"maxSize,omitempty"`
	} `json:"health"`
	ScaleUp struct {
		Status      string            `json:"status"`
		BackoffInfo map[string]string `json:"backoffInfo,omitempty"`
	} `json:"scaleUp"`
	ScaleDown struct {
		Status     string `json:"status"`
		Candidates int    `json:"candidates,omitempty"`
	} `json:"scaleDown"`
}

func newGroupStatus(nodes []*corev1.Node, growing bool, candidates int) groupStatus {
	var s groupStatus
	s.Health.Status, s.ScaleUp.Status, s.ScaleDown.Status = "Healthy", "NoActivity", "NoCandidates"
	s.Health.NodeCounts.Registered.Total = len(nodes)
	s.Health.NodeCounts.Registered.Ready = len(slices.DeleteFunc(slices.Clone(nodes), func(node *corev1.Node) bool { return !ready(node) }))
	if growing {
		s.ScaleUp.Status = "InProgress"
	}
	if candidates > 0 {
		s.ScaleDown.Status, s.ScaleDown.Candidates = "CandidatesPresent", candidates
	}
	return s
}

func (a *Autoscaler) describe(v view, unneeded map[string][]string, now time.Time) status {
	all := status{AutoscalerStatus: "Running"}
	growing, candidates := false, 0
	for _, g := range v.groups {
		state := a.state(g.Name)
		s := newGroupStatus(v.nodesOf(g), state.growing, len(unneeded[g.Name]))
		s.Name, s.Health.CloudProviderTarget, s.Health.MinSize, s.Health.MaxSize = g.Name, &g.Target, &g.Min, &g.Max
		if state.failure != nil && now.Before(state.backoffUntil) {
			s.ScaleUp.Status = "Backoff"
			s.ScaleUp.BackoffInfo = map[string]string{"errorCode": "cloudProviderError", "errorMessage": state.failure.Error()}
		}
		all.NodeGroups = append(all.NodeGroups, s)
		growing, candidates = growing || state.growing, candidates+len(unneeded[g.Name])
	}
	all.ClusterWide = newGroupStatus(v.nodes, growing, candidates)
	return all
}

func (a *Autoscaler) publish(ctx context.Context, next status, now time.Time) {
	if reflect.DeepEqual(next, a.published) && now.Sub(a.publishedAt) < heartbeat {
		return
	}
	stamped := next
	stamped.Time = now.UTC().String()
	text, err := yaml.Marshal(stamped)
	if err != nil {
		return
	}
	configMaps := a.client.CoreV1().ConfigMaps(metav1.NamespaceSystem)
	configMap := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: StatusConfigMap}, Data: map[string]string{"status": string(text)}}
	if _, err = configMaps.Update(ctx, configMap, metav1.UpdateOptions{}); apierrors.IsNotFound(err) {
		_, err = configMaps.Create(ctx, configMap, metav1.CreateOptions{})
	}
	if err == nil {
		a.published, a.publishedAt = next, now
	}
}
