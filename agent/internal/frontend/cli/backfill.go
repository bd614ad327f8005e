package cli

import (
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/rollcall-agent/rollcall/agent/internal/frontend/cli/text"
	"github.com/rollcall-agent/rollcall/agent/internal/service"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/agent/internal/service/view"
)

type backfillOptions struct {
	*app
	request api.BackfillRequest
	period  view.Period
	json    bool
}

func newBackfillCommand(a *app) *cobra.Command {
	o := &backfillOptions{app: a}
	cmd := &cobra.Command{
		Use:   "backfill --from TIME",
		Short: "Fetch a period from devices' logs, whatever its age",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return o.run() },
	}
	addPeriodFlags(cmd, &o.period)
	addSelectionFlags(cmd, &o.request.Selection)
	addRevisingFlags(cmd, &o.request.Revising)
	addJSONFlag(cmd, &o.json)
	return cmd
}

func (o *backfillOptions) run() error {
	settings, err := o.loadSettings()
	if err != nil {
		return err
	}
	if o.period.From == "" {
		return api.WrongCall("say how far back to fetch with --from, such as --from -7d")
	}
	o.request.Period, err = o.period.ResolveUTC(time.Now(), settings.Timezone)
	if err != nil {
		return err
	}

	result, err := act(o.app, "fetching", service.Backfill, o.request)
	if err != nil {
		return err
	}
	if err := o.print(result); err != nil {
		return err
	}

	if slices.ContainsFunc(result.Devices, func(d api.DeviceFetched) bool { return d.Error != "" }) {
		return errReported
	}
	return view.CheckFetched(o.request.Selection, result)
}

func (o *backfillOptions) print(result api.BackfillResult) error {
	if o.json {
		return printJSON(o.stdout, result)
	}
	printBackfill(o.stdout, result)
	return nil
}

func printBackfill(w io.Writer, result api.BackfillResult) {
	for _, fetched := range result.Devices {
		fmt.Fprintf(w, "%s %s: %s\n", fetched.Input, fetched.Device.Device, describeTally(fetched.Tally))
		if fetched.Error != "" {
			fmt.Fprintf(w, "  and then it failed: %s\n", text.Printable(fetched.Error))
		}
	}
	if result.DryRun {
		fmt.Fprintln(w, dryRunNotice)
	}
}
