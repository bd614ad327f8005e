package ledger

import (
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// AddRow is [Ledger.Add] for a reading in a frame.
func (l *Ledger) AddRow(row *frame.Row) error {
	reading := sdk.Reading{
		Source: row.Source, Slot: fromNanos(row.Slot), Revision: row.Revision, Flags: row.Flags, Problems: row.Problems,
	}
	return l.Add(&reading)
}

// RowTaken is [Ledger.Taken] for the slot of a reading in a frame.
func (l *Ledger) RowTaken(row *frame.Row) (bool, error) {
	return l.Taken(row.Source, time.Unix(0, row.Slot))
}
