package ledger

import (
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Uncertain returns the periods of the saved runs in which a point is Uncertain, in the order of their starts.
func (l *Ledger) Uncertain() ([]Period, error) {
	const query = "SELECT DISTINCT start, stop FROM checked_runs WHERE quality = ? OR instr(points, ?) ORDER BY start"
	// This is how the quality appears in the JSON of [Run.Points].
	inPoints := `:"` + sdk.Uncertain.String() + `"`

	type periodRow struct{ start, stop int64 }
	columns := func(r *periodRow) []any { return []any{&r.start, &r.stop} }
	rows, err := sqlite.Collect(l.file.db, columns, query, sdk.Uncertain, inPoints)
	if err != nil {
		return nil, err
	}
	periods := make([]Period, len(rows))
	for i, row := range rows {
		periods[i] = Period{From: fromNanos(row.start), To: fromNanos(row.stop)}
	}
	return periods, nil
}
