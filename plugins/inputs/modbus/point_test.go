package modbus

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/sim/plant"
)

func startDevice(t *testing.T, c plant.Config) *plant.Device {
	t.Helper()
	p, err := plant.Start(c)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	return p.Devices()[0]
}

// pollValues returns each point's value or quality, and checks the values' types.
func pollValues(t *testing.T, d *device) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	r := &sdk.Reading{Values: make([]sdk.Value, len(d.layout.described))}
	err := d.Read(ctx, r)
	for i, v := range r.Values {
		if want := d.layout.described[i].Type; !v.IsZero() && v.Type() != want {
			t.Errorf("point %d is described as %v, and is %v", i, want, v.Type())
		}
	}
	return formatOutcome(r, err)
}

func TestWhatRegistersMean(t *testing.T) {
	const (
		bad    = "BadSensorFailure"
		text   = `"type":"string","length":2`
		wide   = text + `,"chars_per_register":1`
		factor = `"type":"uint16","scale_register":"holding:1"`
		loop   = `"type":"int16","raw_low":4000,"raw_high":20000,"scaled_low":-50,"scaled_high":150`
	)
	type w = []uint16
	sim := startDevice(t, plant.Config{Blanks: 1})
	shared := newRealPlugin()
	for _, tc := range []struct {
		keys  string
		words w
		want  string
	}{
		{`"type":"uint32"`, w{0x075B, 0xCD15}, "123456789"},
		{`"type":"uint32","order":"CDAB"`, w{0xCD15, 0x075B}, "123456789"},
		{`"type":"uint32","order":"BADC"`, w{0x5B07, 0x15CD}, "123456789"},
		{`"type":"uint32","order":"DCBA"`, w{0x15CD, 0x5B07}, "123456789"},
		{`"type":"uint16","order":"CDAB"`, w{0x0102}, "258"},
		{`"type":"uint16","order":"DCBA"`, w{0x0201}, "258"},
		{`"type":"int64","order":"CDAB"`, w{0xCD15, 0x075B, 0, 0}, "123456789"},
		{`"type":"int64","order":"BADC"`, w{0, 0, 0x5B07, 0x15CD}, "123456789"},

		{text, w{0x4142, 0}, "AB"},
		{text + `,"order":"BADC"`, w{0x4241, 0x0043}, "ABC"},
		{wide, w{0x0041, 0x0042}, "AB"},
		{wide + `,"order":"BADC"`, w{0x4100, 0x4200}, "AB"},
		{text, w{0x3030, 0x3720}, "007"},
		{text, w{0x4142, 0x0058}, "AB"},
		{text, w{0, 0}, ""},
		{text, w{0x220A, 0xFF41}, "\"\n\uFFFDA"},
		{text, w{0x0041, 0x0042}, bad},
		{text, w{0x4100, 0x4200}, bad},
		{wide, w{0x4142, 0}, bad},

		{`"type":"bcd16"`, w{0x1234}, "1234"},
		{`"type":"bcd16"`, w{0x12A4}, bad},
		{`"type":"bcd16","invalid":["9999"]`, w{0x9999}, bad},
		{`"type":"bcd32","order":"CDAB","scale":0.01`, w{0x5678, 0x1234}, "123456.78"},
		{`"type":"bcd64"`, w{0x9999, 0x9999, 0x9999, 0x9999}, "9999999999999999"},
		{`"type":"base10000","length":3,"order":"CDAB"`, w{6789, 2345, 1}, "123456789"},
		{`"type":"base10000","length":2`, w{1, 10000}, bad},
		{`"type":"base10000","length":2`, w{0xFFFF, 0xFFFF}, bad},
		{`"type":"base10000_signed","length":2`, w{0xFFFF, 0xFFFE}, "-10002"},
		{`"type":"base10000_signed","length":2`, w{0xFFFF, 2}, bad},

		{`"bit":0`, w{0x0001}, "true"},
		{`"bit":15`, w{0x8000}, "true"},
		{`"bit":15`, w{0x7FFF}, "false"},
		{`"bit":8,"bits":8`, w{0xFE01}, "254"},
		{`"bit":8,"bits":8,"type":"int16"`, w{0xFE01}, "-2"},
		{`"bit":0,"bits":8,"type":"int16","scale":0.5`, w{0xFE01}, "0.5"},
		{`"bit":14,"bits":4,"type":"uint32"`, w{0x0002, 0x4000}, "9"},
		{`"bit":60,"bits":4,"type":"uint64"`, w{0xF000, 0, 0, 0}, "15"},
		{`"bit":8,"bits":8,"invalid":["0xFF"]`, w{0xFF01}, bad},
		{`"bit":8,"bits":8,"invalid":["0xFF"]`, w{0x00FF}, "0"},
		{`"bit":8,"bits":8,"invalid":["0xFFFF"]`, w{0xFFFF}, bad},

		{factor, w{5000, 0xFFFF}, "500.0"},
		{factor, w{500, 0}, "500.0"},
		{factor + `,"scale":0.001`, w{219, 2}, "21.9"},
		{factor, w{500, 0x8000}, bad},
		{factor, w{500, 11}, bad},
		{factor + `,"invalid":["0xFFFF"]`, w{0xFFFF, 0}, bad},

		{loop, w{4000}, "-50.0"},
		{loop, w{9752}, "21.9"},
		{loop, w{0}, "-100.0"},
		{`"type":"int16","raw_low":0,"raw_high":27648,"scaled_low":0,"scaled_high":100`, w{27648}, "100.0"},

		{`"type":"int16","scale":0.1`, w{0xFFFF}, "-0.1"},
		{`"type":"int16","scale":0.1,"invalid":["0xFFFF"]`, w{0xFFFF}, bad},
		{`"type":"int16","invalid":["0x8000"]`, w{0x8000}, bad},
		{`"type":"int32","order":"CDAB","invalid":["0x80000000"]`, w{0, 0x8000}, bad},
		{`"type":"uint32","invalid":["0xFFFFFFFF"]`, w{0xFFFF, 0xFFFF}, bad},
		{`"type":"float32"`, w{0x7FC0, 0}, bad},
		{`"type":"float32"`, w{0x7F80, 0}, bad},
	} {
		sim.Pin(plant.Holding, 0, tc.words...)
		d := newDevice(t, shared, addressField(sim.Address), `"points":[{"name":"p","register":"holding:0",`+tc.keys+`}]`)
		if got := pollValues(t, d); got != tc.want {
			t.Errorf("%04X as %s: got %q, want %q", tc.words, tc.keys, got, tc.want)
		}
	}
}

