package cli

import (
	"fmt"
	"math"

	"github.com/dustin/go-humanize"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/inspection"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/frontend/cli/text"
	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

// This file has the wording that several commands of `rollcall stream` share.

const channelsDifferNote = "Note: the channels' settings differ between these runs, which alone can change a peak"

func runResult(run *inspection.Run) string {
	if run.Complete() {
		return "Complete"
	}
	return "Incomplete"
}

// runStretch returns the positions of a run's first and last samples.
func runStretch(run *store.Run) string {
	last := run.Axis.Position(max(0, run.Extent-1))
	return fmt.Sprintf("%s to %s %s", text.Distance(run.Axis.Start), text.Distance(last), run.Axis.Unit)
}

// searchedShare says how much of the rope was searched: in per cent if its length is known, and else as a distance.
func searchedShare(run *inspection.Run) string {
	if !run.Searched() {
		return "-"
	}
	if run.Length == 0 {
		return run.Distance(run.Inspected())
	}
	// It is rounded down to hundredths of a per cent, so that a run with a hole never shows as 100 %.
	share := run.Inspected() / run.Length
	return fmt.Sprintf("%v %%", math.Floor(share*1e4)/100)
}

// peakText keeps every digit, since a channel's scale can make a peak arbitrarily small.
func peakText(kind findings.Kind, peak float64) string {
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

// changeCountsText sums up the number of flaws with each kind of change.
func changeCountsText(counts map[string]int) string {
	line := fmt.Sprintf("%d new, %d grew, %d the same",
		counts[inspection.New], counts[inspection.Grew], counts[inspection.Same])
	for _, change := range []string{inspection.Unclear, inspection.NotBefore, inspection.NotAgain, inspection.Gone} {
		if counts[change] > 0 {
			line += fmt.Sprintf(", %d %s", counts[change], change)
		}
	}
	return line
}
