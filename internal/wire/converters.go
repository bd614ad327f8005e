package wire

// Converters holds the conversions between messages and the SDK's types that both a plugin and the agent need.
// The SDK imports this package, so its types appear here as type parameters.
type Converters[SDKValue, SDKPoint, SDKMetering, SDKProblem, SDKShape any] struct {
	UnpackValues   func(*Values) ([]SDKValue, error)
	PackLayout     func([]SDKPoint, []SDKMetering) *Layout
	UnpackPoints   func(*Layout) []SDKPoint
	UnpackMetering func(*Layout) []SDKMetering
	PackProblem    func(index int, problem SDKProblem) *Problem
	UnpackProblem  func(*Problem) (SDKProblem, error)
	PackShape      func(SDKShape) *Shape
	UnpackShape    func(*Shape) SDKShape
}

// SDKConverters is a [Converters] that the SDK sets at init. It lets the agent use the SDK's conversions
// although the SDK does not export them. Use it through package wireconv, which gives it its types.
var SDKConverters any
