package report

import (
	"cmp"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
)

// plan is the sums of a report, and what each takes of which meter at which time.
type plan struct {
	sums  []*sum // in the order of their rows, once the plan is made
	byKey map[sumKey]*sum
	// selected is when each meter has the tags that were asked for. used also has the time in which a virtual meter
	// needs it.
	selected, used map[*realMeter]spans
	// leftOut has the virtual meters that a group or total cannot take without counting something twice.
	leftOut map[leftOut]bool
	// overlaps has, by device, the groups that together count its consumption more than once.
	overlaps map[string][]string
	// spool is nil if the rows are in memory.
	spool *rowSpool
}

type leftOut struct {
	virtual string
	kind    sumKind
}

// newPlan lists the sums of a report, by the tags and parents that are known so far.
func newPlan(sc *scope, grids *gridCache) (*plan, error) {
	p := &plan{
		byKey:    map[sumKey]*sum{},
		selected: map[*realMeter]spans{},
		used:     map[*realMeter]spans{},
		leftOut:  map[leftOut]bool{},
		overlaps: map[string][]string{},
	}
	for _, period := range sc.segments() {
		if err := newPlanner(sc, grids, p, period).planSegment(); err != nil {
			return nil, err
		}
	}
	slices.SortStableFunc(p.sums, compareSums)

	rows := 0
	for _, s := range p.sums {
		s.prepareTables(sc, grids)
		if (sc.MaxRows > 0 || sc.Spool != nil && rows <= maxHeldRows) && s.kind != divisorSum {
			rows += s.countRows()
		}
		if sc.MaxRows > 0 && rows > sc.MaxRows {
			return nil, ErrTooLong
		}
		s.maxNotes = limitForEach(maxNotesInReport, len(p.sums)*s.longestGrid(), minNotesInRow, maxNotesInRow)
	}
	if sc.Spool != nil && sc.rowSpool == nil && rows > maxHeldRows {
		sc.rowSpool = newRowSpool(sc.Spool, sc.Calendar.Zone)
	}
	p.spool = sc.rowSpool
	return p, nil
}

func compareSums(a, b *sum) int {
	if a.kind == meterSum && b.kind == meterSum {
		return summary.CompareNames(a.series, b.series)
	}
	isLast := func(s *sum) int {
		if s.isUntagged {
			return 1
		}
		return 0
	}
	return cmp.Or(
		cmp.Compare(a.kind, b.kind),
		cmp.Compare(isLast(a), isLast(b)),
		cmp.Compare(a.group, b.group),
		cmp.Compare(a.series.Point, b.series.Point),
		cmp.Compare(a.series.Unit, b.series.Unit),
	)
}

// reuseSums takes the finished sums of an earlier plan where their terms are the same. It returns the other sums.
func (p *plan) reuseSums(earlier *plan) (unfinished []*sum) {
	for i, s := range p.sums {
		finished := earlier.byKey[s.sumKey]
		if finished != nil && slices.EqualFunc(s.terms, finished.terms, (*term).equal) {
			p.sums[i] = finished
			p.byKey[s.sumKey] = finished
		} else {
			unfinished = append(unfinished, s)
		}
	}
	return unfinished
}

// rows returns the rows of all the sums of one kind.
func (p *plan) rows(kind sumKind, l layout) []Row {
	var lists [][]Row
	for _, s := range p.sums {
		if s.kind == kind {
			lists = append(lists, p.rowsOf(s, l))
		}
	}
	return slices.Concat(lists...)
}

func (p *plan) rowsOf(s *sum, l layout) []Row {
	rows := p.rowsIn(&s.tables[l])
	if s.virtual == nil || !s.virtual.isRatio {
		return rows
	}
	var produced []Row
	if divisor := p.byKey[sumKey{kind: divisorSum, virtual: s.virtual}]; divisor != nil {
		produced = p.rowsIn(&divisor.tables[l])
	}
	return divide(rows, produced, s.virtual.rowSeries())
}

func (p *plan) rowsIn(t *table) []Row {
	if t.block != nil {
		return p.spool.read(t.block)
	}
	return t.rows
}
