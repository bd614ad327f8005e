package blocklog

import (
	"database/sql"
	"sync"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/eventlog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/outputdb"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/seglog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Writer stores blocks. It shares no write lock with the readings, so a stream never delays a reading. Append and Trim
// must be called from a single goroutine. The other methods are safe to call from any.
type Writer struct {
	folder  *seglog.Folder
	events  *eventlog.Writer
	outputs *outputdb.DB
	cache   Cache

	// mu guards segments against a repair, which runs on another goroutine.
	mu       sync.Mutex
	segments *seglog.Writer
}

// NewWriter returns the writer of a folder's blocks. It records its losses in events.
func NewWriter(folder *seglog.Folder, events *eventlog.Writer, outputs *outputdb.DB) *Writer {
	return &Writer{folder: folder, events: events, outputs: outputs, segments: folder.Writer(catalog.Blocks)}
}

// Cache returns the samples of the blocks last written, for the readers in this process.
func (w *Writer) Cache() *Cache { return &w.cache }

// End returns the position of the next block. It is for the caller of Append.
func (w *Writer) End() catalog.Position {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.segments.End()
}

// Append stores blocks and returns when they are synced. After an error, call it again with the same blocks.
func (w *Writer) Append(blocks []*sdk.Block) error {
	full, err := w.write(blocks)
	w.folder.Catalog.NoteWrite(catalog.Blocks, err)
	if err == nil && full {
		w.Trim()
	}
	w.folder.Hooks.KeepDiskFree()
	w.folder.Hooks.StartRepairs()
	return err
}

// write also reports whether the segment is full.
func (w *Writer) write(blocks []*sdk.Block) (full bool, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	commit := func() error { return w.commit(blocks) }
	abandonSegment := func() error {
		w.segments.EndSegment()
		return nil
	}
	err = w.segments.RetryAfterDamage(commit, abandonSegment)
	return w.segments.IsFull(), err
}

func (w *Writer) commit(blocks []*sdk.Block) error {
	from := w.segments.End()
	if w.segments.Segment() == nil {
		if err := w.segments.StartSegment(from.Segment, schema); err != nil {
			return err
		}
	}

	segment := w.segments.Segment()
	var bytes int64
	insert := func(tx *sql.Tx) (err error) {
		bytes, err = w.insertBlocks(tx, from, blocks)
		return err
	}
	if err := w.folder.WithRoom(func() error { return segment.Write(insert) }); err != nil {
		return err
	}

	added := catalog.NewEntry(segment.Name)
	added.Count = from.Add(len(blocks)).Sequence
	w.segments.NoteCommit(added, bytes)
	return nil
}

// insertBlocks returns the approximate size of the inserted rows, in bytes.
func (w *Writer) insertBlocks(tx *sql.Tx, from catalog.Position, blocks []*sdk.Block) (int64, error) {
	in, err := newInserter(tx, from.Segment, &w.cache)
	if err != nil {
		return 0, err
	}
	for i, block := range blocks {
		if err := in.add(from.Add(i).Sequence, block); err != nil {
			return 0, err
		}
	}
	return in.bytes, nil
}

// Trim ends the open segment if it is full or old. It then removes the segments that are past the retention and
// delivered to every output, and as many more as it takes to stay within the streams' share of the disk: a rope can
// fill a disk in hours, and that would stop the readings too. A failure is only logged, and the next call tries again.
func (w *Writer) Trim() {
	w.endSegmentIfDue()

	err := w.folder.Catalog.Save()
	w.folder.ReportCatalogSave(err)
	err = w.folder.Trimmer.Trim(catalog.Blocks, w.loseBacklog)
	w.folder.Report("free the space of streams", err)

	w.folder.Hooks.RestoreBallast()
	w.folder.Hooks.StartRepairs()
}

func (w *Writer) endSegmentIfDue() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.segments.Segment() == nil {
		return
	}
	if w.segments.IsFull() || w.segments.Age(w.folder.Clock.Now()) >= seglog.MaxSegmentAge {
		w.segments.EndSegment()
	}
}

// EndSegment closes the open segment, if there is one. The next block begins another.
func (w *Writer) EndSegment() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.segments.Segment() != nil {
		w.segments.EndSegment()
	}
}

// RepairSegment reads a whole segment, and repairs it if it is damaged.
func (w *Writer) RepairSegment(name catalog.Name) error {
	return w.folder.Repairer.Repair(name, Format, w.abandonSegment)
}

func (w *Writer) abandonSegment(name catalog.Name) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.segments.IsWriting(name) {
		w.segments.EndSegment()
	}
	return nil
}
