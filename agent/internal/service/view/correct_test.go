package view

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func (a *testAgent) corrector() *Corrector {
	a.now = a.now.Add(time.Second)
	return &Corrector{Site: a.site(), Pipeline: a.pipeline}
}

// check takes a request as the kind, the device, and pairs such as at=2026-03-02.
func (a *testAgent) check(typed string) (correction.Receipt, error) {
	words := strings.Fields(typed)
	fields := map[string]any{"kind": words[0], "input": "meters", "device": words[1], "reason": "a test"}
	for _, word := range words[2:] {
		name, value, isText := strings.Cut(word, "=")
		fields[name] = value
		if !isText {
			fields[name] = true
		}
	}
	text, err := json.Marshal(fields)
	a.must(err)
	var q correction.Request
	a.must(json.Unmarshal(text, &q))
	return a.corrector().Check(a.t.Context(), q, a.now)
}

func (a *testAgent) correct(typed string) correction.Receipt {
	a.t.Helper()
	receipt, err := a.check(typed)
	a.must(err)
	receipt, err = (&Corrector{Site: a.site()}).Record(a.t.Context(), receipt)
	a.must(err)
	return receipt
}

func (a *testAgent) undo(id string) {
	a.t.Helper()
	receipt, err := a.corrector().CheckUndo(a.t.Context(), correction.UndoRequest{ID: id}, a.now)
	a.must(err)
	_, err = a.corrector().Record(a.t.Context(), receipt)
	a.must(err)
}

// expectChecks looks for a text in each request's refusal, or in "recorded for POINT." and the notices.
func (a *testAgent) expectChecks(wants map[string]string) {
	a.t.Helper()
	for typed, want := range wants {
		receipt, err := a.check(typed)
		got := fmt.Sprintf("recorded for %q. %s", receipt.Point, strings.Join(receipt.Notices, " "))
		if err != nil {
			got = "refused: " + err.Error()
		}
		if !strings.Contains(got, want) || (err != nil && !api.IsWrongCall(err)) {
			a.t.Errorf("%s\n got %s\nwant %s", typed, got, want)
		}
	}
}

func TestACorrectionNeedsAKnownDeviceAndPoint(t *testing.T) {
	removed := hourlyMeter("removed", someKWh)
	a := newTestAgent(t, "a", removed)
	a.store(removed, 0, 48, tenAnHourFrom(0))
	a.pipeline = []*sdk.Source{hourlyMeter("unread[1]", someKWh)}
	const day = " from=2026-03-01 to=2026-03-02"
	a.expectChecks(map[string]string{
		"exclude removed" + day:                         "recorded",
		"exclude remved" + day:                          `did you mean "removed"`,
		"exclude rem*" + day:                            `a device "rem*"`,
		"exclude removed input=metres" + day:            `did you mean "meters"`,
		"exclude removed point=enrgy" + day:             `did you mean "energy"`,
		"exclude removed from=2025-03-01 to=2025-03-02": "from 2025-03-01T00:00:00+08:00 to 2025-03-02T00:00:00+08:00, so this would change nothing",
		"exclude removed from=2026-03-01 to=2027-03-02": "The period has not ended",
		"exclude unread[1]" + day:                       "would change nothing",
		"exclude unread[1] force" + day:                 "recorded",
	})
	id := a.correct("exclude removed" + day).ID
	a.expectChecks(map[string]string{"exclude removed force" + day: id + " says that already"})
}

func TestAnExchangeIsSetBesideTheStoredValues(t *testing.T) {
	one := hourlyMeter("one", someKWh, someVolt)
	two := hourlyMeter("two", someKWh, someVar)
	a := newTestAgent(t, "a", one, two)
	a.store(one, 0, 240, tenAnHourFrom(40000))   // 42390 at 23:00 on the 10th
	a.store(one, 240, 400, tenAnHourFrom(-2000)) // 400 at midnight
	const right = " at=2026-03-10T23:30 old=42395 new=396"
	a.expectChecks(map[string]string{
		"exchange one" + right:                                     `recorded for "energy". The two meters counted 9 between`,
		"exchange one at=2026-03-11 old=42395 new=396":             "counted 9 between",
		"exchange one at=2026-03-10T15:00 old=42395 new=396":       "counted 9 between",
		"exchange one at=2026-03-03 old=42395 new=396":             "fit its fall between 2026-03-10T23:00:00+08:00 and 2026-03-11T00:00:00+08:00",
		"exchange one at=2026-03-10T23:30 old=1060 new=9.9":        "--old 1060 is short of",
		"exchange one at=2026-03-10T23:30 old=42395 new=3960":      "--new 3960 is beyond",
		"exchange one at=2026-03-10T23:30 old=52395 new=396":       "this would book",
		"exchange one at=2026-03-10T23:30 old=42389 new=396 force": "recorded",
		"exchange one at=2025-03-10 old=42395 new=396":             "no value before",
		"exchange one at=2026-03-25 old=2500 new=0":                "no value yet",
		"exchange one point=voltage" + right:                       "voltage is none",
		"exchange two" + right:                                     "--point which of energy and reactive",
	})
	id := a.correct("exchange one" + right).ID
	a.expectChecks(map[string]string{
		"exchange one" + right:                               id + " already records an exchange",
		"exchange one at=2026-03-10T23:40 old=42396 new=396": id + " already records an exchange",
	})
}

