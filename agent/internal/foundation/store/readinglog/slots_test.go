package readinglog

import (
	"slices"
	"testing"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestAScanFindsTheWantedSlotsOfPlainAndCompactedSegments(t *testing.T) {
	plain := newPlant(t, 30, 2, 100)
	isWanted := func(s *sdk.Source) bool { return s.Device == plain.sources[7].Device }
	appendSlots := func(slots []int64, f *frame.Frame) []int64 {
		for _, row := range f.Rows {
			if isWanted(row.Source) {
				slots = append(slots, row.Slot)
			}
		}
		return slots
	}
	var want []int64
	plain.readInOrder(func(f *frame.Frame) { want = appendSlots(want, f) })

	for name, p := range map[string]*plant{"plain": plain, "compacted": plain.compacted()} {
		var got []int64
		r := p.reader()
		end, err := r.ScanSlots(catalog.Position{}, isWanted, func(f *frame.Frame) (bool, error) {
			got = appendSlots(got, f)
			if p != plain && f.Values.Len() > 0 { // A small plain batch is decoded whole.
				t.Errorf("%s: values were decoded", name)
			}
			return true, nil
		})
		p.must(err)
		p.must(r.files.Damage.Err())
		if len(want) == 0 || !slices.Equal(got, want) || end != p.entry.End() {
			t.Errorf("%s: %d slots up to %v, want %d up to %v", name, len(got), end, len(want), p.entry.End())
		}
	}
}
