package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/completeness"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/gaps"
	"github.com/rollcall-agent/rollcall/agent/internal/service"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/agent/internal/service/view"
)

// pointFlags are those of a command that looks back at points.
type pointFlags struct {
	period
	api.Selection
	points []string
	by     string
}

func (f pointFlags) query() view.Query {
	return view.Query{Selection: f.Selection, Points: f.points, Period: f.Period}
}

func (s *session) gapsCommand() *cobra.Command {
	var f pointFlags
	cmd := &cobra.Command{
		Use:   "gaps",
		Short: "Show completeness, and each gap with its reason; exits 1 if there is one",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !slices.Contains([]string{"site", "input", "device", "point"}, f.by) {
				return wrong("--by must be site, input, device or point, not %q", f.by)
			}
			found, agent, err := ask(cmd.Context(), s, service.Gaps, f.query())
			report := found.Report
			switch {
			case err != nil && len(report.Devices) == 0:
			case s.json:
				err = errors.Join(err, s.printJSON(report))
			case len(report.Devices) > 0:
				err = errors.Join(err, s.printGaps(report, f.by, agent.Timezone))
				s.noteUncounted(report, found.EndsAtStop)
			}
			switch {
			case err != nil:
			case report.Unreachable != nil:
				return report.Unreachable
			case len(report.Devices) == 0: // which must not pass for a period with no gap
				return errors.New("no selected device has a slot in that period")
			case slices.ContainsFunc(report.Sites, func(t gaps.Total) bool { return t.Good < t.Expected }):
				return errNotFine
			}
			return err
		},
	}
	f.flags(cmd)
	selectionFlags(cmd, &f.Selection)
	cmd.Flags().StringArrayVar(&f.points, "point", nil, "only points with this `NAME` or glob; can be repeated")
	cmd.Flags().StringVar(&f.by, "by", "device", "the rows of the table of completeness: site, input, device or point")
	return cmd
}

// noteUncounted keeps time that is not counted from passing for time with no gap.
func (s *session) noteUncounted(report gaps.Report, sinceStop bool) {
	if sinceStop {
		fmt.Fprintln(s.stderr, "The agent is not running. The slots since it stopped are counted only with --from or --to.")
	}
	if late := report.NotYetRecorded; len(late) > 0 {
		others := ""
		if len(late) > 1 {
			others = fmt.Sprintf(" The same goes for %s; --json has each.", count(len(late)-1, "more device"))
		}
		fmt.Fprintf(s.stderr, "Not counted: %s %s, whose records begin or resume after that period.%s\n", late[0].Input, late[0].Device, others)
	}
	some := slices.DeleteFunc(slices.Clone(report.Devices), func(d gaps.Device) bool { return d.Uncounted == 0 })
	if len(some) == 0 {
		return
	}
	others := ""
	if len(some) > 1 {
		others = fmt.Sprintf(" The same goes for %s; --json has each.", count(len(some)-1, "more device"))
	}
	why := "from when it was not polled and for which no value was brought in"
	if report.Unreachable != nil {
		why = "which a member that could not be reached may have"
	}
	fmt.Fprintf(s.stderr, "Not counted: %s of %s %s, %s.%s\n", count(int(some[0].Uncounted), "slot"), some[0].Input, some[0].Device, why, others)
}

func (s *session) printGaps(report gaps.Report, by string, zone *time.Location) error {
	t := newTable(s.stdout, strings.ToUpper(by), "EXPECTED", "GOOD", "COMPLETE")
	row := func(c completeness.Count, names ...string) {
		// Rounded down, so that a gap never shows as 100 %.
		t.row(strings.Join(names, " "), humanize.Comma(c.Expected), humanize.Comma(c.Good), fmt.Sprintf("%.2f %%", float64(c.Good*10_000/c.Expected)/100))
	}
	// A change of site leaves the same devices under two of them.
	inputOf := func(site, input string) string {
		if len(report.Sites) > 1 {
			return site + " " + input
		}
		return input
	}
	list := newTable(s.stdout, "DEVICE", "FROM", "UP TO", "SLOTS", "QUALITY", "OUTLOOK", "REASON")
	for _, d := range report.Devices {
		if by == "device" {
			row(d.Count, inputOf(d.Site, d.Input), d.Device)
		}
		for _, p := range d.Points {
			if by == "point" {
				row(p.Count, inputOf(d.Site, d.Input), d.Device, p.Point)
			}
		}
	}
	for _, total := range report.Inputs {
		if by == "input" {
			row(total.Count, inputOf(total.Site, total.Input))
		}
	}
	for _, total := range report.Sites {
		row(total.Count, "all of site", total.Site)
	}
	if err := t.end(); err != nil || !slices.ContainsFunc(report.Devices, func(d gaps.Device) bool { return len(d.Gaps) > 0 }) {
		return err
	}
	fmt.Fprintln(s.stdout)
	for _, d := range report.Devices {
		for _, g := range d.Gaps {
			if len(g.Points) > 0 {
				g.Reason = strings.TrimSuffix(strings.Join(g.Points, ", ")+": "+g.Reason, ": ")
			}
			list.row(inputOf(d.Site, d.Input)+" "+d.Device, local(g.From, zone), local(g.To, zone), humanize.Comma(g.Slots), g.Quality, g.Outlook, g.Reason)
		}
	}
	return list.end()
}
