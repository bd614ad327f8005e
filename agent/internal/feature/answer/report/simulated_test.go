package report

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
)

// A load gives the counts that a register gains in each interval.
type load func(random *rand.Rand, interval time.Duration, n int) []int64

var loads = map[string]load{"steady": steadyLoad, "solar": solarLoad, "weekday": weekdayLoad, "burst": burstLoad}

func logUniform(random *rand.Rand, low, high float64) float64 {
	return low * math.Pow(high/low, random.Float64())
}

// shaped makes a load of a share of full power at each time. Fractions of a count carry over, as in a meter.
func shaped(random *rand.Rand, interval time.Duration, n int, share func(time.Time) float64) []int64 {
	full := logUniform(random, 2, 2000)
	uses := make([]int64, n)
	var total float64
	for i := range uses {
		before := int64(total)
		total += full * share(monday.Add(time.Duration(i)*interval))
		uses[i] = int64(total) - before
	}
	return uses
}

func steadyLoad(random *rand.Rand, interval time.Duration, n int) []int64 {
	spread := random.Float64()
	return shaped(random, interval, n, func(time.Time) float64 { return 1 - spread*random.Float64() })
}

func solarLoad(random *rand.Rand, interval time.Duration, n int) []int64 {
	weather := map[int]float64{}
	return shaped(random, interval, n, func(t time.Time) float64 {
		if weather[t.YearDay()] == 0 {
			weather[t.YearDay()] = logUniform(random, 0.05, 1)
		}
		sun := math.Sin((float64(t.Hour()) + float64(t.Minute())/60 - 6) / 12 * math.Pi)
		return max(0, sun) * weather[t.YearDay()] * (0.3 + 0.7*random.Float64())
	})
}

func weekdayLoad(random *rand.Rand, interval time.Duration, n int) []int64 {
	standby := []float64{0, 0.002, 0.05}[random.IntN(3)]
	return shaped(random, interval, n, func(t time.Time) float64 {
		if t.Weekday() == time.Saturday || t.Weekday() == time.Sunday || t.Hour() < 8 || t.Hour() >= 17 {
			return standby
		}
		return 0.6 + 0.4*random.Float64()
	})
}

// burstLoad runs for one or a few intervals at a time, and rests for a third of the series on end.
func burstLoad(random *rand.Rand, interval time.Duration, n int) []int64 {
	standby := []float64{0, 0, 0.005}[random.IntN(3)]
	longest := 1 + random.IntN(4)
	shares := slices.Repeat([]float64{standby}, n)
	restFrom := random.IntN(n - n/3)
	for range 12 + int(time.Duration(n)*interval/(100*time.Hour)) + random.IntN(40) {
		at := random.IntN(n - n/3)
		if at >= restFrom {
			at += n / 3
		}
		power := 0.2 + 0.8*random.Float64()
		for i := at; i < min(n, at+1+random.IntN(longest)); i++ {
			shares[i] = power
		}
	}
	return shaped(random, interval, n, func(t time.Time) float64 { return shares[t.Sub(monday)/interval] })
}

// simulatedMeter is a simulated meter whose true use is known. Its register counts hundredths.
type simulatedMeter struct {
	interval time.Duration
	width    int64 // the register's size
	// counts and ratios have an entry for each slot. A count below 0 is a slot with no value.
	counts []int64
	ratios []int64
	// truth is the whole use, and intervalUse the most that one interval held.
	truth, intervalUse decimal.Decimal
	// events names what happened, and declarations is the corrections that say so.
	events       []string
	declarations []correction.Correction
	// hidden is the sum of the lasting jumps that are too small to be told from use.
	hidden decimal.Decimal
}

var eventKinds = []string{"spike", "dip", "wrap", "reset", "exchange", "ratio", "gap"}

// eventSpacing is the least number of slots between the starts of two events.
const eventSpacing = 60

func stored(counts, ratio int64) decimal.Decimal { return decimal.New(counts*ratio, -2) }

func (m *simulatedMeter) slot(i int) time.Time { return monday.Add(time.Duration(i) * m.interval) }

func newSimulatedMeter(random *rand.Rand, uses []int64, interval time.Duration, events int) *simulatedMeter {
	m := &simulatedMeter{interval: interval, width: 1 << 32}
	peak := max(1, slices.Max(uses))
	planned := map[int]string{}
	for _, place := range random.Perm(len(uses)/eventSpacing - 2)[:events] {
		planned[(place+1)*eventSpacing+random.IntN(10)] = eventKinds[random.IntN(len(eventKinds))]
	}

	register := int64(logUniform(random, float64(1000*peak), 1<<31))
	ratio := []int64{1, 30, 120}[random.IntN(3)]
	m.counts = append(m.counts, register)
	m.ratios = append(m.ratios, ratio)
	var wrongValues []func()
	for i := 1; i < len(uses); i++ {
		kind := planned[i]
		if kind == "exchange" && register == 0 {
			kind = "" // a reset and an exchange with no counting between them can look just like a dip
		}
		switch kind {
		case "reset", "exchange":
			register = m.replace(random, kind, i, register, ratio, uses[i], peak)
		case "ratio":
			ratio = []int64{ratio * 4 / 3, ratio * 2, ratio / 2, ratio + 7}[random.IntN(4)] + 1
		case "spike", "dip", "gap":
			wrongValues = append(wrongValues, func() { m.corrupt(random, kind, i, peak) })
		}
		if kind != "reset" && kind != "exchange" {
			register += uses[i]
		}
		if kind != "" {
			m.events = append(m.events, fmt.Sprint(kind, "@", i))
		}
		m.counts = append(m.counts, register)
		m.ratios = append(m.ratios, ratio)
		m.truth = m.truth.Add(stored(uses[i], ratio))
		m.intervalUse = decimal.Max(m.intervalUse, stored(peak, ratio))
	}

	m.wrapAt(planned)
	for i := 1; i < len(m.ratios); i++ {
		m.noteJump(stored(m.counts[i-1], m.ratios[i]-m.ratios[i-1]), m.intervalUse)
	}

	for _, corrupt := range wrongValues {
		corrupt()
	}
	return m
}

