package images

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/sandbox/akscluster/akstest"
	"github.com/nodemolt/nodemolt/internal/sandbox/azuresim"
	"github.com/nodemolt/nodemolt/internal/sandbox/sandboxtest"
)

// It has a cluster of its own, since it moves Azure's clock.
func TestRollbackAfterSevenDays(t *testing.T) {
	t.Parallel()
	c := sceneIn(t, akstest.Dedicated(t, options(azuresim.Likely())), 1)
	c.awaitImage(c.aged(30), func(s v1alpha1.NodeImageStatus) bool { return len(s.Snapshots) > 0 && len(s.Pools) > 0 })
	c.arrives(c.upgrade(Spec{}), "", c.aged(2))
	policy := &v1alpha1.PoolPolicy{ObjectMeta: metav1.ObjectMeta{Name: c.Pool}, Spec: v1alpha1.PoolPolicySpec{
		Pool: c.Pool, UpgradePolicy: v1alpha1.UpgradeRolling, Channels: []v1alpha1.Channel{v1alpha1.ChannelNodeImage},
	}}
	c.Create(policy)
	c.Azure.Advance(8 * 24 * time.Hour)
	c.awaitImage(c.aged(30), func(s v1alpha1.NodeImageStatus) bool {
		return len(s.FormerPools) > 0 && s.FormerPools[0].RollbackUntil == nil
	})

	out, errs := c.run(1, "rollback", "--pool", c.Pool, "--wait")
	sandboxtest.WantText(t, out+errs, "within seven days", "--allow-pool-replacement")
	_, errs = c.run(0, "rollback", "--pool", c.Pool, "--allow-pool-replacement", "--soak", "1s", "--name", "back")
	sandboxtest.WantText(t, errs, "deny:", "+       - "+c.aged(2))
	r := &Rollout{ObjectMeta: metav1.ObjectMeta{Name: "back"}}
	c.says(r, "is kept until")
	c.run(0, "approve", r.Name)
	c.replaced(r, c.aged(30))
	c.awaitCondition(policy, v1alpha1.ConditionUpToDate, "False RolledBack")

	c.Edit(policy, func() { policy.Spec.Image.Deny = []string{c.aged(2)} })
	c.awaitNoHold(policy)
	c.awaitCondition(policy, v1alpha1.ConditionUpToDate, "True")
	c.Judge()
}

func (c *scene) awaitNoHold(p *v1alpha1.PoolPolicy) {
	c.t.Helper()
	sandboxtest.Eventually(c.t, func() error {
		fresh := &v1alpha1.PoolPolicy{ObjectMeta: metav1.ObjectMeta{Name: p.Name}}
		if c.Refresh(fresh); len(fresh.Annotations) > 0 {
			return fmt.Errorf("the policy still has %v", fresh.Annotations)
		}
		return nil
	})
}

func TestPinKeepsAnEditThatCameBetween(t *testing.T) {
	c := start(t, 1)
	policy := &v1alpha1.PoolPolicy{ObjectMeta: metav1.ObjectMeta{Name: c.Pool}, Spec: v1alpha1.PoolPolicySpec{Pool: c.Pool, Suspend: true}}
	c.Create(policy)

	config := c.ControlPlane.SimulatorConfig()
	server, err := url.Parse(config.Host)
	c.Must(err)
	proxy := httputil.NewSingleHostReverseProxy(server)
	proxy.Transport, err = rest.TransportFor(config)
	c.Must(err)
	var patches atomic.Int32
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPatch && patches.Add(1) == 1 {
			edit := client.RawPatch(types.MergePatchType, []byte(`{"spec": {"channels": ["SecurityPatch"]}}`))
			if err := c.Client.Patch(r.Context(), policy.DeepCopy(), edit); err != nil {
				t.Error(err)
			}
		}
		proxy.ServeHTTP(w, r)
	}))
	defer front.Close()
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	c.Must(os.WriteFile(kubeconfig, fmt.Appendf(nil,
		"{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: %q}}]}", front.URL), 0o600))

	c.run(0, "pin", "--pool", c.Pool, "--kubeconfig", kubeconfig)
	if c.Refresh(policy); patches.Load() < 2 || policy.Spec.Image.Pin != c.aged(30) || !policy.Spec.Follows(v1alpha1.ChannelSecurityPatch) {
		t.Errorf("after %d patches the policy is %+v", patches.Load(), policy.Spec)
	}
}
