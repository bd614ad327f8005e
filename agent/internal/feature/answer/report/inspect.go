package report

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report/counter"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
)

// Inspect returns what a correction is checked against: the points of each selected device, by its present name.
func Inspect(
	ctx context.Context, reader *store.Reader, q Request, c correction.Correction,
) (map[ledger.Key][]correction.Point, error) {
	// An open end is the limit of int64, and would overflow when it is widened to whole days.
	from := max(q.From.UnixNano(), math.MinInt64+2*day)
	to := min(q.To.UnixNano(), math.MaxInt64-2*day)

	q, err := q.withAdoptions(reader)
	if err != nil {
		return nil, err
	}
	var devices map[ledger.Key][]correction.Point
	err = withBook(ctx, reader, q, func(b *summary.Book) error {
		attachExcerpts(b, q.Others)
		devices = map[ledger.Key][]correction.Point{}
		for _, s := range subjects(b, q.withPresentNames()) {
			var h history
			if s.Counter || !c.From.IsZero() {
				if _, err := h.read(b, s, from, to, wideMargin); err != nil {
					return err
				}
			}
			point := h.inspect(s, from, to)
			point.Undivided = h.undividedAt(c.From, c.To)
			devices[s.Key()] = addPoint(devices[s.Key()], point, s.first < to)
		}
		return ctx.Err()
	})
	return devices, err
}

// addPoint appends p. A point whose unit has changed has several series, which come in order and are merged into one
// entry. That entry has the values of the last series that had begun by the end of the period.
func addPoint(points []correction.Point, p correction.Point, hadBegun bool) []correction.Point {
	last := len(points) - 1
	if last < 0 || points[last].Name != p.Name {
		return append(points, p)
	}
	open := slices.Concat(points[last].Open, p.Open)
	inPeriod := points[last].InPeriod || p.InPeriod
	if hadBegun {
		points[last] = p
	}
	points[last].Open = open
	points[last].InPeriod = inPeriod
	return points
}

func (h *history) inspect(s *subject, from, to int64) correction.Point {
	p := correction.Point{Name: s.Point, Numeric: true, Counter: s.Counter}
	hasCell := slices.ContainsFunc(h.cells, func(c summary.Cell) bool { return c.Overlaps(from, to-1) })
	p.InPeriod = hasCell || h.isInexact(span{From: from, To: to})

	for _, sample := range h.samples {
		p.Values = append(p.Values, correction.Value{At: time.Unix(0, sample.At), Value: sample.Value})
	}
	for i := 1; i < len(h.epochs); i++ {
		before := h.epochs[i-1]
		after := h.epochs[i]
		if before.Ratio != after.Ratio {
			p.RatioChanges = append(p.RatioChanges, correction.RatioChange{
				At:     time.Unix(0, after.from),
				Before: before.Ratio,
				After:  after.Ratio,
			})
		}
	}
	p.ExchangeStep = func(c correction.Correction) int { return counter.FindExchange(h.samples, &c) }

	first, last, ok := h.curve.Span()
	if !ok {
		return p
	}
	for _, step := range h.curve.Use(first, last).Steps {
		if step.Kind == counter.Unexplained {
			p.Open = append(p.Open, correction.OpenStep{Point: s.Point, End: time.Unix(0, step.To), Amount: step.Amount})
		}
	}
	return p
}
