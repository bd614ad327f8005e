package correction

import (
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
)

func key(device string) ledger.Key { return ledger.Key{Input: "meters", Device: device} }

func renaming(t *testing.T, from, to, at string) Correction {
	return mustParse(t, from+to+at, Request{Kind: Rename, Device: from, NewName: to, At: at})
}

func TestReadingsBelongToTheDevicesPresentName(t *testing.T) {
	undone := renaming(t, "a", "b", "")
	undone.Undone = &Undoing{}
	// Each text has the present names of what was stored as a, b and c in the hours 5, 15 and 25.
	for name, c := range map[string]struct {
		list List
		want string
	}{
		"one":                            {List{renaming(t, "a", "b", "")}, "bbb bbb ccc "},
		"undone":                         {List{undone}, "aaa bbb ccc "},
		"a chain":                        {List{renaming(t, "b", "c", ""), renaming(t, "a", "b", "")}, "ccc ccc ccc "},
		"a name used again":              {List{renaming(t, "a", "b", "10h")}, "baa bbb ccc "},
		"and renamed again":              {List{renaming(t, "a", "b", "10h"), renaming(t, "a", "c", "20h")}, "bca bbb ccc "},
		"a dated chain":                  {List{renaming(t, "a", "b", "10h"), renaming(t, "b", "c", "20h")}, "caa ccb ccc "},
		"into a name made free":          {List{renaming(t, "b", "c", "10h"), renaming(t, "a", "b", "20h")}, "bba cbb ccc "},
		"traded":                         {List{renaming(t, "a", "b", "10h"), renaming(t, "b", "a", "10h")}, "baa abb ccc "},
		"and back":                       {List{renaming(t, "a", "b", "10h"), renaming(t, "b", "a", "20h")}, "aaa aab ccc "},
		"a cycle of two stores' renames": {List{renaming(t, "a", "b", ""), renaming(t, "b", "a", "")}, "aaa aaa ccc "},
	} {
		got := ""
		for _, stored := range []string{"a", "b", "c"} {
			for _, at := range []float64{5, 15, 25} {
				for _, span := range c.list.Names().Spans(key(stored)) {
					if slot := hour(at).UnixNano(); span.From <= slot && slot < span.To {
						got += span.Present.Device
					}
				}
			}
			got += " "
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestACorrectionStaysWithTheDeviceThatItWasMadeFor(t *testing.T) {
	names := List{renaming(t, "a", "b", "10h"), renaming(t, "b", "a", "10h")}.Names()
	c := mustParse(t, "x", Request{Kind: Exclude, Device: "a", From: "1h", To: "2h"})
	for recorded, want := range map[time.Time]string{now.Add(-time.Minute): "b", now.Add(time.Minute): "a"} {
		c.Recorded = recorded
		if got := names.Of(c).Device; got != want {
			t.Errorf("made at %s, it is about %s, want %s", recorded, got, want)
		}
	}
}
