package completeness

import (
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// contextRuns is how many runs on each side of a period can affect what is expected in it: the runs of a row's
// neighbours, and the runs that show whether the farthest neighbour was polled.
const contextRuns = 2*neighbours + 2

// Track is what one ledger has of one device.
type Track struct {
	Key ledger.Key
	// Stretches has the slots of the period. Before and After have the slots around it that affect what is expected.
	Stretches     []Stretch
	Before, After []Stretch `json:",omitempty"`
	// Due is the first slot that is still to be polled, if the device is on the roll.
	Due time.Time
	// Schedule is the device's, if it is on the roll.
	Schedule clock.Schedule `json:",omitzero"`
	// Inherited has the periods of [ledger.Ledger.Inherited], whole.
	Inherited []ledger.Period `json:",omitempty"`
	// CopyEnds has the slot that was due when a copy ended. See [Track.AsCopy].
	CopyEnds []time.Time `json:",omitempty"`
}

// Stretch is a run, with an outlook that says whether backfill can still fill its points that are not Good.
type Stretch struct {
	ledger.Run
	Outlook string `json:",omitempty"`
	// Unrecorded says that no store has a record of the slots, though one should. See [Fleet].
	Unrecorded bool `json:"-"`
}

// Track returns the track that a ledger has under a name.
func (q Query) Track(l *ledger.Ledger, key ledger.Key) (Track, error) {
	state, err := l.State(key, q.Now)
	if err != nil {
		return Track{}, err
	}
	recordedTo := q.To
	if state != nil {
		recordedTo = earlier(q.To, state.Due)
	}

	runs, err := l.RunsAround(key, q.From, q.To, 1)
	if err != nil {
		return Track{}, err
	}
	// The runs around the period matter only if some of the period has no record.
	if !covers(runs, q.From, recordedTo) {
		runs, err = q.addContext(l, key, runs)
		if err != nil {
			return Track{}, err
		}
	}

	t := q.TrackOf(key, q.Overdue.addTo(runs, state))
	t.Inherited = l.Inherited(key)
	if state != nil {
		t.Due = state.Due
		t.Schedule = state.Schedule
	}
	return t, nil
}

// TrackOf cuts runs at the ends of the period.
func (q Query) TrackOf(key ledger.Key, runs []ledger.Run) Track {
	t := Track{Key: key, Stretches: make([]Stretch, 0, len(runs))}
	for _, run := range runs {
		if run.From.Before(q.From) {
			t.Before = append(t.Before, Stretch{Run: run.Within(run.From, q.From)})
		}
		if run.To.After(q.To) && !run.Last().Before(q.To) {
			t.After = append(t.After, Stretch{Run: run.Within(q.To, run.To)})
		}

		inside := run.Within(q.From, q.To)
		if inside.Slots() == 0 {
			continue
		}
		if inside.Quality == sdk.Good || q.Outlooks == nil {
			t.Stretches = append(t.Stretches, Stretch{Run: inside})
		} else {
			t.Stretches = append(t.Stretches, q.Outlooks(key, inside)...)
		}
	}
	return t
}

// covers reports whether runs leave no time of [from, to) without a record.
func covers(runs []ledger.Run, from, to time.Time) bool {
	for _, run := range runs {
		if run.From.After(from) {
			break
		}
		from = later(from, run.To)
	}
	return !from.Before(to)
}

// addContext widens the margin of the period's runs from one run to contextRuns.
func (q Query) addContext(l *ledger.Ledger, key ledger.Key, runs []ledger.Run) ([]ledger.Run, error) {
	if len(runs) == 0 {
		return nil, nil
	}

	var before, after []ledger.Run
	var err error
	if first := runs[0].From; first.Before(q.From) {
		before, err = l.RunsAround(key, first, first, contextRuns)
		if err != nil {
			return nil, err
		}
		before = slices.DeleteFunc(before, func(r ledger.Run) bool { return !r.From.Before(first) })
	}
	if last := runs[len(runs)-1].From; !last.Before(q.To) {
		after, err = l.RunsAround(key, last, last, contextRuns)
		if err != nil {
			return nil, err
		}
		after = slices.DeleteFunc(after, func(r ledger.Run) bool { return !r.From.After(last) })
	}
	return slices.Concat(before, runs, after), nil
}

// within returns the parts of some stretches whose slots start in [from, to).
func within(stretches []Stretch, from, to time.Time) []Stretch {
	var parts []Stretch
	for _, s := range stretches {
		s.Run = s.Within(from, to)
		if s.Slots() > 0 {
			parts = append(parts, s)
		}
	}
	return parts
}
