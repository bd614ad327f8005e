package check

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/commit"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	// checkPatience is how long readings wait for a processor. With gatherTime
	// it leaves room to sync them within a second of their arrival.
	checkPatience = 600 * time.Millisecond
	// valuesPerCheck keeps one call well within that.
	valuesPerCheck = 20_000
)

// Checker is a processor.
type Checker interface {
	// Check returns the problems that it finds, by index into values.
	Check(ctx context.Context, values []host.CheckValue, live bool) (map[int]sdk.Problem, error)
	// Forget gives up what the processor remembers of these devices.
	Forget(gone func(*sdk.Source) bool)
}

// Step is a processor and what it selects.
type Step struct {
	Name    string
	Checker Checker
	Selects func(*sdk.Source) (points []int)

	selected map[*sdk.Source][]int
	// missed has, for a device, the last values that did not reach the processor.
	missed map[*sdk.Source]*sdk.Reading
}

// Chain is the processors, in the order of the pipeline.
type Chain struct {
	mu    sync.Mutex
	steps []*Step
	// former check the polls that were under way at the last change.
	former  []*Step
	changed time.Time

	baselines baselines
}

// Change makes these the steps for the slots after a time. The others keep the
// steps that they were polled under, until EndChange.
func (c *Chain) Change(steps []*Step, at time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.former = c.steps
	c.steps = steps
	c.changed = at
}

// EndChange ends the change of that time, unless another has followed.
func (c *Chain) EndChange(at time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.changed.Equal(at) {
		c.former = nil
		c.changed = time.Time{}
	}
}

// Forget frees what is kept for devices that will not come again.
func (c *Chain) Forget(gone func(*sdk.Source) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.baselines.forget(gone)
	for _, step := range c.steps {
		maps.DeleteFunc(step.selected, func(s *sdk.Source, _ []int) bool { return gone(s) })
		maps.DeleteFunc(step.missed, func(s *sdk.Source, _ *sdk.Reading) bool { return gone(s) })
		step.Checker.Forget(gone)
	}
}

// Check runs the readings among records through each processor. A value that
// fails leaves Values, so later processors do not see it. One that cannot be
// checked is Uncertain. Only live values change what the processors remember.
func (c *Chain) Check(records []sdk.Record, live bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var early, current []*sdk.Reading
	for _, record := range records {
		r, ok := record.(*sdk.Reading)
		if !ok {
			continue
		}
		FlagDeviceReported(r)
		switch {
		case live && !c.changed.IsZero() && !r.Slot.After(c.changed):
			early = append(early, r)
		default:
			current = append(current, r)
		}
	}
	c.checkPolled(c.former, early, live)
	c.checkPolled(c.steps, current, live)
}

// checkPolled checks values that were just read, starting from the baselines.
func (c *Chain) checkPolled(steps []*Step, readings []*sdk.Reading, live bool) {
	start := time.Now()
	c.baselines.await(steps, readings)

	c.baselines.mu.Lock()
	defer c.baselines.mu.Unlock()
	check(steps, readings, live, c.baselines.previous, max(checkPatience-time.Since(start), checkPatience-recallTimeout))
	if live {
		c.baselines.note(readings)
	}
}

// check reports whether every processor answered. It has little patience left
// once a step has failed, since all can be frozen at once.
func check(steps []*Step, readings []*sdk.Reading, live bool, previous func(*sdk.Source) []host.SlotValue, patience time.Duration) bool {
	var values []host.CheckValue
	answered := true
	for _, step := range steps {
		values = values[:0]
		for _, r := range readings {
			if live {
				values = step.appendMissed(values, r, previous)
			}
			values = step.appendValues(values, r, previous)
		}
		for chunk := range slices.Chunk(values, valuesPerCheck) {
			if !step.check(chunk, live, patience) {
				answered = false
				patience = checkPatience / 8
			}
		}
	}
	return answered
}

// appendValues appends the Good values of a reading that the step selects.
func (s *Step) appendValues(values []host.CheckValue, r *sdk.Reading, previous func(*sdk.Source) []host.SlotValue) []host.CheckValue {
	points := s.points(r.Source)
	if len(points) == 0 {
		return values
	}
	samples := previous(r.Source)
	for _, point := range points {
		if r.Values[point].IsZero() {
			continue
		}
		v := host.CheckValue{Reading: r, Point: point}
		if samples != nil && !samples[point].Value.IsZero() {
			v.Previous = &samples[point]
		}
		values = append(values, v)
	}
	return values
}

func (s *Step) points(source *sdk.Source) []int {
	points, known := s.selected[source]
	if !known {
		points = s.Selects(source)
		if s.selected == nil {
			s.selected = map[*sdk.Source][]int{}
		}
		s.selected[source] = points
	}
	return points
}

const uncheckedBy = "not checked by "

// leaveUnchecked marks a value to be checked again later.
func (s *Step) leaveUnchecked(r *sdk.Reading, point int, reason string) {
	setUnchecked(r, point, uncheckedBy+s.Name+": "+reason)
}

func (s *Step) check(values []host.CheckValue, live bool, patience time.Duration) (answered bool) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	problems, err := s.Checker.Check(ctx, values, live)
	if err != nil {
		reason := uncheckedBy + s.Name + ": " + err.Error()
		for _, v := range values {
			setUnchecked(v.Reading, v.Point, reason)
		}
		if live {
			s.noteUnanswered(values)
		}
		return false
	}
	for i, p := range problems {
		v := values[i]
		if p.Quality == sdk.Uncertain {
			s.leaveUnchecked(v.Reading, v.Point, p.Reason)
		} else {
			v.Reading.SetProblem(v.Point, p.Quality, p.Reason)
		}
	}
	return true
}

// recordCapacity is how many records wait for the disk. Beyond it polling
// stops, and the slots that go by become an outage.
const recordCapacity = 100_000

// NewQueue returns the pipeline that checks live records and then stores them.
func (c *Chain) NewQueue(store func([]sdk.Record) error, log *slog.Logger) *commit.Queue[sdk.Record] {
	return commit.NewQueue(recordCapacity, func(records []sdk.Record) error {
		c.Check(records, true)
		return store(records)
	}, log)
}