func TestAValueAndItsFactorComeFromOneRequest(t *testing.T) {
	sim := startDevice(t, plant.Config{Blanks: 1})
	sim.Pin(plant.Holding, 0, 1, 2, 5000, 3, 4, 0xFFFF, 5, 6)
	const power = `{"name":"power","register":"holding:2","type":"uint16","scale_register":"holding:5"}`
	points := strings.Replace(uint16Points(0, 1, 3, 4, 6, 7), "[", "["+power+",", 1)
	d := newDevice(t, newRealPlugin(), addressField(sim.Address), points)
	if err := sim.Set(plant.Limit(4)); err != nil {
		t.Fatal(err)
	}
	if got := pollValues(t, d); got != "500.0 1 2 3 4 5 6" || len(d.requests) < 2 {
		t.Errorf("got %s from %v", got, d.requests)
	}
	if err := sim.Set(plant.Limit(3)); err != nil {
		t.Fatal(err)
	}
	if got := pollValues(t, d); got != "BadConfigurationError 1 2 3 4 5 6" {
		t.Errorf("where the two do not fit one request: got %s", got)
	}
}

func TestAFactorThatChangesBetweenRequestsNeverShows(t *testing.T) {
	withMock(t, func(c *call) {
		if c.count > 2 {
			c.send(c.exception(3))
			return
		}
		registers := [][]byte{{0, 7, 0x13, 0x88, 0xFF, 0xFF, 0, 8}, {0, 7, 0x01, 0xF4, 0, 0, 0, 8}}[c.n%2]
		c.send(c.framed(slices.Concat([]byte{3, byte(2 * c.count)}, registers[2*c.start:2*(c.start+c.count)])...))
	}, func(t *testing.T, m *mock) {
		const power = `{"name":"power","register":"holding:1","type":"uint16","scale_register":"holding:2"}`
		d := m.device(t, strings.Replace(uint16Points(0, 3), "[", "["+power+",", 1))
		expectPolls(t, d, time.Second, slices.Repeat([]string{"500.0 7 8"}, 4)...)
	})
}

func TestSeventyFloatsAreSplitBetweenPoints(t *testing.T) {
	sim := startDevice(t, plant.Config{Blanks: 1})
	sim.Pin(plant.Input, 0, slices.Repeat([]uint16{0x4366, 0x199A}, 70)...)
	var points []string
	for i := range 70 {
		points = append(points, fmt.Sprintf(`{"name":"p%d","register":"input:%d","type":"float32"}`, i, 2*i))
	}
	d := newDevice(t, newRealPlugin(), addressField(sim.Address), `"points":[`+strings.Join(points, ",")+`]`)
	if got := pollValues(t, d); got != "230.1" || len(d.requests) != 2 || d.requests[0].Count != 124 {
		t.Errorf("got %s from %v", got, d.requests)
	}
}
