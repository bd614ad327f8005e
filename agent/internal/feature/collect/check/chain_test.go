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

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/commit"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

var threePoints = &sdk.Source{Points: make([]sdk.Point, 3)}

func threeValues() *sdk.Reading {
	return &sdk.Reading{Source: threePoints, Values: []sdk.Value{sdk.IntValue(1), sdk.IntValue(2), sdk.IntValue(3)}}
}

type checkFunc func(context.Context, host.CheckRequest) ([]host.Verdict, error)

func (c checkFunc) Check(ctx context.Context, request host.CheckRequest) ([]host.Verdict, error) {
	return c(ctx, request)
}

func (checkFunc) Forget(func(*sdk.Source) bool) {}

func newStep(name string, c Checker, points ...int) *Step {
	return &Step{Name: name, Checker: c, Selects: func(*sdk.Source) []int { return points }}
}

func above(limit int64) checkFunc {
	return func(_ context.Context, request host.CheckRequest) ([]host.Verdict, error) {
		var verdicts []host.Verdict
		for i, row := range request.Readings.Rows {
			for point := range row.Points() {
				if value := request.Readings.Value(&row, point); !value.IsZero() && value.Int() > limit {
					quality := sdk.UncertainEngineeringUnitsExceeded
					verdicts = append(verdicts, host.Verdict{Row: i, Point: point, Quality: quality, Reason: fmt.Sprint("above ", limit)})
				}
			}
		}
		return verdicts, nil
	}
}

func frozen(ctx context.Context, _ host.CheckRequest) ([]host.Verdict, error) {
	<-ctx.Done()
	return nil, errors.New("frozen")
}

// disk notes when each record was stored.
type disk struct {
	stored []time.Time
}

func (d *disk) Append(records []sdk.Record) error {
	d.stored = append(d.stored, slices.Repeat([]time.Time{time.Now()}, len(records))...)
	return nil
}

func TestASuspectValueLeavesTheValuesAndLaterChecks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		chain := Chain{steps: stepSet{current: []*Step{newStep("range", above(1), 1), newStep("rate", checkFunc(frozen), 0, 1)}}}
		r := threeValues()
		chain.Check([]sdk.Record{&sdk.Outage{Source: threePoints}, r}, true)
		want := []sdk.Problem{
			{Point: 0, Quality: sdk.Uncertain, Reason: "not checked by rate: frozen", Suspect: sdk.IntValue(1)},
			{Point: 1, Quality: sdk.UncertainEngineeringUnitsExceeded, Reason: "above 1", Suspect: sdk.IntValue(2)},
		}
		want[0].Flags = sdk.Unchecked
		if !slices.Equal(r.Problems, want) || !slices.Equal(r.Values, []sdk.Value{{}, {}, sdk.IntValue(3)}) {
			t.Errorf("got %+v", r)
		}
	})
}

func TestAPollUnderWayAtAChangeKeepsItsChecks(t *testing.T) {
	at := time.Unix(100, 0)
	chain := Chain{steps: stepSet{current: []*Step{newStep("old", above(2), 0, 1, 2)}}}
	flagged := func(slot time.Time, live bool) int {
		r := threeValues()
		r.Slot = slot
		chain.Check([]sdk.Record{r}, live)
		return len(r.Problems)
	}
	chain.Change([]*Step{newStep("new", above(0), 0, 1, 2)}, at)
	got := []int{flagged(at, true), flagged(at.Add(1), true), flagged(at, false)}
	chain.EndChange(at)
	got = append(got, flagged(at, true))
	if !slices.Equal(got, []int{1, 3, 3, 3}) {
		t.Errorf("flagged %v", got)
	}
}

// runQueue feeds a queue from the script, stops it, and returns its result.
func runQueue(retryCtx context.Context, chain *Chain, d *disk, script func(*commit.Queue[*frame.Frame])) error {
	checkAndStore := func(f *frame.Frame) error {
		chain.CheckFrame(f, true)
		return d.Append(f.Records())
	}
	q := commit.NewFrameQueue(1<<20, checkAndStore, slog.New(slog.DiscardHandler))
	done := make(chan struct{})
	result := make(chan error)
	go func() { result <- q.Run(retryCtx, done) }()
	script(q)
	close(done)
	return <-result
}

func TestRecordsShareACommitWithinASecondThoughTheProcessorsAreFrozen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := &disk{}
		start := time.Now()
		chain := &Chain{steps: stepSet{current: []*Step{newStep("range", checkFunc(frozen), 1), newStep("rate", checkFunc(frozen), 0)}}}
		err := runQueue(t.Context(), chain, d, func(q *commit.Queue[*frame.Frame]) {
			q.Add(frame.Of(threeValues()))
			time.Sleep(100 * time.Millisecond)
			q.Add(frame.Of(threeValues()))
			time.Sleep(time.Minute)
		})
		if err != nil || len(d.stored) != 2 || !d.stored[0].Equal(d.stored[1]) || d.stored[0].Sub(start) >= time.Second {
			t.Errorf("stored at %v, from %v: %v", d.stored, start, err)
		}
	})
}
