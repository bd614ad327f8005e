package csvrows

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestRows(t *testing.T) {
	at := time.Date(2026, 1, 5, 16, 0, 0, 0, time.FixedZone("", 8*3600))
	src := &sdk.Source{Site: "s", Input: "env", Device: "d", Tags: map[string]string{"room": "A"},
		Points: []sdk.Point{{Name: "temp", Type: sdk.Float, Unit: "°C"}, {Name: "note", Type: sdk.String}}}
	const head = "|s|env|d|2026-01-05T08:00:00Z|"
	const tag = `|{"room":"A"}`
	for name, c := range map[string]struct {
		record sdk.Record
		want   []string
	}{
		"a negative number stays a number, and a formula becomes text": {
			&sdk.Reading{Source: src, Slot: at, CollectedAt: at.Add(31 * time.Millisecond), DeviceTime: at.Add(time.Second),
				Revision: 2, Flags: sdk.Backfilled | sdk.Repeated, Values: []sdk.Value{sdk.FloatValue(-3), sdk.StringValue("=1+1")}},
			[]string{
				"reading" + head + "|temp|-3.0|°C|float|Good|||2026-01-05T08:00:00.031Z|2026-01-05T08:00:01Z|2|backfilled,repeated" + tag,
				"reading" + head + "|note|'=1+1||string|Good|||2026-01-05T08:00:00.031Z|2026-01-05T08:00:01Z|2|backfilled,repeated" + tag,
			},
		},
		"a suspect value has its own column": {
			&sdk.Reading{Source: src, Slot: at, Revision: 1, Values: []sdk.Value{{}, sdk.StringValue("ok")},
				Problems: []sdk.Problem{{Point: 0, Quality: sdk.UncertainEngineeringUnitsExceeded, Reason: "-50 is low", Suspect: sdk.FloatValue(-50)}}},
			[]string{
				"reading" + head + "|temp||°C|float|UncertainEngineeringUnitsExceeded|'-50 is low|-50.0|||1|" + tag,
				"reading" + head + "|note|ok||string|Good|||||1|" + tag,
			},
		},
		"a failed poll has a row for each point": {
			&sdk.Reading{Source: src, Slot: at, Revision: 1, Values: make([]sdk.Value, 2),
				Problems: []sdk.Problem{{Point: sdk.AllPoints, Quality: sdk.BadTimeout, Reason: "no answer"}}},
			[]string{
				"reading" + head + "|temp||°C|float|BadTimeout|no answer||||1|" + tag,
				"reading" + head + "|note|||string|BadTimeout|no answer||||1|" + tag,
			},
		},
		"a suspect clock makes an anomaly, and a point without a value is not Good": {
			&sdk.Reading{Source: src, Slot: at, Flags: sdk.ClockSuspect, Values: make([]sdk.Value, 2),
				Problems: []sdk.Problem{{Point: 0, Quality: sdk.Uncertain, Reason: "clock", Suspect: sdk.FloatValue(1.5)}}},
			[]string{
				"anomaly" + head + "|temp||°C|float|Uncertain|clock|1.5|||0|clock_suspect" + tag,
				"anomaly" + head + "|note|||string|Bad|||||0|clock_suspect" + tag,
			},
		},
		"an event has a row for each field": {
			&sdk.Event{Type: "flaw", ID: "f1", Site: "s", Input: "hoist", Run: "r", Time: at.Add(1),
				Fields: map[string]sdk.Value{"peak": sdk.FloatValue(-4), "=grade": sdk.StringValue("@x")}},
			[]string{
				`event|s|hoist||2026-01-05T08:00:00.000000001Z||'=grade|'@x||string||||||||{"id":"f1","run":"r","type":"flaw"}`,
				`event|s|hoist||2026-01-05T08:00:00.000000001Z||peak|-4.0||float||||||||{"id":"f1","run":"r","type":"flaw"}`,
			},
		},
		"an event without fields still has a row": {
			&sdk.Event{Type: "alert", ID: "a1", Site: "s", Input: "env", Device: "d", Time: at},
			[]string{"event" + head + `||||||||||||{"id":"a1","type":"alert"}`},
		},
		"an outage": {
			&sdk.Outage{Source: src, From: at, To: at.Add(time.Minute), Quality: sdk.BadOutOfService, Reason: "not running"},
			[]string{"outage" + head + "2026-01-05T08:01:00Z|||||BadOutOfService|not running|||||" + tag},
		},
	} {
		t.Run(name, func(t *testing.T) {
			var got []string
			for _, row := range Rows(c.record) {
				got = append(got, strings.Join(row, "|"))
			}
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestHeaderIsFixed(t *testing.T) {
	const want = "kind,site,input,device,slot,to,point,value,unit,type,quality,reason,suspect,collected_at,device_time,revision,flags,tags"
	if got := strings.Join(Header(), ","); got != want {
		t.Errorf("got %s", got)
	}
}

func TestTextStaysText(t *testing.T) {
	for text, want := range map[string]string{
		"": "", " ": " ", "a=b": "a=b", "=A1": "'=A1", " =A1": "' =A1", "+1": "'+1", "-1": "'-1",
		"@SUM(1)": "'@SUM(1)", "\t=1": "'\t=1", "'quoted": "''quoted",
	} {
		if got := Text(text); got != want {
			t.Errorf("Text(%q) = %q, want %q", text, got, want)
		}
	}
}
