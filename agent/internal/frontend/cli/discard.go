package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rollcall-agent/rollcall/agent/internal/service"
)

type discardOptions struct {
	*app
	output string
}

func newDiscardCommand(a *app) *cobra.Command {
	o := &discardOptions{app: a}
	cmd := &cobra.Command{
		Use:   "discard --output NAME",
		Short: "Give up the backlog and dead letters of an output that has left the pipeline",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return o.run() },
	}
	cmd.Flags().StringVar(&o.output, "output", "", "the `NAME` that the output had")
	return cmd
}

func (o *discardOptions) run() error {
	if _, err := act(o.app, "discarding", service.Discard, o.output); err != nil {
		return err
	}
	_, err := fmt.Fprintf(o.stdout,
		"The backlog of %s is given up. Its records stay in the store until its limits remove them.\n", o.output)
	return err
}
