// Package gaps computes completeness from the ledger. A gap is not a record: it
// is slots that are not all Good now, and backfill can close it.
package gaps

import (
	"maps"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/backfill"
	"github.com/rollcall-agent/rollcall/agent/internal/fleet"
	"github.com/rollcall-agent/rollcall/agent/internal/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Count is slots: those for which a device was configured, and the Good ones.
type Count struct {
	Expected int64 `json:"expected"`
	Good     int64 `json:"good"`
}

func (c *Count) add(slots int64, good bool) {
	if c.Expected += slots; good {
		c.Good += slots
	}
}

// Gap is the slots in [From, To), which have one quality.
type Gap struct {
	From    time.Time   `json:"from"`
	To      time.Time   `json:"to"`
	Quality sdk.Quality `json:"quality"`
	Slots   int64       `json:"slots"`
	// Points is empty when the gap is in all of them.
	Points  []string `json:"points,omitempty"`
	Reason  string   `json:"reason"`
	Outlook string   `json:"outlook"`
}

// Point is one point's completeness.
type Point struct {
	Point string `json:"point"`
	Count
}

// Device is one device's completeness. A slot is Good when all its points are.
type Device struct {
	Site   string `json:"site"`
	Input  string `json:"input"`
	Device string `json:"device"`
	Count
	// Uncounted is the slots that the device would have had while it was not
	// configured, and for which no value was brought in, as between imported rows.
	Uncounted int64   `json:"uncounted"`
	Points    []Point `json:"points"`
	Gaps      []Gap   `json:"gaps"`
}

// Total is the sum over a site's devices, or an input's.
type Total struct {
	Site  string `json:"site"`
	Input string `json:"input,omitempty"`
	Count
}

// Report is the completeness of a period.
type Report struct {
	Sites   []Total  `json:"sites"`
	Inputs  []Total  `json:"inputs"`
	Devices []Device `json:"devices"`
	// Unreachable is the members of a fleet whose slots it lacks.
	Unreachable fleet.Unreachable `json:"unreachable,omitempty"`
}

// Query selects slots.
type Query struct {
	From, To, Now time.Time
	Device        func(ledger.Key) bool
	Point         func(name string) bool
	Overdue       Overdue
	// FromFirst says that the period begins with each device's first record.
	FromFirst bool
}

// Track is what a ledger has of one device in a period.
type Track struct {
	Key       ledger.Key
	Stretches []Stretch
	// Due is the first slot that is still to be polled, if the device is on the roll.
	Due time.Time
}

// Stretch is a run, and what will become of its points that are not Good.
type Stretch struct {
	ledger.Run
	Outlook string `json:",omitempty"`
}

// Runs returns the track without its outlooks.
func (t Track) Runs() []ledger.Run {
	runs := make([]ledger.Run, len(t.Stretches))
	for i, s := range t.Stretches {
		runs[i] = s.Run
	}
	return runs
}

// Compute lists the devices that have slots in the period.
func Compute(l *ledger.Ledger, prospects *backfill.Prospects, q Query) (Report, error) {
	report := Sum(nil, q)
	err := eachTrack(l, prospects, q, func(t Track) { report.add(t, q) })
	return report, err
}

// Tracks is the first half of [Compute], for [Merge] to join with other ledgers'.
func Tracks(l *ledger.Ledger, prospects *backfill.Prospects, q Query) (tracks []Track, err error) {
	err = eachTrack(l, prospects, q, func(t Track) { tracks = append(tracks, t) })
	return tracks, err
}

// Sum is the second half of [Compute].
func Sum(tracks []Track, q Query) Report {
	report := Report{Sites: []Total{}, Inputs: []Total{}, Devices: []Device{}}
	for _, t := range tracks {
		report.add(t, q)
	}
	return report
}

func eachTrack(l *ledger.Ledger, prospects *backfill.Prospects, q Query, yield func(Track)) error {
	for _, key := range slices.DeleteFunc(l.Keys(), func(k ledger.Key) bool { return !q.Device(k) }) {
		state, err := l.State(key, q.Now)
		if err != nil {
			return err
		}
		runs, err := l.Runs(key, q.From, q.To)
		if err != nil {
			return err
		}
		t := Track{Key: key, Stretches: slices.Grow([]Stretch(nil), len(runs))}
		if state != nil {
			t.Due = state.Due
		}
		runs = q.Overdue.Append(runs, state)
		for _, run := range divide(runs, q.Now.Add(-prospects.Window)) {
			s := Stretch{Run: run.Within(q.From, q.To)}
			if s.Slots() == 0 {
				continue
			} else if s.Quality != sdk.Good {
				s.Outlook = prospects.Outlook(key, s.Run, q.Point, q.Now)
			}
			t.Stretches = append(t.Stretches, s)
		}
		yield(t)
	}
	return nil
}

func (r *Report) add(t Track, q Query) {
	d := compute(t, q)
	if d.Expected == 0 {
		return
	}
	from, to, runs := q.From, q.To, t.Stretches
	if q.FromFirst {
		from = runs[0].From
	}
	// The slots that are still to be polled are not missing.
	switch open := to.After(q.Now); {
	case !t.Due.IsZero() && to.After(t.Due):
		to = t.Due
	case open && q.FromFirst:
		to = runs[len(runs)-1].To
	case open:
		to = q.Now
	}
	d.Uncounted = uncounted(runs, from, to)
	r.Devices = append(r.Devices, d)
	r.Sites, r.Inputs = addTo(r.Sites, t.Key.Site, "", d), addTo(r.Inputs, t.Key.Site, t.Key.Input, d)
}

// uncounted returns the slots of [from, to) that lie in none of the runs.
func uncounted(runs []Stretch, from, to time.Time) (slots int64) {
	for _, run := range runs {
		if !run.From.Before(to) {
			break
		}
		if from.Before(run.From) {
			slots += run.Schedule().Count(from, run.From)
		}
		if run.To.After(from) {
			from = run.To
		}
	}
	return slots + runs[len(runs)-1].Schedule().Count(from, to)
}

func addTo(totals []Total, site, input string, d Device) []Total {
	if n := len(totals); n == 0 || totals[n-1].Site != site || totals[n-1].Input != input {
		totals = append(totals, Total{Site: site, Input: input})
	}
	total := &totals[len(totals)-1]
	total.Expected, total.Good = total.Expected+d.Expected, total.Good+d.Good
	return totals
}

func compute(t Track, q Query) Device {
	d := Device{Site: t.Key.Site, Input: t.Key.Input, Device: t.Key.Device, Gaps: []Gap{}}
	points := map[string]*Count{}
	for _, run := range t.Stretches {
		gap, qualities, selected := Gap{From: run.From, To: run.To, Slots: run.Slots(), Reason: run.Reason}, run.Qualities(), 0
		for _, name := range run.Layout.Names {
			if !q.Point(name) || gap.Slots == 0 {
				continue
			}
			if selected++; points[name] == nil {
				points[name] = &Count{}
			}
			quality := qualities.Point(name)
			if points[name].add(gap.Slots, quality == sdk.Good); quality != sdk.Good {
				gap.Quality, gap.Points = max(gap.Quality, quality), append(gap.Points, name)
			}
		}
		if selected == 0 {
			continue
		}
		if d.add(gap.Slots, gap.Points == nil); gap.Points == nil {
			continue
		}
		if len(gap.Points) == len(run.Layout.Names) {
			gap.Points = nil
		}
		if gap.Quality != run.Quality { // the ledger has the reason of the worst point only
			gap.Reason = ""
		}
		gap.Outlook = run.Outlook
		d.Gaps = extend(d.Gaps, gap)
	}
	for _, name := range slices.Sorted(maps.Keys(points)) {
		d.Points = append(d.Points, Point{name, *points[name]})
	}
	return d
}

// divide cuts the run that the window begins in, whose parts have different outlooks.
func divide(runs []ledger.Run, at time.Time) []ledger.Run {
	i := slices.IndexFunc(runs, func(r ledger.Run) bool { return r.From.Before(at) && r.Last().Compare(at) >= 0 })
	if i < 0 {
		return runs
	}
	return slices.Concat(runs[:i], []ledger.Run{runs[i].Within(runs[i].From, at), runs[i].Within(at, runs[i].To)}, runs[i+1:])
}

// extend adds a gap, or lengthens the last one if it goes on in the same way.
func extend(gaps []Gap, gap Gap) []Gap {
	if n := len(gaps); n > 0 {
		if last := &gaps[n-1]; last.To.Equal(gap.From) && last.Quality == gap.Quality && last.Outlook == gap.Outlook && slices.Equal(last.Points, gap.Points) {
			last.To, last.Slots = gap.To, last.Slots+gap.Slots
			return gaps
		}
	}
	return append(gaps, gap)
}
