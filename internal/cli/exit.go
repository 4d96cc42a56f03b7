package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"syscall"

	"github.com/nodemolt/nodemolt/internal/phrase"
)

// The exit statuses. A plain error ends with exitUnknown.
const (
	exitOK = 0
	// exitFailed means blocked or failed.
	exitFailed = 1
	// exitUnknown means bad usage, or that something could not be evaluated.
	exitUnknown = 2
)

// exitError ends a command with a given status. With no cause, the command has already said why.
type exitError struct {
	status int
	cause  error
}

func (e *exitError) Error() string {
	if e.cause == nil {
		return fmt.Sprintf("exit status %d", e.status)
	}
	return e.cause.Error()
}

func (e *exitError) Unwrap() error { return e.cause }

// exitWith ends a command with a status and no further message.
func exitWith(status int) error {
	if status == exitOK {
		return nil
	}
	return &exitError{status: status}
}

// failedf ends a command with exitFailed and a message.
func failedf(format string, args ...any) error {
	return &exitError{status: exitFailed, cause: fmt.Errorf(format, args...)}
}

// interruption ends a command that was stopped by a signal. That is no fault, but no success either.
type interruption struct{ advice string }

func (i *interruption) Error() string { return strings.TrimSpace("Interrupted. " + i.advice) }

// report prints a command's error, and returns the exit status.
func (a *app) report(err error) int {
	if err == nil {
		return exitOK
	}
	if stopped, ok := errors.AsType[*interruption](err); ok {
		a.notef("%s", stopped)
		return exitFailed
	}
	// The reader has all that it wants, as head does.
	if write, ok := errors.AsType[*fs.PathError](err); ok && errors.Is(write, syscall.EPIPE) {
		return exitFailed
	}
	status := exitUnknown
	if exit, ok := errors.AsType[*exitError](err); ok {
		status = exit.status
		if exit.cause == nil {
			return status
		}
	}
	lines := strings.Split(strings.TrimSpace(err.Error()), "\n")
	for i, line := range lines {
		lines[i] = phrase.Line(line)
	}
	// Later lines are indented, so that a server's text cannot pass for a message of ours.
	a.notef("%s %s", a.style(a.Err).Bad("error:"), strings.Join(lines, "\n  "))
	return status
}
