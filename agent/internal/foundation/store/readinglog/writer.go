package readinglog

import (
	"cmp"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/outputdb"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/seglog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	// maintenanceInterval is how often the writer checks the folder, the disk, and the damage that others have met.
	maintenanceInterval = 2 * time.Second
)

// ErrRecordsLeft is what [Writer.Close] returns if records still wait for the disk.
var ErrRecordsLeft = errors.New(
	"the records that waited for the disk could not be stored; the next start records their slots as an outage")

// Options is what a Writer needs besides its folder.
type Options struct {
	// Guard decides which readings and outages date from a wrong clock. It may be nil.
	Guard *clock.Guard
	// OnProblem, if set, is called under the write lock with each reading that has a problem and is about to be stored.
	OnProblem func(*frame.Row)
}

// Writer stores readings and outages. Between Begin and Close it is safe for concurrent use.
type Writer struct {
	folder  *seglog.Folder
	outputs *outputdb.DB

	// mu is the write lock. It guards all that follows, and is held for the whole of a commit.
	mu        sync.Mutex
	admitter  admitter
	committer committer
	// rotationDue is set while a new roll or new limits need a new segment that could not be created yet.
	rotationDue bool
	maintained  time.Time
	// trimmedStep is how full the open segment was at the last trim.
	trimmedStep int64
}

// NewWriter returns the writer of a folder's readings.
func NewWriter(folder *seglog.Folder, outputs *outputdb.DB, options Options) *Writer {
	w := &Writer{
		folder:   folder,
		outputs:  outputs,
		admitter: admitter{guard: cmp.Or(options.Guard, &clock.Guard{}), onProblem: options.OnProblem},
		committer: committer{
			folder:     folder,
			outputs:    outputs,
			queue:      queue{filters: map[*sdk.Outage]catalog.OutageFilter{}},
			segments:   folder.Writer(catalog.Readings),
			ledgerFile: folder.NewFile(ledger.Schema, nil),
		},
	}
	w.committer.setSaved(catalog.Position{}) // Until the ledger is loaded, it may need any segment.
	return w
}

// LoadLedger loads the ledger when the store is opened, and returns the position up to which it was saved.
func (w *Writer) LoadLedger() (catalog.Position, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	err := w.committer.ensureLedger()
	return w.committer.saved, err
}

// AppendFrame stores a frame's records and returns when they are synced. It changes the rows in place to what it
// stores, such as one that a wrong clock has made suspect. The caller may then reuse the frame.
//
// After an error the writer holds a copy of the records. The caller must call [Writer.Flush] until
// that succeeds before it appends another frame, which is what bounds the writer's memory.
func (w *Writer) AppendFrame(f *frame.Frame) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.store(f)
}

// store commits what the writer still holds, and then the frames. The caller holds the write lock.
func (w *Writer) store(frames ...*frame.Frame) error {
	var lost catalog.LostRevisions
	w.folder.Catalog.With(func(c *catalog.Contents) { lost = c.LostRevisions })
	for _, f := range frames {
		raiseRevisions(f.Rows, lost)
		w.admitter.add(f)
	}

	err := w.admitAndCommit()
	w.folder.Catalog.NoteWrite(catalog.Readings, err)
	if err != nil {
		w.admitter.keepCopies()
		w.committer.queue.keepCopies()
		return err
	}
	w.maintain()
	return nil
}

// Flush stores the records that the writer still holds, and returns when they are synced. Those are
// the records of an Append that failed, and outages that the store has queued by itself.
func (w *Writer) Flush() error {
	return w.Append(nil)
}

func (w *Writer) admitAndCommit() error {
	err := w.committer.withLedger(func(l *ledger.Ledger) error { return w.admitter.admitWaiting(l, &w.committer.queue) })
	if err != nil {
		return err
	}
	return w.committer.commitQueue()
}

// maintain does the work that follows a commit: rotation, saving the ledger and periodic checks. The records are
// already stored, so a failure is only logged, and the next commit tries again.
func (w *Writer) maintain() {
	now := w.folder.Clock.Now()
	segments := w.committer.segments
	maxAge := w.folder.Quota.SegmentAge(catalog.Readings)
	switch {
	case w.rotationDue:
		err := w.applyRoll()
		w.folder.Report("begin a new segment", err)
	case segments.IsFull() || segments.Age(now) >= maxAge:
		err := w.rotate()
		w.folder.Report("begin a new segment", err)
	case segments.Step() != w.trimmedStep:
		w.trim(w.folder.Trimmer.TrimMidway)
	}
	// A rotation saves the ledger too. This check makes sure that it is saved even if rotations keep failing.
	if w.committer.isLedgerSaveDue() {
		err := w.committer.saveLedger()
		w.folder.Report("save the ledger", err)
	}

	if now.Sub(w.maintained).Abs() < maintenanceInterval {
		return
	}
	w.maintained = now
	err := w.folder.Lock()
	w.folder.Report("keep its folder", err)
	w.folder.Hooks.KeepDiskFree()
	w.folder.Hooks.RestoreBallast()
	w.folder.Hooks.StartRepairs()
	w.folder.Hooks.ReleaseIdle()
}

