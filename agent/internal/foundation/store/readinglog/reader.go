package readinglog

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/seglog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Reader reads readings and outages. It is not safe for concurrent use.
type Reader struct {
	files *seglog.Reader
	// output, if set, is the name of the output that this reader serves. The reader then skips the outages for lost
	// records that this output had already received. See [catalog.OutageFilter].
	output  string
	current *segmentReader
	// lastSources holds the sources of the roll that was read last.
	lastSources []*sdk.Source
	indexes     segmentIndexes
	windows     windows
	// scratch is the frame from which Next makes records.
	scratch frame.Frame
}

// NewReader returns a reader that shares its connections and its list of damage with files.
func NewReader(files *seglog.Reader) *Reader { return &Reader{files: files, indexes: segmentIndexes{}} }

// NewOutputReader returns a reader that skips the outages which must not be sent to an output.
func NewOutputReader(files *seglog.Reader, output string) *Reader {
	return &Reader{files: files, output: output, indexes: segmentIndexes{}}
}

// readSegment is [seglog.Reader.ReadSegment] for readings.
func (r *Reader) readSegment(id int64, read func(*segmentReader, catalog.Entry) error) error {
	return r.files.ReadSegment(segmentName(id), func(s *seglog.Segment, want catalog.Entry) error {
		if r.current == nil || r.current.Segment != s {
			r.current = &segmentReader{Segment: s}
		}
		err := read(r.current, want)
		if err != nil { // A repair may follow.
			delete(r.indexes, id)
		}
		return err
	})
}

// loadRoll reads a segment's roll, unless it is already loaded with at least minDevices devices. The roll of an open
// segment can grow.
func (r *Reader) loadRoll(s *segmentReader, minDevices int64) error {
	if s.sources != nil && int64(len(s.sources)) >= minDevices {
		return nil
	}
	roll, err := s.readRoll(rollTable)
	if sqlite.IsDamage(err) && !r.files.CanRepair() {
		r.files.Damage.Add(s.File(), err)
		roll, err = s.readRoll(spareRollTable)
	}
	if err != nil {
		return err
	}
	s.roll = roll
	s.sources = reuseSources(roll, r.lastSources)
	r.lastSources = s.sources
	return nil
}

// reuseSources returns the roll's sources. A device whose description has not changed keeps its *sdk.Source from
// earlier, because a plugin is sent the description again for each new pointer.
func reuseSources(roll []ledger.Enrollment, earlier []*sdk.Source) []*sdk.Source {
	known := make(map[ledger.Key]*sdk.Source, len(earlier))
	for _, source := range slices.Backward(earlier) { // The first of a device's sources is the current one.
		known[ledger.KeyOf(source)] = source
	}
	sources := make([]*sdk.Source, len(roll))
	for i, e := range roll {
		if old := known[ledger.KeyOf(e.Source)]; old != nil && sameDescription(old, e.Source) {
			roll[i].Source = old
		}
		sources[i] = roll[i].Source
	}
	return sources
}

// RollOf returns every device that a segment lists, and nil if the segment is gone.
func (r *Reader) RollOf(segment int64) ([]ledger.Enrollment, error) {
	var roll []ledger.Enrollment
	err := r.readSegment(segment, func(s *segmentReader, _ catalog.Entry) error {
		err := r.loadRoll(s, 0)
		roll = s.roll
		return err
	})
	return roll, err
}

// LastRoll returns the devices as they were last configured.
func (r *Reader) LastRoll() ([]*sdk.Source, error) {
	entries := r.files.Entries(catalog.Readings)
	if len(entries) == 0 {
		return nil, nil
	}
	roll, err := r.RollOf(entries[len(entries)-1].ID)
	var sources []*sdk.Source
	for _, e := range roll {
		if !e.First.IsZero() {
			sources = append(sources, e.Source)
		}
	}
	return sources, err
}

// NextFrame replaces a frame's records with a few at or after from, and returns the position of the first. They are
// either all outages or all readings. If the frame is then empty, that position is the end of the series.
func (r *Reader) NextFrame(from catalog.Position, into *frame.Frame) (catalog.Position, error) {
	return nextFrame(r, from, into, withValues, nil)
}

