package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/inspection"
	"github.com/rollcall-agent/rollcall/agent/internal/service"
	"github.com/rollcall-agent/rollcall/agent/internal/service/view"
	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

func (s *session) showCommand() *cobra.Command {
	var input, id string
	cmd := &cobra.Command{
		Use:   "show",
		Short: "Print whether a run is complete, its flaws, and the stretches that were not inspected",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			run, _, err := ask(cmd.Context(), s, service.Run, view.RunQuery{Input: input, ID: id})
			if run == nil {
				return err
			}
			if s.json {
				return withDamage(s.printJSON(run.Detail()), err)
			}
			return withDamage(s.printRun(run.Run), err)
		},
	}
	runFlags(cmd, &input, &id)
	return cmd
}

func (s *session) printRun(r *inspection.Run) error {
	lines := []string{verdictLine(r), fmt.Sprintf("%s, run %s: %s", r.Input, r.ID, stretchOf(r.Run))}
	lines = append(lines, factLines(r)...)
	lines = append(lines, searchLines(r)...)
	for _, note := range r.Notes() {
		lines = append(lines, "Note: "+note)
	}
	for _, line := range lines {
		fmt.Fprintln(s.stdout, printable(line))
	}
	if err := s.printFlaws(r); err != nil {
		return err
	}
	return s.printUninspected(r)
}

// verdictLine speaks of a rope with no flaws only if the run is complete.
func verdictLine(r *inspection.Run) string {
	switch {
	case r.Complete() && len(r.Flaws) == 0:
		return "Complete. No flaw was found."
	case r.Complete():
		return fmt.Sprintf("Complete. %s found.", count(len(r.Flaws), "flaw"))
	case len(r.Flaws) == 0:
		return "Incomplete. This run does not vouch for the rope."
	}
	return fmt.Sprintf("Incomplete. This run does not vouch for the rope. %s found, and there may be more.", count(len(r.Flaws), "flaw"))
}

// factLines say what was recorded.
func factLines(r *inspection.Run) []string {
	var lines, tags, halts []string
	for _, name := range slices.Sorted(maps.Keys(r.Tags)) {
		tags = append(tags, name+"="+r.Tags[name])
	}
	if len(tags) > 0 {
		lines = append(lines, "Tags: "+strings.Join(tags, ", "))
	}

	expected := "not known"
	if r.Length > 0 {
		expected = fmt.Sprintf("%s, to within %s %%", r.Distance(r.Length), humanize.FtoaWithDigits(100*r.Tolerance+1e-9, 4))
	}
	lines = append(lines, fmt.Sprintf("Length: measured %s; expected %s", r.Distance(r.Measured()), expected))

	samples := fmt.Sprintf("%s samples stored, %s lost", humanize.Comma(r.Samples), humanize.Comma(r.Lost))
	for _, name := range slices.Sorted(maps.Keys(r.Counters)) {
		if n := r.Counters[name]; n > 0 {
			samples += fmt.Sprintf(", %s %s", name, humanize.Comma(n))
		}
	}
	lines = append(lines, samples)

	for _, position := range r.HaltPositions() {
		halts = append(halts, r.Distance(position))
	}
	if len(halts) > 0 {
		lines = append(lines, "Halted at: "+strings.Join(halts, "; "))
	}
	if r.Reason != "" {
		lines = append(lines, "Ended: "+r.Reason)
	}
	return lines
}

// searchLines say what was looked for, and what was not.
func searchLines(r *inspection.Run) []string {
	var lines []string
	if r.Searched() {
		lines = append(lines, "Searched: "+searchedShare(r))
	}
	for _, summary := range r.Summaries {
		if channels := summary.LocalFaultChannels; len(channels) > 0 {
			line := "Looked for local faults on " + strings.Join(channels, ", ")
			if summary.ThresholdMax > 0 {
				line += fmt.Sprintf(", with thresholds from %s to %s", humanize.Commaf(summary.ThresholdMin), humanize.Commaf(summary.ThresholdMax))
			}
			lines = append(lines, line)
		}
		if channels := summary.LossOfAreaChannels; len(channels) > 0 {
			lines = append(lines, fmt.Sprintf("Looked for loss of area on %s, with these limits: %s", strings.Join(channels, ", "), summary.AreaLimits))
		}
	}
	names := map[findings.Kind]string{findings.LocalFault: "local faults", findings.LossOfArea: "loss of area"}
	for _, kind := range r.Summaries.NotSought() {
		// Until its summary comes, an analysis has not said what it looks for.
		if r.Analyzed {
			lines = append(lines, "Not looked for: "+names[kind])
		}
	}
	return lines
}

func (s *session) printFlaws(r *inspection.Run) error {
	if len(r.Flaws) == 0 {
		return nil
	}
	fmt.Fprintln(s.stdout)
	t := newTable(s.stdout, "FLAW AT (mm)", "CHANNEL", "WIDTH (mm)", "PEAK", "GRADE", "NOTE")
	for _, flaw := range r.Flaws {
		var notes []string
		if note := sizeNote(flaw.Clipped, flaw.Partial); note != "" {
			notes = append(notes, note)
		}
		if standing, position := r.IfStood(flaw.Position); standing > 0 {
			notes = append(notes, fmt.Sprintf("at %s mm if the rope stood still before it", view.Rounded(position)))
		}
		t.row(view.Rounded(flaw.Position), flaw.Channel, view.Rounded(flaw.Width), formatPeak(flaw.Kind, flaw.Peak), flaw.Grade, strings.Join(notes, "; "))
	}
	return t.end()
}

func (s *session) printUninspected(r *inspection.Run) error {
	if len(r.Uninspected) == 0 {
		return nil
	}
	fmt.Fprintln(s.stdout)
	t := newTable(s.stdout, "NOT INSPECTED FROM ("+r.Axis.Unit+")", "TO", "CHANNEL", "REASON")
	for _, stretch := range r.Uninspected {
		to := "?"
		if stretch.To != nil {
			to = view.Rounded(*stretch.To)
		}
		channel := stretch.Channel
		if channel == "" {
			channel = "all"
		}
		t.row(view.Rounded(stretch.From), to, channel, stretch.Text)
	}
	return t.end()
}

// formatPeak keeps every digit, since a channel's scale can make a peak as small as it likes.
func formatPeak(kind findings.Kind, peak float64) string {
	if kind == findings.LossOfArea {
		return humanize.Commaf(peak) + " %"
	}
	return humanize.Commaf(peak)
}

// sizeNote says why a flaw may be larger than was measured.
func sizeNote(clipped, partial bool) string {
	switch {
	case clipped:
		return "clipped, so it may be higher"
	case partial:
		return "partly unseen, so it may be larger"
	}
	return ""
}
