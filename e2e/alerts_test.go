package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/sim/plant"
)

func TestADeviceThatDiesAndReturnsSendsTwoWebhooksAndTwoMails(t *testing.T) {
	var mu sync.Mutex
	var posted []alertEvent
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		var e alertEvent
		if err := json.NewDecoder(r.Body).Decode(&e); err != nil {
			t.Error(err)
		}
		posted = append(posted, e)
	}))
	defer hook.Close()
	smtp := testserver.StartSMTP(t, "starttls")
	s, p := newPlantSite(t, plant.Config{Transmitters: 3}, "200ms", fmt.Sprintf(
		`[[outputs.webhook]]
url = '%s/t0ken-of-the-hook'
[[outputs.email]]
server = %q
username = %q
password = %q
tls = { ca = %q }
from = 'a@plant.example'
to = ['b@plant.example']
`,
		hook.URL, smtp.Address, testserver.SMTPUser, testserver.SMTPPassword, smtp.Certificate.File))
	delivered := func(n int) {
		t.Helper()
		testserver.Eventually(t, "the messages", func() bool {
			outputs := s.status().Outputs
			return outputs[0].Delivered >= n && outputs[1].Delivered >= n
		})
	}

	agent := s.start()
	s.collect(0)
	must(t, p.Device("th-002").Set(plant.Refuse()))
	delivered(1)
	assertMatches(t, s.expect(1, "status").Stdout, `device_down +critical .* env/th-002 is down: .*refused`)

	agent.Kill()
	assertMatches(t, s.expect(1, "status").Stdout, "not running", `device_down`)
	agent = s.start()
	s.collect(time.Second)
	s.expect(0, "reload")
	s.collect(time.Second)
	must(t, p.Device("th-002").Heal())
	delivered(2)
	s.awaitHealthy()
	must(t, agent.Stop())

	agent = s.start()
	s.collect(time.Second)
	must(t, agent.Stop())

	mu.Lock()
	defer mu.Unlock()
	if len(posted) != 2 || posted[0].Device != "th-002" || posted[0].Fields.State != "firing" ||
		posted[1].ID != strings.Replace(posted[0].ID, "firing", "resolved", 1) {
		t.Errorf("posted: %+v", posted)
	}

	mails := smtp.Mails()
	if len(mails) != 2 || !mails[0].TLS || !strings.Contains(mails[0].Subject, "CRITICAL: env/th-002 is down") ||
		mails[1].Subject != "[Rollcall default] RESOLVED: env/th-002 answers again" {
		t.Errorf("mailed: %+v", mails)
	}

	for _, o := range s.status().Outputs {
		if o.Backlog != 0 || o.Delivered != 2 {
			t.Errorf("%+v", o)
		}
	}

	assertMatches(t, s.expect(0, "events", "--device", "th-002").Stdout, "device_down firing", "device_down resolved")
	shown := s.Log() + s.Do("check").Stdout + s.Do("check", "--json").Stdout + s.Do("status", "--json").Stdout
	if strings.Contains(shown, "t0ken") {
		t.Errorf("the URL is shown:\n%s", shown)
	}
}

