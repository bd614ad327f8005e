package eventlog

import (
	"context"
	"database/sql"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
)

// maxBytesCheckedAtStart is the size up to which a start reads the whole file. A larger one is read afterwards.
const maxBytesCheckedAtStart = 1 << 20

// writerSchema is Schema with the tables that grow with time left out of the check at each connection.
func writerSchema() *sqlite.Schema {
	schema := *Schema
	schema.Tables = slices.Clone(schema.Tables)
	for i, table := range schema.Tables {
		schema.Tables[i].Large = table.Name != progressTable.Name
	}
	return &schema
}

// checkOnConnect is called with each new connection, and so at a start and after a repair.
func (w *Writer) checkOnConnect(db *sql.DB) error {
	if datadir.FileSize(w.file.Path()) <= maxBytesCheckedAtStart {
		if err := Schema.Check(db); err != nil {
			return err
		}
		return w.recordMissing(db)
	}

	stored, err := End(db)
	if err != nil {
		return err
	}
	ends, _ := w.folder.Catalog.Ends()
	isOwn := func(loss catalog.LossEntry) bool { return loss.File == Schema.File }
	repaired := slices.ContainsFunc(w.folder.Losses.Unreported(), isOwn)
	if w.resumed.Load() || repaired || stored < ends[catalog.Events].Sequence {
		return w.recordMissing(db)
	}
	w.unchecked.Store(true)
	return w.relistCorrections(db)
}

// FinishCheck reads the whole file if the start has not, and has any damage repaired. It holds up no commit.
func (w *Writer) FinishCheck(ctx context.Context) error {
	if !w.unchecked.Load() {
		return nil
	}
	db, err := sqlite.OpenForReading(w.file.Path())
	if err == nil {
		defer db.Close()
		// Closing the database ends the check at its next query.
		stop := context.AfterFunc(ctx, func() { db.Close() })
		defer stop()
		err = w.checkAll(db)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil && !sqlite.IsDamage(err) {
		return err
	}
	if err != nil {
		w.folder.Dir.Suspect(Schema.File)
	}
	w.unchecked.Store(false)
	return nil
}

func (w *Writer) checkAll(db *sql.DB) error {
	ends, _ := w.folder.Catalog.Ends()
	var knownLost int64
	w.folder.Catalog.With(func(c *catalog.Contents) { knownLost = c.LostEvents })
	if err := Schema.Check(db); err != nil {
		return err
	}
	return CheckMissing(db, ends[catalog.Events].Sequence, knownLost)
}
