package report

import (
	"math"
	"slices"
	"sort"
	"strconv"

	"github.com/shopspring/decimal"
)

// The rules here look only at samples that a cell keeps: its first and last,
// and both sides of each fall and leap. That is why summaries and raw readings
// give the same report, short of how a guess is shared out where faults fall together.
const (
	// stepBack is the part of its value by which a counter may fall and still be the same count.
	stepBack = 0.01
	// A counter may well run at brisk times its usual rate, and never at absurd times.
	brisk, absurd = 20, 1000
	// jitter is the part of its value by which a counter kept in 32 bits may waver.
	jitter = 1e-6
)

// mark is a point on the curve of a counter's total, which never falls.
type mark struct {
	sample
	// base is what earlier resets and wraps add to the value.
	base *decimal.Decimal
	// gap and guess are about the step that ends here.
	gap, guess bool
	held       bool // the counter itself stands below value
}

func exact(f float64) decimal.Decimal {
	return decimal.RequireFromString(strconv.FormatFloat(f, 'f', -1, 64))
}

func (m mark) total() decimal.Decimal { return m.base.Add(exact(m.value)) }

// digit returns the worth of the last decimal place that any of the values has.
func digit(values ...float64) float64 {
	var exponent int32
	for _, v := range values {
		exponent = min(exponent, exact(v).Exponent())
	}
	return math.Pow10(int(exponent))
}

// marksOf appends the cells' samples, as the counter gave them.
func marksOf(marks []mark, cells []cell) []mark {
	for i := range cells {
		c := &cells[i]
		for j, s := range c.samples {
			marks = append(marks, mark{sample: s, gap: j == 0 && i > 0 && s.at-cells[i-1].last() > max(c.interval, cells[i-1].interval)})
		}
	}
	return marks
}

// trace turns a counter's samples into its total, in place. If the last of them
// cannot be judged yet, the curve ends before them with a guess.
func trace(raw []mark) []mark {
	if len(raw) == 0 {
		return raw
	}
	curve := raw[:1]
	curve[0].base = new(decimal.Zero)
	var lowest float64 // of the present step back
	for i := 1; i < len(raw); i++ {
		m, top := raw[i], curve[len(curve)-1]
		if m.value < top.value {
			if start := spikeStart(curve, m); start > 0 {
				curve, top = curve[:start], curve[start-1]
				m.gap, m.guess = true, true
			}
		}
		m.base = top.base
		switch {
		case m.value >= top.value:
			if times := excess(curve, m, raw[i:]); times > absurd {
				m.carryOn(top, decimal.Zero)
			} else if times > brisk || towers(curve, m, raw[i:]) {
				m.guess = true
			}
		case top.value-m.value <= stepBack*math.Abs(top.value):
			if !top.held || m.value < lowest {
				lowest = m.value
			}
			// Jitter does not count on for long. It was set back or exchanged, and what it counts now may be real.
			m.guess = m.guess || top.at < floor(m.at, quarter) && m.value-lowest > max(1.5*digit(m.value, lowest), jitter*math.Abs(m.value))
			m.value, m.held = top.value, true
		default:
			rest, before := raw[i:], rateBefore(curve)
			if n, sure := dipLength(top, rest, before); n > 0 {
				rest[n].gap, rest[n].guess = true, !sure
				i += n - 1
				continue
			}
			usual := max(before, rateAfter(rest)) * float64(m.at-top.at)
			allowed, counts := brisk*usual, countsOn(rest, before)
			amount, wraps := wrapped(top.value, m.value, allowed)
			if !wraps && m.value != 0 {
				amount, wraps = wrappedFromAfar(top.value, m.value, usual)
			}
			switch {
			case wraps && (counts || m.value != 0):
				m.carryOn(top, amount)
			case !counts:
				m.value, m.guess = top.value, true
				return append(curve, m)
			case m.value > 0 && m.value < top.value/2 && m.value <= max(allowed, 100*digit(top.value, m.value)):
				m.carryOn(top, exact(m.value))
			default: // zero, or another meter that came with a count of its own
				m.carryOn(top, decimal.Zero)
			}
		}
		curve = append(curve, m)
	}
	return curve
}

// carryOn makes the mark begin a new count, so much above the last mark's total.
func (m *mark) carryOn(last mark, amount decimal.Decimal) {
	m.base, m.guess = new(last.total().Add(amount).Sub(exact(m.value))), true
}

func leapt(from, to mark) bool { return !to.climbed && leaps(from.value, to.value) }

// spikeStart returns where the curve leapt to a level that m now takes back, or 0.
func spikeStart(curve []mark, m mark) int {
	top := curve[len(curve)-1]
	// One value alone, as a typo among monthly readings, is a spike however long it stands.
	for i := len(curve) - 1; i > 0 && (m.at-curve[i].at <= day || i == len(curve)-1) && curve[i].value > m.value; i-- {
		from, to := curve[i-1], curve[i]
		if from.value > m.value {
			continue
		}
		// A counter that is cleared after each batch also comes back to zero.
		cleared := from.value == 0 && (top.value != to.value || m.at-to.at > quarter)
		if height := to.value - from.value; leapt(from, to) && !cleared && m.value-from.value < height/2 && math.Abs(top.value-to.value) < height/100 {
			return i
		}
	}
	return 0
}

