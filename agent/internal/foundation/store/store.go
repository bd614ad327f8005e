// Package store is the buffer, the local archive and the ledger: a series of
// segment files that hold compressed batches of records, and a cursor into
// them for each output. docs/store.md describes the files.
package store

import (
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	segmentBytes = 64 << 20
	segmentAge   = 24 * time.Hour
	// segmentsPerShare is the least number of segments that the room of a series holds.
	segmentsPerShare = 16
	// The ledger is saved after so many records, or so many for each device if
	// that is more. It bounds both the work of opening it and the wear of saving it.
	saveRecords, saveSlots = 50_000, 30
	// lookEvery is how often the store looks for damage that others have met.
	lookEvery = 2 * time.Second
)

// Limits says how much a store keeps.
type Limits struct {
	Retention time.Duration
	// MaxDisk is the share of readings, and StreamDisk that of streams.
	MaxDisk, StreamDisk int64
	// NoStreams makes MaxDisk the whole, which then holds what earlier streams have left too.
	NoStreams bool
	// MinFree is the free space below which the disk is nearly full. To stay above
	// it, the store gives up what every output has.
	MinFree int64
}

// Options is what a store works with.
type Options struct {
	Site   string // of the store's own events, until SetSite
	Limits Limits // until SetLimits
	Clock  clock.Clock
	Log    *slog.Logger
	// Guard decides which readings and outages date from a wrong clock. It may be nil.
	Guard *clock.Guard
	// OnReading, if set, is called with each reading that is about to be stored. It runs
	// under the write lock, so it must be brief and must not call the store.
	OnReading func(*sdk.Reading)
}

// Store is the one writer of a data folder. Between Begin and Close it is safe
// for concurrent use.
type Store struct {
	clock     clock.Clock
	log       *slog.Logger
	guard     *clock.Guard
	onReading func(*sdk.Reading)

	folder              folder
	id                  string
	lock                lock
	ledgerFile, cursors *File
	recent              recentBlocks

	outputs []string // whose cursors have been taken
	ahead   sync.Map // by output, the Positions that its cursor has reached and not saved
	// selections has, by output, the function that says which records it takes.
	selections sync.Map

	// The locks are taken in this order: settling or mending, writing, trimming, a File's, saving, mu.
	settling, mending, saving sync.Mutex

	// trimming keeps the cursors still while readings are removed, and guards the next two.
	trimming     sync.Mutex
	sending      map[string]Position // by output, the end of the readings that are under way
	backlogsLost int

	writing  sync.Mutex // guards all down to end
	ledger   *ledger.Ledger
	ledgerDB *sql.DB // that it was loaded from
	unsaved  int
	members  []ledger.Enrollment
	roll     *register
	segment  *segment
	opened   time.Time // the segment
	bytes    int64     // in the segment
	looked   time.Time
	// After a failed Append, records wait here for the ledger and for the disk.
	unadmitted, unwritten []sdk.Record
	audiences             map[*sdk.Outage]audience // of the unwritten outages that are not for every output

	end Position // of the readings

	room room

	// Streams has its own writers, so that a stream never delays a reading.
	Streams *Streams

	limits         atomic.Pointer[Limits]
	begun, closing atomic.Bool
	repairs        atomic.Int64 // counts the files that have been replaced or removed
	tasks          sync.WaitGroup
	lingering      sync.Map // the names of segments that have expired, and are in use
	failing        sync.Map // the work whose failure has been logged

	mu       sync.Mutex
	ends     Positions
	site     string
	holds    map[string]*retentionHold
	saved    Position            // of the ledger
	reached  map[string]Position // by output, its cursor among the readings
	changed  chan struct{}
	catalog  catalog
	files    map[string]*File
	failures [seriesCount]error // of the last write
	looking  bool
	whenFull int64 // the store's largest size on a full disk
}

