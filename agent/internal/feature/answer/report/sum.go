package report

import (
	"math/big"
	"slices"
	"sync"

	"github.com/shopspring/decimal"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/calendar"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/ratio"
)

type sumKind int

const (
	meterSum   sumKind = iota // one real or virtual meter
	divisorSum                // what a virtual meter is divided by
	groupSum
	totalSum
)

// sumKey names a sum. Only the fields that its kind needs are set.
type sumKey struct {
	kind    sumKind
	meter   *realMeter
	virtual *virtual
	family  family
	group   string
}

// sum gathers the rows of a meter, a group or a total from its terms. Once it
// has the last of them, it keeps only its rows.
type sum struct {
	sumKey
	series     Series
	isUntagged bool
	terms      []*term
	termsOf    map[termKey][]*term
	maxNotes   int // in a row
	// active is the time in which it has rows.
	active span

	// mu guards the rest while the workers add the terms. Only the list of lanes is read without it.
	mu         sync.Mutex
	termsAdded int
	tables     [layoutCount]table
	quarters   map[*pricing]*sumQuarters
	// hidesPeak says that a row's peak demand leaves out quarter hours which the values do not show.
	hidesPeak bool
	// lostPeak says that a row has no peak demand because its summaries are too coarse.
	lostPeak bool
	// hasUnpriced says that its cost leaves out consumption which has no price.
	hasUnpriced bool
}

// term is what a sum takes of one meter.
type term struct {
	termKey
	sum     *sum
	factor  *big.Rat
	pricing *pricing
	times   spans
	// isPartial is set, as the term is added, if the meter has values for only a part of some row.
	isPartial bool
}

type termKey struct {
	meter *realMeter
	// pricedAs is the meter's own series, or that of the virtual meter through which it is in the sum.
	pricedAs Series
	// isRepeat says that another term of the sum has the same meter. Only that term adds the meter's slots and notes.
	isRepeat bool
}

func (t *term) equal(other *term) bool {
	return t.termKey == other.termKey && t.factor.Cmp(other.factor) == 0 && slices.Equal(t.times, other.times)
}

// hasWrongUnit reports whether the meter counts in another unit than the sum, and so can give it no figure.
func (t *term) hasWrongUnit() bool { return t.meter.Unit != t.sum.series.Unit && !t.meter.isUnmatched }

// prepareTables gives the sum's tables their grids. It runs before the workers start, since the grid cache is not safe
// for concurrent use.
func (s *sum) prepareTables(sc *scope, grids *gridCache) {
	s.termsOf = nil
	var pricings []*pricing
	for _, t := range s.terms {
		if !slices.Contains(pricings, t.pricing) {
			pricings = append(pricings, t.pricing)
		}
	}

	for layoutIndex := range layoutCount {
		by, needed := sc.layoutBy(layoutIndex, s)
		if !needed {
			continue
		}
		t := &s.tables[layoutIndex]
		for _, p := range pricings {
			t.lanes = append(t.lanes, &lane{pricing: p, grid: grids.gridOf(by, p)})
		}
	}

	s.active = sc.frame.active
	if s.meter != nil {
		// A meter has a row for each period from its first reading to its last, and that includes lost ones.
		s.active = hull(span{From: s.meter.first, To: s.meter.last + 1}, s.meter.lost)
	}
}

func (s *sum) hasRow(row calendar.Row) bool {
	return overlaps(span{From: row.From, To: row.To}, s.active)
}

// countRows returns how many rows the sum can have in the requested layout.
func (s *sum) countRows() int {
	var times span
	for _, t := range s.terms {
		times = hull(times, t.times.hull())
	}
	longest := 0
	for _, l := range s.tables[askedLayout].lanes {
		count := 0
		for i, row := range l.grid.rows {
			if s.hasRow(row) && l.grid.times[i].overlaps(times) {
				count++
			}
		}
		longest = max(longest, count)
	}
	return longest
}

func (s *sum) longestGrid() (rows int) {
	for _, l := range s.tables[askedLayout].lanes {
		rows = max(rows, len(l.grid.rows))
	}
	return rows
}

