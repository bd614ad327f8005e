package flaws

import (
	"math"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

const (
	// The shortest break that is surely found.
	shortestFlawMM = 5
	// A cell is short enough for the narrowest lobe of a 5 mm break.
	faultCellMM = 0.5
	// Rope is searched a step at a time, with a margin on each side in view.
	stepMM, marginMM = 1000, 500
	// The drift is fitted across a hole up to this long. A longer one divides the rope into pieces.
	bridgeMM = 100
	// In a shorter piece a flaw cannot be told from drift or from the wave.
	shortestPieceMM = 150
	// A signal that keeps exactly one value for this long is stuck or saturated.
	flatMM = 100

	// The background is the highest of the strand wave and these.
	timesNoise   = 2.8  // 6.4 standard deviations of normal noise
	timesQuantum = 4    // of the converter's smallest step
	shareOfDrift = 0.04 // what fitting lines to a curve can leave
)

// faultFinder finds broken wires on a local-fault channel.
type faultFinder struct {
	grid
	settings *analyzer
	filter   filter
	lobes    lobes
	levels   levels
	blind    blind

	cells []cell
	start int64 // the number of cells[0]
	done  int   // how many of them are searched, and kept as a margin

	x        []float64
	flat     []bool
	searched int64 // samples
	stuck    int64 // cells
}

func newFaultFinder(a *analyzer, g grid) *faultFinder {
	f := &faultFinder{
		grid: g, settings: a, filter: filter{grid: g},
		lobes:  lobes{grid: g, report: a.report, grades: a.Grades, merge: int(a.MergeMM / g.mm)},
		levels: levels{grid: g, report: a.report, cellsAt: map[int]int64{}},
		blind:  blind{grid: g, report: a.report},
	}
	if a.StrandPeriodMM != nil {
		f.filter.periodMM = *a.StrandPeriodMM
	}
	return f
}

func (f *faultFinder) analyzed() int64 { return f.searched }

func (f *faultFinder) push(c cell) {
	f.cells = append(f.cells, c)
	if float64(len(f.cells)-f.done)*f.mm < stepMM+marginMM {
		return
	}
	margin := f.grid.cells(marginMM)
	f.search(len(f.cells) - margin)
	drop := len(f.cells) - 2*margin
	f.cells = append(f.cells[:0], f.cells[drop:]...)
	f.start, f.done = f.start+int64(drop), margin
}

func (f *faultFinder) restart(next int64) {
	f.search(len(f.cells))
	f.lobes.restart()
	f.levels.close()
	f.blind.close()
	f.cells, f.start, f.done = f.cells[:0], next, 0
}

// search looks for flaws in cells[done:end].
func (f *faultFinder) search(end int) {
	f.load()
	at := f.done
	skipTo := func(to int) {
		for ; at < to; at++ {
			f.lobes.push(f.start+int64(at), point{height: math.NaN()})
			f.blind.push(f.start+int64(at), f.whyUnsearched(at))
		}
	}
	for from, to := f.piece(0); from < end; from, to = f.piece(to) {
		if to <= at || float64(to-from)*f.mm < shortestPieceMM {
			continue
		}
		skipTo(from)
		stop := min(to, end)
		f.filter.apply(f.x[from:to])
		// Among holes, the cells that are searched can miss every crest of the wave.
		wave := max(f.filter.waveHeight(at-from, stop-from), math.Sqrt2*f.filter.usual)
		background := max(wave, timesNoise*f.filter.noise, shareOfDrift*f.filter.drift, timesQuantum*f.quantum(f.x[from:to]))
		threshold := f.threshold(background)
		// A wave that is taken out in the wrong place doubles, so a flaw must also
		// stand out with the wave left in.
		gate := (wave + f.filter.noise) * min(threshold/background, 1)
		first, live := at, int64(0)
		for ; at < stop; at++ {
			rest := f.filter.rest[at-from]
			p := point{height: math.Abs(rest), threshold: threshold, background: background, clipped: f.cells[at].clipped}
			p.over = p.height > threshold && math.Abs(rest+f.filter.wave[at-from]) > gate
			f.lobes.push(f.start+int64(at), p)
			searched := known(p.height) && !f.flat[at]
			if !searched {
				f.blind.push(f.start+int64(at), f.whyUnsearched(at))
			} else {
				f.blind.push(f.start+int64(at), "")
				f.searched += f.cells[at].samples
				live++
			}
		}
		f.levels.add(f.start+int64(first), f.start+int64(stop), live, background, threshold)
	}
	skipTo(end)
	for _, flat := range f.flat[f.done:end] {
		if flat {
			f.stuck++
		}
	}
}

func (f *faultFinder) whyUnsearched(i int) findings.Reason {
	switch c := f.cells[i]; {
	case !known(c.value):
		return c.reason
	case f.flat[i] && c.clipped:
		return findings.Saturated
	case f.flat[i]:
		return findings.Stuck
	}
	return findings.TooShort
}

// load fills x and flat from the cells. Beside a lively signal, a flat stretch
// is taken for a hole, or else it would pull the threshold down to nothing.
// Where there are only pulses on a flat line, the line is their baseline.
func (f *faultFinder) load() {
	f.x, f.flat = f.x[:0], f.flat[:0]
	lively, since := false, 0
	for from, to := 0, 0; from < len(f.cells); from = to {
		v := f.cells[from].value
		for to = from + 1; to < len(f.cells) && f.cells[to].value == v; {
			to++
		}
		flat := float64(to-from)*f.mm >= flatMM
		for range to - from {
			f.x, f.flat = append(f.x, v), append(f.flat, flat)
		}
		if flat {
			since = 0
		} else if known(v) {
			since += to - from
		}
		lively = lively || float64(since)*f.mm >= driftMM
	}
	for i, flat := range f.flat {
		if flat && lively {
			f.x[i] = math.NaN()
		}
	}
}

// piece returns the next stretch of x that begins and ends with a seen cell
// and has no long hole. At the end, from is len(x).
func (f *faultFinder) piece(after int) (from, to int) {
	for from = after; from < len(f.x) && !known(f.x[from]); {
		from++
	}
	to = from
	for i, bridge := from, f.grid.cells(bridgeMM); i < len(f.x) && i-to <= bridge; i++ {
		if known(f.x[i]) {
			to = i + 1
		}
	}
	return from, to
}

// quantum returns the converter's smallest step, which for float16 grows with the value.
func (f *faultFinder) quantum(x []float64) float64 {
	if f.run.Encoding == sdk.Float16 {
		return max(highest(x)/1024, 0x1p-24)
	}
	return 1
}

func (f *faultFinder) threshold(background float64) float64 {
	switch s := f.settings; {
	case s.Threshold != nil:
		return *s.Threshold / math.Abs(f.Scale)
	case s.Sensitivity != nil:
		return background / *s.Sensitivity
	}
	return background
}

func (f *faultFinder) summarize(s *findings.Summary) {
	s.FlatLength = max(s.FlatLength, float64(f.stuck)*f.mm)
	f.levels.summarize(s)
}
