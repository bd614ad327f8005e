package check

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Checker is a processor.
type Checker interface {
	// Check returns the values that do not pass, in order. It must not keep the request's frame.
	Check(ctx context.Context, request host.CheckRequest) ([]host.Verdict, error)
	// Forget gives up what the processor remembers of these devices.
	Forget(gone func(*sdk.Source) bool)
}

// Step is a processor and what it selects.
type Step struct {
	Name    string
	Checker Checker
	// Selects returns the points in rising order.
	Selects func(*sdk.Source) (points []int)

	selected map[*sdk.Source][]int // the results of Selects
	// selections has each different result once, by its text, so that like devices share it. last is the latest.
	selections map[string][]int
	last       []int
	// missed has, for a device, the last values that did not reach the processor.
	missed map[*sdk.Source]*missedValues
	// sequence counts the readings that have come to the step.
	sequence uint64
}

// points returns the points of a source that the step selects.
func (s *Step) points(source *sdk.Source) []int {
	if points, ok := s.selected[source]; ok {
		return points
	}
	if s.selected == nil {
		s.selected = map[*sdk.Source][]int{}
		s.selections = map[string][]int{}
	}
	points := s.share(s.Selects(source))
	s.selected[source] = points
	return points
}

// share returns the step's one copy of a selection.
func (s *Step) share(points []int) []int {
	if slices.Equal(points, s.last) {
		return s.last
	}
	key := fmt.Sprint(points)
	if _, ok := s.selections[key]; !ok {
		s.selections[key] = points
	}
	s.last = s.selections[key]
	return s.last
}

// uncheckedReason returns the text that users see. The agent recognizes an unchecked value by its flag, not by this
// text.
func (s *Step) uncheckedReason(cause string) string { return "not checked by " + s.Name + ": " + cause }

func (s *Step) forget(gone func(*sdk.Source) bool) {
	maps.DeleteFunc(s.selected, func(source *sdk.Source, _ []int) bool { return gone(source) })
	maps.DeleteFunc(s.missed, func(source *sdk.Source, _ *missedValues) bool { return gone(source) })
	s.Checker.Forget(gone)
}
