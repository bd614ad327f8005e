package postgres

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// cachedDescriptions is more than the output has statements.
const cachedDescriptions = 64

type config struct {
	URL      string        `toml:"url" help:"the connection URL, with the user, the database and any TLS options" required:"true" secret:"true" example:"\"postgres://rollcall@127.0.0.1:5432/plant\""`
	Password string        `help:"the user's password, which needs no escaping here as it does in url" secret:"true" example:"\"${POSTGRES_PASSWORD}\""`
	Schema   string        `help:"the schema of the tables, which is created if it is missing" default:"rollcall"`
	Timeout  time.Duration `help:"how long connecting, or one transaction of about 5,000 rows, may take" default:"10s"`
}

// Validate never quotes the url. It leaves its options to the driver, whose parser reads the files that they name.
func (c *config) Validate() error {
	var errs []error
	refuse := func(when bool, key, message string) {
		if when {
			errs = append(errs, sdk.Invalid(key, "%s", message))
		}
	}
	scheme, rest, _ := strings.Cut(c.URL, "://")
	at := strings.LastIndex(rest, "@")
	switch {
	case c.URL == "": // the agent reports a missing one
	case scheme != "postgres" && scheme != "postgresql" || rest == "":
		refuse(true, "url", `give a URL such as "postgres://rollcall@127.0.0.1:5432/plant"`)
	case at > 0 && strings.ContainsAny(rest[:at], "@/?#"):
		// The driver can take part of such a password for a host or a database, which errors name.
		refuse(true, "url", "it has one of @ / ? # before its last @; move a password to the key password, and write any other @ as %40")
	}
	refuse(c.Schema == "" || len(c.Schema) > 63 || strings.Contains(c.Schema, "\x00"), "schema", "a name has 1 to 63 bytes, and no NUL")
	refuse(strings.HasPrefix(c.Schema, "pg_"), "schema", "PostgreSQL keeps the names that start with pg_ for itself")
	refuse(c.Timeout <= 0, "timeout", "it must be above zero")
	return errors.Join(errs...)
}

func (c *config) parse() (*pgx.ConnConfig, error) {
	settings, err := pgx.ParseConfig(c.URL)
	if err != nil {
		if e, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
			e.ConnString = "url" // which its text quotes
		}
		return nil, err
	}
	settings.Password = cmp.Or(c.Password, settings.Password)
	// A named statement stays on a server's connection, which PgBouncer gives to another client after each
	// transaction. The modes that ask for no description cannot send our arrays, so url has no say in this.
	settings.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	settings.DescriptionCacheCapacity = cachedDescriptions
	params := settings.RuntimeParams
	params["application_name"] = cmp.Or(params["application_name"], "rollcall")
	params["client_encoding"] = "UTF8" // or a database in another encoding takes our bytes for its own
	return settings, nil
}

var advice = map[string]string{
	"28P01": "check the user and the password",
	"3D000": "create the database, or name another in url",
	"42501": "the user needs SELECT, INSERT and UPDATE on the tables, and CREATE until they exist",
	"42703": "the table is not as Rollcall makes it; rename it, or choose another schema",
	"42P10": "the table lacks the primary key that Rollcall gives it; restore that, or choose another schema",
}

// failure puts err on one line. The driver's errors name the user, the database and the host, and no password.
func (c *config) failure(doing string, err error) error {
	if err == nil {
		return nil
	}
	text := strings.Join(strings.Fields(err.Error()), " ")
	if e, ok := errors.AsType[*pgconn.PgError](err); ok && advice[e.Code] != "" {
		text += "; " + advice[e.Code]
	}
	return fmt.Errorf("%s the PostgreSQL schema %q: %s", doing, c.Schema, text)
}
