package cli

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemolt/nodemolt/internal/cluster"
)

// completionTimeout keeps a shell from hanging on a cluster that does not answer.
const completionTimeout = 5 * time.Second

// completeLive offers names from the cluster, and nothing on any error.
func (a *app) completeLive(names func(context.Context, *connection) ([]string, error)) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		var found []string
		if c, err := a.connect(ctx); err == nil {
			found, _ = names(ctx, c)
		}
		return withPrefix(found, typed), cobra.ShellCompDirectiveNoFileComp
	}
}

func withPrefix(names []string, prefix string) []string {
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, prefix) })
}

func (a *app) completeTarget(cmd *cobra.Command, f *specFlags) {
	for flag, names := range map[string]func(*cluster.Snapshot) []string{
		"pool": (*cluster.Snapshot).Pools,
		"node": func(s *cluster.Snapshot) []string { return cluster.Names(s.AllNodes()) },
	} {
		completeFlag(cmd, flag, a.completeLive(func(ctx context.Context, c *connection) ([]string, error) {
			nodes, err := c.nodes(ctx, f.poolLabel)
			if err != nil {
				return nil, err
			}
			return names(nodes), nil
		}))
	}
}

func (a *app) completeContexts(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	raw, _ := a.kube.ToRawKubeConfigLoader().RawConfig()
	return withPrefix(slices.Sorted(maps.Keys(raw.Contexts)), typed), cobra.ShellCompDirectiveNoFileComp
}

// nodes returns a snapshot of the nodes' names, labels and pools.
func (c *connection) nodes(ctx context.Context, poolLabel string) (*cluster.Snapshot, error) {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("NodeList"))
	if err := c.List(ctx, list); err != nil {
		return nil, c.explain(err, "list", "nodes")
	}
	snapshot := cluster.New(poolLabel)
	for _, node := range list.Items {
		snapshot.Set(&corev1.Node{ObjectMeta: node.ObjectMeta})
	}
	if poolLabel != "" || !slices.ContainsFunc(snapshot.AllNodes(), func(n *cluster.Node) bool { return n.Pool == "" }) {
		return snapshot, nil
	}
	// A node with no pool label is in the pool of its Azure scale set, which only its spec names.
	var whole corev1.NodeList
	if err := c.List(ctx, &whole); err != nil {
		return nil, c.explain(err, "list", "nodes")
	}
	for i := range whole.Items {
		snapshot.Set(&whole.Items[i])
	}
	return snapshot, nil
}
