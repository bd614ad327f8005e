package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/frontend/cli/text"
	"github.com/rollcall-agent/rollcall/agent/internal/service"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/agent/internal/service/view"
)

type correctListOptions struct {
	*app
	selection api.Selection
	json      bool
}

func newCorrectListCommand(a *app) *cobra.Command {
	o := &correctListOptions{app: a}
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the corrections, undone ones too, oldest first",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context()) },
	}
	addSelectionFlags(cmd, &o.selection)
	addJSONFlag(cmd, &o.json)
	return cmd
}

func (o *correctListOptions) run(ctx context.Context) error {
	// If the store is damaged, the corrections that are still readable are printed along with the error.
	found, settings, err := ask(ctx, o.app, service.Corrections, struct{}{})
	if err != nil && len(found.Corrections) == 0 {
		return err
	}
	if found.Unreachable != nil {
		err = errors.Join(err, found.Unreachable)
	}

	printErr := o.print(found.Select(o.selection), settings.Timezone)
	return errors.Join(printErr, err)
}

func (o *correctListOptions) print(found view.Corrections, zone *time.Location) error {
	if o.json {
		return printJSON(o.stdout, found)
	}
	return printCorrections(o.stdout, found.Corrections, zone)
}

func printCorrections(w io.Writer, list correction.List, zone *time.Location) error {
	if len(list) == 0 {
		_, err := fmt.Fprintln(w, "There are no corrections.")
		return err
	}

	t := text.NewTable(w, "ID", "KIND", "RECORDED", "BY", "INPUT", "DEVICE", "POINT", "WHAT", "REASON")
	for _, c := range list {
		kind := cmp.Or(string(c.Kind), "-")
		if c.Undone != nil {
			kind += " (undone)"
		}
		t.Row(c.ID, kind, recordedText(c.Recorded, zone), signerText(c.By, c.Address),
			c.Input, c.Device, cmp.Or(c.Point, "-"), c.Describe(zone), cmp.Or(c.Reason, "-"))
		if undo := c.Undone; undo != nil {
			t.Row(c.ID, "undo", recordedText(undo.Recorded, zone), signerText(undo.By, undo.Address),
				"", "", "", "", cmp.Or(undo.Reason, "-"))
		}
	}
	return t.Flush()
}

func recordedText(recorded time.Time, zone *time.Location) string {
	if recorded.IsZero() {
		return "-"
	}
	return text.TimeToSecond(recorded, zone)
}

func signerText(name, address string) string {
	if address != "" {
		return name + " at " + address
	}
	return cmp.Or(name, "-")
}
