// Package controlplane runs a real, disposable Kubernetes control plane on loopback: etcd,
// kube-apiserver, kube-controller-manager and kube-scheduler.
package controlplane

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// startTimeout is far above the usual few seconds, for the sake of loaded machines.
const startTimeout = 3 * time.Minute

// Options adjust a control plane. The zero value runs all of it.
type Options struct {
	// Progress receives a line when the programs must first be fetched or built.
	Progress io.Writer
	// NoScheduler leaves pods unbound unless they name their node.
	NoScheduler bool
	// NoControllerManager leaves workloads, PDBs and garbage alone. Pods then need no service
	// account, and new nodes get no not-ready taint.
	NoControllerManager bool
	// AuditLog names a file for one JSON line of metadata per request, but for the cluster's own.
	AuditLog string
	// Kubelets prepares for real kubelets. It is nil where all nodes are simulated.
	Kubelets *Kubelets
	// APIServerFlags and ControllerManagerFlags follow the built-in flags.
	APIServerFlags, ControllerManagerFlags []string
}

// ControlPlane is a running control plane.
type ControlPlane struct {
	opts   Options
	assets string
	group  *group
	port   int
	ca     []byte
	tokens map[string]string

	mu        sync.Mutex
	processes map[string]*process
}

// Start provisions a control plane if need be, and returns once it serves. The context bounds the
// start only: the control plane runs until Stop, or until this process ends in any way.
func Start(ctx context.Context, opts Options) (*ControlPlane, error) {
	assets, err := Provision(ctx, opts.Progress)
	if err != nil {
		return nil, err
	}
	if opts.AuditLog != "" {
		if opts.AuditLog, err = filepath.Abs(opts.AuditLog); err != nil {
			return nil, err
		}
	}
	g, err := newGroup("", "nodemolt-sandbox")
	if err != nil {
		return nil, err
	}
	cp := &ControlPlane{opts: opts, assets: assets, group: g, processes: map[string]*process{}}
	if err := cp.start(ctx); err != nil {
		cp.Stop()
		return nil, fmt.Errorf("start the control plane: %w", err)
	}
	return cp, nil
}

func (cp *ControlPlane) start(ctx context.Context) error {
	if err := cp.writeCredentials(); err != nil {
		return err
	}
	if err := cp.startEtcd(ctx); err != nil {
		return err
	}
	if err := cp.startAPIServerOnFreePort(ctx); err != nil {
		return err
	}
	if err := WriteKubeconfig(cp.Config(), cp.Kubeconfig()); err != nil {
		return err
	}
	if !cp.opts.NoScheduler {
		if err := cp.StartScheduler(); err != nil {
			return err
		}
	}
	if cp.opts.NoControllerManager {
		return nil
	}
	if err := cp.launchClient(controllerManager, controllerManagerUser, controllerManagerFlags(cp.opts)); err != nil {
		return err
	}
	return cp.awaitAPI(ctx, controllerManager, func(ctx context.Context, client kubernetes.Interface) error {
		_, err := client.CoreV1().ServiceAccounts(metav1.NamespaceDefault).Get(ctx, "default", metav1.GetOptions{})
		return err
	})
}

// StartScheduler starts the scheduler that NoScheduler left out.
func (cp *ControlPlane) StartScheduler() error {
	if cp.process(scheduler) != nil {
		return nil
	}
	return cp.launchClient(scheduler, schedulerUser, nil)
}

func (cp *ControlPlane) startEtcd(ctx context.Context) error {
	socket := filepath.Join(cp.Dir(), strings.TrimPrefix(etcdClientURL, "unix://"))
	_ = os.Remove(socket)
	if err := cp.launch(etcd, etcdFlags()); err != nil {
		return err
	}
	return cp.await(ctx, etcd, func(context.Context) error {
		_, err := os.Stat(socket)
		return err
	})
}

// startAPIServerOnFreePort tries again if another process takes the port first. That process cannot
// pass for our server, since it lacks our certificate.
func (cp *ControlPlane) startAPIServerOnFreePort(ctx context.Context) error {
	for attempt := 1; ; attempt++ {
		listener, err := net.Listen("tcp", loopback+":0")
		if err != nil {
			return err
		}
		cp.port = listener.Addr().(*net.TCPAddr).Port
		_ = listener.Close()
		err = cp.startAPIServer(ctx)
		if err == nil || attempt == 5 || !strings.Contains(err.Error(), "address already in use") {
			return err
		}
	}
}

