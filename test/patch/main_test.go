// Package patch tests patching, the updater's switch and the startup taint of new nodes on the sandbox.
package patch

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/agent"
	"github.com/nodemolt/nodemolt/internal/controller"
	"github.com/nodemolt/nodemolt/internal/sandbox"
	"github.com/nodemolt/nodemolt/internal/sandbox/machine"
	"github.com/nodemolt/nodemolt/internal/sandbox/patchsim"
	"github.com/nodemolt/nodemolt/internal/sandbox/sandboxtest"
)

var shared = sandboxtest.NewShared(options())

func TestMain(m *testing.M) { os.Exit(shared.Run(m)) }

func options() sandbox.Options {
	return sandbox.Options{
		RebootTime:       300 * time.Millisecond,
		AdjustAgent:      func(o *agent.Options) { o.PollInterval = 20 * time.Millisecond },
		AdjustController: func(o *controller.Options) { o.Recheck = time.Second },
	}
}

var (
	openssl = patchsim.Update{Name: "openssl", Version: 1}
	kernel  = patchsim.Update{Name: "linux-image-azure", Version: 1, Reboot: true}
)

// pool is a test's machines, and the repository that they use.
type pool struct {
	*sandboxtest.Env
	*patchsim.Repository
	t        *testing.T
	machines []*machine.Machine
}

func start(t *testing.T, nodes int, updates ...patchsim.Update) *pool {
	t.Parallel()
	return newPool(t, shared.Env(t), nodes, updates...)
}

func newPool(t *testing.T, env *sandboxtest.Env, nodes int, updates ...patchsim.Update) *pool {
	p := &pool{Env: env, Repository: env.Packages.Repository(env.Pool), t: t, machines: env.AddNodes(nodes)}
	p.Publish(updates...)
	return p
}

func (p *pool) patch(adjust ...func(*v1alpha1.NodeRolloutSpec)) *v1alpha1.NodeRollout {
	spec := v1alpha1.NodeRolloutSpec{Action: v1alpha1.ActionPatch, Strategy: v1alpha1.Strategy{Canary: new(int32(1)), Soak: "0"}}
	for _, change := range adjust {
		change(&spec)
	}
	return p.Rollout(spec)
}

func (p *pool) disk(m *machine.Machine) patchsim.Disk {
	disk, err := p.Packages.Host(m).Disk()
	p.Must(err)
	return disk
}

// describe sums a machine up as its packages and its number of reboots.
func (p *pool) describe(m *machine.Machine) string {
	versions := p.disk(m).Versions
	var words []string
	for _, name := range slices.Sorted(maps.Keys(versions)) {
		words = append(words, fmt.Sprintf("%s=%d", name, versions[name]))
	}
	return strings.Join(append(words, fmt.Sprintf("reboots=%d", m.Reboots())), " ")
}

func (p *pool) want(want string, machines ...*machine.Machine) {
	p.t.Helper()
	for _, m := range machines {
		if got := p.describe(m); got != want {
			p.t.Errorf("%s has %s, want %s", m.Name(), got, want)
		}
	}
}
