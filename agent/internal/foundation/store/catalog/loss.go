package catalog

import (
	"slices"
	"time"
)

const (
	// maxLosses bounds the list of losses. Their events stay.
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

// LossEntry is a Loss on its way to the outages and events that tell of it. It is first listed, then entered
// in the ledger, and then reported. Each step can be done again, so a crash on the way loses nothing.
type LossEntry struct {
	Loss
	ID      string `json:"id"`
	Segment *Name  `json:"segment,omitempty"` // the damaged one, whose records may be missing
	Slots   Span   `json:"slots"`
	// Entered says that the ledger in memory has the loss, and Reported that its outages and events are stored.
	Entered  bool `json:"-"`
	Reported bool `json:"settled,omitempty"`

	// The rest is for a damaged segment of readings. End is the sequence number after its last lost record.
	Taken TakenBefore `json:"taken,omitempty"`
	End   int64       `json:"end,omitempty"`
	// Due and Milestones are from the segment's entry. They are kept here because,
	// at a start, the summaries say only later how far they had come.
	Due        int64      `json:"due,omitempty"`
	Milestones Milestones `json:"milestones,omitempty"`
}

// NewLossEntry returns the entry of a loss that leaves no slots to be worked out.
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
		// Polls that the milestones do not tell of may have been lost with the tail.
		slots.First = max(slots.First, min(first, l.Due))
	}
	return slots
}

// AddLoss lists a loss. It reports false if that is already waiting there, from an earlier attempt.
func (c *Contents) AddLoss(loss LossEntry) bool {
	listed := slices.ContainsFunc(c.Losses, func(old LossEntry) bool {
		waiting := !old.Reported && !old.Entered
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

// ChangeLoss calls change with the loss that has this id, if it is listed.
func (c *Contents) ChangeLoss(id string, change func(*LossEntry)) {
	for i := range c.Losses {
		if c.Losses[i].ID == id {
			change(&c.Losses[i])
			return
		}
	}
}

// NoteUnsummarized notes what is gone and is not in summaries that have reached a position.
// It reports whether that has changed the catalog.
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
		c.AddUnsummarized(c.Forgotten.Span)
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
