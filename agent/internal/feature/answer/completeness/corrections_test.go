package completeness

import (
	"slices"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func corrected(q Query, list ...correction.Correction) Query {
	for i := range list {
		list[i].ID = string(rune('a' + i))
		list[i].Site = "s"
		list[i].Input = "meters"
		list[i].Recorded = now.Add(time.Duration(i))
	}
	q.Corrections = CorrectionsOf(list)
	return q
}

func TestExcludedValuesAreMissing(t *testing.T) {
	m := newMeter(t, time.Minute)
	m.importRows(every(time.Hour, june(1), june(11))...)
	q := corrected(period(june(1), june(11)),
		correction.Correction{Kind: correction.Exclude, Device: "m1", From: june(2), To: june(3)},
		correction.Correction{
			Kind:   correction.Exclude,
			Device: "m1",
			Point:  "power",
			From:   june(2).Add(12 * time.Hour),
			To:     june(4),
		},
		correction.Correction{
			Kind:   correction.Exclude,
			Device: "m1",
			From:   june(5),
			To:     june(6),
			Undone: &correction.Undoing{},
		},
		correction.Correction{Kind: correction.Exclude, Device: "m2", From: june(6), To: june(7)})
	for point, good := range map[string]int64{"": 192, "power": 192, "energy": 216} {
		if got := m.figures(q, point); got != (figures{240, good, 0}) {
			t.Errorf("%q has %+v, want %d Good", point, got, good)
		}
	}
	q.Point = func(name string) bool { return name == "energy" }
	m.expect(q, figures{240, 216, 0})
}

func TestARenamedDeviceHasOneHistory(t *testing.T) {
	old := newMeter(t, time.Hour)
	renamed := old.named("main")
	old.poll(june(1), june(3), sdk.Good)
	renamed.poll(june(3), june(4), sdk.BadTimeout)
	old.poll(june(5), june(6), sdk.Good) // another device has taken the name
	q := corrected(period(june(1), june(4)),
		correction.Correction{Kind: correction.Exclude, Device: "m1", From: june(1), To: june(2)},
		correction.Correction{Kind: correction.Rename, Device: "m1", NewName: "main", At: june(3)})
	renamed.expect(q, figures{72, 24, 0})

	q.To = june(6)
	q.Now = now
	q.Device = func(key ledger.Key) bool { return key.Device == "main" }
	tracks, err := q.Tracks(old.ledger)
	must(t, err)
	var names []string
	must(t, q.Each(nil, tracks, func(s *Slots) error {
		names = append(names, s.Key.Device)
		if got := s.Count("", q.From, q.To); got != (Count{Expected: 72, Good: 24}) {
			t.Errorf("from tracks, %s has %+v", s.Key.Device, got)
		}
		return nil
	}))
	if !slices.Equal(names, []string{"main"}) {
		t.Errorf("the devices are %q", names)
	}
	old.expect(q, figures{24, 24, 96})
}
