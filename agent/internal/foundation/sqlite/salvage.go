package sqlite

import (
	"database/sql"
	"strings"
)

// Salvage fills an empty database with the undamaged rows of a damaged one.
func (s *Schema) Salvage(into *sql.DB, damagedPath string) error {
	wal := ReadWAL(damagedPath)
	if _, err := into.Exec(shrinkable); err != nil {
		return err
	}
	return Transact(into, func(tx *sql.Tx) error {
		if _, err := tx.Exec(s.definition()); err != nil {
			return err
		}
		inserters, err := s.prepareInserts(tx)
		if err != nil {
			return err
		}

		for rowid, row := range Carve(damagedPath, PageSize, wal) {
			if row[0] == nil { // An INTEGER PRIMARY KEY is stored only as the rowid.
				row[0] = rowid
			}
			for _, inserter := range inserters {
				if err := inserter.insertIfValid(row); err != nil {
					return err
				}
			}
		}
		if s.tidy() == "" {
			return nil
		}
		_, err = tx.Exec(s.tidy())
		return err
	})
}

// SalvageInMemory returns what Salvage finds, for a reader that must not change the file.
func (s *Schema) SalvageInMemory(damagedPath string) (*sql.DB, error) {
	db, err := sql.Open("sqlite", ":memory:")
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1)
	if err := s.Salvage(db, damagedPath); err != nil {
		return nil, closeAfter(db, err)
	}
	return db, nil
}

// rowInserter adds salvaged rows to one table.
type rowInserter struct {
	table   string
	columns int
	insert  *sql.Stmt
}

func (s *Schema) prepareInserts(tx *sql.Tx) ([]rowInserter, error) {
	var inserters []rowInserter
	for _, table := range s.Tables {
		columns := len(table.columnNames())
		placeholders := "?" + strings.Repeat(", ?", columns-1)
		insert, err := tx.Prepare("INSERT OR IGNORE INTO " + table.Name + " VALUES (" + placeholders + ")")
		if err != nil {
			return nil, err
		}
		inserters = append(inserters, rowInserter{table: table.Name, columns: columns, insert: insert})
	}
	return inserters, nil
}

// insertIfValid inserts a row if its checksum shows that it is undamaged and belongs to this table.
func (r rowInserter) insertIfValid(row []any) error {
	if len(row) != r.columns+1 {
		return nil
	}
	values := row[:r.columns]
	if !isChecksumOf(row[r.columns], append([]any{r.table}, values...)) {
		return nil
	}
	_, err := r.insert.Exec(values...)
	return err
}

// Assign copies a carved row into fields, and reports whether it fits them. The
// rowid stands for a first value that is nil, as it does for an INTEGER PRIMARY KEY.
func Assign(rowid int64, row []any, fields ...any) bool {
	if len(row) != len(fields) {
		return false
	}
	for i, value := range row {
		if i == 0 && value == nil {
			value = rowid
		}
		ok := true
		switch field := fields[i].(type) {
		case *int64:
			*field, ok = value.(int64)
		case *string:
			*field, ok = value.(string)
		case *[]byte:
			*field, ok = value.([]byte)
		}
		if !ok {
			return false
		}
	}
	return true
}
