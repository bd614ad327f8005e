package revise

import (
	"testing"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

var taggedMeter = &sdk.Source{Tags: map[string]string{"room": "first"}, Points: []sdk.Point{{Name: "v", Type: sdk.Int}}}

// readingWith returns a reading whose first point has a quality and, unless that is Bad, a value.
func readingWith(source *sdk.Source, quality sdk.Quality, value int64) *sdk.Reading {
	r := &sdk.Reading{Source: source, Revision: 1, Values: make([]sdk.Value, len(source.Points))}
	if !quality.IsBad() {
		r.SetInt(0, value)
	}
	if quality != sdk.Good {
		r.SetProblem(0, quality, "a reason")
	}
	return r
}

func TestWhichValueStands(t *testing.T) {
	const (
		good       = sdk.Good
		uncertain  = sdk.Uncertain
		outOfRange = sdk.UncertainEngineeringUnitsExceeded
		tooFast    = sdk.UncertainSensorNotAccurate
	)
	for _, c := range []struct {
		current, offered                 sdk.Quality
		bestQuality, keepFirst, keepLast bool // whether the offer wins
	}{
		{sdk.BadTimeout, good, true, true, true},
		{sdk.BadSensorFailure, outOfRange, true, true, true},
		{uncertain, outOfRange, true, true, true},
		{uncertain, good, true, true, true},
		{outOfRange, good, true, false, true},
		{tooFast, outOfRange, true, false, false},
		{outOfRange, outOfRange, false, false, false},
		{good, good, false, false, true},
		{good, outOfRange, false, false, false},
		{good, uncertain, false, false, false},
		{sdk.BadTimeout, sdk.BadSensorFailure, false, false, false},
	} {
		current := readingWith(taggedMeter, c.current, 1)
		offer := readingWith(taggedMeter, c.offered, 2)
		for policy, wins := range map[Policy]bool{BestQuality: c.bestQuality, KeepFirst: c.keepFirst, KeepLast: c.keepLast} {
			if got := offerWins(policy, cellsOf(current)[0], cellsOf(offer)[0]); got != wins {
				t.Errorf("%s: whether %v wins against %v is %v", policy, c.offered, c.current, got)
			}

			next := settleConflicts(current, slotOffers{offer}, policy, &Tally{})
			revised := next != nil
			if revised != wins || revised && (next.Revision != 2 || cellsOf(next)[0] != cellsOf(offer)[0]) {
				t.Errorf("%s: %v offered for %v gives %+v", policy, c.offered, c.current, next)
			}
		}
	}
}

func TestAVerdictAppliesOnlyToTheValueThatWasChecked(t *testing.T) {
	one := sdk.IntValue(1)
	verdict := cell{quality: sdk.Good, value: one}
	for _, c := range []struct {
		name    string
		current cell
		wins    bool
	}{
		{"still unchecked", cell{quality: sdk.Uncertain, flags: sdk.Unchecked, value: one}, true},
		{"replaced by another unchecked value", cell{quality: sdk.Uncertain, flags: sdk.Unchecked, value: sdk.IntValue(2)}, false},
		{"reported by the device", cell{quality: sdk.Uncertain, flags: sdk.DeviceReported, value: one}, false},
		{"checked in the meantime", cell{quality: sdk.UncertainSensorNotAccurate, value: one}, false},
	} {
		if got := offerWins(verdictOnly, c.current, verdict); got != c.wins {
			t.Errorf("%s: whether the verdict applies is %v", c.name, got)
		}
	}
}

func TestARevisionKeepsTheFirstsTagsAndTypes(t *testing.T) {
	now := &sdk.Source{
		Tags:   map[string]string{"room": "later"},
		Points: []sdk.Point{{Name: "added", Type: sdk.Int}, {Name: "v", Type: sdk.Float}},
	}
	offer := readingWith(now, sdk.Good, 7)
	offer.SetFloat(1, 1.5)

	var tally Tally
	next := settleConflicts(readingWith(taggedMeter, sdk.Good, 1), slotOffers{offer}, KeepLast, &tally)
	if next.Source.Tags["room"] != "first" || next.Source.Points[1].Name != "added" || len(taggedMeter.Points) != 1 {
		t.Errorf("the revision's source is %+v, and the first one's %+v", next.Source, taggedMeter)
	}
	if next.Values[0].Int() != 1 || next.Values[1].Int() != 7 {
		t.Errorf("the values are %v", next.Values)
	}
	if tally.Added != 1 || tally.Refused["the point had another type then"] != 1 {
		t.Errorf("the tally is %+v", tally)
	}
}

func TestAPointThatARevisionAddsBringsItsMetering(t *testing.T) {
	points := []sdk.Point{{Name: "volts", Type: sdk.Float}, {Name: "energy", Type: sdk.Float, Counter: true}}
	metering := []sdk.Metering{{}, {Scale: 0.1, Rollover: 1000}}
	now := &sdk.Source{Points: points, Meter: &sdk.Meter{Points: metering}}
	for _, meter := range []*sdk.Meter{nil, {Parent: "main"}, {Points: metering[:1]}} {
		then := &sdk.Source{Points: points[:1], Meter: meter}
		current := &sdk.Reading{Source: then, Values: []sdk.Value{sdk.FloatValue(230)}}
		offer := &sdk.Reading{Source: now, Values: []sdk.Value{{}, sdk.FloatValue(6)}}
		revised := settleConflicts(current, slotOffers{offer}, BestQuality, &Tally{}).Source.Meter
		if len(revised.Points) != 2 || revised.Point(1) != metering[1] || meter.Point(1) != (sdk.Metering{}) {
			t.Errorf("%+v became %+v", meter, revised)
		}
	}
}
