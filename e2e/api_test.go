package e2e

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/sim/plant"
)

func TestTheAPIAnswersOverTLSAndRefusesWhatItShould(t *testing.T) {
	const token = "a-token-for-the-api"
	cert := testserver.InfluxCertificate(t)
	s, _ := newPlantSite(t, plant.Config{Transmitters: 2}, "200ms", fmt.Sprintf(
		`[agent]
listen = '127.0.0.1:0'
token = %q
tls = { cert = %q, key = %[2]q }
allowed_hosts = ['rollcall.plant.example']
%s`, token, cert.File, toFile))

	s.start()
	s.collect(0)
	url := s.consoleURL()
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: cert.Pool}}
	defer transport.CloseIdleConnections()
	for _, c := range []struct {
		request, header, body string
		status                int
		has                   string
	}{
		{"GET /", "Authorization: ", "", 200, "<title>Rollcall"},
		{"GET /vendor/uplot-LICENSE.txt", "Authorization: ", "", 200, "MIT License"},
		{"GET /healthz", "Authorization: ", "", 200, `"ok":true`},
		{"GET /metrics", "", "", 200, `rollcall_devices{input="env"`},
		{"GET /api/v1/status", "Host: rollcall.plant.example", "", 200, `"running":true`},
		{"GET /api/v1/status", "Origin: " + url, "", 200, `"running":true`},
		{"GET /api/v1/roll-call?search=002", "", "", 200, `"total":1`},

		{"GET /metrics", "Authorization: ", "", 401, "token"},
		{"GET /api/v1/pipeline", "Authorization: Bearer " + token + "x", "", 401, "token"},
		{"GET /api/v1/stream/live", "Authorization: ", "", 401, "token"},
		{"POST /api/v1/stream/stop", "Authorization: ", "{}", 401, "token"},
		{"GET /", "Host: other.example", "", 403, "allowed_hosts"},
		{"POST /api/v1/backfill", "Origin: https://other.example", "{}", 403, "other sites"},
		{"GET /api/v1/status", "Sec-Fetch-Site: cross-site", "", 403, "other sites"},
		{"GET /api/v1/stream/stop", "", "", 405, ""},
		{"POST /api/v1/backfill", "Content-Type: text/plain", "{}", 415, "application/json"},
		{"POST /api/v1/backfill", "", strings.Repeat(" ", 65<<10), 413, "at most"},
		{"POST /api/v1/backfill", "", `{"form":"-1h"}`, 400, "form"},
		{"GET /api/v1/gaps?devise=x", "", "", 400, "devise"},
		{"GET /api/v1/roll-call?limit=10001", "", "", 400, "limit"},
		{"GET /api/v1/device?input=env&device=th-001&from=-400d", "", "", 400, "at most a year"},
		{"GET /api/v1/device?input=env&device=th-003", "", "", 404, "no device"},
		{"GET /api/v1/stream/curve?run=x", "", "", 404, "no run"},
		{"GET /api/v1/members", "", "", 404, "no fleet"},
	} {
		method, path, _ := strings.Cut(c.request, " ")
		request, err := http.NewRequestWithContext(t.Context(), method, url+path, strings.NewReader(c.body))
		must(t, err)
		request.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}}
		name, value, given := strings.Cut(c.header, ": ")
		if name == "Host" {
			request.Host = value
		} else if given {
			request.Header.Set(name, value)
		}
		response, err := transport.RoundTrip(request)
		must(t, err)
		text, err := io.ReadAll(response.Body)
		response.Body.Close()
		if err != nil || response.StatusCode != c.status || !strings.Contains(string(text), c.has) {
			t.Errorf("%s with %q: %s, %v: %.300s", c.request, c.header, response.Status, err, text)
		}
	}

	awaitGoodDevicesInMetrics(t, transport, url, token)
}

func awaitGoodDevicesInMetrics(t *testing.T, transport *http.Transport, url, token string) {
	// A busy machine can cost a device any one slot.
	testserver.Eventually(t, "two Good devices in the metrics", func() bool {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url+"/metrics", nil)
		must(t, err)
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := transport.RoundTrip(request)
		must(t, err)
		defer response.Body.Close()
		text, err := io.ReadAll(response.Body)
		must(t, err)
		return strings.Contains(string(text), `rollcall_devices{input="env",quality="Good"} 2`)
	})
}
