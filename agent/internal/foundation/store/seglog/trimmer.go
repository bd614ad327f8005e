package seglog

import (
	"cmp"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
)

// Cost is what removing a segment would cost. Segments with a lower cost are removed first.
type Cost int

// The costs.
const (
	CostNothing Cost = iota // Everyone has the segment's records.
	CostHeld                // Every output has them, but a hold keeps them.
	CostBacklog             // An output lacks some.
)

// Candidate is a segment that can be removed.
type Candidate struct {
	catalog.Entry
	Cost    Cost
	Lacking []Backlog

	pastRetention bool
	unsummarized  bool
}

// BacklogLoser records what outputs lose with a segment that is about to be removed.
// It reports whether any of them loses a record that it selects.
type BacklogLoser func(Candidate) (lost bool, err error)

var errCannotShrink = errors.New("what is left is history, or is still needed; raise max_disk")

// Trimmer removes segments. It is safe for concurrent use.
type Trimmer struct {
	// RemoveFile removes a segment's files. A test can replace it, to act as Windows does.
	RemoveFile func(path string) error

	folder *Folder
	// inUse has, as its keys, the catalog.Name of each segment that has left the catalog but whose files could not be
	// removed yet.
	inUse sync.Map
	// shortSince is the segment of readings that was open when room for unsummarized ones became short, or 0.
	shortSince atomic.Int64
}

// Candidates returns a series' segments in the order in which they go: by their cost, and then oldest first.
func (t *Trimmer) Candidates(series catalog.Series, backlogs []Backlog) []Candidate {
	pin, pinned := t.folder.Holds.pinned(series)
	retention := t.folder.Quota.Limits().Retention
	var candidates []Candidate
	t.folder.Catalog.With(func(c *catalog.Contents) {
		for _, e := range c.Entries(series) {
			if e.Open || pinned && e.ID >= pin.Segment {
				continue
			}
			candidates = append(candidates, Candidate{Entry: e, pastRetention: c.PastRetention(e, retention)})
		}
	})

	for i := range candidates {
		candidate := &candidates[i]
		held, unsummarized := t.folder.Holds.Needs(candidate.Entry)
		candidate.unsummarized = unsummarized
		candidate.Lacking = Lacking(backlogs, candidate.Entry)
		switch {
		case len(candidate.Lacking) > 0:
			candidate.Cost = CostBacklog
		case held:
			candidate.Cost = CostHeld
		}
	}
	slices.SortStableFunc(candidates, func(a, b Candidate) int { return cmp.Compare(a.Cost, b.Cost) })
	return candidates
}

// Trim removes the segments past the retention that everyone has, and then as many as the series' share demands.
func (t *Trimmer) Trim(series catalog.Series, loseBacklog BacklogLoser) error {
	return t.trim(series, 0, loseBacklog)
}

// TrimMidway is Trim for readings while a segment fills. Other files grow meanwhile too, by more than a trim can foresee.
// The open segment may use half of the room that Trim has left.
func (t *Trimmer) TrimMidway(loseBacklog BacklogLoser) error {
	return t.trim(catalog.Readings, -t.folder.Quota.SegmentBytes(catalog.Readings), loseBacklog)
}

// trim removes segments until the series has the least room.
func (t *Trimmer) trim(series catalog.Series, least int64, loseBacklog BacklogLoser) error {
	backlogs, err := t.folder.Hooks.Backlogs()
	if err != nil {
		return err
	}
	for name := range t.inUse.Range {
		err := t.removeFiles(name.(catalog.Name))
		t.folder.Report("remove a segment", err)
	}

	room := t.trimDamaged(series, least)
	candidates := t.Candidates(series, backlogs)
	if series == catalog.Readings {
		t.hurrySummaries(room, candidates)
	}
	for _, candidate := range candidates {
		if candidate.Cost != CostNothing {
			room = t.trimCopies(series, room, least)
		}
		if !room.forcesOut(candidate, least) {
			continue
		}
		if candidate.unsummarized && t.waitsForSummaries(room, candidate) {
			return nil // No later segment may go in its place.
		}
		if err := t.recordLoss(candidate, loseBacklog); err != nil {
			return err
		}
		if err := t.Remove(candidate.Entry); err != nil {
			return err
		}
		room = t.Room(series)
	}
	room = t.trimCopies(series, room, least)

	if series == catalog.Readings && least == 0 {
		var err error
		if room.Bytes < 0 {
			err = errCannotShrink
		}
		t.folder.Report("keep within max_disk", err)
	}
	return nil
}

