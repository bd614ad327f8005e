package e2e

import (
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
)

// httpAnswer is the status and the body of an answer.
type httpAnswer struct {
	status int
	body   string
}

// callAPI sends a GET, or a POST if there is a body. It sends no token if that is empty.
func callAPI(t *testing.T, trust *tls.Config, url, token, body string) httpAnswer {
	t.Helper()
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}

	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	must(t, err)
	request.Header.Set("Content-Type", "application/json")
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}

	transport := &http.Transport{DisableKeepAlives: true, TLSClientConfig: trust}
	response, err := transport.RoundTrip(request)
	must(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(t, err)
	return httpAnswer{status: response.StatusCode, body: string(text)}
}

// onAllAddresses returns a free port as an address to listen at, and as one to connect to.
func onAllAddresses(t *testing.T) (listen, loopback string) {
	_, port, err := net.SplitHostPort(testserver.FreeAddress(t))
	must(t, err)
	return "0.0.0.0:" + port, "127.0.0.1:" + port
}
