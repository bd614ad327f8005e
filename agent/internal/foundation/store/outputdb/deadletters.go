package outputdb

import (
	"database/sql"
	"fmt"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	// An output keeps maxDeadLettersBytes of dead letters, or max_disk divided by deadLettersDivisor if that is less.
	maxDeadLettersBytes = 8 << 20
	deadLettersDivisor  = 64
	// A record that is longer than maxRecordBytes is kept only in its segment.
	maxRecordBytes = 16 << 10
	maxReasonRunes = 1000
	// letterOverhead is about what a row takes besides its texts.
	letterOverhead = 100
)

// dropOldestLetters keeps the dead letters of output ?1 within ?2 bytes. It counts 100 bytes for the other columns of a
// row.
const dropOldestLetters = `DELETE FROM dead_letters WHERE id IN (SELECT id FROM (
		SELECT id, sum(octet_length(record) + octet_length(reason) + 100) OVER (ORDER BY id DESC) AS bytes
		FROM dead_letters WHERE output = ?1) WHERE bytes > ?2);
	UPDATE outputs SET dropped = dropped + changes() WHERE name = ?1`

// DeadLetter is a record that an output can never store.
type DeadLetter struct {
	Position catalog.Position
	Record   sdk.Record
	Reason   string
}

// letterRow is a dead letter as it is stored. Its size is bounded, however large its record is.
type letterRow struct {
	at             seriesPosition
	reason, record string
}

func (l letterRow) bytes() int { return len(l.reason) + len(l.record) + letterOverhead }

// letterRowsOf returns the rows of dead letters, in the order of their positions.
func letterRowsOf(letters []DeadLetter) []letterRow {
	var rows []letterRow
	var record []byte
	for _, letter := range letters {
		record = letter.Record.AppendJSON(record[:0])
		if len(record) > maxRecordBytes {
			record = fmt.Appendf(record[:0], `{"kind":%q}`, letter.Record.Kind())
		}
		rows = append(rows, letterRow{
			at:     seriesPosition{series: catalog.SeriesOf(letter.Record.Kind()), Position: letter.Position},
			reason: fmt.Sprintf("%.*s", maxReasonRunes, letter.Reason),
			record: string(record),
		})
	}
	slices.SortFunc(rows, func(a, b letterRow) int { return a.at.Compare(b.at.Position) })
	return rows
}

// addDeadLetters drops the oldest if there are then too many.
func (c *Cursor) addDeadLetters(tx *sql.Tx, letters []letterRow) error {
	if len(letters) == 0 {
		return nil
	}
	insert, err := tx.Prepare("INSERT OR REPLACE INTO dead_letters VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)")
	if err != nil {
		return err
	}

	now := c.db.folder.Clock.Now().UnixNano()
	for _, l := range letters {
		_, err := insert.Exec(c.output, l.at.series, l.at.Segment, l.at.Sequence, now, l.reason, l.record)
		if err != nil {
			return err
		}
	}

	limit := min(maxDeadLettersBytes, c.db.folder.Quota.Limits().MaxDisk/deadLettersDivisor)
	_, err = tx.Exec(dropOldestLetters, c.output, limit)
	return err
}

// RecordReader reads the records that dead letters point to. The store's reader is one.
type RecordReader interface {
	// Next returns a few records at or after from, and the position of the first.
	Next(series catalog.Series, from catalog.Position) (catalog.Position, []sdk.Record, error)
}

// seriesPosition is a position in a series.
type seriesPosition struct {
	series catalog.Series
	catalog.Position
}

func (p *seriesPosition) fields() []any { return []any{&p.series, &p.Segment, &p.Sequence} }

// recordWindow is consecutive records that were read together.
type recordWindow struct {
	first   seriesPosition
	records []sdk.Record
}

// endsBefore reports whether the window must move on to reach a position.
func (w recordWindow) endsBefore(p seriesPosition) bool {
	return p.series != w.first.series || p.Segment != w.first.Segment || !p.Before(w.first.Add(len(w.records)))
}

// at returns the record at a position, or nil if that is not in the window.
func (w recordWindow) at(p seriesPosition) sdk.Record {
	if w.endsBefore(p) || p.Before(w.first.Position) {
		return nil
	}
	return w.records[p.Sequence-w.first.Sequence]
}

// DeadLetters yields the output's dead letters that are still in the store, and returns how many are not.
func (c *Cursor) DeadLetters(reader RecordReader, yield func(DeadLetter) error) (gone int, err error) {
	var positions []seriesPosition
	err = c.db.file.Do(func(db *sql.DB) (err error) {
		const query = "SELECT series, segment, sequence FROM checked_dead_letters WHERE output = ? ORDER BY 1, 2, 3"
		positions, err = sqlite.Collect(db, (*seriesPosition).fields, query, c.output)
		return err
	})
	if err != nil {
		return 0, err
	}

	var window recordWindow
	for _, p := range positions {
		if window.endsBefore(p) {
			first, records, err := reader.Next(p.series, p.Position)
			if err != nil {
				return gone, err
			}
			window = recordWindow{first: seriesPosition{series: p.series, Position: first}, records: records}
		}
		record := window.at(p)
		if record == nil {
			gone++
			continue
		}
		if err := yield(DeadLetter{Position: p.Position, Record: record}); err != nil {
			return gone, err
		}
	}
	return gone, nil
}

// DeleteDeadLetters removes dead letters that the output has now stored, and counts them as delivered.
func (c *Cursor) DeleteDeadLetters(letters []DeadLetter) error {
	const remove = "DELETE FROM dead_letters WHERE output = ? AND series = ? AND segment = ? AND sequence = ?"
	return c.db.file.Transact(func(tx *sql.Tx) error {
		for _, letter := range letters {
			series := catalog.SeriesOf(letter.Record.Kind())
			if _, err := tx.Exec(remove, c.output, series, letter.Position.Segment, letter.Position.Sequence); err != nil {
				return err
			}
		}
		_, err := tx.Exec("UPDATE outputs SET delivered = delivered + ? WHERE name = ?", len(letters), c.output)
		return err
	})
}
