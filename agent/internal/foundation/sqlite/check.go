package sqlite

import (
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Check reads the whole database, and returns an error if it is damaged.
func (s *Schema) Check(db *sql.DB) error {
	s = s.foundIn(db)
	if err := s.checkDefinition(db); err != nil {
		return err
	}
	if err := CheckAllPages(db); err != nil {
		return err
	}
	for _, table := range s.Tables {
		if err := table.checkRows(db); err != nil {
			return err
		}
		if err := checkAgreement(db, table.Disagreements); err != nil {
			return err
		}
	}
	return checkAgreement(db, s.Disagreements)
}

func checkAgreement(db *sql.DB, query string) error {
	if query == "" {
		return nil
	}
	var disagreements int
	if err := db.QueryRow(query).Scan(&disagreements); err != nil {
		return err
	}
	if disagreements > 0 {
		return errors.New("rows are missing")
	}
	return nil
}

// QuickCheck is Check without the large tables.
func (s *Schema) QuickCheck(db *sql.DB) error {
	if !slices.ContainsFunc(s.Tables, func(t Table) bool { return t.Large }) {
		return s.Check(db)
	}
	s = s.foundIn(db)
	if err := s.checkDefinition(db); err != nil {
		return err
	}
	for _, table := range s.Tables {
		if table.Large {
			continue
		}
		if err := CheckPages(db, table.Name); err != nil {
			return err
		}
		if err := table.checkRows(db); err != nil {
			return err
		}
	}
	return nil
}

// ConfirmsDamage reports whether an error from using the database looks like damage, and a full check finds damage too.
func (s *Schema) ConfirmsDamage(db *sql.DB, err error) bool {
	return IsDamage(err) && s.Check(db) != nil
}

// checkDefinition is needed because a damaged definition can still be valid, and mean something else.
func (s *Schema) checkDefinition(db *sql.DB) error {
	const query = "SELECT sql || ';' FROM sqlite_schema WHERE sql IS NOT NULL ORDER BY rowid"
	statements, err := Collect(db, func(text *string) []any { return []any{text} }, query)
	if err != nil {
		return err
	}
	want := s.definition()
	isUnknown := func(statement string) bool { return !strings.Contains(want, statement) }
	if len(statements) != strings.Count(want, "CREATE ") || slices.ContainsFunc(statements, isUnknown) {
		return errors.New("its tables are not those that it should have")
	}
	return nil
}

// checkRows reads every row through the view that checks it.
func (t Table) checkRows(db *sql.DB) error {
	var count int64
	return db.QueryRow("SELECT count(*) FROM checked_" + t.Name).Scan(&count)
}

// CheckPages checks the trees of a table and its indexes. A damaged tree can hide rows and give no error.
func CheckPages(db *sql.DB, table string) error { return integrityCheck(db, table) }

// CheckAllPages is CheckPages for the whole database.
func CheckAllPages(db *sql.DB) error {
	const stopAtFirstProblem = "1"
	return integrityCheck(db, stopAtFirstProblem)
}

func integrityCheck(db *sql.DB, argument string) error {
	var result string
	if err := db.QueryRow("PRAGMA integrity_check(" + argument + ")").Scan(&result); err != nil {
		return err
	}
	if result == "ok" {
		return nil
	}
	words := strings.Fields(strings.TrimPrefix(result, "*** in database main ***"))
	return fmt.Errorf("its pages do not fit together: %.100s", strings.Join(words, " "))
}
