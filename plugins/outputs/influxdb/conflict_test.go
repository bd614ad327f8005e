package influxdb

import (
	"fmt"
	"math"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/BurntSushi/toml"

	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/outputtest"
)

// indexes returns from, from+1 and so on, up to and not including to.
func indexes(from, to int) (all []int) {
	for i := from; i < to; i++ {
		all = append(all, i)
	}
	return all
}

// followAdvice returns the setting that a refusal tells the user to add.
func followAdvice(t *testing.T, reason string) keys {
	t.Helper()
	var k keys
	setting := regexp.MustCompile(`rename = \[.*\}\]`).FindString(reason)
	_, err := toml.Decode(setting, &k)
	if err != nil || len(k) == 0 {
		t.Fatalf("%q has no setting that can be pasted: %v", reason, err)
	}
	return k
}

func TestAChangeOfTypeSparesTheOtherPointsAndItsAdviceWorks(t *testing.T) {
	s := testserver.Influx(t)
	values := []sdk.Value{sdk.IntValue(1), sdk.FloatValue(2.5), sdk.BoolValue(true), sdk.StringValue(`x,b="1" y\`)}
	for _, before := range values {
		for _, after := range values {
			if before == after {
				continue
			}
			input := fmt.Sprintf("%v to %v", before.Type(), after.Type())
			const point = `a "x",y=\n温`
			poll := func(n int, v sdk.Value) sdk.Record {
				r := reading(n, v, sdk.IntValue(7))
				r.Source.Input = input
				r.Source.Points[0].Name = point
				return r
			}
			o := open(t, s.URL, nil)
			o.Store(poll(0, before))
			changed := []sdk.Record{poll(1, after), poll(2, after)}
			o.Refuses(changed, "field type conflict", 0, 1)
			expectCount(t, s, "plant", fmt.Sprintf("%q WHERE b = 7", input), 3)

			advice := followAdvice(t, o.Deliver(changed...)[0])
			open(t, s.URL, advice).Store(append(changed, poll(0, before))...)
			rows := s.Query("plant", fmt.Sprintf("SELECT * FROM %q", input))
			renamed := advice["rename"].([]any)[0].(keys)["to"].(string)
			if len(rows) != 3 || fmt.Sprint(rows[0][point]) != before.String() || rows[0][renamed] != nil ||
				fmt.Sprint(rows[2][renamed]) != after.String() || rows[2]["b"] != number("7") {
				t.Errorf("%s: the rows are %v", input, rows)
			}
		}
	}
}

func TestChangedPointsCostTwoRequestsABatch(t *testing.T) {
	s := testserver.Influx(t)
	o := open(t, s.URL, nil)
	batch := func(from, to int, v sdk.Value) (records []sdk.Record) {
		for n := from; n < to; n++ {
			records = append(records, reading(n, v, v, v, sdk.IntValue(7)))
		}
		return records
	}
	o.Store(batch(0, 1, sdk.IntValue(1))...)

	// The first batch holds the reload, and has to find the three points.
	o.requests = 0
	o.Refuses(
		append(batch(1, 101, sdk.IntValue(1)), batch(101, 1001, sdk.FloatValue(1.5))...),
		"field type conflict",
		indexes(100, 1000)...)
	if o.requests > 5 {
		t.Errorf("the first batch took %d requests", o.requests)
	}
	o.requests = 0
	o.Refuses(batch(1001, 2001, sdk.FloatValue(1.5)), "field type conflict", indexes(0, 1000)...)
	if o.requests != 2 {
		t.Errorf("the next batch took %d requests", o.requests)
	}
	expectRows(t, s, "SELECT count(a) AS a, count(d) AS d FROM env", row{
		"time": "1970-01-01T00:00:00Z",
		"a":    number("101"),
		"d":    number("2001"),
	})

	// InfluxDB keeps types for each shard, so a later week takes the floats.
	const week = int(7 * 24 * time.Hour / time.Second)
	o.Refuses(
		append(batch(2001, 2004, sdk.FloatValue(1.5)), batch(week, week+2, sdk.FloatValue(1.5))...),
		"field type conflict",
		0,
		1,
		2,
	)
	expectCount(t, s, "plant", "env WHERE a::float = 1.5 AND c::float = 1.5 AND d = 7 AND quality = 'Good'", 2)
	o.Store(batch(week+2, week+3, sdk.FloatValue(1.5))...)
	o.requests = 0
	o.Store(batch(week+3, week+4, sdk.FloatValue(1.5))...)
	if o.requests != 1 {
		t.Errorf("without a conflict, a batch takes %d requests", o.requests)
	}
}

func TestBothTypesInTheFirstBatchOfADatabase(t *testing.T) {
	s := testserver.Influx(t)
	var records []sdk.Record
	for n := range 100 {
		v := sdk.IntValue(1)
		if n >= 40 {
			v = sdk.FloatValue(1.5)
		}
		records = append(records, reading(n, v, sdk.IntValue(7)))
	}
	open(t, s.URL, nil).Refuses(records, "field type conflict", indexes(40, 100)...)
	expectRows(t, s, "SELECT count(a) AS a, count(b) AS b FROM env", row{
		"time": "1970-01-01T00:00:00Z",
		"a":    number("40"),
		"b":    number("100"),
	})
}

func TestASlotWhoseOnlyValueIsRefusedIsNotShownAsGood(t *testing.T) {
	s := testserver.Influx(t)
	o := open(t, s.URL, nil)
	o.Store(reading(0, sdk.IntValue(1)))
	const week = int(7 * 24 * time.Hour / time.Second)
	o.Refuses([]sdk.Record{reading(1, sdk.FloatValue(1.5)), reading(week, sdk.FloatValue(1.5))}, "field type conflict", 0)
	expectRows(t, s, "SELECT quality FROM env",
		row{"time": "2026-01-05T08:00:00Z", "quality": "Good"},
		row{"time": "2026-01-12T08:00:00Z", "quality": "Good"})
}

func TestAnEventArrivesWithoutItsConflictingField(t *testing.T) {
	s := testserver.Influx(t)
	alerts := simultaneousAlerts(2)
	alerts[1].(*sdk.Event).Fields["number"] = sdk.StringValue("two")
	o := open(t, s.URL, nil)
	o.Store(alerts[0])
	o.Refuses(alerts, `"number" of "events" is integer`, 1)
	expectCount(t, s, "plant", "events WHERE state = 'firing'", 2)
}

func TestAnUnsignedValueThatIsTooLargeSparesTheOtherPoints(t *testing.T) {
	s := testserver.Influx(t)
	huge := sdk.UintValue(math.MaxUint64)
	open(t, s.URL, nil).Refuses([]sdk.Record{reading(0, huge, sdk.IntValue(7), huge)}, "does not fit", 0)
	expectRows(t, s, "SELECT a, b, c FROM env", row{"time": "2026-01-05T08:00:00Z", "b": number("7")})
}

// From 1.12 and 2.7.12 on, InfluxDB quotes names as Go does.
func TestAConflictInTheWordsOfNewerVersions(t *testing.T) {
	const point = `a "x"\n`
	m := newMock(t, func(_ *http.Request, lines []string) (int, string) {
		dropped := strings.Count(strings.Join(lines, ""), "=1.5")
		if dropped == 0 {
			return http.StatusNoContent, ""
		}
		message := fmt.Sprintf("failure writing points to database: partial write: field type conflict: input field %q on measurement %q is type float, "+
			"already exists as type integer dropped=%d for database: 0a1b2c3d4e5f6a7b for retention policy: autogen", point, "env", dropped)
		return http.StatusUnprocessableEntity, fmt.Sprintf(`{"code":"unprocessable entity","message":%q}`, message)
	})
	var records []sdk.Record
	for n := range 100 {
		r := reading(n, sdk.FloatValue(1.5), sdk.IntValue(7))
		r.Source.Points[0].Name = point
		records = append(records, r)
	}
	o := open(t, m.URL, keys{"database": "", "org": "o", "bucket": "b"})
	o.Refuses(records, "rename = ", indexes(0, 100)...)
	m.expect(t, 100)
	if o.requests > 4 {
		t.Errorf("it took %d requests", o.requests)
	}
}

func TestARenameNeverOverwritesAnotherField(t *testing.T) {
	s := testserver.Influx(t)
	rename := func(to string) keys {
		return keys{"rename": []keys{{"measurement": "env", "field": "a", "type": "float", "to": to}}}
	}
	open(
		t,
		s.URL,
		rename("b"),
	).Refuses([]sdk.Record{
		reading(0, sdk.FloatValue(1), sdk.FloatValue(2)),
	}, `already has a field "b"`, 0)
	expectRows(t, s, "SELECT a, b FROM env", row{"time": "2026-01-05T08:00:00Z", "b": number("2")})

	for _, to := range []string{"time", "quality", "a", `x\`} {
		err := outputtest.Configure(new(output), keys{"url": s.URL, "database": "plant"}, rename(to))
		if err == nil {
			t.Errorf("a field can be renamed to %q", to)
		}
	}
}
