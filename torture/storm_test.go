//go:build linux

package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/torture/internal/check"
)

var race bool

func TestAShortStormBreaksNoPromise(t *testing.T) {
	testserver.Need(t, "influxd")
	testserver.Need(t, "mongod")
	short := options{seed: 1, length: 20 * time.Second, pause: 300 * time.Millisecond, race: race}
	r, err := run(t.Context(), short, t.TempDir(), io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	var report strings.Builder
	r.print(&report)
	if len(r.failures()) > 0 || r.kills < 7 || r.Good == 0 || r.Outages == 0 || r.Seen == 0 || r.Samples == 0 {
		t.Error(&report)
	}
}

func TestEachBugStillFitsTheCode(t *testing.T) {
	root, err := moduleRoot()
	if err != nil {
		t.Fatal(err)
	}
	for name, b := range bugs {
		if _, err := b.overlay(root, t.TempDir()); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAKillExcusesTheLastSlotsOfARemovedDeviceOnly(t *testing.T) {
	removed := check.Device{Name: "removed"}
	retimed := check.Device{Name: "retimed"}
	began := time.Unix(100, 0)
	changed := time.Unix(200, 0)
	all := terms{}
	all.change(map[check.Device]time.Duration{removed: time.Second, retimed: time.Second}, check.Window{Earliest: began, Latest: began})
	all.change(map[check.Device]time.Duration{retimed: time.Minute}, check.Window{Earliest: changed, Latest: changed})

	excused := changed.Add(-time.Second)
	all.excuseRemoved(changed, excused)
	if got := all[removed][0].To.Earliest; !got.Equal(excused) {
		t.Errorf("the removed device owes its slots until %v, want %v", got, excused)
	}
	if got := all[retimed][0].To.Earliest; !got.Equal(changed) {
		t.Errorf("the device with another interval owes its slots until %v, want %v", got, changed)
	}
}

func TestTheProxyLetsAWriteThroughAndLosesItsAnswer(t *testing.T) {
	var writes atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { writes.Add(1) }))
	defer server.Close()
	p, err := startProxy(server.Listener.Addr().String(), "POST /write")
	if err != nil {
		t.Fatal(err)
	}
	defer p.close()
	p.loseAnswers(1)
	for i, path := range []string{"/ping", "/write", "/write"} {
		answer, err := server.Client().Post("http://"+p.address()+path, "text/plain", strings.NewReader("x"))
		if err == nil {
			answer.Body.Close()
		}
		if (err != nil) != (i == 1) || writes.Load() != int64(i+1) {
			t.Errorf("request %d: %d have arrived, and the error is %v", i, writes.Load(), err)
		}
	}
}

func TestASoakFailsOnGrowthAndOnAMissingGaugeButNotOnSpikes(t *testing.T) {
	for name, c := range map[string]struct {
		at   func(minute int) float64
		flat bool
	}{
		"spikes":          {func(minute int) float64 { return float64(100 + 500*(minute%5/4)) }, true},
		"one each minute": {func(minute int) float64 { return float64(100 + minute) }, false},
		"not reported":    {func(int) float64 { return 0 }, false},
	} {
		var samples []sample
		for minute := range 30 {
			elapsed := time.Duration(minute) * time.Minute
			samples = append(samples, sample{elapsed: elapsed, program: agentName, gauge: goroutines, value: c.at(minute)})
		}
		all := trends(samples, 30*time.Minute)
		got := all[slices.IndexFunc(all, func(t trend) bool { return t.gauge == goroutines })]
		if got.isFlat() != c.flat {
			t.Errorf("%s: %v", name, got)
		}
	}
}