func TestARefusedLoginRaisesAnAlertAndTheDashboardShowsAllThatWaited(t *testing.T) {
	db := testserver.Influx(t, testserver.InfluxAuth("admin", "right-password"))
	s, p := newPlantSite(t, plant.Config{Transmitters: 6, Units: 3}, "200ms", fmt.Sprintf(
		`[alerting]
output_after = '0s'
[[processors.range]]
max = 500
[[outputs.influxdb]]
url = %q
database = 'plant'
username = 'admin'
password = 'wrong-password'
`, db.URL))
	agent := s.start()
	s.collect(400 * time.Millisecond)
	must(t, p.Device("th-001").Set(plant.Refuse())) // This also takes down its gateway, which has three devices.
	must(t, p.Device("th-004").Set(plant.OutOfRange()))
	s.awaitAlert("link_down firing")
	s.awaitAlert("output_failing firing")
	assertMatches(t, s.expect(1, "status").Stdout, `output_failing +critical .* 401`)

	agent.Kill()
	time.Sleep(400 * time.Millisecond) // The downtime becomes an outage.
	agent = s.start()
	s.collect(time.Second)
	must(t, p.Device("th-001").Heal())
	must(t, s.Write("rollcall.toml", strings.Replace(s.readFile("rollcall.toml"), "wrong", "right", 1)+
		"[[alerts]]\nname = 'humid'\ndevices = ['th-005']\npoints = ['humidity']\nabove = 1\nfor = '400ms'\n"))
	assertMatches(t, s.expect(0, "check").Stdout, `alert humid \(threshold\): watches 1 device`)
	s.expect(0, "reload")
	s.awaitAlert("humid firing")
	s.awaitAlert("link_down resolved")
	s.awaitAlert("output_failing resolved")
	must(t, agent.Stop())

	alerts := s.alerts()
	slices.Sort(alerts)
	want := []string{
		"humid firing",
		"link_down firing",
		"link_down resolved",
		"output_failing firing",
		"output_failing resolved",
	}
	if !slices.Equal(alerts, want) {
		t.Errorf("%q", alerts)
	}

	good := countGood(s.jsonLines("query"))
	checkDashboard(t, db, map[string]string{
		"site":                 "default",
		"input":                "env",
		"device":               "th-006",
		"point":                "temperature",
		"Good slots":           fmt.Sprintf(`"count":%d,`, good),
		"Failed polls":         `"count":[1-9]`,
		"Values not Good":      `"count":[1-9]`,
		"Alerts fired":         `"count":3,`,
		"$point":               `"mean":\d`,
		"Good slots over time": `"count":[1-9]`,
		"Anomalies by device":  `"device":"th-004"`,
		"Alerts":               `"alert":"humid"`,
		"Anomalies":            `"point":"temperature".*"value":850`,
		"Outages":              `"to":\d{13}`,
		"annotation":           "link .* is down",
	})
}

// checkDashboard fills in the variables as Grafana does, and wants each query's rows to match its pattern.
func checkDashboard(t *testing.T, db *testserver.InfluxServer, want map[string]string) {
	type named struct{ Name, Type, Query string }
	var dashboard struct {
		Templating  struct{ List []named }
		Annotations struct{ List []struct{ Target named } }
		Panels      []struct {
			Title   string
			Targets []named
		}
	}

	must(t, json.Unmarshal([]byte(readFile(t, "../conf/grafana/rollcall.json")), &dashboard))
	queries := slices.DeleteFunc(dashboard.Templating.List, func(v named) bool { return v.Type != "query" })
	for _, a := range dashboard.Annotations.List {
		queries = append(queries, named{Name: "annotation", Query: a.Target.Query})
	}

	for _, p := range dashboard.Panels {
		for _, target := range p.Targets {
			queries = append(queries, named{Name: p.Title, Query: target.Query})
		}
	}
	if len(queries) != len(want) {
		t.Errorf("%d queries, and %d are checked", len(queries), len(want))
	}

	now := time.Now()
	from := now.Add(-10 * time.Minute).UnixMilli()
	to := now.UnixMilli()
	fill := strings.NewReplacer(
		"${site:regex}", "default",
		"${input:regex}", "env",
		"${device:regex}", ".*",
		"${point:doublequote}", `"temperature"`,
		"$__interval", "1m",
		"${__from}", fmt.Sprint(from),
		"${__to}", fmt.Sprint(to),
		"$timeFilter", fmt.Sprintf("time >= %dms and time <= %dms", from, to),
	)
	for _, q := range queries {
		rows, err := json.Marshal(db.Query("plant", fill.Replace(q.Query)))
		must(t, err)
		if want[q.Name] == "" || !regexp.MustCompile(want[q.Name]).Match(rows) {
			t.Errorf("%s: %s\ngives %.2000s\nwant %s", q.Name, q.Query, rows, want[q.Name])
		}
	}
}
