package readinglog

import (
	"database/sql"
	"errors"
	"fmt"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/seglog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Reader reads readings and outages. It is not safe for concurrent use.
type Reader struct {
	files *seglog.Reader
	// output, if set, names the output that the reader reads for. It passes over the outages that this is spared.
	output  string
	current *segmentReader
	// lastSources is those of the roll that was read last.
	lastSources []*sdk.Source
}

// NewReader returns a reader that shares its connections and its list of damage with files.
func NewReader(files *seglog.Reader) *Reader { return &Reader{files: files} }

// NewOutputReader returns a reader that passes over the outages which do not concern an output.
// files must come from the agent's own folder.
func NewOutputReader(files *seglog.Reader, output string) *Reader {
	return &Reader{files: files, output: output}
}

// readSegment is [seglog.Reader.ReadSegment] for readings.
func (r *Reader) readSegment(id int64, read func(*segmentReader, catalog.Entry) error) error {
	return r.files.ReadSegment(segmentName(id), func(s *seglog.Segment, want catalog.Entry) error {
		if r.current == nil || r.current.Segment != s {
			r.current = &segmentReader{Segment: s}
		}
		return read(r.current, want)
	})
}

// loadRoll reads a segment's roll, unless that has been done and gave at least minDevices.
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

// reuseSources gives each device that has not changed its earlier *sdk.Source, so
// that it is described to a plugin only once. It returns the roll's sources.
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

// Next returns a few records at or after from, and the position of the first.
// With no records, that position is the end of the series.
func (r *Reader) Next(from catalog.Position) (catalog.Position, []sdk.Record, error) {
	walk := seglog.Walk[sdk.Record]{Reader: r.files, Series: catalog.Readings, Read: r.recordsAt}
	return walk.Next(from)
}

// each yields the records from a position on. It calls onSegment, if that is not nil, with each later segment.
func (r *Reader) each(from catalog.Position, onSegment func(id int64), yield func(sdk.Record) error) error {
	walk := seglog.Walk[sdk.Record]{Reader: r.files, Series: catalog.Readings, Read: r.recordsAt, OnSegment: onSegment}
	for {
		first, records, err := walk.Next(from)
		if len(records) == 0 {
			return err
		}
		for _, record := range records {
			if err := yield(record); err != nil {
				return err
			}
		}
		from = first.Add(len(records))
	}
}

// recordsAt returns the records from a position to the end of its batch, and the sequence number to go on from.
// It stops at an outage that the reader's output is spared. If that comes first, it passes over it and returns none.
func (r *Reader) recordsAt(from catalog.Position) ([]sdk.Record, int64, error) {
	records, next, err := r.readBatch(from, nil)
	if r.output == "" {
		return records, next, err
	}

	spared := 0
	for spared < len(records) && r.isSpared(from.Add(spared), records[spared]) {
		spared++
	}
	if spared > 0 {
		return nil, from.Add(spared).Sequence, err
	}
	for i, record := range records {
		if r.isSpared(from.Add(i), record) {
			return records[:i], from.Add(i).Sequence, err
		}
	}
	return records, next, err
}

// isSpared reports whether the reader's output, if it has one, passes over a record.
func (r *Reader) isSpared(at catalog.Position, record sdk.Record) bool {
	return r.output != "" && slices.Contains(audienceAt(r.files.Folder(), at, record).Spared, r.output)
}

// audienceAt returns who hears of the record at a position.
func audienceAt(folder *seglog.Folder, at catalog.Position, record sdk.Record) catalog.Audience {
	var audience catalog.Audience
	if record.Kind() == sdk.KindOutage {
		folder.Catalog.With(func(c *catalog.Contents) { audience = c.AudienceAt(at) })
	}
	return audience
}

// readBatch returns the records from a position to the end of its batch, and the sequence number
// after them. With wanted, which is by the index of a source, from must begin a batch.
func (r *Reader) readBatch(from catalog.Position, wanted []bool) (records []sdk.Record, next int64, err error) {
	// The unpacking happens within the read, so that its failure counts as damage.
	next, err = r.readPacked(from, wanted, func(p packedBatch) (err error) {
		records, err = p.unpack()
		return err
	})
	return records, next, err
}

// packedBatch is a batch that has been read and checked. It needs nothing more of the reader, so any goroutine may unpack it.
type packedBatch struct {
	batch   *batch
	sources []*sdk.Source
	wanted  []bool
	skip    int64 // records at its start
}

func (p packedBatch) unpack() ([]sdk.Record, error) {
	records, err := p.batch.unpack(p.sources, p.wanted)
	return records[min(int64(len(records)), p.skip):], err
}

// readPacked reads what readBatch returns, and leaves the unpacking to use. It does not call use if there are no records.
func (r *Reader) readPacked(from catalog.Position, wanted []bool, use func(packedBatch) error) (next int64, err error) {
	err = r.readSegment(from.Segment, func(s *segmentReader, want catalog.Entry) error {
		next = 0
		b, err := s.batchAt(from.Sequence, want)
		if b == nil {
			return err
		}
		next = b.end
		if err != nil {
			if b.intact(s.ID) { // Records before it are missing, and it can be read next.
				next = b.start()
			}
			return err
		}
		if b.kind == kindFiller {
			return nil
		}

		if err := r.loadRoll(s, b.lastSource+1); err != nil {
			return err
		}
		if wanted != nil && len(wanted) < len(s.sources) { // The roll has grown since the query was planned.
			wanted = slices.Concat(wanted, make([]bool, len(s.sources)-len(wanted)))
		}
		return use(packedBatch{batch: b, sources: s.sources, wanted: wanted, skip: from.Sequence - b.start()})
	})
	return next, err
}

// maxLedgerAttempts bounds how often a reader starts again because the agent has saved the ledger under it.
const maxLedgerAttempts = 3

// Ledger calls use with a snapshot of the ledger, which has every record that is synced. It takes no lock, so use may
// take its time, but making the snapshot costs a read of the latest records. Older runs are read when use asks for
// them. If they turn out to be damaged, or to have been rewritten meanwhile, use is called again with a new snapshot.
func (r *Reader) Ledger(use func(*ledger.Ledger) error) error {
	return r.files.ReadFile(ledger.Schema, func(db *sql.DB) error {
		var err error
		for range maxLedgerAttempts {
			err = r.useSnapshot(db, use)
			if !errors.Is(err, ledger.ErrMissing) {
				break
			}
		}
		return err
	})
}

func (r *Reader) useSnapshot(db *sql.DB, use func(*ledger.Ledger) error) error {
	l, _, err := r.loadLedger(db)
	if err != nil {
		return err
	}
	defer l.Close()
	return use(l)
}

// loadLedger loads the ledger and applies the records that it has not seen. It also returns where it was saved.
func (r *Reader) loadLedger(db *sql.DB) (*ledger.Ledger, catalog.Position, error) {
	l, segment, sequence, err := ledger.Load(db)
	if err != nil {
		return nil, catalog.Position{}, fmt.Errorf("reading the ledger in %s: %w", r.files.Dir, err)
	}
	saved := catalog.Position{Segment: segment, Sequence: sequence}
	setRoll := func(id int64) {
		roll, _ := r.RollOf(id) // The next read meets the same error, and reports it.
		if roll != nil {
			l.SetRoll(roll)
		}
	}
	err = r.each(saved, setRoll, l.Add)
	return l, saved, err
}
