package sqlite

import (
	"database/sql"
	"encoding/json"
)

// Querier is a database, or its [Prepared].
type Querier interface {
	Query(query string, args ...any) (*sql.Rows, error)
}

// RowQuerier is a database, or a transaction.
type RowQuerier interface {
	QueryRow(query string, args ...any) *sql.Row
}

// Transact runs use in one transaction.
func Transact(db *sql.DB, use func(*sql.Tx) error) error {
	tx, err := db.Begin()
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // of no effect after Commit
	if err := use(tx); err != nil {
		return err
	}
	return tx.Commit()
}

// Collect returns the rows of a query, each scanned into the pointers that fieldsOf gives.
// With an error, it returns the rows that came before.
func Collect[T any](db Querier, fieldsOf func(*T) []any, query string, args ...any) ([]T, error) {
	rows, err := db.Query(query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()

	var all []T
	var row T
	fields := fieldsOf(&row)
	for rows.Next() {
		if err := rows.Scan(fields...); err != nil {
			return all, err
		}
		all = append(all, row)
	}
	return all, rows.Err()
}

// JSONList returns texts as an argument for json_each.
func JSONList(texts []string) string {
	if len(texts) == 0 {
		return "[]"
	}
	list, _ := json.Marshal(texts) // Strings always marshal.
	return string(list)
}
