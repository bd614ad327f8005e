package completeness

import (
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/calendar"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
)

// Cuts knows the times at which counts of slots must be divided, so that a site's days and months stay exact, and its
// corrections keep their effect. It is not safe for concurrent use.
type Cuts struct {
	site        calendar.Calendar
	corrections Corrections
	// dayStarts has the starts of the site's days within each day of UTC that has been asked about.
	dayStarts map[int64][]int64
}

// NewCuts returns the cuts of a site.
func NewCuts(site calendar.Calendar, corrections correction.List) *Cuts {
	return &Cuts{site: site, corrections: CorrectionsOf(corrections), dayStarts: map[int64][]int64{}}
}

// Next returns the first cut after t for a device, by its stored name. That is the next midnight in UTC at the latest.
func (c *Cuts) Next(device ledger.Key, t time.Time) time.Time {
	start := t.Truncate(day)
	cuts := slices.Clone(c.dayStartsIn(start))
	for _, span := range c.corrections.names.Spans(device) {
		cuts = append(cuts, span.From)
		for _, exclusion := range c.corrections.exclusions[span.Present] {
			cuts = append(cuts, exclusion.From.UnixNano(), exclusion.To.UnixNano())
		}
	}

	next := start.Add(day).UnixNano()
	for _, cut := range cuts {
		if cut > t.UnixNano() {
			next = min(next, cut)
		}
	}
	return time.Unix(0, next).UTC()
}

func (c *Cuts) dayStartsIn(start time.Time) []int64 {
	from := start.UnixNano()
	if starts, ok := c.dayStarts[from]; ok {
		return starts
	}
	var starts []int64
	// A date in --from or --to can be midnight, even if the site's day begins later.
	for _, days := range []calendar.Calendar{c.site, {Zone: c.site.Zone}} {
		_, parts := days.Cut(from, from+int64(day), calendar.By{Period: calendar.Day}, nil)
		for _, part := range parts {
			starts = append(starts, part.From)
		}
	}
	c.dayStarts[from] = starts
	return starts
}
