package influxdb

import (
	"compress/gzip"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/internal/settings"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// mock is a server that stores nothing of a request that it does not accept.
type mock struct {
	*httptest.Server
	mu     sync.Mutex
	stored []string
}

func newMock(t *testing.T, respond func(r *http.Request, lines []string) (int, string)) *mock {
	m := new(mock)
	m.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var err error
		if r.Header.Get("Content-Encoding") == "gzip" {
			r.Body, err = gzip.NewReader(r.Body)
			if err != nil {
				t.Error(err)
				return
			}
		}
		body, err := io.ReadAll(r.Body)
		if err != nil {
			t.Error(err)
		}
		lines := slices.Collect(strings.Lines(string(body)))
		lines = slices.DeleteFunc(lines, func(l string) bool { return l[0] == '#' })
		status, text := respond(r, lines)
		if status == http.StatusNoContent {
			m.mu.Lock()
			m.stored = append(m.stored, lines...)
			m.mu.Unlock()
		}
		w.Header().Set("Location", "/login")
		w.WriteHeader(status)
		fmt.Fprint(w, text)
	}))
	t.Cleanup(m.Close)
	return m
}

func (m *mock) expect(t *testing.T, lines int) {
	t.Helper()
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.stored) != lines {
		t.Errorf("%d lines are stored, want %d", len(m.stored), lines)
	}
}

func isBad(line string) bool { return strings.Contains(line, "a=true") }

func TestRequestsOfEachAPI(t *testing.T) {
	tests := []struct {
		settings                  keys
		uri, authorization, field string
	}{
		{
			uri:   "/base/write?db=plant&precision=ns",
			field: "a=7i",
		},
		{
			settings:      keys{"database": "a&b", "retention_policy": "r", "username": "u", "password": "p"},
			uri:           "/base/write?db=a%26b&precision=ns&rp=r",
			authorization: "Basic dTpw",
			field:         "a=7i",
		},
		{
			settings:      keys{"version": 1, "token": "t"},
			uri:           "/base/write?db=plant&precision=ns",
			authorization: "Token t",
			field:         "a=7i",
		},
		{
			settings: keys{"path": "/influxdb/v1/write"},
			uri:      "/base/influxdb/v1/write?db=plant&precision=ns",
			field:    "a=7i",
		},
		{
			settings:      keys{"database": "", "org": "my org", "bucket": "b", "token": "t", "unsigned": true, "gzip": true},
			uri:           "/base/api/v2/write?bucket=b&org=my+org&precision=ns",
			authorization: "Token t",
			field:         "a=7u",
		},
		{
			settings:      keys{"token": "t", "gzip": true},
			uri:           "/base/api/v3/write_lp?db=plant&precision=nanosecond",
			authorization: "Bearer t",
			field:         "a=7i",
		},
		{
			settings: keys{"version": 3, "database": "open", "unsigned": true},
			uri:      "/base/api/v3/write_lp?db=open&precision=nanosecond",
			field:    "a=7u",
		},
		{
			settings:      keys{"database": "", "org": "o", "bucket": "b", "username": "u", "password": "p"},
			uri:           "/base/api/v2/write?bucket=b&org=o&precision=ns",
			authorization: "Basic dTpw",
			field:         "a=7i",
		},
		{
			settings:      keys{"retention_policy": "for-a-compatible-api", "token": "tok"},
			uri:           "/base/write?db=plant&precision=ns&rp=for-a-compatible-api",
			authorization: "Token tok",
			field:         "a=7i",
		},
	}

	for _, test := range tests {
		want := test.uri + " " + test.authorization + " " + test.field
		m := newMock(t, func(r *http.Request, lines []string) (int, string) {
			if len(lines) == 0 {
				return http.StatusNoContent, ""
			}
			field, _, _ := strings.Cut(strings.Fields(lines[0])[1], ",")
			got := r.RequestURI + " " + r.Header.Get("Authorization") + " " + field
			if got != want || r.Method != http.MethodPost {
				t.Errorf("got %s %q, want %q", r.Method, got, want)
			}
			if zipped := r.Header.Get("Content-Encoding") == "gzip"; zipped != (test.settings["gzip"] == true) {
				t.Errorf("%s: compressed is %t", want, zipped)
			}
			return http.StatusNoContent, ""
		})
		open(t, m.URL+"/base", test.settings).Store(reading(0, sdk.UintValue(7)))
		m.expect(t, 1)
	}
}

