package seglog

import (
	"math"
	"sync"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
)

// SummariesHold names the hold of the summaries. If max_disk removes readings despite this hold, that counts as a loss,
// and the catalog lists their slots as unsummarized.
const SummariesHold = "summaries"

// maxHeldSegments is how many full segments a hold may keep before its owner is asked to catch up. That is a quarter of
// the series' share.
const maxHeldSegments = SegmentsPerShare / 4

// hold keeps records past their retention for someone who has yet to read them.
type hold struct {
	series   catalog.Series
	from     catalog.Position
	tooLarge chan struct{}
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

// Set keeps the records from a position on past their retention, until the next call with the same name. It returns a
// channel that receives when the held records take too much space. Every call with one name returns the same channel.
func (h *Holds) Set(name string, series catalog.Series, from catalog.Position) <-chan struct{} {
	h.mu.Lock()
	tooLarge := h.byName[name].tooLarge
	if tooLarge == nil {
		tooLarge = make(chan struct{}, 1)
	}
	h.byName[name] = hold{series: series, from: from, tooLarge: tooLarge}
	h.mu.Unlock()

	if name == SummariesHold {
		h.noteUnsummarized(from)
	}
	return tooLarge
}

// Release ends the hold with a name.
func (h *Holds) Release(name string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.byName, name)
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

// Needs reports whether any hold needs a segment, and whether the hold of the summaries does.
func (h *Holds) Needs(e catalog.Entry) (held, unsummarized bool) {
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

// SignalTooLarge wakes the owner of each hold that keeps too much of a series.
func (h *Holds) SignalTooLarge(series catalog.Series) {
	limit := maxHeldSegments * h.folder.Quota.SegmentBytes(series)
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
		if bytes >= limit {
			hold.signal()
		}
	}
}

// signal wakes the owner of the hold with a name, if there is one.
func (h *Holds) signal(name string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.byName[name].signal()
}

func (h hold) signal() {
	select {
	case h.tooLarge <- struct{}{}:
	default:
	}
}
