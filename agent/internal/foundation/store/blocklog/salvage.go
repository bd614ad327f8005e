package blocklog

import (
	"database/sql"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/seglog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// salvageSegment copies the undamaged blocks of a damaged segment, and recomputes their peaks.
func salvageSegment(into *sql.DB, want catalog.Entry, rows seglog.Rows) (seglog.Salvaged, error) {
	s := salvage{want: want, runs: salvageRuns(rows), kept: map[int64]bool{}, result: seglog.Salvaged{Found: want}}
	if len(s.runs) == 0 {
		return s.result, seglog.ErrNothingLeft
	}
	if _, err := into.Exec(schema); err != nil {
		return s.result, err
	}

	err := sqlite.Transact(into, func(tx *sql.Tx) error {
		in, err := newInserter(tx, want.ID, nil)
		if err != nil {
			return err
		}
		for rowid, row := range rows {
			if err := s.copyBlock(in, rowid, row); err != nil {
				return err
			}
		}
		return s.fillGaps(in)
	})
	return s.result, err
}

// salvageRuns returns the undamaged descriptions of runs, by their keys.
func salvageRuns(rows seglog.Rows) map[string]*sdk.Run {
	runs := map[string]*sdk.Run{}
	for rowid, values := range rows {
		var row runRow
		if !sqlite.Assign(rowid, values, row.fields()...) {
			continue
		}
		if run, err := row.decode(); err == nil {
			runs[keyOf(run)] = run
		}
	}
	return runs
}

type salvage struct {
	want   catalog.Entry
	runs   map[string]*sdk.Run
	kept   map[int64]bool // by sequence number
	result seglog.Salvaged
}

// copyBlock does nothing unless the row is an undamaged block that has not been copied yet.
func (s *salvage) copyBlock(in *inserter, rowid int64, values []any) error {
	var row blockRow
	if !sqlite.Assign(rowid, values, row.fields()...) {
		return nil
	}
	if row.checksum != row.sum(s.want.ID) || s.kept[row.sequence] {
		return nil
	}
	if !s.want.Open && row.sequence >= s.want.Count {
		return nil
	}

	s.result.Found.Count = max(s.result.Found.Count, row.sequence+1)
	if row.run == fillerRun {
		s.kept[row.sequence] = true
		return in.addFiller(row.sequence)
	}
	block := s.decode(&row)
	if block == nil {
		return nil
	}
	s.kept[row.sequence] = true
	return in.add(row.sequence, block)
}

// decode returns nil for a block whose run is lost, or whose samples do not unpack.
func (s *salvage) decode(row *blockRow) *sdk.Block {
	run := s.runs[row.run]
	if run == nil {
		return nil
	}
	block, _ := row.decode(run, nil)
	return block
}

func (s *salvage) fillGaps(in *inserter) error {
	for sequence := range s.result.Found.Count {
		if s.kept[sequence] {
			continue
		}
		s.result.AddLost(sequence, sequence+1)
		if err := in.addFiller(sequence); err != nil {
			return err
		}
	}
	return nil
}
