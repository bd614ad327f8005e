package sqlite

import (
	"database/sql"
	sqldriver "database/sql/driver"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"sync"

	driver "modernc.org/sqlite"
)

// Schema describes a database whose every row has a checksum, since SQLite does
// not notice a flipped bit. A table t is written as usual, and read through the
// view checked_t, which fails at a row that is damaged.
type Schema struct {
	File   string // in the data folder
	Tables []Table
	Extra  string // makes indexes and triggers
	// Mend makes the tables agree with each other, when they are new or salvaged.
	Mend string
	// Disagreements, if set, is a query that counts the places where they do not.
	Disagreements string
	// Consequence tells the user what damage to the file means.
	Consequence string
}

// Table is a table of a Schema.
type Table struct {
	Name string
	// Columns are definitions, each after ", ".
	Columns string
	// Key, if set, names the first columns. The table then has no rowid.
	Key string
	// Large tables are left out of a quick check.
	Large bool
}

// PageSize is SQLite's default.
const PageSize = 4096

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	errRow     = errors.New("a row's checksum is wrong")
	rowSpace   = sync.Pool{New: func() any { return new([]byte) }}
)

// rowSum is the checksum of a table's name and a row's values.
func rowSum[T any](values []T) int64 {
	space := rowSpace.Get().(*[]byte)
	defer rowSpace.Put(space)
	b := (*space)[:0]
	for _, value := range values {
		switch v := any(value).(type) {
		case nil:
			b = append(b, 0)
		case int64:
			b = binary.AppendVarint(append(b, 1), v)
		case string:
			b = append(binary.AppendVarint(append(b, 2), int64(len(v))), v...)
		case []byte:
			b = append(binary.AppendVarint(append(b, 3), int64(len(v))), v...)
		}
	}
	*space = b
	return int64(crc32.Checksum(b, castagnoli))
}

// The driver keeps its functions for the whole process. Neither keeps an argument, so none is copied.
func init() {
	register := func(name string, f func([]sqldriver.Value) (sqldriver.Value, error)) {
		driver.MustRegisterFunction(name, &driver.FunctionImpl{
			NArgs:         -1,
			Deterministic: true,
			VolatileArgs:  true,
			Scalar:        func(_ *driver.FunctionContext, args []sqldriver.Value) (sqldriver.Value, error) { return f(args) },
		})
	}
	register("row_sum", func(args []sqldriver.Value) (sqldriver.Value, error) { return rowSum(args), nil })
	register("intact", func(args []sqldriver.Value) (sqldriver.Value, error) {
		if len(args) == 0 || args[0] != sqldriver.Value(rowSum(args[1:])) {
			return nil, errRow
		}
		return true, nil
	})
}

// EachIntact checks rows of a table itself, as its view would, in two thirds of the time.
// They must have all its columns, the checksum too. yield must not keep the slice.
func EachIntact(rows *sql.Rows, table string, yield func(columns []any) error) error {
	defer rows.Close()
	names, err := rows.Columns()
	if err != nil {
		return err
	}
	row := make([]any, 1+len(names))
	into := make([]any, len(names))
	for i := range into {
		into[i] = &row[1+i]
	}
	for row[0] = table; rows.Next(); {
		if err := rows.Scan(into...); err != nil {
			return err
		}
		if sum, ok := row[len(names)].(int64); !ok || sum != rowSum(row[:len(names)]) {
			return errRow
		}
		if err := yield(row[1:len(names)]); err != nil {
			return err
		}
	}
	return rows.Err()
}

func (t Table) names() (names []string) {
	for column := range strings.SplitSeq(t.Columns, ", ") {
		names = append(names, strings.Fields(column)[0])
	}
	return names
}