func (cp *ControlPlane) startAPIServer(ctx context.Context) error {
	if err := cp.launch(apiServer, apiServerFlags(cp.port, cp.opts)); err != nil {
		return err
	}
	return cp.awaitAPI(ctx, apiServer, func(ctx context.Context, client kubernetes.Interface) error {
		if err := client.CoreV1().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error(); err != nil {
			return err
		}
		_, err := client.CoreV1().Namespaces().Get(ctx, metav1.NamespaceDefault, metav1.GetOptions{})
		return err
	})
}

func (cp *ControlPlane) launchClient(name, user string, flags []string) error {
	kubeconfig := filepath.Join(cp.Dir(), name+".kubeconfig")
	if err := WriteKubeconfig(cp.configWithToken(cp.tokens[user]), kubeconfig); err != nil {
		return err
	}
	return cp.launch(name, append(clientFlags(kubeconfig), flags...))
}

func (cp *ControlPlane) launch(name string, flags []string) error {
	cmd := exec.Command(filepath.Join(cp.assets, name), flags...)
	// A bare environment keeps out ETCD_*, proxies and the credentials of a cluster that we may run in.
	// A lazier collector trades memory for CPU, which is the scarcer.
	cmd.Env = []string{"GOGC=200"}
	p, err := cp.group.start(cmd)
	if err != nil {
		return err
	}
	cp.mu.Lock()
	defer cp.mu.Unlock()
	cp.processes[name] = p
	return nil
}

func (cp *ControlPlane) process(name string) *process {
	cp.mu.Lock()
	defer cp.mu.Unlock()
	return cp.processes[name]
}

func (cp *ControlPlane) awaitAPI(ctx context.Context, name string, ready func(context.Context, kubernetes.Interface) error) error {
	config := cp.SimulatorConfig()
	config.Timeout = 10 * time.Second
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	return cp.await(ctx, name, func(ctx context.Context) error { return ready(ctx, client) })
}

// await polls until the named program is ready, and gives up as soon as any program exits.
func (cp *ControlPlane) await(ctx context.Context, name string, ready func(context.Context) error) error {
	deadline := time.After(startTimeout)
	for {
		notReady := ready(ctx)
		if err := cp.Err(); err != nil || notReady == nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-deadline:
			return fmt.Errorf("%s is not ready after %s: %w\n%s", name, startTimeout, notReady, cp.process(name).lastLines())
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// Err reports the programs that have ended, with the last lines of their logs.
func (cp *ControlPlane) Err() error {
	var failures []error
	for _, name := range servers() {
		if p := cp.process(name); p != nil && p.hasExited() {
			failures = append(failures, p.failure())
		}
	}
	return errors.Join(failures...)
}

// RestartAPIServer kills the API server and etcd, and brings them back with the same data and address.
func (cp *ControlPlane) RestartAPIServer(ctx context.Context) error {
	for _, name := range []string{apiServer, etcd} {
		cp.mu.Lock()
		p := cp.processes[name]
		delete(cp.processes, name)
		cp.mu.Unlock()
		if p != nil {
			p.kill()
		}
	}
	if err := cp.startEtcd(ctx); err != nil {
		return err
	}
	return cp.startAPIServer(ctx)
}

// Stop ends every process and removes Dir. It may be called more than once.
func (cp *ControlPlane) Stop() { cp.group.close() }

// Dir is the private folder with the data and each program's log. Whatever else is put there is
// removed with it.
func (cp *ControlPlane) Dir() string { return cp.group.dir }

// Kubeconfig is the path of the administrator's kubeconfig.
func (cp *ControlPlane) Kubeconfig() string { return filepath.Join(cp.Dir(), "kubeconfig") }

// KubectlPath is the kubectl that came with the control plane, or else the one on PATH.
func (cp *ControlPlane) KubectlPath() string {
	if path := filepath.Join(cp.assets, kubectl); isProgram(path) {
		return path
	}
	return kubectl
}

// Kubectl returns a kubectl command that acts as the administrator and caches nothing outside Dir.
func (cp *ControlPlane) Kubectl(ctx context.Context, args ...string) *exec.Cmd {
	own := []string{"--kubeconfig", cp.Kubeconfig(), "--cache-dir", filepath.Join(cp.Dir(), "kubectl-cache")}
	cmd := exec.CommandContext(ctx, cp.KubectlPath(), append(own, args...)...)
	cmd.Env = append(os.Environ(), "KUBERC=off")
	joinGroup(cmd, cp.group.janitor.Process.Pid)
	return cmd
}
