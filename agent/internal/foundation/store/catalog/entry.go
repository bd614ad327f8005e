package catalog

import (
	"cmp"
	"fmt"
	"time"
)

// Name names a segment.
type Name struct {
	Series Series `json:"series"`
	ID     int64  `json:"id"`
}

// File returns the segment's path within the data folder, with forward slashes.
func (n Name) File() string { return fmt.Sprintf("%s/%010d.db", n.Series.Dir(), n.ID) }

// Entry is what a segment should hold. While the segment is open, it may hold more.
type Entry struct {
	Name
	Open  bool  `json:"open,omitempty"`
	Count int64 `json:"count"`
	Span
	Revision int   `json:"revision,omitempty"` // the highest
	Bytes    int64 `json:"bytes,omitempty"`
	// Compacted says that the segment has been compacted, or that this would not make it smaller.
	Compacted bool `json:"compacted,omitempty"`
	// Due is a slot before which every device had its records at the last commit, or 0 if that is not known.
	Due        int64      `json:"due,omitempty"`
	Milestones Milestones `json:"milestones,omitempty"`
	// Closed and ClosedAt say when the segment was closed, by the store's age and by the clock.
	Closed   time.Duration `json:"closed,omitempty"`
	ClosedAt time.Time     `json:"closed_at,omitzero"`
}

// NewEntry returns the entry of a segment with no records.
func NewEntry(name Name) Entry { return Entry{Name: name, Span: NoSlots} }

// End returns the position after the segment's last record.
func (e *Entry) End() Position { return Position{Segment: e.ID, Sequence: e.Count} }

// Include merges in another entry for the same segment, keeping the higher count and revision and the wider span.
func (e *Entry) Include(other Entry) {
	if other.Count > e.Count {
		e.Count = other.Count
		e.Due = cmp.Or(other.Due, e.Due)
		e.Milestones = other.Milestones // The old ones say nothing of the new records.
	}
	e.Span = e.Join(other.Span)
	e.Revision = max(e.Revision, other.Revision)
}
