package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/service"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func (s *session) listCorrectionsCommand() *cobra.Command {
	var selection api.Selection
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the corrections, undone ones too, oldest first",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return s.listCorrections(cmd.Context(), selection) },
	}
	selectionFlags(cmd, &selection)
	return cmd
}

func (s *session) listCorrections(ctx context.Context, selection api.Selection) error {
	// What damage has left is printed beside the error.
	found, agent, err := ask(ctx, s, service.Corrections, struct{}{})
	if err != nil && len(found.Corrections) == 0 {
		return err
	}
	if found.Unreachable != nil {
		err = errors.Join(err, found.Unreachable)
	}
	selects := selection.Matcher()
	names := found.Corrections.Names()
	found.Corrections = slices.DeleteFunc(found.Corrections, func(c correction.Correction) bool {
		return !selects(&sdk.Source{Input: c.Input, Device: c.Device}) && !selects(&sdk.Source{Input: c.Input, Device: names.Of(c).Device})
	})
	if s.json {
		return errors.Join(s.printJSON(found), err)
	}
	return errors.Join(s.printCorrections(found.Corrections, agent.Timezone), err)
}

func (s *session) printCorrections(list correction.List, zone *time.Location) error {
	if len(list) == 0 {
		_, err := fmt.Fprintln(s.stdout, "There are no corrections.")
		return err
	}
	when := func(t time.Time) string {
		if t.IsZero() {
			return "-"
		}
		return local(t.Truncate(time.Second), zone)
	}
	who := func(by, address string) string {
		if address != "" {
			return by + " at " + address
		}
		return cmp.Or(by, "-")
	}
	t := newTable(s.stdout, "ID", "KIND", "RECORDED", "BY", "INPUT", "DEVICE", "POINT", "WHAT", "REASON")
	for _, c := range list {
		kind := cmp.Or(string(c.Kind), "-")
		if c.Undone != nil {
			kind += " (undone)"
		}
		t.row(c.ID, kind, when(c.Recorded), who(c.By, c.Address), c.Input, c.Device, cmp.Or(c.Point, "-"), c.Describe(zone), cmp.Or(c.Reason, "-"))
		if u := c.Undone; u != nil {
			t.row(c.ID, "undo", when(u.Recorded), who(u.By, u.Address), "", "", "", "", cmp.Or(u.Reason, "-"))
		}
	}
	return t.end()
}
