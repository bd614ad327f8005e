package tlsconfig

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
)

func TestACertificateAndItsKeyGoTogether(t *testing.T) {
	for _, c := range []struct {
		settings Settings
		want     string
	}{
		{Settings{Cert: "client.pem"}, "tls.cert: it needs tls.key"},
		{Settings{Key: "client.key"}, "tls.key: it needs tls.cert"},
	} {
		if err := c.settings.Validate(); err == nil || err.Error() != c.want {
			t.Errorf("%+v gives %v, want %s", c.settings, err, c.want)
		}
	}
	if err := (Settings{Cert: "missing.pem", Key: "missing.key"}).Validate(); err != nil {
		t.Errorf("both together give %v", err)
	}
}

func TestWithNoSettingsTheSystemsAuthoritiesAreTrusted(t *testing.T) {
	config, err := Settings{}.Load()
	if err != nil {
		t.Fatal(err)
	}
	if config.RootCAs != nil || config.InsecureSkipVerify || len(config.Certificates) > 0 {
		t.Errorf("the configuration is %+v", config)
	}
}

func TestTheFilesAreLoaded(t *testing.T) {
	server := testserver.InfluxCertificate(t)
	client := testserver.InfluxCertificate(t)
	config, err := Settings{CA: server.File, Cert: client.File, Key: client.File, ServerName: "db.test"}.Load()
	if err != nil {
		t.Fatal(err)
	}
	if !config.RootCAs.Equal(server.Pool) {
		t.Error("the authorities are not those of the file")
	}
	if len(config.Certificates) != 1 || config.ServerName != "db.test" {
		t.Errorf("there are %d certificates, and the server's name is %q", len(config.Certificates), config.ServerName)
	}
}

func TestAFileThatCannotBeUsedIsNamedByItsKey(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "missing.pem")
	notPEM := filepath.Join(t.TempDir(), "notes.txt")
	if err := os.WriteFile(notPEM, []byte("no certificate"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		settings Settings
		want     string
	}{
		{Settings{CA: missing}, "reading tls.ca: open " + missing},
		{Settings{CA: notPEM}, "reading tls.ca: " + notPEM + " holds no PEM certificate"},
		{Settings{Cert: notPEM, Key: notPEM}, "reading tls.cert and tls.key: "},
	} {
		_, err := c.settings.Load()
		if err == nil || !strings.HasPrefix(err.Error(), c.want) {
			t.Errorf("%+v gives %v, want %s", c.settings, err, c.want)
		}
	}
}
