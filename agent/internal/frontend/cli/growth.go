package cli

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/inspection"
	"github.com/rollcall-agent/rollcall/agent/internal/service"
	"github.com/rollcall-agent/rollcall/agent/internal/service/view"
	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

func (s *session) growthCommand() *cobra.Command {
	var input string
	cmd := &cobra.Command{
		Use:   "growth [RUN]",
		Short: "Follow each flaw's peak, width and grade over all runs of a rope",
		Long: "Follow each flaw's peak, width and grade over all analyzed runs of a rope.\n" +
			"RUN names the rope, and the axis that positions are on. By default it is the latest complete run of the rope that was last inspected.",
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, ids []string) error {
			query := view.RunQuery{Input: input, ID: strings.Join(ids, "")}
			growth, agent, err := ask(cmd.Context(), s, service.Growth, query)
			if growth == nil {
				return err
			}
			if s.json {
				return withDamage(s.printJSON(growth.Detail()), err)
			}
			return withDamage(s.printGrowth(growth.Growth, agent.Timezone), err)
		},
	}
	streamFlag(cmd, &input)
	return cmd
}

func (s *session) printGrowth(g inspection.Growth, zone *time.Location) error {
	for _, line := range growthLines(g) {
		fmt.Fprintln(s.stdout, printable(line))
	}
	fmt.Fprintln(s.stdout)
	t := newTable(s.stdout, "RUN", "STARTED", "RESULT", "ALIGNMENT")
	for _, r := range g.Runs {
		t.row(r.ID, local(r.Started.Truncate(time.Second), zone), resultOf(r.Run), r.Alignment.Text)
	}
	if err := t.end(); err != nil || len(g.Flaws) == 0 {
		return err
	}

	fmt.Fprintln(s.stdout)
	t = newTable(s.stdout, "FLAW AT (mm)", "CHANNEL", "CHANGE", "RUN", "PEAK", "WIDTH (mm)", "GRADE", "NOTE")
	for _, track := range g.Flaws {
		position := view.Rounded(track.Position)
		channel := track.Channel
		change := track.Change
		for _, seen := range track.History {
			if seen.Size == nil {
				t.row(position, channel, change, seen.Run, "-", "-", "-", seen.State)
			} else {
				peak := formatPeak(findings.Kind(track.Kind), seen.Peak)
				t.row(position, channel, change, seen.Run, peak, view.Rounded(seen.Width), seen.Grade, sizeNote(seen.Clipped, seen.Partial))
			}
			position = ""
			channel = ""
			change = ""
		}
	}
	return t.end()
}

// growthLines sum up the growth, and begin with what limits it.
func growthLines(g inspection.Growth) []string {
	var lines []string
	if !g.Runs[len(g.Runs)-1].Complete() {
		lines = append(lines, "Incomplete. The latest run does not vouch for the rope, so more flaws may be new or have grown than are counted here.")
	}
	name := g.Reference.Input
	if rope := g.Reference.Rope(); rope != "" {
		name += ", rope " + rope
	}
	tally := map[string]int{}
	for _, track := range g.Flaws {
		tally[track.Change]++
	}
	lines = append(lines, fmt.Sprintf("%s, over %s: %s", name, count(len(g.Runs), "run"), tallyText(tally)))

	unaligned := 0
	otherChannels := false
	for _, r := range g.Runs {
		if r.Alignment.Method == inspection.NotAligned {
			unaligned++
		}
		otherChannels = otherChannels || !slices.Equal(r.Channels, g.Reference.Channels)
	}
	if unaligned > 0 && len(g.Flaws) > 0 {
		lines = append(lines, fmt.Sprintf("Note: %s could not be aligned, so one flaw can be listed twice, or two taken for one", count(unaligned, "run")))
	}
	if otherChannels {
		lines = append(lines, "Note: the channels' settings differ between these runs, which alone can change a peak")
	}
	return lines
}
