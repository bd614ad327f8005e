package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report/counter"
)

// A meter that jitters has a step to note at every other slot, so the notes of a report are bounded.
const (
	maxNotesInReport = 1_000_000
	maxNotesInRow    = 1000
	minNotesInRow    = 10
)

// limitForEach divides a budget by count, and clamps the result between lower and upper.
func limitForEach(budget, count, lower, upper int) int {
	return min(upper, max(lower, budget/max(1, count)))
}

func (sc *scope) noteOf(step counter.Step, device string) Note {
	return Note{
		Time:       sc.timeOf(step.To),
		Kind:       string(step.Kind),
		Amount:     step.Amount,
		Text:       step.Text,
		Device:     device,
		Correction: step.Correction,
	}
}

// joinFalling makes one step of each run of steps in which a counter counts down.
func joinFalling(steps []counter.Step) []counter.Step {
	isFalling := func(s counter.Step) bool { return s.Kind == counter.Unexplained && s.Remedy == counter.RemedyFalling }
	if !slices.ContainsFunc(steps, isFalling) {
		return steps
	}

	var joined []counter.Step
	for _, step := range steps {
		last := len(joined) - 1
		if last < 0 || !isFalling(step) || !isFalling(joined[last]) {
			joined = append(joined, step)
			continue
		}
		run := &joined[last]
		run.To = step.To
		run.After = step.After
		run.Amount = run.Amount.Add(step.Amount)
	}
	return joined
}

// noteList keeps the notes that matter most, and sums up the rest. What it
// keeps does not depend on the order in which the notes come.
type noteList struct {
	kept    []Note
	dropped map[string]*droppedNotes // by kind
}

type droppedNotes struct {
	first Note // with the sum of their amounts
	count int
}

func compareNotes(a, b Note) int {
	return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.Device, b.Device), cmp.Compare(a.Text, b.Text))
}

// noteRanks orders the kinds of note by importance, the most important first.
var noteRanks = map[string]int{
	string(counter.Unexplained): 0,
	string(counter.Inferred):    1,
	string(counter.Declared):    2,
	string(counter.Glitch):      3,
}

func (l *noteList) add(note Note, limit int) {
	l.kept = append(l.kept, note)
	if len(l.kept) >= 2*limit {
		l.trim(limit)
	}
}

func (l *noteList) join(other *noteList, limit int) {
	for _, note := range other.kept {
		l.add(note, limit)
	}
	for _, dropped := range other.dropped {
		l.drop(*dropped)
	}
}

func (l *noteList) trim(limit int) {
	if len(l.kept) <= limit {
		return
	}
	slices.SortFunc(l.kept, func(a, b Note) int {
		if a.Kind != b.Kind {
			return cmp.Compare(noteRanks[a.Kind], noteRanks[b.Kind])
		}
		return compareNotes(a, b)
	})
	for _, note := range l.kept[limit:] {
		first := Note{Time: note.Time, Kind: note.Kind, Amount: note.Amount}
		l.drop(droppedNotes{first: first, count: 1})
	}
	l.kept = l.kept[:limit]
}

func (l *noteList) drop(more droppedNotes) {
	if l.dropped == nil {
		l.dropped = map[string]*droppedNotes{}
	}
	dropped := l.dropped[more.first.Kind]
	if dropped == nil {
		l.dropped[more.first.Kind] = &more
		return
	}

	dropped.count += more.count
	dropped.first.Amount = dropped.first.Amount.Add(more.first.Amount)
	if more.first.Time.Before(dropped.first.Time) {
		dropped.first.Time = more.first.Time
	}
}

// list returns the notes in the order of their times, and then one for each kind of which some were dropped.
func (l *noteList) list(limit int) []Note {
	l.trim(limit)
	notes := l.kept
	slices.SortFunc(notes, compareNotes)
	if len(l.dropped) == 0 {
		return notes
	}

	for _, kind := range slices.Sorted(maps.Keys(l.dropped)) {
		note := l.dropped[kind].first
		note.Text = fmt.Sprintf("%d more of this kind from here on, with their amounts added up; a report of fewer devices or shorter rows lists them",
			l.dropped[kind].count)
		notes = append(notes, note)
	}
	return notes
}
