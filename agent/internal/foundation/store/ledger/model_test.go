package ledger

import (
	"database/sql"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// result is what became of a slot.
type result struct {
	A, B   sdk.Quality // of the two points
	Points int
	Outage bool
}

// model is a naive ledger of one device, with an entry for each slot that has a record. Its slots are a second long,
// so that a slot's number is its time.
type model map[int64]result

// modelRun is a run in a form that can be compared.
type modelRun struct {
	From, To int64
	Outcome  result
}

// runs returns the longest stretches of equal slots.
func (m model) runs() []modelRun {
	var runs []modelRun
	for _, slot := range slices.Sorted(maps.Keys(m)) {
		last := len(runs) - 1
		if last >= 0 && runs[last].To == slot && runs[last].Outcome == m[slot] {
			runs[last].To++
			continue
		}
		runs = append(runs, modelRun{From: slot, To: slot + 1, Outcome: m[slot]})
	}
	return runs
}

func (m model) runsWhere(matches func(modelRun) bool) []modelRun {
	var runs []modelRun
	for _, run := range m.runs() {
		if matches(run) {
			runs = append(runs, run)
		}
	}
	return runs
}

// takeBackOutage removes the slots after one that is being polled, as far as they are of the same outage.
func (m model) takeBackOutage(slot int64) {
	current := m[slot]
	if !current.Outage {
		return
	}
	for next := slot + 1; m[next] == current; next++ {
		delete(m, next)
	}
}

// trial does the same random things to a ledger and to the model.
type trial struct {
	t       *testing.T
	random  *rand.Rand
	sources []*sdk.Source
	ledger  *Ledger
	model   model
	// slots is how many slots it uses. Half of them are before 1970.
	slots int64
}

func (tr *trial) randomSlot() int64 { return tr.random.Int64N(tr.slots) - tr.slots/2 }

func (tr *trial) randomPeriod() (from, to int64) {
	from = tr.randomSlot()
	return from, from + 1 + tr.random.Int64N(12)
}

// randomSource seldom changes the points, so that runs can grow long.
func (tr *trial) randomSource() *sdk.Source {
	if tr.random.IntN(8) == 0 {
		return tr.sources[1]
	}
	return tr.sources[0]
}

// addMany adds readings at a spacing, in either order. They are all Good, or else as they come.
func (tr *trial) addMany() {
	slot := tr.randomSlot()
	spacing := []int64{1, 1, 2, 5, -1, -3}[tr.random.IntN(6)]
	allGood := tr.random.IntN(2) == 0
	for range tr.random.Int64N(tr.slots / 4) {
		if allGood {
			tr.model[slot] = result{A: sdk.Good, B: sdk.Good, Points: len(tr.sources[0].Points)}
			addAll(tr.t, tr.ledger, backfilled(tr.sources[0], slot))
		} else {
			tr.addReading(tr.sources[0], slot)
		}
		slot += spacing
	}
}

func (tr *trial) addReading(source *sdk.Source, slot int64) {
	reading := polled(source, slot, sdk.Good)
	went := result{A: sdk.Good, B: sdk.Good, Points: len(source.Points)}
	switch tr.random.IntN(6) {
	case 0:
		reading = polled(source, slot, sdk.BadTimeout)
		went.A = sdk.BadTimeout
		went.B = sdk.BadTimeout
	case 1:
		reading.Problems = []sdk.Problem{{Point: 1, Quality: sdk.Uncertain}}
		went.B = sdk.Uncertain
	}

	if tr.random.IntN(3) == 0 {
		tr.model.takeBackOutage(slot)
	} else {
		reading.Flags = sdk.Backfilled
	}
	tr.model[slot] = went
	addAll(tr.t, tr.ledger, reading)
}

func (tr *trial) addOutage() {
	source := tr.randomSource()
	from, to := tr.randomPeriod()
	for slot := from; slot < to; slot++ {
		tr.model[slot] = result{A: sdk.BadOutOfService, B: sdk.BadOutOfService, Points: len(source.Points), Outage: true}
	}
	addAll(tr.t, tr.ledger, outage(source, from, to))
}

func (tr *trial) expect(question string, want []modelRun, runs []Run, err error) {
	tr.t.Helper()
	must(tr.t, err)
	var got []modelRun
	for _, r := range runs {
		q := r.Qualities()
		went := result{A: q.Point("a"), B: q.Point("b"), Points: len(r.Layout.Names), Outage: r.Outage}
		got = append(got, modelRun{From: r.From.Unix(), To: r.To.Unix(), Outcome: went})
	}
	if !slices.Equal(got, want) {
		tr.t.Fatalf("%s (-model +ledger):\n%s", question, cmp.Diff(want, got))
	}
}

func (tr *trial) checkRuns(from, to int64) {
	want := tr.model.runsWhere(func(r modelRun) bool { return r.From < to && r.To > from })
	runs, err := tr.ledger.Runs(meter, second(from), second(to))
	tr.expect(fmt.Sprint("the runs from ", from, " to ", to), want, runs, err)
}

func (tr *trial) checkRunsBefore(slot int64, limit int) {
	want := tr.model.runsWhere(func(r modelRun) bool { return r.From < slot })
	slices.Reverse(want)
	runs, err := tr.ledger.RunsBefore(meter, second(slot), limit)
	tr.expect(fmt.Sprint(limit, " runs before ", slot), want[:min(limit, len(want))], runs, err)
}

func (tr *trial) checkRunsAround(from, to int64, margin int) {
	all := tr.model.runs()
	first := len(tr.model.runsWhere(func(r modelRun) bool { return r.From < from }))
	end := len(tr.model.runsWhere(func(r modelRun) bool { return r.From < to }))
	want := all[max(0, first-margin):min(len(all), end+margin)]
	runs, err := tr.ledger.RunsAround(meter, second(from), second(to), margin)
	tr.expect(fmt.Sprint(margin, " runs around ", from, " to ", to), want, runs, err)
}

func (tr *trial) checkTaken(slot int64) {
	went, recorded := tr.model[slot]
	taken, err := tr.ledger.Taken(tr.sources[0], second(slot))
	if err != nil || taken != (recorded && !went.Outage) {
		tr.t.Fatalf("for slot %d with %+v, Taken gives %v and %v", slot, went, taken, err)
	}
}

func (tr *trial) checkClip(from, to int64) {
	var want, got []int64
	for slot := from; slot < to; slot++ {
		if _, recorded := tr.model[slot]; !recorded {
			want = append(want, slot)
		}
	}
	parts, err := tr.ledger.Clip(outage(tr.sources[0], from, to))
	must(tr.t, err)
	for _, part := range parts {
		for slot := part.From.Unix(); slot < part.To.Unix(); slot++ {
			got = append(got, slot)
		}
	}
	if !slices.Equal(got, want) {
		tr.t.Fatalf("from %d to %d, Clip leaves the slots %v, want %v", from, to, got, want)
	}
}

func (tr *trial) askOneQuestion() {
	from, to := tr.randomPeriod()
	count := 1 + tr.random.IntN(3)
	switch tr.random.IntN(5) {
	case 0:
		tr.checkRuns(from, to)
	case 1:
		tr.checkRunsBefore(from, count)
	case 2:
		tr.checkRunsAround(from, to, count)
	case 3:
		tr.checkTaken(from)
	default:
		tr.checkClip(from, to)
	}
}

func TestTheLedgerAgreesWithAModelOfSingleSlots(t *testing.T) {
	m := meterEvery(1)
	wider := meterEvery(1)
	wider.Points = append(wider.Points, sdk.Point{Name: "c", Type: sdk.Float})

	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			tr := &trial{t: t, random: rand.New(rand.NewPCG(seed, 1)), sources: []*sdk.Source{m, wider}, model: model{}}
			// The larger trials fill several chunks.
			tr.slots = []int64{90, 90, 1500}[seed%3]
			tr.run(newDatabase(t))
		})
	}
}

func (tr *trial) run(db *sql.DB) {
	t := tr.t
	tr.ledger = load(t, db)
	for range 150 {
		switch choice := tr.random.IntN(12); {
		case choice < 6:
			tr.addReading(tr.randomSource(), tr.randomSlot())
		case choice < 8:
			tr.addOutage()
		case choice < 10:
			tr.addMany()
		case choice < 11:
			must(t, tr.ledger.Save(1, 1))
		default:
			must(t, tr.ledger.Save(1, 1))
			must(t, Schema.Check(db))
			tr.ledger = load(t, db)
			tr.checkRuns(-10*tr.slots, 10*tr.slots)
		}
		tr.askOneQuestion()
	}
	tr.checkRuns(-10*tr.slots, 10*tr.slots)
}
