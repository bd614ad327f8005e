// Package postgres is the output that writes to PostgreSQL, with or without TimescaleDB.
package postgres

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Serve runs the program as the output "postgres".
func Serve() {
	sdk.ServeOutput[output]("postgres", sdk.Summary("Writes to PostgreSQL or TimescaleDB"),
		sdk.Kinds(sdk.KindReading, sdk.KindOutage, sdk.KindEvent))
}

const (
	// flushRows bounds a transaction, so that one timeout fits a batch of any length.
	flushRows = 5000
	farewell  = time.Second
)

// durable keeps a server that is set to acknowledge early from losing what the
// agent then forgets. Any other level waits for the disk, and is left alone.
const durable = `SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'`

// unlimitedDecompression lets TimescaleDB revise rows in a compressed chunk. It decompresses
// about a thousand rows for each, and by default gives up at 100,000, at every retry.
// Without the extension the setting does nothing.
const unlimitedDecompression = `SELECT set_config('timescaledb.max_tuples_decompressed_per_dml_transaction', '0', true)`

type output struct {
	config

	conn *pgx.Conn // nil after a failure
	// keepsLineage is false if the table of readings lacks the columns for it, and we may not add them.
	keepsLineage bool
	// rowLimit is flushRows, or less after a transaction that took too long.
	rowLimit int
}

// entry is the rows of one record, which are stored or refused together.
type entry struct {
	record int // its index in the batch
	rows   []row
}

func (o *output) Open(ctx context.Context, _ sdk.OutputEnv) error {
	o.rowLimit = flushRows
	return o.failure("opening", o.connect(ctx))
}

// connect also makes the tables, so one that was dropped is back after the write that missed it.
func (o *output) connect(ctx context.Context) error {
	if o.conn != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, o.Timeout)
	defer cancel()
	settings, err := o.parse()
	if err != nil {
		return err
	}
	o.conn, err = pgx.ConnectConfig(ctx, settings)
	if err != nil {
		return err
	}
	err = createTables(ctx, o.conn, o.Schema)
	if err == nil {
		o.keepsLineage, err = addLineage(ctx, o.conn, o.Schema)
	}
	if err != nil {
		o.disconnect()
	}
	return err
}

func (o *output) disconnect() {
	if o.conn != nil {
		ctx, cancel := context.WithTimeout(context.Background(), farewell)
		defer cancel()
		_ = o.conn.Close(ctx) // nothing is pending, and the socket closes regardless
		o.conn = nil
	}
}

func (o *output) Close() error {
	o.disconnect()
	return nil
}

func (o *output) Write(ctx context.Context, b *sdk.Batch) error {
	if err := o.connect(ctx); err != nil {
		return o.failure("opening", err)
	}
	var entries []entry
	count := 0
	for i, r := range b.Records {
		if rows, err := rowsOf(r); err != nil {
			b.Refuse(i, err.Error())
		} else {
			entries = append(entries, entry{i, rows})
			count = count + len(rows)
		}
		if count >= o.rowLimit || count > 0 && i == len(b.Records)-1 {
			if err := o.store(ctx, b, entries); err != nil {
				if tookTooLong(err) {
					// The same transaction would take too long again, and hold up all that is behind it.
					o.rowLimit = max(1, min(count, o.rowLimit)/2)
				}
				o.disconnect()
				return o.failure("writing to", err)
			}
			entries = entries[:0]
			count = 0
		}
	}
	o.rowLimit = min(2*o.rowLimit, flushRows)
	return nil
}

// tookTooLong recognizes our own timeout and the server's statement_timeout.
func tookTooLong(err error) bool {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code == "57014"
	}
	return pgconn.Timeout(err) || errors.Is(err, context.DeadlineExceeded)
}

// store returns nil once each entry is stored or refused. The server does not
// say which row it dislikes, so the entries are halved until one is left.
func (o *output) store(ctx context.Context, b *sdk.Batch, entries []entry) error {
	err := o.commit(ctx, entries, b.Lineage)
	switch {
	case !blamesRow(err):
		return err
	case len(entries) == 1:
		b.Refuse(entries[0].record, "PostgreSQL refuses it: "+err.Error())
		return nil
	}
	if err := o.store(ctx, b, entries[:len(entries)/2]); err != nil {
		return err
	}
	return o.store(ctx, b, entries[len(entries)/2:])
}

// commit writes the entries in one round trip, which is one transaction.
func (o *output) commit(ctx context.Context, entries []entry, lineage sdk.Lineage) error {
	ctx, cancel := context.WithTimeout(ctx, o.Timeout)
	defer cancel()
	byTable := map[*table][]row{}
	for _, e := range entries {
		for _, r := range e.rows {
			byTable[r.table] = append(byTable[r.table], r)
		}
	}
	var batch pgx.Batch
	batch.Queue(durable)
	batch.Queue(unlimitedDecompression)
	for _, t := range tables {
		rows := winners(byTable[t])
		if len(rows) == 0 {
			continue
		}
		if t == readings && o.keepsLineage {
			t = readingsWithLineage
			addLineageCells(rows, lineage)
		}
		batch.Queue(t.upsert(o.Schema), t.arrays(rows)...)
	}
	return o.conn.SendBatch(ctx, &batch).Close()
}

// blamesRow tells an error that one row causes from one that any row would meet.
func blamesRow(err error) bool {
	e, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return false
	}
	switch e.Code {
	case "23502": // not null: no record can fill a column that the user has added
		return hasColumn(e.ColumnName)
	case "23514": // a check, or without a name a partition that is yet to be made
		return e.ConstraintName != ""
	case "54000": // a limit: a key too long for its index, or else the server's own, such as on transaction ids
		return strings.HasPrefix(e.Routine, "_bt_") || strings.HasPrefix(e.Routine, "index_form_tuple")
	}
	return strings.HasPrefix(e.Code, "22") || strings.HasPrefix(e.Code, "23") // bad data, and other constraints
}
