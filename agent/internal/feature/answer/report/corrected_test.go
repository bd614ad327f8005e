package report

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func minute(n int) time.Time { return monday.Add(time.Duration(n) * time.Minute) }

func renamed(s *sdk.Source, name string) *sdk.Source {
	other := *s
	other.Device = name
	return &other
}

func correcting(s *sdk.Source, kind correction.Kind, from, to int) correction.Correction {
	return correction.Correction{
		Kind:   kind,
		Site:   s.Site,
		Input:  s.Input,
		Device: s.Device,
		From:   minute(from),
		To:     minute(to),
	}
}

func renaming(s *sdk.Source, name string, at time.Time) correction.Correction {
	return correction.Correction{
		Kind:    correction.Rename,
		Site:    s.Site,
		Input:   s.Input,
		Device:  s.Device,
		NewName: name,
		At:      at,
	}
}

func scaling(t *testing.T, s *sdk.Source, point string, from, to int, factor string) correction.Correction {
	c := correcting(s, correction.Scale, from, to)
	c.Point = point
	must(t, c.Factor.UnmarshalText([]byte(factor)))
	return c
}

// expectCorrected compares the first day of each series of a device, or with "" of all.
func (r *rig) expectCorrected(device string, corrections correction.List, want ...string) {
	r.t.Helper()
	reader, err := store.OpenReader(r.dir)
	must(r.t, err)
	defer reader.Close()
	q := Request{Corrections: corrections, Select: func(k Series) bool { return device == "" || k.Device == device }}
	from := monday.UnixNano()
	var got []string
	must(r.t, withBook(r.t.Context(), reader, q, func(b *summary.Book) error {
		for _, s := range subjects(b, q) {
			var h history
			must(r.t, h.load(b, s, from, from+day))
			got = append(got, describeDay(s, &h, from))
		}
		return nil
	}))
	if diff := cmp.Diff(want, got); diff != "" {
		r.t.Errorf("-want +got:\n%s", diff)
	}
}

func describeDay(s *subject, h *history, from int64) string {
	whole := summary.Cell{Min: h.cells[0].Min, Max: h.cells[0].Max}
	for _, c := range h.cells {
		whole = summary.Cell{
			Count: whole.Count + c.Count,
			Min:   min(whole.Min, c.Min),
			Max:   max(whole.Max, c.Max),
			Sum:   whole.Sum + c.Sum,
		}
	}
	if s.Counter {
		use := h.curve.Use(from, from+day)
		return fmt.Sprintf("%s: %s from %d slots, with %d notes", s.Device, use.Consumption, whole.Count, len(use.Steps))
	}

	text := fmt.Sprintf("%s: %v to %v, sum %v of %d slots", s.Device, whole.Min, whole.Max, whole.Sum, whole.Count)
	if h.isInexact(span{From: from, To: from + day}) {
		text += ", estimated"
	}
	return text
}

// forgetReadings lets retention take all that is summarized.
func (r *rig) forgetReadings(sources ...*sdk.Source) {
	r.t.Helper()
	r.update()
	r.retention = time.Hour
	for range 6 {
		r.now = r.now.Add(24 * time.Hour)
		r.start(sources...)
		r.update()
	}

	reader := r.store.Reader()
	defer reader.Close()
	must(r.t, reader.Readings.Query(store.Query{From: monday, To: minute(600), Source: func(*sdk.Source) bool {
		return true
	}}, func(record sdk.Record) error {
		if _, isReading := record.(*sdk.Reading); isReading {
			r.t.Fatal("retention has left a reading")
		}
		return nil
	}))
}

func TestExcludedAndScaledValuesAreExactWhileTheReadingsLast(t *testing.T) {
	s := thermometer(time.Minute)
	r := newRig(t, s)
	values := slices.Repeat([]float64{20}, 60)
	values[17] = 22
	values[20] = 999
	values[23] = 999
	r.add(series(s, monday, 1, values...))
	twoSpikes := correction.List{correcting(s, correction.Exclude, 20, 21), correcting(s, correction.Exclude, 23, 24)}
	tenth := correction.List{scaling(t, s, "temperature", 20, 21, "-1/10")}

	r.expectCorrected("", twoSpikes, "t1: 20 to 22, sum 1162 of 58 slots")
	r.update()
	r.expectCorrected("", twoSpikes, "t1: 20 to 22, sum 1162 of 58 slots")
	r.expectCorrected("", tenth, "t1: -99.9 to 999, sum 2061.1 of 60 slots")
	r.expectCorrected("", correction.List{scaling(t, s, "", 0, 60, "2")}, "t1: 20 to 999, sum 3160 of 60 slots")

	r.forgetReadings(s)
	r.expectCorrected("", twoSpikes, "t1: 20 to 20, sum 900 of 45 slots, estimated")
	r.expectCorrected("", tenth, "t1: 20 to 20, sum 900 of 45 slots, estimated")
	r.expectCorrected("", correction.List{correcting(s, correction.Exclude, 15, 35)}, "t1: 20 to 20, sum 800 of 40 slots")
	r.expectCorrected("", correction.List{scaling(t, s, "temperature", 15, 30, "-1")},
		"t1: -999 to 20, sum -1360 of 60 slots")
}

