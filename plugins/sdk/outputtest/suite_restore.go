package outputtest

import "github.com/rollcall-agent/rollcall/plugins/sdk"

// restoredStore checks which write wins when a store is restored from a backup. Each case has its own slot. "lost" is
// the store's generation before the restore, and "restored" its generation afterwards.
func restoredStore(c caseEnv) {
	lost := sdk.Lineage{StoreID: "ours", Generation: 100}
	restored := sdk.Lineage{StoreID: "ours", Generation: 200}
	otherStore := sdk.Lineage{StoreID: "theirs", Generation: 150}
	unknown := sdk.Lineage{}
	type write struct {
		from     sdk.Lineage
		revision int
		a, b     int64
	}
	cases := []struct {
		writes []write
		a, b   int64
	}{
		// The restored store wins with the same revision, and with a lower one.
		{[]write{{lost, 2, 1, 1}, {restored, 2, 2, 1}}, 2, 1},
		{[]write{{lost, 5, 1, 1}, {restored, 1, 2, 2}}, 2, 2},
		// Its own revisions keep their order.
		{[]write{{lost, 5, 1, 1}, {restored, 2, 2, 2}, {restored, 3, 3, 3}, {restored, 2, 2, 2}}, 3, 3},
		// A batch from before the restore comes late.
		{[]write{{restored, 2, 2, 2}, {lost, 5, 1, 1}}, 2, 2},
		// Only a Good value replaces a Good value, now or in a later revision.
		{[]write{{lost, 5, 1, 1}, {restored, 1, 0, 0}}, 1, 1},
		{[]write{{lost, 5, 1, 1}, {restored, 1, 2, 0}}, 2, 1},
		{[]write{{lost, 5, 1, 1}, {restored, 1, 2, 0}, {restored, 2, 2, 3}}, 2, 3},
		{[]write{{restored, 1, 2, 0}, {lost, 5, 1, 1}}, 2, 1},
		// Between two stores the revisions decide, and then who was first.
		{[]write{{otherStore, 2, 1, 1}, {restored, 1, 2, 2}}, 1, 1},
		{[]write{{otherStore, 2, 1, 1}, {restored, 2, 2, 2}}, 1, 1},
		{[]write{{restored, 1, 2, 2}, {otherStore, 2, 1, 1}}, 1, 1},
		{[]write{{lost, 5, 1, 0}, {otherStore, 6, 0, 3}, {restored, 1, 2, 2}}, 2, 3},
		{[]write{{unknown, 2, 1, 1}, {restored, 1, 2, 2}}, 1, 1},
		{[]write{{restored, 1, 2, 2}, {unknown, 2, 1, 1}}, 1, 1},
	}
	var want []Value
	for n, slot := range cases {
		want = append(want, valuesOf(Revised(n, 1, slot.a, slot.b))...)
	}
	for range 2 { // everything is then repeated
		for n, slot := range cases {
			for _, w := range slot.writes {
				c.StoreFrom(w.from, Revised(n, w.revision, w.a, w.b))
			}
		}
		expect(c, c.Read().Values, want)
	}
}
