package check

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func allPoints(source *sdk.Source) []int {
	points := make([]int, len(source.Points))
	for i := range points {
		points[i] = i
	}
	return points
}

// chainOf returns steps that select every point, and are named by their number from 1.
func chainOf(checkers ...Checker) *Chain {
	chain := &Chain{}
	for i, checker := range checkers {
		chain.steps.current = append(chain.steps.current, &Step{Name: fmt.Sprint(i + 1), Checker: checker, Selects: allPoints})
	}
	return chain
}

func likeSources(devices, points int) []*sdk.Source {
	layout := make([]sdk.Point, points)
	for i := range layout {
		layout[i] = sdk.Point{Name: fmt.Sprint("p", i), Type: sdk.Int}
	}
	sources := make([]*sdk.Source, devices)
	for i := range sources {
		sources[i] = &sdk.Source{Device: fmt.Sprint("device ", i), Points: layout, Interval: time.Second}
	}
	return sources
}

// poll fills a frame with a reading of each source. Each value is its point's index.
func poll(f *frame.Frame, sources []*sdk.Source, second int) *frame.Frame {
	f.Reset()
	for _, source := range sources {
		row := f.Add(frame.Row{Source: source, Slot: int64(second) * int64(time.Second)}, len(source.Points))
		for point := range source.Points {
			f.Values.Set(row.Start+point, sdk.IntValue(int64(point)))
		}
	}
	return f
}

func countProblems(f *frame.Frame) (count int) {
	for _, row := range f.Rows {
		count += len(row.Problems)
	}
	return count
}

// taking passes every value, after the next of some delays. The last one repeats.
func taking(delays ...time.Duration) checkFunc {
	return func(ctx context.Context, _ host.CheckRequest) ([]host.Verdict, error) {
		delay := delays[0]
		if len(delays) > 1 {
			delays = delays[1:]
		}
		select {
		case <-time.After(delay):
			return nil, nil
		case <-ctx.Done():
			return nil, errors.New("late")
		}
	}
}

func down(context.Context, host.CheckRequest) ([]host.Verdict, error) { return nil, errors.New("down") }

func TestOnlyTheValuesOfALateCallAreLeftUnchecked(t *testing.T) {
	const slow = checkTimeout / 2
	const calls = 5
	firstOnly := func(*sdk.Source) []int { return []int{0} }
	afterADeadOne := chainOf(checkFunc(down), taking(slow))
	afterADeadOne.steps.current[0].Selects = firstOnly

	for name, test := range map[string]struct {
		chain *Chain
		want  int
	}{
		"a large commit":   {chainOf(taking(slow), taking(slow)), 0},
		"one late call":    {chainOf(taking(time.Hour, time.Millisecond, slow), taking(time.Millisecond, slow)), maxValuesPerCall},
		"after a dead one": {afterADeadOne, calls},
	} {
		synctest.Test(t, func(t *testing.T) {
			f := poll(&frame.Frame{}, likeSources(calls, maxValuesPerCall), 1)
			test.chain.CheckFrame(f, true)
			if got := countProblems(f); got != test.want {
				t.Errorf("%s: %d values are unchecked, want %d", name, got, test.want)
			}
		})
	}
}

func TestAFrozenProcessorHoldsUpALargeCommitNoLongerThanASmallOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// As with a plugin, calls fail at once while an earlier one is still out.
		processor := &unreliable{}
		processor.Checker = checkFunc(func(ctx context.Context, request host.CheckRequest) ([]host.Verdict, error) {
			processor.down = true
			return frozen(ctx, request)
		})
		chain := chainOf(taking(time.Millisecond), processor)
		f := poll(&frame.Frame{}, likeSources(10, maxValuesPerCall), 1)
		start := time.Now()
		chain.CheckFrame(f, true)
		if waited := time.Since(start); waited >= checkTimeout+minTimeout || countProblems(f) != f.Values.Len() {
			t.Errorf("%d values are unchecked after %v", countProblems(f), waited)
		}
	})
}

