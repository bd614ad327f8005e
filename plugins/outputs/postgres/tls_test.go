package postgres

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/outputtest"
)

func TestVerifyFullTakesOnlyTheServerThatItTrusts(t *testing.T) {
	t.Parallel()
	s := testserver.Postgres(t)
	trusted := testserver.InfluxCertificate(t)
	other := testserver.InfluxCertificate(t)
	pem, err := os.ReadFile(trusted.File)
	if err != nil {
		t.Fatal(err)
	}
	// The server writes the file itself, since it takes only a key that is its own and private.
	s.Query(`COPY (SELECT string_to_table('` + string(pem) + `', E'\n')) TO PROGRAM 'umask 077; cat >both.pem'`)
	for _, setting := range []string{"ssl = on", "ssl_cert_file = 'both.pem'", "ssl_key_file = 'both.pem'"} {
		s.Query("ALTER SYSTEM SET " + setting)
	}
	s.Stop()
	s.Start()

	trusting := s.URL + "?sslmode=verify-full&sslrootcert="
	r := open(t, s, outputtest.Keys{"url": trusting + trusted.File})
	r.Store(outputtest.Poll(0, sdk.FloatValue(21.9)))
	r.expect("SELECT value FROM ~.readings", `{"value":21.9}`)
	r.expect("SELECT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = 'rollcall'", `{"ssl":true}`)

	untrusting := &output{config: config{URL: trusting + other.File, Schema: "plant", Timeout: time.Minute}}
	if err := untrusting.Open(t.Context(), sdk.OutputEnv{}); err == nil ||
		!strings.Contains(err.Error(), "unknown authority") {
		t.Errorf("with another authority, opening gives %v", err)
	}
}