func TestAScaleWithNoPointLeavesVoltagesAlone(t *testing.T) {
	withHours := hourlyMeter("hours", someKWh, sdk.Point{Name: "hours", Type: sdk.Float, Counter: true})
	withHours.Meter = &sdk.Meter{Points: []sdk.Metering{{Ratio: sdk.RatioCTPT}, {}}}
	pipeline := []*sdk.Source{
		withHours, hourlyMeter("one", someKWh, someVolt), hourlyMeter("two", someKWh, someVar, someVolt),
		hourlyMeter("none", someVolt, someHz), hourlyMeter("volt", someVolt),
	}
	a := newTestAgent(t, "a", pipeline...)
	for _, s := range pipeline {
		a.store(s, 0, 96, tenAnHourFrom(0))
	}
	const day = " from=2026-03-02 to=2026-03-03 factor=4/3"
	a.expectChecks(map[string]string{
		"scale one" + day:               `recorded for "energy"`,
		"scale one point=voltage" + day: `recorded for "voltage"`,
		"scale two" + day:               "This multiplies energy and reactive.",
		"scale volt" + day:              `recorded for "voltage"`,
		"scale none" + day:              "--point which of frequency and voltage",
		"scale hours" + day:             "a ratio applies only to energy",
	})
	id := a.correct("scale two" + day).ID
	a.expectChecks(map[string]string{
		"scale two" + day:                                        id + " already multiplies",
		"scale two point=energy" + day:                           id + " already multiplies",
		"scale two point=voltage" + day:                          "recorded",
		"scale two from=2026-03-01 to=2026-03-03 factor=8/6":     "would do so twice",
		"scale two from=2026-03-01 to=2026-03-03 factor=2":       "both factors would apply",
		"scale two from=2026-03-01 to=2026-03-03 factor=2 force": "recorded",
		"scale two from=2026-03-03 to=2026-03-04 factor=4/3":     "recorded",
	})
	a.undo(id)
	a.expectChecks(map[string]string{"scale two" + day: "recorded"})
}

func TestOnlyAnOpenStepCanBeAcceptedOrDismissed(t *testing.T) {
	m := hourlyMeter("m", someKWh)
	a := newTestAgent(t, "a", m)
	a.store(m, 0, 120, tenAnHourFrom(40000))
	a.store(m, 120, 240, tenAnHourFrom(49000))
	a.expectChecks(map[string]string{
		"accept m at=2026-03-06":            "recorded",
		"dismiss m at=2026-03-05T16:00:00Z": "recorded",
		"accept m at=2025-01-01":            "The nearest are:\n  --at 2026-03-06T00:00:00+08:00",
	})
	a.correct("dismiss m at=2026-03-06")
	a.expectChecks(map[string]string{"accept m at=2026-03-06": "m has no unbooked step"})
}

func TestARenameDoesNotJoinTwoMetersOrGoInACircle(t *testing.T) {
	old := hourlyMeter("old", someKWh)
	next := hourlyMeter("next", someKWh)
	other := hourlyMeter("other", someKWh)
	a := newTestAgent(t, "a", old, next, other)
	a.store(old, 0, 60, tenAnHourFrom(1000))
	a.store(next, 50, 100, tenAnHourFrom(1000))
	a.store(other, 0, 100, tenAnHourFrom(7000))
	a.expectChecks(map[string]string{
		"rename old new_name=next":               "The pipeline still has old",
		"rename old new_name=other":              "they seem to be two meters",
		"rename old new_name=nxet":               "Check the spelling",
		"rename old new_name=next at=2026-01-01": "no value of energy before",
	})
	a.pipeline = []*sdk.Source{next, other}
	if got := a.correct("rename old new_name=next"); !got.At.Equal(a.now) {
		t.Errorf("the name of a removed device is free from %s, want %s", got.At, a.now)
	}
	a.expectChecks(map[string]string{
		"rename old new_name=next":                   "old is now called next",
		"rename next new_name=old":                   "go in a circle",
		"exclude old from=2026-03-01 to=2026-03-02":  "old is now called next",
		"exclude next from=2026-03-01 to=2026-03-02": "recorded",
	})
}

