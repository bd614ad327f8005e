package cli

import "github.com/spf13/cobra"

func newFleetCommand(a *app) *cobra.Command {
	return newGroupCommand("fleet", "Manage the fleet that this agent is a member of",
		newFleetForgetCommand(a), newFleetMergeCommand(a))
}

// storeName names a store in a sentence. member is empty if it is not known.
func storeName(id, member string) string {
	if member == "" {
		return "store " + id
	}
	return "store " + id + " of " + member
}
