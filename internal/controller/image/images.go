// Package image keeps the NodeImages and their snapshots, and clears the holds of rollbacks. It runs
// beside the rollouts, and never delays one.
package image

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/image/catalog"
	"github.com/nodemolt/nodemolt/internal/provider"
)

const (
	syncTimeout = 10 * time.Minute
	// soon is the share of the interval after which unfinished work is looked at again.
	soon = 10
)

// Options adjust the catalog.
type Options struct {
	// Interval is how often the cloud is asked when no node has changed. At zero there is no catalog.
	Interval time.Duration
	// NoSnapshots takes none and prunes none.
	NoSnapshots bool
}

// Keeper is the catalog's reconciler.
type Keeper struct {
	Options
	Log       logr.Logger
	Kube      kubernetes.Interface
	Client    client.Client
	Connect   provider.Connector
	PoolLabel string
}

// node is all that is kept of one.
type node struct {
	metav1.ObjectMeta
	pool, image, providerID string
}

// Start works until ctx ends.
func (k *Keeper) Start(ctx context.Context) error {
	var holds sync.WaitGroup
	defer holds.Wait()
	holds.Go(func() { k.watchHolds(ctx) })
	if k.Interval <= 0 {
		return nil
	}
	nodes := cache.NewSharedInformer(cache.NewListWatchFromClient(k.Kube.CoreV1().RESTClient(), "nodes", "", fields.Everything()), &corev1.Node{}, 0)
	if err := nodes.SetTransform(k.trim); err != nil {
		return err
	}
	go nodes.RunWithContext(ctx)
	var seen, trouble string
	var due time.Time
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(min(k.Interval/soon, 2*time.Second)):
		}
		if !nodes.HasSynced() {
			continue
		}
		var all []*node
		for _, item := range nodes.GetStore().List() {
			all = append(all, item.(*node))
		}
		if now := fmt.Sprint(running(all)); now != seen || time.Now().After(due) {
			settled, err := k.sync(ctx, all)
			if seen, due = now, time.Now().Add(k.Interval); !settled {
				due = time.Now().Add(k.Interval / soon)
			}
			if err != nil && err.Error() != trouble && ctx.Err() == nil {
				k.Log.Error(err, "Cannot bring the image catalog up to date")
			}
			trouble = fmt.Sprint(err)
		}
	}
}

func (k *Keeper) trim(item any) (any, error) {
	n, whole := item.(*corev1.Node)
	if !whole {
		return item, nil
	}
	pool := cluster.PoolOf(k.PoolLabel, n.Labels)
	if pool == "" && k.PoolLabel == "" {
		_, pool = provider.ScaleSetOf(n.Spec.ProviderID)
	}
	return &node{metav1.ObjectMeta{Name: n.Name, ResourceVersion: n.ResourceVersion}, pool, catalog.ImageOf(n), n.Spec.ProviderID}, nil
}

func running(nodes []*node) map[string][]string {
	images := map[string][]string{}
	for _, n := range nodes {
		if at, known := slices.BinarySearch(images[n.pool], n.image); !known && n.image != "" {
			images[n.pool] = slices.Insert(images[n.pool], at, n.image)
		}
	}
	return images
}

// sync reports whether nothing is under way that calls for another look soon.
func (k *Keeper) sync(ctx context.Context, nodes []*node) (settled bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	facts := catalog.Facts{Running: running(nodes)}
	azure, cloudErr := k.connect(ctx, nodes)
	if azure != nil {
		facts.Cloud, cloudErr = k.survey(ctx, azure)
	}
	facts.Unread, facts.Now = cloudErr != nil, time.Now()
	// The cluster is read last, so that a pin or an export is as fresh as can be when it protects a snapshot.
	if err := k.readCluster(ctx, &facts); err != nil {
		return false, err
	}
	plan := catalog.Build(facts)
	settled = !facts.Unread || !provider.ClassOf(cloudErr).CanPass()
	if facts.Cloud != nil && slices.ContainsFunc(facts.Cloud.Pools, func(p provider.Pool) bool { return p.State.Busy() }) {
		settled = false
	}
	var failures []error
	for _, entry := range plan.Entries {
		done, err := k.takeInventory(ctx, entry, nodes)
		settled, failures = settled && done, append(failures, err, k.store(ctx, entry, facts.Entries))
	}
	for _, entry := range plan.Drop {
		failures = append(failures, client.IgnoreNotFound(k.Client.Delete(ctx, entry, client.Preconditions{ResourceVersion: &entry.ResourceVersion})))
	}
	for _, id := range plan.Prune {
		if !k.NoSnapshots {
			k.Log.Info("pruning a snapshot", "id", id)
			cloudErr = errors.Join(cloudErr, azure.DeleteSnapshot(ctx, id))
		}
	}
	err = errors.Join(failures...)
	return settled && err == nil, errors.Join(cloudErr, err)
}

func (k *Keeper) readCluster(ctx context.Context, facts *catalog.Facts) error {
	var entries v1alpha1.NodeImageList
	var rollouts v1alpha1.NodeRolloutList
	var policies v1alpha1.PoolPolicyList
	if err := errors.Join(k.Client.List(ctx, &entries), k.Client.List(ctx, &rollouts), k.Client.List(ctx, &policies)); err != nil {
		return err
	}
	facts.Entries = entries.Items
	for _, r := range rollouts.Items {
		if !r.Status.Phase.Final() {
			facts.Wanted = append(facts.Wanted, r.Spec.Image, r.Spec.SnapshotID)
		}
	}
	for _, p := range policies.Items {
		facts.Wanted = append(facts.Wanted, p.Spec.Image.Pin, p.Spec.Image.SnapshotID)
	}
	return nil
}

func (k *Keeper) store(ctx context.Context, entry *v1alpha1.NodeImage, stored []v1alpha1.NodeImage) error {
	at := slices.IndexFunc(stored, func(e v1alpha1.NodeImage) bool { return e.Name == entry.Name })
	if at >= 0 && equality.Semantic.DeepEqual(stored[at].Status, entry.Status) {
		return nil
	}
	if status := *entry.Status.DeepCopy(); at < 0 {
		if err := k.Client.Create(ctx, entry); err != nil {
			return err
		}
		entry.Status = status
	}
	return k.Client.Status().Update(ctx, entry)
}
