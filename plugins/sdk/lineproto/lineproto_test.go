package lineproto

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

var slot = time.Unix(100, 0)

func reading(values ...sdk.Value) *sdk.Reading {
	s := &sdk.Source{Site: "s", Input: "env", Device: "d", Tags: map[string]string{"room": "A", "area": "1"}}
	for i, v := range values {
		s.Points = append(s.Points, sdk.Point{Name: fmt.Sprint("p", i), Type: v.Type()})
	}
	return &sdk.Reading{Source: s, Slot: slot, CollectedAt: slot.Add(31 * time.Millisecond), Revision: 1, Values: values}
}

func expect(t *testing.T, e *Encoder, r sdk.Record, want ...string) {
	t.Helper()
	e.Reset()
	if err := e.Add(r); err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, l := range e.Lines {
		got = append(got, strings.TrimSuffix(string(e.Text[l.Start:l.End]), "\n"))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestLayout(t *testing.T) {
	var e Encoder
	const head, anomaly = "env,area=1,device=d,room=A,site=s ", "anomalies,device=d,input=env"

	r := reading(
		sdk.FloatValue(21.9),
		sdk.IntValue(-2),
		sdk.UintValue(3),
		sdk.BoolValue(true),
		sdk.StringValue("a\"\\\n\tb"),
	)
	r.Flags = sdk.Backfilled | sdk.Repeated
	r.DeviceTime = time.Unix(99, 0)
	expect(t, &e, r, head+`p0=21.9,p1=-2i,p2=3i,p3=true,p4="a\"\\`+"\n\t"+
		`b",quality="Good",flags="backfilled,repeated",collected_at=100031i,device_time=99000i 100000000000`)

	r = reading(sdk.IntValue(120), sdk.FloatValue(50))
	r.SetProblem(0, sdk.UncertainEngineeringUnitsExceeded, "above 85")
	expect(t, &e, r,
		head+`p1=50,quality="UncertainEngineeringUnitsExceeded",flags="",collected_at=100031i 100000000000`,
		anomaly+`,point=p0,site=s quality="UncertainEngineeringUnitsExceeded",reason="above 85",value=120 100000000000`)

	r = reading(sdk.Value{})
	r.Problems = []sdk.Problem{{Point: sdk.AllPoints, Quality: sdk.BadTimeout, Reason: "no answer"}}
	expect(t, &e, r, anomaly+`,site=s quality="BadTimeout",reason="no answer" 100000000000`)

	r.Flags = sdk.ClockSuspect
	r.Revision = 0
	expect(t, &e, r, `anomalies,device=d,flags=clock_suspect,input=env,site=s quality="BadTimeout",reason="no answer",slot=100000i 100031000000`)

	expect(
		t,
		&e,
		&sdk.Outage{Source: r.Source, From: slot, To: slot.Add(time.Minute), Quality: sdk.BadOutOfService, Reason: "off"},
		`outages,device=d,input=env,site=s quality="BadOutOfService",reason="off",to=160000i 100000000000`,
	)

	expect(t, &Encoder{Unsigned: true}, reading(sdk.UintValue(1), sdk.UintValue(math.MaxUint64)),
		head+`p0=1u,p1=18446744073709551615u,quality="Good",flags="",collected_at=100031i 100000000000`)
}

func TestEvents(t *testing.T) {
	var e Encoder
	flaw := &sdk.Event{
		Type:   "flaw",
		ID:     "f1",
		Site:   "s",
		Input:  "hoist",
		Device: "d",
		Run:    "r",
		Time:   slot.Add(1),
		Fields: map[string]sdk.Value{
			"peak mV": sdk.FloatValue(-4.5), "quality": sdk.IntValue(1), "ratio": sdk.FloatValue(math.NaN()), "unset": {},
			"id": sdk.IntValue(2), "field_id": sdk.IntValue(3), "time": sdk.BoolValue(true), "type": sdk.StringValue("x"),
		},
	}
	expect(t, &e, flaw, `events,input=hoist,site=s,type=flaw id="f1",run="r",device="d",`+
		`field_field_id=3i,field_id=2i,peak\ mV=-4.5,quality=1i,field_time=true,field_type="x" 100000000001`)
	expect(t, &e, &sdk.Event{
		Type: "alert",
		ID:   "a1",
		Site: "s",
		Time: slot,
	}, `events,site=s,type=alert id="a1" 100000000000`)

	e.Reset()
	flaw.Fields["a\nb"] = sdk.IntValue(1)
	if err := e.Add(flaw); err == nil || !strings.Contains(err.Error(), "line break") || len(e.Text) > 0 {
		t.Errorf("the error is %v, and the text %q", err, e.Text)
	}
}

func TestASuspectValueIsAFloatOnlyIfThatIsExact(t *testing.T) {
	for v, want := range map[sdk.Value]string{
		{}:                            "",
		sdk.BoolValue(true):           ",value=1",
		sdk.FloatValue(1e300):         ",value=1e+300",
		sdk.IntValue(1<<53 - 1):       ",value=9.007199254740991e+15",
		sdk.IntValue(-(1<<53 + 1)):    `,text="-9007199254740993"`,
		sdk.UintValue(math.MaxUint64): `,text="18446744073709551615"`,
		sdk.FloatValue(math.NaN()):    `,text="NaN"`,
		sdk.StringValue("12"):         `,text="12"`,
	} {
		if got := string(appendSuspect(nil, v)); got != want {
			t.Errorf("%v became %q, want %q", v, got, want)
		}
	}
}

func TestARefusedRecordLeavesNothingAndSparesItsNeighbours(t *testing.T) {
	for reason, spoil := range map[string]func(*sdk.Reading){
		"makes its lines comments":   func(r *sdk.Reading) { r.Source.Input = "#1" },
		"ends in a backslash":        func(r *sdk.Reading) { r.Source.Device = `d\` },
		"has a backslash before":     func(r *sdk.Reading) { r.Source.Points[0].Name = `a\"b` },
		"has a line break":           func(r *sdk.Reading) { r.Source.Points[1].Name = "a\nb" },
		"is empty":                   func(r *sdk.Reading) { r.Source.Tags["room"] = "" },
		"is not UTF-8":               func(r *sdk.Reading) { r.Source.Site = "\xff" },
		`tag cannot be named "site"`: func(r *sdk.Reading) { r.Source.Tags["site"] = "x" },
		`cannot be named "time"`:     func(r *sdk.Reading) { r.Source.Points[0].Name = "time" },
		"cannot carry NaN":           func(r *sdk.Reading) { r.SetFloat(0, math.NaN()) },
		"does not fit":               func(r *sdk.Reading) { r.SetUint(0, math.MaxInt64+1) },
		"outside the years":          func(r *sdk.Reading) { r.Slot = time.Time{} },
	} {
		t.Run(reason, func(t *testing.T) {
			good := reading(sdk.FloatValue(1))
			bad := reading(sdk.FloatValue(1), sdk.FloatValue(2))
			bad.SetProblem(1, sdk.Uncertain, "unchecked")
			spoil(bad)
			var e Encoder
			first := e.Add(good)
			err := e.Add(bad)
			last := e.Add(good)
			if first != nil || last != nil || err == nil || !strings.Contains(err.Error(), reason) {
				t.Fatalf("the errors are %v, %v, %v", first, err, last)
			}
			if len(e.Lines) != 2 || string(e.Text) != strings.Repeat(string(e.Text[:e.Lines[0].End]), 2) {
				t.Errorf("the text is %q", e.Text)
			}
		})
	}
}

func tenPoints() *sdk.Reading {
	var values []sdk.Value
	for i := range 10 {
		values = append(values, sdk.FloatValue(float64(219+i)/10))
	}
	r := reading(values...)
	r.Flags = sdk.CollectorTime
	return r
}

func TestAKnownSourceCostsNoAllocation(t *testing.T) {
	var e Encoder
	r := tenPoints()
	allocations := testing.AllocsPerRun(100, func() {
		e.Reset()
		if err := e.Add(r); err != nil {
			t.Fatal(err)
		}
	})
	if allocations != 0 {
		t.Errorf("a reading takes %v allocations", allocations)
	}
}

func BenchmarkTenPoints(b *testing.B) {
	var e Encoder
	r := tenPoints()
	for b.Loop() {
		e.Reset()
		if err := e.Add(r); err != nil {
			b.Fatal(err)
		}
	}
}

func TestATaggedEventMovesItsOwnFieldOfThatName(t *testing.T) {
	event := &sdk.Event{
		Type:   "alert",
		ID:     "a1",
		Site:   "s",
		Time:   slot.Add(7),
		Fields: map[string]sdk.Value{"nanos": sdk.IntValue(1)},
	}
	expect(t, &Encoder{}, event, `events,site=s,type=alert id="a1",nanos=1i 100000000007`)
	expect(t, &Encoder{TagEvents: true}, event, `events,nanos=7,site=s,type=alert id="a1",field_nanos=1i 100000000007`)
}
