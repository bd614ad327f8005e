package store

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const cursorsFile = "outputs.db"

// An output has a cursor in each series that it takes. A dead letter holds its
// record as a JSON line, so that it outlives its segment. The cursor of an output
// that has left the pipeline has an end, so that it holds only what it had missed.
var cursorSchema = &sqlite.Schema{
	File: cursorsFile,
	Tables: []sqlite.Table{
		{Name: "outputs", Key: "name", Columns: "name TEXT, delivered INTEGER, dropped INTEGER"},
		{Name: "cursors", Key: "output, series", Columns: "output TEXT, series INTEGER, segment INTEGER, sequence INTEGER, end_segment INTEGER, end_sequence INTEGER"},
		{Name: "dead_letters", Columns: "id INTEGER PRIMARY KEY, output TEXT, series INTEGER, segment INTEGER, sequence INTEGER, time INTEGER, reason TEXT, record TEXT"},
	},
	Extra:       "CREATE UNIQUE INDEX dead_letters_in_order ON dead_letters (output, series, segment, sequence);",
	Mend:        "INSERT OR IGNORE INTO outputs SELECT output, 0, 0 FROM cursors;",
	Consequence: "an output whose cursor is lost starts again from the oldest record, and dead letters may be lost",
}

// restoreCursors puts the cursors that the catalog lists, and that are lost, at
// the oldest record: writing twice is harmless.
func (s *Store) restoreCursors(db *sql.DB) error {
	var outputs map[string][]Series
	s.inCatalog(func(c *catalog) { outputs = c.Outputs })
	return sqlite.Transact(db, func(tx *sql.Tx) error {
		for output, series := range outputs {
			// Of an output that is known only by its folder, any series can be lost, unless the file is whole.
			if series == nil && s.repaired(cursorsFile) {
				series = []Series{Readings, Events, Blocks}
			}
			for _, one := range series {
				if _, err := tx.Exec("INSERT OR IGNORE INTO outputs VALUES (?1, 0, 0); INSERT OR IGNORE INTO cursors VALUES (?1, ?2, 0, 0, NULL, NULL)", output, one); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func (s *Store) repaired(file string) bool {
	return slices.ContainsFunc(s.unsettled(), func(l loss) bool { return l.File == file })
}

// changeOutputs runs a transaction that adds or removes cursors, and lists them in the catalog.
func (s *Store) changeOutputs(change func(*sql.Tx) error) error {
	if err := s.cursors.Transact(change); err != nil {
		return err
	}
	return s.cursors.Do(func(db *sql.DB) error {
		cursors, err := positions(db)
		outputs := map[string][]Series{}
		same := false
		for _, c := range cursors {
			outputs[c.output] = append(outputs[c.output], c.series)
		}
		s.inCatalog(func(c *catalog) { same = maps.EqualFunc(c.Outputs, outputs, slices.Equal) })
		if same || err != nil {
			return err
		}
		return s.changeCatalog(func(c *catalog) { c.Outputs = outputs })
	})
}

// Cursor is an output's durable place in the store. It belongs to one goroutine.
type Cursor struct {
	store  *Store
	output string
	Series []Series
	// At holds the position of the first record that the output does not have.
	At Positions
	// repairs is the store's count of them at the last save.
	repairs int64
	// backlogsLost is the store's count of them at the last call to Sending.
	backlogsLost int
	// What a full disk has kept from being saved.
	delivered, dropped int
	refused            []DeadLetter
}

// DeadLetter is a record that an output can never store.
type DeadLetter struct {
	Position Position
	Record   sdk.Record
	Reason   string
}

// Cursor returns the cursor with this name. In a series that is new to it, it
// starts at the present. It gives up its place in the series that are not named.
// An output whose cursor is not taken before Begin has left the pipeline.
func (s *Store) Cursor(output string, series ...Series) (*Cursor, error) {
	c := &Cursor{store: s, output: output, Series: slices.Compact(slices.Sorted(slices.Values(series)))}
	s.outputs = append(s.outputs, output)
	s.ahead.Delete(output)
	s.selections.Delete(output)
	ends, _ := s.Ends()
	err := s.changeOutputs(func(tx *sql.Tx) error {
		_, err := tx.Exec("INSERT OR IGNORE INTO outputs VALUES (?, 0, 0)", output)
		for one := Readings; one < seriesCount && err == nil; one++ {
			if !slices.Contains(series, one) {
				_, err = tx.Exec("DELETE FROM cursors WHERE output = ? AND series = ?", output, one)
				continue
			}
			err = tx.QueryRow("INSERT INTO cursors VALUES (?, ?, ?, ?, NULL, NULL)"+
				" ON CONFLICT DO UPDATE SET end_segment = NULL, end_sequence = NULL RETURNING segment, sequence",
				output, one, ends[one].Segment, ends[one].Sequence).Scan(&c.At[one].Segment, &c.At[one].Sequence)
		}
		return err
	})
	if err == nil {
		err = os.MkdirAll(c.StateDir(), 0o700)
	}
	if err != nil {
		return nil, fmt.Errorf("opening the cursor of output %q: %w", output, err)
	}
	s.noteCursor(output, c.At[Readings])
	return c, nil
}

// StateDir returns the output's own folder.
func (c *Cursor) StateDir() string { return c.store.folder.path("outputs", c.output) }

const markLayout = "%d.%d,%d.%d,%d.%d@%s"

// Mark names positions for an output to keep. It holds the store's id, so that
// it means nothing to a store that was made anew.
func (c *Cursor) Mark(p Positions) string {
	return fmt.Sprintf(markLayout, p[0].Segment, p[0].Sequence, p[1].Segment, p[1].Sequence, p[2].Segment, p[2].Sequence, c.store.id)
}

// Resume returns the cursor's positions, moved on to the mark's where it is this
// store's and further.
func (c *Cursor) Resume(mark string) Positions {
	var p Positions
	var id string
	_, err := fmt.Sscanf(mark, markLayout, &p[0].Segment, &p[0].Sequence, &p[1].Segment, &p[1].Sequence, &p[2].Segment, &p[2].Sequence, &id)
	at := c.At
	ends, _ := c.store.Ends()
	for _, one := range c.Series {
		if err == nil && id == c.store.id && p[one].Compare(at[one]) > 0 && p[one].Compare(ends[one]) <= 0 {
			at[one] = p[one]
		}
	}
	return at
}

// endAbsentCursors ends the cursors of outputs that have left the pipeline.
func (s *Store) endAbsentCursors() error {
	ends, _ := s.Ends()
	names, _ := json.Marshal(append([]string{}, s.outputs...)) // strings always marshal
	return s.cursors.Transact(func(tx *sql.Tx) (err error) {
		for series := Readings; series < seriesCount && err == nil; series++ {
			_, err = tx.Exec("UPDATE cursors SET end_segment = ?, end_sequence = ? WHERE series = ? AND end_segment IS NULL"+
				" AND output NOT IN (SELECT value FROM json_each(?))", ends[series].Segment, ends[series].Sequence, series, string(names))
		}
		return err
	})
}

// cursorRow is what an output lacks of a series: from at up to end.
type cursorRow struct {
	output  string
	series  Series
	at, end Position
}

// within returns the sequence numbers of a segment that the output lacks.
func (c cursorRow) within(e entry) (from, end int64) {
	if c.series != e.Series || c.at.Segment > e.ID || c.end.Segment < e.ID {
		return 0, 0
	}
	end = e.Count
	if c.end.Segment == e.ID {
		end = min(end, c.end.Sequence)
	}
	if c.at.Segment == e.ID {
		from = min(end, c.at.Sequence)
	}
	return from, end
}

func (c cursorRow) lacks(e entry) int64 {
	from, end := c.within(e)
	return end - from
}

func (s *Store) positions() (cursors []cursorRow, err error) {
	err = s.cursors.Do(func(db *sql.DB) (err error) {
		cursors, err = positions(db)
		return err
	})
	return s.movedOn(cursors), err
}

// positions makes sure that no cursor is hidden, since its backlog would be removed.
func positions(db *sql.DB) ([]cursorRow, error) {
	if err := sqlite.CheckPages(db, "cursors"); err != nil {
		return nil, err
	}
	return sqlite.Collect(db, func(c *cursorRow) []any {
		return []any{&c.output, &c.series, &c.at.Segment, &c.at.Sequence, &c.end.Segment, &c.end.Sequence}
	}, "SELECT output, series, segment, sequence, coalesce(end_segment, ?1), coalesce(end_sequence, ?1) FROM checked_cursors ORDER BY 1, 2", int64(math.MaxInt64))
}

// Progress is how far an output has come.
type Progress struct {
	Output    string
	Delivered int64
	// Backlog counts the records after the cursor, selected by the output or not.
	Backlog int64
	// DeadLetters counts those that are kept, and Dropped those that had to make room.
	DeadLetters, Dropped int64
	LastRefusal          string
	Removed              bool // from the pipeline
}

// Progress returns the progress of every output that has a cursor, by name.
func (r *Reader) Progress() (outputs []Progress, err error) {
	var cursors []cursorRow
	err = r.ReadFile(cursorSchema, func(db *sql.DB) (err error) {
		cursors, err = positions(db)
		if err != nil {
			return err
		}
		outputs, err = sqlite.Collect(db, func(p *Progress) []any {
			return []any{&p.Output, &p.Delivered, &p.Dropped, &p.DeadLetters, &p.LastRefusal, &p.Removed}
		}, `SELECT name, delivered, dropped, (SELECT count(*) FROM dead_letters WHERE output = name),
			coalesce((SELECT reason FROM checked_dead_letters WHERE id = (SELECT max(id) FROM dead_letters WHERE output = name)), ''),
			EXISTS (SELECT 1 FROM cursors WHERE output = name AND end_segment IS NOT NULL)
			FROM checked_outputs ORDER BY name`)
		return err
	})
	backlogs := map[string]int64{}
	segments := slices.Concat(r.entries(Readings), r.entries(Blocks))
	for _, c := range cursors {
		for _, e := range segments {
			backlogs[c.output] += c.lacks(e)
		}
		if c.series == Events && err == nil {
			err = r.ReadFile(eventsSchema, func(db *sql.DB) error {
				var n int64
				err := db.QueryRow("SELECT count(*) FROM events WHERE sequence >= ? AND sequence < ?", c.at.Sequence, c.end.Sequence).Scan(&n)
				backlogs[c.output] += n
				return err
			})
		}
	}
	for i := range outputs {
		outputs[i].Backlog = backlogs[outputs[i].Output]
	}
	return outputs, err
}
