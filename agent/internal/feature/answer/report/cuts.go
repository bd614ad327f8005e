package report

import (
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
)

// CutsOf returns the times inside quarter hours at which the standing corrections begin
// or end, for the names under which readings were stored, in the order of the corrections.
func CutsOf(corrections correction.List) []summary.Cut {
	names := corrections.Names()
	earlierNames := names.Earlier()
	var cuts []summary.Cut
	add := func(stored ledger.Key, t time.Time) {
		if !t.IsZero() && t.UnixNano()%quarter != 0 {
			cuts = append(cuts, summary.Cut{Key: stored, At: t.UnixNano()})
		}
	}

	for _, c := range corrections.Standing() {
		switch c.Kind {
		case correction.Rename:
			add(c.Key(), c.At)
		case correction.Exclude, correction.Scale:
			present := names.Of(c)
			for _, name := range slices.Concat([]string{present.Device}, earlierNames[present]) {
				stored := ledger.Key{Site: present.Site, Input: present.Input, Device: name}
				add(stored, c.From)
				add(stored, c.To)
			}
		}
	}
	return cuts
}
