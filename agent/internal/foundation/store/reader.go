package store

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Position is the place of a record. It is never used for another.
type Position struct {
	Segment  int64 `json:"segment"`
	Sequence int64 `json:"sequence"`
}

// Series is one of the store's sequences of records, each with its own positions.
type Series int

// The series.
const (
	Readings Series = iota // and outages
	Events
	Blocks
	seriesCount
)

// SeriesOf returns the series that holds a kind of record.
func SeriesOf(kind sdk.Kind) Series {
	return map[sdk.Kind]Series{sdk.KindEvent: Events, sdk.KindBlock: Blocks}[kind]
}

// Positions is a position in each series.
type Positions [seriesCount]Position

// Compare orders positions as their records were stored.
func (p Position) Compare(other Position) int {
	return cmp.Or(cmp.Compare(p.Segment, other.Segment), cmp.Compare(p.Sequence, other.Sequence))
}

// Add returns the position n records later in the same segment.
func (p Position) Add(n int) Position { return Position{p.Segment, p.Sequence + int64(n)} }

// Reader reads a store, whether or not an agent is writing to it. It sees only
// what is synced, and never yields what is damaged. It is not safe for concurrent use.
//
// A reader of a Store has damage repaired, and goes on. One from OpenReader passes
// over damage, and its caller must ask Damage before it calls a result whole.
type Reader struct {
	folder  folder
	store   *Store
	passive bool     // it has a store, and repairs nothing
	catalog *catalog // without a store
	output  string   // that it reads for, if it is a cursor's

	open    [seriesCount]*segment
	sources []*sdk.Source // of the last segment
	files   map[*sqlite.Schema]*sql.DB
	skipped []Damage
	// The store's count of repairs when those were opened.
	segmentsAsOf, filesAsOf int64
}

// OpenReader opens a data folder for reading.
func OpenReader(dir string) (*Reader, error) {
	r := &Reader{folder: folder(dir)}
	if _, err := r.folder.identity(); errors.Is(err, errIdentity) {
		r.skip(identityFile, err)
	} else if err != nil {
		return nil, err
	}
	return r, nil
}

// Dir returns the data folder.
func (r *Reader) Dir() string { return string(r.folder) }

// Close releases the files that are open.
func (r *Reader) Close() {
	r.leave(Readings)
	r.leave(Blocks)
	r.closeFiles()
}

func (r *Reader) closeFiles() {
	for _, db := range r.files {
		db.Close()
	}
	clear(r.files)
}

func (r *Reader) mends() bool { return r.store != nil && !r.passive }

// stale reports whether files may have been replaced since a count was taken, and takes it again.
func (r *Reader) stale(asOf *int64) bool {
	before := *asOf
	if r.store != nil {
		*asOf = r.store.repairs.Load()
	}
	return *asOf != before
}

func (r *Reader) leave(series Series) {
	if r.open[series] != nil {
		r.open[series].db.Close()
		r.open[series] = nil
	}
}

func (r *Reader) inCatalog(use func(*catalog)) {
	if r.store != nil {
		r.store.inCatalog(use)
		return
	}
	if r.catalog == nil {
		c, err := r.folder.catalog()
		r.catalog = &c
		if err != nil {
			r.skip(catalogFile, err)
		}
		if err := c.adopt(r.folder); err != nil {
			r.skip("", err)
		}
	}
	use(r.catalog)
}

// entries lists a series' segments as of now.
func (r *Reader) entries(series Series) (entries []entry) {
	r.catalog = nil
	r.inCatalog(func(c *catalog) { entries = c.of(series) })
	return entries
}

func (r *Reader) entry(n name) (found entry, listed bool) {
	r.inCatalog(func(c *catalog) {
		if e := c.find(n); e != nil {
			found = *e
			listed = true
		}
	})
	return found, listed
}

