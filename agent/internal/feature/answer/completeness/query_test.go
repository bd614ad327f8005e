package completeness

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// randomHistory has imports of several spacings with rows lost, irregular readings, polls and pauses.
// Each record goes to the meter that next returns. It returns the history's end.
func randomHistory(random *rand.Rand, from time.Time, next func() meter) time.Time {
	at := from
	for range 12 {
		switch random.IntN(5) {
		case 0:
			at = at.Add(time.Duration(random.IntN(500)) * quarter)
		case 1:
			m := next()
			m.poll(at, at.Add(quarter), sdk.Good)
			for range random.IntN(40) {
				at = at.Add(quarter)
				m.add(at, 0,
					[]sdk.Quality{sdk.Good, sdk.Good, sdk.Uncertain, sdk.UncertainSensorNotAccurate}[random.IntN(4)])
			}
			at = at.Add(quarter)
		case 2:
			for range random.IntN(10) {
				next().importRows(at)
				at = at.Add(time.Duration(1+random.IntN(300)) * quarter)
			}
		default:
			spacing := []time.Duration{quarter, 2 * quarter, time.Hour, day}[random.IntN(4)]
			lossRate := random.Float64() / 2
			for range random.IntN(90) {
				if random.Float64() > lossRate {
					next().importRows(at)
				}
				at = at.Add(spacing)
			}
		}
	}
	return at
}

func TestAnySplitOfAPeriodAddsUpToTheWhole(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 2))
		m := newMeter(t, quarter)
		reload := func() {}
		if seed%8 == 0 {
			reload = m.onDisk()
		}
		from := june(1)
		to := randomHistory(random, june(2), func() meter { return m }).Add(2 * day)
		reload()

		anyTime := func() time.Time { return from.Add(time.Duration(random.Int64N(int64(to.Sub(from))))) }
		excluded := anyTime()
		q := corrected(period(from, to), correction.Correction{
			Kind:   correction.Exclude,
			Device: "m1",
			From:   excluded,
			To:     excluded.Add(2 * day),
		})
		whole := m.slots(q)
		want := m.figures(q, "energy")

		cuts := []time.Time{from, to}
		for range 30 {
			cuts = append(cuts, anyTime(), anyTime().Truncate(quarter))
		}
		slices.SortFunc(cuts, time.Time.Compare)
		var sum figures
		for i := 1; i < len(cuts); i++ {
			q.From = cuts[i-1]
			q.To = cuts[i]
			alone := m.figures(q, "energy")
			count := whole.Count("energy", q.From, q.To)
			ofWhole := figures{count.Expected, count.Good, whole.Uncounted(q.From, q.To)}
			if alone != ofWhole {
				t.Fatalf("seed %d: from %s to %s has %+v if asked about alone, and otherwise %+v",
					seed, q.From, q.To, alone, ofWhole)
			}
			sum = figures{sum.expected + alone.expected, sum.good + alone.good, sum.uncounted + alone.uncounted}
		}
		if sum != want {
			t.Fatalf("seed %d: the parts add up to %+v, and the whole is %+v", seed, sum, want)
		}
	}
}

func TestSeveralLedgersCountAsOneWithAllTheRecordsWould(t *testing.T) {
	for seed := range uint64(40) {
		alone := newMeter(t, quarter)
		end := randomHistory(rand.New(rand.NewPCG(seed, 3)), june(1), func() meter { return alone })
		sources := []meter{newMeter(t, quarter), newMeter(t, quarter)}
		random := rand.New(rand.NewPCG(seed, 4))
		holder := 0
		randomHistory(rand.New(rand.NewPCG(seed, 3)), june(1), func() meter {
			if random.IntN(20) == 0 {
				holder = 1 - holder
			}
			return sources[holder]
		})

		for range 10 {
			from := june(1).Add(time.Duration(random.Int64N(int64(end.Sub(june(1))))))
			q := Query{From: from, To: from.Add(3 * day), Now: now}
			others, err := q.Tracks(sources[1].ledger)
			must(t, err)
			all, err := q.All(sources[0].ledger, others)
			must(t, err)
			count := all[alone.key()].Count("", q.From, q.To)
			alone.expect(q, figures{count.Expected, count.Good, all[alone.key()].Uncounted(q.From, q.To)})
		}
	}
}
