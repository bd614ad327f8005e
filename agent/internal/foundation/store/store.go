package store

import (
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/blocklog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/compaction"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/eventlog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/outputdb"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/readinglog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/seglog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Options is what a store works with.
type Options struct {
	Site   string // of the store's own events, until SetSite
	Limits Limits // until SetLimits
	Clock  clock.Clock
	Log    *slog.Logger
	// Guard decides which readings and outages date from a wrong clock. It may be nil.
	Guard *clock.Guard
	// OnProblem, if set, is called with each reading that has a problem and is about to be stored.
	// It runs under the write lock, so it must be brief and must not call the store.
	OnProblem func(*frame.Row)
	// HistoryTick is for an owner that ages the store on an injected clock, and calls TendHistory less than once an
	// hour. It is the time between those calls.
	HistoryTick time.Duration
}

// Store is the one writer of a data folder. Between Begin and Close it is safe for concurrent use.
type Store struct {
	Readings *readinglog.Writer
	Blocks   *blocklog.Writer
	Events   *eventlog.Writer
	Outputs  *outputdb.DB
	// Compactor does nothing unless the store's owner runs it, which must end before Close.
	Compactor  *compaction.Compactor
	ImportRoom ImportRoom

	folder  *seglog.Folder
	losses  *lossReporter
	repairs *repairs
	shared  *sharedReader
	history *history
}

// newStore puts the parts together. It touches nothing on the disk.
func newStore(dir datadir.Dir, o Options) *Store {
	folder := seglog.NewFolder(dir, o.Limits, o.Clock, o.Log)
	outputs := outputdb.New(folder)
	events := eventlog.NewWriter(folder)
	blocks := blocklog.NewWriter(folder, events, outputs)
	readings := readinglog.NewWriter(folder, outputs, readinglog.Options{Guard: o.Guard, OnProblem: o.OnProblem})

	losses := &lossReporter{folder: folder, readings: readings, blocks: blocks, events: events}
	losses.site.Store(&o.Site)
	repairs := newRepairs(folder, readings, blocks, losses)
	full := &fullDisk{folder: folder, outputs: outputs}
	low := &lowSpace{folder: folder, outputs: outputs, events: events}
	shared := &sharedReader{}
	history := newHistory(folder, readings, events, losses)
	history.driver.MaxTick = o.HistoryTick
	folder.Hooks = seglog.Hooks{
		Backlogs:       outputs.Backlogs,
		MakeRoom:       full.makeRoom,
		RestoreBallast: full.restoreBallast,
		KeepDiskFree:   low.keepDiskFree,
		Repair:         repairs.repair,
		StartRepairs:   repairs.start,
		ReleaseIdle:    shared.releaseIfIdle,
	}

	return &Store{
		Readings: readings,
		Blocks:   blocks,
		Events:   events,
		Outputs:  outputs,
		folder:   folder,
		losses:   losses,
		repairs:  repairs,
		shared:   shared,

		Compactor:  compaction.New(folder),
		ImportRoom: ImportRoom{folder: folder},
		history:    history,
	}
}

// Begin starts collecting with this roll. See [readinglog.Writer.Begin].
// An output whose cursor has not been opened by then has left the pipeline.
func (s *Store) Begin(roll []ledger.Enrollment) error {
	if err := s.Outputs.EndRemoved(); err != nil {
		return err
	}
	return s.Readings.Begin(roll)
}

// Close saves the ledger and gives up the folder.
func (s *Store) Close() error {
	defer s.release()
	s.repairs.stop()
	if !s.folder.Catalog.Started() {
		return nil
	}
	s.repairs.reportLosses()

	readingsErr := s.Readings.Close()
	if errors.Is(readingsErr, readinglog.ErrRecordsLeft) { // The disk would refuse the rest too.
		return readingsErr
	}
	s.Blocks.EndSegment()
	catalogErr := s.folder.WithRoom(s.folder.Catalog.Save)
	return errors.Join(readingsErr, catalogErr)
}

// release lets go of the files and saves nothing, as a crash would.
func (s *Store) release() {
	s.repairs.stop()
	s.folder.Close()
}

// SetLimits changes the limits, and removes the readings that exceed them. Streams are trimmed with their next segment.
// If it returns an error the new limits still apply, and space is freed after a later commit.
func (s *Store) SetLimits(limits Limits) error {
	changed := s.folder.Quota.SetLimits(limits)
	if !changed {
		return nil
	}
	s.folder.Hooks.RestoreBallast() // A ballast of the old size could push readings out.
	return s.Readings.Rotate()
}

// SetSite changes the site that the store's own events name.
func (s *Store) SetSite(site string) { s.losses.site.Store(&site) }

// SetOutputs makes these the outputs of the pipeline, and returns their cursors. See [outputdb.DB.Configure].
// An output that takes over a backlog also takes over its losses.
func (s *Store) SetOutputs(specs []OutputSpec) ([]*Cursor, error) {
	for _, spec := range specs {
		if spec.TakesOver == "" || spec.Cursor != nil {
			continue
		}
		if err := s.Readings.PrepareTakeOver(spec.TakesOver, spec.Name); err != nil {
			return nil, fmt.Errorf("taking over the backlog of output %q: %w", spec.TakesOver, err)
		}
	}
	return s.Outputs.Configure(specs)
}

// OpenFile returns a database of the data folder, which is made if need be.
func (s *Store) OpenFile(schema *sqlite.Schema) (*File, error) {
	file := s.folder.NewFile(schema, nil)
	err := file.Do(func(*sql.DB) error { return nil })
	return file, err
}

// FolderOf returns what a store's parts share. It is for package copies, which shares the disk with them.
func FolderOf(s *Store) *seglog.Folder { return s.folder }

// Ends returns the position after each series' last record, and a channel that is closed when there are more.
func (s *Store) Ends() (Positions, <-chan struct{}) { return s.folder.Catalog.Ends() }

// Hold keeps the readings from a position on past their retention, until the next call with the same name.
// At max_disk they go after the readings that nobody needs, and before those that an output lacks.
//
// The channel is the same for each call with a name. It receives when the held readings take so much of the store's
// space that their reader should consume them now, and not wait for its next scheduled run.
func (s *Store) Hold(name string, from Position) (tooLarge <-chan struct{}) {
	return s.folder.Holds.Set(name, Readings, from)
}

// LineageAt returns the lineage of the readings from a position on, and where the next one begins.
func (s *Store) LineageAt(at Position) (lineage sdk.Lineage, until Position) {
	s.folder.Catalog.With(func(c *catalog.Contents) { lineage, until = c.Ancestry.LineageAt(at) })
	return lineage, until
}

// Lineage returns the lineage of the current generation.
func (s *Store) Lineage() sdk.Lineage {
	lineage, _ := s.LineageAt(Position{Segment: math.MaxInt64})
	return lineage
}
