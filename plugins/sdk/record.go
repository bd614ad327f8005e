package sdk

import (
	"slices"
	"time"
)

// Record is what the agent stores and outputs receive: a [*Reading],
// [*Outage], [*Event] or [*Block]. An output is sent only the kinds that it declares; see [Kinds].
type Record interface {
	// Kind is the name by which an output's `kinds` selects the record.
	Kind() Kind
	// AppendJSON appends the record as one line of JSON, without the newline.
	AppendJSON(b []byte) []byte
	record()
}

// Kind names a type of record.
type Kind string

// The kinds of record.
const (
	KindReading Kind = "reading"
	KindOutage  Kind = "outage"
	KindEvent   Kind = "event"
	KindBlock   Kind = "block"
)

// Point is one quantity that a device measures.
type Point struct {
	Name    string
	Type    Type
	Unit    string
	Counter bool // the value is a running total
}

// Source is a device as it was configured when a record was made. Many records
// share one Source, so it must not be changed, and its address can key a cache.
type Source struct {
	Site, Input, Device string
	Tags                map[string]string
	Points              []Point
	// Slot n starts at the Unix epoch + Offset + n × Interval.
	Interval, Offset time.Duration
	// Meter is nil for a device of which nothing is declared.
	Meter *Meter
}

// AllPoints is the [Problem.Point] of a poll that failed as a whole.
const AllPoints = -1

// Problem says why a point has no Good value.
type Problem struct {
	Point   int // index into the points, or AllPoints
	Quality Quality
	Flags   ProblemFlags
	Reason  string
	Suspect Value // the value that failed a check, if there was one
}

// Reading is one device at one slot. Each point has either a value or a problem.
// Its key is the source's site, input and device, and the slot.
type Reading struct {
	Source *Source // nil in [Input.Read]
	// Slot is the planned time, under which the reading is filed.
	Slot time.Time
	// CollectedAt is when the answer arrived, or the poll was given up.
	CollectedAt time.Time
	// DeviceTime is the device's own time, if it gave one. An input may set it;
	// see [MaxClockLead].
	DeviceTime time.Time
	// Revision counts from 1, and the highest revision of a slot is the valid one. A reading flagged ClockSuspect has
	// revision 0: it is an anomaly, has no Good value, and must not replace what is stored for its slot.
	Revision int
	Flags    Flags
	// Values has one entry for each point: a Good value, or the zero Value.
	Values []Value
	// Problems is in the order of the points, or is one entry for AllPoints.
	Problems []Problem
}

// Kind returns KindReading.
func (*Reading) Kind() Kind { return KindReading }
func (*Reading) record()    {}

// Quality returns the worst quality of the reading's points.
func (r *Reading) Quality() Quality {
	worst := Good
	for _, p := range r.Problems {
		worst = WorseQuality(worst, p.Quality)
	}
	return worst
}

// SetFloat gives a value to the point with this index.
func (r *Reading) SetFloat(point int, v float64) { r.Values[point] = FloatValue(v) }

// SetInt gives a value to the point with this index.
func (r *Reading) SetInt(point int, v int64) { r.Values[point] = IntValue(v) }

// SetUint gives a value to the point with this index.
func (r *Reading) SetUint(point int, v uint64) { r.Values[point] = UintValue(v) }

// SetBool gives a value to the point with this index.
func (r *Reading) SetBool(point int, v bool) { r.Values[point] = BoolValue(v) }

// SetString gives a value to the point with this index.
func (r *Reading) SetString(point int, v string) { r.Values[point] = StringValue(v) }

// SetProblem says why one point has no Good value. A value that the point already has moves into the problem as its
// suspect. A value that is set afterwards is dropped, so an input that retries should set the problem only after its
// last attempt.
func (r *Reading) SetProblem(point int, q Quality, reason string) {
	p := Problem{Point: point, Quality: q, Reason: reason, Suspect: r.Values[point]}
	r.Values[point] = Value{}
	at, found := slices.BinarySearchFunc(r.Problems, point, func(p Problem, point int) int { return p.Point - point })
	if found {
		r.Problems[at] = p
	} else {
		r.Problems = slices.Insert(r.Problems, at, p)
	}
}

// Outage is a device's slots [From, To) that have no reading. Its key is the
// source's site, input and device, and From.
type Outage struct {
	Source   *Source
	From, To time.Time
	Quality  Quality
	Reason   string
}

// Kind returns KindOutage.
func (*Outage) Kind() Kind { return KindOutage }
func (*Outage) record()    {}

// Event is something that happened, such as a flaw or the end of a run. Its key
// is its ID. No two events of one agent have the same Time.
type Event struct {
	Type, ID    string
	Site, Input string
	Device, Run string // where they apply
	Time        time.Time
	Fields      map[string]Value
}

// Kind returns KindEvent.
func (*Event) Kind() Kind { return KindEvent }
func (*Event) record()    {}
