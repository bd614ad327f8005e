package calendar

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/tariff"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func spans(parse func(string) (tariff.Span, error), texts string) tariff.Spans {
	var list tariff.Spans
	for _, text := range strings.Fields(texts) {
		list = append(list, must(parse(text)))
	}
	return list
}

func shift(name, hours, days string) ShiftRule {
	return must(NewShiftRule(name, spans(tariff.ParseHours, hours), spans(tariff.ParseDays, days)))
}

func window(name string, price float64, hours, days string) tariff.Window {
	return tariff.Window{
		Name:  name,
		Price: &price,
		Hours: spans(tariff.ParseHours, hours),
		Days:  spans(tariff.ParseDays, days),
	}
}

func date(text string) tariff.Date { return must(tariff.ParseDate(text)) }

func dated(w tariff.Window, from, to tariff.Date) tariff.Window {
	w.From = from
	w.To = to
	return w
}

var berlin = must(time.LoadLocation("Europe/Berlin"))

// expectRows compares each row's period, names, price and hours.
func expectRows(t *testing.T, c Calendar, from, to, by string, windows []tariff.Window, want ...string) {
	t.Helper()
	instant := func(text string) int64 {
		return must(time.ParseInLocation("2006-01-02 15:04", text, c.Zone)).UnixNano()
	}
	rows, parts := c.Cut(instant(from), instant(to), must(ParseBy(strings.Fields(by))), windows)
	hours := make([]float64, len(rows))
	for _, p := range parts {
		hours[p.Row] += time.Duration(p.To - p.From).Hours()
	}
	format := func(nanos int64) string { return time.Unix(0, nanos).In(c.Zone).Format("01-02T15:04") }
	var got []string
	for i, r := range rows {
		text := fmt.Sprintf("%s %s %s %s", format(r.From), format(r.To), r.Shift, r.Tariff)
		if r.Price != nil {
			text += fmt.Sprintf("@%g", *r.Price)
		}
		got = append(got, fmt.Sprintf("%s %gh", strings.Join(strings.Fields(text), " "), hours[i]))
	}
	if !slices.Equal(got, want) {
		t.Errorf("by %s from %s:\n%s\nwant\n%s", by, from, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestParseBy(t *testing.T) {
	for words, want := range map[string]By{
		"":                  {Period: Day},
		"15m":               {Period: Quarter},
		"tariff":            {Tariff: true},
		"tariff shift":      {Period: Shift, Shift: true, Tariff: true},
		"shift Month":       {Period: Month, Shift: true},
		"month,tariff":      {Period: Month, Tariff: true},
		"year shift tariff": {Period: Year, Shift: true, Tariff: true},
	} {
		if got, err := ParseBy(strings.Fields(words)); got != want || err != nil {
			t.Errorf("%q gives %+v, %v", words, got, err)
		}
	}
	for _, words := range [][]string{{"day", "month"}, {"fortnight"}, {""}} {
		if _, err := ParseBy(words); err == nil {
			t.Errorf("%q is taken", words)
		}
	}
}

func TestPeriodsBeginAtTheStartOfTheDay(t *testing.T) {
	c := Calendar{Zone: berlin, DayStart: 8 * time.Hour}
	expectRows(t, c, "2026-03-28 00:00", "2026-03-30 08:00", "day", nil,
		"03-28T00:00 03-28T08:00 8h", "03-28T08:00 03-29T08:00 23h", "03-29T08:00 03-30T08:00 24h")
	expectRows(t, c, "2026-12-27 00:00", "2027-01-05 00:00", "week", nil,
		"12-27T00:00 12-28T08:00 32h", "12-28T08:00 01-04T08:00 168h", "01-04T08:00 01-05T00:00 16h")
	expectRows(t, c, "2026-10-01 08:00", "2026-11-02 00:00", "month", nil,
		"10-01T08:00 11-01T08:00 745h", "11-01T08:00 11-02T00:00 16h")
	expectRows(t, c, "2026-12-31 00:00", "2027-01-02 00:00", "year", nil,
		"12-31T00:00 01-01T08:00 32h", "01-01T08:00 01-02T00:00 16h")
}

func TestTimesThatTheClockSkipsOrRepeats(t *testing.T) {
	c := Calendar{Zone: berlin, DayStart: 150 * time.Minute, Shifts: []ShiftRule{shift("a", "02:30-14:30", ""), shift("b", "14:30-02:30", "")}}
	expectRows(t, c, "2026-03-28 02:30", "2026-03-30 02:30", "day", nil,
		"03-28T02:30 03-29T03:00 23.5h", "03-29T03:00 03-30T02:30 23.5h")
	expectRows(t, c, "2026-10-24 02:30", "2026-10-26 02:30", "day", nil,
		"10-24T02:30 10-25T02:30 24h", "10-25T02:30 10-26T02:30 25h")
	expectRows(t, c, "2026-10-24 14:30", "2026-10-25 14:30", "shift", nil,
		"10-24T14:30 10-25T02:30 b 12h", "10-25T02:30 10-25T14:30 a 13h")
	expectRows(t, c, "2026-10-25 01:00", "2026-10-25 03:00", "hour", nil,
		"10-25T01:00 10-25T02:00 1h", "10-25T02:00 10-25T02:00 1h", "10-25T02:00 10-25T03:00 1h")
	// A price follows the clock, so it holds twice.
	expectRows(t, c, "2026-10-25 00:00", "2026-10-26 00:00", "tariff", []tariff.Window{window("x", 1, "02:00-02:30", "")},
		"10-25T00:00 10-26T00:00 x@1 1h", "10-25T00:00 10-26T00:00 (no tariff) 24h")
	kathmandu := Calendar{Zone: must(time.LoadLocation("Asia/Kathmandu"))}
	expectRows(t, kathmandu, "2026-01-01 22:30", "2026-01-02 00:00", "hour", nil,
		"01-01T22:30 01-01T23:00 0.5h", "01-01T23:00 01-02T00:00 1h")
}

func TestANightShiftBelongsToTheDayOnWhichItBegan(t *testing.T) {
	c := Calendar{Zone: berlin, Shifts: []ShiftRule{shift("day", "08:00-20:00", "mon-fri"), shift("night", "20:00-08:00", "mon-fri")}}
	expectRows(t, c, "2026-07-31 00:00", "2026-08-03 12:00", "shift", nil, // from a Friday
		"07-31T00:00 07-31T08:00 night 8h", "07-31T08:00 07-31T20:00 day 12h", "07-31T20:00 08-01T08:00 night 12h",
		"08-01T08:00 08-03T08:00 (no shift) 48h", "08-03T08:00 08-03T12:00 day 4h")
	expectRows(t, c, "2026-07-30 08:00", "2026-08-02 00:00", "month shift", nil,
		"07-30T08:00 08-01T08:00 day 24h", "07-30T08:00 08-01T08:00 night 24h", "08-01T08:00 08-02T00:00 (no shift) 16h")
	expectRows(t, c, "2026-07-30 20:00", "2026-07-31 08:00", "shift tariff", []tariff.Window{window("low", 1, "23:00-07:00", ""), window("high", 2, "", "")},
		"07-30T20:00 07-31T08:00 night low@1 8h", "07-30T20:00 07-31T08:00 night high@2 4h")

	c.Shifts = []ShiftRule{shift("night", "22:00-02:00 02:30-06:00", "fri")}
	expectRows(t, c, "2026-07-31 22:00", "2026-08-01 06:00", "shift", nil,
		"07-31T22:00 08-01T06:00 night 7.5h", "08-01T02:00 08-01T02:30 (no shift) 0.5h")
	// Its break is in that day too, so that the days do not overlap.
	expectRows(t, c, "2026-07-31 00:00", "2026-08-02 00:00", "day shift", nil,
		"07-31T00:00 08-01T06:00 night 7.5h", "07-31T00:00 08-01T06:00 (no shift) 22.5h", "08-01T06:00 08-02T00:00 (no shift) 18h")
	c.Shifts = []ShiftRule{shift("all", "06:00-18:00 18:00-06:00", "")}
	expectRows(t, c, "2026-07-01 06:00", "2026-07-03 06:00", "shift", nil,
		"07-01T06:00 07-02T06:00 all 24h", "07-02T06:00 07-03T06:00 all 24h")
}

func TestHolidaysAndMovedWorkdays(t *testing.T) {
	c := Calendar{
		Zone:     time.UTC,
		Holidays: map[tariff.Date]bool{date("2026-10-02"): true}, // a Friday
		Workdays: map[tariff.Date]bool{date("2026-10-03"): true},
		Shifts:   []ShiftRule{shift("day", "08:00-16:00", "mon-fri")},
	}
	const from, to = "2026-10-02 00:00", "2026-10-04 00:00"
	const holiday, workday = "10-02T00:00 10-03T00:00 ", "10-03T00:00 10-04T00:00 "
	windows := []tariff.Window{window("peak", 3, "08:00-20:00", "mon-fri"), window("night", 1, "00:00-06:00", ""), window("rest", 2, "", "")}
	expectRows(t, c, from, to, "day tariff", windows,
		holiday+"night@1 6h", holiday+"rest@2 18h", workday+"peak@3 12h", workday+"night@1 6h", workday+"rest@2 6h")
	expectRows(t, c, from, to, "day tariff", append(windows, window("holiday", 0.5, "", "holiday")),
		holiday+"holiday@0.5 24h", workday+"peak@3 12h", workday+"night@1 6h", workday+"rest@2 6h")

	expectRows(t, c, from, to, "day shift", nil, holiday+"(no shift) 24h", workday+"day 8h", workday+"(no shift) 16h")
	c.Shifts = []ShiftRule{shift("day", "08:00-16:00", ""), shift("watch", "10:00-12:00", "holiday")}
	expectRows(t, c, from, to, "day shift", nil, holiday+"watch 2h", holiday+"(no shift) 22h", workday+"day 8h", workday+"(no shift) 16h")
}

func TestOneNameWithSeveralPrices(t *testing.T) {
	c := Calendar{Zone: berlin}
	windows := []tariff.Window{
		dated(window("peak", 2, "08:00-10:00", ""), date("2026-06-11"), date("2026-06-21")),
		dated(window("peak", 1, "08:00-10:00", ""), 0, date("2026-06-11")),
		dated(window("peak", 1, "08:00-10:00", ""), date("2026-06-21"), date("2026-06-26")),
		dated(window("peak", 1, "08:00-11:00", ""), date("2026-06-26"), 0),
	}
	expectRows(t, c, "2026-06-01 00:00", "2026-07-01 00:00", "month tariff", windows,
		"06-01T00:00 06-11T00:00 peak@1 20h", "06-11T00:00 06-21T00:00 peak@2 20h", "06-21T00:00 07-01T00:00 peak@1 25h",
		"06-01T00:00 07-01T00:00 (no tariff) 655h")

	// A price changes at midnight, wherever the day starts.
	c.DayStart = 8 * time.Hour
	july := date("2026-07-01")
	expectRows(t, c, "2026-06-01 08:00", "2026-07-01 08:00", "month tariff", []tariff.Window{dated(window("a", 1, "", ""), 0, july), dated(window("a", 2, "", ""), july, 0)},
		"06-01T08:00 07-01T00:00 a@1 712h", "07-01T00:00 07-01T08:00 a@2 8h")
}

// Two reports that meet must put each quarter hour where one report of both does.
func TestACutCoversItsTimeAndIsTheSameFromAnyStart(t *testing.T) {
	changes := map[string]string{
		"Europe/Berlin": "2026-10-25", "America/New_York": "2026-03-08", "America/Havana": "2026-11-01", "America/Santiago": "2026-04-05",
		"Australia/Lord_Howe": "2026-04-05", "America/St_Johns": "2006-10-29", "Pacific/Apia": "2011-12-30", "Europe/London": "2040-12-31",
	}
	random := rand.New(rand.NewPCG(1, 1))
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		change := date(changes[name])
		for range 150 {
			edge := tariff.ClockTime(random.IntN(16))
			c := Calendar{
				Zone:     must(time.LoadLocation(name)),
				DayStart: time.Duration(random.IntN(16)) * quarterHour,
				Shifts:   []ShiftRule{shift("a", edge+"-12:00", ""), shift("b", "13:00-"+edge, "")},
			}
			windows := []tariff.Window{dated(window("x", 1, "", ""), 0, change), dated(window("x", 2, "", ""), change, 0), window("y", 3, edge+"-05:00", "")}
			periods := []Period{"", Quarter, Hour, Shift, Day, Week, Month, Year}
			by := By{Period: periods[random.IntN(len(periods))], Shift: random.IntN(2) == 0, Tariff: random.IntN(2) == 0}
			from := (change - 2).UTC().UnixNano()
			to := (change + 2).UTC().UnixNano()
			middle := change.UTC().UnixNano() + int64(random.IntN(32))*int64(quarterHour)

			whole := describeQuarters(t, c, from, to, by, windows)
			tail := describeQuarters(t, c, middle, to, by, windows)
			whole = whole[len(whole)-len(tail):]
			for i := range tail {
				if tail[i].names != whole[i].names || beginsRow(tail, i) != beginsRow(whole, i) {
					t.Fatalf("%s by %+v: quarter %d from %v is %v, and %v in the whole",
						name, by, i, time.Unix(0, middle).In(c.Zone), tail[i], whole[i])
				}
			}
		}
	}
}

type describedQuarter struct {
	row   int
	names string
}

func beginsRow(quarters []describedQuarter, i int) bool {
	return i == 0 || quarters[i].row != quarters[i-1].row
}

func describeQuarters(t *testing.T, c Calendar, from, to int64, by By, windows []tariff.Window) []describedQuarter {
	t.Helper()
	var quarters []describedQuarter
	rows, parts := c.Cut(from, to, by, windows)
	for _, p := range parts {
		row := rows[p.Row]
		if p.From != from || p.From < row.From || p.To > row.To {
			t.Fatalf("%v by %+v: the part %v of the row %v follows %d", c.Zone, by, p, row, from)
		}
		for ; from < p.To; from += int64(quarterHour) {
			names := fmt.Sprintf("%s %s %p", row.Shift, row.Tariff, row.Price)
			quarters = append(quarters, describedQuarter{row: p.Row, names: names})
		}
	}
	if from != to {
		t.Fatalf("%v by %+v: the parts end at %d, and not at %d", c.Zone, by, from, to)
	}
	return quarters
}

func BenchmarkTenYearsByQuarterHour(b *testing.B) {
	c := Calendar{Zone: berlin, Shifts: []ShiftRule{shift("day", "08:00-20:00", ""), shift("night", "20:00-08:00", "")}}
	windows := []tariff.Window{window("peak", 3, "08:00-20:00", "mon-fri"), window("night", 1, "00:00-06:00", ""), window("rest", 2, "", "")}
	for b.Loop() {
		c.Cut(date("2026-01-01").UTC().UnixNano(), date("2036-01-01").UTC().UnixNano(), By{Period: Quarter, Shift: true, Tariff: true}, windows)
	}
}