// SetLimits changes the limits, and frees what the readings no longer may take. Streams follow with their next segment.
func (s *Store) SetLimits(l Limits) error {
	if *s.limits.Swap(&l) == l {
		return nil
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.rotate()
}

// Reader returns a new reader of this store.
func (s *Store) Reader() *Reader { return &Reader{folder: s.folder, store: s} }

// passiveReader is for the store's own work, which holds locks that a repair needs.
func (s *Store) passiveReader() *Reader {
	return &Reader{folder: s.folder, store: s, passive: true}
}

// Ends returns the position after each series' last record, and a channel that
// is closed when there are more.
func (s *Store) Ends() (Positions, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ends, s.changed
}

func (s *Store) advance(series Series, end Position) {
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.changed)
	s.ends[series] = end
	s.changed = make(chan struct{})
	if s.begun.Load() {
		s.writeMark()
	}
}

// Append stores records and returns when they are synced. After an error the
// store still holds them, and Append(nil) tries again.
func (s *Store) Append(records []sdk.Record) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.outrank(records)
	s.unadmitted = append(s.unadmitted, records...)
	err := s.withLedger(func() error {
		for ; len(s.unadmitted) > 0; s.unadmitted = s.unadmitted[1:] {
			if err := s.admit(s.unadmitted[0]); err != nil {
				return err
			}
		}
		s.unadmitted = nil
		return nil
	})
	if err == nil {
		err = s.flush()
	}
	s.wrote(Readings, err)
	if err == nil {
		s.tidy()
	}
	return err
}

// flush commits the records that the ledger has and the disk has not.
func (s *Store) flush() error {
	if len(s.unwritten) == 0 {
		return nil
	}
	err := s.withRoom(s.commit)
	if sqlite.IsDamage(err) {
		damaged := s.segment.file()
		err = s.turn()
		if err == nil {
			s.folder.suspect(damaged)
			err = s.withRoom(s.commit)
		}
	}
	return err
}

func (s *Store) commit() error {
	if err := s.saveNotices(); err != nil {
		return err
	}
	batches := pack(s.unwritten, s.roll.index)
	added, err := s.segment.append(s.end.Sequence, batches, s.roll)
	if err != nil {
		return err
	}
	added.Milestones = s.milestonesWith(milestone{Sequence: s.end.Sequence, First: added.First})
	// The records are stored, so a ledger that cannot be read must not fail the commit.
	if due, err := s.ledger.EarliestDue(s.clock.Now()); err == nil {
		added.Due = due.UnixNano()
	}
	s.end.Sequence = added.Count
	s.roll.written = len(s.roll.members)
	clear(s.audiences)
	s.committed(added)
	for _, b := range batches {
		s.bytes += int64(len(b.data)) + 48 // about the size of the other columns
	}
	s.unsaved = s.unsaved + len(s.unwritten)
	s.unwritten = nil
	return nil
}

// Ledger calls use with the ledger, and again if that meets damage. Nothing is stored meanwhile, so use must be brief.
func (s *Store) Ledger(use func(*ledger.Ledger) error) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.withLedger(func() error { return use(s.ledger) })
}

// withLedger calls use when s.ledger is loaded, as it must be again after a repair.
func (s *Store) withLedger(use func() error) error {
	return s.ledgerFile.Do(func(db *sql.DB) error {
		if db == s.ledgerDB {
			return use()
		}
		r := s.passiveReader()
		defer r.Close()
		l, saved, err := r.catchUp(db)
		for i := 0; i < len(s.unwritten) && err == nil; i++ {
			err = l.Add(s.unwritten[i])
		}
		if err != nil {
			return err
		}
		if s.segment != nil { // whose own roll may be lost
			l.SetRoll(s.members)
		}
		s.ledger = l
		s.ledgerDB = db
		s.inCatalog(func(*catalog) { s.saved = saved })
		return use()
	})
}

