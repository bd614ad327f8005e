package mongodb

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/readpref"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/connstring"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	layoutRows   = "rows"
	layoutPacked = "packed"

	// serverSelectionTimeout replaces the driver's 30 s of looking for a server. The agent
	// tries again by itself, and meanwhile shows what is wrong.
	serverSelectionTimeout = 3 * time.Second
	closeTimeout           = time.Second

	maxDatabaseNameBytes = 63
)

type config struct {
	URI         string        `toml:"uri" help:"the connection string, with any credentials and TLS options" required:"true" secret:"true" example:"\"mongodb://127.0.0.1:27017\""`
	Database    string        `help:"the database, which is created if it is missing" required:"true" example:"\"plant\""`
	BlockLayout string        `help:"a stream's samples as scaled rows that the shell can read, or packed in a tenth of the size" choices:"rows,packed" default:"rows"`
	Timeout     time.Duration `help:"how long one request, of about 4 MB at most, may take" default:"10s"`
}

// Validate never quotes the uri, or any part of it.
func (c *config) Validate() error {
	errs := []error{c.validateURI()}
	if strings.ContainsAny(c.Database, "/\\. \"$\x00") {
		errs = append(errs, sdk.Invalid("database", `a name cannot hold a space or any of / \ . " $`))
	}
	if len(c.Database) > maxDatabaseNameBytes {
		errs = append(errs, sdk.Invalid("database", "a name has at most %d bytes", maxDatabaseNameBytes))
	}
	if c.Timeout <= 0 {
		errs = append(errs, sdk.Invalid("timeout", "it must be above zero"))
	}
	return errors.Join(errs...)
}

func (c *config) validateURI() error {
	if c.URI == "" {
		return nil // The agent reports a missing one.
	}
	if strings.Count(c.URI, "@") > 1 {
		// The driver can take the rest of a password for a host, which its errors then name.
		return sdk.Invalid("uri", "it has more than one @; write one that is part of a password or an option as %%40")
	}
	parsed, err := parseOffline(c.URI)
	if err != nil {
		return sdk.Invalid("uri", "%v", err) // The driver keeps the string out of these errors.
	}

	unacknowledged := parsed.WNumberSet && parsed.WNumber == 0
	unjournaled := parsed.JSet && !parsed.J
	if unacknowledged || unjournaled {
		return sdk.Invalid("uri", "writes are always acknowledged and journaled, so that none is lost; remove w=0 or journal=false")
	}
	if err := parsed.Validate(); err != nil {
		return sdk.Invalid("uri", "its credentials or options are incomplete, or contradict each other")
	}
	return nil
}

// parseOffline reads a mongodb+srv string as a plain one, without the options
// that only it may have, because the driver's parser would ask DNS.
func parseOffline(uri string) (*connstring.ConnString, error) {
	rest, isSRV := strings.CutPrefix(uri, "mongodb+srv://")
	if !isSRV {
		return connstring.Parse(uri)
	}
	base, query, hasQuery := strings.Cut("mongodb://"+rest, "?")
	if !hasQuery {
		return connstring.Parse(base)
	}
	kept := slices.DeleteFunc(strings.Split(query, "&"), func(option string) bool {
		return strings.HasPrefix(strings.ToLower(option), "srv")
	})
	return connstring.Parse(base + "?" + strings.Join(kept, "&"))
}

func (c *config) connect() (client *mongo.Client, majority bool, err error) {
	opts := options.Client().SetAppName("rollcall").SetServerSelectionTimeout(serverSelectionTimeout).ApplyURI(c.URI)
	// Without a majority, a change of primary can roll back a write that was acknowledged.
	concern := &writeconcern.WriteConcern{W: writeconcern.WCMajority, Journal: new(true)}
	if opts.WriteConcern != nil && opts.WriteConcern.W != nil {
		concern.W = opts.WriteConcern.W
	}
	opts.SetWriteConcern(concern)
	// A merge must start from the latest document, which a secondary may lack.
	opts.SetReadPreference(readpref.Primary())

	client, err = mongo.Connect(opts)
	return client, concern.W == writeconcern.WCMajority, err
}

// failure keeps only the text of err, and that without the secrets.
func (c *config) failure(action string, err error) error {
	if err == nil {
		return nil
	}
	text := strings.ReplaceAll(err.Error(), c.URI, "[uri]")
	if parsed, err := parseOffline(c.URI); err == nil && parsed.Password != "" {
		text = strings.ReplaceAll(text, parsed.Password, "[password]")
	}
	return fmt.Errorf("%s the MongoDB database %q: %s", action, c.Database, text)
}
