package load

import (
	"cmp"
	"context"
	"errors"
	"path"
	"regexp"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/nodemolt/nodemolt/internal/phrase"
	"github.com/nodemolt/nodemolt/internal/preflight"
)

const (
	autoscalerStatusName = "cluster-autoscaler-status"
	// autoscalerSilence is when a status, which is rewritten every few seconds, is taken as left behind.
	autoscalerSilence = 15 * time.Minute
)

// Autoscaler reads how far the cluster autoscaler may grow these pools. With no autoscaler, or one whose
// status cannot be read, there is no headroom, which errs towards finding too little room.
func Autoscaler(ctx context.Context, config *rest.Config, pools []string) (found preflight.Autoscaler) {
	c, err := newClient(config)
	if err == nil {
		found, err = c.autoscaler(ctx, pools)
	}
	if err != nil {
		found.Unread = err.Error()
	}
	return found
}

func (c *client) autoscaler(ctx context.Context, pools []string) (preflight.Autoscaler, error) {
	var status corev1.ConfigMap
	if err := c.getCore(ctx, "configmaps", metav1.NamespaceSystem, autoscalerStatusName, &status); err != nil && !apierrors.IsNotFound(err) {
		reason, _ := explain("get", "configmaps kube-system/"+autoscalerStatusName, err)
		return preflight.Autoscaler{}, errors.New(reason)
	}
	return autoscalerOf(status.Data["status"], pools, time.Now()), nil
}

type nodeGroup struct {
	Name   string
	Health struct {
		Status                       string
		CloudProviderTarget, MaxSize int
	}
	ScaleUp struct {
		Status      string
		BackoffInfo struct{ ErrorCode, ErrorMessage string }
	}
}

var (
	statusTime = regexp.MustCompile(`(?m)^(?:time:|Cluster-autoscaler status at) ['"]?(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d)[.\d]* ([+-]\d{4})`)
	// textGroup matches the format that came before YAML, up to version 1.29.
	textGroup = regexp.MustCompile(`Name:\s+(\S+)\s+Health:\s+(\w+) [^\n]*cloudProviderTarget=(\d+) \(minSize=\d+, maxSize=(\d+)\)(?s:.*?)ScaleUp:\s+(\w+)`)
	// groupNames find the pool in the names that AKS, EKS and eksctl give to node groups.
	groupNames = regexp.MustCompile(`^aks-(.+)-\d+-vmss$|^aks(\w+)$|^eks-(.+)-[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$|^eksctl-.+-nodegroup-(.+)-NodeGroup-\w+$`)
	gkeGroup   = regexp.MustCompile(`^gke(-.+)-[0-9a-f]{8}-grp$`)
)

func autoscalerOf(status string, pools []string, now time.Time) preflight.Autoscaler {
	var a preflight.Autoscaler
	if m := statusTime.FindStringSubmatch(status); m != nil {
		if written, err := time.Parse(time.DateTime+"-0700", m[1]+m[2]); err == nil && now.Sub(written) > autoscalerSilence {
			return a
		}
	}
	for _, g := range nodeGroups(status) {
		room, pool := g.Health.MaxSize-g.Health.CloudProviderTarget, poolOfGroup(path.Base(g.Name), pools)
		if info := g.ScaleUp.BackoffInfo; pool != "" && g.ScaleUp.Status == "Backoff" {
			if a.Failures == nil {
				a.Failures = map[string]string{}
			}
			a.Failures[pool] = phrase.Line(cmp.Or(info.ErrorMessage, info.ErrorCode, "it gives no cause"))
		}
		if pool == "" || room <= 0 || g.Health.Status != "Healthy" || g.ScaleUp.Status == "Backoff" {
			continue
		}
		if a.Headroom == nil {
			a.Headroom = map[string]int{}
		}
		a.Headroom[pool] += room
	}
	return a
}

func nodeGroups(status string) []nodeGroup {
	var groups []nodeGroup
	for _, m := range textGroup.FindAllStringSubmatch(status, -1) {
		g := nodeGroup{Name: m[1]}
		g.Health.Status, g.ScaleUp.Status = m[2], m[5]
		g.Health.CloudProviderTarget, _ = strconv.Atoi(m[3])
		g.Health.MaxSize, _ = strconv.Atoi(m[4])
		groups = append(groups, g)
	}
	var parsed struct{ NodeGroups []nodeGroup }
	if groups == nil && yaml.Unmarshal([]byte(status), &parsed) == nil {
		return parsed.NodeGroups
	}
	return groups
}

func poolOfGroup(group string, pools []string) string {
	var named, clusterAndPool, best string
	if m := groupNames.FindStringSubmatch(group); m != nil {
		named = strings.Join(m[1:], "")
	} else if m := gkeGroup.FindStringSubmatch(group); m != nil {
		clusterAndPool = m[1]
	}
	for _, pool := range pools {
		if (pool == group || pool == named || strings.HasSuffix(clusterAndPool, "-"+pool)) && len(pool) > len(best) {
			best = pool
		}
	}
	return best
}
