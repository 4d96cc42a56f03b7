package cli

import (
	"github.com/spf13/cobra"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
)

func (a *app) drainCommand() *cobra.Command {
	return a.rolloutCommand(operation{action: v1alpha1.ActionDrain, addFlags: addDestinationFlag}, &cobra.Command{
		Use:   "drain",
		Short: "Empty nodes and leave them cordoned",
		Long: `Move the pods off nodes, respecting every PodDisruptionBudget, and leave the nodes cordoned. It needs no agent.
The command creates a NodeRollout, which the controller carries out.`,
		Example: a.example(
			"# Empty a pool before you delete it",
			"drain --pool old --wait",
			"# Move the work to a pool that you have made",
			"drain --pool old --to kubernetes.azure.com/agentpool=new",
			"# Empty two nodes",
			"drain --node node-1,node-2",
		),
	})
}

func addDestinationFlag(cmd *cobra.Command, f *specFlags) {
	cmd.Flags().Var(parsedValue(&f.given.Destination, "", parseSelector).once("join the parts with commas"),
		"to", "Move the pods to the nodes that match this label `SELECTOR`")
}
