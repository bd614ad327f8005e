package cli

import "github.com/spf13/cobra"

func newFleetCommand(a *app) *cobra.Command {
	return newGroupCommand("fleet", "Manage the fleet that this agent is a member of",
		newFleetForgetCommand(a), newFleetMergeCommand(a))
}

// describeTrimmed says which of a store's readings a copy lacks, if any.
func describeTrimmed(trimmed, lacksBacklog bool) []string {
	switch {
	case lacksBacklog:
		return []string{"The copy has no room for all the readings that its outputs have yet to get. " +
			"Run an agent on its data folder until it has delivered them."}
	case trimmed:
		return []string{"The copy has room only for its newest readings, so `query` and `replay` lack the older ones."}
	}
	return nil
}

// storeName names a store in a sentence. member is empty if it is not known.
func storeName(id, member string) string {
	if member == "" {
		return "store " + id
	}
	return "store " + id + " of " + member
}
