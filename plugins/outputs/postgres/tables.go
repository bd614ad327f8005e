package postgres

import (
	"context"
	"fmt"
	"log"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
)

type column struct{ name, typ string }

type table struct {
	name string
	// key is the primary key, and the first of a row's cells.
	key, rest []column
	// replaces is when the row `excluded` replaces the row `stored`, as [row.rank] has it. Without it, the first stays.
	replaces string
	// time is the column by which a table that grows with every slot is split or indexed.
	time string
}

var (
	deviceKey = []column{{"site", "text"}, {"input", "text"}, {"device", "text"}}
	pointKey  = slices.Concat(deviceKey, []column{{"point", "text"}, {"slot", "timestamptz"}})
	// pointColumns are those of [pointCells] and then [readingCells].
	pointColumns = []column{
		{"value", "float8"}, {"value_int", "numeric"}, {"value_bool", "boolean"}, {"value_text", "text"},
		{"unit", "text"}, {"quality", "text"}, {"reason", "text"},
		{"collected_at", "timestamptz"}, {"device_time", "timestamptz"}, {"revision", "integer"}, {"flags", "text[]"}, {"tags", "jsonb"},
	}

	// One agent's higher revision holds all that is Good in its lower. Two agents
	// each count from 1 and know nothing of each other, so Good comes first.
	readings = &table{
		name:     "readings",
		key:      pointKey,
		rest:     pointColumns,
		time:     "slot",
		replaces: "(excluded.quality = 'Good', excluded.revision) > (stored.quality = 'Good', stored.revision)",
	}
	anomalies = &table{
		name: "anomalies",
		key:  slices.Concat(pointKey, []column{{"digest", "bytea"}}),
		rest: pointColumns,
		time: "slot",
	}
	// Of two agents' outages from one slot, the longer accounts for the slots of both.
	outages = &table{
		name:     "outages",
		key:      slices.Concat(deviceKey, []column{{"from_slot", "timestamptz"}}),
		rest:     []column{{"to_slot", "timestamptz"}, {"quality", "text"}, {"reason", "text"}},
		replaces: "excluded.to_slot > stored.to_slot",
	}
	events = &table{
		name: "events",
		key:  []column{{"site", "text"}, {"input", "text"}, {"id", "text"}},
		rest: []column{{"type", "text"}, {"device", "text"}, {"run", "text"}, {"time", "timestamptz"}, {"time_ns", "bigint"}, {"fields", "jsonb"}},
	}

	tables = []*table{readings, anomalies, outages, events}
)

func (t *table) columns() []column { return slices.Concat(t.key, t.rest) }

func (t *table) in(schema string) string { return pgx.Identifier{schema, t.name}.Sanitize() }

func hasColumn(name string) bool {
	return slices.ContainsFunc(tables, func(t *table) bool {
		return slices.ContainsFunc(t.columns(), func(c column) bool { return c.name == name })
	})
}

func list(columns []column, format func(column) string) string {
	parts := make([]string, len(columns))
	for i, c := range columns {
		parts[i] = format(c)
	}
	return strings.Join(parts, ", ")
}

func names(columns []column) string {
	return list(columns, func(c column) string { return c.name })
}

// upsert takes an array for each column, so it is one statement for any number of rows.
func (t *table) upsert(schema string) string {
	all := t.columns()
	n := 0
	// Arrays cannot be ragged, and a decimal is simplest as its digits.
	asText := func(c column) bool { return c.typ == "text[]" || c.typ == "jsonb" || c.typ == "numeric" }
	arrays := list(all, func(c column) string {
		n++
		if asText(c) {
			return fmt.Sprintf("$%d::text[]", n)
		}
		return fmt.Sprintf("$%d::%s[]", n, c.typ)
	})
	action := "NOTHING"
	if t.replaces != "" {
		action = "UPDATE SET " + list(t.rest, func(c column) string { return c.name + " = excluded." + c.name }) + " WHERE " + t.replaces
	}
	return fmt.Sprintf("INSERT INTO %s AS stored (%s) SELECT %s FROM unnest(%s) AS given (%[2]s) ON CONFLICT (%[5]s) DO %s",
		t.in(schema), names(all), list(all, func(c column) string { return c.name + "::" + c.typ }), arrays, names(t.key), action)
}

// arrays returns the arguments of [table.upsert].
func (t *table) arrays(rows []row) []any {
	arrays := make([]any, len(t.key)+len(t.rest))
	for c := range arrays {
		cells := make([]any, len(rows))
		for i, r := range rows {
			cells[i] = r.cells[c]
		}
		arrays[c] = cells
	}
	return arrays
}

// creationLock is the advisory lock under which agents that start together make the tables in turn. It spells "rollcall".
const creationLock int64 = 0x726f6c6c63616c6c

// createTables looks before it creates, because IF NOT EXISTS needs the right
// to create, which a user who only writes does not have.
func createTables(ctx context.Context, conn *pgx.Conn, schema string) error {
	// At a stricter level, the look would not see what was made while it waited for the lock.
	return pgx.BeginTxFunc(ctx, conn, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, "SELECT pg_advisory_xact_lock($1)", creationLock); err != nil {
			return err
		}
		var hasSchema bool
		var present []string
		var timescale *string // the schema of its functions
		err := tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = $1),
			ARRAY (SELECT relname::text FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = $1),
			(SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = 'timescaledb')`,
			schema).Scan(&hasSchema, &present, &timescale)
		if err == nil && !hasSchema {
			_, err = tx.Exec(ctx, "CREATE SCHEMA "+pgx.Identifier{schema}.Sanitize())
		}
		if err != nil {
			return err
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
			log.Printf("created the table %s", t.in(schema))
		}
		return nil
	})
}

func (t *table) create(ctx context.Context, tx pgx.Tx, schema string, timescale *string) error {
	columns := list(t.columns(), func(c column) string {
		if c.typ == "text" && slices.Contains(t.key, c) {
			return c.name + ` text COLLATE "C"` // quick to compare, and no upgrade of the system's locales reorders the index
		}
		return c.name + " " + c.typ
	})
	_, err := tx.Exec(ctx, fmt.Sprintf("CREATE TABLE %s (%s, PRIMARY KEY (%s))", t.in(schema), columns, names(t.key)))
	switch {
	case err != nil || t.time == "":
	case timescale != nil:
		err = t.makeHypertable(ctx, tx, schema, *timescale)
	default:
		_, err = tx.Exec(ctx, fmt.Sprintf("CREATE INDEX ON %s USING brin (%s) WITH (autosummarize = on)", t.in(schema), t.time))
	}
	return err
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
	_, err := tx.Exec(ctx, "SELECT "+timescale+".create_hypertable($1::text::regclass, "+dimension+")", t.in(schema), t.time)
	return err
}
