package sqlite

import (
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
)

var errMalformedRows = errors.New("the rows are malformed")

// PackedRows is rows of one table with their checksums, on their way to another database with the same [Schema].
type PackedRows []byte

// PackRows packs the next rows of a "SELECT *" from a table, until they take maxBytes. It reports whether it has come
// to their end. A damaged row is an error. visit, unless it is nil, gets each row, whose last value is its checksum.
func PackRows(rows *sql.Rows, table string, maxBytes int, visit func([]any)) (packed PackedRows, done bool, err error) {
	names, err := rows.Columns()
	if err != nil {
		return nil, false, err
	}
	row := make([]any, 1+len(names))
	row[0] = table
	fields := make([]any, len(names))
	for i := range fields {
		fields[i] = &row[1+i]
	}

	for len(packed) < maxBytes {
		if !rows.Next() {
			return packed, true, rows.Err()
		}
		if err := rows.Scan(fields...); err != nil {
			return nil, false, err
		}
		if !isIntact(row) {
			return nil, false, errRowChecksum
		}
		packed = appendValues(packed, row[1:])
		if visit != nil {
			visit(row[1:])
		}
	}
	return packed, false, nil
}

// isIntact takes a table's name, the values of a row, and its checksum.
func isIntact(row []any) bool {
	last := len(row) - 1
	return isChecksumOf(row[last], row[:last])
}

// InsertRows checks packed rows, and adds them to a table. The table's name and the rows may come from a peer.
func (s *Schema) InsertRows(tx *sql.Tx, table string, packed PackedRows) error {
	i := slices.IndexFunc(s.Tables, func(t Table) bool { return t.Name == table })
	if i < 0 {
		return fmt.Errorf("%s has no table %.40q", s.File, table)
	}
	columns := len(s.Tables[i].columnNames())
	insert, err := tx.Prepare("INSERT INTO " + table + " VALUES (?" + strings.Repeat(", ?", columns-1) + ")")
	if err != nil {
		return err
	}
	defer insert.Close()

	row := make([]any, 1+columns+1)
	row[0] = table
	for len(packed) > 0 {
		for column := range row[1:] {
			row[1+column], packed, err = cutValue(packed)
			if err != nil {
				return err
			}
		}
		if !isIntact(row) {
			return errRowChecksum
		}
		if _, err := insert.Exec(row[1 : 1+columns]...); err != nil {
			return err
		}
	}
	return nil
}

// cutValue reads one value of those that appendValues wrote.
func cutValue(b []byte) (value any, rest []byte, err error) {
	if len(b) == 0 {
		return nil, nil, errMalformedRows
	}
	tag := b[0]
	if tag == tagNull {
		return nil, b[1:], nil
	}
	number, size := binary.Varint(b[1:])
	if size <= 0 {
		return nil, nil, errMalformedRows
	}
	rest = b[1+size:]

	switch {
	case tag == tagInteger:
		return number, rest, nil
	case number < 0 || number > int64(len(rest)):
		return nil, nil, errMalformedRows
	case tag == tagText:
		return string(rest[:number]), rest[number:], nil
	case tag == tagBlob:
		return rest[:number], rest[number:], nil
	}
	return nil, nil, errMalformedRows
}

// TablesToCopy returns the names of the tables that a database has, in the order in which a copy must be filled. That
// is last to first, since a trigger on a later table can change the rows of an earlier one.
func (s *Schema) TablesToCopy(db Querier) ([]string, error) {
	var names []string
	for _, table := range slices.Backward(s.Tables) {
		exists, err := table.Exists(db)
		if err != nil {
			return nil, err
		}
		if exists || !table.mayBeAbsent() {
			names = append(names, table.Name)
		}
	}
	return names, nil
}

// CreateEmpty makes a database that has no rows at all, for [Schema.InsertRows] to fill. version is its user_version,
// and tables is from [Schema.TablesToCopy].
func (s *Schema) CreateEmpty(path string, version int32, tables []string) error {
	wanted := s.without(func(t Table) bool { return t.mayBeAbsent() && !slices.Contains(tables, t.Name) })
	return Create(path, fmt.Sprint(shrinkable, wanted.definition(), "PRAGMA user_version = ", version))
}
