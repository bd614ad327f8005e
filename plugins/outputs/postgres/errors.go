package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// PostgreSQL's error codes. The first two characters of a code are its class.
const (
	classFeatureNotSupported = "0A"
	classDataException       = "22"
	classConstraintViolation = "23"
	classAccessRuleViolation = "42"

	codeNotNullViolation       = "23502"
	codeCheckViolation         = "23514"
	codeInvalidPassword        = "28P01"
	codeInvalidCatalogName     = "3D000"
	codeInsufficientPrivilege  = "42501"
	codeUndefinedColumn        = "42703"
	codeInvalidColumnReference = "42P10"
	codeProgramLimitExceeded   = "54000"
	codeQueryCanceled          = "57014"
)

func inClass(e *pgconn.PgError, class string) bool { return strings.HasPrefix(e.Code, class) }

// isTimeout recognizes our own timeout and the server's statement_timeout.
func isTimeout(err error) bool {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code == codeQueryCanceled
	}
	return pgconn.Timeout(err) || errors.Is(err, context.DeadlineExceeded)
}

// blamesRow reports whether an error is caused by one particular row. Other errors would occur with any row.
func blamesRow(err error) bool {
	e, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return false
	}
	switch e.Code {
	case codeNotNullViolation:
		// A NOT NULL column that the user has added would fail every row, so only our own columns count.
		return hasColumn(e.ColumnName)
	case codeCheckViolation:
		// Without a constraint's name, it is about a partition that is yet to be made.
		return e.ConstraintName != ""
	case codeProgramLimitExceeded:
		// A key can be too long for its index. The other limits are the server's, such as that on transaction ids.
		return strings.HasPrefix(e.Routine, "_bt_") || strings.HasPrefix(e.Routine, "index_form_tuple")
	}
	return inClass(e, classDataException) || inClass(e, classConstraintViolation)
}

var adviceByCode = map[string]string{
	codeInvalidPassword:        "check the user and the password",
	codeInvalidCatalogName:     "create the database, or name another in url",
	codeInsufficientPrivilege:  "the user needs SELECT, INSERT and UPDATE on the tables, and CREATE until they exist",
	codeUndefinedColumn:        "the table is not as Rollcall makes it; rename it, or choose another schema",
	codeInvalidColumnReference: "the table lacks the primary key that Rollcall gives it; restore that, or choose another schema",
}

// failure puts err on one line. The driver's errors name the user, the database and the host, and no password.
func (c *config) failure(action string, err error) error {
	if err == nil {
		return nil
	}
	text := strings.Join(strings.Fields(err.Error()), " ")
	if e, ok := errors.AsType[*pgconn.PgError](err); ok && adviceByCode[e.Code] != "" {
		text += "; " + adviceByCode[e.Code]
	}
	return fmt.Errorf("%s the PostgreSQL schema %q: %s", action, c.Schema, text)
}