// inSegment calls read with a segment and what it should hold, unless it has been removed.
// If read meets damage, it is called again after the repair or, with no store, the damage is noted.
func (r *Reader) inSegment(n name, read func(*segment, entry) error) error {
	for repaired := false; ; repaired = true {
		if r.stale(&r.segmentsAsOf) {
			r.leave(Readings)
			r.leave(Blocks)
		}
		want, listed := r.entry(n)
		if !listed {
			return nil
		}
		err := r.visit(n)
		if err == nil {
			err = read(r.open[n.Series], want)
		}
		if err == nil {
			return nil
		}
		r.leave(n.Series)
		if errors.Is(err, fs.ErrNotExist) {
			r.catalog = nil // retention may be at work
			if _, listed := r.entry(n); !listed {
				return nil
			}
		}
		switch {
		case !sqlite.IsDamage(err) || repaired:
		case !r.mends():
			r.skip(n.file(), err)
			return nil
		default:
			err = r.store.mend(n.file())
			if err == nil {
				continue
			}
		}
		return fmt.Errorf("reading %s: %w", r.folder.segment(n), err)
	}
}

func (r *Reader) visit(n name) (err error) {
	if s := r.open[n.Series]; s != nil && s.name == n {
		return nil
	}
	r.leave(n.Series)
	r.open[n.Series], err = r.folder.openSegment(n)
	return err
}

// readRoll makes sure that a segment's roll is read, afresh if it lacks so many devices. One that
// has not changed since the last segment keeps its *sdk.Source, so that it is named to a plugin once.
func (r *Reader) readRoll(s *segment, devices int64) error {
	if s.sources != nil && int64(len(s.sources)) >= devices {
		return nil
	}
	members, err := s.roll("roll")
	if sqlite.IsDamage(err) && !r.mends() {
		r.skip(s.file(), err)
		members, err = s.roll("spare_roll")
	}
	if err != nil {
		return err
	}
	known := make(map[ledger.Key]*sdk.Source, len(r.sources))
	for _, source := range r.sources {
		known[ledger.KeyOf(source)] = cmp.Or(known[ledger.KeyOf(source)], source)
	}
	s.members = members
	s.sources = make([]*sdk.Source, len(members))
	for i, m := range members {
		if old := known[ledger.KeyOf(m.Source)]; old != nil && sameSource(old, m.Source) {
			members[i].Source = old
		}
		s.sources[i] = members[i].Source
	}
	r.sources = s.sources
	return nil
}

// members returns a segment's roll, and nil if there is none.
func (r *Reader) members(id int64) (members []ledger.Enrollment, err error) {
	err = r.inSegment(name{Readings, id}, func(s *segment, _ entry) error {
		err := r.readRoll(s, 0)
		members = s.members
		return err
	})
	return members, err
}

func sameSource(a, b *sdk.Source) bool {
	return a.Interval == b.Interval && a.Offset == b.Offset && maps.Equal(a.Tags, b.Tags) && slices.Equal(a.Points, b.Points) &&
		a.Meter.Equal(b.Meter)
}

// Next returns a few records at or after from, and the position of the first.
// With no records, that position is the end of the store.
func (r *Reader) Next(series Series, from Position) (Position, []sdk.Record, error) {
	switch series {
	case Events:
		return r.nextEvents(from)
	case Blocks:
		at, blocks, err := walk(r, Blocks, from, func(at Position) ([]*sdk.Block, int64, error) { return r.blocksAt(at, "") }, nil)
		records := make([]sdk.Record, len(blocks))
		for i, b := range blocks {
			records[i] = b
		}
		return at, records, err
	}
	return walk(r, Readings, from, r.records, nil)
}

// walk reads at a position, or else further on until it finds something. read returns what
// begins at a position or, where nothing does, a later sequence number if there may be more
// in the segment. walk tells entered, if there is one, of each later segment.
func walk[T any](r *Reader, series Series, from Position, read func(Position) ([]T, int64, error), entered func(id int64)) (Position, []T, error) {
	var later []entry
	for {
		found, next, err := read(from)
		switch {
		case len(found) > 0 || err != nil:
			return from, found, err
		case next > from.Sequence:
			from.Sequence = next
		case len(later) == 0:
			// The writer may have added to this segment just before it began the next, so it is read again.
			later = slices.DeleteFunc(r.entries(series), func(e entry) bool { return e.ID <= from.Segment })
			if len(later) == 0 {
				return from, nil, nil
			}
		default:
			from = (Position{Segment: later[0].ID})
			later = nil
			if entered != nil {
				entered(from.Segment)
			}
		}
	}
}

