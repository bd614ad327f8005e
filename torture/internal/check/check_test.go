package check

import (
	"encoding/json"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/rig"
)

var origin = time.Date(2026, 1, 5, 8, 0, 0, 0, time.UTC)

func slot(n int) time.Time { return origin.Add(time.Duration(n) * time.Second) }

func truth(device, point string, at time.Time) float64 {
	if point == "seal" {
		return float64(at.UnixMilli() * int64(device[0]))
	}
	return float64(device[0]) + at.Sub(origin).Truncate(time.Second).Seconds()
}

func measure(device string, at time.Time) map[string]any {
	return map[string]any{"temperature": truth(device, "temperature", at), "stamp": float64(at.UnixMilli()), "seal": truth(device, "seal", at)}
}

func reading(n int) rig.Line {
	return rig.Line{Kind: "reading", Input: "env", Device: "a", Slot: slot(n), CollectedAt: slot(n).Add(20 * time.Millisecond),
		Revision: 1, Quality: "Good", Values: measure("a", slot(n).Add(10*time.Millisecond))}
}

// stored is 30 slots, with an outage for the last but one and the one before.
func stored() []rig.Line {
	var lines []rig.Line
	for n := range outageAt {
		lines = append(lines, reading(n))
	}
	outage := rig.Line{
		Kind: "outage", Input: "env", Device: "a", From: slot(outageAt), To: slot(29),
		Quality: "BadOutOfService", Reason: "the agent was not running",
	}
	return append(lines, outage, reading(29))
}

const outageAt = 27

func asFile(lines ...rig.Line) (text []byte) {
	for _, l := range lines {
		line, _ := json.Marshal(l)
		text = append(append(text, line...), '\n')
	}
	return text
}

// delivered has the same records everywhere.
func delivered(lines []rig.Line) Evidence {
	e := Evidence{
		Terms: map[Device][]Term{{Input: "env", Name: "a"}: {{
			Interval: time.Second,
			From:     Window{Earliest: slot(0), Latest: slot(0)},
			To:       Window{Earliest: slot(29), Latest: slot(29)},
		}}},
		Downtimes: []Window{{Earliest: slot(27), Latest: slot(29)}},
		Calm:      slot(29),
		Truth:     truth,
		Store:     lines,
		Seen:      slices.Clone(lines),
		Mongo:     slices.Clone(lines),
		File:      asFile(lines...),
		Runs:      []rig.Run{{Run: "r", Samples: 2}},
		Blocks: []Block{
			{Run: "r", First: 0, Count: 1, Data: []byte{0, 0, 7, 0}},
			{Run: "r", First: 1, Count: 1, Data: []byte{1, 0, 7, 0}},
		},
		Rope: func(first int64, dst []int16) {
			dst[0] = int16(first)
			dst[1] = 7
		},
	}
	for _, l := range lines {
		if len(l.Problems) > 0 {
			e.Influx = append(e.Influx, rig.Line{Kind: "problem", Input: l.Input, Device: l.Device, Slot: l.Slot, Problems: l.Problems})
		}
		l.Revision = 0
		l.Problems = nil
		e.Influx = append(e.Influx, l)
	}
	return e
}

func expect(t *testing.T, name string, e Evidence, want ...Rule) {
	t.Helper()
	if r := Verify(e); !slices.Equal(slices.Sorted(maps.Keys(r.Breaches)), want) {
		t.Errorf("%s: want %v, got %q", name, want, r.Examples)
	}
}

func TestSoundEvidencePasses(t *testing.T) {
	r := Verify(delivered(stored()))
	if len(r.Breaches) > 0 || r.Slots != 29 || r.SlotsInOutages != 2 || r.Readings != 28 || r.Values != 3*28 || r.Samples != 2 {
		t.Errorf("the report is %+v", r)
	}
}

