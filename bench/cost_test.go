package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/sim/plant"
)

func TestEachCheckOfACostCanFail(t *testing.T) {
	for name, spoil := range map[string]func(k, peer *cost){
		"":                     func(_, _ *cost) {},
		"a missing slot":       func(k, _ *cost) { k.delivered = 0.9999 },
		"a wrong value":        func(k, _ *cost) { k.wrong = 1 },
		"an output that lags":  func(k, _ *cost) { k.behind = 1 },
		"a folder in memory":   func(k, _ *cost) { k.written = 0 },
		"no segment found":     func(k, _ *cost) { k.kept = 0 },
		"too much CPU":         func(k, _ *cost) { k.micros = []float64{46} },
		"too much memory":      func(k, _ *cost) { k.mib = 121 },
		"a peer that is stuck": func(_, peer *cost) { peer.delivered = 0 },
	} {
		k := cost{micros: []float64{40}, mib: 100, written: 100, kept: 20, delivered: 1}
		peer := cost{micros: []float64{90}, mib: 120, delivered: 1}
		spoil(&k, &peer)
		if met, err := mediumLoad.judge(k, &peer); met != (name == "") {
			t.Errorf("with %q the target is met: %v, %v", name, met, err)
		}
	}
}

func TestTheTallyCountsASlotOnceAndFindsWrongValues(t *testing.T) {
	p, err := plant.Start(plant.Config{Transmitters: 2})
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close()
	sink := &tally{devices: p.Devices(), points: []string{"temperature"}, has: map[int64][]bool{}}
	at := time.Unix(1_800_000_000, 0)
	for wrong, offset := range []float64{0, 10} {
		line := fmt.Sprintf("env,device=th-001 temperature=%v %d\n", sink.devices[0].Value("temperature", at)+offset, at.UnixNano())
		sink.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/write", strings.NewReader(strings.Repeat(line, 61))))
		if slots := sink.count(at, at.Add(time.Second)); slots != 1 || sink.wrong != wrong {
			t.Errorf("%d slots and %d wrong lines, want 1 and %d", slots, sink.wrong, wrong)
		}
	}
}

func TestASlowDrainMissesItsTarget(t *testing.T) {
	flat := [4]float64{90, 90, 90, 90}
	if !drainedWell(50*time.Second, flat) || drainedWell(55*time.Second, flat) {
		t.Error("the limit for the backlog is not between 50 and 55 s")
	}
}
