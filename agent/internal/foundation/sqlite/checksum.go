package sqlite

import (
	"database/sql"
	sqldriver "database/sql/driver"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"sync"

	driver "modernc.org/sqlite"
)

// A row's checksum covers each value behind one of these tags.
const (
	tagNull = iota
	tagInteger
	tagText
	tagBlob
)

var (
	errRowChecksum = errors.New("a row's checksum is wrong")

	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	rowBuffers = sync.Pool{New: func() any { return new([]byte) }}
)

// rowSum is the checksum of a table's name and a row's values.
func rowSum[T any](values []T) int64 {
	buffer := rowBuffers.Get().(*[]byte)
	defer rowBuffers.Put(buffer)
	*buffer = appendValues((*buffer)[:0], values)
	return int64(crc32.Checksum(*buffer, castagnoli))
}

// appendValues appends each value behind its tag.
func appendValues[T any](b []byte, values []T) []byte {
	for _, value := range values {
		switch v := any(value).(type) {
		case nil:
			b = append(b, tagNull)
		case int64:
			b = append(b, tagInteger)
			b = binary.AppendVarint(b, v)
		case string:
			b = append(b, tagText)
			b = binary.AppendVarint(b, int64(len(v)))
			b = append(b, v...)
		case []byte:
			b = append(b, tagBlob)
			b = binary.AppendVarint(b, int64(len(v)))
			b = append(b, v...)
		}
	}
	return b
}

// The driver keeps its functions for the whole process.
func init() {
	registerFunction("row_sum", sqlRowSum)
	registerFunction("intact", sqlIntact)
}

func registerFunction(name string, scalar func(*driver.FunctionContext, []sqldriver.Value) (sqldriver.Value, error)) {
	driver.MustRegisterFunction(name, &driver.FunctionImpl{
		NArgs:         -1,
		Deterministic: true,
		VolatileArgs:  true, // Neither function keeps an argument, so none needs to be copied.
		Scalar:        scalar,
	})
}

// sqlRowSum is row_sum(table, values...).
func sqlRowSum(_ *driver.FunctionContext, args []sqldriver.Value) (sqldriver.Value, error) {
	return rowSum(args), nil
}

// sqlIntact is intact(checksum, table, values...). It fails the whole statement if the checksum is wrong.
func sqlIntact(_ *driver.FunctionContext, args []sqldriver.Value) (sqldriver.Value, error) {
	if len(args) == 0 || !isChecksumOf(args[0], args[1:]) {
		return nil, errRowChecksum
	}
	return true, nil
}

func isChecksumOf[T any](checksum any, tableAndValues []T) bool {
	sum, ok := checksum.(int64)
	return ok && sum == rowSum(tableAndValues)
}

// EachIntact checks rows of a table itself, as its view would, in two thirds of the time. The rows must have
// all the table's columns, and last the checksum. yield gets them without that, and must not keep the slice.
func EachIntact(rows *sql.Rows, table string, yield func(columns []any) error) error {
	defer rows.Close()
	names, err := rows.Columns()
	if err != nil {
		return err
	}

	// The row is scanned in behind the table's name, since the checksum covers both.
	row := make([]any, 1+len(names))
	row[0] = table
	fields := make([]any, len(names))
	for i := range fields {
		fields[i] = &row[1+i]
	}
	last := len(row) - 1
	for rows.Next() {
		if err := rows.Scan(fields...); err != nil {
			return err
		}
		if !isChecksumOf(row[last], row[:last]) {
			return errRowChecksum
		}
		if err := yield(row[1:last]); err != nil {
			return err
		}
	}
	return rows.Err()
}
