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
	strict := target{
		load:             load{checked: true},
		cpuOfBareLoop:    1.5,
		cpuOfTelegraf:    0.5,
		memoryOfTelegraf: 1,
		mib:              110,
		written:          200,
		kept:             40,
		started:          5 * time.Second,
	}
	for name, damage := range map[string]func(ours, bare, peer *cost){
		"":                       func(_, _, _ *cost) {},
		"a missing slot":         func(ours, _, _ *cost) { ours.delivered = 0.9999 },
		"a wrong value":          func(ours, _, _ *cost) { ours.wrong = 1 },
		"an output that lags":    func(ours, _, _ *cost) { ours.behind = 1 },
		"checks that do nothing": func(ours, _, _ *cost) { ours.foundPlanted = false },
		"a folder in memory":     func(ours, _, _ *cost) { ours.written = 0 },
		"no segment found":       func(ours, _, _ *cost) { ours.kept = 0 },
		"too much written":       func(ours, _, _ *cost) { ours.written = 201 },
		"too much kept":          func(ours, _, _ *cost) { ours.kept = 41 },
		"too much memory":        func(ours, _, _ *cost) { ours.mib = 111 },
		"a slow start":           func(ours, _, _ *cost) { ours.started = 6 * time.Second },
		"a cheaper bare loop":    func(_, bare, _ *cost) { bare.micros = []float64{26} },
		"a cheaper peer":         func(_, _, peer *cost) { peer.micros = []float64{79} },
		"a smaller peer":         func(_, _, peer *cost) { peer.mib = 99 },
		"a peer that is stuck":   func(_, _, peer *cost) { peer.delivered = 0 },
	} {
		ours := cost{micros: []float64{40}, mib: 100, written: 100, kept: 20, delivered: 1, foundPlanted: true}
		bare := cost{micros: []float64{30}}
		peer := cost{micros: []float64{90}, mib: 120, delivered: 1}
		damage(&ours, &bare, &peer)

		met, err := strict.evaluate(map[string]cost{rollcallName: ours, bareLoopName: bare, telegrafMemoryName: peer})
		if met != (name == "") {
			t.Errorf("with %q the target is met: %v, %v", name, met, err)
		}
	}
}

func TestACostThatGrowsFasterThanItsLoadMissesTheTarget(t *testing.T) {
	step := growthSteps[0]
	usual := cost{micros: []float64{40}, mib: 50, delivered: 1}
	for name, larger := range map[string]cost{
		"":               {micros: []float64{40}, mib: 500, delivered: 1},
		"more CPU":       {micros: []float64{41}, mib: 500, delivered: 1},
		"more memory":    {micros: []float64{40}, mib: 501, delivered: 1},
		"a missing slot": {micros: []float64{40}, mib: 500, delivered: 0.99},
	} {
		met := newGrowth(step.usual, step.larger, usual, larger).meetsTarget()
		if met != (name == "") {
			t.Errorf("with %q the target is met: %v", name, met)
		}
	}
}

func TestASlotWithAnUncheckedValueIsNotDelivered(t *testing.T) {
	sink := newCostSink(make([]*plant.Device, 2), nil)
	at := time.Unix(1_800_000_000, 0)
	lines := fmt.Sprintf(`env,device=th-001 temperature=1 %[1]d
anomalies,device=th-002,point=humidity quality="Uncertain",reason="not checked" %[1]d
env,device=th-002 temperature=1 %[1]d
`, at.UnixNano())

	sink.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/write", strings.NewReader(lines)))

	if slots := sink.count(at, at.Add(time.Second)); slots != 1 {
		t.Errorf("%d slots were delivered, want 1", slots)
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