// nextFrame calls onSegment, unless that is nil, on entering each later segment.
func nextFrame(
	r *Reader, from catalog.Position, into *frame.Frame, d detail, onSegment func(id int64),
) (catalog.Position, error) {
	read := func(at catalog.Position) ([]*frame.Frame, int64, error) {
		next, err := r.readBatch(at, d, into)
		if r.output != "" && len(into.Outages) > 0 {
			next = dropSkipped(r, at, into)
		}
		if into.Len() == 0 {
			return nil, next, err
		}
		return []*frame.Frame{into}, next, err
	}
	walk := seglog.Walk[*frame.Frame]{Reader: r.files, Series: catalog.Readings, Read: read, OnSegment: onSegment}
	at, _, err := walk.Next(from)
	return at, err
}

// each yields the records from a position on, whose rows may lack their values, and returns the end of the series.
// If onSegment is not nil, it is called on entering each later segment.
func (r *Reader) each(
	from catalog.Position, onSegment func(id int64), yield func(*frame.Frame) error,
) (catalog.Position, error) {
	var f frame.Frame
	for {
		first, err := nextFrame(r, from, &f, slotsOnly, onSegment)
		if f.Len() == 0 {
			return first, err
		}
		from = first.Add(f.Len())
		if err := yield(&f); err != nil {
			return first, err
		}
	}
}

// dropSkipped ends a frame of outages before the first that the reader's output skips, and returns the sequence number
// to continue from. If such outages come first, it leaves the frame empty, and that number is the one after them.
func dropSkipped(r *Reader, from catalog.Position, f *frame.Frame) (next int64) {
	skipsFirst := r.skips(from)
	alike := 1
	for alike < len(f.Outages) && r.skips(from.Add(alike)) == skipsFirst {
		alike++
	}
	f.Outages = f.Outages[:alike]
	if skipsFirst {
		f.Reset()
	}
	return from.Add(alike).Sequence
}

// skips reports whether the outage at a position must not be sent to the reader's output.
func (r *Reader) skips(at catalog.Position) bool {
	if r.output == "" {
		return false
	}
	skips := false
	r.files.WithCatalog(func(c *catalog.Contents) { skips = slices.Contains(c.FilterAt(at).SkippedBy, r.output) })
	return skips
}

// filterAt returns the filter of the record at a position. Only an outage can have one.
func filterAt(folder *seglog.Folder, at catalog.Position, record sdk.Record) catalog.OutageFilter {
	var filter catalog.OutageFilter
	if record.Kind() == sdk.KindOutage {
		folder.Catalog.With(func(c *catalog.Contents) { filter = c.FilterAt(at) })
	}
	return filter
}

// detail says how much of a reading its caller needs.
type detail int

const (
	withValues detail = iota
	// slotsOnly lets rows lack their values, which is much quicker.
	slotsOnly
)

// readBatch replaces a frame's records with those from a position to the end of its batch, and returns the sequence
// number after them.
func (r *Reader) readBatch(from catalog.Position, d detail, into *frame.Frame) (next int64, err error) {
	into.Reset()
	var stubNext int64
	// Decode inside the read, so that a batch which does not decode is handled as damage to the segment.
	next, err = r.readPacked(from, nil, func(p packedBatch) (err error) {
		p.slotsOnly = d == slotsOnly
		if p.batch.kind == kindStub {
			stubNext, err = readStub(r, p, from.Sequence, into)
			return err
		}
		if len(r.windows.recent) > 0 && p.batch.hasRows() { // The reader has left the compacted segments behind.
			r.windows = windows{}
		}
		if p.slotsOnly {
			return p.decodeSlots(into)
		}
		return p.decode(into)
	})
	return cmp.Or(stubNext, next), err
}

// packedBatch is a batch that has been read and checked. It needs nothing more of the reader, so any goroutine may decode it.
type packedBatch struct {
	batch   *batch
	sources []*sdk.Source
	wanted  []bool
	skip    int64 // how many records to drop from the start of the batch
	// slotsOnly says that the values of a stub are not needed.
	slotsOnly bool
}

func (p packedBatch) decode(into *frame.Frame) error {
	err := p.batch.decode(into, p.sources, p.wanted)
	p.dropFirst(into)
	return err
}

func (p packedBatch) decodeSlots(into *frame.Frame) error {
	err := p.batch.decodeSlots(into, p.sources)
	p.dropFirst(into)
	return err
}

func (p packedBatch) dropFirst(into *frame.Frame) {
	into.Outages = slices.Delete(into.Outages, 0, min(len(into.Outages), int(p.skip)))
	into.Rows = slices.Delete(into.Rows, 0, min(len(into.Rows), int(p.skip)))
}