// add takes in a term, whose meter the worker has loaded.
func (s *sum) add(t *term, w *worker) {
	// The slow work is done before the lock is taken.
	var lanes [layoutCount]*lane
	var tallies [layoutCount][]tally
	for layoutIndex := range layoutCount {
		for _, l := range s.tables[layoutIndex].lanes {
			if l.pricing == t.pricing {
				lanes[layoutIndex] = l
				tallies[layoutIndex] = w.talliesOf(t, l.grid)
			}
		}
	}
	if s.isConsumption() {
		w.fillQuarters()
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	for layoutIndex, l := range lanes {
		for i := range tallies[layoutIndex] {
			l.add(&tallies[layoutIndex][i], s.maxNotes)
		}
	}
	if s.isConsumption() {
		s.addQuarters(t, w)
	}
	s.termsAdded++
	if s.termsAdded == len(s.terms) {
		s.finish(w.scope)
	}
}

// isConsumption reports whether the sum can have a cost and a peak.
func (s *sum) isConsumption() bool {
	return s.series.Counter && (s.virtual == nil || !s.virtual.isRatio)
}

// finish turns the tallies into rows, once all terms are added.
func (s *sum) finish(sc *scope) {
	var cost *decimal.Decimal
	for layoutIndex := range layoutCount {
		t := &s.tables[layoutIndex]
		joined := t.join(s.maxNotes)
		t.lanes = nil
		t.rows = make([]Row, 0, len(joined))
		for _, j := range joined {
			t.rows = append(t.rows, s.row(sc, j))
		}
		if layoutIndex == tariffLayout {
			cost = s.costOf(joined)
		}
		if layoutIndex == askedLayout && sc.rowSpool != nil && len(t.rows) > 0 {
			t.block = sc.rowSpool.write(t.rows)
			t.rows = nil
		}
	}

	whole := s.tables[wholeLayout].rows
	hasFigure := len(whole) > 0 && whole[0].Consumption != nil
	if hasFigure {
		whole[0].Cost = cost
	}
	// Consumption without a price needs a notice only beside a cost that leaves it out.
	s.hasUnpriced = s.hasUnpriced && hasFigure && cost != nil
	s.quarters = nil
}

// costOf returns the cost of what was consumed at a price, or nil if nothing was or the summaries cannot tell.
func (s *sum) costOf(byTariff []joinedRow) *decimal.Decimal {
	var cost decimal.Decimal
	isPriced := false
	for _, j := range byTariff {
		if j.tooCoarse {
			return nil
		}
		if !j.known {
			continue
		}
		if j.Price == nil {
			s.hasUnpriced = s.hasUnpriced || !j.consumption.IsZero()
			continue
		}
		cost = cost.Add(j.consumption.Mul(ratio.ToDecimal(*j.Price)))
		isPriced = true
	}
	if !isPriced {
		return nil
	}
	return &cost
}

func (s *sum) row(sc *scope, j joinedRow) Row {
	row := Row{
		Series:  s.series,
		Group:   s.group,
		From:    sc.timeOf(j.From),
		To:      sc.timeOf(j.To),
		Shift:   j.Shift,
		Tariff:  j.Tariff,
		Missing: j.missing,
	}
	if s.series.Counter {
		row.Price = j.Price
	}

	j.fill(&row, s.maxNotes)
	if row.Consumption != nil && s.isConsumption() {
		s.fillPeak(&row, j.times, sc)
	}
	switch {
	case s.meter != nil:
		s.describeMeter(&row, j, sc)
	case s.virtual != nil:
		row.Virtual = true
		row.Tags = s.virtual.tags
	}
	return row
}

// describeMeter adds what only the row of a real meter has.
func (s *sum) describeMeter(row *Row, j joinedRow, sc *scope) {
	row.Members = 0
	// A meter that had the selected tags for only a part of the period gets a row for that part.
	selected := s.terms[0].times.within(span{From: j.From, To: j.To})
	period := selected.hull()
	row.From = sc.timeOf(period.From)
	row.To = sc.timeOf(period.To)

	atEnd := factsIn(s.meter.epochs, period.To-1)
	row.Tags = sc.tagsAt(s.meter, period.To-1)
	row.Ratio = atEnd.Ratio
	row.OpeningRatio = factsIn(s.meter.epochs, period.From).Ratio
	if parent, ok := sc.wiring.parent(s.meter.Key(), atEnd, period.To-1); ok {
		row.Parent = parent.Device
		if parent.Input != s.meter.Input {
			row.Parent = parent.Input + "/" + parent.Device
		}
	}

	// The readings at the ends of a period say nothing of one shift or tariff within it.
	times := j.times[0].times.intersect(selected)
	if len(times) == 1 && (times[0] == period || j.Shift == "" && j.Tariff == "") {
		row.Opening = j.opening
		row.Closing = j.closing
	}
}
