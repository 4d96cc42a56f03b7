package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/kballard/go-shellquote"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
)

// outputWait bounds the wait for a failed command's output, which a child of it may keep open.
const outputWait = time.Second

// NewCommandRebooter returns a Rebooter that runs a command. The line is split as a shell splits words,
// but no shell sees it: nothing is expanded or redirected.
func NewCommandRebooter(line string) (Rebooter, error) {
	words, err := shellquote.Split(line)
	if err != nil {
		return nil, fmt.Errorf("cannot split the reboot command into words: %w: close the quote or escape it", err)
	}
	if len(words) == 0 {
		return nil, errors.New("the reboot command is empty: name a program, or leave --reboot-command out to use logind")
	}
	// Better now than after the node has been drained.
	if _, err := exec.LookPath(words[0]); err != nil {
		return nil, fmt.Errorf("the reboot command cannot run: %w: give the path of a program that the agent can see", err)
	}
	return command(words), nil
}

type command []string

func (c command) Reboot(ctx context.Context) error {
	reader, writer, err := os.Pipe()
	if err != nil {
		return err
	}
	output := make(chan string, 1)
	go keepStart(reader, output)
	cmd := exec.Command(c[0], c[1:]...)
	cmd.Stdout, cmd.Stderr = writer, writer
	err = cmd.Start()
	_ = writer.Close()
	if err != nil {
		return err
	}
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()

	select {
	case err = <-exited:
	case <-ctx.Done():
		// An agent that is only stopping leaves the command to finish what it began.
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			_ = cmd.Process.Kill()
		}
		return fmt.Errorf("%w: %s did not end: %w", ErrNoAnswer, c[0], ctx.Err())
	}
	if err == nil {
		return nil
	}
	if endedByShutdown(cmd.ProcessState) {
		return fmt.Errorf("%w: %s: %w", ErrNoAnswer, c[0], err)
	}
	select {
	case text := <-output:
		if text != "" {
			return fmt.Errorf("%s: %w: %s", c[0], err, text)
		}
	case <-time.After(outputWait):
	}
	return fmt.Errorf("%s: %w", c[0], err)
}

// keepStart sends the start of the output and drops the rest, so that the command never blocks on a write.
func keepStart(reader io.ReadCloser, output chan<- string) {
	defer reader.Close()
	start, _ := io.ReadAll(io.LimitReader(reader, v1alpha1.MaxMessageBytes))
	output <- clip(string(start), v1alpha1.MaxMessageBytes)
	_, _ = io.Copy(io.Discard, reader)
}

// endedByShutdown knows the signals that a shutdown sends, and the exit codes by which a shell passes them on.
func endedByShutdown(state *os.ProcessState) bool {
	if state == nil {
		return false
	}
	signal := syscall.Signal(state.ExitCode() - 128)
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		signal = status.Signal()
	}
	return signal == syscall.SIGTERM || signal == syscall.SIGKILL || signal == syscall.SIGHUP
}