func TestAnswersThatMakeDataWait(t *testing.T) {
	for _, c := range []struct {
		status     int
		body, want string
	}{
		{200, "<html>Please sign in</html>", "not how InfluxDB confirms"},
		{200, "OK", "not how InfluxDB confirms"},
		{302, "", "redirects are not followed"},
		{307, "", "redirects are not followed"},
		{400, "<html>The plain HTTP request was sent to HTTPS port</html>", "with a web page"},
		{400, `{"code":"invalid","message":"invalid precision"}`, "check the settings"},
		{400, `{"error":"invalid character in database or rp name"}`, "rp name"},
		{401, `{"code":"unauthorized","message":"unauthorized access"}`, "check the credentials"},
		{403, "", "check the credentials"},
		{403, "<html>Forbidden</html>", "check the credentials"},
		{404, `{"code":"not found","message":"bucket \"b\" not found"}`, `bucket "b" not found`},
		{404, "<html>Not Found</html>", "check url"},
		{413, "", "check the settings"},
		{413, "<html>Too large</html>", "check the settings"},
		{422, `{"error":"Adding a new database would exceed limit of 5 databases"}`, "5 databases"},
		{429, "", "429"},
		{500, `{"error":"engine: cache-max-memory-size exceeded"}`, "cache-max"},
		{500, `{"error":"partial write"}`, "500"},
		{500, "<html>field type conflict</html>", "with a web page"},
		{503, `{"error":"unable to parse"}`, "503"},
	} {
		t.Run(fmt.Sprint(c.status, " ", c.want), func(t *testing.T) {
			m := newMock(t, func(r *http.Request, _ []string) (int, string) {
				if r.URL.Path == "/login" {
					return http.StatusNoContent, ""
				}
				return c.status, c.body
			})
			for _, version := range []int{1, 3} {
				o := open(t, m.URL, keys{"version": version})
				o.Waits(c.want, readings(64)...)
				if o.requests > 9 {
					t.Errorf("it took %d requests", o.requests)
				}
			}
		})
	}
}

func TestBadDataIsFoundByHalving(t *testing.T) {
	for _, c := range []struct {
		status     int
		body, want string
	}{
		{400, `{"code":"invalid","message":"unable to parse 'x'"}`, "unable to parse"},
		{400, "some other server's words", "other server"},
		{422, `{"code":"unprocessable entity","message":"partial write: field type conflict"}`, "type conflict"},
		{422, `{"code":"unprocessable entity","message":"partial write: points beyond retention policy"}`, "beyond retention"},
		{500, `{"error":"field type conflict: input field \"a\" is type boolean, already exists as type float"}`, "already exists as type"},
		{500, `{"code":"internal error","message":"[0x3002] Invalid data format"}`, "Invalid data format"},
		{413, "<html>Too large</html>", "413"},
	} {
		t.Run(c.want, func(t *testing.T) {
			m := newMock(t, func(_ *http.Request, lines []string) (int, string) {
				if slices.ContainsFunc(lines, isBad) {
					return c.status, c.body
				}
				return http.StatusNoContent, ""
			})
			records := readings(100)
			records[0] = reading(0, sdk.BoolValue(true))
			records[61] = reading(61, sdk.BoolValue(true))
			open(t, m.URL, nil).Refuses(records, c.want, 0, 61)
			m.expect(t, 98)
		})
	}
}

func TestAFailureWhileHalvingMakesTheBatchWait(t *testing.T) {
	m := newMock(t, func(_ *http.Request, lines []string) (int, string) {
		if len(lines) > 2 {
			return http.StatusBadRequest, `{"error":"field type conflict"}`
		}
		return http.StatusServiceUnavailable, ""
	})
	open(t, m.URL, nil).Waits("503", readings(8)...)
}

func TestVersion3NamesItsBadLines(t *testing.T) {
	m := newMock(t, func(_ *http.Request, lines []string) (int, string) {
		var named []keys
		for i, l := range joinQuotedLines(lines) {
			if isBad(l) && len(named) < 100 {
				named = append(named, keys{"line_number": i + 1, "error_message": "invalid column type for column 'a'"})
			}
		}
		if named == nil {
			return http.StatusNoContent, ""
		}
		body, _ := json.Marshal(keys{"error": "partial write of line protocol occurred", "data": named})
		return http.StatusBadRequest, string(body)
	})
	records := readings(500)
	var bad []int
	for i := 0; i < len(records); i += 2 {
		records[i] = reading(i, sdk.BoolValue(true))
		bad = append(bad, i)
	}
	o := open(t, m.URL, keys{"version": 3})
	o.Refuses(records, "invalid column type", bad...)
	m.expect(t, 250)
	if o.requests != 5 { // the first has no data
		t.Errorf("it took %d requests", o.requests)
	}
	o.Refuses([]sdk.Record{reading(0, sdk.StringValue("\n")), records[2], records[3]}, "invalid column type", 1)
}

