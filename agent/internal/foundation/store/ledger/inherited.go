package ledger

import (
	"database/sql"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
)

// inheritedTable has the periods of [Ledger.Inherited]. Only the ledger of a fleet's member ever gets it.
var inheritedTable = sqlite.Table{
	Name:     "inherited",
	Key:      "device, start",
	Columns:  "device INTEGER, start INTEGER, stop INTEGER",
	Optional: true,
}

// Inherited returns the periods in which a fleet had a device before this agent took it over. Some store must have a
// record for each of their slots, so they show what is missing when a store is lost.
func (l *Ledger) Inherited(key Key) []Period {
	d := l.devices.byKey[key]
	if d == nil {
		return nil
	}
	return slices.Clone(d.inherited)
}

// inherit adds a period. Each take extends the period of the take before, so their number does not grow with takes.
func (d *device) inherit(p Period) {
	if p.From.IsZero() || !p.From.Before(p.To) {
		return
	}
	i := slices.IndexFunc(d.inherited, func(known Period) bool { return known.From.Equal(p.From) })
	switch {
	case i < 0:
		d.inherited = append(d.inherited, p)
	case p.To.After(d.inherited[i].To):
		d.inherited[i].To = p.To
	default:
		return
	}
	d.inheritedChanged = true
}

func loadInherited(tx *sql.Tx, devices map[int64]*device) error {
	exists, err := inheritedTable.Exists(tx)
	if err != nil || !exists {
		return err
	}
	type periodRow struct{ device, start, stop int64 }
	columns := func(r *periodRow) []any { return []any{&r.device, &r.start, &r.stop} }
	rows, err := sqlite.Collect(tx, columns, "SELECT * FROM checked_inherited")
	for _, row := range rows {
		if d := devices[row.device]; d != nil {
			d.inherited = append(d.inherited, Period{From: fromNanos(row.start), To: fromNanos(row.stop)})
		}
	}
	return err
}

func (w *writer) writeInherited(d *device) {
	if !w.hasInheritedTable {
		w.ensure(inheritedTable)
		w.hasInheritedTable = true
	}
	for _, p := range d.inherited {
		w.exec("INSERT OR REPLACE INTO inherited VALUES (?, ?, ?)", d.id, p.From.UnixNano(), p.To.UnixNano())
	}
}
