// Package wireconv converts between the SDK's types and the protocol's messages, for the agent and the
// conformance kit.
//
// The conversions are written once, in plugins/sdk/convert.go. The SDK needs them itself and cannot import a
// package that imports it, and third parties have no use for them, so it hands them over through
// [wire.SDKConverters]. They convert and do not validate: a caller checks what a plugin has sent.
package wireconv

import (
	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

var converters = wire.SDKConverters.(wire.Converters[sdk.Value, sdk.Point, sdk.Metering, sdk.Problem, sdk.Shape])

// UnpackValues undoes [wire.Append]. It returns [wire.ErrMalformed] if the lists do not agree with the types.
func UnpackValues(values *wire.Values) ([]sdk.Value, error) {
	return converters.UnpackValues(values)
}

// PackLayout packs points with their metering, which has an entry for each point or is nil.
func PackLayout(points []sdk.Point, metering []sdk.Metering) *wire.Layout {
	return converters.PackLayout(points, metering)
}

// UnpackPoints returns a layout's points.
func UnpackPoints(layout *wire.Layout) []sdk.Point {
	return converters.UnpackPoints(layout)
}

// UnpackMetering returns an entry for each of a layout's points, or nil if none declares anything.
func UnpackMetering(layout *wire.Layout) []sdk.Metering {
	return converters.UnpackMetering(layout)
}

// PackProblem packs a problem of the reading that has this index in its message.
func PackProblem(index int, problem sdk.Problem) *wire.Problem {
	return converters.PackProblem(index, problem)
}

// UnpackProblem undoes [PackProblem]. If the suspect value is malformed, it returns the rest with the error.
func UnpackProblem(problem *wire.Problem) (sdk.Problem, error) {
	return converters.UnpackProblem(problem)
}

// PackShape packs the shape of a stream.
func PackShape(shape sdk.Shape) *wire.Shape {
	return converters.PackShape(shape)
}

// UnpackShape undoes [PackShape]. A nil message gives the zero Shape.
func UnpackShape(shape *wire.Shape) sdk.Shape {
	return converters.UnpackShape(shape)
}
