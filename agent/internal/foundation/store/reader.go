package store

import (
	"database/sql"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/blocklog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/eventlog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/outputdb"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/readinglog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/seglog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Reader reads a store, whether or not an agent is writing to it. It holds up no commit. It sees only what
// is synced, and never yields what is damaged. Neither it nor its parts are safe for concurrent use.
//
// When a reader from [Store.Reader] meets damage, it has the file repaired and continues. A reader from [OpenReader]
// skips damage, so its caller must check [Reader.Damage] before it treats a result as complete.
type Reader struct {
	Readings *readinglog.Reader
	Blocks   *blocklog.Reader
	Events   *eventlog.Reader
	Outputs  *outputdb.Reader

	files *seglog.Reader
}

func newReader(files *seglog.Reader, cache *blocklog.Cache) *Reader {
	return &Reader{
		Readings: readinglog.NewReader(files),
		Blocks:   blocklog.NewReader(files, cache),
		Events:   eventlog.NewReader(files),
		Outputs:  outputdb.NewReader(files),
		files:    files,
	}
}

// OpenReader opens a data folder for reading.
func OpenReader(dir string) (*Reader, error) {
	files, err := seglog.OpenReader(datadir.Dir(dir))
	if err != nil {
		return nil, err
	}
	return newReader(files, nil), nil
}

// Reader returns a new reader of this store.
func (s *Store) Reader() *Reader { return newReader(s.folder.NewReader(), s.Blocks.Cache()) }

// ReaderFor returns a reader that passes over the outages which do not concern a cursor's output.
func (s *Store) ReaderFor(cursor *Cursor) *Reader {
	r := s.Reader()
	r.Readings = readinglog.NewOutputReader(r.files, cursor.Output())
	return r
}

// LastRollIn returns the devices as they were last configured in a data folder that is not open.
func LastRollIn(dir string) ([]*sdk.Source, error) {
	reader, err := OpenReader(dir)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	return reader.Readings.LastRoll()
}

// Close releases the files that are open, and what the reader remembers of them.
func (r *Reader) Close() {
	r.files.Close()
	r.Readings.DropIndexes()
}

// Dir returns the data folder.
func (r *Reader) Dir() string { return string(r.files.Dir) }

// Next returns a few records at or after from, and the position of the first.
// With no records, that position is the end of the series.
func (r *Reader) Next(series Series, from Position) (Position, []sdk.Record, error) {
	switch series {
	case Events:
		return r.Events.Next(from)
	case Blocks:
		return r.Blocks.Next(from)
	default:
		return r.Readings.Next(from)
	}
}

// Segments returns the ids of the segments of readings that the store has as of now.
func (r *Reader) Segments() []int64 {
	var ids []int64
	for _, e := range r.files.Entries(Readings) {
		ids = append(ids, e.ID)
	}
	return ids
}

// ReadFile calls use with one of the folder's databases. See [seglog.Reader.ReadFile].
func (r *Reader) ReadFile(schema *sqlite.Schema, use func(*sql.DB) error) error {
	return r.files.ReadFile(schema, use)
}

// Damage returns an error if the reader has skipped damage, in which case its results are incomplete.
func (r *Reader) Damage() error { return r.files.Damage.Err() }

// Suspects returns the files in which damage has been met, and which the agent has yet to check.
func (r *Reader) Suspects() []string { return r.files.Dir.Suspects() }

// Losses returns the latest losses, oldest first.
func (r *Reader) Losses() []Loss { return listLosses(r.files) }

// Losses returns the latest losses, oldest first.
func (s *Store) Losses() []Loss { return listLosses(s.folder.NewPassiveReader()) }

func listLosses(files *seglog.Reader) []Loss {
	losses := []Loss{}
	files.WithCatalog(func(c *catalog.Contents) {
		for _, entry := range c.Losses {
			losses = append(losses, entry.Loss)
		}
	})
	return losses
}