// replace puts in another meter, or clears this one, partway through interval i. It returns the register after it.
func (m *simulatedMeter) replace(random *rand.Rand, kind string, i int, register, ratio, use, peak int64) int64 {
	before := random.Int64N(use + 1)
	oldReading := register + before
	var newReading int64
	switch {
	case kind == "exchange" && random.IntN(2) == 0:
		newReading = oldReading + int64(logUniform(random, 1, 1e8))
	case kind == "exchange":
		newReading = max(0, oldReading-int64(logUniform(random, 1, float64(oldReading+1))))
	}
	m.noteJump(stored(newReading-oldReading, ratio), stored(peak, ratio))
	m.declarations = append(m.declarations,
		correction.Correction{
			Kind: correction.Exchange,
			At:   m.slot(i).Add(-m.interval / 2),
			Old:  new(stored(oldReading, ratio)),
			New:  new(stored(newReading, ratio)),
		})
	return newReading + use - before
}

// blindIntervals is the largest jump that can go undetected, in multiples of the highest use in one interval; see
// docs/counters.md.
const blindIntervals = 5

func (m *simulatedMeter) noteJump(jump, intervalUse decimal.Decimal) {
	if jump.Abs().LessThan(intervalUse.Mul(decimal.NewFromInt(blindIntervals))) {
		m.hidden = m.hidden.Add(jump.Abs())
	}
}

// wrapAt makes the register run over after the first planned wrap, if the meter is never replaced.
func (m *simulatedMeter) wrapAt(planned map[int]string) {
	for i := range m.counts {
		if planned[i] != "wrap" || len(m.declarations) > 0 {
			continue
		}
		shift := m.width - 1 - m.counts[i]
		for j := range m.counts {
			m.counts[j] = (m.counts[j] + shift) % m.width
		}
		return
	}
}

// corrupt spoils the values from slot i on, and leaves the meter's counting as it is.
func (m *simulatedMeter) corrupt(random *rand.Rand, kind string, i int, peak int64) {
	if kind == "dip" && m.counts[i] < blindIntervals*peak {
		return // from so low a value, a dip and a reset look the same
	}

	length := 1 + random.IntN(3)
	size := int64(logUniform(random, 1, 1<<31))
	isZero := kind == "dip" && random.IntN(2) == 0
	if isZero || kind == "gap" {
		length = 1 + random.IntN(40)
	}

	for j := i; j < i+length; j++ {
		switch {
		case kind == "gap":
			m.counts[j] = -1
		case isZero:
			m.counts[j] = 0
		case kind == "dip":
			m.counts[j] = max(0, m.counts[j]-size)
		default:
			m.counts[j] = min(m.width-1, m.counts[j]+size)
		}
	}
}

// summarize returns the meter's summaries. Unless declared, they know of neither its ratios nor its width.
func (m *simulatedMeter) summarize(declared bool) (*summary.Book, *subject) {
	b := summary.NewBook()
	e := b.Entry(Series{Device: "m1", Point: "energy", Counter: true})
	e.First = m.slot(0).UnixNano()
	e.Last = m.slot(len(m.counts) - 1).UnixNano()
	s := joinRenamed([]*summary.Entry{e}, nil)[0]

	texts := map[int64]string{}
	for _, ratio := range slices.Compact(slices.Clone(m.ratios)) {
		texts[ratio] = (&summary.Facts{Ratio: 1}).Encode()
		if declared {
			texts[ratio] = (&summary.Facts{Ratio: float64(ratio), Scale: 0.01, Rollover: float64(m.width) / 100}).Encode()
		}
	}
	if declared {
		s.corrections = m.declarations
	}

	maker := summary.CellMaker{Counter: true}
	for i, count := range m.counts {
		if count >= 0 {
			maker.Add(m.slot(i).UnixNano(), int64(m.interval), float64(count*m.ratios[i])/100, texts[m.ratios[i]])
		}
	}

	days := map[int64][]summary.Cell{}
	for _, c := range maker.Finish() {
		days[summary.Floor(c.First, day)] = append(days[summary.Floor(c.First, day)], c)
	}

	for start, cells := range days {
		b.SetDay(e, start, cells)
	}
	return b, s
}
