package view

import (
	"math"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/stream"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// SampleQuery selects a stretch of one run.
type SampleQuery struct {
	RunQuery
	// From and To are positions on the run's axis. An end that is nil is open.
	From *float64
	To   *float64
}

// Samples is the answer to a [SampleQuery]. It can be used while its reader is open.
type Samples struct {
	// Run.Extent is that of the blocks that are stored now. While the run goes on, this is ahead of the extent in the
	// run's own record.
	Run *store.Run
	// Stretch is empty if no sample lies between the query's positions.
	Stretch store.Stretch

	reader   *store.Reader
	recorded store.Run
}

// SelectSamples finds the run and the samples that a query names.
func SelectSamples(reader *store.Reader, query SampleQuery) (*Samples, error) {
	runs, err := storedRuns(reader, query.Input)
	if err != nil {
		return nil, err
	}
	run, err := query.Find(runs)
	if err != nil {
		return nil, err
	}
	recorded := *run
	run.Extent, err = reader.Blocks.Extent(run)
	if err != nil {
		return nil, err
	}

	from := math.Inf(-1)
	if query.From != nil {
		from = *query.From
	}
	to := math.Inf(1)
	if query.To != nil {
		to = *query.To
	}
	wanted := stream.SamplesBetween(run.Axis, from, to)
	return &Samples{
		Run:      run,
		Stretch:  store.Stretch{First: max(wanted.First, 0), End: min(wanted.End, run.Extent)},
		reader:   reader,
		recorded: recorded,
	}, nil
}

// Len returns the number of samples in the stretch, whether or not they are stored.
func (s *Samples) Len() int64 { return max(0, s.Stretch.End-s.Stretch.First) }

// EachBlock calls use with each stored block that has samples of the stretch.
func (s *Samples) EachBlock(use func(*sdk.Block) error) error {
	return s.reader.Blocks.Samples(s.Run, s.Stretch, use)
}

// Envelope returns the lowest and highest values in each of at most maxBuckets parts of the stretch.
func (s *Samples) Envelope(maxBuckets int) ([]store.Bucket, error) {
	return s.reader.Blocks.Envelope(s.Run, s.Stretch, maxBuckets)
}

// SampleLoss says whether the store has removed or lost samples of a stretch that it once had.
type SampleLoss struct {
	Found bool
	// ToEnd says that samples are missing up to the end of the run.
	// Otherwise the run is whole from the position WholeFrom.
	ToEnd     bool
	WholeFrom float64
}

// Loss looks for samples of the stretch that the store no longer has.
func (s *Samples) Loss() (SampleLoss, error) {
	run := &s.recorded
	missing, err := s.reader.Blocks.Missing(run, store.Stretch{First: s.Stretch.First, End: math.MaxInt64})
	if err != nil {
		return SampleLoss{}, err
	}
	if len(missing) == 0 || missing[0].First >= s.Stretch.End {
		return SampleLoss{}, nil
	}

	next := missing[len(missing)-1].End
	return SampleLoss{
		Found:     true,
		ToEnd:     !run.Ended.IsZero() && next >= run.Extent,
		WholeFrom: run.Axis.Position(next),
	}, nil
}
