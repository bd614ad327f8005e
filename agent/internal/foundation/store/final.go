package store

import (
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
)

// FinalDays is the UTC days whose summaries may be coarse, and of which some readings may be gone. A coarse summary is
// made again only from all of its readings, so a revision of one that is left would never reach a report.
type FinalDays struct {
	coarseUntil time.Time
	expired     []catalog.Span
}

// FinalDays returns those days as they are now.
func (r *Reader) FinalDays() FinalDays {
	var days FinalDays
	r.files.WithCatalog(func(c *catalog.Contents) {
		days.coarseUntil = slices.MaxFunc(c.History.CoarseUntil[:], time.Time.Compare)
		days.expired = slices.Clone(c.Expired)
	})
	return days
}

// Has reports whether a slot is in one of the days.
func (d FinalDays) Has(slot time.Time) bool {
	const day = 24 * time.Hour
	if !slot.Before(d.coarseUntil) {
		return false
	}
	start := slot.Truncate(day)
	return slices.ContainsFunc(d.expired, func(s catalog.Span) bool { return s.Reaches(start, start.Add(day)) })
}
