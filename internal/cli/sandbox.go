package cli

import (
	"context"
	"time"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"

	"github.com/nodemolt/nodemolt/deploy"
	"github.com/nodemolt/nodemolt/internal/sandbox/demo"
)

func (a *app) sandboxCommand() *cobra.Command {
	var format string
	cmd := &cobra.Command{
		Use:   "sandbox",
		Short: "Keep a local cluster up to try nodemolt on",
		Long: `Start the demo's cluster, with the controller and the agents, and print the path of its kubeconfig.
It does not read or change your own kubeconfig. Ctrl-C stops the cluster and removes its files.`,
		Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.keepSandbox(cmd.Context(), format) },
	}
	addOutputFlag(cmd, &format)
	return cmd
}

func (a *app) keepSandbox(ctx context.Context, format string) error {
	a.notef("Starting a real Kubernetes control plane on this machine, with simulated nodes.")
	s, err := demo.StartCluster(ctx, a.Err)
	if err != nil {
		if ctx.Err() != nil {
			return &interruption{}
		}
		return &exitError{status: exitFailed, cause: err}
	}
	defer s.Stop()
	if err := deploy.OfferToHelm(ctx, s.Client); err != nil {
		return interruptedOr(ctx, err)
	}

	paths := struct {
		Kubeconfig string `json:"kubeconfig"`
		Kubectl    string `json:"kubectl"`
		Log        string `json:"log"`
	}{s.ControlPlane.Kubeconfig(), s.ControlPlane.KubectlPath(), s.LogPath()}
	if format != "" {
		err = a.print(format, paths)
	} else {
		err = a.printf("%s", paths.Kubeconfig)
	}
	if err != nil {
		return err
	}
	a.notef("\nThe sandbox is up. In another terminal:\n\n  export KUBECONFIG=%s\n%s\n\nkubectl: %s\nLog:     %s\nCtrl-C stops it.",
		shellquote.Join(paths.Kubeconfig),
		a.example("status", "preflight --pool "+demo.OtherPool, "restart --pool "+demo.Pool+" --soak 5s --wait"), paths.Kubectl, paths.Log)

	for health, told := time.Tick(time.Second), false; ; {
		select {
		case <-ctx.Done():
			return nil
		case <-health:
			if err := s.ControlPlane.Err(); err != nil && ctx.Err() == nil {
				return failedf("the sandbox broke down: %w", err)
			}
			if err := s.Err(); err != nil && ctx.Err() == nil && !told {
				told = true
				a.warnf("%v.\nThat is expected after an uninstall. The cluster stays up; to run rollouts again, start a new sandbox.", err)
			}
		}
	}
}
