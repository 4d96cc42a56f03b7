package main

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/kballard/go-shellquote"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/sandbox"
	"github.com/nodemolt/nodemolt/internal/sandbox/sandboxtest"
)

// asProgram makes the test binary run main, so that tests drive the real program without building it again.
const asProgram = "NODEMOLT_TEST_AS_PROGRAM"

// commandLimit ends a command that hangs.
const commandLimit = 5 * time.Minute

var shared = sandboxtest.NewShared(sandbox.Options{RebootTime: 200 * time.Millisecond})

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
	}
	// These tests mostly sit out the commands' 30 s of patience, so more of them fit than there are cores.
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	ctrllog.SetLogger(logr.Discard())
	os.Exit(shared.Run(m))
}

// A user types commands, in an environment that contains nothing of the real one's clusters.
type user struct {
	t       *testing.T
	program string
	home    string
	env     []string
}

// newUser has no kubeconfig.
func newUser(t *testing.T) user {
	t.Helper()
	program, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	home, installed := t.TempDir(), filepath.Join(t.TempDir(), "nodemolt")
	if err := os.Symlink(program, installed); err != nil {
		t.Fatal(err)
	}
	return user{t: t, program: installed, home: home, env: []string{asProgram + "=1", "HOME=" + home, "USERPROFILE=" + home, "PATH=" + os.Getenv("PATH")}}
}

func adminOf(t *testing.T, env *sandboxtest.Env) user {
	t.Helper()
	return newUser(t).with("KUBECONFIG=" + env.ControlPlane.Kubeconfig())
}

func (u user) with(variables ...string) user {
	u.env = append(append([]string{}, u.env...), variables...)
	return u
}

func (u user) write(name, content string) string {
	u.t.Helper()
	path := filepath.Join(u.home, name)
	if err := os.WriteFile(path, []byte(content), 0o700); err != nil {
		u.t.Fatal(err)
	}
	return path
}

// output is a stream that can be read while it is written.
type output struct {
	mu   sync.Mutex
	data bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.data.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.data.String()
}

// A command is one run of the program. Its checks fail the test, and return it so that they can be chained.
type command struct {
	*exec.Cmd
	t              *testing.T
	stdout, stderr output
	ended          chan struct{}
}

func (u user) prepare(format string, args ...any) *command {
	u.t.Helper()
	words, err := shellquote.Split(fmt.Sprintf(format, args...))
	if err != nil {
		u.t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(u.t.Context(), commandLimit)
	u.t.Cleanup(cancel)
	c := &command{Cmd: exec.CommandContext(ctx, u.program, words...), t: u.t, ended: make(chan struct{})}
	c.Env, c.Dir, c.Stdout, c.Stderr = u.env, u.home, &c.stdout, &c.stderr
	return c
}

func (c *command) begin() *command {
	c.t.Helper()
	if err := c.Start(); err != nil {
		c.t.Fatal(err)
	}
	go func() {
		defer close(c.ended)
		_ = c.Wait()
	}()
	c.t.Cleanup(func() { <-c.ended })
	return c
}

// run starts a command line. Only exits waits for its end.
func (u user) run(format string, args ...any) *command {
	u.t.Helper()
	return u.prepare(format, args...).begin()
}

func (c *command) transcript() string {
	return fmt.Sprintf("$ nodemolt %s\n--- stdout\n%s--- stderr\n%s", shellquote.Join(c.Args[1:]...), &c.stdout, &c.stderr)
}

func (c *command) exits(want int) *command {
	c.t.Helper()
	if <-c.ended; c.ProcessState.ExitCode() != want {
		c.t.Fatalf("%s, want %d\n%s", c.ProcessState, want, c.transcript())
	}
	return c
}

// ends is for a command that exits with 1 if another test's rollout is in trouble, and else with 0.
func (c *command) ends() *command {
	c.t.Helper()
	if <-c.ended; c.ProcessState.ExitCode() == 1 {
		return c
	}
	return c.exits(0)
}

func (c *command) running() bool {
	select {
	case <-c.ended:
		return false
	default:
		return true
	}
}

// shows waits until a stream has each text, for as long as the command runs.
func (c *command) shows(stream *output, texts []string) *command {
	c.t.Helper()
	for _, text := range texts {
		for {
			running := c.running()
			if strings.Contains(stream.String(), text) {
				break
			} else if !running {
				c.t.Fatalf("no %q in\n%s", text, c.transcript())
			}
			time.Sleep(20 * time.Millisecond)
		}
	}
	return c
}

func (c *command) prints(texts ...string) *command {
	c.t.Helper()
	return c.shows(&c.stdout, texts)
}

func (c *command) says(texts ...string) *command {
	c.t.Helper()
	return c.shows(&c.stderr, texts)
}

// refuses checks for one error with the given texts, and for no result.
func (c *command) refuses(status int, texts ...string) *command {
	c.t.Helper()
	if c.exits(status).says(texts...); strings.Count(c.stderr.String(), "error:") != 1 || c.stdout.String() != "" {
		c.t.Fatalf("want one error and no result\n%s", c.transcript())
	}
	return c
}

func (c *command) decode(result any) {
	c.t.Helper()
	if err := json.Unmarshal([]byte(c.stdout.String()), result); err != nil {
		c.t.Fatalf("%v\n%s", err, c.transcript())
	}
}

func (c *command) signal(s os.Signal) *command {
	c.t.Helper()
	if err := c.Process.Signal(s); err != nil {
		c.t.Fatalf("%v\n%s", err, c.transcript())
	}
	return c
}

// rolloutNamed refers to a rollout that a command creates, and deletes it after the test.
func rolloutNamed(t *testing.T, env *sandboxtest.Env, name string) *v1alpha1.NodeRollout {
	t.Cleanup(func() {
		_ = env.Client.Delete(context.Background(), &v1alpha1.NodeRollout{ObjectMeta: metav1.ObjectMeta{Name: name}})
	})
	return &v1alpha1.NodeRollout{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

// wantUntouched fails unless the test's nodes are as they began, and no rollout is named after them.
func wantUntouched(t *testing.T, env *sandboxtest.Env) {
	t.Helper()
	var rollouts v1alpha1.NodeRolloutList
	env.Must(env.Client.List(t.Context(), &rollouts))
	for _, r := range rollouts.Items {
		if strings.Contains(r.Name, env.Pool) {
			t.Errorf("rollout %s was left behind", r.Name)
		}
	}
	for _, node := range env.Nodes() {
		if node.Spec.Unschedulable || len(node.Spec.Taints) > 0 || env.Machines.Get(node.Name).Reboots() > 0 {
			t.Errorf("node %s was touched: %+v", node.Name, node.Spec)
		}
	}
}
