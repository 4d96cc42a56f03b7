package demo

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"

	"github.com/nodemolt/nodemolt/internal/phrase"
	"github.com/nodemolt/nodemolt/internal/sandbox"
	"github.com/nodemolt/nodemolt/internal/view"
)

// Stage is where a demo plays.
type Stage struct {
	// Out gets the show, and Progress what is said while a control plane is first fetched or built.
	Out, Progress io.Writer
	Style         view.Style
	// Pause is the time that a viewer gets to read each step.
	Pause time.Duration
	// Program is how the viewer calls nodemolt.
	Program string
	// Run runs a command of nodemolt on the cluster of a kubeconfig, and returns its exit status.
	Run func(ctx context.Context, kubeconfig string, stdout, stderr io.Writer, args ...string) int
}

// play is one demo on its cluster.
type play struct {
	Stage
	cluster *sandbox.Sandbox
}

// A scene is a step of a demo: what it is about, and the doing of it.
type scene struct {
	title string
	act   func(context.Context) error
}

func (p *play) perform(ctx context.Context, scenes []scene) error {
	for i, s := range scenes {
		if err := p.say("\n%s", p.Style.Bold(fmt.Sprintf("%d. %s", i+1, s.title))); err != nil {
			return err
		}
		if err := s.act(ctx); err != nil {
			return err
		}
		if i == len(scenes)-1 {
			break
		}
		select {
		case <-time.After(p.Pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return p.cluster.Err()
}

func (s Stage) say(format string, args ...any) error {
	_, err := fmt.Fprintf(s.Out, format+"\n", args...)
	return err
}

func (s Stage) prompt(command string) error {
	return s.say("\n%s %s", s.Style.Dim("$"), s.Style.Active(phrase.Line(command)))
}

// show runs a command before the viewer, and fails unless it ends with the given status. Its stderr is
// kept for that case: the advice there is about a cluster that will be gone.
func (p *play) show(ctx context.Context, want int, args ...string) error {
	if err := p.prompt(p.Program + " " + shellquote.Join(args...)); err != nil {
		return err
	}
	var stderr bytes.Buffer
	if status := p.Run(ctx, p.cluster.ControlPlane.Kubeconfig(), p.Out, &stderr, args...); status != want {
		// If the command ended because its reader has gone, so does this write.
		if err := p.say(""); err != nil {
			return err
		}
		return fmt.Errorf("%s ended with status %d, not %d\n%s", args[0], status, want, stderr.String())
	}
	return ctx.Err()
}

// query runs a command out of sight, and decodes its result.
func (p *play) query(ctx context.Context, result any, args ...string) error {
	var stdout, stderr bytes.Buffer
	p.Run(ctx, p.cluster.ControlPlane.Kubeconfig(), &stdout, &stderr, append(args, "-o", "json")...)
	if err := json.Unmarshal(stdout.Bytes(), result); err != nil {
		return fmt.Errorf("read the result of %s: %w\n%s", args[0], err, stderr.String())
	}
	return nil
}

// kubectl runs a printed fix on the sandbox. No shell sees it.
func (p *play) kubectl(ctx context.Context, fix string) error {
	words, err := shellquote.Split(fix)
	if err != nil || len(words) < 2 || words[0] != "kubectl" {
		return fmt.Errorf("the fix is not a kubectl command: %s", fix)
	}
	if err := p.prompt(fix); err != nil {
		return err
	}
	output, err := p.cluster.ControlPlane.Kubectl(ctx, words[1:]...).CombinedOutput()
	if err != nil {
		return fmt.Errorf("apply the fix: %w\n%s", err, output)
	}
	return p.say("%s", phrase.Line(strings.TrimSpace(string(output))))
}
