package sqlite

import (
	"database/sql"
	"fmt"
	"slices"
	"strings"
)

// Schema describes a database whose every row has a checksum, since SQLite does
// not notice a flipped bit. A table t is written as usual, and read through the
// view checked_t, which fails at a row that is damaged.
type Schema struct {
	File   string // in the data folder
	Tables []Table
	Extra  string // SQL that makes indexes and triggers
	// Tidy is SQL that makes the tables agree with each other, when they are new or salvaged.
	Tidy string
	// Disagreements, if set, is a query that counts the inconsistencies between the tables.
	Disagreements string
	// Consequence tells the user what damage to the file means.
	Consequence string
	// Required says that every store has the file, so that its absence is damage.
	Required bool
	// SelfChecking says that whoever reads the file notices a missing row, so it need not be checked before a read.
	SelfChecking bool
}

// Table is a table of a Schema.
type Table struct {
	Name string
	// Columns are definitions, separated by ", ".
	Columns string
	// Key, if set, names the first columns. The table then has no rowid.
	Key string
	// Large tables are left out of a quick check.
	Large bool
	// An Optional table is made only by [Table.Ensure], so a database without it is whole.
	Optional bool
	// An Added table is in every new database. One of an earlier release lacks it until [Table.Ensure].
	Added bool
	// Indexes, Tidy and Disagreements are like a Schema's Extra, Tidy and Disagreements, but count only where the
	// database has the table. Each statement of Indexes and Tidy ends in a semicolon.
	Indexes, Tidy, Disagreements string
}

func (t Table) mayBeAbsent() bool { return t.Optional || t.Added }

// Exists reports whether a database has the table.
func (t Table) Exists(db Querier) (bool, error) {
	const query = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name = ?"
	names, err := Collect(db, func(name *string) []any { return []any{name} }, query, t.Name)
	return len(names) > 0, err
}

// Ensure makes the table unless it is there.
func (t Table) Ensure(tx *sql.Tx) error {
	exists, err := t.Exists(tx)
	if err != nil || exists {
		return err
	}
	_, err = tx.Exec(t.definition())
	return err
}

func (t Table) columnNames() []string {
	var names []string
	for column := range strings.SplitSeq(t.Columns, ", ") {
		names = append(names, strings.Fields(column)[0])
	}
	return names
}

// tableTemplate has a trigger because an update would otherwise give a damaged row a good checksum.
// Its arguments are the name, the columns' definitions, their names, their names in the old row, and the end of the table.
const tableTemplate = `CREATE TABLE %[1]s (%[2]s, checksum INTEGER AS (row_sum('%[1]s', %[3]s)) STORED%[5]s;
CREATE VIEW checked_%[1]s AS SELECT %[3]s FROM %[1]s WHERE intact(checksum, '%[1]s', %[3]s);
CREATE TRIGGER guard_%[1]s BEFORE UPDATE ON %[1]s BEGIN SELECT intact(old.checksum, '%[1]s', old.%[4]s); END;
`

func (t Table) definition() string {
	end := ")"
	if t.Key != "" {
		end = ", PRIMARY KEY (" + t.Key + ")) WITHOUT ROWID"
	}
	names := t.columnNames()
	table := fmt.Sprintf(tableTemplate, t.Name, t.Columns, strings.Join(names, ", "), strings.Join(names, ", old."), end)
	return table + t.Indexes
}

// tidy returns the SQL that makes all the tables agree with each other.
func (s *Schema) tidy() string {
	var text strings.Builder
	for _, table := range s.Tables {
		text.WriteString(table.Tidy)
	}
	return text.String() + s.Tidy
}

func (s *Schema) definition() string {
	var text strings.Builder
	for _, table := range s.Tables {
		text.WriteString(table.definition())
	}
	text.WriteString(s.Extra)
	return text.String()
}

// Create makes the database unless it is there.
func (s *Schema) Create(path string) error {
	required := s.without(func(t Table) bool { return t.Optional })
	return Create(path, shrinkable+required.definition()+required.tidy())
}

// foundIn returns the schema without the optional tables that a database lacks.
func (s *Schema) foundIn(db *sql.DB) *Schema {
	return s.without(func(t Table) bool {
		if !t.mayBeAbsent() {
			return false
		}
		exists, err := t.Exists(db)
		return err == nil && !exists // After an error, the check that follows meets it too.
	})
}

func (s *Schema) without(match func(Table) bool) *Schema {
	reduced := *s
	reduced.Tables = slices.DeleteFunc(slices.Clone(s.Tables), match)
	return &reduced
}
