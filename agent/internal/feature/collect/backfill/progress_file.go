package backfill

import (
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/internal/wire"
)

// Schema is the file that holds a [Progress]. It has the attempts, so that a restart does
// not start them afresh, and the points of each log, so that `rollcall gaps` needs no
// plugin. What has been filled is in the ledger.
var Schema = &sqlite.Schema{
	File: "backfill.db",
	Tables: []sqlite.Table{
		{Name: "logs", Columns: "site TEXT, input TEXT, device TEXT, points TEXT"},
		{Name: "attempts", Columns: "site TEXT, input TEXT, device TEXT, start INTEGER, stop INTEGER, time INTEGER"},
	},
	Consequence: "some gaps may be tried more often than max_attempts",
}

// refusedTime is written as the time of a refused attempt, to mark its row. Only `rollcall gaps` reads those rows. A
// start or a reload deletes them, since it may have corrected the log's settings.
const refusedTime = 0

// Load reads the logs and attempts of a data folder, if it has any.
func (p *Progress) Load(reader *store.Reader) error {
	p.reset()
	err := reader.ReadFile(Schema, p.load)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (p *Progress) reset() {
	p.loggedPoints = map[ledger.Key][]string{}
	p.tried = map[ledger.Key][]triedPeriod{}
}

// load keeps whatever it can read, also when it returns an error.
func (p *Progress) load(db *sql.DB) error {
	p.reset()
	logsErr := p.loadLoggedPoints(db)
	attemptsErr := p.loadAttempts(db)
	if err := errors.Join(logsErr, attemptsErr); err != nil {
		return fmt.Errorf("reading %s: %w", Schema.File, err)
	}
	return nil
}

func (p *Progress) loadLoggedPoints(db *sql.DB) error {
	type row struct {
		ledger.Key
		points string
	}
	columns := func(r *row) []any { return []any{&r.Site, &r.Input, &r.Device, &r.points} }

	rows, err := sqlite.Collect(db, columns, "SELECT * FROM checked_logs")
	for _, r := range rows {
		p.loggedPoints[r.Key] = strings.Split(r.points, "\n")
	}
	return err
}

func (p *Progress) loadAttempts(db *sql.DB) error {
	type row struct {
		ledger.Key
		from, to, at int64
	}
	columns := func(r *row) []any { return []any{&r.Site, &r.Input, &r.Device, &r.from, &r.to, &r.at} }

	rows, err := sqlite.Collect(db, columns, "SELECT * FROM checked_attempts")
	for _, r := range rows {
		a := attempt{from: wire.Time(r.from), to: wire.Time(r.to), at: wire.Time(r.at), refused: r.at == refusedTime}
		p.tried[r.Key] = addAttempt(p.tried[r.Key], a)
	}
	return err
}

// saveAttempt enters an attempt, and forgets those that have left the window.
func (p *Progress) saveAttempt(file *store.File, key ledger.Key, a attempt) error {
	expiry := a.at.Add(-p.Window)
	kept := slices.DeleteFunc(p.tried[key], func(old triedPeriod) bool { return old.to.Before(expiry) })
	p.tried[key] = addAttempt(kept, a)

	at := a.at.UnixNano()
	if a.refused {
		at = refusedTime
	}
	return file.Transact(func(tx *sql.Tx) error {
		if _, err := tx.Exec("DELETE FROM attempts WHERE stop < ?", expiry.UnixNano()); err != nil {
			return err
		}
		_, err := tx.Exec("INSERT INTO attempts VALUES (?, ?, ?, ?, ?, ?)",
			key.Site, key.Input, key.Device, a.from.UnixNano(), a.to.UnixNano(), at)
		return err
	})
}

// saveLoggedPoints replaces the list of devices that keep a log.
func saveLoggedPoints(file *store.File, devices []Device) error {
	return file.Transact(func(tx *sql.Tx) error {
		if _, err := tx.Exec("DELETE FROM logs"); err != nil {
			return err
		}
		for _, device := range devices {
			source := device.Source
			var names []string
			for _, point := range device.Logged {
				names = append(names, source.Points[point].Name)
			}
			_, err := tx.Exec("INSERT INTO logs VALUES (?, ?, ?, ?)",
				source.Site, source.Input, source.Device, strings.Join(names, "\n"))
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func deleteRefusedAttempts(file *store.File) error {
	return file.Transact(func(tx *sql.Tx) error {
		_, err := tx.Exec("DELETE FROM attempts WHERE time = ?", refusedTime)
		return err
	})
}
