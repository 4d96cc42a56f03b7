package image

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nodemolt/nodemolt/internal/cluster/watch"
	"github.com/nodemolt/nodemolt/internal/controller/background"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/policy/upkeep"
)

// Packages stores each distinct PackageInventory once.
type Packages struct {
	Cache    *watch.Cache
	Client   client.Client
	Interval time.Duration

	collector upkeep.Collector
}

// Sync returns how long it is until the next.
func (k *Packages) Sync(ctx context.Context) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*background.Timeout)
	defer cancel()
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("PackageInventoryList"))
	if err := k.Client.List(ctx, &list); err != nil {
		return 0, err
	}
	stored := make([]string, len(list.Items))
	for i, item := range list.Items {
		stored[i] = item.Name
	}
	var next upkeep.Collection
	if err := k.Cache.Read(func(s *cluster.Snapshot) { next = k.collector.Next(s, stored, time.Now()) }); err != nil {
		return 0, err
	}
	var errs []error
	for _, inventory := range next.Create {
		errs = append(errs, client.IgnoreAlreadyExists(k.Client.Create(ctx, inventory)))
	}
	for node, digest := range next.Ask {
		value := "null"
		if digest != "" {
			value = fmt.Sprintf("%q", digest)
		}
		patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"sendInventory":%s}}`, value))
		errs = append(errs, client.IgnoreNotFound(k.Client.Patch(ctx, &v1alpha1.NodeState{ObjectMeta: metav1.ObjectMeta{Name: node}}, patch)))
	}
	for _, name := range next.Delete {
		errs = append(errs, client.IgnoreNotFound(k.Client.Delete(ctx, &v1alpha1.PackageInventory{ObjectMeta: metav1.ObjectMeta{Name: name}})))
	}
	if next.Awaited {
		return k.Interval / soon, errors.Join(errs...)
	}
	return k.Interval, errors.Join(errs...)
}
