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
	for name, damage := range map[string]func(ours, peer *cost){
		"":                     func(_, _ *cost) {},
		"a missing slot":       func(ours, _ *cost) { ours.delivered = 0.9999 },
		"a wrong value":        func(ours, _ *cost) { ours.wrong = 1 },
		"an output that lags":  func(ours, _ *cost) { ours.behind = 1 },
		"a folder in memory":   func(ours, _ *cost) { ours.written = 0 },
		"no segment found":     func(ours, _ *cost) { ours.kept = 0 },
		"too much CPU":         func(ours, _ *cost) { ours.micros = []float64{46} },
		"too much memory":      func(ours, _ *cost) { ours.mib = 121 },
		"a peer that is stuck": func(_, peer *cost) { peer.delivered = 0 },
	} {
		ours := cost{micros: []float64{40}, mib: 100, written: 100, kept: 20, delivered: 1}
		peer := cost{micros: []float64{90}, mib: 120, delivered: 1}
		damage(&ours, &peer)
		if met, err := mediumLoad.evaluate(ours, &peer); met != (name == "") {
			t.Errorf("with %q the target is met: %v, %v", name, met, err)
		}
	}
}

func TestTheCostSinkCountsASlotOnceAndFindsWrongValues(t *testing.T) {
	p, err := plant.Start(plant.Config{Transmitters: 2})
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close()
	sink := newCostSink(p.Devices(), []string{"temperature"})
	at := time.Unix(1_800_000_000, 0)
	for wrong, offset := range []float64{0, 10} {
		value := sink.devices[0].Value("temperature", at) + offset
		line := fmt.Sprintf("env,device=th-001 temperature=%v %d\n", value, at.UnixNano())
		body := strings.NewReader(strings.Repeat(line, checkEvery))
		sink.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/write", body))
		if slots := sink.count(at, at.Add(time.Second)); slots != 1 || sink.wrong != wrong {
			t.Errorf("%d slots and %d wrong lines, want 1 and %d", slots, sink.wrong, wrong)
		}
	}
}

func TestASlowDrainMissesItsTarget(t *testing.T) {
	flat := quarterPeaks{90, 90, 90, 90}
	if !meetsDrainTarget(50*time.Second, flat) || meetsDrainTarget(55*time.Second, flat) {
		t.Error("the limit for the backlog is not between 50 and 55 s")
	}
}
