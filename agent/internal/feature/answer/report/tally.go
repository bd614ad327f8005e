package report

import (
	"fmt"
	"slices"

	"github.com/shopspring/decimal"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/completeness"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/ratio"
)

// quotientDigits is how many significant digits a mean or a consumption per unit keeps.
const quotientDigits = 10

// tally is a row's figures, of one term or of several.
type tally struct {
	row int // in the grid
	// known says that some term has a figure.
	known                 bool
	consumption, unbooked decimal.Decimal
	opening, closing      *decimal.Decimal // of the first term
	stats                 stats
	count                 completeness.Count
	meters                int
	estimated, partial    bool
	// tooCoarse says that some term has no figure because the row is finer than its summaries.
	tooCoarse bool
	notes     noteList
	// absent is the name of a term's meter if that has no figure. A sum gathers these in its [absences].
	absent string
}

// talliesOf returns a term's share of each row in which it has one.
func (w *worker) talliesOf(t *term, rowGrid *grid) []tally {
	measures := w.measure(rowGrid, t.times)
	factor := newMultiplier(t.factor)
	tallies := make([]tally, 0, len(measures))
	for i := range measures {
		m := &measures[i]
		// A meter's own rows are listed even where it neither has a figure nor should have one.
		takesPart := t.sum.meter != nil || m.hasFigure() || m.missing
		if !takesPart || !t.sum.hasRow(rowGrid.rows[m.row]) {
			continue
		}

		if t.hasWrongUnit() {
			name := fmt.Sprintf("%s (in %q)", w.nameIn(t.sum), w.meter.Unit)
			tallies = append(tallies, tally{row: m.row, meters: 1, absent: name})
			continue
		}
		tallies = append(tallies, w.tallyOf(t, m, factor))
	}
	return tallies
}

func (w *worker) tallyOf(t *term, m *measure, factor multiplier) tally {
	result := tally{row: m.row, known: m.hasFigure(), stats: m.stats, opening: m.use.Opening, closing: m.use.Closing}
	// A counter's last value can lie at the very start of a row, whose one slot is then complete.
	hasLoneValue := w.meter.Counter && m.use.Opening == nil && m.count.Good > 0 && !m.tooCoarse
	result.tooCoarse = m.tooCoarse
	result.partial = m.partial || hasLoneValue && t.sum.meter != nil
	t.isPartial = t.isPartial || m.partial
	result.estimated = m.use.Estimated || m.stats.estimated || m.disputed || m.inexact
	if m.use.Consumption != nil {
		result.consumption = factor.applyToUse(*m.use.Consumption, &w.history.curve, m.times)
	}
	result.unbooked = factor.applyToUnbooked(m.use)

	name := w.nameIn(t.sum)
	if m.missing {
		result.absent = name
	}
	if t.isRepeat {
		return result
	}

	result.meters = 1
	result.count = m.count
	for _, step := range joinFalling(m.use.Steps) {
		note := w.scope.noteOf(step, name)
		if t.sum.kind == divisorSum {
			note.Input = w.meter.Input
			note.Point = w.meter.Point
		}
		result.notes.add(note, t.sum.maxNotes)
	}
	return result
}

// nameIn returns how a sum's rows name the meter. Its own rows do not.
func (w *worker) nameIn(s *sum) string {
	switch {
	case s.meter != nil:
		return ""
	case s.series.Input == "" && s.virtual == nil && !w.meter.isUnmatched:
		return w.meter.Input + "/" + w.meter.Device // The sum is of several inputs.
	}
	return w.meter.Device
}

func (t *tally) add(other *tally, maxNotes int) {
	t.known = t.known || other.known
	t.consumption = t.consumption.Add(other.consumption)
	if !other.unbooked.IsZero() {
		t.unbooked = t.unbooked.Add(other.unbooked)
	}
	t.stats.add(other.stats)
	t.count.Add(other.count)
	t.meters += other.meters
	t.estimated = t.estimated || other.estimated
	t.partial = t.partial || other.partial
	t.tooCoarse = t.tooCoarse || other.tooCoarse
	t.notes.join(&other.notes, maxNotes)
}

