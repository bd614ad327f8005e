package completeness

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// hour returns a time on the last day before now.
func hour(h int) time.Time { return now.Add(time.Duration(h-24) * time.Hour) }

// hold has a member poll a device in the hours [from, to), which the fleet has had since an hour. The device stays on
// the roll.
func (m meter) hold(since, from, to int) meter {
	m.ledger.SetRoll([]ledger.Enrollment{{Source: m.source, First: hour(from), Since: hour(since)}})
	for _, slot := range every(m.source.Interval, hour(from), hour(to)) {
		m.add(slot, 0, sdk.Good)
	}
	return m
}

func (m meter) giveUp() meter {
	m.ledger.SetRoll(nil)
	return m
}

// stores is the ledgers of a fleet.
type stores struct {
	own, copies []meter
	fleet       Fleet
}

func (s stores) slots(t *testing.T, from, to time.Time) *Slots {
	q := Query{From: from, To: to, Now: now, Fleet: &s.fleet}
	var all []Track
	for i, m := range slices.Concat(s.own, s.copies) {
		track, err := q.Track(m.ledger, m.key())
		must(t, err)
		if i >= len(s.own) {
			track = track.AsCopy()
		}
		all = append(all, track)
	}
	slots, err := q.All(nil, all)
	must(t, err)
	return slots[all[0].Key]
}

// describe lists the parts that are not Good, in hours.
func describe(slots *Slots) string {
	var gaps []string
	for part := range slots.Parts() {
		if part.Worst != sdk.Good {
			from := part.From.Sub(hour(0)).Hours()
			gaps = append(gaps, fmt.Sprintf("%v-%v %d %s", from, part.To.Sub(hour(0)).Hours(), part.Slots(), part.Worst))
		}
	}
	return strings.Join(gaps, ", ")
}

func TestAHoleInAFleetsHistoryIsLostUnlessTheDeviceWasOutOfThePipeline(t *testing.T) {
	member := func() meter { return newMeter(t, quarter) }
	hourly := func() meter { return newMeter(t, time.Hour) }
	inPipeline := Fleet{InPipeline: func(ledger.Key) bool { return true }}
	removed := Fleet{InPipeline: func(ledger.Key) bool { return false }}
	legacy := member()
	legacy.poll(hour(0), hour(2), sdk.Good)
	legacy.poll(hour(5), hour(6), sdk.Good)
	imported := member()
	imported.importRows(every(time.Hour, hour(0), hour(4))...)
	recorded := member().hold(0, 4, 6)
	must(t, recorded.ledger.Add(&sdk.Outage{Source: recorded.source, From: hour(0), To: hour(4), Quality: sdk.BadDataLost}))

	cases := map[string]struct {
		stores   stores
		expected int64
		gaps     string
	}{
		"a handover": {
			stores{own: []meter{member().hold(0, 0, 2).giveUp(), member().hold(0, 2, 6)}}, 24, "",
		},
		"a store in the middle is gone": {
			stores{own: []meter{member().hold(0, 0, 2).giveUp(), member().hold(0, 4, 6)}}, 24, "2-4 8 BadDataLost",
		},
		"the first store is gone": {
			stores{own: []meter{member().hold(0, 4, 6)}}, 24, "0-4 16 BadDataLost",
		},
		"its taker has no record yet": {
			stores{own: []meter{member().hold(0, 4, 4)}}, 16, "0-4 16 BadDataLost",
		},
		"its member does not answer": {
			stores{own: []meter{member().hold(0, 4, 6)}, fleet: Fleet{Absent: []string{"a"}}}, 24, "0-4 16 BadOutOfService",
		},
		"out of the pipeline": {
			stores{own: []meter{member().hold(0, 0, 2).giveUp(), member().hold(4, 4, 6)}}, 16, "",
		},
		"lost, and later out of the pipeline": {
			stores{own: []meter{member().hold(0, 1, 2).giveUp().hold(4, 5, 6)}}, 16,
			"0-1 4 BadDataLost, 4-5 4 BadDataLost",
		},
		"a copy ends, and nobody has recorded since": {
			stores{copies: []meter{member().hold(0, 0, 2)}, fleet: inPipeline}, 96, "2-24 88 BadDataLost",
		},
		"a copy ends, and the device has been removed": {
			stores{copies: []meter{member().hold(0, 0, 2)}, fleet: removed}, 8, "",
		},
		"a copy ends, and the next holder saw the device leave": {
			stores{own: []meter{member().hold(0, 2, 3).giveUp()}, copies: []meter{member().hold(0, 0, 2)}, fleet: inPipeline},
			12, "",
		},
		"a copy ends, and the next holder took the device for new": {
			stores{own: []meter{member().hold(4, 4, 6)}, copies: []meter{member().hold(0, 0, 2)}}, 24, "2-4 8 BadDataLost",
		},
		"a copy had given the device up": {
			stores{copies: []meter{member().hold(0, 0, 2).giveUp()}, fleet: inPipeline}, 8, "",
		},
		"the interval changed in the hole": {
			stores{own: []meter{hourly().hold(0, 0, 2).giveUp(), member().hold(0, 4, 6)}}, 12, "2-4 2 BadDataLost",
		},
		"a ledger of an earlier release": {stores{own: []meter{legacy}}, 12, ""},
		"rows imported before the fleet had it": {
			stores{own: []meter{imported, member().hold(6, 7, 8)}}, 12, "6-7 4 BadDataLost",
		},
		"a store is merged after its loss was recorded": {
			stores{own: []meter{recorded}, copies: []meter{member().hold(0, 0, 3)}}, 24, "3-4 4 BadDataLost",
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			slots := c.stores.slots(t, hour(0), now)
			whole := slots.Count("", hour(0), now)
			if got := describe(slots); got != c.gaps || whole.Expected != c.expected {
				t.Errorf("%d slots with the gaps %q, want %d with %q", whole.Expected, got, c.expected, c.gaps)
			}

			var sum Count
			const step = 50 * time.Minute
			for _, from := range every(step, hour(0), now) {
				sum.Add(c.stores.slots(t, from, from.Add(step)).Count("", from, from.Add(step)))
			}
			if sum != whole {
				t.Errorf("the parts of the period add up to %+v, and the whole is %+v", sum, whole)
			}
		})
	}
}

func TestAChangeOfIntervalLosesNothing(t *testing.T) {
	first := newMeter(t, quarter)
	first.poll(hour(0), hour(1).Add(quarter), sdk.Good)
	first.with(func(s *sdk.Source) { s.Interval = time.Hour }).poll(hour(2), hour(3), sdk.Good)
	all := stores{own: []meter{first, newMeter(t, time.Hour).hold(0, 3, 4)}}
	if got := describe(all.slots(t, hour(0), now)); got != "" {
		t.Errorf("it has the gaps %q", got)
	}
}

func TestOneMembersLedgerAloneShowsNoLoss(t *testing.T) {
	m := newMeter(t, quarter).hold(0, 4, 6)
	m.expect(period(hour(0), hour(6)), figures{expected: 8, good: 8, uncounted: 16})
}

func TestTheLedgerKeepsSinceWhenTheFleetHadADevice(t *testing.T) {
	m := newMeter(t, quarter)
	reload := m.onDisk()
	reload()
	m.hold(0, 1, 2).giveUp()
	reload()
	m.hold(0, 4, 6).giveUp()
	reload()
	all := stores{own: []meter{m}}
	want := "0-1 4 BadDataLost, 2-4 8 BadDataLost"
	if got := describe(all.slots(t, hour(0), now)); got != want {
		t.Errorf("it has the gaps %q, want %q", got, want)
	}
}
