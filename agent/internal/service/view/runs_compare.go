package view

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/inspection"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
)

// CompareQuery asks which flaws are new and which grew between two runs.
type CompareQuery struct {
	Input string
	// First and Second are ids, as in a [RunQuery]. With Exact, First must be the earlier run. Otherwise they can be in
	// either order, and an empty id means the latest other analyzed run of the same rope.
	First  string
	Second string
	Exact  bool
	// Shift is added to the later run's distances. If it is nil, the runs are aligned automatically.
	Shift *float64
	// Tolerance is how far apart one flaw can lie in the two runs, and Growth the share by which a peak must rise.
	Tolerance float64
	Growth    float64
}

// Comparison is the answer to a [CompareQuery].
type Comparison struct {
	inspection.Comparison
}

// MarshalJSON implements [json.Marshaler].
func (c Comparison) MarshalJSON() ([]byte, error) { return json.Marshal(c.Detail()) }

// Compare aligns two runs and compares their flaws.
func (r Runs) Compare(_ context.Context, query CompareQuery) (*Comparison, error) {
	return withRuns(r.Folder, query.Input, func(reader *store.Reader, runs []*store.Run) (*Comparison, error) {
		loadPair := query.loadLoosePair
		if query.Exact {
			loadPair = query.loadExactPair
		}
		earlier, later, err := loadPair(reader, runs)
		if err != nil {
			return nil, err
		}

		alignment, err := inspection.Align(reader, earlier, later, query.Shift)
		if err != nil {
			return nil, err
		}
		if run := alignment.Unplaced(earlier, later); run != nil {
			return nil, query.notAlignedError(run)
		}
		return &Comparison{Comparison: inspection.Compare(earlier, later, alignment, query.Tolerance, query.Growth)}, nil
	})
}

func (q CompareQuery) notAlignedError(run *inspection.Run) error {
	if q.Exact {
		return api.WrongCallf("the distances of run %s are not the rope's; align the runs with shift_mm", run.ID)
	}
	return api.WrongCallf("run %s began in mid-pass, as when the sensor restarted, so its distances are not the rope's, "+
		"and nothing shows where it lies; align the runs with --shift-mm", run.ID)
}

func (q CompareQuery) loadExactPair(
	reader *store.Reader, runs []*store.Run,
) (earlier, later *inspection.Run, err error) {
	var pair []*inspection.Run
	for _, id := range []string{q.First, q.Second} {
		run, err := loadRun(reader, runs, RunQuery{ID: id, Exact: true})
		if err != nil {
			return nil, nil, err
		}
		if !run.Searched() || run.Coverage() == 0 {
			return nil, nil, api.WrongCallf("run %s has no whole list of flaws to compare", id)
		}
		pair = append(pair, run)
	}
	if pair[0].Input != pair[1].Input || !pair[0].Started.Before(pair[1].Started) {
		return nil, nil, api.WrongCall("before must be an earlier run of the same stream as after")
	}
	return pair[0], pair[1], nil
}

func (q CompareQuery) loadLoosePair(
	reader *store.Reader, runs []*store.Run,
) (earlier, later *inspection.Run, err error) {
	first, err := loadComparable(reader, runs, q.First, isAnalyzed)
	if err != nil {
		return nil, nil, err
	}
	second, err := loadComparable(reader, runs, q.Second, func(run *store.Run) bool {
		return run.Analyzed && inspection.SameRope(run, first.Run) && run.ID != first.ID
	})
	if err != nil {
		return nil, nil, err
	}

	switch {
	case first.Input != second.Input:
		return nil, nil, api.WrongCall("those runs are of different streams")
	case first.ID == second.ID:
		return nil, nil, api.WrongCall("that is one run twice")
	case first.Started.After(second.Started):
		return second, first, nil
	}
	return first, second, nil
}

func isAnalyzed(run *store.Run) bool { return run.Analyzed }

// loadComparable returns the run whose id starts with prefix or, with none, the latest candidate.
func loadComparable(
	reader *store.Reader, runs []*store.Run, prefix string, isCandidate func(*store.Run) bool,
) (*inspection.Run, error) {
	if prefix == "" {
		runs = filterRuns(runs, isCandidate)
	}
	if len(runs) == 0 {
		return nil, api.WrongCall("a comparison needs two runs of one rope that have ended and been analyzed; see `rollcall stream runs`")
	}

	run, err := loadRun(reader, runs, RunQuery{ID: prefix})
	if err != nil {
		return nil, err
	}
	if !run.Searched() {
		return nil, fmt.Errorf("run %s has no whole list of flaws to compare: %s", run.ID, strings.Join(run.Notes(), "; "))
	}
	if run.Coverage() == 0 {
		return nil, fmt.Errorf("none of run %s could be searched, so it has nothing to compare; `rollcall stream show` says why", run.ID)
	}
	return run, nil
}

// Growth is each flaw of a rope over all of its analyzed runs.
type Growth struct {
	inspection.Growth
}

// MarshalJSON implements [json.Marshaler].
func (g Growth) MarshalJSON() ([]byte, error) { return json.Marshal(g.Detail()) }

// Growth follows the flaws of the rope of a run, on that run's axis.
func (r Runs) Growth(ctx context.Context, query RunQuery) (*Growth, error) {
	return withRuns(r.Folder, query.Input, func(reader *store.Reader, runs []*store.Run) (*Growth, error) {
		reference, err := loadReference(reader, runs, query)
		if err != nil {
			return nil, err
		}
		growth, err := inspection.LoadGrowth(ctx, reader, runs, reference)
		if err != nil {
			return nil, err
		}
		return &Growth{Growth: growth}, nil
	})
}

// loadReference returns the run that the query names. With no id it
// prefers a complete run of the rope that was last inspected.
func loadReference(reader *store.Reader, runs []*store.Run, query RunQuery) (*inspection.Run, error) {
	analyzed := filterRuns(runs, isAnalyzed)
	if query.ID == "" && len(analyzed) > 0 {
		runs = analyzed
	}
	named, err := query.Find(runs)
	if err != nil {
		return nil, err
	}
	if !named.Analyzed && query.Exact {
		return nil, api.WrongCallf("run %s has not been analyzed to its end", named.ID)
	}
	if !named.Analyzed {
		return nil, api.WrongCallf("run %s has not been analyzed to its end; see `rollcall stream runs`", named.ID)
	}
	if query.ID == "" {
		return inspection.DefaultReference(reader, runs, named)
	}
	return inspection.Load(reader, named)
}
