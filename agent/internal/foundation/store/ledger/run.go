package ledger

import (
	"cmp"
	"encoding/json"
	"slices"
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
	// Joined says that the first slot is the one from which the device was to be polled, when it was put on
	// the roll or given another schedule. So any time without a record just before it is no loss.
	Joined bool `json:",omitempty"`
}

// Layout is the names of a device's points at one time.
type Layout struct {
	Names []string
	ID    int64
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
	return int64(uint64(r.To.UnixNano()-r.From.UnixNano()-1)/uint64(r.Interval)) + 1
}

// Last returns the run's last slot.
func (r Run) Last() time.Time { return r.Schedule().Slot(r.To.Add(-1)) }

// Problems returns the quality of each point that is not Good.
func (r Run) Problems() map[string]sdk.Quality {
	problems := map[string]sdk.Quality{}
	qualityOf := r.Qualities()
	for _, name := range r.Layout.Names {
		if q := qualityOf.Point(name); q != sdk.Good {
			problems[name] = q
		}
	}
	return problems
}

// Qualities is those of a run's points. It costs nothing where they are all alike.
type Qualities struct {
	problems map[string]sdk.Quality
	rest     sdk.Quality
}

// Qualities returns those of the run's points.
func (r Run) Qualities() Qualities {
	if r.Quality != sdk.Good && r.Points != "" {
		var problems map[string]sdk.Quality
		if json.Unmarshal([]byte(r.Points), &problems) == nil {
			return Qualities{problems, sdk.Good}
		}
	}
	return Qualities{rest: r.Quality}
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

// continues reports whether next goes on where r ends, in the same way.
func (r Run) continues(next Run) bool {
	return r.To.Equal(next.From) && r.Interval == next.Interval && next.From.Sub(r.From)%r.Interval == 0 &&
		r.Quality == next.Quality && r.Points == next.Points && r.Layout == next.Layout && r.Outage == next.Outage
}

func runOfReading(r *sdk.Reading) Run {
	run := Run{From: r.Slot, To: r.Slot.Add(r.Source.Interval), Interval: r.Source.Interval, Quality: r.Quality()}
	if len(r.Problems) == 0 {
		return run
	}
	run.Reason = r.Problems[slices.IndexFunc(r.Problems, func(p sdk.Problem) bool { return p.Quality == run.Quality })].Reason
	if r.Problems[0].Point != sdk.AllPoints {
		points := map[string]sdk.Quality{}
		for _, p := range r.Problems {
			points[r.Source.Points[p.Point].Name] = p.Quality
		}
		text, _ := json.Marshal(points) // names and qualities always marshal
		run.Points = string(text)
	}
	return run
}

func runOfOutage(o *sdk.Outage) Run {
	return Run{From: o.From, To: o.To, Interval: o.Source.Interval, Quality: o.Quality, Reason: o.Reason, Outage: true}
}

// overlapping returns the bounds of the runs that reach into [from, to).
// Runs are in order and do not overlap each other.
func overlapping(runs []Run, from, to time.Time) (first, end int) {
	first = len(runs)
	for first > 0 && runs[first-1].To.After(from) {
		first--
	}
	for end = first; end < len(runs) && runs[end].From.Before(to); {
		end++
	}
	return first, end
}

// insert puts a run in its place, in the stead of what was there.
func insert(runs []Run, run Run) []Run {
	first, end := overlapping(runs, run.From, run.To)
	if first < end && runs[first].From.Equal(run.From) && runs[first].Joined {
		run.Joined = true
	}
	at := first
	pieces := append(make([]Run, 0, 3), run)
	if first < end {
		if after := runs[end-1]; after.Schedule().Ceil(run.To).Before(after.To) {
			after.From = after.Schedule().Ceil(run.To)
			after.Joined = false
			pieces = append(pieces, after)
		}
		if before := runs[first]; before.From.Before(run.From) {
			before.To = run.From
			pieces = slices.Insert(pieces, 0, before)
			at = at + 1
		}
	}
	runs = slices.Replace(runs, first, end, pieces...)
	for i := min(at+1, len(runs)-1); i >= max(at, 1); i-- {
		if runs[i-1].continues(runs[i]) {
			runs[i-1].To = runs[i].To
			runs = slices.Delete(runs, i, i+1)
		}
	}
	return runs
}
