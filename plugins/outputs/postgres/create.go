package postgres

import (
	"context"
	"fmt"
	"log"
	"slices"

	"github.com/jackc/pgx/v5"
)

// creationLock is the advisory lock under which agents that start together create the tables in turn.
// It spells "rollcall".
const creationLock int64 = 0x726f6c6c63616c6c

// createTables creates the schema and the tables that are missing.
func createTables(ctx context.Context, conn *pgx.Conn, schema string) error {
	// At a stricter level, the transaction would not see what was created while it waited for the lock.
	return pgx.BeginTxFunc(ctx, conn, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, "SELECT pg_advisory_xact_lock($1)", creationLock); err != nil {
			return err
		}
		return createMissing(ctx, tx, schema)
	})
}

// createMissing first asks what exists, because IF NOT EXISTS needs the right
// to create, which a user who only writes does not have.
func createMissing(ctx context.Context, tx pgx.Tx, schema string) error {
	var hasSchema bool
	var present []string
	var timescale *string // the schema of TimescaleDB's functions, or nil without the extension
	err := tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = $1),
		ARRAY (SELECT relname::text FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = $1),
		(SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = 'timescaledb')`,
		schema).Scan(&hasSchema, &present, &timescale)
	if err != nil {
		return err
	}

	if !hasSchema {
		if _, err := tx.Exec(ctx, "CREATE SCHEMA "+pgx.Identifier{schema}.Sanitize()); err != nil {
			return err
		}
	}
	for _, t := range tables {
		if slices.Contains(present, t.name) {
			continue
		}
		if t == readings {
			t = readingsWithLineage
		}
		if err := t.create(ctx, tx, schema, timescale); err != nil {
			return fmt.Errorf("creating the table %s: %w", t.name, err)
		}
		log.Printf("created the table %s", t.qualifiedName(schema))
	}
	return nil
}

func (t *table) create(ctx context.Context, tx pgx.Tx, schema string, timescale *string) error {
	name := t.qualifiedName(schema)
	columns := joinColumns(t.columns(), t.columnDefinition)
	_, err := tx.Exec(ctx, fmt.Sprintf("CREATE TABLE %s (%s, PRIMARY KEY (%s))", name, columns, columnNames(t.key)))
	if err != nil {
		return err
	}

	if t.time == "" {
		return nil
	}
	if timescale != nil {
		return t.makeHypertable(ctx, tx, schema, *timescale)
	}
	_, err = tx.Exec(ctx, fmt.Sprintf("CREATE INDEX ON %s USING brin (%s) WITH (autosummarize = on)", name, t.time))
	return err
}

func (t *table) columnDefinition(c column) string {
	if c.typ == "text" && slices.Contains(t.key, c) {
		// This collation is quick to compare, and no upgrade of the system's locales reorders the index.
		return c.name + ` text COLLATE "C"`
	}
	return c.name + " " + c.typ
}

// makeHypertable uses by_range where there is one: TimescaleDB 2.13 brings it, and deprecates the older form.
func (t *table) makeHypertable(ctx context.Context, tx pgx.Tx, schema, timescale string) error {
	var byRange bool
	if err := tx.QueryRow(ctx, "SELECT to_regproc($1) IS NOT NULL", timescale+".by_range").Scan(&byRange); err != nil {
		return err
	}
	dimension := "$2::name"
	if byRange {
		dimension = timescale + ".by_range($2::name)"
	}
	statement := "SELECT " + timescale + ".create_hypertable($1::text::regclass, " + dimension + ")"
	_, err := tx.Exec(ctx, statement, t.qualifiedName(schema), t.time)
	return err
}