func TestACounterGoesOnAcrossItsExcludedValues(t *testing.T) {
	s := meter(time.Minute)
	r := newRig(t, s)
	values := counting(1000, 240)
	for i := 65; i < 170; i++ {
		values[i] += 5000
	}
	r.add(series(s, monday, 1, values...))
	exclusion := correction.List{correcting(s, correction.Exclude, 65, 170)}
	r.expectCorrected("", exclusion, "m1: 239 from 135 slots, with 0 notes")
	r.forgetReadings(s)
	r.expectCorrected("", exclusion, "m1: 239 from 135 slots, with 0 notes")
}

func TestARenamedDeviceHasOneHistory(t *testing.T) {
	a := meter(time.Minute)
	b := renamed(a, "m2")
	c := renamed(a, "m3")
	r := newRig(t, a, b, c)
	r.add(series(a, monday, 1, counting(1000, 60)...))
	r.add(series(b, minute(70), 1, counting(1070, 60)...))
	r.add(series(c, minute(100), 1, counting(1100, 80)...))
	chain := correction.List{renaming(a, "m2", time.Time{}), renaming(b, "m3", time.Time{})}

	// The step from one name to the next is booked, and the 30 slots that two names have count once.
	r.expectCorrected("m3", chain, "m3: 179 from 170 slots, with 0 notes")
	r.update()
	r.expectCorrected("", chain, "m3: 179 from 170 slots, with 0 notes")
	r.expectCorrected("m1", chain)
	r.expectCorrected("", append(chain, correcting(a, correction.Exclude, 0, 7)), "m3: 172 from 163 slots, with 0 notes")
	r.expectCorrected("", append(chain, correcting(c, correction.Exclude, 0, 7)), "m3: 172 from 163 slots, with 0 notes")
}

func TestANameThatIsUsedAgainKeepsItsLaterReadings(t *testing.T) {
	a := meter(time.Minute)
	b := renamed(a, "m2")
	r := newRig(t, a, b)
	r.add(series(a, monday, 1, slices.Concat(counting(1000, 50), counting(7, 40))...))
	r.add(series(b, minute(50), 1, counting(1050, 50)...))
	rename := correction.List{renaming(a, "m2", minute(50))}
	want := []string{"m1: 39 from 40 slots, with 0 notes", "m2: 99 from 100 slots, with 0 notes"}
	r.expectCorrected("", rename, want...)
	r.forgetReadings(a, b)
	r.expectCorrected("", rename, want...)
}

func TestReadingsThatAreLostUnderAnEarlierNameAreMissed(t *testing.T) {
	s := meter(time.Minute)
	r := newRig(t, s)
	r.add(series(s, monday, 1, counting(1000, 60)...))
	r.forgetReadings(s)
	r.stop()
	must(t, os.Remove(filepath.Join(r.dir, summary.Schema.File)))
	r.start(s)
	reader := r.store.Reader()
	defer reader.Close()
	q := Request{Corrections: correction.List{renaming(s, "m2", time.Time{})}, Select: func(k Series) bool {
		return k.Device == "m2"
	}}
	if wholeFrom, err := WholeFrom(t.Context(), reader, q); err != nil || !wholeFrom.Equal(minute(60)) {
		t.Errorf("the report is whole from %s, with the error %v", wholeFrom, err)
	}
}

// The summaries keep 49 and then 196, which must not pass for a jump by the correction's factor.
func TestAnEvenClimbAfterAScaleIsNoJump(t *testing.T) {
	s := meter(time.Minute)
	r := newRig(t, s)
	var values []float64
	for i := range 61 {
		values = append(values, float64(i*i))
	}
	r.add(series(s, monday, 1, values...))
	r.expectCorrected("", correction.List{scaling(t, s, "", 0, 7, "2")}, "m1: 3649 from 61 slots, with 1 notes")
}
