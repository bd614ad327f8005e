package report

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/report/tariff"
	"github.com/rollcall-agent/rollcall/agent/internal/store"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// NoTariff names the time that no window covers.
const NoTariff = "(no tariff)"

// Request says what to report.
type Request struct {
	// From and To are widened to quarter hours. A zero time leaves that end open.
	From, To time.Time
	By       Grouping
	Zone     *time.Location
	Now      time.Time
	Select   func(Series) bool
	// Windows returns those that price a series, to several goroutines at once. Only ByTariff needs it.
	Windows func(Series) ([]tariff.Window, error)
	// MostRows, unless it is 0, ends a longer report with ErrTooLong.
	MostRows int
	// Corrections are those of every member, the undone ones too.
	Corrections []correction.Correction
	// Cuts are those of corrections that only another member has.
	Cuts []Cut
	// Present is the devices of the pipeline as it is now.
	Present []*sdk.Source
	// Others is what the other members of a fleet have.
	Others []Excerpt
}

// ErrTooLong reports more rows than a request allows.
var ErrTooLong = errors.New("the report is too long")

// Make returns a report's rows, by series and then by time or tariff. It writes
// nothing, and includes the readings that are not summarized yet.
func Make(ctx context.Context, reader *store.Reader, q Request) (rows []Row, err error) {
	err = withBook(ctx, reader, q, func(b *book) (err error) {
		rows, err = makeFrom(ctx, b, q)
		return err
	})
	if err != nil {
		return nil, err
	}
	return rows, nil
}

func makeFrom(ctx context.Context, b *book, q Request) ([]Row, error) {
	for _, x := range q.Others {
		e := b.entry(x.Series)
		e.first, e.last, e.others = min(e.first, x.First), max(e.last, x.Last), append(e.others, x.Cells)
	}
	r := newReporter(q)
	entries := slices.DeleteFunc(subjects(b, q), func(s *subject) bool { return s.first >= r.to || s.last < r.from })
	r.frame(entries)
	// Unpacking is most of the work. Each worker takes the next series, until one of them fails.
	lists, failures := make([][]Row, len(entries)), make([]error, len(entries))
	var next, total atomic.Int64
	var workers sync.WaitGroup
	for range 4 {
		workers.Go(func() {
			var h measured
			for i := next.Add(1) - 1; i < int64(len(entries)); i = next.Add(1) - 1 {
				lists[i], failures[i] = r.rows(b, entries[i], &h)
				if n := total.Add(int64(len(lists[i]))); q.MostRows > 0 && n > int64(q.MostRows) {
					failures[i] = ErrTooLong
				}
				if failures[i] = cmp.Or(failures[i], ctx.Err()); failures[i] != nil {
					next.Store(int64(len(entries)))
				}
			}
		})
	}
	workers.Wait()
	if err := cmp.Or(failures...); err != nil {
		return nil, err
	}
	return slices.Concat(lists...), nil
}

// reporter cuts time once for all series.
type reporter struct {
	Request
	from, to int64

	mu    sync.Mutex
	parts map[string][]part // by the windows that cut them
}

func newReporter(q Request) *reporter {
	// Beyond these, nanoseconds overflow when they are widened.
	first, last := time.Date(1900, 1, 1, 0, 0, 0, 0, time.UTC), time.Date(2190, 1, 1, 0, 0, 0, 0, time.UTC)
	r := &reporter{Request: q, from: first.UnixNano(), to: last.UnixNano(), parts: map[string][]part{}}
	if q.From.After(first) {
		r.from = floor(min(q.From.UnixNano(), r.to), quarter)
	} else {
		r.From = time.Time{}
	}
	if !q.To.IsZero() && q.To.Before(last) {
		r.to = ceil(q.To.UnixNano(), quarter)
	} else {
		r.To = time.Time{}
	}
	return r
}

// frame narrows the period to what the rows of these series can cover.
func (r *reporter) frame(entries []*subject) {
	first, end := r.to, r.from
	for _, e := range entries {
		first, end = min(first, floor(e.first, quarter)), max(end, ceil(e.last+1, quarter))
	}
	if r.By != ByTariff {
		r.from, r.to = max(r.from, first-32*day), min(r.to, end+32*day)
		return
	}
	// A tariff's row stands for all of a period that was asked for.
	if r.From.IsZero() {
		r.from = max(r.from, first)
	}
	if r.To.IsZero() {
		r.to = min(r.to, end)
	}
}

func (r *reporter) cut(key string, label func(time.Time) int64) []part {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.parts[key] == nil {
		r.parts[key] = cut(r.from, r.to, r.Zone, label)
	}
	return r.parts[key]
}

func (r *reporter) row(e *subject, from, to int64) Row {
	return Row{Series: e.Series, From: time.Unix(0, from).In(r.Zone), To: time.Unix(0, to).In(r.Zone)}
}

// rows returns those of one series. It reuses the memory of h.
func (r *reporter) rows(b *book, e *subject, h *measured) (rows []Row, err error) {
	if err = h.load(b, e, r.from, r.to); err != nil {
		return nil, err
	}
	if h.prepare(e.last, r.Now.UnixNano()); r.By == ByTariff {
		return r.tariffRows(e, h)
	}
	for _, p := range r.cut("", r.By.label) {
		if p.to <= e.first || p.from > e.last {
			continue
		}
		var t tally
		h.add(&t, p)
		row := r.row(e, p.from, p.to)
		t.fill(&row)
		rows = append(rows, row)
	}
	return rows, nil
}

func (r *reporter) tariffRows(e *subject, h *measured) (rows []Row, err error) {
	windows, err := r.Windows(e.Series)
	if err != nil {
		return nil, err
	}
	// A label is the index of the first window with the name, or the one after the last.
	parts := r.cut(fmt.Sprint(windows), func(t time.Time) int64 {
		found := tariff.Find(windows, t)
		if found < 0 {
			return int64(len(windows))
		}
		return int64(slices.IndexFunc(windows, func(w tariff.Window) bool { return w.Name == windows[found].Name }))
	})
	// An open end is the values' own, widened to a quarter hour, and so lacks nothing.
	if r.From.IsZero() {
		h.from = r.from + quarter
	}
	if r.To.IsZero() {
		h.to = r.to - quarter
	}
	tallies := make([]*tally, len(windows)+1)
	for _, p := range parts {
		if tallies[p.label] == nil {
			tallies[p.label] = &tally{}
		}
		h.add(tallies[p.label], p)
	}
	for i, w := range slices.Concat(windows, []tariff.Window{{Name: NoTariff}}) {
		if tallies[i] == nil {
			continue
		}
		row := r.row(e, r.from, r.to)
		if row.Tariff = w.Name; e.Counter {
			row.Price = w.Price
		}
		tallies[i].fill(&row)
		rows = append(rows, row)
	}
	return rows, nil
}
