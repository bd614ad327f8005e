package conform

import (
	"errors"
	"fmt"
	"slices"

	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/internal/wireconv"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// answer is what a plugin says of one device at one time.
type answer struct {
	device   uint32
	values   []sdk.Value
	problems []*wire.Problem
}

// requireValue fails unless some point has a value.
func (a answer) requireValue() error {
	for i, v := range a.values {
		if !v.IsZero() && !a.hasProblem(i) {
			return nil
		}
	}
	return fmt.Errorf("the answer is %v: %s", sdk.Quality(a.problems[0].Quality), a.problems[0].Reason)
}

// requireNoValue fails if any point has a value.
func (a answer) requireNoValue() error {
	if a.requireValue() == nil {
		return fmt.Errorf("it gave the values %v, which cannot have come from the device", a.values)
	}
	return nil
}

func (a answer) hasProblem(point int) bool {
	return slices.ContainsFunc(a.problems, func(p *wire.Problem) bool {
		return p.Point == sdk.AllPoints || int(p.Point) == point
	})
}

// unpackAnswers unpacks a message, and fails on anything that the agent would have to repair. points returns nil for a
// device that was not polled. whole is false for a log's records, which need not have every point.
func unpackAnswers(m *wire.Answers, points func(device uint32) []*wire.Point, whole bool) ([]answer, error) {
	answers, err := splitValues(m, points)
	if err != nil {
		return nil, err
	}
	for _, p := range m.GetProblems() {
		if err := checkProblem(p, len(answers)); err != nil {
			return nil, err
		}
		a := &answers[p.Index]
		if p.Point < sdk.AllPoints || int(p.Point) >= len(a.values) {
			return nil, fmt.Errorf("a problem is about point %d, which does not exist", p.Point)
		}
		a.problems = append(a.problems, p)
	}
	for _, a := range answers {
		if err := a.checkValues(points(a.device), whole); err != nil {
			return nil, err
		}
	}
	return answers, nil
}

// splitValues returns an answer for each device, with its share of the message's values.
func splitValues(m *wire.Answers, points func(device uint32) []*wire.Point) ([]answer, error) {
	values, err := wireconv.UnpackValues(m.GetValues())
	if err != nil {
		return nil, errors.New("the lists of values do not agree with their types")
	}
	if len(m.GetDeviceTimes()) != len(m.GetDevices()) {
		return nil, errors.New("device_times does not have an entry for each answer")
	}

	answers := make([]answer, len(m.GetDevices()))
	for i, id := range m.GetDevices() {
		n := len(points(id))
		if n == 0 {
			return nil, fmt.Errorf("it answered for device %d, which owed no answer", id)
		}
		if n > len(values) {
			return nil, errors.New("there are fewer values than points")
		}
		answers[i] = answer{device: id, values: values[:n]}
		values = values[n:]
	}
	if len(values) > 0 {
		return nil, errors.New("there are more values than points")
	}
	return answers, nil
}

func (a answer) checkValues(points []*wire.Point, whole bool) error {
	for i, point := range points {
		if a.hasProblem(i) {
			continue
		}
		v := a.values[i]
		if v.IsZero() && whole {
			return fmt.Errorf("the point %q has neither a value nor a problem", point.Name)
		}
		if want := sdk.Type(point.Type); !v.IsZero() && v.Type() != want {
			return fmt.Errorf("the point %q is of type %v, and its value of type %v", point.Name, want, v.Type())
		}
	}
	return nil
}

func checkProblem(p *wire.Problem, items int) error {
	switch {
	case int64(p.Index) >= int64(items):
		return fmt.Errorf("a problem is about item %d of %d", p.Index, items)
	case !p.Quality.IsProblem():
		return fmt.Errorf("a problem has the quality %v", p.Quality)
	case p.Reason == "":
		return errors.New("a problem has no reason")
	case mentionsPanic(p.Reason):
		return errors.New(p.Reason)
	}
	return nil
}
