package report

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// WholeFrom returns the time from which a report has every value that the store once had. If readings were removed
// before they were summarized, that is the end of the last such slot in the period. Otherwise it is the zero time.
func WholeFrom(ctx context.Context, reader *store.Reader, q Request) (wholeFrom time.Time, err error) {
	q = q.withIngredients()
	q.Select = q.selectStored()
	runs, err := runsAtRisk(reader, q)
	if err != nil || len(runs) == 0 {
		return time.Time{}, err
	}
	roll, err := reader.Readings.LastRoll()
	if err != nil {
		return time.Time{}, err
	}

	err = withBook(ctx, reader, q, func(b *summary.Book) error {
		search := lossSearch{book: b, request: q, numeric: numericPoints(b, roll)}
		for key, folded := range runs {
			if err := cmp.Or(ctx.Err(), search.searchFolded(key, folded)); err != nil {
				return err
			}
		}
		wholeFrom = search.end
		return nil
	})
	return wholeFrom, err
}

// runsAtRisk returns each device's folded runs, in order, for the times of [periodsAtRisk].
func runsAtRisk(reader *store.Reader, q Request) (runs map[ledger.Key][]ledger.Run, err error) {
	periods := periodsAtRisk(reader, q)
	if len(periods) == 0 {
		return nil, nil
	}
	err = reader.Readings.Ledger(func(l *ledger.Ledger) error {
		runs = map[ledger.Key][]ledger.Run{}
		for _, key := range l.Keys() {
			for _, p := range periods {
				err := l.History(key).WalkFolded(p.From, p.To, func(run ledger.Run) bool {
					runs[key] = append(runs[key], run)
					return true
				})
				if err != nil {
					return err
				}
			}
		}
		return nil
	})
	return runs, err
}

// periodsAtRisk returns the parts of the period in which the summaries may lack readings.
func periodsAtRisk(reader *store.Reader, q Request) []ledger.Period {
	asked := q.period()
	var periods []ledger.Period
	for _, p := range reader.Readings.Unsummarized() {
		from := max(p.From.UnixNano(), asked.From)
		to := min(p.To.UnixNano(), asked.To)
		if from < to {
			periods = append(periods, ledger.Period{From: time.Unix(0, from), To: time.Unix(0, to)})
		}
	}
	return periods
}

// runsPerSearch is how many runs are compared with the summaries at a time.
const runsPerSearch = 1024

// lossSearch finds the last slot that the ledger has and the summaries lack.
type lossSearch struct {
	book    *summary.Book
	request Request
	numeric map[ledger.Key]map[string][]*summary.Entry
	// end is the end of the last such slot so far, or the zero time.
	end time.Time
}

// searchFolded unfolds a device's runs a few at a time.
func (s *lossSearch) searchFolded(key ledger.Key, folded []ledger.Run) error {
	var runs []ledger.Run
	for _, run := range folded {
		for plain := range run.Unfold() {
			runs = append(runs, plain)
			if len(runs) < runsPerSearch {
				continue
			}
			if err := s.search(key, runs); err != nil {
				return err
			}
			runs = runs[:0]
		}
	}
	return s.search(key, runs)
}

func (s *lossSearch) search(key ledger.Key, runs []ledger.Run) error {
	points, isKnown := s.numeric[key]
	names := slices.Collect(maps.Keys(points))
	for point, runsOfPoint := range runsByPoint(key, runs, names, s.request) {
		entries, isNumeric := points[point]
		if isKnown && !isNumeric {
			continue
		}
		end, err := endOfUncovered(s.book, entries, runsOfPoint)
		if err != nil {
			return err
		}
		if end.After(s.end) {
			s.end = end
		}
	}
	return nil
}

// runsByPoint returns, for each selected point of a device, the runs in which it had a Good value or may have had one.
func runsByPoint(key ledger.Key, runs []ledger.Run, knownPoints []string, q Request) map[string][]ledger.Run {
	byPoint := map[string][]ledger.Run{}
	for _, run := range runs {
		qualities := run.Qualities()
		points := run.Layout.Names
		// Damage can take the points' names too. The run is then about all of them.
		if strings.Join(points, "") == "" {
			points = append(slices.Clone(knownPoints), "")
		}
		for _, point := range points {
			quality := qualities.Point(point)
			selected := q.Select(Series{Site: key.Site, Input: key.Input, Device: key.Device, Point: point})
			if selected && (quality == sdk.Good || quality == sdk.BadDataLost || run.IsCounted()) {
				byPoint[point] = append(byPoint[point], run)
			}
		}
	}
	return byPoint
}

// numericPoints returns each device's numeric points with their entries. The ledger does not record types, so a device
// that is in neither the book nor the roll is left out.
func numericPoints(b *summary.Book, roll []*sdk.Source) map[ledger.Key]map[string][]*summary.Entry {
	devices := map[ledger.Key]map[string][]*summary.Entry{}
	for _, source := range roll {
		points := map[string][]*summary.Entry{}
		for _, p := range source.Points {
			if p.Type.Numeric() {
				points[p.Name] = nil
			}
		}
		devices[ledger.KeyOf(source)] = points
	}

	for _, e := range b.Entries(func(*summary.Entry) bool { return true }) {
		key := ledger.Key{Site: e.Site, Input: e.Input, Device: e.Device}
		if devices[key] == nil {
			devices[key] = map[string][]*summary.Entry{}
		}
		devices[key][e.Point] = append(devices[key][e.Point], e)
	}
	return devices
}

// endOfUncovered returns the end of the last slot of some runs that no cell of the entries stands for, or the zero time.
func endOfUncovered(b *summary.Book, entries []*summary.Entry, runs []ledger.Run) (end time.Time, err error) {
	var cells []summary.Cell
	for _, e := range entries {
		cells, err = b.Cells(cells, e, runs[0].From.UnixNano(), runs[len(runs)-1].To.UnixNano())
		if err != nil {
			return time.Time{}, err
		}
	}
	slices.SortFunc(cells, func(a, b summary.Cell) int { return cmp.Compare(a.First, b.First) })

	for _, run := range slices.Backward(runs) {
		slot := run.Last()
		for !slot.Before(run.From) {
			for len(cells) > 0 && cells[len(cells)-1].First > slot.UnixNano() {
				cells = cells[:len(cells)-1]
			}
			if len(cells) == 0 || cells[len(cells)-1].Last() < slot.UnixNano() {
				return slot.Add(run.Interval), nil
			}
			slot = run.Schedule().Slot(time.Unix(0, cells[len(cells)-1].First-1))
		}
	}
	return time.Time{}, nil
}
