package seglog

import (
	"math"
	"sync"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
)

// SummariesHold names the hold of the summaries. If its records go all the
// same, that is a loss, and the catalog lists their slots as unsummarized.
const SummariesHold = "summaries"

// crowdedSegments is how many whole segments a hold may keep before its owner is asked to move on.
// That is a quarter of the series' share.
const crowdedSegments = SegmentsPerShare / 4

// hold keeps records past their retention for someone who has yet to read them.
type hold struct {
	series  catalog.Series
	from    catalog.Position
	crowded chan struct{}
}

func (h hold) keeps(e catalog.Entry) bool {
	return h.series == e.Series && e.Count > 0 && h.from.Before(e.End())
}

// Holds says which segments are still needed, besides those in the outputs' backlogs. It is safe for concurrent use.
type Holds struct {
	folder *Folder

	mu     sync.Mutex
	byName map[string]hold
	pins   map[catalog.Series]catalog.Position
}

func newHolds(folder *Folder) *Holds {
	return &Holds{folder: folder, byName: map[string]hold{}, pins: map[catalog.Series]catalog.Position{}}
}

// Set keeps the records from a position on past their retention, until the next call with the same name.
// It returns a channel that receives when they take too much room. That is the same for each call with a name.
func (h *Holds) Set(name string, series catalog.Series, from catalog.Position) <-chan struct{} {
	h.mu.Lock()
	crowded := h.byName[name].crowded
	if crowded == nil {
		crowded = make(chan struct{}, 1)
	}
	h.byName[name] = hold{series: series, from: from, crowded: crowded}
	h.mu.Unlock()

	if name == SummariesHold {
		h.noteUnsummarized(from)
	}
	return crowded
}

func (h *Holds) noteUnsummarized(reached catalog.Position) {
	changed := false
	h.folder.Catalog.With(func(c *catalog.Contents) { changed = c.NoteUnsummarized(reached) })
	if changed {
		err := h.folder.Catalog.Save()
		h.folder.ReportCatalogSave(err)
	}
}

// summarized returns the position that the summaries have reached. With no summaries, that is beyond every record.
func (h *Holds) summarized() catalog.Position {
	h.mu.Lock()
	defer h.mu.Unlock()
	summaries, ok := h.byName[SummariesHold]
	if !ok {
		return catalog.Position{Segment: math.MaxInt64}
	}
	return summaries.from
}

// Pin keeps the segment that has a position, and all later ones, whatever the limits say.
func (h *Holds) Pin(series catalog.Series, from catalog.Position) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.pins[series] = from
}

// pinned returns the position that a series was last pinned at.
func (h *Holds) pinned(series catalog.Series) (catalog.Position, bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	from, ok := h.pins[series]
	return from, ok
}

// CursorsIn returns the sequence numbers at which holds stand in a segment.
func (h *Holds) CursorsIn(segment catalog.Name) []int64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	var sequences []int64
	for _, hold := range h.byName {
		if hold.series == segment.Series && hold.from.Segment == segment.ID {
			sequences = append(sequences, hold.from.Sequence)
		}
	}
	return sequences
}

// Keep reports whether any hold needs a segment, and whether that of the summaries does.
func (h *Holds) Keep(e catalog.Entry) (held, unsummarized bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for name, hold := range h.byName {
		if hold.keeps(e) {
			held = true
			unsummarized = unsummarized || name == SummariesHold
		}
	}
	return held, unsummarized
}

// SignalCrowded wakes the owner of each hold that keeps too much of a series.
func (h *Holds) SignalCrowded(series catalog.Series) {
	limit := crowdedSegments * h.folder.Quota.SegmentBytes(series)
	entries := h.folder.Catalog.Entries(series)

	h.mu.Lock()
	defer h.mu.Unlock()
	for _, hold := range h.byName {
		var bytes int64
		for _, e := range entries {
			if hold.keeps(e) {
				bytes += e.Bytes
			}
		}
		if bytes < limit {
			continue
		}
		select {
		case hold.crowded <- struct{}{}:
		default:
		}
	}
}