func (a *testAgent) expectMarch(device, want string) {
	a.t.Helper()
	q := ReportQuery{By: []string{"month"}}
	q.Devices = []string{device}
	made, err := a.site().Report(a.t.Context(), q)
	got := fmt.Sprint(err)
	if err == nil && len(made.Rows) == 1 {
		row := made.Rows[0]
		got = fmt.Sprintf("%s with %d slots and %d questions", row.Consumption, row.Good, len(made.Questions))
	}
	if !strings.Contains(got, want) {
		a.t.Errorf("%s says of %s: %s, want %s", a.name, device, got, want)
	}
}

func TestAMembersCorrectionsAreTheWholeFleets(t *testing.T) {
	old := hourlyMeter("old", someKWh)
	next := hourlyMeter("next", someKWh)
	members := []*testAgent{newTestAgent(t, "a", old), newTestAgent(t, "b", next), newTestAgent(t, "c")}
	a := members[0]
	b := members[1]
	c := members[2]
	a.store(old, 0, 100, tenAnHourFrom(1000))
	b.store(next, 100, 201, tenAnHourFrom(1000))
	expectOfAll := func(device, want string) {
		t.Helper()
		for _, member := range members {
			member.expectMarch(device, want)
		}
	}
	joinMembers(members...)

	scale := a.correct("scale old from=2026-03-02 to=2026-03-03 factor=2")
	c.now = a.now
	rename := c.correct("rename old new_name=next")
	expectOfAll("next", "2240 with 201 slots and 0 questions")
	expectOfAll("old", "is now called next")
	b.expectChecks(map[string]string{"scale next from=2026-03-02 to=2026-03-03 factor=2": scale.ID + " already multiplies"})

	b.undo(scale.ID)
	expectOfAll("next", "2000 with 201 slots")
	a.undo(rename.ID)
	expectOfAll("next", "1000 with 101 slots")
	listed, err := c.site().Corrections(t.Context())
	if err != nil || len(listed.Corrections) != 2 || len(listed.Corrections.Standing()) != 0 {
		t.Errorf("the list is %+v, with the error %v", listed, err)
	}
}

func TestNoCorrectionIsLostWithAMember(t *testing.T) {
	m := hourlyMeter("m", someKWh)
	members := []*testAgent{newTestAgent(t, "a", m), newTestAgent(t, "b", m), newTestAgent(t, "c", m)}
	joinMembers(members...)
	a := members[0]
	b := members[1]
	c := members[2]
	c.store(m, 0, 101, tenAnHourFrom(1000))
	const second = "scale m from=2026-03-02 to=2026-03-03 factor=2"
	undone := a.correct("scale m from=2026-03-01 to=2026-03-02 factor=3")

	c.down = true
	a.undo(undone.ID)
	a.expectChecks(map[string]string{second: "refused: without the readings of the member c, m energy has no value"})
	made := a.correct(second + " force")
	notices := strings.Join(made.Notices, " ")
	for _, want := range []string{"checked without the readings of the member c", "c will fetch this"} {
		if !strings.Contains(notices, want) {
			t.Errorf("the notices %q lack %q", notices, want)
		}
	}
	b.expectChecks(map[string]string{second + " force": made.ID + " already multiplies"})
	if _, err := b.check("rename m new_name=n"); err == nil || !strings.Contains(err.Error(), "c: it is down") {
		t.Errorf("a rename without a member gives %v", err)
	}

	// The member that missed the correction cannot record it a second time.
	a.down = true
	b.down = true
	c.down = false
	if _, err := c.check(second); err == nil || !strings.Contains(err.Error(), "more than half") {
		t.Errorf("a member on its own gets %v", err)
	}

	b.down = false
	for range 2 {
		c.must(c.site().FetchCorrections(t.Context(), "b"))
	}
	c.peers = nil // the others are forgotten
	c.expectMarch("m", "1240 with 101 slots")
	got := c.correctionEvents()
	want := a.correctionEvents()
	if len(got) != 3 || !reflect.DeepEqual(got, want) {
		t.Errorf("the copies are %+v, want %+v", got, want)
	}
	incomplete := correction.Correction{ID: "x", Kind: correction.Exchange}
	if _, err := c.folder.KeepCorrection(t.Context(), incomplete); err == nil {
		t.Error("an exchange with no readings was kept")
	}
}

func (a *testAgent) correctionEvents() []*sdk.Event {
	events, err := readResult(a.folder, func(reader *store.Reader) ([]*sdk.Event, error) {
		events, _, err := reader.Events.Corrections()
		return events, err
	})
	a.must(err)
	return events
}