// readPacked is readBatch without the decoding: it passes the packed batch to use. It does not call use if there are
// no records at that position.
func (r *Reader) readPacked(from catalog.Position, wanted []bool, use func(packedBatch) error) (next int64, err error) {
	err = r.readSegment(from.Segment, func(s *segmentReader, want catalog.Entry) error {
		next = 0
		b, err := s.batchAt(from.Sequence, want)
		if b == nil {
			return err
		}
		next = b.end
		if err != nil {
			// This batch is undamaged and the records before it are missing, so continue at its start.
			if b.intact(s.ID) {
				next = b.start()
			}
			return err
		}
		if b.kind == kindFiller {
			return nil
		}

		sources, err := sourcesFor(r, s, b)
		if err != nil {
			return err
		}
		if wanted != nil && len(wanted) < len(sources) { // The roll has grown since the query was planned.
			wanted = slices.Concat(wanted, make([]bool, len(sources)-len(wanted)))
		}
		return use(packedBatch{batch: b, sources: sources, wanted: wanted, skip: from.Sequence - b.start()})
	})
	return next, err
}

// sourcesFor returns as much of a segment's roll as a batch needs. A stub needs all of it, since its chunks have other
// devices too.
func sourcesFor(r *Reader, s *segmentReader, b *batch) ([]*sdk.Source, error) {
	index := r.indexes[s.ID]
	isStub := b.kind == kindStub
	if index != nil && int64(len(index.sources)) > b.lastSource && (index.hasWholeRoll || !isStub) {
		return index.sources, nil
	}
	if err := r.loadRoll(s, b.lastSource+1); err != nil {
		return nil, err
	}
	if index != nil && isStub {
		index.sources = s.sources
		index.hasWholeRoll = true
	}
	return s.sources, nil
}

// maxLedgerAttempts bounds how often a reader starts again because the agent saved the ledger during the read.
const maxLedgerAttempts = 3

// Ledger calls use with a snapshot of the ledger, which has every record that is synced. It takes no lock, so use may
// take its time, but making the snapshot costs a read of the latest records. Older runs are read when use asks for
// them. If they turn out to be damaged, or to have been rewritten meanwhile, use is called again with a new snapshot.
func (r *Reader) Ledger(use func(*ledger.Ledger) error) error {
	return r.files.ReadFile(ledger.Schema, func(db *sql.DB) error {
		var err error
		for range maxLedgerAttempts {
			err = useSnapshot(r, db, use)
			if !errors.Is(err, ledger.ErrMissing) {
				break
			}
		}
		return err
	})
}

func useSnapshot(r *Reader, db *sql.DB, use func(*ledger.Ledger) error) error {
	l, saved, _, err := r.loadLedger(db)
	if err != nil {
		return err
	}
	defer l.Close()

	// After a save, the segments that this snapshot needed can have been removed before it had read them.
	savedNow, err := LedgerPosition(db)
	if err != nil {
		return err
	}
	if savedNow != saved && !r.files.IsListed(segmentName(saved.Segment)) {
		return ledger.ErrMissing
	}
	return use(l)
}

// LedgerPosition returns the position up to which a ledger is saved.
func LedgerPosition(db sqlite.RowQuerier) (catalog.Position, error) {
	var at catalog.Position
	err := db.QueryRow("SELECT segment, sequence FROM checked_progress").Scan(&at.Segment, &at.Sequence)
	return at, err
}

// loadLedger loads the saved ledger and applies the records that were stored after the save. It also returns the
// position that the saved ledger had reached, and the one after those records.
func (r *Reader) loadLedger(db *sql.DB) (l *ledger.Ledger, saved, end catalog.Position, err error) {
	l, segment, sequence, err := ledger.Load(db)
	if err != nil {
		return nil, saved, end, fmt.Errorf("reading the ledger in %s: %w", r.files.Dir, err)
	}
	saved = catalog.Position{Segment: segment, Sequence: sequence}
	setRoll := func(id int64) {
		roll, _ := r.RollOf(id) // The next read meets the same error, and reports it.
		if roll != nil {
			l.SetRoll(roll)
		}
	}
	end, err = r.each(saved, setRoll, func(f *frame.Frame) error { return addToLedger(l, f) })
	return l, saved, end, err
}

func addToLedger(l *ledger.Ledger, f *frame.Frame) error {
	for _, outage := range f.Outages {
		if err := l.Add(outage); err != nil {
			return err
		}
	}
	for i := range f.Rows {
		if err := l.AddRow(&f.Rows[i]); err != nil {
			return err
		}
	}
	return nil
}
