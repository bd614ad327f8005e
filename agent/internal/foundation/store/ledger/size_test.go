package ledger

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// plant returns devices with an interval in seconds. The second is the meter.
func plant(devices int, seconds int64) []*sdk.Source {
	sources := make([]*sdk.Source, devices)
	for i := range sources {
		sources[i] = meterEvery(seconds)
		sources[i].Device = fmt.Sprint("m", i)
	}
	return sources
}

func entriesInMemory(l *Ledger) int {
	count := 0
	for _, d := range l.devices.all {
		count += len(d.tail.entries)
		for _, p := range d.patches {
			count += len(p.entries)
		}
	}
	return count
}

func TestADayOfFlakyPollsTakesUnder200Bytes(t *testing.T) {
	const devices, days = 8, 120
	db := newDatabase(t)
	l := load(t, db)
	must(t, l.Save(1, 1))
	empty := usedBytes(t, db)
	sources := plant(devices, 10)
	for day := range int64(days) {
		for _, source := range sources {
			pollFlakily(t, l, source, day*daySeconds, (day+1)*daySeconds)
		}
		must(t, l.Save(1, 1))
	}

	perDay := (usedBytes(t, db) - empty) / devices / days
	t.Log(perDay, "bytes for each device and day")
	if perDay > 200 {
		t.Errorf("a device takes %d bytes a day", perDay)
	}
	if held := entriesInMemory(l); held > devices*maxTailEntries {
		t.Errorf("the writer holds %d entries", held)
	}

	started := load(t, db)
	if started.file.chunksRead > 0 {
		t.Errorf("a start reads %d chunks", started.file.chunksRead)
	}
	runs, err := started.RunsAround(meter, second(50*daySeconds), second(51*daySeconds), 1)
	if err != nil || len(runs) < 100 || started.file.chunksRead > 4 {
		t.Errorf("a day has %d runs from %d chunks, with the error %v", len(runs), started.file.chunksRead, err)
	}
}

func TestEvenlySpacedRowsTakeNextToNothing(t *testing.T) {
	const year, quarter = 365 * daySeconds, 900
	db := newDatabase(t)
	l := load(t, db)
	m := meterEvery(10)
	for _, first := range []int64{2 * year, year, 0} {
		for slot := first; slot < first+year; slot += quarter {
			addAll(t, l, backfilled(m, slot))
		}
		if held := entriesInMemory(l); held > 3 {
			t.Errorf("%d entries are in memory", held)
		}
		must(t, l.Save(1, 1))
	}

	var bytes int
	must(t, db.QueryRow("SELECT sum(length(data)) FROM chunks").Scan(&bytes))
	runs, err := load(t, db).History(meter).Folded(firstTime, lastTime, 1)
	if err != nil || bytes > 100 || len(runs) != 1 || runs[0].Slots() != 3*year/quarter {
		t.Errorf("the rows take %d bytes, and are %d runs, with the error %v", bytes, len(runs), err)
	}
}

func TestTheOrderOfImportsDoesNotChangeTheirWork(t *testing.T) {
	const periodSeconds, rows = 1_000_000, 5000
	l := load(t, newDatabase(t))
	m := meterEvery(10)
	random := rand.New(rand.NewPCG(1, 1))
	for _, period := range []int64{3, 4, 2, 1, 0} {
		before := l.file.chunksRead
		slot := period * periodSeconds
		for range rows {
			slot += 20 + 10*random.Int64N(15)
			taken, err := l.Taken(m, second(slot))
			if taken || err != nil {
				t.Fatalf("Taken gives %v and %v", taken, err)
			}
			addAll(t, l, backfilled(m, slot))
		}
		for _, p := range l.devices.byKey[meter].patches {
			if len(p.entries) > maxPatchEntries {
				t.Fatalf("a change moves up to %d entries", len(p.entries))
			}
		}
		held := entriesInMemory(l)
		must(t, l.Save(1, 1))
		if read := l.file.chunksRead - before; read > 4 || held > rows+maxTailEntries {
			t.Errorf("period %d reads %d chunks, and holds %d entries", period, read, held)
		}
	}
}

func TestTheNextSlotAllocatesNothing(t *testing.T) {
	for name, problems := range map[string][]sdk.Problem{
		"Good":            nil,
		"a broken sensor": {{Point: 1, Quality: sdk.Uncertain, Reason: "too high"}},
	} {
		l := New()
		row := frame.Row{Source: meterEvery(1), Revision: 1, Problems: problems}
		allocations := testing.AllocsPerRun(100, func() {
			row.Slot += int64(time.Second)
			taken, err := l.RowTaken(&row)
			if taken || err != nil || l.AddRow(&row) != nil {
				t.Fatal("the slot is refused")
			}
		})
		if allocations > 0 {
			t.Errorf("%s: %v allocations", name, allocations)
		}
	}
}

// BenchmarkPlant takes 30 slots of 10,000 devices as one operation, and reports the time of the save that follows.
func BenchmarkPlant(b *testing.B) {
	for _, failing := range []int{0, 1} {
		b.Run(fmt.Sprint(failing, "% fail"), func(b *testing.B) {
			l := load(b, newDatabase(b))
			sources := plant(10_000, 1)
			random := rand.New(rand.NewPCG(1, 1))
			timeout := []sdk.Problem{{Point: sdk.AllPoints, Quality: sdk.BadTimeout, Reason: "no answer"}}
			var slot int64
			poll := func() {
				for range 30 {
					slot += int64(time.Second)
					for _, source := range sources {
						row := frame.Row{Source: source, Slot: slot, Revision: 1}
						if random.IntN(100) < failing {
							row.Problems = timeout
						}
						if taken, _ := l.RowTaken(&row); taken || l.AddRow(&row) != nil {
							b.Fatal("the slot is refused")
						}
					}
				}
			}
			poll()
			must(b, l.Save(1, 1))
			var saving time.Duration
			for b.Loop() {
				poll()
				start := time.Now()
				must(b, l.Save(1, 1))
				saving += time.Since(start)
			}
			b.ReportMetric(saving.Seconds()*1000/float64(b.N), "ms/save")
		})
	}
}
