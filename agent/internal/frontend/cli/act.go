package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/revise"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
)

func revisingFlags(cmd *cobra.Command, q *api.Revising) {
	cmd.Flags().BoolVar(&q.DryRun, "dry-run", false, "say what would change, and store nothing")
	cmd.Flags().StringVar((*string)(&q.Policy), "on-conflict", "", "the `POLICY` in place of the pipeline's: best_quality, keep_first or keep_last")
}

func describeTally(t revise.Tally) string {
	number := func(n int) string { return humanize.Comma(int64(n)) }
	parts := []string{count(t.Added, "value") + " added", number(t.Replaced) + " replaced", number(t.Kept) + " kept as they were"}
	if t.Differing > 0 {
		parts[2] += " (" + number(t.Differing) + " of them against a different value; see --on-conflict)"
	}
	if t.Suspect > 0 {
		parts = append(parts, number(t.Suspect)+" stored as suspect")
	}
	if t.EarlierRatio > 0 {
		parts = append(parts, number(t.EarlierRatio)+" multiplied by the ratio that their slots had, which is not the present one")
	}
	for _, reason := range slices.Sorted(maps.Keys(t.Refused)) {
		parts = append(parts, fmt.Sprintf("%s refused (%s)", number(t.Refused[reason]), reason))
	}
	return strings.Join(parts, ", ")
}

func (s *session) noteDryRun(dry bool) {
	if dry {
		fmt.Fprintln(s.stdout, "This was a dry run: nothing was stored.")
	}
}