// excess returns at how many times its usual rate a counter has more than
// doubled, or 0. Too many, and it is no consumption: the meter was exchanged,
// its first values were a dip, or a spike has not ended yet.
func excess(curve []mark, m mark, rest []mark) float64 {
	top := curve[len(curve)-1]
	rise := m.value - top.value
	if rise <= math.Abs(top.value) || !leapt(top, m) {
		return 0
	}
	usual := max(rateBefore(curve), rateAfter(rest))
	if usual <= 0 {
		return 0
	}
	return rise / max(usual*float64(m.at-top.at), digit(top.value, m.value))
}

// towers reports a leap that holds what the counter usually takes weeks for, however small beside its value.
func towers(curve []mark, m mark, rest []mark) bool {
	top := curve[len(curve)-1]
	if !leapt(top, m) {
		return false
	}
	rise, before := m.value-top.value, rateBefore(curve)
	weeks := brisk * float64(max(day, m.at-top.at))
	if rise <= before*weeks {
		return false
	}
	after := rateAfter(rest)
	return max(before, after) > 0 && rise > after*weeks && rise > brisk*digit(top.value, m.value)
}

// dipLength returns how many samples pass before the counter leaps back to top, or 0 if it does not.
func dipLength(top mark, rest []mark, rate float64) (n int, sure bool) {
	low := rest[0].value
	depth, still := top.value-low, true
	for i := 1; i < len(rest); i++ {
		from, to := rest[i-1], rest[i]
		late := to.at-rest[0].at > day
		if to.value < top.value-min(stepBack*math.Abs(top.value), depth/10) {
			if still = still && to.value <= from.value; !still && late {
				break
			}
			continue
		}
		// After a true reset the counter also passes its old value, but by counting.
		sudden := !to.gap && from.value-low < depth/2 && to.value-top.value < depth/2
		tooFast := rate > 0 && depth > absurd*rate*float64(to.at-top.at)
		if leapt(from, to) && (still || !late && (sudden || tooFast)) {
			return i, still && !to.gap && to.value-top.value < depth/10
		}
		break
	}
	return 0, false
}

// countsOn reports whether the samples after a fall show a counter at work.
func countsOn(rest []mark, rate float64) bool {
	first, last := rest[0], rest[len(rest)-1]
	if elapsed := last.at - first.at; elapsed < quarter && rate > 0 && last.value-first.value > absurd*rate*float64(elapsed) {
		return false
	}
	for i := 1; i < len(rest); i++ {
		if rest[i].value > rest[i-1].value {
			return true
		}
	}
	return false
}

// rateBefore returns the rise in a nanosecond over the last day of the present count.
func rateBefore(curve []mark) float64 {
	last := len(curve) - 1
	since := floor(curve[last].at, quarter) - day
	first := sort.Search(last, func(i int) bool { return curve[i+1].at >= since && curve[i].base == curve[last].base })
	return slope(curve[first], curve[last])
}

// rateAfter returns the rise in a nanosecond over the next day, or until the next fall.
func rateAfter(rest []mark) float64 {
	last, until := 0, floor(rest[0].at, quarter)+day
	for last+1 < len(rest) && rest[last].at < until && rest[last+1].value >= rest[last].value {
		last++
	}
	return slope(rest[0], rest[last])
}

func slope(from, to mark) float64 { return (to.value - from.value) / float64(max(1, to.at-from.at)) }

var binarySizes = []float64{1 << 16, 1 << 24, 1 << 31, 1 << 32, 1 << 48}

// wrapped returns what was consumed if a register ran over between two values.
// Its width is not stored, so it tries the usual ones, at the scale that the values show.
func wrapped(from, to, allowed float64) (decimal.Decimal, bool) {
	unit := digit(from, to)
	switch {
	case to == 0: // far more likely cleared
		allowed = 10 * unit
	case allowed == 0: // no rate is known
		allowed = 1000 * unit
	default:
		allowed = max(allowed, 100*unit)
	}
	for _, steps := range slices.Concat(binarySizes, []float64{1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e12}) {
		size, end, near := steps*unit, steps*unit, 0.001 // a count is often cleared near a round number by chance
		if slices.Contains(binarySizes, steps) {
			near = 0.05
		}
		if to < 0 { // a signed register
			end /= 2
		}
		amount := size - from + to
		if from < end && end-from <= near*end && amount > 0 && amount <= min(allowed, size/4) {
			return exact(steps).Mul(exact(unit)).Sub(exact(from)).Add(exact(to)), true
		}
	}
	return decimal.Zero, false
}

// wrappedFromAfar also finds a wrap whose register was last seen far from its end, or whose scale is no power of ten.
// Those have many more ways to fit by chance, so the amount must be close to what is usual in the time.
func wrappedFromAfar(from, to, usual float64) (decimal.Decimal, bool) {
	unit := digit(from, to)
	for _, steps := range binarySizes {
		scale := math.Round((from - to + usual) / unit / steps) // in units
		size := steps * scale * unit
		amount := size - from + to
		fits := func(v float64) bool { return math.Mod(math.Round(v/unit), scale) == 0 }
		if scale >= 1 && fits(from) && fits(to) && from < size && (to > 0 || from < size/2) && amount >= usual/2 && amount <= min(2*usual, size/2) && amount > 0 {
			return exact(steps * scale).Mul(exact(unit)).Sub(exact(from)).Add(exact(to)), true
		}
	}
	return decimal.Zero, false
}
