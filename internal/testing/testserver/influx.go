package testserver

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// Influxd is a real InfluxDB 1.x for a program that is not a test. Tests use [Influx].
type Influxd struct {
	// URL is the server's address, such as http://127.0.0.1:40123.
	URL string
	// CertFile is the server's self-signed certificate, with [InfluxTLS].
	CertFile string

	dir, address   string
	user, password string
	tls            bool
	client         *http.Client
	daemon         daemon
}

func newInfluxd(dir, address string) *Influxd {
	return &Influxd{
		URL:     "http://" + address,
		dir:     dir,
		address: address,
		client:  &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: time.Minute},
	}
}

// StartInfluxd starts the influxd on PATH, with its data and log in dir. The caller must Stop it.
func StartInfluxd(dir string) (*Influxd, error) {
	address, err := freeAddress()
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	s := newInfluxd(dir, address.String())
	return s, s.Start()
}

// InfluxServer is a real InfluxDB 1.x whose methods fail the test on any error.
type InfluxServer struct {
	*Influxd
	t testing.TB
}

// InfluxOption changes how [Influx] sets the server up.
type InfluxOption func(*InfluxServer)

// InfluxAuth makes the server ask for a password, and creates this
// administrator, as whom [InfluxServer.Query] runs.
func InfluxAuth(user, password string) InfluxOption {
	return func(s *InfluxServer) {
		s.user = user
		s.password = password
	}
}

// InfluxTLS makes the server speak HTTPS, with a certificate from [InfluxCertificate].
func InfluxTLS() InfluxOption { return func(s *InfluxServer) { s.tls = true } }

// Influx starts influxd with no databases, and stops it when the test ends.
func Influx(t testing.TB, opts ...InfluxOption) *InfluxServer {
	t.Helper()
	Need(t, "influxd")
	s := &InfluxServer{Influxd: newInfluxd(t.TempDir(), FreeAddress(t)), t: t}
	for _, opt := range opts {
		opt(s)
	}
	if s.tls {
		cert := InfluxCertificate(t)
		s.URL = "https://" + s.address
		s.CertFile = cert.File
		s.client.Transport.(*http.Transport).TLSClientConfig = &tls.Config{RootCAs: cert.Pool}
	}
	t.Cleanup(s.Stop)
	s.Start()
	if s.user != "" {
		password := strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(s.password)
		s.Query("", fmt.Sprintf("CREATE USER %q WITH PASSWORD '%s' WITH ALL PRIVILEGES", s.user, password))
	}
	return s
}

// Builds differ in which of the two keys turns usage reporting off.
const influxConfig = `reporting-enabled = false
reporting-disabled = true
bind-address = "127.0.0.1:0"
[meta]
dir = %q
[data]
dir = %q
wal-dir = %q
query-log-enabled = false
[monitor]
store-enabled = false
[http]
bind-address = %q
log-enabled = false
auth-enabled = %t
https-enabled = %t
https-certificate = %q
`

// Start starts a stopped server on the same port with the same data, and waits until it answers.
func (s *Influxd) Start() error {
	inDir := func(name string) string { return filepath.Join(s.dir, name) }
	config := fmt.Appendf(nil, influxConfig,
		inDir("meta"), inDir("data"), inDir("wal"), s.address, s.user != "", s.tls, s.CertFile)
	if err := os.WriteFile(inDir("influxdb.conf"), config, 0o600); err != nil {
		return err
	}
	cmd := exec.Command("influxd", "run", "-config", inDir("influxdb.conf"))
	cmd.Env = []string{"HOME=" + s.dir} // an INFLUXDB_ variable would override the file
	return s.daemon.start(cmd, inDir("log"), func() bool {
		return answersHTTP(s.client, s.URL+"/ping", http.StatusNoContent)
	})
}

// Stop kills the server and waits until it is gone. What it has acknowledged is on disk.
func (s *Influxd) Stop() { s.daemon.stop(os.Kill) }

// InfluxRow maps columns, and the tags of a GROUP BY, to a string, a bool or a
// [json.Number]. Nulls are left out, and "time" is an RFC 3339 string.
type InfluxRow = map[string]any

// Query runs one InfluxQL statement and returns the rows of all its series.
// A database that does not exist yet has no rows, so that a test can wait for them.
func (s *Influxd) Query(database, statement string) ([]InfluxRow, error) {
	form := url.Values{"db": {database}, "q": {statement}}
	req, err := http.NewRequest(http.MethodPost, s.URL+"/query?"+form.Encode(), nil)
	if err != nil {
		return nil, err
	}
	if s.user != "" {
		req.SetBasicAuth(s.user, s.password)
	}
	resp, err := s.client.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()

	var answer influxAnswer
	decoder := json.NewDecoder(resp.Body)
	decoder.UseNumber()
	if err := decoder.Decode(&answer); err != nil {
		return nil, err
	}
	if answer.Error != "" {
		return nil, errors.New(statement + ": " + answer.Error)
	}
	var rows []InfluxRow
	for _, result := range answer.Results {
		if result.Error != "" && result.Error != "database not found: "+database {
			return nil, errors.New(statement + ": " + result.Error)
		}
		for _, series := range result.Series {
			rows = append(rows, series.rows()...)
		}
	}
	return rows, nil
}

// influxAnswer is the body of an answer to /query.
type influxAnswer struct {
	Error   string
	Results []struct {
		Error  string
		Series []influxSeries
	}
}

type influxSeries struct {
	Tags    InfluxRow
	Columns []string
	Values  [][]any
}

func (s influxSeries) rows() []InfluxRow {
	var rows []InfluxRow
	for _, values := range s.Values {
		row := InfluxRow{}
		maps.Copy(row, s.Tags)
		for i, value := range values {
			if value != nil {
				row[s.Columns[i]] = value
			}
		}
		rows = append(rows, row)
	}
	return rows
}

// Start is [Influxd.Start].
func (s *InfluxServer) Start() {
	s.t.Helper()
	s.must(s.Influxd.Start())
}

// Query is [Influxd.Query].
func (s *InfluxServer) Query(database, statement string) []InfluxRow {
	s.t.Helper()
	rows, err := s.Influxd.Query(database, statement)
	s.must(err)
	return rows
}

func (s *InfluxServer) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatalf("influxd: %v", err)
	}
}
