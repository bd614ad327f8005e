package host

import (
	"errors"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// This file has the plain values that the agent's features hand to a plugin, and get back from it.

// ErrDeviceRemoved is returned for a device that has left the roll.
var ErrDeviceRemoved = errors.New("a reload has changed or removed the device")

// PollRequest asks for one poll of a device.
type PollRequest struct {
	Device  int
	Timeout time.Duration
	Trace   bool
}

// PollAnswer is the end of one poll, for code that handles few. The reading has its values, problems and device time.
type PollAnswer struct {
	Device  int
	Reading *sdk.Reading
	Trace   string
}

// FailedReading returns the reading of a poll that failed as a whole.
func FailedReading(points int, quality sdk.Quality, reason string) *sdk.Reading {
	return &sdk.Reading{
		Values:   make([]sdk.Value, points),
		Problems: []sdk.Problem{{Point: sdk.AllPoints, Quality: quality, Reason: reason}},
	}
}

// LogRequest asks for the next records of a device's log.
type LogRequest struct {
	From, To time.Time
	Limit    int
	Zone     *time.Location
	Cursor   string
}

// LogPage is the answer to a [LogRequest]. Each record has its corrected time in Slot.
type LogPage struct {
	Records []*sdk.Reading
	Cursor  string
	Done    bool
	Wait    time.Duration
}

// CheckRequest is values for a processor to check.
type CheckRequest struct {
	// Readings has only the values to check. Its rows follow each other in its Values, with nothing between them.
	Readings *frame.Frame
	Live     bool
	// LastGood returns a device's last Good values before these. A processor that has not seen a point yet is given
	// that value first.
	LastGood func(*sdk.Source) LastGood
}

// LastGood is the last Good value of each of a device's points.
type LastGood interface {
	At(point int) SlotValue
}

// Verdict says why a value of a [CheckRequest] does not pass. Uncertain means that the processor has failed on it.
type Verdict struct {
	Row, Point int
	Quality    sdk.Quality
	Reason     string
}

// SlotValue is a point's value at a slot. The zero SlotValue means that there is none.
type SlotValue struct {
	Slot  time.Time
	Value sdk.Value
}

// StreamStart replaces a stream's settings for one run.
type StreamStart struct {
	sdk.StartOptions
	// Length is what the run must cover. With 0 it is the input's own.
	Length float64
}

// StreamItem is the next thing that a stream input reports. One of its parts is set.
type StreamItem struct {
	Begin   *sdk.Shape
	Samples *StreamSamples
	Hole    *StreamHole
	Halted  bool
	Counts  map[string]int64
	End     *StreamEnd

	// Pass goes with Begin.
	Pass sdk.Pass
	// HaltDoubt goes with Halted. If it is set, it says why the source may not really have halted, but be moving
	// unobserved.
	HaltDoubt string
}

// StreamSamples are whole samples, packed as in a block.
type StreamSamples struct {
	Status uint32
	Data   []byte
}

// StreamHole stands for samples that were not seen.
type StreamHole struct {
	Samples int64
	Reason  string
}

// StreamEnd ends the open run, if there is one.
type StreamEnd struct {
	Reason string
	// Interrupted means that the sensor may have continued while the agent received nothing.
	Interrupted bool
}

// RunPart is the next part of a run, for an analyzer.
type RunPart struct {
	Run   *sdk.Run
	Begin bool
	// Baselines go with Begin, and are what an earlier run has left for this one.
	Baselines []*sdk.Event
	Blocks    []*sdk.Block
	// Halts are the samples before which the source halted, up to the end of the blocks.
	Halts []int64
	End   *sdk.RunEnd
}
