package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/rollcall-agent/rollcall/agent/internal/service"
)

type statusOptions struct {
	*app
	all  bool
	json bool
}

func newStatusCommand(a *app) *cobra.Command {
	o := &statusOptions{app: a}
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show devices, plugins and outputs; exits 1 unless the agent runs and all are well",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context()) },
	}
	cmd.Flags().BoolVar(&o.all, "all", false, "list every device, however many are Good")
	addJSONFlag(cmd, &o.json)
	return cmd
}

func (o *statusOptions) run(ctx context.Context) error {
	status, settings, err := ask(ctx, o.app, service.Status, struct{}{})
	if err != nil {
		return err
	}

	if o.json {
		err = printJSON(o.stdout, status)
	} else {
		err = printStatus(o.stdout, status, settings, o.all)
	}
	if err != nil {
		return err
	}
	if !status.Fine() {
		return errReported
	}
	return nil
}