// TrimUnneeded removes readings that nobody needs, if the folder has come within a segment of max_disk. It takes no
// write lock, and is for when something other than the store's own readings has grown.
func (t *Trimmer) TrimUnneeded() error {
	least := -t.folder.Quota.SegmentBytes(catalog.Readings)
	room := t.trimDamaged(catalog.Readings, least)
	if room.Bytes >= least {
		return nil
	}
	backlogs, err := t.folder.Hooks.Backlogs()
	if err != nil {
		return err
	}
	for _, candidate := range t.Candidates(catalog.Readings, backlogs) {
		if room.Bytes >= least || candidate.Cost != CostNothing {
			break
		}
		if err := t.Remove(candidate.Entry); err != nil {
			return err
		}
		room = t.Room(catalog.Readings)
	}
	t.trimCopies(catalog.Readings, room, least)
	return nil
}

// trimDamaged removes the files that were set aside as damaged until the readings have the least room, and returns the
// series' room.
func (t *Trimmer) trimDamaged(series catalog.Series, least int64) Room {
	room := t.Room(series)
	for series == catalog.Readings && room.Bytes < least && t.folder.Dir.RemoveOldestDamaged() {
		room = t.Room(series)
	}
	return room
}

// trimCopies is trimDamaged for the readings in the copies of other stores.
func (t *Trimmer) trimCopies(series catalog.Series, room Room, least int64) Room {
	for series == catalog.Readings && room.Bytes < least && t.folder.TrimCopies(false) {
		room = t.Room(series)
	}
	return room
}

// recordLoss records what the outputs and the summaries lose with a segment, if anything.
func (t *Trimmer) recordLoss(candidate Candidate, loseBacklog BacklogLoser) error {
	outputsLose := false
	if candidate.Cost == CostBacklog {
		var err error
		outputsLose, err = loseBacklog(candidate)
		if err != nil {
			return err
		}
	}
	if !candidate.unsummarized {
		return nil
	}

	t.folder.Catalog.With(func(c *catalog.Contents) { c.AddUnsummarized(candidate.Span) })
	if !outputsLose {
		t.folder.Losses.Add(catalog.NewLossEntry(catalog.Loss{
			File:    candidate.File(),
			Records: candidate.Count,
			Reason:  "removed at max_disk before it was summarized, so reports lack it; every output has it",
		}))
	}
	return nil
}

// Remove removes a segment on purpose. The segment leaves the catalog first, so that no crash makes
// it look lost. On a full disk that save can fail, and is then done in the space that the segment frees.
func (t *Trimmer) Remove(e catalog.Entry) error {
	saveErr := t.folder.Catalog.Update(func(c *catalog.Contents) { c.Expire(e) })
	if err := t.removeFiles(e.Name); err != nil {
		return err
	}
	t.folder.version.Add(1) // A reader that kept the file open would keep its space.
	if saveErr != nil {
		return t.folder.Catalog.Save()
	}
	return nil
}

// removeFiles deletes a segment's files. If they are in use, it leaves them for the next trim. On Windows that happens
// whenever a reader has them open.
func (t *Trimmer) removeFiles(name catalog.Name) error {
	t.folder.swapMu.Lock()
	defer t.folder.swapMu.Unlock()
	err := t.RemoveFile(t.folder.Dir.Path(name.File()))
	if sqlite.IsInUse(err) {
		t.inUse.Store(name, nil)
		return nil
	}
	t.inUse.Delete(name)
	return err
}
