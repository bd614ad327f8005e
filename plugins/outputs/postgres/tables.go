package postgres

import (
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
)

type column struct{ name, typ string }

type table struct {
	name string
	// key is the primary key, and the first of a row's cells.
	key  []column
	rest []column
	// replaces is the condition under which the row `excluded` replaces the row `stored`. It agrees
	// with [row.rank]. Without it, the first row stays.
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
		{"collected_at", "timestamptz"}, {"device_time", "timestamptz"},
		{"revision", "integer"}, {"flags", "text[]"}, {"tags", "jsonb"},
	}

	// Within one agent, a higher revision holds every Good value of a lower one. But two agents number their revisions
	// independently, so being Good counts before the revision.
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
		rest: []column{
			{"type", "text"}, {"device", "text"}, {"run", "text"},
			{"time", "timestamptz"}, {"time_ns", "bigint"}, {"fields", "jsonb"},
		},
	}

	tables = []*table{readings, anomalies, outages, events}
)

func (t *table) columns() []column { return slices.Concat(t.key, t.rest) }

func (t *table) qualifiedName(schema string) string { return pgx.Identifier{schema, t.name}.Sanitize() }

func hasColumn(name string) bool {
	return slices.ContainsFunc(tables, func(t *table) bool {
		return slices.ContainsFunc(t.columns(), func(c column) bool { return c.name == name })
	})
}

func joinColumns(columns []column, format func(column) string) string {
	parts := make([]string, len(columns))
	for i, c := range columns {
		parts[i] = format(c)
	}
	return strings.Join(parts, ", ")
}

func columnNames(columns []column) string {
	return joinColumns(columns, func(c column) string { return c.name })
}

// upsert returns a statement that takes an array for each column, and so fits any number of rows.
func (t *table) upsert(schema string) string {
	columns := t.columns()
	parameters := make([]string, len(columns))
	for i, c := range columns {
		parameters[i] = fmt.Sprintf("$%d::%s[]", i+1, c.parameterType())
	}
	casts := joinColumns(columns, func(c column) string { return c.name + "::" + c.typ })

	action := "NOTHING"
	if t.replaces != "" {
		assignments := joinColumns(t.rest, func(c column) string { return c.name + " = excluded." + c.name })
		action = "UPDATE SET " + assignments + " WHERE " + t.replaces
	}
	return fmt.Sprintf("INSERT INTO %s AS stored (%s) SELECT %s FROM unnest(%s) AS given (%[2]s) ON CONFLICT (%[5]s) DO %s",
		t.qualifiedName(schema), columnNames(columns), casts, strings.Join(parameters, ", "), columnNames(t.key), action)
}

// parameterType returns the type in which a column's cells are sent. Some go as text, since an
// array of arrays cannot be ragged, and a decimal is simplest as its digits.
func (c column) parameterType() string {
	switch c.typ {
	case "text[]", "jsonb", "numeric":
		return "text"
	}
	return c.typ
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
