package ledger

import (
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Period is half-open.
type Period struct{ From, To time.Time }

// Uncertain returns the periods of the saved runs in which a point is Uncertain,
// in the order of their starts.
func (l *Ledger) Uncertain() ([]Period, error) {
	rows, err := sqlite.Collect(l.db, func(r *[2]int64) []any { return []any{&r[0], &r[1]} },
		"SELECT DISTINCT start, stop FROM checked_runs WHERE quality = ? OR instr(points, ?) ORDER BY start", sdk.Uncertain, `:"`+sdk.Uncertain.String()+`"`)
	periods := make([]Period, len(rows))
	for i, r := range rows {
		periods[i] = Period{at(r[0]), at(r[1])}
	}
	return periods, err
}
