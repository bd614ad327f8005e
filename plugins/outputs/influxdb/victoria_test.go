package influxdb

import (
	"bytes"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/rollcall-agent/rollcall/internal/testing/alerttest"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/outputtest"
)

// proxyTo forwards each request to the address that target returns. Like
// VictoriaMetrics' own proxy, it adds a header with its host's name.
func proxyTo(t *testing.T, target func() string) string {
	proxy := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			// The server closes a request's body when the answer begins, which would cut off a proxy that still reads it.
			body, err := io.ReadAll(r.In.Body)
			if err != nil {
				t.Error(err)
			}
			if len(body) > 0 {
				r.Out.Body = io.NopCloser(bytes.NewReader(body))
			}
			u, err := url.Parse(target())
			if err != nil {
				t.Error(err)
				return
			}
			r.SetURL(u)
		},
		ModifyResponse: func(r *http.Response) error {
			r.Header.Set("X-Server-Hostname", "proxy")
			return nil
		},
	})
	t.Cleanup(proxy.Close)
	return proxy.URL
}

func TestVictoriaMetricsIsNamedAndGetsNoData(t *testing.T) {
	s := testserver.Victoria(t)
	for _, k := range []keys{nil, {"gzip": true}, {"database": "", "org": "o", "bucket": "b"}, {"token": "t"}} {
		o := open(t, s.URL, k)
		o.Waits("is VictoriaMetrics", readings(3)...)
		o.Waits("is VictoriaMetrics", readings(3)...)
	}

	// Once a later write can be seen, an earlier one could be too.
	marker := reading(0, sdk.FloatValue(1))
	marker.Source.Input = "marker"
	open(t, s.URL, keys{"allow_victoriametrics": true}).Store(marker)
	testserver.Eventually(t, "the marker", func() bool { return len(s.Export("marker_a")) == 1 })
	if got := s.Export("env_a"); len(got) > 0 {
		t.Errorf("the server has %v", got)
	}
}

func TestVictoriaMetricsIsNoticedWhenItTakesInfluxDBsPlace(t *testing.T) {
	var target atomic.Value
	target.Store(testserver.Influx(t).URL)
	o := open(t, proxyTo(t, func() string { return target.Load().(string) }), nil)
	o.Store(readings(1)...)
	target.Store(testserver.Victoria(t).URL)
	o.Waits("is VictoriaMetrics", readings(2)...)
}

func TestVictoriaMetricsLosesNoReadingToALineBreak(t *testing.T) {
	s := testserver.Victoria(t)
	o := open(t, s.URL, keys{"allow_victoriametrics": true})
	o.Refuses([]sdk.Record{reading(0, sdk.FloatValue(7), sdk.StringValue("two\nlines"))}, "line break", 0)
	testserver.Eventually(t, "the other point", func() bool {
		got := s.Export("env_a")
		return len(got) == 1 && slices.Equal(got[0].Values, []float64{7})
	})
}

// simultaneousAlerts are 1 ns apart, as the agent stores alerts that fire together.
func simultaneousAlerts(count int) (records []sdk.Record) {
	at := outputtest.Start
	for n := range count {
		alert := alerttest.Alert(n, "firing", "it is down")
		alert.Time = at
		alert.Fields["number"] = sdk.IntValue(int64(n))
		records = append(records, alert)
		at = at.Add(1)
	}
	return records
}

func TestSimultaneousEventsSurviveInADatabaseThatKeepsMilliseconds(t *testing.T) {
	s := testserver.Victoria(t)
	open(t, s.URL, keys{"allow_victoriametrics": true}).Store(simultaneousAlerts(3)...)
	var series []testserver.VictoriaSeries
	testserver.Eventually(t, "a series for each event", func() bool {
		series = s.Export("events_number")
		return len(series) == 3
	})
	numbers := map[float64]bool{}
	for _, one := range series {
		numbers[one.Values[0]] = true
	}
	if got := slices.Sorted(maps.Keys(numbers)); !slices.Equal(got, []float64{0, 1, 2}) {
		t.Errorf("the events are %v", got)
	}
}
