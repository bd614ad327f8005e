package report

import (
	"math"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/ratio"
)

// Quarter hours are added up as whole numbers of millionths. Floats hold whole numbers exactly, so the order in which
// the meters are added cannot change a peak, nor decide between two equal peaks.
const millionths = 1e6

// quarterState says what the meters of a sum have of a quarter hour.
type quarterState uint8

const (
	quarterValued    quarterState = 1 << iota // some meter has a figure for it
	quarterSharedOut                          // some meter's figure is only a share of a longer step
	quarterLacking                            // some meter should have a figure, and has none
	quarterTooCoarse                          // some meter's summaries no longer show it
)

// meterQuarters is one meter's consumption in each quarter hour of the frame's values.
type meterQuarters struct {
	filled    bool
	uses      []float64
	sharedOut []bool
}

// sumQuarters is a sum's consumption in each quarter hour of the frame's values, in millionths.
type sumQuarters struct {
	uses   []float64
	states []quarterState
}

func newSumQuarters(count int) *sumQuarters {
	return &sumQuarters{uses: make([]float64, count), states: make([]quarterState, count)}
}

// quartersIn returns the indices of the quarter hours of the frame's values that reach into a span.
func (f frame) quartersIn(s span) (first, end int) {
	s = overlap(s, f.values)
	if isEmpty(s) {
		return 0, 0
	}
	first = int((summary.Floor(s.From, quarter) - f.values.From) / quarter)
	end = int((ceil(s.To, quarter) - f.values.From) / quarter)
	return first, end
}

func (f frame) quarterAt(i int) span {
	from := f.values.From + int64(i)*quarter
	return span{From: from, To: from + quarter}
}

func (w *worker) fillQuarters() {
	q := &w.quarters
	if q.filled {
		return
	}
	_, count := w.scope.frame.quartersIn(allTime)
	q.uses = slices.Grow(q.uses[:0], count)[:count]
	q.sharedOut = slices.Grow(q.sharedOut[:0], count)[:count]
	w.history.curve.Quarters(w.scope.frame.values.From, q.uses, q.sharedOut)
	q.filled = true
}

// addQuarters adds the loaded meter's quarter hours, in the times of its term.
func (s *sum) addQuarters(t *term, w *worker) {
	if t.hasWrongUnit() {
		return
	}
	if s.quarters == nil {
		s.quarters = map[*pricing]*sumQuarters{}
	}
	sum := s.quarters[t.pricing]
	if sum == nil {
		sum = newSumQuarters(len(w.quarters.uses))
		s.quarters[t.pricing] = sum
	}

	factor, _ := t.factor.Float64()
	for _, period := range t.times {
		first, end := w.scope.frame.quartersIn(period)
		for i := first; i < end; i++ {
			use := w.quarters.uses[i]
			whole := w.scope.frame.quarterAt(i)
			part := overlap(whole, period)
			if math.IsNaN(use) {
				if overlaps(part, w.meter.lifetime) {
					sum.states[i] |= quarterLacking
				}
				continue
			}

			if w.history.coarse.cutBy(whole).exists() {
				sum.states[i] |= quarterTooCoarse
			}
			if part != whole {
				use = w.useIn(part)
			}
			sum.uses[i] += math.Round(use * factor * millionths)
			sum.states[i] |= quarterValued
			if w.quarters.sharedOut[i] {
				sum.states[i] |= quarterSharedOut
			}
		}
	}
}

// useIn returns the loaded meter's consumption in the part of a quarter hour in which it belonged to a sum.
func (w *worker) useIn(part span) float64 {
	if use := w.history.curve.Use(part.From, part.To); use.Consumption != nil {
		return use.Consumption.InexactFloat64()
	}
	return 0
}

// peakSearch finds the highest quarter hour that the values show.
type peakSearch struct {
	found bool
	peak  float64
	at    int
	// maxUnmeasured is the highest figure among the quarter hours that are interpolated or lack a meter.
	maxUnmeasured float64
	sharedOut     bool
	tooCoarse     bool
}

func (p *peakSearch) consider(i int, use float64, state quarterState) {
	if state&quarterValued == 0 {
		return
	}
	p.tooCoarse = p.tooCoarse || state&quarterTooCoarse != 0
	switch {
	case state != quarterValued:
		p.maxUnmeasured = max(p.maxUnmeasured, use)
		p.sharedOut = p.sharedOut || state&quarterSharedOut != 0
	case !p.found || use > p.peak:
		p.found = true
		p.peak = use
		p.at = i
	}
}

// fillPeak leaves the peak unknown if no quarter hour shows it. That is also so if a gap
// averages more than the highest one that was measured, since the peak then lies in the gap.
func (s *sum) fillPeak(row *Row, lanes []laneTimes, sc *scope) {
	search := s.searchPeak(span{From: row.From.UnixNano(), To: row.To.UnixNano()}, lanes, sc.frame)
	s.lostPeak = s.lostPeak || search.tooCoarse
	// Each term's share of a gap can be rounded up by a millionth.
	if search.tooCoarse || !search.found || search.maxUnmeasured > search.peak+float64(len(s.terms)) {
		return
	}

	// Multiplying by four also multiplies the rounding error in the last digit, so that digit is rounded off.
	const quartersPerHour = 4
	perHour := math.Round(search.peak*quartersPerHour/10) / (millionths / 10)
	row.PeakDemand = new(ratio.ToDecimal(perHour))
	row.PeakAt = sc.timeOf(sc.frame.quarterAt(search.at).From)
	s.hidesPeak = s.hidesPeak || search.sharedOut
}

// searchPeak goes through the quarter hours of a row, with its lanes added up.
func (s *sum) searchPeak(period span, lanes []laneTimes, f frame) peakSearch {
	search := peakSearch{maxUnmeasured: math.Inf(-1)}
	if len(lanes) == 1 {
		s.eachQuarter(lanes[0], f, search.consider)
		return search
	}

	first, end := f.quartersIn(period)
	joined := newSumQuarters(end - first)
	for _, l := range lanes {
		s.eachQuarter(l, f, func(i int, use float64, state quarterState) {
			joined.uses[i-first] += use
			joined.states[i-first] |= state
		})
	}
	for i, use := range joined.uses {
		search.consider(first+i, use, joined.states[i])
	}
	return search
}

func (s *sum) eachQuarter(l laneTimes, f frame, yield func(i int, use float64, state quarterState)) {
	sum := s.quarters[l.pricing]
	if sum == nil {
		return
	}
	for _, period := range l.times {
		first, end := f.quartersIn(period)
		for i := first; i < end; i++ {
			yield(i, sum.uses[i], sum.states[i])
		}
	}
}