func TestAFaultInTheStoreIsFoundThoughEveryOutputAgrees(t *testing.T) {
	type lines = []rig.Line
	for name, c := range map[string]struct {
		damage func(lines) lines
		want   Rule
	}{
		"a lost reading":      {func(l lines) lines { return slices.Delete(l, 5, 6) }, Unaccounted},
		"a lost last reading": {func(l lines) lines { return l[:len(l)-1] }, Unaccounted},
		"a lost outage":       {func(l lines) lines { return slices.Delete(l, outageAt, outageAt+1) }, Unaccounted},
		"a short outage": {func(l lines) lines {
			l[outageAt].To = slot(28)
			return l
		}, Unaccounted},
		"a reading twice":     {func(l lines) lines { return append(l, l[3]) }, Doubled},
		"a poll in an outage": {func(l lines) lines { return append(l, reading(28)) }, Doubled},
		"outages that overlap": {func(l lines) lines {
			o := l[outageAt]
			o.From = slot(28)
			return append(l, o)
		}, Doubled},
		"a slot after the end": {func(l lines) lines { return append(l, reading(31)) }, Invented},
		"a downtime that was none": {func(l lines) lines {
			l[5] = l[outageAt]
			l[5].From = slot(5)
			l[5].To = slot(6)
			return l
		}, Invented},
		"data lost": {func(l lines) lines {
			l[outageAt].Quality = "BadDataLost"
			return l
		}, Lost},
		"another device's values": {func(l lines) lines {
			l[5].Values = measure("b", slot(5))
			return l
		}, Wrong},
		"the slot before's values": {func(l lines) lines {
			l[5].Values = l[4].Values
			return l
		}, Wrong},
		"the next slot's value": {func(l lines) lines {
			l[5].Values["temperature"] = l[6].Values["temperature"]
			return l
		}, Wrong},
		"out of range and Good": {func(l lines) lines {
			l[5].Values["temperature"] = outOfRange
			return l
		}, Wrong},
		"a log's wrong record": {func(l lines) lines { return append(l, fromLog(28, 27)) }, Wrong},
		"all filed a slot early": {func(l lines) lines {
			for n := range outageAt {
				next := reading(n + 1)
				l[n].Values = next.Values
				l[n].CollectedAt = next.CollectedAt
			}
			return l
		}, Wrong},
		"a value never checked": {func(l lines) lines {
			l[5] = unchecked(5)
			return l
		}, Unchecked},
	} {
		expect(t, name, delivered(c.damage(stored())), c.want)
	}
	expect(t, "a log's right record", delivered(append(stored(), fromLog(28, 28))))
	expect(t, "a log in place of an outage", delivered(append(slices.Delete(stored(), 5, 6), fromLog(5, 5))), Unaccounted)
}

func fromLog(n, measuredIn int) rig.Line {
	l := reading(n)
	l.Flags = []string{"backfilled"}
	l.CollectedAt = slot(40)
	l.Values = map[string]any{"temperature": truth("a", "temperature", slot(measuredIn))}
	return l
}

func unchecked(n int) rig.Line {
	l := reading(n)
	l.Quality = "Uncertain"
	l.Problems = map[string]rig.Problem{"temperature": {Quality: "Uncertain", Value: l.Values["temperature"]}}
	delete(l.Values, "temperature")
	return l
}

func TestAFaultInAnOutputIsFound(t *testing.T) {
	for name, c := range map[string]struct {
		damage func(*Evidence)
		want   Rule
	}{
		"lost in the file":    {func(e *Evidence) { e.File = asFile(e.Store[1:]...) }, Lost},
		"lost in MongoDB":     {func(e *Evidence) { e.Mongo = e.Mongo[1:] }, Lost},
		"lost in InfluxDB":    {func(e *Evidence) { e.Influx = slices.Delete(e.Influx, outageAt, outageAt+1) }, Lost},
		"an event lost":       {func(e *Evidence) { e.File = append(e.File, asFile(rig.Line{Kind: "event", ID: "x"})...) }, Lost},
		"twice in the file":   {func(e *Evidence) { e.File = append(e.File, asFile(e.Store[3])...) }, Doubled},
		"twice in MongoDB":    {func(e *Evidence) { e.Mongo = append(e.Mongo, e.Mongo[3]) }, Doubled},
		"twice in InfluxDB":   {func(e *Evidence) { e.Influx = append(e.Influx, e.Influx[3]) }, Doubled},
		"wrong in MongoDB":    {func(e *Evidence) { e.Mongo[3].Values = reading(4).Values }, Differs},
		"wrong in InfluxDB":   {func(e *Evidence) { e.Influx[3].Tags = map[string]string{"room": "B"} }, Differs},
		"never stored":        {func(e *Evidence) { e.Mongo = append(e.Mongo, reading(28)) }, Invented},
		"a torn line":         {func(e *Evidence) { e.File = append(e.File, `{"kind":"rea`...) }, Torn},
		"seen, and then gone": {func(e *Evidence) { e.Seen = append(e.Seen, reading(28)) }, Lost},
		"seen, and changed":   {func(e *Evidence) { e.Seen[3].CollectedAt = slot(4) }, Lost},
		"a block lost":        {func(e *Evidence) { e.Blocks = e.Blocks[1:] }, Differs},
		"a block twice":       {func(e *Evidence) { e.Blocks[1] = e.Blocks[0] }, Doubled},
		"a wrong sample":      {func(e *Evidence) { e.Blocks[1].Data[2]++ }, Wrong},
	} {
		e := delivered(stored())
		c.damage(&e)
		expect(t, name, e, c.want)
	}
}

func TestRevisions(t *testing.T) {
	revised := func(first rig.Line) Evidence {
		lines := stored()
		lines[5].Revision = 2
		e := delivered(lines)
		e.File = append(asFile(first), e.File...)
		e.Seen = []rig.Line{first}
		if len(first.Problems) > 0 {
			e.Influx = append(e.Influx, delivered([]rig.Line{first}).Influx[0])
		}
		return e
	}
	e := revised(unchecked(5))
	expect(t, "a value checked later", e)
	e.Mongo[5] = unchecked(5)
	expect(t, "an old revision in MongoDB", e, Differs)
	e = revised(reading(5))
	e.File = asFile(e.Store...)
	e.Seen = nil
	expect(t, "a revision missing from the file", e, Lost)
	first := reading(5)
	first.Values = measure("a", slot(5))
	expect(t, "a Good value replaced", revised(first), Wrong)
}
