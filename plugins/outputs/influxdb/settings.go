package influxdb

import (
	"cmp"
	"encoding/base64"
	"errors"
	"net/url"
	"strings"
	"time"
	"unicode"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/tlsconfig"
)

type config struct {
	URL             string             `toml:"url" help:"the server's address, without credentials" required:"true" example:"\"http://127.0.0.1:8086\""`
	Database        string             `help:"the database, for 1.x and 3" example:"\"plant\""`
	RetentionPolicy string             `help:"the retention policy, for 1.x; by default the database's own" example:"\"one_year\""`
	CreateDatabase  bool               `help:"create a 1.x database that is missing" default:"true"`
	Org             string             `help:"the organization, for 2.x" example:"\"acme\""`
	Bucket          string             `help:"the bucket, for 2.x" example:"\"plant\""`
	Username        string             `help:"the user, for 1.x" example:"\"rollcall\""`
	Password        string             `help:"the user's password" secret:"true" example:"\"${INFLUX_PASSWORD}\""`
	Token           string             `help:"the API token, for 2.x and 3" secret:"true" example:"\"${INFLUX_TOKEN}\""`
	Version         int                `help:"the write API; by default 2 with a bucket, 3 with a database and a token, and otherwise 1" min:"1" max:"3" example:"3"`
	Path            string             `help:"the path that takes writes, if it is not the API's usual one" example:"\"/influxdb/v1/write\""`
	Unsigned        bool               `help:"write unsigned points as unsigned fields, which 1.x lacks, and not as signed ones" default:"false"`
	Rename          []rename           `help:"other names for fields whose type the database refuses"`
	AllowVictoria   bool               `toml:"allow_victoriametrics" help:"write to VictoriaMetrics, although it turns text into 0 and doubles what is sent twice" default:"false"`
	Gzip            bool               `help:"compress requests" default:"false"`
	Timeout         time.Duration      `help:"how long one request may take" default:"10s"`
	TLS             tlsconfig.Settings `toml:"tls" help:"how an https server is trusted, and how to prove who is calling"`
}

func (c *config) version() int {
	switch {
	case c.Version != 0:
		return c.Version
	case c.Bucket != "" || c.Org != "":
		return 2
	case c.Token != "" && c.RetentionPolicy == "":
		return 3
	}
	return 1
}

// Validate never quotes a value, since any of them could hold a secret by mistake.
func (c *config) Validate() error {
	errs := []error{c.validateURL(), c.validateDestination(), c.validateCredentials()}
	if (c.Path != "" && c.Path[0] != '/') || strings.ContainsAny(c.Path, "?#") {
		errs = append(errs, sdk.Invalid("path", `give a path alone, such as "/write"`))
	}
	if c.Timeout <= 0 {
		errs = append(errs, sdk.Invalid("timeout", "it must be above zero"))
	}
	for i, r := range c.Rename {
		errs = append(errs, r.validate(i))
	}
	errs = append(errs, c.TLS.Validate())
	return errors.Join(errs...)
}

func (c *config) validateURL() error {
	if c.URL == "" {
		return nil // The agent reports a missing one.
	}
	if strings.ContainsAny(c.URL, "@?#") {
		return sdk.Invalid("url", "give the address alone; credentials go in username and password, or in token")
	}
	u, err := url.Parse(c.URL)
	if err != nil || u.Hostname() == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return sdk.Invalid("url", `give an address such as "http://127.0.0.1:8086"`)
	}
	if u.Scheme == "http" && c.TLS != (tlsconfig.Settings{}) {
		return sdk.Invalid("tls", "it has no effect unless url starts with https://")
	}
	return nil
}

// validateDestination checks the settings that depend on the version of the API.
func (c *config) validateDestination() error {
	version := c.version()
	var errs []error
	if version == 2 {
		errs = append(errs, c.validateBucket())
	} else {
		errs = append(errs, c.validateDatabase())
	}
	if version != 1 && c.RetentionPolicy != "" {
		errs = append(errs, sdk.Invalid("retention_policy", "it is only for version 1"))
	}
	if version == 1 && c.Unsigned {
		errs = append(errs, sdk.Invalid("unsigned", "InfluxDB 1.x has no unsigned fields"))
	}
	return errors.Join(errs...)
}

func (c *config) validateBucket() error {
	var errs []error
	if c.Bucket == "" {
		errs = append(errs, sdk.Invalid("bucket", "InfluxDB 2 needs a bucket"))
	}
	if c.Org == "" {
		errs = append(errs, sdk.Invalid("org", "InfluxDB 2 needs an org"))
	}
	if c.Database != "" {
		errs = append(errs, sdk.Invalid("database", "InfluxDB 2 has buckets; give either database, or org and bucket"))
	}
	return errors.Join(errs...)
}

func (c *config) validateDatabase() error {
	var errs []error
	if c.Database == "" {
		errs = append(errs, sdk.Invalid("database", "give a database, or for InfluxDB 2 an org and a bucket"))
	}
	if c.Bucket != "" {
		errs = append(errs, sdk.Invalid("bucket", "it is only for version 2"))
	}
	if c.Org != "" {
		errs = append(errs, sdk.Invalid("org", "it is only for version 2"))
	}
	return errors.Join(errs...)
}

func (c *config) validateCredentials() error {
	var errs []error
	if c.Token != "" && c.Username != "" {
		errs = append(errs, sdk.Invalid("token", "give either a token, or a username and password"))
	}
	if c.Password != "" && c.Username == "" {
		errs = append(errs, sdk.Invalid("password", "it needs a username"))
	}
	if strings.ContainsFunc(c.Token, unicode.IsControl) {
		errs = append(errs, sdk.Invalid("token", "it has a line break or another control character"))
	}
	return errors.Join(errs...)
}

// writeURL always names the precision: version 3 otherwise guesses it from the size of each time.
func (c *config) writeURL() (*url.URL, error) {
	u, err := url.Parse(c.URL)
	if err != nil {
		return nil, errors.New("url is not an address")
	}
	path := "/write"
	query := url.Values{"db": {c.Database}, "precision": {"ns"}}
	switch c.version() {
	case 2:
		path = "/api/v2/write"
		query = url.Values{"org": {c.Org}, "bucket": {c.Bucket}, "precision": {"ns"}}
	case 3:
		path = "/api/v3/write_lp"
		query.Set("precision", "nanosecond")
	}
	if c.RetentionPolicy != "" {
		query.Set("rp", c.RetentionPolicy)
	}
	u = u.JoinPath(cmp.Or(c.Path, path))
	u.RawQuery = query.Encode()
	return u, nil
}

// authorization returns the two words of the header, or none.
func (c *config) authorization() (scheme, credentials string) {
	switch {
	case c.Username != "":
		return "Basic", base64.StdEncoding.EncodeToString([]byte(c.Username + ":" + c.Password))
	case c.Token == "":
		return "", ""
	case c.version() == 3:
		return "Bearer", c.Token
	}
	return "Token", c.Token
}
