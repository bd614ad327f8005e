package postgres

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

var lineageColumns = []column{{"store_id", "text"}, {"store_generation", "bigint"}}

// readingsWithLineage is the table of readings with the columns of [sdk.Lineage]. A store that is restored from a
// backup reuses revision numbers, so between two rows from one store the generation decides before the revision. A
// replay has a later generation too, so a row that differs only in its lineage is not replaced.
var readingsWithLineage = &table{
	name: readings.name,
	key:  readings.key,
	rest: slices.Concat(readings.rest, lineageColumns),
	time: readings.time,
	replaces: fmt.Sprintf(`CASE WHEN excluded.store_id = stored.store_id
		THEN (excluded.quality = 'Good', excluded.store_generation, excluded.revision)
				> (stored.quality = 'Good', stored.store_generation, stored.revision)
			AND (%s) IS DISTINCT FROM (%s)
		ELSE %s END`,
		qualifiedNames("excluded", readings.rest), qualifiedNames("stored", readings.rest), readings.replaces),
}

func qualifiedNames(alias string, columns []column) string {
	return joinColumns(columns, func(c column) string { return alias + "." + c.name })
}

func addLineageCells(rows []row, lineage sdk.Lineage) {
	cells := []any{nil, nil}
	if lineage.StoreID != "" {
		cells = []any{lineage.StoreID, lineage.Generation}
	}
	for i := range rows {
		rows[i].cells = append(rows[i].cells, cells...)
	}
}

// addLineage adds the lineage columns to a table of readings that lacks them, and reports whether the table then has
// them. Only the table's owner may add columns. For another user that is logged and is no error, so that readings are
// still stored.
func addLineage(ctx context.Context, conn *pgx.Conn, schema string) (bool, error) {
	var present int
	err := conn.QueryRow(ctx, `SELECT count(*) FROM pg_attribute
		JOIN pg_class c ON c.oid = attrelid JOIN pg_namespace n ON n.oid = relnamespace
		WHERE nspname = $1 AND relname = $2 AND attname IN ($3, $4)`,
		schema, readings.name, lineageColumns[0].name, lineageColumns[1].name).Scan(&present)
	if err != nil {
		return false, err
	}
	if present == len(lineageColumns) {
		return true, nil
	}

	statement := "ALTER TABLE " + readings.qualifiedName(schema) + " " +
		joinColumns(lineageColumns, func(c column) string { return "ADD IF NOT EXISTS " + c.name + " " + c.typ })
	_, err = conn.Exec(ctx, statement)
	// The user may lack the right, or the table may be of a kind that cannot get a column.
	e, ok := errors.AsType[*pgconn.PgError](err)
	if ok && (inClass(e, classAccessRuleViolation) || inClass(e, classFeatureNotSupported)) {
		log.Printf("corrections that are made after a backup is restored may not reach PostgreSQL (%s); "+
			"have the table's owner run %s, and restart the agent", e.Message, statement)
		return false, nil
	}
	if err != nil {
		return false, err
	}
	return true, nil
}
