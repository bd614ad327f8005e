package completeness

import (
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
)

// contextRuns is how many runs on each side of a period can affect what is expected in it: the runs of a row's
// neighbours, and the runs that show whether the farthest neighbour was polled.
const contextRuns = max(2*neighbours+2, ledger.ContextRuns)

// Track is what one ledger has of one device. Its stretches can be folded; see [ledger.Run.IsFolded].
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
	// ShareOutlooks takes the place of Outlook if the run has a mix with its places. It has that of each share.
	ShareOutlooks []string `json:",omitempty"`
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

	history := l.History(key)
	runs, err := history.Folded(q.From, q.To, 1)
	if err != nil {
		return Track{}, err
	}
	// The runs around the period matter only if some of the period has no record.
	if !covers(runs, q.From, recordedTo) {
		runs, err = history.Folded(q.From, q.To, 1+contextRuns)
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
		if inside.Slots() > 0 {
			t.Stretches = q.appendWithOutlooks(t.Stretches, key, inside)
		}
	}
	return t
}

// covers reports whether runs leave no time of [from, to) without a record.
func covers(runs []ledger.Run, from, to time.Time) bool {
	for _, run := range runs {
		if run.From.After(from) || run.SlotLength > 0 {
			break
		}
		from = later(from, run.To)
	}
	return !from.Before(to)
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
