package check

import (
	"context"
	"log/slog"
	"math"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// rateCheck allows a change of 2 for each second, and starts from LastGood as a plugin's host does.
type rateCheck struct {
	last map[*sdk.Source]host.SlotValue
}

func (c *rateCheck) Check(_ context.Context, request host.CheckRequest) ([]host.Verdict, error) {
	var verdicts []host.Verdict
	for i, row := range request.Readings.Rows {
		last, known := c.last[row.Source]
		if !known {
			last = request.LastGood(row.Source).At(0)
		}
		now := host.SlotValue{Slot: time.Unix(0, row.Slot), Value: request.Readings.Value(&row, 0)}
		allowed := 2 * now.Slot.Sub(last.Slot).Abs().Seconds()
		if !last.Value.IsZero() && math.Abs(now.Value.Float()-last.Value.Float()) > allowed {
			verdicts = append(verdicts, host.Verdict{Row: i, Quality: sdk.UncertainSensorNotAccurate, Reason: "too fast"})
			continue
		}
		if request.Live {
			c.last[row.Source] = now
		}
	}
	return verdicts, nil
}

func (c *rateCheck) Forget(gone func(*sdk.Source) bool) {
	for source := range c.last {
		if gone(source) {
			delete(c.last, source)
		}
	}
}

func newRateChain() (*Chain, *rateCheck) {
	c := &rateCheck{last: map[*sdk.Source]host.SlotValue{}}
	return &Chain{steps: stepSet{current: []*Step{newStep("rate", c, 0)}}}, c
}

var gauge = &sdk.Source{Device: "gauge", Points: []sdk.Point{{Name: "level", Type: sdk.Float, Unit: "m"}}}

func level(source *sdk.Source, second int, value float64) *sdk.Reading {
	return &sdk.Reading{Source: source, Slot: time.Unix(int64(second), 0), Values: []sdk.Value{sdk.FloatValue(value)}}
}

// slowArchive has a 20 in second 0, which is not in the device's last reading.
type slowArchive struct{ delay time.Duration }

func (a slowArchive) LastGood(lookups []Lookup) ([][]host.SlotValue, error) {
	time.Sleep(a.delay)
	found := make([][]host.SlotValue, len(lookups))
	for i, lookup := range lookups {
		found[i] = make([]host.SlotValue, 1)
		if !lookup.Shallow && lookup.Source == gauge {
			found[i][0] = host.SlotValue{Slot: time.Unix(0, 0), Value: sdk.FloatValue(20)}
		}
	}
	return found, nil
}

func TestNoValuePassesBeforeItsBaselineIsRead(t *testing.T) {
	for delay, want := range map[time.Duration]sdk.Quality{
		time.Millisecond: sdk.UncertainSensorNotAccurate,
		2 * time.Second:  sdk.Uncertain,
	} {
		synctest.Test(t, func(t *testing.T) {
			chain, _ := newRateChain()
			go chain.UseArchive(slowArchive{delay}, slog.New(slog.DiscardHandler))(t.Context())
			chain.Prefetch([]*sdk.Source{gauge}, time.Unix(1, 0))

			start := time.Now()
			first := level(gauge, 1, 850)
			chain.Check([]sdk.Record{first}, true)
			wantUnchecked := want == sdk.Uncertain
			if first.Quality() != want || HasUnchecked(first) != wantUnchecked || time.Since(start) >= checkTimeout {
				t.Errorf("with a store that takes %v: %+v after %v", delay, first.Problems, time.Since(start))
			}

			time.Sleep(time.Minute)
			inOtherUnit := &sdk.Source{Device: "gauge", Points: []sdk.Point{{Name: "level", Type: sdk.Float, Unit: "cm"}}}
			next := level(gauge, 2, 21)
			chain.Check([]sdk.Record{next}, true)
			rescaled := level(inOtherUnit, 3, 2100)
			chain.Check([]sdk.Record{rescaled}, true)
			if delay < baselineTimeout && (next.Quality() != sdk.Good || rescaled.Quality() != sdk.Good) {
				t.Errorf("then %+v and %+v", next, rescaled)
			}
			time.Sleep(time.Minute) // for the archive's last answer
		})
	}
}

func TestASeriesFromThePastIsReadAhead(t *testing.T) {
	// Values are a second apart. One in brackets is a stored neighbor, and "!" marks one that must be flagged.
	for _, text := range []string{
		"850! 20 20 21 20",
		"850! 20 20",
		"850! 851! 20 20 21 20 20",
		"850! 20 300! 20 20 20",
		"20 850! 20 20",
		"20 850! 850! 20 20 20",
		"20 850!",
		"850! (20)",
		"(20) 850! 20",
		"(20) 20 90! 90! 90! 90!",
	} {
		chain, c := newRateChain()
		live := level(gauge, 1000, 500)
		chain.Check([]sdk.Record{live}, true)

		var series Series
		words := strings.Fields(text)
		for second, word := range words {
			value, err := strconv.ParseFloat(strings.Trim(word, "()!"), 64)
			if err != nil {
				t.Fatal(err)
			}
			series = append(series, Row{Reading: level(gauge, second, value), Neighbor: word[0] == '('})
		}

		answered := chain.CheckPast([]Series{series})
		if !answered {
			t.Fatal("a processor did not answer")
		}
		for i, row := range series {
			if flagged := row.Quality() != sdk.Good; flagged != strings.HasSuffix(words[i], "!") || row.Source != gauge {
				t.Errorf("value %d of %q: %+v", i+1, text, row.Problems)
			}
		}
		if len(c.last) != 1 || c.last[gauge].Value != live.Values[0] {
			t.Errorf("after %q the processor remembers %v", text, c.last)
		}
	}
}
