package ledger

import (
	"errors"
	"slices"
	"testing"
	"time"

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

func TestAMissingRowIsAnErrorAndNoGap(t *testing.T) {
	for _, removal := range []string{
		"DELETE FROM tails",
		"DELETE FROM chunks WHERE start = (SELECT start FROM chunks ORDER BY start LIMIT 1)",
		"DELETE FROM chunks WHERE start = (SELECT start FROM chunks ORDER BY start LIMIT 1 OFFSET 1)",
		"DELETE FROM chunks WHERE start = (SELECT max(start) FROM chunks)",
	} {
		_, db := flakyLedger(t, 20*daySeconds)
		_, err := db.Exec(removal)
		must(t, err)

		l, _, _, err := Load(db)
		if err == nil {
			_, err = l.Runs(meter, firstTime, lastTime)
			l.Close()
		}
		if !errors.Is(err, ErrMissing) || Schema.Check(db) == nil {
			t.Errorf("after %s, the error is %v, and a check gives %v", removal, err, Schema.Check(db))
		}
	}
}

func TestASalvageCostsOnlyTheRowThatWasHit(t *testing.T) {
	const end = 20 * daySeconds
	for removal, maxLost := range map[string]int64{
		"DELETE FROM tails": maxTailAge / int64(10*time.Second),
		"DELETE FROM chunks WHERE start = (SELECT start FROM chunks ORDER BY start LIMIT 1 OFFSET 1)": end / 10 / 2,
	} {
		l, db := flakyLedger(t, end)
		addAll(t, l, polled(meterEvery(10), end, sdk.Uncertain))
		must(t, l.Save(1, 2))
		want := qualitiesOf(t, l)
		_, err := db.Exec(removal)
		must(t, err)

		got := qualitiesOf(t, load(t, salvage(t, db)))
		for slot, quality := range got {
			if want[slot] != quality {
				t.Fatalf("after %s, slot %d is %v and not %v", removal, slot, quality, want[slot])
			}
		}
		if lost := int64(len(want) - len(got)); lost == 0 || lost > maxLost {
			t.Errorf("%s costs %d slots", removal, lost)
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

	var periods []Period
	must(t, l.Uncertain(firstTime, func(p Period) { periods = append(periods, p) }))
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
