package webhook

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/alerttest"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/conformance"
	"github.com/rollcall-agent/rollcall/plugins/sdk/outputtest"
)

type keys = outputtest.Keys

const (
	token        = "T0KEN-of-the-hook"
	robotSuccess = `{"errcode":0,"errmsg":"ok"}`
)

// receiver records requests, and answers each the same.
type receiver struct {
	mu       sync.Mutex
	status   int
	body     string
	header   http.Header
	requests []request
}

type request struct {
	*http.Request
	body string
	at   time.Time
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	body, _ := io.ReadAll(req.Body)
	r.requests = append(r.requests, request{Request: req, body: string(body), at: time.Now()})
	for name := range r.header {
		w.Header().Set(name, r.header.Get(name))
	}
	w.WriteHeader(r.status)
	fmt.Fprint(w, r.body)
}

// RoundTrip serves without a network, as a synctest bubble needs.
func (r *receiver) RoundTrip(req *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	r.ServeHTTP(w, req)
	return w.Result(), nil
}

func open(t *testing.T, settings keys) (outputtest.Writer, *receiver) {
	o := &output{}
	r := &receiver{status: http.StatusOK, body: robotSuccess}
	w := outputtest.Open(t, o, keys{
		"url":      "http://127.0.0.1/hook/" + token + "?key=a%2Fb-" + token,
		"timezone": "UTC",
	}, settings)
	o.client.Transport = r
	return w, r
}

func decode[T any](t *testing.T, body string) (v T) {
	t.Helper()
	if err := json.Unmarshal([]byte(body), &v); err != nil {
		t.Fatalf("%s: %v", body, err)
	}
	return v
}

func TestJSONIsTheEventSignedAndOverTLS(t *testing.T) {
	r := &receiver{status: http.StatusAccepted}
	server := httptest.NewTLSServer(r)
	defer server.Close()
	e := &sdk.Event{Type: "alert", ID: "a\r\nb"}
	outputtest.Open(t, &output{}, keys{"url": server.URL}).Waits("certificate", e)

	w := outputtest.Open(t, &output{}, keys{
		"url":     server.URL,
		"secret":  "key",
		"headers": keys{"authorization": "Bearer b"},
		"tls":     keys{"skip_verify": true},
	})
	w.Store(e)
	w.Store(alerttest.Alerts(9)...)
	if len(r.requests) != 10 {
		t.Errorf("there are %d requests", len(r.requests))
	}
	first := r.requests[0]
	if first.body != `{"kind":"event","type":"alert","id":"a\r\nb","fields":{}}` {
		t.Errorf("the body is %s", first.body)
	}
	for name, want := range map[string]string{
		"Authorization":   "Bearer b",
		"Idempotency-Key": `"a%0D%0Ab"`,
		// The signature is that of `openssl dgst -sha256 -hmac key`.
		"Rollcall-Signature": "sha256=0ed3e8b93384830988c65a7eda56f2e6e298c109db33f978db0745621ca4794c",
	} {
		if got := first.Header.Get(name); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}

	server.Close()
	_, err := outputtest.Open(t, &output{}, keys{"url": server.URL + "/" + token}).Try(e)
	if err == nil || strings.Contains(err.Error(), token) {
		t.Error(err)
	}
}

func TestEachServiceGetsPlainText(t *testing.T) {
	const rest = " {{.ID}}  Bcc: x@example.com  .  \nAlert: device_down\nSince: 2026-01-05 08:00:00 +00:00\nroom: A"
	text := func(middle string) string { return `[Rollcall plant] CRITICAL: "泵\ ` + middle + rest }
	for format, want := range map[string]any{
		"slack":    keys{"text": text("&lt;!channel&gt; &lt;@all&gt; &amp;"), "mrkdwn": false, "unfurl_links": false, "unfurl_media": false},
		"dingtalk": keys{"msgtype": "text", "text": keys{"content": text("<!channel> <@all> &")}},
		"wecom":    keys{"msgtype": "text", "text": keys{"content": text("‹!channel> ‹@all> &")}},
	} {
		w, r := open(t, keys{"format": format})
		w.Store(alerttest.Alert(0, "firing", alerttest.Odd))
		if got := decode[keys](t, r.requests[0].body); fmt.Sprint(got) != fmt.Sprint(want) {
			t.Errorf("%s:\n%v\nwant\n%v", format, got, want)
		}
	}
}

func TestDingTalkIsSignedWithTheTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, r := open(t, keys{"format": "dingtalk", "secret": "SECabc"})
		w.Store(alerttest.Alerts(1)...)
		// The signature is what openssl gives for "946684800000\nSECabc".
		q := r.requests[0].URL.Query()
		isSigned := q.Get("timestamp") == "946684800000" && q.Get("sign") == "82RD667rnaBWWWelq69qR4kSMAkepyRzlFOAQsXKBzg="
		if !isSigned || q.Get("key") != "a/b-"+token {
			t.Error(q)
		}
	})
}

func TestWhatAnAnswerMeans(t *testing.T) {
	const waits = "waits: "
	const refused = "refused: "
	for _, c := range []struct {
		format     string
		status     int
		body, want string
	}{
		{"json", 204, "", ""},
		{"json", 302, "", waits + "302 Found; redirects are not followed"},
		{"json", 401, "", waits + "401 Unauthorized; check url"},
		{"json", 404, "Cannot POST /hook/" + token + " with a/b-" + token, waits + "404 Not Found: Cannot POST /hook/(secret) with (secret)"},
		{"json", 400, "<html>", waits + "400 Bad Request, with a web page"},
		{"json", 500, "", waits + "500"},
		{"json", 422, "no", refused + "422 Unprocessable Entity: no"},
		{"slack", 200, "ok", ""},
		{"slack", 200, `{"ok":false,"error":"not_authed"}`, waits + "200 OK"},
		{"slack", 400, "user_not_found", waits + "400"},
		{"slack", 410, "channel_is_archived", waits + "410 Gone: channel_is_archived"},
		{"slack", 400, "invalid_payload", refused + "400"},
		{"dingtalk", 200, `{"errcode":310000,"errmsg":"sign not match"}`, waits + "error 310000: sign not match; see the robot's security"},
		{"dingtalk", 200, `{"errcode":-1}`, waits + "error -1"},
		{"dingtalk", 200, `{"errcode":430102}`, refused + "error 430102"},
		{"wecom", 200, `{"errcode":93000,"errmsg":"invalid webhook url"}`, waits + "error 93000"},
		{"wecom", 200, `{}`, waits + "200 OK: {}; that is not the robot's answer"},
		{"wecom", 200, "<html>", waits + "200 OK, with a web page"},
	} {
		w, r := open(t, keys{"format": c.format})
		r.status = c.status
		r.body = c.body
		r.header = http.Header{"Location": {"/elsewhere"}}
		got := ""
		reasons, err := w.Try(alerttest.Alerts(1)...)
		switch {
		case err != nil:
			got = waits + err.Error()
		case len(reasons) > 0:
			got = refused + reasons[0]
		}
		got = strings.Replace(got, "127.0.0.1 answered ", "", 1)
		if !strings.HasPrefix(got, c.want) || c.want == "" && got != "" || len(r.requests) != 1 {
			t.Errorf("%+v gives %q after %d requests", c, got, len(r.requests))
		}
	}
}

func TestAPauseThatIsAskedForIsKept(t *testing.T) {
	for _, c := range []struct {
		format, body, retryAfter string
		status                   int
		pause                    time.Duration
	}{
		{"slack", "", "30", 429, 30 * time.Second},
		{"json", "", "Sat, 01 Jan 2000 00:02:00 GMT", 503, 2 * time.Minute},
		{"dingtalk", `{"errcode":410100}`, "", 200, 10 * time.Minute},
		{"wecom", `{"errcode":45009}`, "", 200, time.Minute},
	} {
		synctest.Test(t, func(t *testing.T) {
			w, r := open(t, keys{"format": c.format})
			r.status = c.status
			r.body = c.body
			r.header = http.Header{"Retry-After": {c.retryAfter}}
			w.Waits("answered", alerttest.Alerts(1)...)
			r.status = http.StatusOK
			r.body = robotSuccess
			for len(r.requests) < 2 {
				_, _ = w.Try(alerttest.Alerts(1)...)
				time.Sleep(time.Second)
			}
			if pause := r.requests[1].at.Sub(r.requests[0].at); pause != c.pause {
				t.Errorf("%s: %v", c.format, pause)
			}
		})
	}
}

