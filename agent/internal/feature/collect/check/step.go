package check

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	// maxValuesPerCall keeps one call to a processor well within checkTimeout.
	maxValuesPerCall = 20_000
	// timeoutAfterFailure is for the calls that follow one that got no answer, since
	// all processors can be frozen at once.
	timeoutAfterFailure = checkTimeout / 8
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

	selected map[*sdk.Source][]int // the results of Selects
	// missed has, for a device, the last values that did not reach the processor.
	missed map[*sdk.Source]*sdk.Reading
}

// lastGoodFunc returns the last Good value of each of a device's points, or nil.
type lastGoodFunc func(*sdk.Source) []host.SlotValue

// runSteps runs readings through the steps, and reports whether every processor answered.
func runSteps(steps []*Step, readings []*sdk.Reading, live bool, lastGood lastGoodFunc, timeout time.Duration) bool {
	var values []host.CheckValue
	allAnswered := true
	for _, step := range steps {
		values = values[:0]
		for _, reading := range readings {
			if live {
				values = step.appendMissed(values, reading.Source, lastGood)
				step.keepMissed(reading) // those that an earlier step has left unchecked
			}
			values = step.appendValues(values, reading, lastGood)
		}

		for chunk := range slices.Chunk(values, maxValuesPerCall) {
			if err := step.call(chunk, live, timeout); err != nil {
				step.handleFailedCall(chunk, live, err)
				allAnswered = false
				timeout = timeoutAfterFailure
			}
		}
	}
	return allAnswered
}

// points returns the points of a source that the step selects.
func (s *Step) points(source *sdk.Source) []int {
	if points, ok := s.selected[source]; ok {
		return points
	}
	if s.selected == nil {
		s.selected = map[*sdk.Source][]int{}
	}
	points := s.Selects(source)
	s.selected[source] = points
	return points
}

// appendValues appends the Good values of a reading that the step selects.
func (s *Step) appendValues(values []host.CheckValue, reading *sdk.Reading, lastGood lastGoodFunc) []host.CheckValue {
	points := s.points(reading.Source)
	if len(points) == 0 {
		return values
	}

	previous := lastGood(reading.Source)
	for _, point := range points {
		if reading.Values[point].IsZero() {
			continue
		}
		value := host.CheckValue{Reading: reading, Point: point}
		if previous != nil && !previous[point].Value.IsZero() {
			value.Previous = &previous[point]
		}
		values = append(values, value)
	}
	return values
}

// call asks the processor, and enters its verdicts in the values' readings.
func (s *Step) call(values []host.CheckValue, live bool, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	problems, err := s.Checker.Check(ctx, values, live)
	if err != nil {
		return err
	}

	for i, problem := range problems {
		value := values[i]
		if problem.Quality == sdk.Uncertain { // the processor has failed on this value
			setUnchecked(value.Reading, value.Point, s.uncheckedReason(problem.Reason))
		} else {
			value.Reading.SetProblem(value.Point, problem.Quality, problem.Reason)
		}
	}
	return nil
}

// handleFailedCall leaves all the values of a call unchecked.
func (s *Step) handleFailedCall(values []host.CheckValue, live bool, err error) {
	reason := s.uncheckedReason(err.Error())
	for _, value := range values {
		setUnchecked(value.Reading, value.Point, reason)
	}
	if !live {
		return
	}

	for i, value := range values {
		if i == 0 || value.Reading != values[i-1].Reading {
			s.keepMissed(value.Reading)
		}
	}
}

// uncheckedReason returns the text that users see. The agent recognizes an unchecked value by its flag, not by this
// text.
func (s *Step) uncheckedReason(cause string) string { return "not checked by " + s.Name + ": " + cause }

func (s *Step) forget(gone func(*sdk.Source) bool) {
	maps.DeleteFunc(s.selected, func(source *sdk.Source, _ []int) bool { return gone(source) })
	maps.DeleteFunc(s.missed, func(source *sdk.Source, _ *sdk.Reading) bool { return gone(source) })
	s.Checker.Forget(gone)
}