// fill puts the figures in a row, which has its series, its price and its missing meters.
func (t *tally) fill(r *Row, maxNotes int) {
	r.Members = t.meters
	r.TooCoarse = t.tooCoarse
	r.setCount(t.count)
	r.Unbooked = t.unbooked
	r.Notes = t.notes.list(maxNotes)

	// Extremes and a mean are still useful if a meter is missing, but a sum of consumption would be wrong.
	if !t.known || t.tooCoarse || r.Counter && len(r.Missing) > 0 {
		r.Partial = !t.known && t.partial
		return
	}
	r.Partial = t.partial || len(r.Missing) > 0
	// Extremes and a mean over a part of the row are still measured values, so only a counter's row becomes an
	// estimate.
	r.Estimated = t.estimated || r.Partial && r.Counter

	if !r.Counter {
		mean := ratio.Round(t.stats.sum/float64(t.stats.count), quotientDigits)
		r.Min = new(t.stats.min)
		r.Mean = new(min(t.stats.max, max(t.stats.min, mean)))
		r.Max = new(t.stats.max)
		return
	}
	r.Consumption = new(t.consumption)
	if r.Price != nil {
		r.Cost = new(t.consumption.Mul(ratio.ToDecimal(*r.Price)))
	}
}

// setCount sets a row's slot counts. Missing must be set first. A meter that was never polled has no slots to count, so
// if the other meters have all their slots, the row gets no count instead of a false 100 %.
func (r *Row) setCount(count completeness.Count) {
	if len(r.Missing) > 0 && !lacksSlots(count) && !r.TooCoarse {
		count = completeness.Count{}
	}
	r.Good = count.Good
	r.Expected = count.Expected
	share, isKnown := count.Share()
	r.GoodUnknown = r.GoodUnknown || !isKnown && count.Expected > 0
	r.Completeness = share
}

// divide returns the rows of a consumption for each unit produced.
func divide(consumed, produced []Row, series Series) []Row {
	type key struct {
		from, to      int64
		shift, tariff string
	}
	keyOf := func(r *Row) key {
		return key{from: r.From.UnixNano(), to: r.To.UnixNano(), shift: r.Shift, tariff: r.Tariff}
	}
	divisors := make(map[key]Row, len(produced))
	for i := range produced {
		divisors[keyOf(&produced[i])] = produced[i]
	}

	rows := slices.Clone(consumed)
	for i := range rows {
		r := &rows[i]
		divisor := divisors[keyOf(r)]
		dividend := r.Consumption
		r.Series = series
		r.Consumption = nil
		r.Price = nil
		r.Cost = nil
		r.Unbooked = decimal.Zero // It is in the meters' own units, as their notes are.
		r.Members += divisor.Members
		r.TooCoarse = r.TooCoarse || divisor.TooCoarse
		r.GoodUnknown = r.GoodUnknown || divisor.GoodUnknown
		r.Missing = sortedUnique(slices.Concat(r.Missing, divisor.Missing))
		r.Notes = slices.Concat(r.Notes, divisor.Notes)
		slices.SortStableFunc(r.Notes, compareNotes)
		r.setCount(completeness.Count{Good: r.Good + divisor.Good, Expected: r.Expected + divisor.Expected})

		isKnown := dividend != nil && divisor.Consumption != nil && divisor.Consumption.IsPositive()
		r.Partial = isKnown && (r.Partial || divisor.Partial)
		r.Estimated = isKnown && (r.Estimated || divisor.Estimated)
		if isKnown {
			quotient := dividend.InexactFloat64() / divisor.Consumption.InexactFloat64()
			r.Consumption = new(ratio.ToDecimal(ratio.Round(quotient, quotientDigits)))
		}
	}
	return rows
}