// records returns what begins at a position, up to the end of its batch or to an outage that the reader's output is spared.
func (r *Reader) records(from Position) ([]sdk.Record, int64, error) {
	records, next, err := r.batch(from, nil)
	n := 0
	for n < len(records) && r.spared(from.Add(n), records[n]) {
		n++
	}
	if n > 0 {
		return nil, from.Add(n).Sequence, err
	}
	for ; n < len(records); n++ {
		if r.spared(from.Add(n), records[n]) {
			return records[:n], from.Add(n).Sequence, err
		}
	}
	return records, next, err
}

// batch returns the records from a position to the end of its batch, and the sequence number
// after them. With wanted, which is by the index of a source, from must begin a batch.
func (r *Reader) batch(from Position, wanted []bool) (records []sdk.Record, next int64, err error) {
	next, err = r.inBatch(from, wanted, func(unpack unpacker) (err error) {
		records, err = unpack()
		return err
	})
	return records, next, err
}

// unpacker needs nothing more of the reader, so any goroutine may call it.
type unpacker func() ([]sdk.Record, error)

// inBatch reads what batch returns, and leaves the unpacking to use. It does not call use if there are no records.
func (r *Reader) inBatch(from Position, wanted []bool, use func(unpacker) error) (next int64, err error) {
	err = r.inSegment(name{Readings, from.Segment}, func(s *segment, want entry) error {
		next = 0
		b, err := s.batchAt(from.Sequence, want)
		if b == nil {
			return err
		}
		next = b.end
		if b.intact(s.ID) && err != nil {
			next = b.end - b.count
		}
		if err != nil || b.kind == kindLost {
			return err
		}
		if err := r.readRoll(s, b.lastSource+1); err != nil {
			return err
		}
		sources := s.sources
		if wanted != nil { // guests may have come since
			wanted = append(slices.Clip(wanted), make([]bool, max(0, len(sources)-len(wanted)))...)
		}
		return use(func() ([]sdk.Record, error) {
			records, err := b.unpack(sources, wanted)
			return records[min(int64(len(records)), from.Sequence-(b.end-b.count)):], err
		})
	})
	return next, err
}

// each yields the readings and outages from a position on.
func (r *Reader) each(at Position, entered func(id int64), yield func(sdk.Record) error) error {
	for {
		first, records, err := walk(r, Readings, at, r.records, entered)
		if len(records) == 0 {
			return err
		}
		for _, record := range records {
			if err := yield(record); err != nil {
				return err
			}
		}
		at = first.Add(len(records))
	}
}

// catchUp loads the ledger and applies the records that it has not seen. It
// returns the position at which it was saved.
func (r *Reader) catchUp(db *sql.DB) (*ledger.Ledger, Position, error) {
	l, segment, sequence, err := ledger.Load(db)
	if err != nil {
		return nil, Position{}, fmt.Errorf("reading the ledger in %s: %w", r.folder, err)
	}
	saved := Position{segment, sequence}
	err = r.each(saved, func(id int64) {
		if members, _ := r.members(id); members != nil { // the next read reports an error
			l.SetRoll(members)
		}
	}, l.Add)
	return l, saved, err
}

// Ledger calls use with the ledger as of now, and again if that meets damage.
func (r *Reader) Ledger(use func(*ledger.Ledger) error) error {
	return r.ReadFile(ledgerSchema, func(db *sql.DB) error {
		l, _, err := r.catchUp(db)
		if err != nil {
			return err
		}
		defer l.Close()
		return use(l)
	})
}

// LastRoll returns the devices as they were last configured.
func (r *Reader) LastRoll() (sources []*sdk.Source, err error) {
	entries := r.entries(Readings)
	if len(entries) == 0 {
		return nil, nil
	}
	members, err := r.members(entries[len(entries)-1].ID)
	for _, m := range members {
		if !m.First.IsZero() {
			sources = append(sources, m.Source)
		}
	}
	return sources, err
}