// Rotate begins a new segment, and removes the segments that exceed the retention or max_disk. If that fails, the
// writer tries again after each commit.
func (w *Writer) Rotate() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.rotationDue = true
	return w.rotate()
}

func (w *Writer) rotate() error {
	w.dropFinishedDevices()
	w.committer.dropPassedMilestones()
	if err := w.committer.startSegment(); err != nil {
		return err
	}
	w.rotationDue = false

	err := w.committer.saveLedger()
	w.folder.Report("save the ledger", err)
	w.trim(func(lose seglog.BacklogLoser) error { return w.folder.Trimmer.Trim(catalog.Readings, lose) })

	w.folder.Holds.SignalTooLarge(catalog.Readings)
	w.folder.Hooks.StartRepairs()
	return nil
}

// trim runs one of the trimmer's methods with the outputs' cursors frozen.
func (w *Writer) trim(run func(seglog.BacklogLoser) error) {
	w.trimmedStep = w.committer.segments.Step()
	err := w.outputs.Freeze(func(frozen outputdb.Frozen) error {
		return run(backlogTrim{committer: &w.committer, frozen: frozen}.recordLoss)
	})
	w.folder.Report("free space", err)
}

// LockLedger calls use with the writer's own ledger, and again if that meets damage. That ledger also has the records
// that still wait for the disk. Nothing is stored meanwhile, so use must be brief. LockLedger is for deciding
// what to write next, and for asking about a few devices at a time or about the roll, which is in memory.
// For any other question use [Reader.Ledger], which holds up no commit.
func (w *Writer) LockLedger(use func(*ledger.Ledger) error) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.committer.withLedger(use)
}

// SaveLedger commits the records that wait for the disk, and then saves the ledger.
func (w *Writer) SaveLedger() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.committer.saveLedger()
}

// RepairLedger reads the whole of ledger.db, and repairs it if it is damaged.
func (w *Writer) RepairLedger() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	// The check closes the ledger's connection, so the ledger is loaded again even if the check fails.
	checkErr := w.committer.ledgerFile.CheckAndRepair()
	loadErr := w.committer.ensureLedger()
	if checkErr != nil {
		return checkErr
	}
	return loadErr
}

// RepairSegment reads a whole segment, and repairs it if it is damaged.
func (w *Writer) RepairSegment(name catalog.Name) error {
	return w.folder.Repairer.Repair(name, Format, w.abandonSegment)
}

func (w *Writer) abandonSegment(name catalog.Name) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.committer.segments.IsWriting(name) {
		return nil
	}
	return w.committer.startSegment()
}

// PrepareTakeOver updates every outage filter for an output that is about to take over another's backlog. It must come
// before the cursors change, or a crash in between could make the output skip an outage that it needs. If the take-over
// then fails, the output is at worst sent an outage for records that it already has.
func (w *Writer) PrepareTakeOver(from, to string) error {
	takeOver := catalog.TakeOver{From: from, To: to}
	hasBacklog := false
	w.folder.Catalog.With(func(c *catalog.Contents) {
		hasBacklog = slices.Contains(c.Outputs[from], catalog.Readings)
		takeOver.ToIsNew = !slices.Contains(c.Outputs[to], catalog.Readings)
	})
	if !hasBacklog {
		return nil
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	filters := w.committer.queue.filters
	for outage, filter := range filters {
		filters[outage] = filter.After(takeOver)
	}
	return w.folder.Catalog.Update(func(c *catalog.Contents) { c.ApplyTakeOver(takeOver) })
}

// Close saves the ledger and seals the segment. If records still wait for the disk, it leaves both as a crash would.
func (w *Writer) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.admitter.waiting) > 0 || w.committer.queue.len() > 0 {
		return ErrRecordsLeft
	}
	err := w.committer.saveLedger()
	w.committer.segments.Seal()
	return err
}
