package ratecheck

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/internal/settings"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

var source = &sdk.Source{Interval: 5 * time.Second, Points: make([]sdk.Point, 2)}

// configure applies the defaults, as the SDK does.
func configure(t *testing.T, object string) *check {
	t.Helper()
	c := &check{}
	if err := settings.Decode([]byte(object), c); err != nil {
		t.Fatal(err)
	}
	return c
}

func live(slot int64, v sdk.Value) *sdk.Observation {
	return &sdk.Observation{Source: source, Slot: time.Unix(1_800_000_000+5*slot, 0), Value: v, Live: true}
}

func TestSeries(t *testing.T) {
	const two = `{"max_change": 2}`
	// Values take consecutive slots. "@n" moves to slot n, "~" marks a value
	// that is not live and takes no slot, and "!" one that must be flagged.
	for _, tt := range []struct{ name, settings, series string }{
		{"exactly at the limit", two, "20.1 22.1 20.1 22.2!"},
		{"at the limit where floats err upward", `{"max_change": 0.3}`, "0.1 0.4 0.7 1 1.3 1.6001!"},
		{"a spike is no baseline", two, "20 50! 20.5 -10! 21"},
		{"the allowance grows with a gap", two, "20 @10 40 @20 60.1!"},
		{"the allowance grows while values are flagged", two, "20 25! 25! 25 28!"},
		{"per longer than the interval", `{"max_change": 5, "per": 10000000000}`, "20 22.5 25.1!"},
		{"per shorter than the interval", `{"max_change": 1, "per": 1000000000}`, "20 25 30.1!"},
		{"a third of per", `{"max_change": 0.3, "per": 15000000000}`, "0.7 0.8 0.91!"},
		{"deadband", `{"max_change": 0.01, "deadband": 0.3}`, "0.1 0.4 0.71!"},
		{"a counter drops out", two, "5000 0! 0! 5001"},
		{"a counter resets", two, "5000 0! 1! 2! 3! 4 5 5000!"},
		{"settle can be set", `{"max_change": 2, "settle": 2}`, "20 90! 90 20!"},
		{"a wrong first value is let go", two, "999 20! 20! 20! 20! 20 21"},
		{"noise is no level", two, "20 90! 200! 90! 200! 90! 200! 90! 20"},
		{"a Good value ends the run", two, "20 90! 90! 90! 90! 20 90! 90!"},
		{"a value that is not live moves no baseline", two, "20 22~ 18 50~! 19"},
		{"nor sets the first", two, "90~ 20 21"},
		{"nor settles a level", two, "20 90! 90! 90! 90! 90~! 90~! 20"},
		{"nor ends a run", two, "20 90! 90! 90! 90! 20~ 90"},
		{"an old value that is not live has its distance", two, "20 @-10 40~ 41~!"},
		{"a repeated slot moves no baseline", two, "20 @0 22 @0 24! 18"},
		{"nor settles a level by repeating", two, "20 90! @1 90! @1 90! @1 90! @1 90! 90! 90! 90! 90"},
		{"a gap that no duration can hold", two, "@-2000000000 20 @1400000000 1e9"},
		{"slots go backwards", two, "20 @-700 50! 21 22 50!"},
		{"a level changes as slots go backwards", two, "20 @-700 90! 90! 90! 90! 90 91"},
		{"one slot far in the future", two, "20 @1400000000 21 @2 50! 22 23 50!"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			c := configure(t, tt.settings)
			slot := int64(0)
			for i, word := range strings.Fields(tt.series) {
				n, err := strconv.ParseFloat(strings.Trim(word, "@~!"), 64)
				if err != nil {
					t.Fatal(err)
				}
				if word[0] == '@' {
					slot = int64(n)
					continue
				}
				o := live(slot, sdk.FloatValue(n))
				want := sdk.Good
				o.Live = !strings.Contains(word, "~")
				if o.Live {
					slot++
				}
				if strings.Contains(word, "!") {
					want = sdk.UncertainSensorNotAccurate
				}
				if err := c.CheckPoint(0, o); sdk.QualityOf(err) != want {
					t.Fatalf("word %d of %q: got %v, want %v", i+1, tt.series, err, want)
				}
			}
		})
	}
}

