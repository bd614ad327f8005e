package influxdb

import (
	"net/http"
	"strings"
	"testing"

	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/outputtest"
)

func TestEventsDifferInMoreThanTheirNanoseconds(t *testing.T) {
	for name, k := range map[string]keys{"TDengine": {"path": "/influxdb/v1/write"}, "an unknown server": nil} {
		t.Run(name, func(t *testing.T) {
			m := newMock(t, func(*http.Request, []string) (int, string) { return http.StatusNoContent, "" })
			open(t, m.URL, k).Store(simultaneousAlerts(5)...)
			open(t, m.URL, k).Store(simultaneousAlerts(5)[2:]...) // a replay
			rows := map[string]bool{}
			for _, line := range m.stored {
				series, _, _ := strings.Cut(line, " ")
				milliseconds := line[strings.LastIndexByte(line, ' ') : len(line)-len("000000\n")]
				rows[series+milliseconds] = true
			}
			if len(rows) != 5 {
				t.Errorf("the rows are %v, want 5", rows)
			}
		})
	}
}

func TestInfluxDBKeepsItsEventsInOneSeries(t *testing.T) {
	s := testserver.Influx(t)
	s.Query("", "CREATE DATABASE plant")
	const earlier = `events,site=s,type=alert id="a1" 1767600000000000001`
	resp, err := http.Post(s.URL+"/write?db=plant", "text/plain", strings.NewReader(earlier))
	if err != nil {
		t.Fatal(err)
	}
	resp.Body.Close()
	expectCount(t, s, "plant", "events", 1)

	same := &sdk.Event{Type: "alert", ID: "a1", Site: "s", Time: outputtest.Start.Add(1)}
	next := &sdk.Event{Type: "alert", ID: "a2", Site: "s", Time: outputtest.Start.Add(2)}
	open(t, s.URL, nil).Store(same, next)
	open(t, proxyTo(t, func() string { return s.URL }), nil).Store(same, next)
	expectCount(t, s, "plant", "events", 2)
	expectRows(t, s, "SHOW SERIES", row{"key": "events,site=s,type=alert"})
}
