//go:build linux

package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/torture/internal/check"
)

// result is the outcome of a storm that ran to its end.
type result struct {
	*check.Report
	totals
	length time.Duration
	trends []trend // only in a soak
}

func (r *result) failures() []string { return slices.Concat(r.problems, r.Examples) }

func (r *result) print(w io.Writer) {
	fmt.Fprintf(w, "%v of faults, with %d kills\n", r.length.Round(time.Second), r.kills)
	for _, name := range slices.Sorted(maps.Keys(r.counts)) {
		fmt.Fprintf(w, "  %6d %s\n", r.counts[name], name)
	}
	fmt.Fprintf(w, "%d slots, of which %d lie in %d outages\n", r.Slots, r.SlotsInOutages, r.Outages)
	fmt.Fprintf(w, "%d readings: %d Good, %d revised, %d backfilled; %d values compared with their device\n",
		r.Readings, r.Good, r.Revised, r.Backfilled, r.Values)
	fmt.Fprintf(w, "%d records seen in the store during the storm\n", r.Seen)
	fmt.Fprintf(w, "%d rope samples in %d runs, and %d events\n", r.Samples, r.Runs, r.Events)
	if r.longestFreeze > 0 {
		fmt.Fprintf(w, "a plugin that was left frozen was gone within %v\n", r.longestFreeze.Round(100*time.Millisecond))
	}
	for _, t := range r.trends {
		fmt.Fprintln(w, " ", t)
	}
	for _, rule := range slices.Sorted(maps.Keys(r.Breaches)) {
		fmt.Fprintf(w, "BROKEN %d times: %s\n", r.Breaches[rule], rule)
	}
	for _, text := range r.failures() {
		fmt.Fprintln(w, " ", text)
	}
}
