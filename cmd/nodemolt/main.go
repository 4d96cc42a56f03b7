// Command nodemolt is the command line and the kubectl plugin.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/go-logr/logr"
	_ "k8s.io/client-go/plugin/pkg/client/auth"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/nodemolt/nodemolt/internal/cli"
)

func main() {
	endings := []os.Signal{os.Interrupt, syscall.SIGTERM}
	// Asking for SIGHUP would undo nohup.
	if !signal.Ignored(syscall.SIGHUP) {
		endings = append(endings, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), endings...)
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	// A closed pipe becomes the error of a write, so that commands can clean up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	// The Kubernetes libraries log through globals. They stay silent until a command asks for them.
	klog.SetLogger(logr.Discard())
	ctrllog.SetLogger(klog.NewKlogr())

	os.Exit(cli.Run(ctx, os.Args, cli.Process{
		In: os.Stdin, Out: os.Stdout, Err: os.Stderr, Getenv: os.Getenv, SetLibraryLogger: klog.SetLogger,
	}))
}
