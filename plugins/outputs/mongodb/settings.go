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

	// searchTime replaces the driver's 30 s of looking for a server. The agent
	// tries again by itself, and meanwhile shows what is wrong.
	searchTime = 3 * time.Second
	farewell   = time.Second
)

type config struct {
	URI         string        `toml:"uri" help:"the connection string, with any credentials and TLS options" required:"true" secret:"true" example:"\"mongodb://127.0.0.1:27017\""`
	Database    string        `help:"the database, which is created if it is missing" required:"true" example:"\"plant\""`
	BlockLayout string        `help:"a stream's samples as scaled rows that the shell can read, or packed in a tenth of the size" choices:"rows,packed" default:"rows"`
	Timeout     time.Duration `help:"how long one request, of about 4 MB at most, may take" default:"10s"`
}

// Validate never quotes the uri, or any part of it.
func (c *config) Validate() error {
	var errs []error
	refuse := func(when bool, key, message string) {
		if when {
			errs = append(errs, sdk.Invalid(key, "%s", message))
		}
	}
	switch parsed, err := parseOffline(c.URI); {
	case c.URI == "": // the agent reports a missing one
	case strings.Count(c.URI, "@") > 1:
		// The driver can take the rest of a password for a host, which errors name.
		refuse(true, "uri", "it has more than one @; write one that is part of a password or an option as %40")
	case err != nil:
		refuse(true, "uri", err.Error()) // the driver keeps the string out of these
	case parsed.WNumberSet && parsed.WNumber == 0, parsed.JSet && !parsed.J:
		refuse(true, "uri", "writes are always acknowledged and journaled, so that none is lost; remove w=0 or journal=false")
	default:
		refuse(parsed.Validate() != nil, "uri", "its credentials or options are incomplete, or contradict each other")
	}
	refuse(strings.ContainsAny(c.Database, "/\\. \"$\x00"), "database", `a name cannot hold a space or any of / \ . " $`)
	refuse(len(c.Database) > 63, "database", "a name has at most 63 bytes")
	refuse(c.Timeout <= 0, "timeout", "it must be above zero")
	return errors.Join(errs...)
}

// parseOffline reads a mongodb+srv string as a plain one, without the options
// that only it may have, because the driver's parser would ask DNS.
func parseOffline(uri string) (*connstring.ConnString, error) {
	if rest, ok := strings.CutPrefix(uri, "mongodb+srv://"); ok {
		uri = "mongodb://" + rest
		if base, query, ok := strings.Cut(uri, "?"); ok {
			kept := slices.DeleteFunc(strings.Split(query, "&"), func(option string) bool {
				return strings.HasPrefix(strings.ToLower(option), "srv")
			})
			uri = base + "?" + strings.Join(kept, "&")
		}
	}
	return connstring.Parse(uri)
}

func (c *config) connect() (client *mongo.Client, majority bool, err error) {
	opts := options.Client().SetAppName("rollcall").SetServerSelectionTimeout(searchTime).ApplyURI(c.URI)
	// Short of a majority, a change of primary can take back what was acknowledged.
	concern := &writeconcern.WriteConcern{W: writeconcern.WCMajority, Journal: new(true)}
	if opts.WriteConcern != nil && opts.WriteConcern.W != nil {
		concern.W = opts.WriteConcern.W
	}
	// A merge must start from the latest document, which a secondary may lack.
	client, err = mongo.Connect(opts.SetWriteConcern(concern).SetReadPreference(readpref.Primary()))
	return client, concern.W == writeconcern.WCMajority, err
}

// failure keeps only the text of err, and that without the secrets.
func (c *config) failure(doing string, err error) error {
	if err == nil {
		return nil
	}
	text := strings.ReplaceAll(err.Error(), c.URI, "[uri]")
	if parsed, err := parseOffline(c.URI); err == nil && parsed.Password != "" {
		text = strings.ReplaceAll(text, parsed.Password, "[password]")
	}
	return fmt.Errorf("%s the MongoDB database %q: %s", doing, c.Database, text)
}
