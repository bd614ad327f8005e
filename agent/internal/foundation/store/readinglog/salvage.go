package readinglog

import (
	"database/sql"
	"maps"
	"math"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/seglog"
)

// salvageSegment copies the roll and the undamaged batches of a damaged segment.
func salvageSegment(into *sql.DB, want catalog.Entry, rows seglog.Rows) (seglog.Salvaged, error) {
	s := salvage{want: want, starts: map[int64]int64{}, result: seglog.Salvaged{Found: want}}
	roll, ok := salvageRoll(want.ID, rows)
	if !ok {
		return s.result, seglog.ErrNothingLeft
	}
	s.devices = int64(len(roll))
	row, err := newRollRow(want.ID, 0, roll)
	if err != nil {
		return s.result, err
	}
	if _, err := into.Exec(schema+insertRoll, row.fields()...); err != nil {
		return s.result, err
	}

	err = sqlite.Transact(into, func(tx *sql.Tx) error {
		insert, err := tx.Prepare(insertBatch)
		if err != nil {
			return err
		}
		if err := s.copyBatches(insert, rows); err != nil {
			return err
		}
		if err := s.copyChunks(tx, insert, roll, rows); err != nil {
			return err
		}
		return s.fillGaps(tx, insert)
	})
	return s.result, err
}

// salvageRoll returns the roll up to its first damaged part. It reports false if the very first part is lost.
func salvageRoll(segment int64, rows seglog.Rows) ([]ledger.Enrollment, bool) {
	parts := map[int64][]ledger.Enrollment{} // by the index of their first device
	for rowid, values := range rows {
		var row rollRow
		if !sqlite.Assign(rowid, values, row.fields()...) {
			continue
		}
		// A commit that was made again can have replaced a part with a longer one.
		devices, err := row.decode(segment)
		if err == nil && len(devices) >= len(parts[row.first]) {
			parts[row.first] = devices
		}
	}
	if _, ok := parts[0]; !ok {
		return nil, false
	}

	var roll []ledger.Enrollment
	for {
		next := parts[int64(len(roll))]
		if len(next) == 0 {
			return roll, true
		}
		roll = append(roll, next...)
	}
}

type salvage struct {
	want    catalog.Entry
	devices int64           // in the salvaged roll
	starts  map[int64]int64 // of the batches that were copied, by their ends
	result  seglog.Salvaged
}

func (s *salvage) copyBatches(insert *sql.Stmt, rows seglog.Rows) error {
	for rowid, values := range rows {
		var b batch
		if !sqlite.Assign(rowid, values, b.fields()...) {
			continue
		}
		if !b.intact(s.want.ID) || !s.want.Open && b.end > s.want.Count {
			continue
		}
		s.result.Found.Include(b.entry())
		if b.lastSource >= s.devices { // Its part of the roll is lost, so it cannot be read.
			continue
		}
		if b.kind == kindStub { // Its chunks may be lost.
			continue
		}
		s.starts[b.end] = b.start()
		if _, err := insert.Exec(b.fields()...); err != nil {
			return err
		}
	}
	return nil
}

// copyChunks copies what is whole of a compacted segment's readings.
func (s *salvage) copyChunks(tx *sql.Tx, insert *sql.Stmt, roll []ledger.Enrollment, rows seglog.Rows) error {
	chunks := chunkSalvage{tx: tx, segment: s.want.ID}
	for _, e := range roll {
		chunks.sources = append(chunks.sources, e.Source)
	}
	stubs, err := chunks.run(rows)
	if err != nil {
		return err
	}
	for _, stub := range stubs {
		s.result.Found.Include(stub.entry())
		s.starts[stub.end] = stub.start()
		if _, err := insert.Exec(stub.fields()...); err != nil {
			return err
		}
	}
	return nil
}

// fillGaps puts a filler wherever records are missing, and removes the batches that overlap others.
func (s *salvage) fillGaps(tx *sql.Tx, insert *sql.Stmt) error {
	var next int64
	for _, end := range slices.Sorted(maps.Keys(s.starts)) {
		start := s.starts[end]
		if start < next { // It is from a commit that failed, and was made again in other batches.
			if _, err := tx.Exec("DELETE FROM batches WHERE seq_end = ?", end); err != nil {
				return err
			}
			continue
		}
		if err := s.fill(insert, next, start); err != nil {
			return err
		}
		next = end
	}
	return s.fill(insert, next, s.result.Found.Count)
}

// fill puts a filler in the place of the records [from, end), if there are any.
func (s *salvage) fill(insert *sql.Stmt, from, end int64) error {
	if from >= end {
		return nil
	}
	s.result.AddLost(from, end)
	filler := newBatch(kindFiller)
	filler.count = end - from
	filler.data = []byte{0}
	filler.setPosition(s.want.ID, from)
	_, err := insert.Exec(filler.fields()...)
	return err
}

// describeLoss adds to a loss what is needed to work out later which outputs must be sent outages for it.
func describeLoss(
	folder *seglog.Folder, loss *catalog.LossEntry, want catalog.Entry, salvaged seglog.Salvaged, backlogs []seglog.Backlog,
) {
	loss.Taken = takenOf(backlogs, want, salvaged)
	loss.End = salvaged.LostEnd
	loss.Due = want.Due
	loss.Milestones = salvaged.Found.Milestones // There are none if mark.json was behind the segment.
	folder.Catalog.With(func(c *catalog.Contents) { c.LostRevisions.Add(salvaged.Found.Span, salvaged.Found.Revision) })
}

// takenOf works out what each output has of a damaged segment, from what that should have held and what was found in it.
func takenOf(backlogs []seglog.Backlog, want catalog.Entry, salvaged seglog.Salvaged) catalog.TakenBefore {
	// After a power cut mark.json can be behind the segment, and its milestones then do not cover the last records.
	highWaterIsCurrent := salvaged.Found.Count <= want.Count
	lostEnd := catalog.Position{Segment: want.ID, Sequence: salvaged.LostEnd}

	taken := catalog.TakenBefore{}
	for _, backlog := range backlogs {
		if backlog.Series != catalog.Readings {
			continue
		}
		before := salvaged.Found.First
		milestone, hasMilestone := want.Milestones.FirstSlotFrom(backlog.From.Sequence)
		switch {
		case !backlog.From.Before(lostEnd):
			before = math.MaxInt64
		case backlog.From.Segment == want.ID && hasMilestone && highWaterIsCurrent:
			before = milestone
		}
		// The lost end of the segment may have had commits that mark.json does not list. Their slots begin at Due or
		// later.
		if want.Open && want.Due != 0 && highWaterIsCurrent {
			before = min(before, want.Due)
		}
		taken[backlog.Output] = before
	}
	return taken
}
