package images

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/cli"
	"github.com/nodemolt/nodemolt/internal/sandbox/azuresim"
	"github.com/nodemolt/nodemolt/internal/sandbox/sandboxtest"
)

// It runs alone, since it puts the command in the place of the shared controller.
func TestTheControllersImageFlags(t *testing.T) {
	c := sceneIn(t, shared.Env(t), 1)
	// Its snapshot is due for pruning as soon as this pool has gone.
	ancient := c.AddPool(azuresim.PoolSpec{Name: "ancient", VMSize: c.size.Name, Image: c.aged(200)})
	c.awaitImage(c.aged(200), func(s v1alpha1.NodeImageStatus) bool { return len(s.Snapshots) > 0 })
	c.StopController()
	defer c.StartController()
	c.Must(ancient.Delete(t.Context()))
	c.AddPool(azuresim.PoolSpec{Name: "later", VMSize: c.size.Name, Image: c.aged(9)})

	ctx, cancel := context.WithCancel(t.Context())
	stopped := make(chan int)
	args := append([]string{"nodemolt", "controller", "--kubeconfig", c.ControlPlane.Kubeconfig(), "--no-snapshots", "--image-interval", "1s"}, c.signIn()...)
	go func() { stopped <- cli.Run(ctx, args, cli.Process{Out: io.Discard, Err: t.Output()}) }()
	defer func() { cancel(); <-stopped }()
	c.awaitImage(c.aged(9), func(s v1alpha1.NodeImageStatus) bool { return strings.Contains(s.SnapshotProblem, "--no-snapshots") })

	// No node changes, so only the interval finds this image, and the default is longer than a test's patience.
	c.pool.PublishImage(c.aged(1))
	c.awaitImage(c.aged(1), func(s v1alpha1.NodeImageStatus) bool { return slices.Contains(s.LatestFor, c.Pool) })
	sandboxtest.Consistently(t, time.Second, func() error {
		if taken, kept := c.snapshotsOf(c.aged(9)), c.snapshotsOf(c.aged(200)); len(taken) > 0 || len(kept) != 1 {
			return fmt.Errorf("%v were taken, and %v kept", taken, kept)
		}
		return nil
	})
}
