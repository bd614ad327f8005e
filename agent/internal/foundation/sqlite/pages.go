package sqlite

import "database/sql"

// shrinkable lets [ReleaseFreePages] shrink a database. It must come before the first table, and outside a transaction.
const shrinkable = "PRAGMA auto_vacuum = INCREMENTAL;"

// UsedBytes returns the size of a database's pages that are in use.
func UsedBytes(db RowQuerier) (int64, error) {
	const query = `SELECT (page_count - freelist_count) * page_size
		FROM pragma_page_count, pragma_freelist_count, pragma_page_size`
	var bytes int64
	err := db.QueryRow(query).Scan(&bytes)
	return bytes, err
}

// ReleaseFreePages gives up to 256 of a database's free pages back to the file system, and reports whether it gave any.
// A few stay, since they are soon used again. A file of format 1 cannot shrink, and only reuses its free pages.
func ReleaseFreePages(db *sql.DB) (bool, error) {
	const query = "SELECT auto_vacuum = 2 AND freelist_count > 16 FROM pragma_auto_vacuum, pragma_freelist_count"
	var due bool
	if err := db.QueryRow(query).Scan(&due); err != nil || !due {
		return false, err
	}
	// The pragma frees one page for each of its rows that is fetched, and those have no columns.
	_, err := Collect(db, func(*struct{}) []any { return nil }, "PRAGMA incremental_vacuum(256)")
	if err != nil {
		return false, err
	}
	return true, Checkpoint(db)
}