// tidy does what can wait. The records are safe, so a failure is only logged,
// and the next commit tries again.
func (s *Store) tidy() {
	now := s.clock.Now()
	switch {
	case s.bytes >= s.segmentBytes(Readings) || now.Sub(s.opened).Abs() >= min(segmentAge, s.limits.Load().Retention/4):
		s.report("begin a new segment", s.rotate())
	case s.unsaved >= max(saveRecords, saveSlots*len(s.members)):
		s.report("save the ledger", s.saveLedger())
	}
	if now.Sub(s.looked).Abs() >= lookEvery {
		s.looked = now
		s.report("keep its folder", s.take())
		s.report("keep the disk from filling", s.keepDiskFree())
		s.restoreBallast()
		s.look()
	}
}

// saveLedger flushes first, since the ledger must not claim what a crash would take.
func (s *Store) saveLedger() error {
	err := s.flush()
	if err == nil && s.end.Sequence > 0 {
		// A power cut can leave the mark behind. Slots that only the ledger knew
		// of would not be missed if their segment were then damaged.
		s.report("save its catalog", s.changeCatalog(func(*catalog) {}))
	}
	if err == nil {
		err = s.withLedger(func() error { return s.ledger.Save(s.end.Segment, s.end.Sequence) })
	}
	if err != nil {
		return fmt.Errorf("saving the ledger in %s: %w", s.folder, err)
	}
	s.unsaved = 0
	s.inCatalog(func(*catalog) { s.saved = s.end })
	return nil
}

// rotate begins a segment for s.members, and frees space.
func (s *Store) rotate() error {
	s.forgetPaid()
	s.dropPassedMilestones()
	if err := s.turn(); err != nil {
		return err
	}
	s.report("save the ledger", s.saveLedger())
	s.report("free space", s.trimReadings())
	s.signalCrowdedHolds()
	s.look()
	return nil
}

func (s *Store) trimReadings() error {
	s.trimming.Lock()
	defer s.trimming.Unlock()
	return s.trim(Readings, s.loseBacklog)
}

// turn goes on in a new segment.
func (s *Store) turn() error {
	roll, err := encodeRoll(s.members)
	if err != nil {
		return err
	}
	id := s.end.Segment + 1
	next, err := s.createSegment(name{Readings, id}, segmentSchema+insertRoll, 0, checksum(roll, id, 0), roll)
	if err != nil {
		return err
	}
	if s.segment != nil {
		s.seal(s.segment)
	}
	s.segment, s.roll, s.opened, s.bytes = next, newRegister(s.members), s.clock.Now(), 0
	s.report("save its catalog", s.withRoom(func() error { return s.changeCatalog(func(*catalog) {}) }))
	s.end = Position{Segment: id}
	s.begun.Store(true)
	s.advance(Readings, s.end)
	return nil
}

// Close saves the ledger and gives up the folder.
func (s *Store) Close() error {
	defer s.release()
	s.endTasks()
	if s.segment == nil {
		return nil
	}
	s.report("record what it has lost", s.settleLosses())
	s.writing.Lock()
	defer s.writing.Unlock()
	if len(s.unwritten)+len(s.unadmitted) > 0 {
		return errors.New("the records that waited for the disk could not be stored; the next start records their slots as an outage")
	}
	err := s.saveLedger()
	s.seal(s.segment)
	s.Streams.abandon(name{Blocks, s.Streams.End().Segment})
	return errors.Join(err, s.withRoom(func() error { return s.changeCatalog(func(*catalog) {}) }))
}

func (s *Store) endTasks() {
	s.inCatalog(func(*catalog) { s.closing.Store(true) })
	s.tasks.Wait()
}

func (s *Store) release() {
	s.endTasks()
	for _, open := range []*segment{s.segment, s.Streams.segment} {
		if open != nil {
			open.db.Close()
		}
	}
	for _, f := range s.files {
		f.Close()
	}
	s.lock.release()
}
