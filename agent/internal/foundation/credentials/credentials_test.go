package credentials

import (
	"crypto/x509"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newKeeper(dir string) *Keeper { return New(dir, slog.New(slog.DiscardHandler)) }

func leaf(t *testing.T, k *Keeper, settings config.Agent, reached net.IP) *x509.Certificate {
	t.Helper()
	pair, err := k.Certificate(settings, reached)
	must(t, err)
	return pair.Leaf
}

// trusted returns what a client has once it has copied the authority's file.
func trusted(t *testing.T, k *Keeper) *x509.CertPool {
	t.Helper()
	text, err := os.ReadFile(k.AuthorityFile())
	must(t, err)
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(text)
	return pool
}

func TestAClientsTrustOutlastsRenewalsAndWrongClocks(t *testing.T) {
	k := newKeeper(t.TempDir())
	now := time.Date(2090, 1, 1, 0, 0, 0, 0, time.UTC)
	k.now = func() time.Time { return now }
	last := leaf(t, k, config.Agent{}, nil)
	roots := trusted(t, k)
	renewals := 0
	for now = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC); now.Year() < 2032; now = now.Add(10 * day) {
		c := leaf(t, k, config.Agent{}, nil)
		for _, clientsClock := range []time.Time{now.Add(-time.Hour), now.Add(20 * day)} {
			_, err := c.Verify(x509.VerifyOptions{Roots: roots, DNSName: "localhost", CurrentTime: clientsClock})
			must(t, err)
		}
		if !c.Equal(last) {
			renewals++
		}
		last = c
	}
	if renewals != 3 {
		t.Errorf("%d renewals, want one for the clock and two for age", renewals)
	}
}

func TestTheCertificateNamesEveryWayToTheAgent(t *testing.T) {
	dir := t.TempDir()
	k := newKeeper(dir)
	settings := config.Agent{
		Listen: "Gateway.example:8470",
		Access: config.Access{Hosts: []string{"proxy.example", "192.0.2.1", "网关", "fe80::1%eth0", ""}},
	}
	leaf(t, k, settings, net.ParseIP("192.0.2.2"))
	c := leaf(t, k, settings, net.ParseIP("2001:db8::3"))
	for _, host := range []string{
		"localhost", "127.0.0.1", "::1", "gateway.example", "proxy.example", "192.0.2.1", "192.0.2.2", "2001:db8::3",
	} {
		must(t, c.VerifyHostname(host))
	}
	for _, reached := range []string{"", "192.0.2.2", "127.0.0.9"} {
		if !leaf(t, newKeeper(dir), settings, net.ParseIP(reached)).Equal(c) {
			t.Errorf("after a restart, a client at %q is shown another certificate", reached)
		}
	}
}

func TestEveryFileIsPrivateAndIsMadeAgainIfDamaged(t *testing.T) {
	for _, name := range []string{tokenFile, authorityFile, authorityKeyFile, serverFile} {
		dir := t.TempDir()
		k := newKeeper(dir)
		k.Token()
		leaf(t, k, config.Agent{}, nil)
		info, err := os.Stat(k.path(name))
		must(t, err)
		if info.Mode().Perm() != 0o600 && runtime.GOOS != "windows" {
			t.Errorf("%s has the mode %v", name, info.Mode())
		}
		must(t, os.Truncate(k.path(name), 3))

		k = newKeeper(dir)
		token := k.Token()
		if saved, err := ReadToken(k.TokenFile()); err != nil || saved != token {
			t.Errorf("with %s damaged, the token is %q and its file has %q, %v", name, token, saved, err)
		}
		c := leaf(t, k, config.Agent{}, nil)
		if _, err := c.Verify(x509.VerifyOptions{Roots: trusted(t, k)}); err != nil {
			t.Errorf("with %s damaged: %v", name, err)
		}
	}
}

func TestCredentialsThatCannotBeSavedLastForTheRun(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, folderName), nil, 0o600))
	k := newKeeper(dir)
	if token := k.Token(); !config.IsToken(token) || token != k.Token() {
		t.Errorf("the token is %q, and then %q", token, k.Token())
	}
	if first := leaf(t, k, config.Agent{}, nil); !first.Equal(leaf(t, k, config.Agent{}, nil)) {
		t.Error("the certificate has changed")
	}
}
