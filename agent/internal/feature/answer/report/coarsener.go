package report

import (
	"math"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/revise"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/calendar"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// NewCoarsener returns what makes a store's summaries coarser without changing the reports on them. It holds the
// store's corrections as they are now, and the devices of the pipeline. For the copy of a store, pass the corrections of
// the agent's own store too, since the copy lacks those that were made after its member was lost.
func NewCoarsener(
	reader *store.Reader, site calendar.Calendar, sources []*sdk.Source, others ...correction.Correction,
) (*summary.Coarsener, error) {
	corrections, err := correction.Load(reader)
	if err != nil {
		return nil, err
	}
	corrections = corrections.With(others)
	adoptions, err := revise.LoadAdoptions(reader, math.MinInt64, math.MaxInt64)
	if err != nil {
		return nil, err
	}
	marks := marksOf(corrections, adoptions)

	names := corrections.Names()
	present := make(map[ledger.Key]*sdk.Source, len(sources))
	for _, source := range sources {
		present[ledger.KeyOf(source)] = source
	}
	return &summary.Coarsener{
		Calendar: site,
		Marks:    func(s Series) []int64 { return marks[s.Key()] },
		Present: func(s Series) *summary.Facts {
			for _, name := range names.Spans(s.Key()) {
				source := present[name.Present]
				if source == nil {
					continue
				}
				if i := slices.IndexFunc(source.Points, func(p sdk.Point) bool { return p.Name == s.Point }); i >= 0 {
					return summary.FactsOf(source, i)
				}
			}
			return nil
		},
	}, nil
}

// marksOf returns the times at which corrections and adoptions apply, begin or end, by the names under which readings
// were stored.
func marksOf(corrections correction.List, adoptions map[ledger.Key]revise.Adoptions) map[ledger.Key][]int64 {
	marks := map[ledger.Key][]int64{}
	names := corrections.Names()
	earlierNames := names.Earlier()
	for _, c := range corrections.Standing() {
		present := names.Of(c)
		for _, name := range slices.Concat([]string{c.Device, present.Device}, earlierNames[present]) {
			stored := ledger.Key{Site: present.Site, Input: present.Input, Device: name}
			for _, t := range []time.Time{c.At, c.From, c.To} {
				if !t.IsZero() {
					marks[stored] = append(marks[stored], t.UnixNano())
				}
			}
		}
	}

	for key, adopted := range adoptions {
		for start, at := range adopted {
			if adopted[start-quarter] != at {
				marks[key] = append(marks[key], start)
			}
			if adopted[start+quarter] != at {
				marks[key] = append(marks[key], start+quarter)
			}
		}
	}
	for key := range marks {
		slices.Sort(marks[key])
	}
	return marks
}
