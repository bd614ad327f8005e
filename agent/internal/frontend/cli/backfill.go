package cli

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/service"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/agent/internal/service/view"
)

func (s *session) backfillCommand() *cobra.Command {
	var q api.BackfillRequest
	var p period
	cmd := &cobra.Command{
		Use:   "backfill --from TIME",
		Short: "Fetch a period from devices' logs, whatever its age",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			agent, err := s.agent()
			if err != nil {
				return err
			}
			if p.From == "" {
				return wrong("say how far back to fetch with --from, such as --from -7d")
			}
			q.Period, err = p.request(agent)
			if err != nil {
				return err
			}
			result, err := act(s, "fetching", service.Backfill, q)
			if err == nil {
				err = s.printBackfill(result)
			}
			if err == nil && slices.ContainsFunc(result.Devices, func(d api.DeviceFetched) bool { return d.Error != "" }) {
				return errNotFine
			}
			return cmp.Or(err, unfetched(q.Selection, result))
		},
	}
	p.flags(cmd)
	selectionFlags(cmd, &q.Selection)
	revisingFlags(cmd, &q.Revising)
	return cmd
}

// unfetched names a pattern that has selected nothing, while others have.
func unfetched(q api.Selection, result api.BackfillResult) error {
	var inputs, devices []string
	for _, d := range result.Devices {
		inputs = append(inputs, d.Input)
		devices = append(devices, d.Device.Device)
	}
	return cmp.Or(view.AllMatch("--input", "selected input that has a log", config.Select(q.Inputs...), inputs),
		view.AllMatch("--device", "selected device that keeps a log", config.Select(q.Devices...), devices))
}

func (s *session) printBackfill(result api.BackfillResult) error {
	if s.json {
		return s.printJSON(result)
	}
	for _, d := range result.Devices {
		fmt.Fprintf(s.stdout, "%s %s: %s\n", d.Input, d.Device.Device, describeTally(d.Tally))
		if d.Error != "" {
			fmt.Fprintf(s.stdout, "  and then it failed: %s\n", printable(d.Error))
		}
	}
	s.noteDryRun(result.DryRun)
	return nil
}