// definition has a trigger because an update would otherwise give a damaged row a good checksum.
func (t Table) definition() string {
	end := ")"
	if t.Key != "" {
		end = ", PRIMARY KEY (" + t.Key + ")) WITHOUT ROWID"
	}
	return fmt.Sprintf(`CREATE TABLE %[1]s (%[2]s, checksum INTEGER AS (row_sum('%[1]s', %[3]s)) STORED%[5]s;
CREATE VIEW checked_%[1]s AS SELECT %[3]s FROM %[1]s WHERE intact(checksum, '%[1]s', %[3]s);
CREATE TRIGGER guard_%[1]s BEFORE UPDATE ON %[1]s BEGIN SELECT intact(old.checksum, '%[1]s', old.%[4]s); END;
`, t.Name, t.Columns, strings.Join(t.names(), ", "), strings.Join(t.names(), ", old."), end)
}

func (s *Schema) definition() (text string) {
	for _, t := range s.Tables {
		text += t.definition()
	}
	return text + s.Extra
}

// Create makes the database unless it is there.
func (s *Schema) Create(path string) error { return Create(path, s.definition()+s.Mend) }

// Check returns an error if the database is damaged.
func (s *Schema) Check(db *sql.DB, quick bool) error {
	// A changed definition can still be valid, and mean something else.
	found, err := Collect(db, func(text *string) []any { return []any{text} }, "SELECT sql || ';' FROM sqlite_schema WHERE sql IS NOT NULL ORDER BY rowid")
	if err != nil {
		return err
	}
	want := s.definition()
	if len(found) != strings.Count(want, "CREATE ") || slices.ContainsFunc(found, func(text string) bool { return !strings.Contains(want, text) }) {
		return errors.New("its tables are not those that it should have")
	}
	whole := !quick || !slices.ContainsFunc(s.Tables, func(t Table) bool { return t.Large })
	if whole {
		err = CheckPages(db, "1")
	}
	for _, t := range s.Tables {
		if err == nil && !whole && !t.Large {
			err = CheckPages(db, t.Name)
		}
		if err == nil && (whole || !t.Large) {
			err = db.QueryRow("SELECT count(*) FROM checked_" + t.Name).Scan(new(int64))
		}
	}
	if n := 0; err == nil && whole && s.Disagreements != "" {
		err = db.QueryRow(s.Disagreements).Scan(&n)
		if n > 0 {
			err = errors.New("rows are missing")
		}
	}
	return err
}

// CheckPages checks the trees of a table and its indexes or, with "1", all pages.
// A damaged tree can hide rows and give no error.
func CheckPages(db *sql.DB, table string) error {
	var verdict string
	if err := db.QueryRow("PRAGMA integrity_check(" + table + ")").Scan(&verdict); err != nil || verdict == "ok" {
		return err
	}
	return fmt.Errorf("its pages do not fit together: %.100s", strings.Join(strings.Fields(strings.TrimPrefix(verdict, "*** in database main ***")), " "))
}

// Salvage fills an empty database with the whole rows of a damaged one.
func (s *Schema) Salvage(into *sql.DB, damaged string) error {
	log := ReadLog(damaged)
	return Transact(into, func(tx *sql.Tx) error {
		_, err := tx.Exec(s.definition())
		inserts := make([]*sql.Stmt, len(s.Tables))
		widths := make([]int, len(s.Tables))
		for i := 0; i < len(s.Tables) && err == nil; i++ {
			widths[i] = len(s.Tables[i].names())
			inserts[i], err = tx.Prepare("INSERT OR IGNORE INTO " + s.Tables[i].Name + " VALUES (?" + strings.Repeat(", ?", widths[i]-1) + ")")
		}
		Carve(damaged, PageSize, log, func(rowid int64, row []any) {
			if row[0] == nil {
				row[0] = rowid
			}
			for i, t := range s.Tables {
				if n := widths[i]; err == nil && len(row) == n+1 && row[n] == any(rowSum(append([]any{t.Name}, row[:n]...))) {
					_, err = inserts[i].Exec(row[:n]...)
				}
			}
		})
		if err == nil && s.Mend != "" {
			_, err = tx.Exec(s.Mend)
		}
		return err
	})
}

// InMemory returns what Salvage finds, for a reader that must not change the file.
func (s *Schema) InMemory(damaged string) (*sql.DB, error) {
	db, err := sql.Open("sqlite", ":memory:")
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1)
	if err := s.Salvage(db, damaged); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}
