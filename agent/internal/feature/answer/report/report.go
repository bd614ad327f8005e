// Package report turns readings into consumption, and into minimum, mean and maximum. It works from the
// quarter hours of package summary, which outlive the readings. docs/reports.md gives the rules.
//
// Start with [Make]. A scope finds the meters and the time that a request is about. Every row, even that of
// a single meter, comes from a sum of terms, and a plan says which sums there are. A few workers then unpack
// each meter once, and add it to all the sums that it is in. Package counter books the steps of a counter.
//
// A series can have readings in several stores. [Excerpts] gives one store's part, for [Request.Others].
package report

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
)

// Make returns a report. It writes nothing, and includes the readings that are not summarized yet.
func Make(ctx context.Context, reader *store.Reader, q Request) (Report, error) {
	q, err := q.withAdoptions(reader)
	if err != nil {
		return Report{}, err
	}
	var result Report
	err = withBook(ctx, reader, q.withIngredients(), func(b *summary.Book) error {
		result, err = makeFromBook(ctx, b, q)
		return err
	})
	if err != nil {
		return Report{}, err
	}
	return result, nil
}

func makeFromBook(ctx context.Context, b *summary.Book, q Request) (Report, error) {
	sc, err := newScope(b, q.withPresentNames())
	if err != nil {
		return Report{}, err
	}
	p, err := computeSums(ctx, sc)
	if err != nil {
		return Report{}, err
	}
	result := assembler{scope: sc, plan: p}.report()
	return result, result.Err()
}

// computeSums returns the plan of a report, with the rows of all its sums.
//
// It goes over the meters once if it can. The tags and parents that a meter had are known
// only once it is unpacked, which is most of the work. So the first plan assumes that they
// were as they are now, and only the sums for which that was wrong are made again.
func computeSums(ctx context.Context, sc *scope) (*plan, error) {
	grids := newGridCache(sc)
	assumed, err := newPlan(sc, grids)
	if errors.Is(err, ErrTooLong) && sc.usesTags() {
		assumed = &plan{} // The tags of the time may give fewer rows.
	} else if err != nil {
		return nil, err
	}
	if err := fillSums(ctx, sc, assumed.sums); err != nil {
		return nil, err
	}

	if err := sc.checkTags(); err != nil {
		return nil, err
	}
	if err := sc.loadAncestors(); err != nil {
		return nil, err
	}

	actual, err := newPlan(sc, grids)
	if err != nil {
		return nil, err
	}
	unfinished := actual.reuseSums(assumed)
	if err := fillSums(ctx, sc, unfinished); err != nil {
		return nil, err
	}
	return actual, nil
}

// workerCount is how many meters are unpacked at a time.
const workerCount = 4

// fillSums makes the rows of some sums. It also unpacks each meter that has not been unpacked yet.
func fillSums(ctx context.Context, sc *scope, sums []*sum) error {
	terms := map[*realMeter][]*term{}
	for _, s := range sums {
		for _, t := range s.terms {
			terms[t.meter] = append(terms[t.meter], t)
		}
	}

	// A sum holds its tallies until it has all its terms, so the meters of a group are taken one after another.
	var meters []*realMeter
	for _, s := range sums {
		if s.kind != totalSum && len(s.terms) > 1 {
			for _, t := range s.terms {
				meters = append(meters, t.meter)
			}
		}
	}
	meters = slices.Concat(meters, sc.meters, sc.unmatched())
	queue := make(chan *realMeter, len(meters))
	isQueued := map[*realMeter]bool{}
	for _, m := range meters {
		if !isQueued[m] && (!m.loaded || len(terms[m]) > 0) {
			isQueued[m] = true
			queue <- m
		}
	}
	close(queue)

	workers, workerCtx := errgroup.WithContext(ctx)
	for range workerCount {
		workers.Go(func() error { return addMeters(workerCtx, sc, queue, terms) })
	}
	if err := workers.Wait(); err != nil {
		return err
	}
	return context.Cause(ctx)
}

// addMeters runs one worker. It adds each meter that it takes from the queue to the sums of its terms.
func addMeters(ctx context.Context, sc *scope, queue <-chan *realMeter, terms map[*realMeter][]*term) error {
	w := worker{scope: sc}
	for m := range queue {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		if err := w.load(m); err != nil {
			return err
		}
		for _, t := range terms[m] {
			t.sum.add(t, &w)
		}
	}
	return nil
}
