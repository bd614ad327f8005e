package store

import (
	"cmp"
	"database/sql"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

var errNothingLeft = errors.New("nothing is left")

// rows yields the rows that can be found in a damaged segment, some of them twice.
type rows func(yield func(rowid int64, row []any))

// lostRecords is what a segment has newly lost.
type lostRecords struct {
	count int64
	end   int64 // the sequence number after the last of them
}

func (l *lostRecords) add(from, end int64) {
	l.count += end - from
	l.end = end
}

// salvage replaces a segment with its whole rows, at the same positions. A filler
// stands for what is lost, so that a reader can tell it from new damage.
func (s *Store) salvage(want entry, log []byte, cause error) error {
	path := s.folder.segment(want.name)
	pageSize := sqlite.PageSize
	fill := salvageBatches
	if want.Series == Blocks {
		pageSize = blocksPageSize
		fill = salvageBlocks
	}
	all := func(yield func(int64, []any)) {
		// A page can be whole in the file and damaged in the log, or the other way round.
		sqlite.Carve(path, pageSize, nil, yield)
		if len(log) > 0 {
			sqlite.Carve(path, pageSize, log, yield)
		}
	}
	// The cursors are read before the repair, after which an output passes over what is lost.
	cursors, err := s.positions()
	if err != nil {
		return err
	}
	found := want
	var lost lostRecords
	// The loss is on disk before the evidence goes.
	record := func() error {
		l := loss{
			Loss:    Loss{File: want.file(), Records: lost.count, Reason: describe(cause), Kept: s.setAside(want.file())},
			Segment: &want.name,
			Slots:   found.span,
		}
		if l.tookReadings() {
			l.Taken = takenOf(cursors, want, found, lost)
			l.End = lost.end
			l.Due = want.Due
			l.Milestones = found.Milestones // none, if the mark was behind
		}
		s.inCatalog(func(c *catalog) {
			if f := &c.Forgotten; lost.count > 0 && want.Series == Readings {
				f.span = f.join(found.span)
				f.Revision = max(f.Revision, found.Revision)
			}
		})
		return s.lose(l)
	}
	err = sqlite.Replace(path, func(db *sql.DB) (err error) {
		found, lost, err = fill(db, want, all)
		return err
	}, record)
	if errors.Is(err, errNothingLeft) {
		found = want
		lost = lostRecords{count: want.Count, end: want.Count}
		err = record()
		if err == nil {
			err = sqlite.Remove(path)
			s.inCatalog(func(c *catalog) { c.remove(want.name) })
		}
	}
	if err != nil {
		return err
	}
	s.closeEntry(found)
	s.repairs.Add(1)
	s.report("save its catalog", s.changeCatalog(func(*catalog) {}))
	return nil
}

// salvageBatches returns what the segment holds, and which of those records are newly lost.
func salvageBatches(db *sql.DB, want entry, all rows) (found entry, lost lostRecords, err error) {
	parts := map[int64][]ledger.Enrollment{}
	all(func(rowid int64, row []any) {
		if p := (rollPart{}); sqlite.Assign(rowid, row, p.fields()...) {
			if members, err := p.decode(want.ID); err == nil && len(members) >= len(parts[p.first]) {
				parts[p.first] = members
			}
		}
	})
	if parts[0] == nil {
		return want, lost, errNothingLeft
	}
	var members []ledger.Enrollment
	for len(parts[int64(len(members))]) > 0 {
		members = append(members, parts[int64(len(members))]...)
	}
	roll, err := encodeRoll(members)
	if err == nil {
		_, err = db.Exec(segmentSchema+insertRoll, 0, checksum(roll, want.ID, 0), roll)
	}
	if err != nil {
		return want, lost, err
	}
	found = want
	err = sqlite.Transact(db, func(tx *sql.Tx) error {
		insert, err := tx.Prepare(insertBatch)
		starts := map[int64]int64{} // by the end
		all(func(rowid int64, row []any) {
			var b batch
			if err != nil || !sqlite.Assign(rowid, row, b.fields()...) || !b.intact(want.ID) || !want.Open && b.end > want.Count {
				return
			}
			found.include(b.entry())
			if b.lastSource < int64(len(members)) {
				starts[b.end] = b.end - b.count
				_, err = insert.Exec(b.fields()...)
			}
		})
		starts[found.Count+1] = found.Count
		var next int64
		for _, end := range slices.Sorted(maps.Keys(starts)) {
			switch start := starts[end]; {
			case err != nil:
			case start < next: // of a commit that failed, and was made again in other batches
				_, err = tx.Exec("DELETE FROM batches WHERE seq_end = ?", end)
				continue
			case start > next:
				filler := newBatch(kindLost)
				filler.count = start - next
				filler.data = []byte{0}
				lost.add(next, start)
				filler.place(want.ID, next)
				_, err = insert.Exec(filler.fields()...)
			}
			next = end
		}
		return err
	})
	return found, lost, err
}

// salvageBlocks makes the peaks anew from the blocks.
func salvageBlocks(db *sql.DB, want entry, all rows) (found entry, lost lostRecords, err error) {
	runs := map[string]*sdk.Run{}
	all(func(rowid int64, row []any) {
		var d runRow
		var description runJSON
		if sqlite.Assign(rowid, row, d.fields()...) && d.checksum == checksum(d.description) && json.Unmarshal(d.description, &description) == nil {
			runs[runKey(description.Input, description.ID)] = description.run()
		}
	})
	if len(runs) == 0 {
		return want, lost, errNothingLeft
	}
	if _, err := db.Exec(blocksSchema); err != nil {
		return want, lost, err
	}
	found = want
	err = sqlite.Transact(db, func(tx *sql.Tx) error {
		w, err := newBlockWriter(tx, want.ID, nil)
		kept := map[int64]bool{}
		all(func(rowid int64, row []any) {
			var stored blockRow
			if err != nil || !sqlite.Assign(rowid, row, stored.fields()...) || stored.checksum != stored.sum(want.ID) || kept[stored.sequence] {
				return
			}
			if !want.Open && stored.sequence >= want.Count {
				return
			}
			found.Count = max(found.Count, stored.sequence+1)
			if stored.run == "" {
				kept[stored.sequence], err = true, w.fill(stored.sequence)
			} else if run := runs[stored.run]; run != nil {
				b, failure := stored.decode(run, nil)
				kept[stored.sequence] = failure == nil
				if failure == nil {
					err = w.add(stored.sequence, b)
				}
			}
		})
		for sequence := range found.Count {
			if !kept[sequence] {
				lost.add(sequence, sequence+1)
				err = cmp.Or(err, w.fill(sequence))
			}
		}
		return err
	})
	return found, lost, err
}
