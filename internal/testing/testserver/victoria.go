package testserver

import (
	"encoding/json"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// VictoriaServer is a real VictoriaMetrics whose methods fail the test on any error.
type VictoriaServer struct {
	// URL is the server's address, such as http://127.0.0.1:40123.
	URL string

	t      testing.TB
	client *http.Client
}

// Victoria starts an empty VictoriaMetrics, and stops it when the test ends.
func Victoria(t testing.TB) *VictoriaServer {
	t.Helper()
	program := Need(t, "victoria-metrics")
	address := FreeAddress(t)
	dir := t.TempDir()
	s := &VictoriaServer{
		URL:    "http://" + address,
		t:      t,
		client: &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: time.Minute},
	}

	// The long retention keeps the fixed dates that tests use.
	cmd := exec.Command(program, "-httpListenAddr", address,
		"-storageDataPath", filepath.Join(dir, "data"), "-retentionPeriod", "100y")
	var process daemon
	t.Cleanup(func() { process.stop(os.Kill) })
	err := process.start(cmd, filepath.Join(dir, "log"), func() bool {
		return answersHTTP(s.client, s.URL+"/health", http.StatusOK)
	})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// VictoriaSeries is a series with all its samples. Its name is the label "__name__".
type VictoriaSeries struct {
	Labels map[string]string `json:"metric"`
	Values []float64         `json:"values"`
}

// Export returns the series that match a selector, such as `{site="plant"}`.
// The server can take a moment to show what it has confirmed.
func (s *VictoriaServer) Export(selector string) []VictoriaSeries {
	s.t.Helper()
	s.get("/internal/force_flush").Body.Close()
	resp := s.get("/api/v1/export?" + url.Values{"match[]": {selector}}.Encode())
	defer resp.Body.Close()
	var all []VictoriaSeries
	decoder := json.NewDecoder(resp.Body)
	for decoder.More() {
		var series VictoriaSeries
		if err := decoder.Decode(&series); err != nil {
			s.t.Fatalf("victoria-metrics: %v", err)
		}
		all = append(all, series)
	}
	return all
}

func (s *VictoriaServer) get(path string) *http.Response {
	s.t.Helper()
	resp, err := s.client.Get(s.URL + path)
	if err != nil {
		s.t.Fatalf("victoria-metrics: %v", err)
	}
	if resp.StatusCode != http.StatusOK {
		resp.Body.Close()
		s.t.Fatalf("victoria-metrics: %s gives %s", path, resp.Status)
	}
	return resp
}
