package host

import (
	"sync"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Answers is the ends of some polls. Whoever receives it calls Release.
type Answers struct {
	// Devices has the device of each row of Frame.
	Devices []int
	// Frame has the values, problems and device time of each answer.
	Frame *frame.Frame
	// Traces is by device, for the polls that asked for one.
	Traces map[int]string
}

var answersPool = sync.Pool{New: func() any { return &Answers{Frame: &frame.Frame{}} }}

// NewAnswers returns an empty Answers, which has the memory of a released one if there is any.
func NewAnswers() *Answers { return answersPool.Get().(*Answers) }

// Release gives up the answers, which must not be used afterwards.
func (a *Answers) Release() {
	a.Devices = a.Devices[:0]
	a.Frame.Reset()
	a.Traces = nil
	answersPool.Put(a)
}

// AddFailure appends the answer of a poll that failed as a whole.
func (a *Answers) AddFailure(device, points int, quality sdk.Quality, reason string) {
	a.Devices = append(a.Devices, device)
	a.Frame.Add(frame.Row{Problems: []sdk.Problem{{Point: sdk.AllPoints, Quality: quality, Reason: reason}}}, points)
}

// At returns a copy of one answer.
func (a *Answers) At(i int) PollAnswer {
	device := a.Devices[i]
	return PollAnswer{Device: device, Reading: a.Frame.Reading(&a.Frame.Rows[i]), Trace: a.Traces[device]}
}

func (a *Answers) setTrace(device int, trace string) {
	if a.Traces == nil {
		a.Traces = map[int]string{}
	}
	a.Traces[device] = trace
}

// truncate keeps the first n answers.
func (a *Answers) truncate(n int) {
	clear(a.Frame.Rows[n:])
	a.Frame.Rows = a.Frame.Rows[:n]
	a.Devices = a.Devices[:n]
}
