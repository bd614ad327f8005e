package report

import (
	"cmp"
	"math/big"
	"slices"
	"sync"

	"github.com/shopspring/decimal"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/calendar"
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

	mu       sync.Mutex
	added    int // terms
	tables   [layoutCount]table
	quarters map[*pricing]*sumQuarters
	// hidesPeak says that a row's peak demand leaves out quarter hours which the values do not show.
	hidesPeak bool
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
	// isRepeat says that another term of the sum has the same meter, and brings its slots and notes.
	isRepeat bool
}

func (t *term) equal(other *term) bool {
	return t.termKey == other.termKey && t.factor.Cmp(other.factor) == 0 && slices.Equal(t.times, other.times)
}

// isForeign reports whether the meter counts in another unit than the sum, and so can give it no figure.
func (t *term) isForeign() bool { return t.meter.Unit != t.sum.series.Unit && !t.meter.isPattern }

// table is a sum in one layout.
type table struct {
	// lanes has one for each way in which the terms are priced.
	lanes []*lane
	rows  []Row
}

type lane struct {
	pricing  *pricing
	grid     *grid
	tallies  []*tally // by the grid's rows; nil where no term has a share
	absences absences
}

// prepare cuts time for the sum, since the grids are not safe to make from several goroutines.
func (s *sum) prepare(r *reporter) {
	s.termsOf = nil
	var pricings []*pricing
	for _, t := range s.terms {
		if !slices.Contains(pricings, t.pricing) {
			pricings = append(pricings, t.pricing)
		}
	}
	for of := range layoutCount {
		by, needed := r.byOf(of, s)
		if !needed {
			continue
		}
		for _, p := range pricings {
			s.tables[of].lanes = append(s.tables[of].lanes, &lane{pricing: p, grid: r.gridOf(by, p)})
		}
	}
	s.active = r.frame.active
	if s.meter != nil {
		// A meter has a row for each period from its first reading to its last.
		s.active = span{From: s.meter.first, To: s.meter.last + 1}
	}
}

func (s *sum) hasRow(row calendar.Row) bool {
	return overlaps(span{From: row.From, To: row.To}, s.active)
}

// countRows returns how many rows of the layout that was asked for the sum can have.
func (s *sum) countRows() int {
	var times span
	for _, t := range s.terms {
		times = hull(times, t.times.hull())
	}
	most := 0
	for _, l := range s.tables[askedLayout].lanes {
		count := 0
		for i, row := range l.grid.rows {
			if s.hasRow(row) && l.grid.times[i].reach(times) {
				count++
			}
		}
		most = max(most, count)
	}
	return most
}

func (s *sum) longestGrid() (rows int) {
	for _, l := range s.tables[askedLayout].lanes {
		rows = max(rows, len(l.grid.rows))
	}
	return rows
}

