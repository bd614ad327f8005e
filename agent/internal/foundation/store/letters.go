package store

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	// lettersBytes bounds each output's dead letters, as does a 64th of the disk limit.
	lettersBytes = 8 << 20
	// A record longer than this is kept only in its segment.
	letterBytes = 16 << 10
)

// bury adds dead letters, and drops the oldest if there are too many.
func (c *Cursor) bury(tx *sql.Tx, letters []DeadLetter) error {
	if len(letters) == 0 {
		return nil
	}
	insert, err := tx.Prepare("INSERT OR REPLACE INTO dead_letters VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)")
	if err != nil {
		return err
	}
	for _, d := range slices.SortedFunc(slices.Values(letters), func(a, b DeadLetter) int { return a.Position.Compare(b.Position) }) {
		record := d.Record.AppendJSON(nil)
		if len(record) > letterBytes {
			record = fmt.Appendf(nil, `{"kind":%q}`, d.Record.Kind())
		}
		if _, err := insert.Exec(c.output, SeriesOf(d.Record.Kind()), d.Position.Segment, d.Position.Sequence,
			c.store.clock.Now().UnixNano(), fmt.Sprintf("%.1000s", d.Reason), string(record)); err != nil {
			return err
		}
	}
	_, err = tx.Exec(`DELETE FROM dead_letters WHERE id IN (SELECT id FROM (
			SELECT id, sum(octet_length(record) + octet_length(reason) + 100) OVER (ORDER BY id DESC) AS bytes FROM dead_letters WHERE output = ?1) WHERE bytes > ?2);
		UPDATE outputs SET dropped = dropped + changes() WHERE name = ?1`, c.output, min(lettersBytes, c.store.limits.Load().MaxDisk/64))
	return err
}

// Refusal is a dead letter as it is kept.
type Refusal struct {
	Output string          `json:"output"`
	Time   time.Time       `json:"refused_at"`
	Reason string          `json:"reason"`
	Record json.RawMessage `json:"record"`
}

// Refusals returns the dead letters of one output, or with "" of all, oldest first.
func (r *Reader) Refusals(output string) ([]Refusal, error) {
	type row struct {
		Refusal
		time   int64
		record string
	}
	var rows []row
	err := r.ReadFile(cursorSchema, func(db *sql.DB) (err error) {
		rows, err = sqlite.Collect(db, func(d *row) []any { return []any{&d.Output, &d.time, &d.Reason, &d.record} },
			"SELECT output, time, reason, record FROM checked_dead_letters WHERE ?1 IN ('', output) ORDER BY id", output)
		return err
	})
	refusals := make([]Refusal, len(rows))
	for i, d := range rows {
		refusals[i] = Refusal{d.Output, wire.Time(d.time), d.Reason, json.RawMessage(d.record)}
	}
	return refusals, err
}

// DeadLetters yields the output's dead letters that are still in the store, and
// returns how many are not.
func (c *Cursor) DeadLetters(r *Reader, yield func(DeadLetter) error) (gone int, err error) {
	type row struct {
		series Series
		at     Position
	}
	var rows []row
	err = c.store.cursors.Do(func(db *sql.DB) (err error) {
		rows, err = sqlite.Collect(db, func(d *row) []any { return []any{&d.series, &d.at.Segment, &d.at.Sequence} },
			"SELECT series, segment, sequence FROM checked_dead_letters WHERE output = ? ORDER BY 1, 2, 3", c.output)
		return err
	})
	var read row // where records begins
	var records []sdk.Record
	for i := 0; i < len(rows) && err == nil; i++ {
		d := rows[i]
		if d.series != read.series || d.at.Segment != read.at.Segment || d.at.Compare(read.at.Add(len(records))) >= 0 {
			read.series = d.series
			read.at, records, err = r.Next(d.series, d.at)
		}
		if offset := d.at.Sequence - read.at.Sequence; d.at.Segment == read.at.Segment && offset >= 0 && offset < int64(len(records)) {
			err = yield(DeadLetter{Position: d.at, Record: records[offset]})
		} else {
			gone++
		}
	}
	return gone, err
}

// Revive removes dead letters that the output has now stored.
func (c *Cursor) Revive(letters []DeadLetter) error {
	return c.store.cursors.Transact(func(tx *sql.Tx) error {
		for _, d := range letters {
			if _, err := tx.Exec("DELETE FROM dead_letters WHERE output = ? AND series = ? AND segment = ? AND sequence = ?",
				c.output, SeriesOf(d.Record.Kind()), d.Position.Segment, d.Position.Sequence); err != nil {
				return err
			}
		}
		_, err := tx.Exec("UPDATE outputs SET delivered = delivered + ? WHERE name = ?", len(letters), c.output)
		return err
	})
}
