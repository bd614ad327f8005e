package ledger

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Run is a device's consecutive slots that all went the same way. They start
// at From, From + Interval and so on, up to but not including To.
type Run struct {
	From, To time.Time
	Interval time.Duration
	Quality  sdk.Quality
	// Points is a JSON object with the quality of each point that is not Good.
	// It is empty when Quality holds for all the points.
	Points string
	Layout *Layout
	Reason string // of the first slot
	Outage bool   // the slots have no readings
	// Joined says that the run begins at the device's first slot after it was put on the roll or given another
	// schedule. The device was not expected to have records just before that, so their absence is not a gap.
	Joined bool `json:",omitempty"`

	// Mix is set if the slots have readings that went in different ways. Quality is then the worst of them. Only
	// [History.Folded] gives such runs, but for those of which only counts are left: see [Run.IsCounted].
	Mix *Mix `json:",omitempty"`
	// SlotLength is set if the run stands for evenly spaced slots of this length, with no record between them. Interval
	// is then their spacing. Only [History.Folded] gives such runs.
	SlotLength time.Duration `json:",omitempty"`
}

// Schedule returns the schedule of the run's slots.
func (r Run) Schedule() clock.Schedule {
	return clock.Schedule{Interval: r.Interval, Offset: time.Duration(r.From.UnixNano()) % r.Interval}
}

// Slots returns the number of slots in the run.
func (r Run) Slots() int64 {
	if !r.From.Before(r.To) {
		return 0
	}
	// The length is unsigned, since that of a run of centuries does not fit an int64.
	length := uint64(r.To.UnixNano() - r.From.UnixNano())
	return int64((length-1)/uint64(r.Interval)) + 1
}

// Last returns the run's last slot.
func (r Run) Last() time.Time { return r.Schedule().Slot(r.To.Add(-time.Nanosecond)) }

// Problems returns the quality of each point that is not Good.
func (r Run) Problems() map[string]sdk.Quality {
	problems := map[string]sdk.Quality{}
	qualities := r.Qualities()
	for _, name := range r.Layout.Names {
		if quality := qualities.Point(name); quality != sdk.Good {
			problems[name] = quality
		}
	}
	return problems
}

// Qualities has the quality of each of a run's points. It allocates nothing if all points have the same quality.
type Qualities struct {
	problems map[string]sdk.Quality
	rest     sdk.Quality
}

// Qualities returns the qualities of the run's points.
func (r Run) Qualities() Qualities {
	if r.Quality == sdk.Good || r.Points == "" {
		return Qualities{rest: r.Quality}
	}
	var problems map[string]sdk.Quality
	if err := json.Unmarshal([]byte(r.Points), &problems); err != nil {
		return Qualities{rest: r.Quality}
	}
	return Qualities{problems: problems, rest: sdk.Good}
}

// Point returns the quality of a point of the run's layout.
func (q Qualities) Point(name string) sdk.Quality { return cmp.Or(q.problems[name], q.rest) }

// Within returns the part of the run whose slots start in [from, to). It can have none.
func (r Run) Within(from, to time.Time) Run {
	if from.After(r.From) {
		r.From = r.Schedule().Ceil(from)
		r.Joined = false
	}
	if to.Before(r.To) {
		r.To = r.Schedule().Ceil(to)
	}
	return r
}
