package postgres

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	// cachedDescriptions is more than the output has statements.
	cachedDescriptions = 64
	maxSchemaNameBytes = 63
)

type config struct {
	URL      string        `toml:"url" help:"the connection URL, with the user, the database and any TLS options" required:"true" secret:"true" example:"\"postgres://rollcall@127.0.0.1:5432/plant\""`
	Password string        `help:"the user's password, which needs no escaping here as it does in url" secret:"true" example:"\"${POSTGRES_PASSWORD}\""`
	Schema   string        `help:"the schema of the tables, which is created if it is missing" default:"rollcall"`
	Timeout  time.Duration `help:"how long connecting, or one transaction of about 5,000 rows, may take" default:"10s"`
}

// Validate never quotes the url. It leaves its options to the driver, whose parser reads the files that they name.
func (c *config) Validate() error {
	errs := []error{c.validateURL()}
	if c.Schema == "" || len(c.Schema) > maxSchemaNameBytes || strings.Contains(c.Schema, "\x00") {
		errs = append(errs, sdk.Invalid("schema", "a name has 1 to %d bytes, and no NUL", maxSchemaNameBytes))
	}
	if strings.HasPrefix(c.Schema, "pg_") {
		errs = append(errs, sdk.Invalid("schema", "PostgreSQL keeps the names that start with pg_ for itself"))
	}
	if c.Timeout <= 0 {
		errs = append(errs, sdk.Invalid("timeout", "it must be above zero"))
	}
	return errors.Join(errs...)
}

func (c *config) validateURL() error {
	if c.URL == "" {
		return nil // The agent reports a missing one.
	}
	scheme, rest, _ := strings.Cut(c.URL, "://")
	if (scheme != "postgres" && scheme != "postgresql") || rest == "" {
		return sdk.Invalid("url", `give a URL such as "postgres://rollcall@127.0.0.1:5432/plant"`)
	}
	if at := strings.LastIndex(rest, "@"); at > 0 && strings.ContainsAny(rest[:at], "@/?#") {
		// The driver can take part of such a password for a host or a database, which its errors then name.
		return sdk.Invalid("url", "it has one of @ / ? # before its last @; "+
			"move a password to the key password, and write any other @ as %%40")
	}
	return nil
}

func (c *config) parse() (*pgx.ConnConfig, error) {
	settings, err := pgx.ParseConfig(c.URL)
	if err != nil {
		if e, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
			e.ConnString = "url" // The error's text quotes this field.
		}
		return nil, err
	}
	settings.Password = cmp.Or(c.Password, settings.Password)
	// Named statements cannot be used: they stay on a server connection, which PgBouncer gives to another client after
	// each transaction. The modes that skip the statement's description cannot send our arrays. So this mode overrides
	// any in the URL.
	settings.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	settings.DescriptionCacheCapacity = cachedDescriptions
	params := settings.RuntimeParams
	params["application_name"] = cmp.Or(params["application_name"], "rollcall")
	// Without this, a database in another encoding would read our UTF-8 as that encoding.
	params["client_encoding"] = "UTF8"
	return settings, nil
}
