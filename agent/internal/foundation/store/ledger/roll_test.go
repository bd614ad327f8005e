package ledger

import (
	"fmt"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// ledgerWith has a meter that was put on the roll for a first slot, and has a Good reading at each of the others.
func ledgerWith(t *testing.T, source *sdk.Source, first int64, slots ...int64) *Ledger {
	l := New()
	l.SetRoll([]Enrollment{{Source: source, First: second(first)}})
	for _, slot := range slots {
		addAll(t, l, backfilled(source, slot))
	}
	return l
}

func TestTheSlotThatIsDue(t *testing.T) {
	const year = 365 * 24 * 3600
	for name, c := range map[string]struct {
		first     int64
		slots     []int64
		now, want int64
	}{
		"before any record":            {100, nil, 500, 100},
		"after the last record":        {100, []int64{100, 110}, 500, 120},
		"history from before the roll": {100, []int64{20}, 500, 100},
		"a record from the future":     {100, []int64{100, 900}, 500, 110},
		"enrolled by a clock ahead":    {year, []int64{100}, 500, 110},
	} {
		l := ledgerWith(t, meterEvery(10), c.first, c.slots...)
		state, err := l.State(meter, second(c.now))
		must(t, err)
		earliest, err := l.EarliestDue(second(c.now))
		must(t, err)
		if state.Due.Unix() != c.want || earliest.Unix() != c.want {
			t.Errorf("%s: State gives %d and EarliestDue %d, want %d", name, state.Due.Unix(), earliest.Unix(), c.want)
		}
	}
}

func TestADeviceWithoutAFirstSlotLeavesTheRoll(t *testing.T) {
	m := meterEvery(10)
	l := ledgerWith(t, m, 100, 100)
	l.SetRoll([]Enrollment{{Source: m}})
	roll, err := l.Roll(second(500))
	if err != nil || len(roll) != 0 {
		t.Errorf("the roll is %+v, with the error %v", roll, err)
	}
	expectRuns(t, l, "100-110/10 good joined")
}

func TestDowntime(t *testing.T) {
	m := meterEvery(10)
	for name, c := range map[string]struct {
		ledger               *Ledger
		interval, now, first int64
		want                 string
	}{
		"a new device":      {New(), 10, 195, 200, ""},
		"a quick restart":   {ledgerWith(t, m, 100, 100), 10, 105, 110, ""},
		"a stop":            {ledgerWith(t, m, 100, 100), 10, 195, 200, "110-200/10s"},
		"never polled":      {ledgerWith(t, m, 100), 10, 195, 200, "100-200/10s"},
		"a longer interval": {ledgerWith(t, m, 100, 100), 600, 195, 600, "110-200/10s"},
	} {
		o, err := c.ledger.Downtime(Enrollment{Source: meterEvery(c.interval), First: second(c.first)}, second(c.now))
		must(t, err)
		got := ""
		if o != nil {
			got = fmt.Sprintf("%d-%d/%v", o.From.Unix(), o.To.Unix(), o.Source.Interval)
		}
		if got != c.want {
			t.Errorf("%s: the outage is %q, want %q", name, got, c.want)
		}
	}
}

func TestDowntimeLeavesOutANewPointWithItsMetering(t *testing.T) {
	energy := sdk.Point{Name: "energy", Type: sdk.Float, Counter: true}
	l := ledgerWith(t, &sdk.Source{Points: []sdk.Point{energy}, Interval: time.Minute}, 600, 600)

	metering := []sdk.Metering{{Ratio: sdk.RatioPT}, {Rollover: 1000}}
	after := &sdk.Source{
		Points:   []sdk.Point{{Name: "volts", Type: sdk.Float}, energy},
		Interval: time.Minute,
		Meter:    &sdk.Meter{PT: 100, Points: metering},
	}
	now := second(600).Add(time.Hour)
	o, err := l.Downtime(Enrollment{Source: after, First: now}, now)
	must(t, err)
	got := o.Source
	if len(got.Points) != 1 || !got.Meter.Equal(&sdk.Meter{PT: 100, Points: metering[1:]}) || len(after.Meter.Points) != 2 {
		t.Errorf("the outage has %+v with %+v", got.Points, got.Meter)
	}
}

func TestFirstSlots(t *testing.T) {
	for name, c := range map[string]struct {
		interval, now, lead int64
		taken               []int64
		want                int64
	}{
		"early in a slot":         {10, 102, 0, nil, 100},
		"late in a slot":          {10, 107, 0, nil, 110},
		"too late in a long slot": {3600, 3700, 0, nil, 7200},
		"with a lead":             {10, 102, 15, nil, 120},
		"after a quick restart":   {10, 102, 0, []int64{100}, 110},
	} {
		m := meterEvery(c.interval)
		leads := map[*sdk.Source]time.Duration{m: time.Duration(c.lead) * time.Second}
		roll, err := ledgerWith(t, m, 0, c.taken...).SkipTaken(NewRoll([]*sdk.Source{m}, second(c.now), leads))
		must(t, err)
		if got := roll[0].First.Unix(); got != c.want {
			t.Errorf("%s: the first slot is %d, want %d", name, got, c.want)
		}
	}
}

func TestACommandPutsNoNewDeviceOnTheRoll(t *testing.T) {
	known := meterEvery(10)
	added := meterEvery(10)
	added.Device = "m2"
	roll := ledgerWith(t, known, 0).WithoutNewDevices(NewRoll([]*sdk.Source{known, added}, second(100), nil))
	if roll[0].First.Unix() != 100 || !roll[1].First.IsZero() {
		t.Errorf("the roll is %+v", roll)
	}
}
