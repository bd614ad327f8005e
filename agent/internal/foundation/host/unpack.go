package host

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/internal/wireconv"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func unpackValues(vs *wire.Values) ([]sdk.Value, error) {
	if len(vs.GetTypes()) > mostItems {
		return nil, wire.ErrMalformed
	}
	return wireconv.UnpackValues(vs)
}

// unpackProblem trusts nothing: a quality that is unset, unknown or Good becomes the fallback.
func (c *censor) unpackProblem(p *wire.Problem, fallback sdk.Quality) sdk.Problem {
	out := sdk.Problem{Point: int(p.Point), Quality: fallback, Reason: c.clip(p.Reason)}
	if p.Quality.IsProblem() {
		out.Quality = sdk.Quality(p.Quality)
	}
	if len(p.Suspect.GetTypes()) != 1 {
		return out
	}
	if suspect, err := unpackValues(p.Suspect); err == nil && unstorable(suspect[0]) == "" {
		out.Suspect = suspect[0]
	}
	return out
}

// unstorable says why no output could hold a value, or "".
func unstorable(v sdk.Value) string {
	switch {
	case v.Type() == sdk.Float && (math.IsNaN(v.Float()) || math.IsInf(v.Float(), 0)):
		return fmt.Sprintf("the value is %v", v.Float())
	case v.Type() == sdk.String && len(v.String()) > longestText:
		return fmt.Sprintf("the text is longer than %d bytes", longestText)
	}
	return ""
}

// unpackAnswers checks that a message adds up. points returns nil for a device
// that was not asked.
func (c *censor) unpackAnswers(m *wire.Answers, points func(device uint32) []sdk.Point) ([]PollAnswer, error) {
	values, err := unpackValues(m.Values)
	if err != nil || len(m.DeviceTimes) != len(m.Devices) {
		return nil, wire.ErrMalformed
	}
	readings := make([]sdk.Reading, len(m.Devices))
	answers := make([]PollAnswer, len(m.Devices))
	for i, id := range m.Devices {
		n := len(points(id))
		if n == 0 || n > len(values) {
			return nil, wire.ErrMalformed
		}
		readings[i] = sdk.Reading{DeviceTime: wire.OptionalTime(m.DeviceTimes[i]), Values: values[:n:n]}
		answers[i] = PollAnswer{Device: int(id), Reading: &readings[i], Trace: c.hide(m.Traces[id])}
		values = values[n:]
	}
	if len(values) > 0 {
		return nil, wire.ErrMalformed
	}
	for _, p := range m.Problems {
		if int64(p.Index) >= int64(len(readings)) || p.Point < sdk.AllPoints || int(p.Point) >= len(readings[p.Index].Values) {
			return nil, wire.ErrMalformed
		}
		addProblem(&readings[p.Index], c.unpackProblem(p, sdk.BadCommunicationError))
	}
	return answers, nil
}

func failedWhole(r *sdk.Reading) bool {
	return len(r.Problems) > 0 && r.Problems[0].Point == sdk.AllPoints
}

func addProblem(r *sdk.Reading, p sdk.Problem) {
	switch {
	case p.Point == sdk.AllPoints:
		clear(r.Values)
		r.Problems = []sdk.Problem{{Point: sdk.AllPoints, Quality: p.Quality, Reason: p.Reason}}
	case !failedWhole(r):
		r.Values[p.Point] = p.Suspect
		r.SetProblem(p.Point, p.Quality, p.Reason)
	}
}

// conform leaves only values of their points' types, whatever the plugin sent.
// In a whole reading, each other point gets a problem. The reading has been narrowed to picked.
func conform(r *sdk.Reading, points []sdk.Point, picked []int, whole bool) {
	if failedWhole(r) {
		return
	}
	for i, v := range r.Values {
		point := &points[i]
		if picked != nil {
			point = &points[picked[i]]
		}
		p := sdk.Problem{Point: i, Quality: sdk.BadConfigurationError}
		switch {
		case v.IsZero():
			if _, explained := slices.BinarySearchFunc(r.Problems, i, func(p sdk.Problem, i int) int { return p.Point - i }); whole && !explained {
				p.Reason = "the plugin gave no value"
			}
		case v.Type() != point.Type:
			p.Reason = fmt.Sprintf("the plugin gave a value of type %v for a point of type %v", v.Type(), point.Type)
		default:
			p.Quality = sdk.BadSensorFailure
			p.Reason = unstorable(v)
		}
		if p.Reason != "" {
			addProblem(r, p)
		}
	}
}

// refuseFutureTime keeps values from being Good that the device dates to a time at
// which they cannot have been measured. That time is kept only in the reason.
func refuseFutureTime(r *sdk.Reading, now time.Time) {
	if r.DeviceTime.IsZero() || r.DeviceTime.Sub(now) <= sdk.MaxClockLead {
		return
	}
	reason := fmt.Sprintf("the device's time, %s, is more than a day in the future", r.DeviceTime.Format(time.RFC3339))
	r.DeviceTime = time.Time{}
	for i, v := range r.Values {
		if !v.IsZero() {
			r.SetProblem(i, sdk.BadSensorFailure, reason)
		}
	}
}

func unpackLayout(l *wire.Layout) ([]sdk.Point, error) {
	var points []sdk.Point
	var errs []error
	for _, p := range l.Points {
		if p.Type < wire.Type_FLOAT || p.Type > wire.Type_STRING {
			errs = append(errs, fmt.Errorf("the plugin gave the point %q no type", p.Name))
		}
		points = append(points, sdk.Point{
			Name:    p.Name,
			Type:    sdk.Type(p.Type),
			Unit:    shorten(p.Unit, longestReason),
			Counter: p.Counter,
		})
	}
	return points, errors.Join(errs...)
}
