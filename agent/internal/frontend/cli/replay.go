package cli

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/deliver"
	"github.com/rollcall-agent/rollcall/agent/internal/frontend/cli/text"
	"github.com/rollcall-agent/rollcall/agent/internal/service"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/agent/internal/service/view"
)

type replayOptions struct {
	*app
	request api.ReplayRequest
	period  view.Period
	json    bool
}

func newReplayCommand(a *app) *cobra.Command {
	o := &replayOptions{app: a}
	cmd := &cobra.Command{
		Use:   "replay --output NAME",
		Short: "Send a stored period, or the dead letters, to an output again",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return o.run() },
	}
	cmd.Flags().StringVar(&o.request.Output, "output", "", "the output's `NAME`")
	cmd.Flags().BoolVar(&o.request.DeadLetters, "dead-letters", false,
		"send the records that the output refused, and no period")
	addPeriodFlags(cmd, &o.period)
	addSelectionFlags(cmd, &o.request.Selection)
	addJSONFlag(cmd, &o.json)
	for _, flag := range []string{"from", "to", "input", "device"} {
		cmd.MarkFlagsMutuallyExclusive("dead-letters", flag)
	}
	return cmd
}

func (o *replayOptions) run() error {
	settings, err := o.loadSettings()
	if err != nil {
		return err
	}
	zone := settings.Timezone
	o.request.Period, err = o.period.ResolveUTC(time.Now(), zone)
	if err != nil {
		return err
	}
	if err := o.checkNames(); err != nil {
		return err
	}

	result, err := act(o.app, "replaying", service.Replay, o.request)
	if err != nil {
		return err
	}
	if err := o.print(result); err != nil {
		return err
	}

	if !result.WholeFrom.IsZero() {
		if o.period.From != "" {
			return partialPeriodError(result.WholeFrom, zone)
		}
		fmt.Fprintf(o.stderr, "The store has removed or lost older records. It is whole from %s.\n",
			text.Time(result.WholeFrom, zone))
	}
	if !o.request.DeadLetters && result.Stored+result.Refused == 0 {
		return errors.New("no stored record that this output takes matches; check the names and the period")
	}
	if result.Refused+result.Gone > 0 {
		return errReported
	}
	return nil
}

// checkNames refuses a name that no store here knows. An input
// that is named alone is not checked, since it may be a stream, which the ledger lacks.
func (o *replayOptions) checkNames() error {
	if len(o.request.Devices) == 0 {
		return nil
	}
	caller, err := o.newCaller()
	if err != nil {
		return err
	}
	return view.CheckNamesWithCopies(caller.Folder(), o.request.Selection)
}

func (o *replayOptions) print(result deliver.Replayed) error {
	if o.json {
		return printJSON(o.stdout, result)
	}
	printReplay(o.stdout, o.request.Output, result)
	return nil
}

func printReplay(w io.Writer, output string, result deliver.Replayed) {
	fmt.Fprintf(w, "%s stored %s.\n", output, text.Count(result.Stored, "record"))
	if len(result.FormerStores) > 0 {
		fmt.Fprintf(w, "That includes %s, of %s.\n",
			text.Count(len(result.FormerStores), "former store"), text.Printable(strings.Join(result.FormerStores, ", ")))
	}
	if result.Refused > 0 {
		fmt.Fprintf(w, "It refused %s, the last because: %s\n",
			text.Count(result.Refused, "record"), text.Printable(result.Reason))
	}
	if result.Gone > 0 {
		fmt.Fprintf(w, "Past the retention, and not sent: %s.\n", text.Count(result.Gone, "dead letter"))
	}
}