// The new meter reads so little less that the exchange makes no fall, or no step at all.
func TestAnExchangeCanBeDatedAnywhereInItsStep(t *testing.T) {
	for _, shift := range []float64{-30000, -14, -10, -4, 3, 500} {
		m := hourlyMeter("m", someKWh)
		a := newTestAgent(t, "a", m)
		a.store(m, 0, 100, tenAnHourFrom(40000)) // 40990 at 03:00 on the 5th
		a.store(m, 100, 201, tenAnHourFrom(40000+shift))
		for _, at := range []string{"03:00", "03:20", "04:00"} {
			made := a.correct(fmt.Sprintf("exchange m at=2026-03-05T%s old=40,996 new=%v", at, 40996+shift))
			a.expectMarch("m", "2000 with 201 slots and 0 questions")
			a.undo(made.ID)
		}
	}
}

func TestAScaleWithNoJumpLosesNothingToRounding(t *testing.T) {
	for _, first := range []float64{500000, 500001, 500002} {
		m := hourlyMeter("m", someKWh)
		a := newTestAgent(t, "a", m)
		a.store(m, 0, 101, tenAnHourFrom(first))
		a.correct("scale m from=2026-03-02 to=2026-03-03 factor=4/3")
		a.expectMarch("m", "1080 with 101 slots and 0 questions")
	}
}

func TestAScaleThatRunsPastTheMendedRatioIsDoubted(t *testing.T) {
	withRatio := func(ratio float64) *sdk.Source {
		s := hourlyMeter("m", someKWh)
		s.Meter = &sdk.Meter{CT: ratio, PT: 1, Points: []sdk.Metering{{Ratio: sdk.RatioCTPT}}}
		return s
	}
	a := newTestAgent(t, "a", withRatio(40))
	a.store(withRatio(30), 0, 100, func(hour float64) float64 { return 30 * (1000 + hour) })
	a.store(withRatio(40), 100, 200, func(hour float64) float64 { return 40 * (1000 + hour) })
	a.expectChecks(map[string]string{
		"scale m from=2026-03-01 to=2026-04-01 factor=4/3": "refused: energy has been stored with the ratio 40 in place of 30 since 2026-03-05T04:00:00+08:00",
		"scale m from=2026-03-01 to=2026-03-06 factor=4/3": "recorded for \"energy\". energy has been stored with the ratio 40",
		"scale m from=2026-03-01 to=2026-04-01 factor=2":   "recorded",
	})
	a.correct("scale m from=2026-03-01 to=2026-03-05T04:00 factor=4/3")
	a.expectMarch("m", "7960 with 200 slots and 0 questions")
}

func TestAnExchangesReadingsMayBeRounded(t *testing.T) {
	m := hourlyMeter("m", someKWh)
	a := newTestAgent(t, "a", m)
	a.store(m, 0, 100, tenAnHourFrom(40000.46))
	a.store(m, 100, 200, tenAnHourFrom(-987.5))
	a.expectChecks(map[string]string{
		"exchange m at=2026-03-05T03:30 old=40990 new=13":     "recorded",
		"exchange m at=2026-03-05T03:30 old=40,990.4 new=12":  "recorded",
		"exchange m at=2026-03-05T03:30 old=40990.3 new=12":   "is short of",
		"exchange m at=2026-03-05T03:30 old=40990,5 new=12":   "is not a number",
		"exchange m at=2026-03-05T03:30 old=40991 new=12,500": "is beyond",
	})
}

func TestAnExclusionIsExactInAnotherMembersReadings(t *testing.T) {
	s := hourlyMeter("m", someVolt)
	s.Interval = time.Minute
	a := newTestAgent(t, "a", s)
	b := newTestAgent(t, "b")
	b.peers = []*testAgent{a, b}
	var records []sdk.Record
	for minute, value := range []float64{229, 999, 231} {
		slot := firstDay.Add(time.Duration(minute) * time.Minute)
		values := []sdk.Value{sdk.FloatValue(value)}
		records = append(records, &sdk.Reading{Source: s, Slot: slot, CollectedAt: slot, Revision: 1, Values: values})
	}
	a.must(a.folder.Store.Readings.Append(records))
	b.correct("exclude m from=2026-03-01T00:01 to=2026-03-01T00:02")
	made, err := b.site().Report(t.Context(), ReportQuery{})
	b.must(err)
	if len(made.Rows) != 1 {
		t.Fatalf("got %+v", made.Rows)
	}
	if row := made.Rows[0]; row.Max == nil || *row.Max != 231 || *row.Mean != 230 || row.Good != 2 {
		t.Errorf("got %+v", row)
	}
}
