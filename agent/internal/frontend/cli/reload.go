package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/rollcall-agent/rollcall/agent/internal/frontend/cli/text"
	"github.com/rollcall-agent/rollcall/agent/internal/service"
)

type reloadOptions struct {
	*app
	json bool
}

func newReloadCommand(a *app) *cobra.Command {
	o := &reloadOptions{app: a}
	cmd := &cobra.Command{
		Use:   "reload",
		Short: "Have the running agent read its pipeline again, as SIGHUP does, and say how it went",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context()) },
	}
	addJSONFlag(cmd, &o.json)
	return cmd
}

func (o *reloadOptions) run(ctx context.Context) error {
	result, _, err := ask(ctx, o.app, service.Reload, struct{}{})
	if err != nil {
		return err
	}

	switch {
	case o.json:
		err = printJSON(o.stdout, result)
	case len(result.Mistakes) > 0:
		fmt.Fprintln(o.stderr, "Nothing has changed, and the running pipeline goes on.")
	default:
		printReloaded(o.stdout, result)
	}
	if len(result.Mistakes) > 0 {
		return result.Mistakes
	}
	return err
}

func printReloaded(w io.Writer, result service.Reloaded) {
	fmt.Fprintf(w, "Reloaded.\nDevices: %v.\nStreams: %v.\nOutputs: %v.\n", result.Devices, result.Streams, result.Outputs)
	for _, warning := range result.Warnings {
		fmt.Fprintln(w, "Warning:", text.Printable(warning))
	}
}
