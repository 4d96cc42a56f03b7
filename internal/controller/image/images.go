// Package image keeps the NodeImages, their snapshots and the PackageInventories.
package image

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/nodemolt/nodemolt/internal/cluster/watch"
	"github.com/nodemolt/nodemolt/internal/controller/background"

	"k8s.io/apimachinery/pkg/api/equality"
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

// Cloud keeps images within reach after it has stopped offering them.
type Cloud interface {
	// Survey reads the pools and their snapshots, and takes those that are missing. It returns nil for a cloud that keeps none.
	Survey(ctx context.Context, providerIDs []string) (*catalog.Cloud, error)
	// Prune deletes a snapshot that nodemolt took.
	Prune(ctx context.Context, providerIDs []string, id string) error
}

// Catalog reconciles the NodeImages.
type Catalog struct {
	Options
	Cache  *watch.Cache
	Client client.Client
	Cloud  Cloud

	// running is what the nodes ran at the last sync, and due when the next is needed anyway.
	running map[string][]string
	due     time.Time
}

// AddTo has the catalog kept while mgr leads.
func (k *Catalog) AddTo(mgr manager.Manager) error {
	if k.Interval <= 0 {
		return nil
	}
	pause := min(k.Interval/soon, 2*time.Second)
	return background.AddSingleton(mgr, "images", pause, func(ctx context.Context) (time.Duration, error) { return pause, k.reconcile(ctx) })
}

func (k *Catalog) reconcile(ctx context.Context) error {
	var nodes *cluster.Snapshot
	err := k.Cache.Read(func(s *cluster.Snapshot) {
		if now := running(s.AllNodes()); time.Now().After(k.due) || !maps.EqualFunc(now, k.running, slices.Equal) {
			k.running, nodes = now, s.WithoutWorkloads()
		}
	})
	if nodes == nil {
		return err
	}
	settled, err := k.sync(ctx, nodes)
	if k.due = time.Now().Add(k.Interval); !settled {
		k.due = time.Now().Add(k.Interval / soon)
	}
	return err
}

func running(nodes []*cluster.Node) map[string][]string {
	images := map[string][]string{}
	for _, n := range nodes {
		id := catalog.ImageOf(n)
		if at, known := slices.BinarySearch(images[n.Pool], id); !known && id != "" {
			images[n.Pool] = slices.Insert(images[n.Pool], at, id)
		}
	}
	return images
}

// sync reports whether nothing is under way that calls for another look soon.
func (k *Catalog) sync(ctx context.Context, s *cluster.Snapshot) (settled bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	facts := catalog.Facts{Running: k.running}
	var cloudErr error
	facts.Cloud, cloudErr = k.Cloud.Survey(ctx, s.ProviderIDs())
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
		done, err := k.takeInventory(ctx, entry, s.AllNodes())
		settled, failures = settled && done, append(failures, err, k.store(ctx, entry, facts.Entries))
	}
	for _, entry := range plan.Drop {
		failures = append(failures, client.IgnoreNotFound(k.Client.Delete(ctx, entry, client.Preconditions{ResourceVersion: &entry.ResourceVersion})))
	}
	for _, id := range plan.Prune {
		cloudErr = errors.Join(cloudErr, k.Cloud.Prune(ctx, s.ProviderIDs(), id))
	}
	err = errors.Join(failures...)
	return settled && err == nil, errors.Join(cloudErr, err)
}

func (k *Catalog) readCluster(ctx context.Context, facts *catalog.Facts) error {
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

func (k *Catalog) store(ctx context.Context, entry *v1alpha1.NodeImage, stored []v1alpha1.NodeImage) error {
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
