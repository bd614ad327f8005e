// Package catalog keeps catalog.json and mark.json, which list what a data folder should hold. They tell
// a deleted segment from one that retention has removed, and save a start from reading every segment.
//
// [Contents] is the file's data, with the rules for changing it. [Catalog] is the copy that a running
// agent shares between its goroutines and saves. The package also defines [Position] and [Series].
package catalog

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/aging"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
)

// Contents is what catalog.json holds.
type Contents struct {
	ID       string              `json:"id"` // the store's
	Segments []Entry             `json:"segments"`
	Highest  [SeriesCount]int64  `json:"highest"` // the highest id that a segment has ever had
	Files    []string            `json:"files"`   // the other databases
	Outputs  map[string][]Series `json:"outputs"`
	// Expired holds the slots whose readings may have been removed on purpose.
	Expired []Span `json:"expired"`
	// Unsummarized holds the slots whose readings may be gone without the summaries having them.
	Unsummarized []Span `json:"unsummarized,omitempty"`
	// FilteredRanges lists the outages that some outputs skip.
	FilteredRanges []FilteredRange `json:"notices,omitempty"`
	LostRevisions  LostRevisions   `json:"forgotten"`
	Losses         []LossEntry     `json:"losses"`
	LostEvents     int64           `json:"lost_events"`
	// Corrections lists the events of corrections by their ids.
	Corrections map[string]Correction `json:"corrections,omitempty"`
	// LowSpacePeak is the store's size when the disk's free space ran low, and 0 while there is plenty.
	LowSpacePeak int64 `json:"crowded_peak,omitempty"`
	// History says how large and how coarse the ledger, the summaries and the events are.
	History aging.State `json:"history,omitzero"`
	// Ancestry stays the same when the store is restored from a backup, whereas ID changes.
	Ancestry Ancestry `json:"ancestry"`
	// Copy is set only in a copy of another member's store.
	Copy *Copy `json:"copy,omitempty"`
	age
}

// Copy says whose store a folder is a copy of.
type Copy struct {
	Store  string `json:"store"`
	Member string `json:"member"`
	// Through is a time at which the store had no more than the copy has.
	Through time.Time `json:"through"`
	// RevisedAt is set if values were revised whose neighbours the copy no longer had, so that it could not sum them up
	// again. Summaries from that position on have the revisions.
	RevisedAt Position `json:"revised_at,omitzero"`
	// TrimmedTo is the end of the last readings that the copy had no room for. LacksBacklog says that an output of the
	// store had yet to get some of those.
	TrimmedTo    Position `json:"trimmed_to,omitzero"`
	LacksBacklog bool     `json:"lacks_backlog,omitempty"`
}

// LostRevisions is the span of slots for which the store may have lost revisions, and the highest revision number among
// them. A new revision of such a slot must be numbered higher, since an output may still have the lost one.
type LostRevisions struct {
	Span
	Revision int `json:"revision"`
}

// Add notes that revisions of some slots are lost.
func (f *LostRevisions) Add(slots Span, revision int) {
	f.Span = f.Join(slots)
	f.Revision = max(f.Revision, revision)
}

// Correction is what the catalog keeps of a correction's event. A report that lacked a correction would look right, so
// the loss of one must be detectable even if events.db is gone.
type Correction struct {
	Input  string `json:"input"`
	Device string `json:"device"`
	// Lost says that the agent has repaired events.db, and did not find the event.
	Lost bool `json:"lost,omitempty"`
}

// Read returns a folder's catalog, updated with the high-water mark. With an error, the result has only the segments
// that mark.json lists.
func Read(dir datadir.Dir) (Contents, error) {
	c := Contents{LostRevisions: LostRevisions{Span: NoSlots}}
	err := datadir.ReadJSON(dir.Path(datadir.CatalogFile), &c)

	highWater, _ := ReadHighWater(dir) // Without mark.json, the catalog is merely behind.
	for _, open := range highWater.Open {
		listed := c.Find(open.Name)
		switch {
		case listed != nil && listed.Open:
			listed.Include(open)
		case open.ID > c.Highest[open.Series]:
			c.add(open)
		}
	}
	if c.Copy != nil && highWater.Through.After(c.Copy.Through) {
		c.Copy.Through = highWater.Through
	}
	return c, err
}