func TestReasons(t *testing.T) {
	const two = `{"max_change": 2}`
	for _, tt := range []struct {
		settings string
		from, to sdk.Value
		want     string
	}{
		{two, sdk.FloatValue(28.4), sdk.FloatValue(36.39), "rose by 7.99 in 5s from 28.4; at most 2 is allowed"},
		{`{"max_change": 2, "per": 15000000000}`, sdk.IntValue(1), sdk.IntValue(0), "fell by 1 in 5s from 1; at most 0.666 is allowed"},
		{`{"max_change": 1, "deadband": 3}`, sdk.IntValue(0), sdk.IntValue(4), "rose by 4 in 5s from 0; at most 3 is allowed"},
		{two, sdk.UintValue(math.MaxUint64 - 2), sdk.UintValue(math.MaxUint64), ""},
		{two, sdk.UintValue(math.MaxUint64), sdk.UintValue(math.MaxUint64 - 3), "fell by 3 in 5s from 18446744073709551615; at most 2 is allowed"},
		{two, sdk.IntValue(math.MinInt64), sdk.IntValue(math.MaxInt64), "rose by 18446744073709551615 in 5s from -9223372036854775808; at most 2 is allowed"},
		{`{"max_change": 0.1}`, sdk.BoolValue(false), sdk.BoolValue(true), ""},
		{two, sdk.StringValue("1"), sdk.StringValue("99"), ""},
	} {
		c := configure(t, tt.settings)
		if err := c.CheckPoint(0, live(0, tt.from)); err != nil {
			t.Fatal(err)
		}
		got := ""
		if err := c.CheckPoint(0, live(1, tt.to)); err != nil {
			got = err.Error()
		}
		if got != tt.want {
			t.Errorf("%v to %v: got %q, want %q", tt.from, tt.to, got, tt.want)
		}
	}
}

func TestEveryTenthPassesAtTheLimitAndNotBeyond(t *testing.T) {
	for tenths := -400; tenths <= 850; tenths++ {
		s := step{from: sdk.FloatValue(float64(tenths) / 10), elapsed: time.Second, per: time.Second, maxChange: 2}
		for rise, want := range map[int]bool{20: true, -20: true, 21: false, -21: false} {
			s.to = sdk.FloatValue(float64(tenths+rise) / 10)
			if s.allowed() != want {
				t.Errorf("%v to %v: allowed is %v", s.from, s.to, !want)
			}
		}
	}
}

func TestOnlyFiniteNumbersBecomeTheBaseline(t *testing.T) {
	c := configure(t, `{"max_change": 2}`)
	for i, tt := range []struct {
		value float64
		want  sdk.Quality
	}{
		{math.NaN(), sdk.BadSensorFailure},
		{20, sdk.Good},
		{math.Inf(1), sdk.BadSensorFailure},
		{90, sdk.UncertainSensorNotAccurate},
	} {
		if got := sdk.QualityOf(c.CheckPoint(0, live(int64(i), sdk.FloatValue(tt.value)))); got != tt.want {
			t.Errorf("%v: got %v, want %v", tt.value, got, tt.want)
		}
	}
}

func TestValidate(t *testing.T) {
	for object, want := range map[string]string{
		`{"max_change": 2, "per": 1}`:  "",
		`{}`:                           "", // the agent reports what is required
		`{"max_change": 0}`:            "max_change",
		`{"max_change": -1, "per": 0}`: "max_change per",
	} {
		var paths []string
		for _, m := range settings.Mistakes(configure(t, object).Validate()) {
			paths = append(paths, m.Path)
		}
		if got := strings.Join(paths, " "); got != want {
			t.Errorf("%s: mistakes in %q, want %q", object, got, want)
		}
	}
}

func TestEachPointOfADeviceHasItsOwnBaselineAndLevel(t *testing.T) {
	c := configure(t, `{"max_change": 2, "settle": 3}`)
	var flagged [2][]int
	for slot, values := range [][2]float64{{20, 90}, {90, 90}, {90, 20}, {90, 20}, {90, 20}, {20, 20}} {
		for point, value := range values {
			if c.CheckPoint(point, live(int64(slot), sdk.FloatValue(value))) != nil {
				flagged[point] = append(flagged[point], slot)
			}
		}
	}
	if !slices.Equal(flagged[0], []int{1, 2, 5}) || !slices.Equal(flagged[1], []int{2, 3}) {
		t.Errorf("the flagged slots are %v", flagged)
	}
}
