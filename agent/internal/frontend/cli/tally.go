package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/revise"
	"github.com/rollcall-agent/rollcall/agent/internal/frontend/cli/text"
)

// describeTally says on one line what a backfill or an import did with the values that it was given.
func describeTally(tally revise.Tally) string {
	number := func(n int) string { return humanize.Comma(int64(n)) }

	kept := number(tally.Kept) + " kept as they were"
	if tally.Differing > 0 {
		kept += " (" + number(tally.Differing) + " of them against a different value; see --on-conflict)"
	}
	parts := []string{text.Count(tally.Added, "value") + " added", number(tally.Replaced) + " replaced", kept}
	if tally.Suspect > 0 {
		parts = append(parts, number(tally.Suspect)+" stored as suspect")
	}
	if tally.EarlierRatio > 0 {
		parts = append(parts,
			number(tally.EarlierRatio)+" multiplied by the ratio that their slots had, which is not the present one")
	}
	for _, reason := range slices.Sorted(maps.Keys(tally.Refused)) {
		parts = append(parts, fmt.Sprintf("%s refused (%s)", number(tally.Refused[reason]), reason))
	}
	return strings.Join(parts, ", ")
}

const dryRunNotice = "This was a dry run: nothing was stored."
