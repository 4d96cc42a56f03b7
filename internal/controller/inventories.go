package controller

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/policy/upkeep"
)

// inventories stores each distinct PackageInventory once. It runs beside the rollouts, and never delays one.
type inventories struct {
	*engine
	collector upkeep.Collector
}

func (k *inventories) run(ctx context.Context) error {
	trouble := ""
	for pause := k.Recheck; ; {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
		awaited, err := k.pass(ctx)
		if err != nil && err.Error() != trouble && ctx.Err() == nil {
			k.log.Error(err, "Cannot store the nodes' package inventories")
		}
		if trouble, pause = fmt.Sprint(err), k.Recheck; awaited && err == nil {
			pause /= 10
		}
	}
}

// pass reports whether an agent's answer is awaited.
func (k *inventories) pass(ctx context.Context) (awaited bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*callTimeout)
	defer cancel()
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("PackageInventoryList"))
	if err := k.client.List(ctx, &list); err != nil {
		return false, err
	}
	stored := make([]string, len(list.Items))
	for i, item := range list.Items {
		stored[i] = item.Name
	}
	var next upkeep.Collection
	if !k.visit(ctx, func(s *cluster.Snapshot) { next = k.collector.Next(s, stored, time.Now()) }) {
		return false, ctx.Err()
	}
	var errs []error
	for _, inventory := range next.Create {
		errs = append(errs, client.IgnoreAlreadyExists(k.client.Create(ctx, inventory)))
	}
	for node, digest := range next.Ask {
		value := "null"
		if digest != "" {
			value = fmt.Sprintf("%q", digest)
		}
		patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"sendInventory":%s}}`, value))
		errs = append(errs, client.IgnoreNotFound(k.client.Patch(ctx, &v1alpha1.NodeState{ObjectMeta: metav1.ObjectMeta{Name: node}}, patch)))
	}
	for _, name := range next.Delete {
		errs = append(errs, client.IgnoreNotFound(k.client.Delete(ctx, &v1alpha1.PackageInventory{ObjectMeta: metav1.ObjectMeta{Name: name}})))
	}
	return next.Awaited, errors.Join(errs...)
}