// add takes in a term, whose meter the gauge has loaded.
func (s *sum) add(t *term, g *gauge) {
	// The slow work is done before the lock is taken.
	var lanes [layoutCount]*lane
	var shares [layoutCount][]tally
	for of := range layoutCount {
		for _, l := range s.tables[of].lanes {
			if l.pricing == t.pricing {
				lanes[of] = l
				shares[of] = g.talliesOf(t, l.grid)
			}
		}
	}
	if s.isConsumption() {
		g.fillQuarters()
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	for of, l := range lanes {
		for i := range shares[of] {
			l.add(&shares[of][i], s.maxNotes)
		}
	}
	if s.isConsumption() {
		s.addQuarters(t, g)
	}
	s.added++
	if s.added == len(s.terms) {
		s.finish(g.reporter)
	}
}

// isConsumption reports whether the sum can have a cost and a peak.
func (s *sum) isConsumption() bool {
	return s.series.Counter && (s.virtual == nil || !s.virtual.isRatio)
}

func (l *lane) add(share *tally, maxNotes int) {
	if l.tallies == nil {
		l.tallies = make([]*tally, len(l.grid.rows))
	}
	if share.absent != "" {
		l.absences.add(share.absent, share.row)
	}
	if l.tallies[share.row] == nil {
		l.tallies[share.row] = new(*share) // a pointer would keep all of the term's tallies in memory
		return
	}
	l.tallies[share.row].add(share, maxNotes)
}

// joinedRow is the tallies of all lanes for one row.
type joinedRow struct {
	calendar.Row
	*tally
	times   []laneTimes
	missing []string
}

type laneTimes struct {
	pricing *pricing
	times   spans
}

// join puts the lanes together, since meters with different tariffs can still share a row.
func (t *table) join(maxNotes int) (joined []joinedRow) {
	places := map[rowKey]int{}
	for _, l := range t.lanes {
		missing := l.absences.byRow(len(l.tallies))
		for i, share := range l.tallies {
			if share == nil {
				continue
			}
			row := l.grid.rows[i]
			times := laneTimes{l.pricing, l.grid.times[i]}
			if place, known := places[keyOfRow(row)]; known {
				joined[place].add(share, maxNotes)
				joined[place].times = append(joined[place].times, times)
				joined[place].missing = inOrderOnce(slices.Concat(joined[place].missing, missing[i]))
				continue
			}
			if len(t.lanes) > 1 {
				places[keyOfRow(row)] = len(joined)
			}
			joined = append(joined, joinedRow{row, share, []laneTimes{times}, missing[i]})
		}
	}
	if len(t.lanes) > 1 {
		slices.SortStableFunc(joined, func(a, b joinedRow) int { return cmp.Compare(a.From, b.From) })
	}
	return joined
}

func (s *sum) finish(r *reporter) {
	var cost *decimal.Decimal
	for of := range layoutCount {
		t := &s.tables[of]
		joined := t.join(s.maxNotes)
		t.lanes = nil
		t.rows = make([]Row, 0, len(joined))
		for _, j := range joined {
			t.rows = append(t.rows, s.row(r, j))
		}
		if of == tariffLayout {
			cost = s.costOf(joined)
		}
	}
	if whole := s.tables[wholeLayout].rows; len(whole) > 0 && whole[0].Consumption != nil {
		whole[0].Cost = cost
		s.hasUnpriced = s.hasUnpriced && cost != nil
	} else {
		s.hasUnpriced = false
	}
	s.quarters = nil
}

// costOf returns the cost of what was consumed at a price, or nil if nothing was.
func (s *sum) costOf(byTariff []joinedRow) (cost *decimal.Decimal) {
	for _, j := range byTariff {
		switch {
		case !j.known:
		case j.Price == nil:
			s.hasUnpriced = s.hasUnpriced || !j.consumption.IsZero()
		default:
			cost = new(j.consumption.Mul(exact(*j.Price)).Add(*cmp.Or(cost, &decimal.Zero)))
		}
	}
	return cost
}

func (s *sum) row(r *reporter, j joinedRow) Row {
	row := Row{
		Series:  s.series,
		Group:   s.group,
		From:    r.timeOf(j.From),
		To:      r.timeOf(j.To),
		Shift:   j.Shift,
		Tariff:  j.Tariff,
		Missing: j.missing,
	}
	if s.series.Counter {
		row.Price = j.Price
	}
	j.fill(&row, s.maxNotes)
	if row.Consumption != nil && s.isConsumption() {
		s.fillPeak(&row, j.times, r)
	}
	switch {
	case s.meter != nil:
		s.describeMeter(&row, j, r)
	case s.virtual != nil:
		row.Virtual = true
		row.Tags = s.virtual.tags
	}
	return row
}

// describeMeter adds what only the row of a real meter has.
func (s *sum) describeMeter(row *Row, j joinedRow, r *reporter) {
	row.Members = 0
	// A meter that had the selected tags for only a part of the period gets a row for that part.
	selected := s.terms[0].times.within(span{From: j.From, To: j.To})
	period := selected.hull()
	row.From = r.timeOf(period.From)
	row.To = r.timeOf(period.To)

	atEnd := factsIn(s.meter.epochs, period.To-1)
	row.Tags = r.tagsAt(s.meter, period.To-1)
	row.Ratio = atEnd.Ratio
	row.OpeningRatio = factsIn(s.meter.epochs, period.From).Ratio
	if parent, ok := r.wiring.parent(s.meter.Key(), atEnd, period.To-1); ok {
		row.Parent = parent.Device
		if parent.Input != s.meter.Input {
			row.Parent = parent.Input + "/" + parent.Device
		}
	}
	// The readings at the ends of a period say nothing of one shift or tariff within it.
	own := j.times[0].times.intersect(selected)
	if len(own) == 1 && (own[0] == period || j.Shift == "" && j.Tariff == "") {
		row.Opening = j.opening
		row.Closing = j.closing
	}
}