func TestALargeBatchIsSplitUntilItFits(t *testing.T) {
	m := newMock(t, func(r *http.Request, _ []string) (int, string) {
		if r.ContentLength > maxBodyBytes {
			t.Errorf("a body has %d bytes", r.ContentLength)
		}
		if r.ContentLength > 1<<20 {
			return http.StatusRequestEntityTooLarge, "<html>nginx</html>"
		}
		return http.StatusNoContent, ""
	})
	var records []sdk.Record
	for i := range 100 {
		records = append(records, reading(i, sdk.StringValue(strings.Repeat("x", 50_000))))
	}
	open(t, m.URL, nil).Store(records...)
	m.expect(t, 100)
}

func TestAProxyThatAnswers413WithoutReadingTheBody(t *testing.T) {
	m := newMock(t, func(*http.Request, []string) (int, string) { return http.StatusNoContent, "" })
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength <= 1<<20 {
			m.Config.Handler.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Connection", "close")
		w.WriteHeader(http.StatusRequestEntityTooLarge)
		fmt.Fprint(w, "<html>Too large</html>")
	}))
	defer proxy.Close()
	var records []sdk.Record
	for i := range 70 {
		records = append(records, reading(i, sdk.StringValue(strings.Repeat("x", 50_000))))
	}
	open(t, proxy.URL, nil).Store(records...)
	m.expect(t, 70)
}

func TestASilentServerTimesOut(t *testing.T) {
	release := make(chan struct{})
	s := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-release }))
	defer s.Close()
	defer close(release)
	open(t, s.URL, keys{"timeout": 20 * time.Millisecond}).Waits("no answer", readings(1)...)
}

func TestClientCertificate(t *testing.T) {
	server := testserver.InfluxCertificate(t)
	client := testserver.InfluxCertificate(t)
	pair, err := tls.LoadX509KeyPair(server.File, server.File)
	if err != nil {
		t.Fatal(err)
	}
	s := httptest.NewUnstartedServer(
		http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) }),
	)
	s.TLS = &tls.Config{
		Certificates: []tls.Certificate{pair},
		ClientAuth:   tls.RequireAndVerifyClientCert,
		ClientCAs:    client.Pool,
	}
	s.StartTLS()
	defer s.Close()
	open(t, s.URL, keys{"tls": keys{"ca": server.File}}).Waits("no answer", readings(1)...)
	open(t, s.URL, keys{"tls": keys{"ca": server.File, "cert": client.File, "key": client.File}}).Store(readings(1)...)
}

func TestAnEchoedSecretIsHidden(t *testing.T) {
	m := newMock(t, func(r *http.Request, _ []string) (int, string) {
		_, password, _ := r.BasicAuth()
		return http.StatusUnauthorized, "denied: " + r.Header.Get("Authorization") + " " + password
	})
	open(t, m.URL, keys{"token": "hunter2"}).Waits("denied: Bearer ***;", readings(1)...)
	open(t, m.URL, keys{"username": "u", "password": "hunter2"}).Waits("denied: Basic *** ***;", readings(1)...)
}

func TestMistakesInSettings(t *testing.T) {
	for _, c := range []struct {
		want string
		keys keys
	}{
		{"url", keys{"url": "http://u:hunter2@127.0.0.1"}},
		{"url", keys{"url": "http://127.0.0.1?p=hunter2"}},
		{"url", keys{"url": "127.0.0.1:8086"}},
		{"database", keys{"database": ""}},
		{"org database", keys{"bucket": "b"}},
		{"bucket", keys{"version": 3, "bucket": "b"}},
		{"retention_policy", keys{"version": 3, "retention_policy": "r"}},
		{"unsigned", keys{"unsigned": true}},
		{"token", keys{"token": "hunter2", "username": "u"}},
		{"token", keys{"token": "hunter2\n"}},
		{"password", keys{"password": "hunter2"}},
		{"path timeout", keys{"path": "/write?p=hunter2", "timeout": 0}},
		{"tls tls.cert", keys{"tls": keys{"cert": "c.pem"}}},
	} {
		for key, value := range (keys{"url": "http://127.0.0.1", "database": "plant"}) {
			if _, given := c.keys[key]; !given {
				c.keys[key] = value
			}
		}
		_, err := configure(c.keys)
		var paths []string
		for _, m := range settings.Mistakes(err) {
			paths = append(paths, m.Path)
		}
		if got := strings.Join(paths, " "); got != c.want || strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("%v: want mistakes in %s, got %v", c.keys, c.want, err)
		}
	}
}

func TestEverySettingHasHelpAndSecretsAreMarked(t *testing.T) {
	for _, s := range settings.Describe[output]() {
		for _, s := range append(s.Fields, s) {
			if s.Help == "" || s.Secret != (s.Name == "password" || s.Name == "token") {
				t.Errorf("%s has the help %q, and secret is %t", s.Name, s.Help, s.Secret)
			}
		}
	}
}
