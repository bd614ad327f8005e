package eventlog

import (
	"context"
	"database/sql"
	"slices"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/aging"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/seglog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const givenUpTask = "given_up"

// RoutineTypes are the types of the events that can be given up. They are those of alerts.
var RoutineTypes = []string{"alert", "grouped_alert"}

// GivenUp says which routine events a file no longer has.
type GivenUp struct {
	// All of them had a sequence number before End, and a time before Until, in Unix nanoseconds.
	End   int64 `json:"end"`
	Until int64 `json:"until"`
	// Count tells them from events that damage has taken.
	Count int64 `json:"count"`
	// Scanned is the time before which the events have been looked at.
	Scanned int64 `json:"scanned"`
}

// LoadGivenUp reads what a file says of the events that were given up.
func LoadGivenUp(db *sql.DB) (GivenUp, error) { return loadProgress[GivenUp](db, givenUpTask) }

// GivenUpUntil returns the time before which alerts that came and went may have been given up, or the zero time.
func (r *Reader) GivenUpUntil() (time.Time, error) {
	var givenUp GivenUp
	err := r.files.ReadFile(Schema, func(db *sql.DB) (err error) {
		givenUp, err = LoadGivenUp(db)
		return err
	})
	if err != nil || givenUp.End == 0 {
		return time.Time{}, err
	}
	return time.Unix(0, givenUp.Until).UTC(), nil
}

// History is the events as a part of history. At [aging.Days] it gives up the alerts that have resolved, unless they are
// about a run. It never gives up an event that an output has yet to take.
type History struct {
	// Do calls use with the file.
	Do       func(use func(*sql.DB) error) error
	Backlogs func() ([]seglog.Backlog, error)
}

// History returns the store's own events as a part of history.
func (w *Writer) History() History {
	return History{Do: w.file.Do, Backlogs: func() ([]seglog.Backlog, error) { return w.folder.Hooks.Backlogs() }}
}

// Size implements [aging.Part].
func (h History) Size() (bytes int64, migrating bool, err error) {
	err = h.Do(func(db *sql.DB) (err error) {
		bytes, err = sqlite.UsedBytes(db)
		return err
	})
	return bytes, false, err
}

// Oldest implements [aging.Part].
func (h History) Oldest(level aging.Level) (time.Time, error) {
	if level != aging.Days {
		return time.Time{}, nil
	}
	var oldest sql.NullInt64
	err := h.Do(func(db *sql.DB) error {
		givenUp, err := LoadGivenUp(db)
		if err != nil {
			return err
		}
		return db.QueryRow("SELECT min(time) FROM events WHERE time >= ?", givenUp.Scanned).Scan(&oldest)
	})
	if err != nil || !oldest.Valid {
		return time.Time{}, err
	}
	return time.Unix(0, oldest.Int64), nil
}

// Coarsen implements [aging.Part].
func (h History) Coarsen(_ context.Context, level aging.Level, before time.Time) (until time.Time, err error) {
	if level != aging.Days {
		return time.Time{}, nil
	}
	backlogs, err := h.Backlogs()
	if err != nil {
		return time.Time{}, err
	}
	err = h.Do(func(db *sql.DB) error {
		return sqlite.Transact(db, func(tx *sql.Tx) (err error) {
			until, err = giveUp(tx, backlogs, before)
			return err
		})
	})
	return until, err
}

// giveUp looks at the next events by time, and returns how far it has come, or the zero time if it cannot go on.
func giveUp(tx *sql.Tx, backlogs []seglog.Backlog, before time.Time) (time.Time, error) {
	givenUp, err := loadProgress[GivenUp](tx, givenUpTask)
	if err != nil {
		return time.Time{}, err
	}
	// The last event stays, since it tells where the sequence ends.
	const where = "time >= ? AND time < ? AND sequence < (SELECT max(sequence) FROM events) ORDER BY time LIMIT ?"
	rows, err := loadEventRows(tx, where, givenUp.Scanned, before.UnixNano(), eventsPerRead)
	if err != nil {
		return time.Time{}, err
	}

	start := givenUp.Scanned
	for _, row := range rows {
		pair, err := routinePair(tx, decodeEvent(row.data, row.time))
		if err != nil {
			return time.Time{}, err
		}
		if slices.ContainsFunc(pair, func(e eventRow) bool { return isUndelivered(backlogs, e.sequence) }) {
			break
		}
		if slices.ContainsFunc(pair, func(e eventRow) bool { return e.time >= before.UnixNano() }) {
			pair = nil // It fired by a clock that was ahead, and would make recent events look incomplete.
		}
		if err := givenUp.remove(tx, pair); err != nil {
			return time.Time{}, err
		}
		givenUp.Scanned = row.time + 1
	}
	if givenUp.Scanned == start {
		return time.Time{}, nil
	}
	return time.Unix(0, givenUp.Scanned), saveProgress(tx, givenUpTask, givenUp)
}

// routinePair returns both events of an alert if this is the one that resolves it, and if they can be given up.
func routinePair(tx *sql.Tx, event *sdk.Event) ([]eventRow, error) {
	episode, resolves := strings.CutSuffix(event.ID, resolvedSuffix)
	if !resolves || event.Run != "" || !slices.Contains(RoutineTypes, event.Type) {
		return nil, nil
	}
	return loadEventRows(tx, "sequence IN (SELECT sequence FROM events WHERE id IN (?, ?))", episode+firingSuffix, event.ID)
}

func isUndelivered(backlogs []seglog.Backlog, sequence int64) bool {
	at := catalog.Position{Sequence: sequence}
	return slices.ContainsFunc(backlogs, func(b seglog.Backlog) bool {
		return b.Series == catalog.Events && !at.Before(b.From) && at.Before(b.End)
	})
}

func (g *GivenUp) remove(tx *sql.Tx, rows []eventRow) error {
	for _, row := range rows {
		if _, err := tx.Exec("DELETE FROM events WHERE sequence = ?", row.sequence); err != nil {
			return err
		}
		g.Count++
		g.End = max(g.End, row.sequence+1)
		g.Until = max(g.Until, row.time+1)
	}
	return nil
}
