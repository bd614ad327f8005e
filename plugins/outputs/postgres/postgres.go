// Package postgres is the output that writes to PostgreSQL, with or without TimescaleDB.
//
// Start at output.Write. A record becomes rows (rows.go), and the rows of each table go in one
// upsert (tables.go), whose condition decides between a stored row and a new one of the same key.
package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Serve runs the program as the output "postgres".
func Serve() {
	sdk.ServeOutput[output]("postgres",
		sdk.Summary("Writes to PostgreSQL or TimescaleDB"),
		sdk.Kinds(sdk.KindReading, sdk.KindOutage, sdk.KindEvent))
}

const (
	// maxTransactionRows bounds a transaction, so that one timeout fits a batch of any length.
	maxTransactionRows = 5000
	closeTimeout       = time.Second
)

// synchronousCommit turns synchronous commits on for one transaction if the server has them off. Otherwise a crash
// could lose rows that the agent has already counted as delivered. Every other level waits for the disk, and is left
// alone.
const synchronousCommit = `SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'`

// unlimitedDecompression lets TimescaleDB revise rows in a compressed chunk. It decompresses about a thousand rows for
// each revised row, and by default fails a transaction at 100,000, so every retry would fail too. Without the extension
// the setting does nothing.
const unlimitedDecompression = `SELECT set_config('timescaledb.max_tuples_decompressed_per_dml_transaction', '0', true)`

type output struct {
	config

	conn *pgx.Conn // nil after a failure
	// keepsLineage is false if the table of readings lacks the columns for it, and we may not add them.
	keepsLineage bool
	// rowLimit is maxTransactionRows, or less after a transaction that took too long.
	rowLimit int
}

// entry is the rows of one record, which are stored or refused together.
type entry struct {
	record int // its index in the batch
	rows   []row
}

func (o *output) Open(ctx context.Context, _ sdk.OutputEnv) error {
	o.rowLimit = maxTransactionRows
	err := o.connect(ctx)
	return o.failure("opening", err)
}

// connect opens a connection if there is none, and creates any missing tables. So a table that was dropped is recreated
// after the first write that fails on it.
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
	if err := o.prepareSchema(ctx); err != nil {
		o.disconnect()
		return err
	}
	return nil
}

func (o *output) prepareSchema(ctx context.Context) error {
	if err := createTables(ctx, o.conn, o.Schema); err != nil {
		return err
	}
	var err error
	o.keepsLineage, err = addLineage(ctx, o.conn, o.Schema)
	return err
}

func (o *output) disconnect() {
	if o.conn == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	_ = o.conn.Close(ctx) // Nothing is pending, and the socket closes regardless.
	o.conn = nil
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
	rowCount := 0
	for i, record := range b.Records {
		rows, err := rowsOf(record)
		if err != nil {
			b.Refuse(i, err.Error())
			continue
		}
		entries = append(entries, entry{record: i, rows: rows})
		rowCount += len(rows)
		if rowCount < o.rowLimit {
			continue
		}
		if err := o.flush(ctx, b, entries, rowCount); err != nil {
			return err
		}
		entries = entries[:0]
		rowCount = 0
	}
	if rowCount > 0 {
		if err := o.flush(ctx, b, entries, rowCount); err != nil {
			return err
		}
	}

	o.rowLimit = min(2*o.rowLimit, maxTransactionRows)
	return nil
}

// flush stores entries that hold rowCount rows in total, and disconnects if that fails.
func (o *output) flush(ctx context.Context, b *sdk.Batch, entries []entry, rowCount int) error {
	err := o.store(ctx, b, entries)
	if err == nil {
		return nil
	}
	if isTimeout(err) {
		// The same transaction would take too long again, and hold up all that is behind it.
		o.rowLimit = max(1, min(rowCount, o.rowLimit)/2)
	}
	o.disconnect()
	return o.failure("writing to", err)
}

// store returns nil once each entry is stored or refused. The server does not
// say which row is at fault, so the entries are halved until one is left.
func (o *output) store(ctx context.Context, b *sdk.Batch, entries []entry) error {
	err := o.commit(ctx, entries, b.Lineage)
	if !blamesRow(err) {
		return err
	}
	if len(entries) == 1 {
		b.Refuse(entries[0].record, "PostgreSQL refuses it: "+err.Error())
		return nil
	}

	half := len(entries) / 2
	if err := o.store(ctx, b, entries[:half]); err != nil {
		return err
	}
	return o.store(ctx, b, entries[half:])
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
	batch.Queue(synchronousCommit)
	batch.Queue(unlimitedDecompression)
	for _, t := range tables {
		rows := bestRows(byTable[t])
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