func TestADeviceThatIsLargerThanACallIsCheckedWhole(t *testing.T) {
	const points = maxValuesPerCall + 10
	f := poll(&frame.Frame{}, likeSources(1, points), 1)
	chainOf(above(points-3), above(maxValuesPerCall-3)).CheckFrame(f, true)

	problems := f.Rows[0].Problems
	byPoint := func(a, b sdk.Problem) int { return a.Point - b.Point }
	if len(problems) != 12 || !slices.IsSortedFunc(problems, byPoint) || problems[0].Suspect.Int() != maxValuesPerCall-2 {
		t.Errorf("got %+v", problems)
	}
}

func TestAllocationsDoNotGrowWithTheValuesOfACall(t *testing.T) {
	passAll := checkFunc(func(context.Context, host.CheckRequest) ([]host.Verdict, error) { return nil, nil })
	chain := chainOf(passAll, passAll)
	sources := likeSources(200, 100)
	chain.Prefetch(sources, time.Unix(0, 0))
	f := poll(&frame.Frame{}, sources, 1)

	if allocations := testing.AllocsPerRun(5, func() { chain.CheckFrame(f, true) }); allocations > 50 {
		t.Errorf("checking 200 readings takes %v allocations", allocations)
	}
	step := chain.steps.current[0]
	if &step.points(sources[0])[0] != &step.points(sources[199])[0] {
		t.Error("like devices do not share their selection")
	}
}

func TestSlowestNamesTheProcessorThatTakesTheTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		chain := chainOf(taking(time.Millisecond), checkFunc(frozen), taking(time.Millisecond))
		chain.steps.current[1].Selects = func(*sdk.Source) []int { return []int{0} }
		go chain.CheckFrame(poll(&frame.Frame{}, likeSources(1, 2), 1), true)

		var names []string
		for _, wait := range []time.Duration{checkTimeout / 2, time.Second, time.Minute} {
			time.Sleep(wait)
			name, _ := chain.Slowest()
			names = append(names, name)
		}
		if !slices.Equal(names, []string{"2", "2", ""}) {
			t.Errorf("got %q", names)
		}
	})
}

// countingArchive has each point's index as its value, and notes the most points that it was asked for at once.
type countingArchive struct{ mostPoints int }

func (a *countingArchive) LastGood(lookups []Lookup) ([][]host.SlotValue, error) {
	found := make([][]host.SlotValue, len(lookups))
	points := 0
	for i, lookup := range lookups {
		points += len(lookup.Points)
		found[i] = make([]host.SlotValue, len(lookup.Source.Points))
		for _, point := range lookup.Points {
			found[i][point] = host.SlotValue{Slot: time.Unix(int64(point%3), 0).UTC(), Value: sdk.IntValue(int64(point))}
		}
	}
	a.mostPoints = max(a.mostPoints, points)
	return found, nil
}

func TestBaselinesAreReadInParts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		correct := 0
		chain := chainOf(checkFunc(func(_ context.Context, request host.CheckRequest) ([]host.Verdict, error) {
			for _, row := range request.Readings.Rows {
				for point := range row.Points() {
					last := request.LastGood(row.Source).At(point)
					if last.Value == sdk.IntValue(int64(point)) && last.Slot.Unix() == int64(point%3) {
						correct++
					}
				}
			}
			return nil, nil
		}))
		archive := &countingArchive{}
		go chain.UseArchive(archive, slog.New(slog.DiscardHandler))(t.Context())
		sources := likeSources(700, 100)
		chain.Prefetch(sources, time.Unix(5, 0))

		f := poll(&frame.Frame{}, sources, 5)
		chain.CheckFrame(f, true)
		if correct != f.Values.Len() || archive.mostPoints > maxPointsPerLoad {
			t.Errorf("%d baselines are correct, and %d were read at once", correct, archive.mostPoints)
		}
	})
}

func TestAMissedValueDoesNotTakeThePlaceOfABaselineThatIsBeingRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		chain, _ := newRateChain()
		go chain.UseArchive(slowArchive{2 * time.Second}, slog.New(slog.DiscardHandler))(t.Context())
		chain.Check([]sdk.Record{level(gauge, 1, 850)}, true)
		chain.Check([]sdk.Record{level(gauge, 2, 20)}, true)

		time.Sleep(time.Minute)
		next := level(gauge, 3, 20)
		chain.Check([]sdk.Record{next}, true)
		if next.Quality() != sdk.Good {
			t.Errorf("got %+v", next.Problems)
		}
	})
}