// Clone returns a catalog that later changes to this one do not affect.
func (c *Contents) Clone() Contents {
	clone := *c
	clone.Segments = slices.Clone(c.Segments)
	clone.Files = slices.Clone(c.Files)
	clone.Outputs = maps.Clone(c.Outputs)
	clone.Expired = slices.Clone(c.Expired)
	clone.Unsummarized = slices.Clone(c.Unsummarized)
	clone.FilteredRanges = slices.Clone(c.FilteredRanges)
	clone.Losses = slices.Clone(c.Losses)
	clone.Corrections = maps.Clone(c.Corrections)
	clone.Ancestry.Generations = slices.Clone(c.Ancestry.Generations)
	if c.Copy != nil {
		clone.Copy = new(*c.Copy)
	}
	return clone
}

// Find returns a segment's entry, or nil.
func (c *Contents) Find(name Name) *Entry {
	for i := range c.Segments {
		if c.Segments[i].Name == name {
			return &c.Segments[i]
		}
	}
	return nil
}

// NoteCompacted notes that a segment, if it is listed, has been compacted to a size.
func (c *Contents) NoteCompacted(name Name, bytes int64) {
	if e := c.Find(name); e != nil {
		e.Compacted = true
		e.Bytes = bytes
	}
}

// Entries returns a copy of a series' entries, oldest first.
func (c *Contents) Entries(series Series) []Entry {
	return slices.DeleteFunc(slices.Clone(c.Segments), func(e Entry) bool { return e.Series != series })
}

// AddOpen lists an open segment of which nothing else is known.
func (c *Contents) AddOpen(name Name) { c.add(Entry{Name: name, Open: true, Span: NoSlots}) }

func (c *Contents) add(e Entry) {
	c.Segments = append(c.Segments, e)
	c.Highest[e.Series] = max(c.Highest[e.Series], e.ID)
	slices.SortFunc(c.Segments, func(a, b Entry) int {
		return cmp.Or(cmp.Compare(a.Series, b.Series), cmp.Compare(a.ID, b.ID))
	})
}

// AddUnlisted adds the segments that are on disk and not listed, as open ones.
func (c *Contents) AddUnlisted(dir datadir.Dir) error {
	listed := make(map[Name]bool, len(c.Segments))
	for _, e := range c.Segments {
		listed[e.Name] = true
	}
	for _, series := range []Series{Readings, Blocks} {
		ids, err := dir.SegmentIDs(series.Dir())
		if err != nil {
			return err
		}
		for _, id := range ids {
			name := Name{Series: series, ID: id}
			if !listed[name] {
				c.AddOpen(name)
			}
		}
	}
	return nil
}

// Remove takes a segment off the list, together with the filters of its outages.
func (c *Contents) Remove(name Name) {
	c.Segments = slices.DeleteFunc(c.Segments, func(e Entry) bool { return e.Name == name })
	if name.Series == Readings {
		c.FilteredRanges = slices.DeleteFunc(c.FilteredRanges, func(n FilteredRange) bool { return n.From.Segment == name.ID })
	}
}

// Expire takes off the list a segment that is removed on purpose, and adds its slots to Expired. Two expired spans are
// merged if no remaining segment has slots between them.
func (c *Contents) Expire(e Entry) {
	c.Remove(e.Name)
	if e.Empty() {
		return
	}

	spans := append(slices.Clone(c.Expired), e.Span)
	sortSpans(spans)
	c.Expired = spans[:1]
	for _, span := range spans[1:] {
		last := &c.Expired[len(c.Expired)-1]
		between := Span{First: last.Last + 1, Last: span.First - 1}
		if slices.ContainsFunc(c.Segments, func(kept Entry) bool { return kept.Overlaps(between) }) {
			c.Expired = append(c.Expired, span)
		} else {
			*last = last.Join(span)
		}
	}
}

// Unexpired returns the parts of a span in which every reading should be there.
func (c *Contents) Unexpired(span Span) []Span {
	var parts []Span
	for _, expired := range c.Expired {
		if expired.Overlaps(span) {
			parts = append(parts, Span{First: span.First, Last: expired.First - 1})
			span.First = expired.Last + 1
		}
	}
	parts = append(parts, span)
	return slices.DeleteFunc(parts, Span.Empty)
}
