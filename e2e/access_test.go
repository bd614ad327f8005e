package e2e

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rollcall-agent/rollcall/internal/testing/rig"
	"github.com/rollcall-agent/rollcall/sim/plant"
)

func TestWithNoTokenAnyoneReadsAndOnlyTheOwnerActs(t *testing.T) {
	s, _ := newPlantSite(t, plant.Config{Transmitters: 1}, "200ms", "[agent]\nlisten = '127.0.0.1:0'\n")
	agent := s.start()
	url := s.consoleURL()
	actions := map[string]string{"backfill": `{"from":"-1m"}`, "stream/start": "{}", "stream/stop": "{}"}
	for action, body := range actions {
		for _, token := range []string{"", "not-the-token-at-all"} {
			got := callAPI(t, nil, url+"/api/v1/"+action, token, body)
			if got.status != http.StatusUnauthorized || !strings.Contains(got.body, "rollcall status") {
				t.Errorf("%s with the token %q: %v", action, token, got)
			}
		}
	}

	token := s.findInStatus(regexp.QuoteMeta(url) + `/#token=(\S+)`)
	var status struct {
		TokenFile string `json:"token_file"`
	}
	asJSON := s.Do("status", "--json").Stdout
	must(t, json.Unmarshal([]byte(asJSON), &status))
	if got := strings.TrimSpace(readFile(t, status.TokenFile)); got != token {
		t.Errorf("the file has the token %q, and the link has %q", got, token)
	}

	info, err := os.Stat(status.TokenFile)
	must(t, err)
	if info.Mode().Perm() != 0o600 {
		t.Errorf("the token's file has the mode %v", info.Mode())
	}

	t.Log("the token is nowhere else")
	checkTokenIsNotShown(t, s, agent, url, token, asJSON)

	t.Log("it outlasts a restart")
	s.start()
	stop := s.consoleURL() + "/api/v1/stream/stop"
	assertMatches(t, callAPI(t, nil, stop, token, "{}").body, "has no stream input")

	t.Log("a token in the pipeline takes its place")
	const chosen = "a-token-that-was-chosen"
	must(t, s.Write("rollcall.toml", s.readFile("rollcall.toml")+fmt.Sprintf("token = %q\n", chosen)))
	s.expect(0, "reload")
	if got := callAPI(t, nil, stop, token, "{}"); got.status != http.StatusUnauthorized {
		t.Errorf("with the agent's own token: %v", got)
	}

	assertMatches(t, callAPI(t, nil, stop, chosen, "{}").body, "has no stream input")
	if shown := s.Do("status").Stdout; strings.Contains(shown, "#token") || strings.Contains(shown, chosen) {
		t.Errorf("status shows a token:\n%s", shown)
	}
}

// checkTokenIsNotShown searches the routes, a backup and the log for the token. It stops the agent, to have its whole log.
func checkTokenIsNotShown(t *testing.T, s *site, agent *rig.Agent, url, token, asJSON string) {
	shown := map[string]string{"status --json": asJSON}
	for _, route := range []string{"/", "/healthz", "/metrics", "/api/v1/access", "/api/v1/status", "/api/v1/pipeline",
		"/api/v1/alerts"} {
		got := callAPI(t, nil, url+route, "", "")
		if got.status != http.StatusOK {
			t.Errorf("%s: %v", route, got)
		}
		shown[route] = got.body
	}

	s.expect(0, "backup", "copy")
	must(t, filepath.WalkDir(filepath.Join(s.Dir, "copy"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			shown[path] = readFile(t, path)
		}
		return err
	}))

	must(t, agent.Stop())
	shown["the log"] = s.Log() + s.readFile("stdout")
	for place, text := range shown {
		if strings.Contains(text, token) {
			t.Errorf("the token is in %s", place)
		}
	}
}

func TestAnAddressOtherThanLoopbackHasTLSByDefault(t *testing.T) {
	const token = "a-token-for-the-api"
	listen, address := onAllAddresses(t)
	s, _ := newPlantSite(t, plant.Config{Transmitters: 1}, "200ms",
		fmt.Sprintf("[agent]\nlisten = %q\ntoken = %q\n", listen, token))

	agent := s.start()
	if url := s.consoleURL(); url != "https://"+address {
		t.Fatalf("the console is at %s", url)
	}
	plain := callAPI(t, nil, "http://"+address+"/api/v1/status", token, "")
	if plain.status != http.StatusBadRequest {
		t.Errorf("over plain HTTP: %v", plain)
	}

	assertMatches(t, plain.body, "https://", "plain_http")

	trust := &tls.Config{RootCAs: x509.NewCertPool()}
	trust.RootCAs.AppendCertsFromPEM([]byte(readFile(t, s.findInStatus(`(\S+authority\.crt)`))))
	fingerprint := s.findInStatus(`SHA-256 fingerprint (\w+)`)
	trust.VerifyConnection = func(state tls.ConnectionState) error {
		if got := fmt.Sprintf("%x", sha256.Sum256(state.PeerCertificates[0].Raw)); got != fingerprint {
			return fmt.Errorf("the fingerprint is %s, and status has shown %s", got, fingerprint)
		}
		return nil
	}

	assertMatches(t, callAPI(t, trust, "https://"+address+"/metrics", token, "").body, "rollcall_store_bytes")

	t.Log("the certificate outlasts a restart")
	must(t, agent.Stop())
	agent = s.start()
	assertMatches(t, callAPI(t, trust, s.consoleURL()+"/healthz", "", "").body, `"ok":true`)

	t.Log("a new name needs no new trust")
	must(t, s.Write("rollcall.toml", s.readFile("rollcall.toml")+"allowed_hosts = ['rollcall.plant.example']\n"))
	s.expect(0, "reload")
	fingerprint = s.findInStatus(`SHA-256 fingerprint (\w+)`)
	trust.ServerName = "rollcall.plant.example"
	assertMatches(t, callAPI(t, trust, "https://"+address+"/healthz", "", "").body, `"ok":true`)

	t.Log("plain_http opts out, at a restart")
	must(t, s.Write("rollcall.toml", s.readFile("rollcall.toml")+"plain_http = true\n"))
	assertMatches(t, s.Do("reload").Stderr, "takes a restart")
	must(t, agent.Stop())
	s.start()
	if url := s.consoleURL(); url != "http://"+address {
		t.Fatalf("the console is at %s", url)
	}

	assertMatches(t, callAPI(t, nil, "http://"+address+"/api/v1/status", token, "").body, `"running":true`)
	if got := callAPI(t, nil, "http://"+address+"/api/v1/status", "", ""); got.status != http.StatusUnauthorized {
		t.Errorf("with no token: %v", got)
	}
}
