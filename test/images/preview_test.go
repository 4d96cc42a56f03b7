package images

import (
	"slices"
	"strings"
	"testing"

	"github.com/nodemolt/nodemolt/internal/cluster"
	"github.com/nodemolt/nodemolt/internal/sandbox/sandboxtest"
	"github.com/nodemolt/nodemolt/internal/sandbox/workload"
)

// preview runs preflight or plan on the pool, signed in to the simulated Azure, and returns its words.
func (c *scene) preview(status int, args ...string) string {
	c.t.Helper()
	out, errs := c.run(status, slices.Concat(args, []string{"--pool", c.Pool}, c.signIn())...)
	return strings.Join(strings.Fields(out+errs), " ")
}

func TestPreviewsForeseeTheRoute(t *testing.T) {
	c := sceneIn(t, shared.Env(t), 1)
	older := c.captured(50)
	newPool := []string{"plan", "--image", older, "--allow-pool-replacement"}
	sandboxtest.WantText(t, c.preview(0, newPool...), "by the route NewPool", "kept for 10m")
	c.Apply(workload.Deployment("bound", 1).Select(map[string]string{cluster.AKSPoolLabel: c.Pool}))
	sandboxtest.WantText(t, c.preview(0, "preflight", "-v", "--image", c.aged(2)), "image-route", "by the route Latest")
	sandboxtest.WantText(t, c.preview(1, "preflight", "--image", c.aged(20)), "image-route", "It can reach "+c.aged(2))
	sandboxtest.WantText(t, c.preview(1, "preflight", "--image", older), "--allow-pool-replacement")
	sandboxtest.WantText(t, c.preview(1, "preflight", "--image", older, "--snapshot-id", "mine"), "cannot use snapshotID")
	sandboxtest.WantText(t, c.preview(1, "preflight", "-v", "--image", older, "--allow-pool-replacement"), "by the route NewPool", "pool-name", "pool-owner")
	sandboxtest.WantText(t, c.preview(1, "preflight", "--blue-green"), "pool-name", "/bound")

	sandboxtest.WantText(t, c.preview(1, "plan", "--image", c.aged(20)), "It can reach "+c.aged(2))
	sandboxtest.WantText(t, c.preview(1, newPool...), "would never be done", "/bound")
	if sent := c.sent(c.Pool); len(sent) > 0 {
		t.Errorf("a preview wrote to Azure: %+v", sent)
	}
}
