package report

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// version is some values from a slot on. They were polled unless importedOn, a day of February, is set.
type version struct {
	slot, revision, importedOn int
	values                     []float64
}

func (r *rig) addVersions(source *sdk.Source, versions []version) {
	for _, v := range versions {
		records := series(source, monday.Add(time.Duration(v.slot)*source.Interval), v.revision, v.values...)
		for _, record := range records {
			if v.importedOn > 0 {
				reading := record.(*sdk.Reading)
				reading.Flags = sdk.Imported
				reading.CollectedAt = time.Date(2026, time.February, v.importedOn, 0, 0, 0, 0, time.UTC)
			}
		}
		r.add(records)
	}
	r.update()
}

// outcome gives a report's only figure, and whether it is estimated and said to be in dispute.
func outcome(made Report) string {
	row := made.Rows[0]
	text := fmt.Sprint(row.Consumption)
	if row.Mean != nil {
		text = fmt.Sprint(*row.Mean)
	}
	if row.Estimated {
		text += " estimated"
	}
	if slices.ContainsFunc(made.Notices, func(n string) bool { return strings.HasPrefix(n, "Two stores") }) {
		text += " disputed"
	}
	return text
}

func polled(values ...float64) version {
	return version{revision: 1, values: values}
}

func imported(day int, values ...float64) version {
	return version{revision: 1, importedOn: day, values: values}
}

func mended(slot int, values ...float64) version {
	return version{slot: slot, revision: 2, importedOn: 9, values: values}
}

func TestAReportTakesTheValuesThatAQueryGives(t *testing.T) {
	counts := polled(100, 110, 120, 130, 140)
	levels := polled(10, 20, 30, 40)
	tests := []struct {
		name    string
		isGauge bool
		a, b    []version
		want    string
	}{
		{name: "a mend upward", a: []version{counts, mended(4, 143)}, b: []version{counts}, want: "43"},
		{name: "a mend downward", a: []version{counts, mended(4, 137)}, b: []version{counts}, want: "37"},
		{
			name: "a backup from the middle of the quarter hour",
			a:    []version{counts, mended(0, 103)}, b: []version{polled(100, 110)}, want: "37",
		},
		{
			name: "the older values go on for longer",
			a:    []version{polled(counting(100, 10)...), mended(0, 100.5)},
			b:    []version{polled(counting(100, 15)...)}, want: "13.5",
		},
		{name: "one value of a mean", isGauge: true, a: []version{levels, mended(1, 60)}, b: []version{levels}, want: "35"},
		{
			name: "each store has mended another slot", isGauge: true,
			a: []version{levels, mended(1, 60)}, b: []version{levels, mended(2, 70)}, want: "35 estimated disputed",
		},
		{
			name: "the higher of two imports came first",
			a:    []version{imported(1, 100, 120)}, b: []version{imported(2, 100, 110)}, want: "20 estimated disputed",
		},
		{
			name: "the lower of two imports came first",
			a:    []version{imported(2, 100, 120)}, b: []version{imported(1, 100, 110)}, want: "10 estimated disputed",
		},
		{
			name: "one table imported twice",
			a:    []version{imported(1, counts.values...)}, b: []version{imported(2, counts.values...)}, want: "40",
		},
		{name: "polls a moment apart", a: []version{counts}, b: []version{polled(101, 111, 121, 131, 141)}, want: "40"},
		{
			name: "polls of two meters",
			a:    []version{counts}, b: []version{polled(900, 901, 902, 903, 904)}, want: "40 estimated disputed",
		},
	}
	for _, test := range tests {
		source := meter(time.Minute)
		source.Points[0].Counter = !test.isGauge
		a := newRig(t)
		b := newRig(t)
		a.addVersions(source, test.a)
		b.addVersions(source, test.b)
		for _, pair := range [][2]*rig{{a, b}, {b, a}} {
			q := Request{By: byHour, Others: pair[1].excerpts(Request{})}
			q.Now = time.Unix(0, max(q.Others[0].Last, pair[0].excerpts(Request{})[0].Last))
			if got := outcome(pair[0].makeReport(q)); got != test.want {
				t.Errorf("%s: got %s, want %s", test.name, got, test.want)
			}
		}
	}
}

func TestSummariesWithoutOriginsAreInDisputeOnlyIfTheyDiffer(t *testing.T) {
	source := meter(time.Minute)
	counts := polled(100, 110, 120, 130, 140)
	old := newRig(t)
	old.addVersions(source, []version{counts})
	excerpts := old.excerpts(Request{})
	book := summary.NewBook()
	cells, err := book.Unpack(nil, excerpts[0].Series, excerpts[0].Cells)
	must(t, err)
	cells[0].Origins = nil
	excerpts[0].Cells = book.Pack(excerpts[0].Series, cells)

	r := newRig(t)
	q := Request{By: byHour, Now: monday.Add(4 * time.Minute), Others: excerpts}
	r.addVersions(source, []version{counts})
	if got := outcome(r.makeReport(q)); got != "40" {
		t.Errorf("the same values give %s", got)
	}
	r.addVersions(source, []version{mended(4, 143)})
	if got := outcome(r.makeReport(q)); got != "43 estimated disputed" {
		t.Errorf("a mended value gives %s", got)
	}
}

func TestAReplacementEndsADisputeBetweenOtherStores(t *testing.T) {
	source := meter(time.Minute)
	q := Request{By: byHour, Now: monday.Add(4 * time.Minute)}
	for _, v := range []version{imported(1, counting(100, 5)...), imported(2, counting(200, 5)...)} {
		other := newRig(t)
		other.addVersions(source, []version{v})
		q.Others = append(q.Others, other.excerpts(Request{})...)
	}
	r := newRig(t)
	r.addVersions(source, []version{mended(0, 100, 110, 120, 130, 140)})
	if got := outcome(r.makeReport(q)); got != "40" {
		t.Errorf("got %s", got)
	}
}

func TestAnOlderFileGetsItsOriginsFromTheReadings(t *testing.T) {
	source := meter(time.Minute)
	counts := polled(counting(100, 15)...)
	backup := newRig(t)
	backup.addVersions(source, []version{counts})
	r := newRig(t)
	r.addVersions(source, []version{counts, mended(14, 114.5)})
	for old, last := range map[*rig]float64{backup: 114, r: 114.5} {
		keepAsReleased(old, summary.SeriesOf(source, source.Points[0]), 100, last)
		old.exec("PRAGMA user_version = 0")
	}
	q := Request{By: byHour, Now: monday.Add(14 * time.Minute), Others: backup.excerpts(Request{})}
	if got := outcome(r.makeReport(q)); got != "14.5" {
		t.Errorf("got %s", got)
	}
}
