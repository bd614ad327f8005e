package ledger

import (
	"errors"
	"slices"
	"testing"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestASavedLedgerKeepsItsPositionItsRollAndWhereDevicesJoined(t *testing.T) {
	db := newDatabase(t)
	l := load(t, db)
	m := meterEvery(10)
	l.SetRoll([]Enrollment{{Source: m, First: second(0)}})
	addAll(t, l, polled(m, 0, sdk.Good), outage(m, 10, 20))
	l.SetRoll(nil)
	l.SetRoll([]Enrollment{{Source: m, First: second(50)}})
	addAll(t, l, outage(m, 50, 70), polled(m, 70, sdk.BadTimeout))
	must(t, l.Save(3, 7))

	loaded, segment, sequence, err := Load(db)
	must(t, err)
	defer loaded.Close()
	if segment != 3 || sequence != 7 {
		t.Errorf("the position is %d.%d", segment, sequence)
	}
	expectRuns(t, loaded, "0-10/10 good joined", "10-20/10 outage", "50-70/10 outage joined", "70-80/10 bad")
	roll, err := loaded.Roll(second(75))
	if err != nil || len(roll) != 1 || roll[0].Due.Unix() != 80 {
		t.Errorf("the roll is %+v, with the error %v", roll, err)
	}
}

func TestAMissingRunIsAnErrorAndNoGap(t *testing.T) {
	for n := range int64(10) {
		_, db := savedLedger(t)
		_, err := db.Exec("DELETE FROM runs WHERE start = ?", hour(n).UnixNano())
		must(t, err)

		l, _, _, err := Load(db)
		if err == nil {
			_, err = l.Runs(meter, hour(0), hour(10))
			l.Close()
		}
		if !errors.Is(err, ErrMissing) {
			t.Errorf("without the run of hour %d, the error is %v", n, err)
		}
	}
}

func TestUncertainFindsWholeReadingsAndSinglePoints(t *testing.T) {
	l := load(t, newDatabase(t))
	m := meterEvery(10)
	mixed := polled(m, 30, sdk.Good)
	mixed.Problems = []sdk.Problem{{Point: 0, Quality: sdk.Uncertain}, {Point: 1, Quality: sdk.BadTimeout}}
	addAll(t, l, polled(m, 0, sdk.Uncertain), polled(m, 10, sdk.Good), polled(m, 20, sdk.UncertainSensorNotAccurate), mixed)
	must(t, l.Save(1, 1))

	periods, err := l.Uncertain()
	must(t, err)
	want := []Period{{From: second(0), To: second(10)}, {From: second(30), To: second(40)}}
	if !slices.Equal(periods, want) {
		t.Errorf("the periods are %v", periods)
	}
}

func TestASaveUnderAReaderDoublesNoSlot(t *testing.T) {
	questions := map[string]func(*Ledger) ([]Run, error){
		"Runs":       func(l *Ledger) ([]Run, error) { return l.Runs(meter, second(0), second(30)) },
		"RunsAround": func(l *Ledger) ([]Run, error) { return l.RunsAround(meter, second(0), second(30), 1) },
		"RunsBefore": func(l *Ledger) ([]Run, error) {
			runs, err := l.RunsBefore(meter, second(30), 5)
			slices.Reverse(runs)
			return runs, err
		},
	}
	for name, ask := range questions {
		t.Run(name, func(t *testing.T) {
			db := newDatabase(t)
			source := meterEvery(10)
			writer := load(t, db)
			addAll(t, writer, polled(source, 0, sdk.Good), outage(source, 10, 20))
			must(t, writer.Save(1, 2))
			reader := load(t, db)

			// The first run keeps its start, and grows over the outage that the reader has in memory.
			addAll(t, writer, backfilled(source, 10))
			must(t, writer.Save(1, 3))

			runs, err := ask(reader)
			must(t, err)
			want := []string{"0-10/10 good", "10-20/10 outage"}
			if got := describe(runs); !slices.Equal(got, want) {
				t.Errorf("the runs are %q, want %q", got, want)
			}
		})
	}
}
