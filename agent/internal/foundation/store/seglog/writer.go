package seglog

import (
	"errors"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
)

// maxWALBytes is the size at which a segment's write-ahead log is emptied, unless segments are small.
const maxWALBytes = 4 << 20

// stepsPerSegment is how often the folder is measured while a segment fills.
const stepsPerSegment = 8

// Writer starts and ends the segments of one series. It is not safe for
// concurrent use: the package that fills the segments guards it with its write lock.
type Writer struct {
	folder *Folder
	series catalog.Series

	segment *Segment // nil if none is open
	end     catalog.Position
	started time.Time // when the open segment was started
	bytes   int64     // in the segment, roughly
	meter   meter
}

// Segment returns the open segment, or nil.
func (w *Writer) Segment() *Segment { return w.segment }

// IsWriting reports whether this is the open segment.
func (w *Writer) IsWriting(name catalog.Name) bool { return w.segment != nil && w.segment.Name == name }

// End returns the position after the last record.
func (w *Writer) End() catalog.Position { return w.end }

// Resume sets the end of the series when the store is opened.
func (w *Writer) Resume(end catalog.Position) {
	w.end = end
	w.folder.Catalog.Advance(w.series, end)
}

// IsFull reports whether the open segment has reached its size.
func (w *Writer) IsFull() bool { return w.bytes >= w.folder.Quota.SegmentBytes(w.series) }

// Step returns how many of stepsPerSegment equal parts of the open segment are filled.
func (w *Writer) Step() int64 {
	return w.bytes * stepsPerSegment / max(1, w.folder.Quota.SegmentBytes(w.series))
}

// Age returns for how long the segment has been open. A step back of the clock counts as time passing.
func (w *Writer) Age(now time.Time) time.Duration { return now.Sub(w.started).Abs() }

// StartSegment makes a segment by running its schema with args, and then ends the open one, if there is one.
// After an error, the writer goes on in the segment that it had.
func (w *Writer) StartSegment(id int64, schema string, args ...any) error {
	next, err := w.create(catalog.Name{Series: w.series, ID: id}, schema, args)
	if err != nil {
		return err
	}
	if w.segment != nil {
		w.Seal()
	}
	w.segment = next
	w.end = catalog.Position{Segment: id}
	w.started = w.folder.Clock.Now()
	w.bytes = 0
	w.meter.start(next.Name, datadir.FileSize(next.Path), w.started)

	err = w.folder.WithRoom(w.folder.Catalog.Save)
	w.folder.ReportCatalogSave(err)
	return nil
}

// create makes a segment and lists it in the catalog, so that readers see it.
func (w *Writer) create(name catalog.Name, schema string, args []any) (*Segment, error) {
	// The folder may have been deleted along with the last segment.
	if err := w.folder.WithRoom(w.folder.Lock); err != nil {
		return nil, err
	}

	segment := &Segment{Name: name, Path: w.folder.Dir.Path(name.File())}
	err := w.folder.WithRoom(func() (err error) {
		if err := sqlite.Create(segment.Path, schema, args...); err != nil {
			return err
		}
		walBytes := min(maxWALBytes, w.folder.Quota.SegmentBytes(w.series)/2)
		segment.DB, err = sqlite.OpenForWriting(segment.Path, walBytes)
		return err
	})
	if err != nil {
		// The file must not stay, since readers leave a segment for good once they see a later one.
		removeErr := sqlite.Remove(segment.Path)
		return nil, errors.Join(err, removeErr)
	}
	w.folder.Catalog.With(func(c *catalog.Contents) { c.AddOpen(name) })
	return segment, nil
}

// Seal closes the open segment's file, and notes in the catalog that it is complete.
func (w *Writer) Seal() {
	// A reader would keep the write-ahead log from being emptied at the close.
	// If this fails, the log stays, and its records are just as safe.
	_ = sqlite.Checkpoint(w.segment.DB)
	w.segment.Close()
	routine := w.IsFull() || w.Age(w.folder.Clock.Now()) >= w.folder.Quota.SegmentAge(w.series)
	w.meter.seal(routine, datadir.FileSize(w.segment.Path))
	w.folder.Catalog.CloseSegment(catalog.NewEntry(w.segment.Name))
}

// EndSegment seals the open segment, and leaves the next to be started when there is a record for it.
func (w *Writer) EndSegment() {
	w.Seal()
	w.segment = nil
	w.end = catalog.Position{Segment: w.end.Segment + 1}
	w.bytes = 0
}

// NoteCommit moves the end past records that have been synced, adds their size to the segment's, and wakes the readers.
func (w *Writer) NoteCommit(added catalog.Entry, bytes int64) {
	w.end = added.End()
	w.bytes += bytes
	w.meter.add(bytes, w.folder.Clock.Now())
	w.folder.Catalog.NoteCommit(added)
}

// RetryAfterDamage calls commit. If that finds the open segment damaged, it calls
// abandonSegment, has the damaged one repaired in the background, and calls commit again.
func (w *Writer) RetryAfterDamage(commit, abandonSegment func() error) error {
	err := commit()
	if !sqlite.IsDamage(err) || w.segment == nil {
		return err
	}
	damaged := w.segment.File()
	if err := abandonSegment(); err != nil {
		return err
	}
	w.folder.Dir.Suspect(damaged)
	return commit()
}
