package store

import (
	"cmp"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
)

// maxUnsummarized bounds the list in the catalog. Beyond it, the two oldest spans become one.
const maxUnsummarized = 50

// Unsummarized returns, in order, the periods of which readings may be gone without the summaries having them.
func (r *Reader) Unsummarized() (periods []ledger.Period) {
	r.inCatalog(func(c *catalog) {
		for _, s := range c.Unsummarized {
			from, to := s.period()
			periods = append(periods, ledger.Period{From: from, To: to})
		}
	})
	return periods
}

// noteUnsummarized notes what is gone and is not in summaries that have reached a position.
// It reports whether that has changed the catalog.
func (c *catalog) noteUnsummarized(reached Position) (changed bool) {
	before := c.Unsummarized
	for _, l := range c.Losses {
		if !l.Settled && l.tookReadings() && reached.Compare(Position{l.Segment.ID, l.End}) < 0 {
			c.addUnsummarized(l.slotsFrom(reached))
		}
	}
	if reached == (Position{}) { // the summaries are being made anew
		c.addUnsummarized(c.Forgotten.span)
		for _, s := range c.Expired {
			c.addUnsummarized(s)
		}
	}
	return !slices.Equal(before, c.Unsummarized)
}

// slotsFrom returns the slots that a damaged segment may have had records for, from a position on.
func (l loss) slotsFrom(at Position) span {
	slots := l.Slots
	i := milestoneAt(l.Milestones, at.Sequence)
	if at.Segment == l.Segment.ID && i >= 0 {
		// Polls that the milestones do not tell of may have been lost with the tail.
		first := min(l.Milestones[i].First, l.Due)
		slots.First = max(slots.First, first)
	}
	return slots
}

func (c *catalog) addUnsummarized(added span) {
	if added.empty() {
		return
	}
	var spans []span
	for _, s := range c.Unsummarized {
		if s.touches(added) {
			added = added.join(s)
		} else {
			spans = append(spans, s)
		}
	}
	spans = append(spans, added)
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.First, b.First) })
	if len(spans) > maxUnsummarized {
		spans[1] = spans[1].join(spans[0])
		spans = spans[1:]
	}
	c.Unsummarized = spans
}
