package catalog

import (
	"slices"
	"time"
)

const (
	// maxLosses bounds the list of losses. A loss that is dropped from the list still has its event.
	maxLosses = 50
	// maxUnsummarized bounds the list of unsummarized spans. Beyond it, the two oldest become one.
	maxUnsummarized = 50
)

// Loss is damage that the store has repaired, or data that the disk limit has forced out.
type Loss struct {
	Time time.Time `json:"time"`
	File string    `json:"file"` // in the data folder
	// Records counts the readings, outages, blocks or events that are lost, if any are.
	Records int64  `json:"records"`
	Reason  string `json:"reason"`
	// Kept is where the damaged file was set aside.
	Kept string `json:"kept,omitempty"`
}

// LossEntry is a Loss with the state of its processing. A loss is first listed in the catalog, then applied to the
// ledger, and then reported as outages and events. Each step can be repeated, so a crash in between loses nothing.
type LossEntry struct {
	Loss
	ID      string `json:"id"`
	Segment *Name  `json:"segment,omitempty"` // the damaged one, whose records may be missing
	Slots   Span   `json:"slots"`
	// InLedger says that the ledger in memory has the loss, and Reported that its outages and events are stored.
	InLedger bool `json:"-"`
	Reported bool `json:"settled,omitempty"`

	// The rest is for a damaged segment of readings. End is the sequence number after its last lost record.
	Taken TakenBefore `json:"taken,omitempty"`
	End   int64       `json:"end,omitempty"`
	// Due and Milestones are copied from the segment's entry. A loss can be found while the store opens, and they are
	// needed later, when the summaries report the position that they had reached.
	Due        int64      `json:"due,omitempty"`
	Milestones Milestones `json:"milestones,omitempty"`
}

// NewLossEntry returns the entry of a loss for which no outages have to be worked out.
func NewLossEntry(loss Loss) LossEntry { return LossEntry{Loss: loss, Slots: NoSlots} }

// IsDamageTo reports whether the loss is damage to a segment of a series.
func (l LossEntry) IsDamageTo(series Series) bool {
	return l.Segment != nil && l.Segment.Series == series
}

// TookReadings reports whether the loss is damage that cost a segment of readings any records.
func (l LossEntry) TookReadings() bool { return l.Records > 0 && l.IsDamageTo(Readings) }

// slotsFrom returns the slots that a damaged segment may have had records for, from a position on.
func (l LossEntry) slotsFrom(at Position) Span {
	slots := l.Slots
	first, ok := l.Milestones.FirstSlotFrom(at.Sequence)
	if ok && at.Segment == l.Segment.ID {
		// The lost end of the segment may have had commits that no milestone covers. Their slots begin at Due or later.
		slots.First = max(slots.First, min(first, l.Due))
	}
	return slots
}

// AddLoss lists a loss. It reports false if an earlier attempt has listed the same loss, and that is still unprocessed.
func (c *Contents) AddLoss(loss LossEntry) bool {
	listed := slices.ContainsFunc(c.Losses, func(old LossEntry) bool {
		waiting := !old.Reported && !old.InLedger
		return waiting && old.File == loss.File && old.Records == loss.Records && old.Reason == loss.Reason
	})
	if !listed {
		c.Losses = append(c.Losses, loss)
	}
	for len(c.Losses) > maxLosses && c.Losses[0].Reported {
		c.Losses = c.Losses[1:]
	}
	return !listed
}

// LossesSince returns the losses after the one with an id, or with "" all. It reports false if it cannot tell, because
// the list has never had that loss or has dropped some since.
func (c *Contents) LossesSince(id string) ([]LossEntry, bool) {
	if id == "" {
		return c.Losses, len(c.Losses) < maxLosses
	}
	i := slices.IndexFunc(c.Losses, func(l LossEntry) bool { return l.ID == id })
	return c.Losses[i+1:], i >= 0
}

// ChangeLoss calls change with the loss that has this id, if it is listed.
func (c *Contents) ChangeLoss(id string, change func(*LossEntry)) {
	for i := range c.Losses {
		if c.Losses[i].ID == id {
			change(&c.Losses[i])
			return
		}
	}
}

// NoteUnsummarized takes the position that the summaries have reached, and adds to Unsummarized the slots of the
// readings after it that are gone. It reports whether the catalog has changed.
func (c *Contents) NoteUnsummarized(reached Position) bool {
	before := c.Unsummarized
	for _, loss := range c.Losses {
		if loss.Reported || !loss.TookReadings() {
			continue
		}
		if reached.Before(Position{Segment: loss.Segment.ID, Sequence: loss.End}) {
			c.AddUnsummarized(loss.slotsFrom(reached))
		}
	}
	if reached == (Position{}) { // The summaries are being made anew.
		c.AddUnsummarized(c.LostRevisions.Span)
		for _, span := range c.Expired {
			c.AddUnsummarized(span)
		}
	}
	return !slices.Equal(before, c.Unsummarized)
}

// AddUnsummarized notes slots whose readings are gone without the summaries having them.
func (c *Contents) AddUnsummarized(added Span) {
	if added.Empty() {
		return
	}
	var spans []Span
	for _, span := range c.Unsummarized {
		if span.Overlaps(added) {
			added = added.Join(span)
		} else {
			spans = append(spans, span)
		}
	}
	spans = append(spans, added)
	sortSpans(spans)
	if len(spans) > maxUnsummarized {
		spans[1] = spans[1].Join(spans[0])
		spans = spans[1:]
	}
	c.Unsummarized = spans
}
