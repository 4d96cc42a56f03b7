package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/sandbox"
	"github.com/nodemolt/nodemolt/internal/sandbox/autoscaler"
	"github.com/nodemolt/nodemolt/internal/sandbox/controlplane"
	"github.com/nodemolt/nodemolt/internal/sandbox/machine"
	"github.com/nodemolt/nodemolt/internal/sandbox/patchsim"
	"github.com/nodemolt/nodemolt/internal/sandbox/workload"
)

const (
	scaledPoolNodes = 3
	scaledPoolMax   = 10
	installTime     = time.Second
)

// scaledPool is a full pool under an autoscaler. Its new nodes register with the start-up taint.
type scaledPool struct {
	*sandbox.Sandbox
	template corev1.Node
	// earlyPods counts the pods that were seen on a new node that was not yet patched.
	earlyPods atomic.Int32
	stops     []func()

	mu    sync.Mutex
	names []string
	// added counts the machines that there have ever been.
	added int
}

func startScaledPool(ctx context.Context, progress io.Writer) (*scaledPool, error) {
	specs := machine.Pool(machine.Spec{Pool: Pool}, scaledPoolNodes)
	s, err := sandbox.Start(ctx, sandbox.Options{ControlPlane: controlplane.Options{Progress: progress}, Machines: specs})
	if err != nil {
		return nil, err
	}
	p := &scaledPool{Sandbox: s, stops: []func(){s.Stop}, added: len(specs)}
	for _, spec := range specs {
		p.names = append(p.names, spec.Name)
	}
	if err := p.start(ctx); err != nil {
		p.stop()
		return nil, fmt.Errorf("start the sample pool: %w", err)
	}
	return p, nil
}

func (p *scaledPool) start(ctx context.Context) error {
	repository := p.Packages.Repository(Pool)
	repository.Publish(kernelUpdate(), patchsim.Update{Name: "openssl", Version: 1})
	repository.SetInstallTime(installTime)

	ctx, cancel := context.WithTimeout(ctx, settleTimeout)
	defer cancel()
	kube, err := kubernetes.NewForConfig(p.ControlPlane.SimulatorConfig())
	if err = errors.Join(err, p.Client.Get(ctx, client.ObjectKey{Name: p.names[0]}, &p.template)); err != nil {
		return err
	}
	p.template.Spec.Taints = nil
	web := shop(workload.Deployment("web", 2*scaledPoolNodes)).CPU("3").Takes(time.Second/2, 0).MaxUnavailable("1")
	if err := errors.Join(workload.Apply(ctx, p.Client, web), p.countEarlyPods(ctx, kube)); err != nil {
		return err
	}
	scaler, err := autoscaler.Start(ctx, kube, p, autoscaler.Options{})
	if err == nil {
		p.stops = append(p.stops, scaler.Stop)
	}
	return err
}

func (p *scaledPool) stop() {
	for _, stop := range slices.Backward(p.stops) {
		stop()
	}
}

// countEarlyPods goes by the machines themselves, not by anything that nodemolt reports.
func (p *scaledPool) countEarlyPods(ctx context.Context, kube kubernetes.Interface) error {
	factory := informers.NewSharedInformerFactory(kube, 0)
	look := func(object any) {
		if m := p.Machines.Get(object.(*corev1.Pod).Spec.NodeName); m != nil && len(m.Spec().Taints) > 0 && !p.patched(m) {
			p.earlyPods.Add(1)
		}
	}
	_, err := factory.Core().V1().Pods().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: look, UpdateFunc: func(_, object any) { look(object) },
	})
	life, stop := context.WithCancel(logr.NewContext(context.WithoutCancel(ctx), logr.Discard()))
	factory.StartWithContext(life)
	p.stops = append(p.stops, factory.Shutdown, stop)
	return err
}

// patched reports whether the machine has the new kernel, and has booted it.
func (p *scaledPool) patched(m *machine.Machine) bool {
	disk, err := p.Packages.Host(m).Disk()
	return err == nil && disk.Versions[kernelUpdate().Name] == kernelUpdate().Version && m.Reboots() > 0
}

func (p *scaledPool) machines() (machines []*machine.Machine) {
	for _, name := range p.Groups()[0].Nodes {
		if m := p.Machines.Get(name); m != nil {
			machines = append(machines, m)
		}
	}
	return machines
}

// Groups, Grow and Remove make the pool the autoscaler's cloud.
func (p *scaledPool) Groups() []autoscaler.Group {
	p.mu.Lock()
	defer p.mu.Unlock()
	return []autoscaler.Group{{Name: Pool, Min: scaledPoolNodes, Max: scaledPoolMax, Target: len(p.names), Nodes: slices.Clone(p.names), Template: &p.template}}
}

func (p *scaledPool) Grow(ctx context.Context, _ string, nodes int) error {
	taint := corev1.Taint{Key: v1alpha1.StartupTaint, Effect: corev1.TaintEffectNoSchedule}
	p.mu.Lock()
	specs := machine.Pool(machine.Spec{Pool: Pool, Taints: []corev1.Taint{taint}}, p.added+nodes)[p.added:]
	for _, spec := range specs {
		p.names, p.added = append(p.names, spec.Name), p.added+1
	}
	p.mu.Unlock()
	_, err := p.AddMachines(ctx, specs...)
	return err
}

func (p *scaledPool) Remove(ctx context.Context, _, node string) error {
	p.mu.Lock()
	p.names = slices.DeleteFunc(p.names, func(name string) bool { return name == node })
	p.mu.Unlock()
	if m := p.Machines.Get(node); m != nil {
		return m.Remove(ctx)
	}
	return nil
}