func TestWeComGetsAtMost20AMinuteOf2048Bytes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, r := open(t, keys{"format": "wecom"})
		for range 30 {
			w.Store(alerttest.Alert(0, "firing", strings.Repeat("<", 5000)))
		}
		w.Store(alerttest.Alerts(200)...)
		delivered := 0
		for i, request := range r.requests {
			text := decode[struct{ Text struct{ Content string } }](t, request.body).Text.Content
			delivered += strings.Count(text, "number ")
			if len(text) > 2048 || i >= 20 && request.at.Sub(r.requests[i-20].at) <= time.Minute {
				t.Fatalf("request %d has %d bytes, at %v", i, len(text), request.at)
			}
		}
		if delivered != 200 || len(r.requests) > 40 {
			t.Errorf("%d told in %d requests", delivered, len(r.requests))
		}
	})
}

func TestATemplateKeepsTextAsText(t *testing.T) {
	render := func(contentType, template string) string {
		w, r := open(t, keys{"template": template, "content_type": contentType})
		w.Store(alerttest.Alert(0, "firing", alerttest.Odd))
		return r.requests[0].body
	}
	const list = `["{{.Fields.summary}}", "{{.Fields.none}}", "{{if eq .Fields.state "firing"}}{{.Device}}{{end}}"]`
	if got := decode[[]string](t, render("", list)); !slices.Equal(got, []string{alerttest.Odd, "", "d0"}) {
		t.Errorf("the JSON holds %q", got)
	}
	form, _ := url.ParseQuery(render("application/x-www-form-urlencoded", "a={{.Fields.summary}}&b=1"))
	if form.Get("a") != alerttest.Odd {
		t.Errorf("the form holds %q", form)
	}
	var element string
	err := xml.Unmarshal([]byte(render("text/xml", "<a>{{.Fields.summary}}</a>")), &element)
	if err != nil || element != strings.ReplaceAll(alerttest.Odd, "\r", "") {
		t.Errorf("the XML holds %q, with the error %v", element, err)
	}
	w, r := open(t, keys{"format": "slack", "template": `{"text": "*{{.Title}}*"}`})
	w.Store(alerttest.Alert(0, "firing", "<!here>"))
	if decode[keys](t, r.requests[0].body)["text"] != "*[Rollcall plant] CRITICAL: &lt;!here&gt;*" {
		t.Error(r.requests[0].body)
	}
	w, _ = open(t, keys{"template": `{"n": {{.Fields.value}}}`})
	w.Refuses(alerttest.Alerts(1), "not JSON", 0)
}

func TestSettings(t *testing.T) {
	for want, settings := range map[string]keys{
		"begins with":             {"url": "hooks/" + token},
		`format = "dingtalk"`:     {"url": "https://oapi.dingtalk.com/robot/send?access_token=" + token},
		"no signatures":           {"format": "wecom", "secret": token},
		"line break":              {"headers": keys{"A": token + "\n"}},
		"set content_type":        {"headers": keys{"content-type": "text/plain"}},
		"it is for a template":    {"content_type": "text/plain"},
		"cannot be escaped":       {"content_type": "text/csv", "template": "x"},
		"can't evaluate field Tx": {"template": `"{{.Tx}}"`},
		"inside quotes":           {"template": `{"a": {{.Text}}}`},
		"not a known zone":        {"timezone": "Mars"},
	} {
		err := outputtest.Configure(&output{}, keys{"url": "http://127.0.0.1"}, settings)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), token) {
			t.Errorf("%v gives %v, want %q", settings, err, want)
		}
	}
}

func TestConformance(t *testing.T) {
	r := &receiver{status: http.StatusOK}
	server := httptest.NewServer(r)
	defer server.Close()
	conformance.Test(t, conformance.Plugin{
		Program:  conformance.Build(t, "../../../cmd/rollcall-output-webhook"),
		Peer:     server.Listener.Addr().String(),
		Settings: fmt.Sprintf("url = %q", server.URL+"/hook"),
		Invalid:  []string{`url = "hook"`, `template = "{{"`},
		Stored: func() (string, error) {
			r.mu.Lock()
			defer r.mu.Unlock()
			return fmt.Sprint(len(r.requests)), nil
		},
	})
}
