package host

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/internal/wireconv"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// This file turns a plugin's answers into rows that can be stored, whatever the plugin has sent.

func unpackValues(packed *wire.Values) ([]sdk.Value, error) {
	if len(packed.GetTypes()) > maxItems {
		return nil, wire.ErrMalformed
	}
	return wireconv.UnpackValues(packed)
}

// unpackProblem gives the fallback for a quality that is unset, unknown or Good.
// It drops a suspect value that is malformed or cannot be stored.
func unpackProblem(packed *wire.Problem, fallback sdk.Quality, r *redactor) sdk.Problem {
	problem, err := wireconv.UnpackProblem(packed)
	if err != nil || unstorableReason(problem.Suspect) != "" {
		problem.Suspect = sdk.Value{}
	}
	if !packed.Quality.IsProblem() {
		problem.Quality = fallback
	}
	problem.Reason = r.cleanReason(problem.Reason)
	return problem
}

// unstorableReason says why no output could hold a value, or returns "".
func unstorableReason(v sdk.Value) string {
	switch {
	case v.Type() == sdk.Float && !isFinite(v.Float()):
		return fmt.Sprintf("the value is %v", v.Float())
	case v.Type() == sdk.String && len(v.String()) > maxTextBytes:
		return fmt.Sprintf("the text is longer than %d bytes", maxTextBytes)
	}
	return ""
}

func isFinite(f float64) bool { return !math.IsNaN(f) && !math.IsInf(f, 0) }

// unpackAnswers checks that a message adds up, and fills empty answers from it. pointsOf returns nil for a device
// that was not asked.
func unpackAnswers(answers *Answers, m *wire.Answers, pointsOf func(device uint32) []sdk.Point, r *redactor) error {
	f := answers.Frame
	if len(m.Values.GetTypes()) > maxItems || len(m.DeviceTimes) != len(m.Devices) {
		return wire.ErrMalformed
	}
	if err := f.Values.AppendPacked(m.Values); err != nil {
		return err
	}

	start := 0
	for i, id := range m.Devices {
		end := start + len(pointsOf(id))
		if end == start || end > f.Values.Len() {
			return wire.ErrMalformed
		}
		f.Rows = append(f.Rows, frame.Row{DeviceTime: m.DeviceTimes[i], Start: start, End: end})
		answers.Devices = append(answers.Devices, int(id))
		if trace, ok := m.Traces[id]; ok {
			answers.setTrace(int(id), r.redact(trace))
		}
		start = end
	}
	if start < f.Values.Len() {
		return wire.ErrMalformed
	}

	for _, packed := range m.Problems {
		if int64(packed.Index) >= int64(len(f.Rows)) {
			return wire.ErrMalformed
		}
		row := &f.Rows[packed.Index]
		if packed.Point < sdk.AllPoints || int(packed.Point) >= row.Points() {
			return wire.ErrMalformed
		}
		addProblem(f, row, unpackProblem(packed, sdk.BadCommunicationError, r))
	}
	return nil
}

func hasFailedAsWhole(row *frame.Row) bool {
	return len(row.Problems) > 0 && row.Problems[0].Point == sdk.AllPoints
}

// hasProblem relies on a row's problems being in the order of their points.
func hasProblem(row *frame.Row, point int) bool {
	byPoint := func(p sdk.Problem, point int) int { return p.Point - point }
	_, ok := slices.BinarySearchFunc(row.Problems, point, byPoint)
	return ok
}

// addProblem lets a problem of the whole reading win over those of single points.
func addProblem(f *frame.Frame, row *frame.Row, problem sdk.Problem) {
	if problem.Point == sdk.AllPoints {
		clear(f.Values.Types[row.Start:row.End])
		clear(f.Values.Bits[row.Start:row.End])
		row.Problems = []sdk.Problem{{Point: sdk.AllPoints, Quality: problem.Quality, Reason: problem.Reason}}
		return
	}
	if hasFailedAsWhole(row) {
		return
	}
	f.Values.Set(row.Start+problem.Point, problem.Suspect) // SetProblem keeps the point's value as the suspect.
	f.SetProblem(row, problem.Point, problem.Quality, problem.Reason)
}

// refuseInvalidValues replaces with a problem each value that is not of its point's type or cannot be stored.
// With requireAll, a point that has neither a value nor a problem gets a problem too.
// The row has only the picked points.
func refuseInvalidValues(f *frame.Frame, row *frame.Row, points []sdk.Point, picked []int, requireAll bool) {
	if hasFailedAsWhole(row) {
		return
	}
	bits := f.Values.Bits[row.Start:row.End]
	for i, got := range f.Values.Types[row.Start:row.End] {
		want := points[i].Type
		if picked != nil {
			want = points[picked[i]].Type
		}

		quality := sdk.BadConfigurationError
		reason := ""
		switch {
		case got == 0:
			if requireAll && !hasProblem(row, i) {
				reason = "the plugin gave no value"
			}
		case got != want:
			reason = fmt.Sprintf("the plugin gave a value of type %v for a point of type %v", got, want)
		case got == sdk.String || got == sdk.Float && !isFinite(math.Float64frombits(bits[i])):
			quality = sdk.BadSensorFailure
			reason = unstorableReason(f.Value(row, i))
		}
		if reason != "" {
			addProblem(f, row, sdk.Problem{Point: i, Quality: quality, Reason: reason})
		}
	}
}

// refuseFutureTime keeps values from being Good that the device dates to a time at
// which they cannot have been measured. That time is kept only in the reason.
func refuseFutureTime(f *frame.Frame, row *frame.Row, now time.Time) {
	deviceTime := wire.OptionalTime(row.DeviceTime)
	if deviceTime.IsZero() || deviceTime.Sub(now) <= sdk.MaxClockLead {
		return
	}
	reason := fmt.Sprintf("the device's time, %s, is more than a day in the future", deviceTime.Format(time.RFC3339))
	row.DeviceTime = 0
	for point := range row.Points() {
		if !f.Value(row, point).IsZero() {
			f.SetProblem(row, point, sdk.BadSensorFailure, reason)
		}
	}
}
