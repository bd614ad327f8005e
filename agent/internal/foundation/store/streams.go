package store

import (
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Streams writes runs, their blocks and events. Append and Trim belong to one
// goroutine; the other methods are safe from any.
type Streams struct {
	store  *Store
	events *File

	writing sync.Mutex // guards all down to bytes against a repair
	segment *segment   // nil until there is a block for it
	end     Position
	opened  time.Time
	bytes   int64

	recording      sync.Mutex
	next, lastTime int64 // of the events

	counting sync.Mutex
	saves    map[string]int64 // by input
}

// open goes on after these ends, or after what events.db remembers.
func (w *Streams) open(ends Positions) error {
	var stored, segment int64
	err := w.events.Do(func(db *sql.DB) error {
		return db.QueryRow("SELECT coalesce((SELECT max(sequence) + 1 FROM events), 0), coalesce((SELECT max(state ->> '$.end.segment') FROM runs), 0)").Scan(&stored, &segment)
	})
	if err != nil {
		return err
	}
	w.next = max(stored, ends[Events].Sequence)
	w.end = Position{Segment: max(ends[Blocks].Segment, segment+1)}
	w.store.advance(Events, Position{Sequence: w.next})
	w.store.advance(Blocks, w.end)
	return w.events.Do(w.countLost)
}

// missingEvents counts the sequence numbers before end that have no event.
func missingEvents(db *sql.DB, end int64) (n int64, err error) {
	err = db.QueryRow("SELECT ?1 - count(*) FROM events WHERE sequence < ?1", end).Scan(&n)
	return n, err
}

// countLost records the loss of events that were not known to be missing.
func (w *Streams) countLost(db *sql.DB) error {
	if err := w.store.checkCorrections(db); err != nil {
		return err
	}
	ends, _ := w.store.Ends()
	missing, err := missingEvents(db, ends[Events].Sequence)
	w.store.inCatalog(func(c *catalog) {
		missing = max(0, missing-c.LostEvents)
		c.LostEvents += missing
	})
	if missing == 0 || err != nil {
		return err
	}
	return w.store.lose(loss{
		Loss:  Loss{File: eventsSchema.File, Records: missing, Reason: "events are missing"},
		Slots: noSlots,
	})
}

// End returns the position of the next block. It is for the caller of Append.
func (w *Streams) End() Position {
	w.writing.Lock()
	defer w.writing.Unlock()
	return w.end
}

// Unended returns the runs that have no end.
func (w *Streams) Unended() ([]*Run, error) { return w.runs("NOT ended") }

// Has reports whether an input has a run with this id.
func (w *Streams) Has(input, id string) (bool, error) {
	runs, err := w.runs("run = ?", runKey(input, id))
	return len(runs) > 0, err
}

func (w *Streams) runs(where string, args ...any) (runs []*Run, err error) {
	err = w.events.Do(func(db *sql.DB) (err error) {
		runs, err = loadRuns(db, where, args...)
		return err
	})
	return runs, err
}

func (w *Streams) load(where string, args ...any) (events []*sdk.Event, err error) {
	err = w.events.Do(func(db *sql.DB) (err error) {
		events, _, err = loadEvents(db, where, args...)
		return err
	})
	return events, err
}

// Record saves the state of runs and adds events, in one commit. It passes over
// an event whose id it has, and moves an event's time on until it is unique.
func (w *Streams) Record(runs []*Run, events []*sdk.Event) error {
	return w.record(runs, events, func(tx *sql.Tx) (err error) {
		for _, run := range runs {
			err = errors.Join(err, saveRun(tx, run))
		}
		return err
	})
}

// Saves counts the times that a run of an input was saved since the store was opened.
// The count rises before [Store.Ends] tells of the change.
func (w *Streams) Saves(input string) int64 {
	w.counting.Lock()
	defer w.counting.Unlock()
	return w.saves[input]
}

func (w *Streams) countSaves(runs []*Run) {
	w.counting.Lock()
	defer w.counting.Unlock()
	for _, run := range runs {
		w.saves[run.Input]++
	}
}

// FinishAnalysis adds a run's last findings, and notes that it needs no more analysis.
func (w *Streams) FinishAnalysis(run *Run, events []*sdk.Event) error {
	return w.record(nil, events, func(tx *sql.Tx) error {
		_, err := tx.Exec("UPDATE runs SET analyzed = 1 WHERE run = ?", runKey(run.Input, run.ID))
		return err
	})
}

func (w *Streams) record(saved []*Run, events []*sdk.Event, also func(*sql.Tx) error) error {
	w.recording.Lock()
	defer w.recording.Unlock()
	var next int64
	err := w.events.Transact(func(tx *sql.Tx) error {
		// A commit that reported failure may have happened.
		if err := tx.QueryRow("SELECT max(?, coalesce((SELECT max(sequence) + 1 FROM events), 0))", w.next).Scan(&next); err != nil {
			return err
		}
		for _, e := range events {
			at, err := w.freeTime(tx, e.Time.UnixNano())
			if err != nil {
				return err
			}
			result, err := tx.Exec("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO NOTHING", next, e.ID, runKey(e.Input, e.Run), e.Type, at, encodeEvent(e))
			if err != nil {
				return err
			}
			added, _ := result.RowsAffected() // SQLite always knows
			next += added
		}
		return also(tx)
	})
	w.store.wrote(Events, err)
	if err != nil {
		return fmt.Errorf("writing to %s: %w", w.events.path(), err)
	}
	w.next = next
	w.countSaves(saved)
	w.store.advance(Events, Position{Sequence: next})
	return nil
}

// freeTime returns a time that no event has, at or just after this one. An event follows the
// one before only if that is close, so that one wrong time moves no other.
func (w *Streams) freeTime(tx *sql.Tx, at int64) (int64, error) {
	if at <= w.lastTime && w.lastTime < at+int64(time.Second) {
		at = w.lastTime + 1
	}
	for ; ; at++ {
		var taken bool
		if err := tx.QueryRow("SELECT count(*) FROM events WHERE time = ?", at).Scan(&taken); err != nil || !taken {
			w.lastTime = at
			return at, err
		}
	}
}

// Append stores blocks and returns when they are synced. After an error it is
// called again with the same blocks.
func (w *Streams) Append(blocks []*sdk.Block) error {
	w.writing.Lock()
	err := w.commit(blocks)
	if sqlite.IsDamage(err) && w.segment != nil {
		damaged := w.segment.file()
		w.turn()
		w.store.folder.suspect(damaged)
		err = w.commit(blocks)
	}
	full := w.bytes >= w.store.segmentBytes(Blocks)
	w.writing.Unlock()
	w.store.wrote(Blocks, err)
	if err == nil && full {
		w.Trim()
	}
	w.store.report("keep the disk from filling", w.store.keepDiskFree())
	w.store.look()
	return err
}

func (w *Streams) commit(blocks []*sdk.Block) error {
	s := w.store
	n := name{Blocks, w.end.Segment}
	if w.segment == nil {
		made, err := s.createSegment(n, blocksSchema)
		if err != nil {
			return err
		}
		w.segment = made
		w.opened = s.clock.Now()
		s.report("save its catalog", s.withRoom(func() error { return s.changeCatalog(func(*catalog) {}) }))
	}
	return s.withRoom(func() error {
		bytes, err := w.segment.appendBlocks(w.end.Sequence, blocks, &w.store.recent)
		if err == nil {
			w.end = w.end.Add(len(blocks))
			w.bytes = w.bytes + bytes
			s.committed(entry{name: n, Count: w.end.Sequence, span: noSlots})
		}
		return err
	})
}

func (w *Streams) turn() {
	w.store.seal(w.segment)
	w.segment = nil
	w.end = Position{Segment: w.end.Segment + 1}
	w.bytes = 0
}

// abandon ends a segment, if it is being written.
func (w *Streams) abandon(n name) {
	w.writing.Lock()
	defer w.writing.Unlock()
	if w.segment != nil && w.segment.name == n {
		w.turn()
	}
}

// Trim ends a segment that is full or old. It then removes those past the retention that
// every output has, and any that are over the streams' share: a rope can fill a disk in
// hours, and that would stop the readings too. A failure is only logged, and the next call tries again.
func (w *Streams) Trim() {
	s := w.store
	w.writing.Lock()
	if w.segment != nil && (w.bytes >= s.segmentBytes(Blocks) || s.clock.Now().Sub(w.opened).Abs() >= segmentAge) {
		w.turn()
	}
	w.writing.Unlock()
	s.report("save its catalog", s.changeCatalog(func(*catalog) {}))
	s.report("free the space of streams", s.trim(Blocks, w.loseBacklog))
	s.restoreBallast()
	s.look()
}

// loseBacklog records an event for each run and output that loses samples with a segment.
func (w *Streams) loseBacklog(c candidate) (lost bool, err error) {
	r := w.store.passiveReader()
	defer r.Close()
	var events []*sdk.Event
	var outputs []string
	lacked := map[int64]bool{} // by sequence number
	err = r.inSegment(c.name, func(s *segment, want entry) error {
		index, err := s.index(want)
		if err != nil {
			return err
		}
		for _, cursor := range c.lacking {
			from, end := cursor.within(c.entry)
			selects := w.store.selection(cursor.output)
			var runs []*sdk.Run
			stretches := map[*sdk.Run]Stretch{}
			samples := map[*sdk.Run]int64{}
			for _, p := range index {
				if p.run == "" || p.sequence < from || p.sequence >= end {
					continue
				}
				run, err := s.run(p.run)
				if err != nil {
					return err
				}
				if !selects(&sdk.Block{Run: run}) {
					continue
				}
				stretch, known := stretches[run]
				if !known {
					runs = append(runs, run)
					stretch.First = p.first
				}
				stretch.End = p.first + p.count
				stretches[run] = stretch
				samples[run] += p.count
				lacked[p.sequence] = true
			}
			for _, run := range runs {
				const reason = "removed at the disk limit before the output had taken them"
				events = append(events, lostEvent(run, cursor.output, stretches[run], samples[run], reason, w.store.clock.Now()))
			}
			if len(runs) > 0 {
				outputs = append(outputs, cursor.output)
			}
		}
		return nil
	})
	if err != nil {
		return false, err
	}
	// The reader has asked for a repair, which accounts for the damaged blocks. The next trim follows it.
	if err := r.Damage(); err != nil {
		return false, err
	}
	if len(events) == 0 {
		return false, nil
	}
	if err := w.Record(nil, events); err != nil {
		return false, err
	}
	w.store.addLoss(loss{
		Loss:  Loss{File: c.file(), Records: int64(len(lacked)), Reason: backlogReason(outputs)},
		Slots: noSlots,
	})
	return true, nil
}

// lostEvent tells of samples within a stretch that are lost: to one output, or with "" to all.
func lostEvent(run *sdk.Run, output string, s Stretch, samples int64, reason string, now time.Time) *sdk.Event {
	key := fmt.Sprint(s.First)
	fields := map[string]sdk.Value{
		"first_sample":           sdk.IntValue(s.First),
		"samples":                sdk.IntValue(samples),
		"reason":                 sdk.StringValue(reason),
		"start_" + run.Axis.Unit: sdk.FloatValue(run.Axis.Position(s.First)),
		"end_" + run.Axis.Unit:   sdk.FloatValue(run.Axis.Position(s.End - 1)),
	}
	if output != "" {
		key, fields["output"] = output+"/"+key, sdk.StringValue(output)
	}
	return NewEvent(run, EventLost, key, now, fields)
}
