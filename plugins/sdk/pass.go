package sdk

import "context"

// Pass says how much of its axis a run must cover.
type Pass struct {
	// Length is in the axis's unit, or 0 if it is not known.
	Length float64
	// Tolerance is the share of Length by which a whole run can fall short, such as 0.01.
	Tolerance float64
}

// PassSink is a [Sink] for a stream whose runs are passes over a thing of known
// length, such as a rope. The sink that the agent gives to Receive is one.
type PassSink interface {
	Sink
	// BeginPass starts a run as Begin does, and stores its length with it.
	BeginPass(shape Shape, pass Pass)
	// Halted records that the source has stopped moving, and keeps the run open. The next samples continue from the
	// same position. Give a reason if the source may in fact still be moving without being sampled. It is added to the
	// run's own reason if the run is interrupted during the halt.
	Halted(reason string)
}

type startLengthKey struct{}

// StartLength tells a [Controller]'s Start the length that the user gave for this
// run. The agent stores it with the run even if the input does not ask for it.
func StartLength(ctx context.Context) (length float64, ok bool) {
	length, _ = ctx.Value(startLengthKey{}).(float64)
	return length, length > 0
}

// WithStartLength returns a context in which [StartLength] gives this length, for an input's tests.
func WithStartLength(ctx context.Context, length float64) context.Context {
	return context.WithValue(ctx, startLengthKey{}, length)
}
