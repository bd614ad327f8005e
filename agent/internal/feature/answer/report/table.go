package report

import (
	"cmp"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/calendar"
)

// table is a sum in one layout.
type table struct {
	// lanes has a lane for each way in which the terms are priced.
	lanes []*lane
	rows  []Row
	// block is set in place of rows if those are in the spool.
	block *rowBlock
}

func (t *table) rowCount() int {
	if t.block != nil {
		return t.block.count
	}
	return len(t.rows)
}

// lane is the part of a table whose terms are priced alike, and so have the same rows.
type lane struct {
	pricing  *pricing
	grid     *grid
	tallies  []*tally // by the grid's rows; nil where no term has a share
	absences absences
}

func (l *lane) add(part *tally, maxNotes int) {
	if l.tallies == nil {
		l.tallies = make([]*tally, len(l.grid.rows))
	}
	if part.absent != "" {
		l.absences.add(part.absent, part.row)
	}
	if l.tallies[part.row] == nil {
		l.tallies[part.row] = new(*part) // A pointer would keep all of the term's tallies in memory.
		return
	}
	l.tallies[part.row].add(part, maxNotes)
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
	indexOf := map[rowKey]int{}
	for _, l := range t.lanes {
		missing := l.absences.byRow(len(l.tallies))
		for i, part := range l.tallies {
			if part == nil {
				continue
			}

			row := l.grid.rows[i]
			times := laneTimes{pricing: l.pricing, times: l.grid.times[i]}
			if index, known := indexOf[keyOfRow(row)]; known {
				joined[index].add(part, maxNotes)
				joined[index].times = append(joined[index].times, times)
				joined[index].missing = sortedUnique(slices.Concat(joined[index].missing, missing[i]))
				continue
			}
			if len(t.lanes) > 1 {
				indexOf[keyOfRow(row)] = len(joined)
			}
			joined = append(joined, joinedRow{Row: row, tally: part, times: []laneTimes{times}, missing: missing[i]})
		}
	}
	if len(t.lanes) > 1 {
		slices.SortStableFunc(joined, func(a, b joinedRow) int { return cmp.Compare(a.From, b.From) })
	}
	return joined
}

// layout is one of the ways in which a report cuts time.
type layout int

const (
	askedLayout  layout = iota // as the request says
	periodLayout               // by its period, not split by shift or tariff
	wholeLayout                // one row
	tariffLayout               // the whole period by tariff
	layoutCount
)

// layoutBy returns how a layout cuts time, and whether a sum needs it.
func (sc *scope) layoutBy(l layout, s *sum) (by calendar.By, needed bool) {
	switch l {
	case askedLayout:
		return sc.By, s.kind != totalSum && (sc.GroupBy == "" || s.kind == groupSum)
	case periodLayout:
		return calendar.By{Period: sc.By.Period, Shift: sc.By.Period == calendar.Shift}, s.kind == totalSum
	case wholeLayout:
		return calendar.By{}, sc.Full
	default:
		return calendar.By{Tariff: true}, sc.Full && sc.Windows != nil && s.isConsumption()
	}
}
