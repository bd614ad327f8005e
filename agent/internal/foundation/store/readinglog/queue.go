package readinglog

import (
	"maps"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// queue holds the records that are in the ledger but not yet on disk. They wait here for as long as commits fail.
type queue struct {
	records []sdk.Record
	// filters has an entry for each queued outage that some outputs skip.
	filters map[*sdk.Outage]catalog.OutageFilter
}

// add enters a record in the ledger, replacing whatever the ledger had for its slots, and queues the record.
func (q *queue) add(l *ledger.Ledger, record sdk.Record) error {
	if err := l.Add(record); err != nil {
		return err
	}
	q.records = append(q.records, record)
	return nil
}

// addOutages is add for outages that some outputs may have to skip.
func (q *queue) addOutages(l *ledger.Ledger, outages []*sdk.Outage, filter catalog.OutageFilter) error {
	for _, outage := range outages {
		if err := q.add(l, outage); err != nil {
			return err
		}
		if !filter.Equal(catalog.OutageFilter{}) {
			q.filters[outage] = filter
		}
	}
	return nil
}

// addForLacking queues outages, split so that each output is sent only the slots whose records it may lack.
func (q *queue) addForLacking(l *ledger.Ledger, outages []*sdk.Outage, taken catalog.TakenBefore) error {
	outputs := slices.Sorted(maps.Keys(taken))
	edges := slices.Compact(slices.Sorted(maps.Values(taken)))
	for _, edge := range edges {
		var skipped []string
		for _, output := range outputs {
			if taken[output] >= edge {
				skipped = append(skipped, output)
			}
		}
		earlier, later := splitOutages(outages, time.Unix(0, edge))
		if err := q.addOutages(l, earlier, catalog.OutageFilter{SkippedBy: skipped}); err != nil {
			return err
		}
		outages = later
	}
	return q.addOutages(l, outages, catalog.OutageFilter{})
}

// splitOutages divides outages into their slots that start before a time, and the rest.
func splitOutages(outages []*sdk.Outage, edge time.Time) (earlier, later []*sdk.Outage) {
	for _, outage := range outages {
		schedule := clock.Of(outage.Source)
		switch {
		case !edge.After(outage.From):
			later = append(later, outage)
		case !edge.Before(outage.To) || !schedule.Ceil(edge).Before(outage.To):
			earlier = append(earlier, outage)
		default:
			before := *outage
			before.To = schedule.Ceil(edge)
			earlier = append(earlier, &before)
			after := *outage
			after.From = before.To
			later = append(later, &after)
		}
	}
	return earlier, later
}

// filteredRanges returns the positions and filters of the queued outages, for a commit that begins at from.
func (q *queue) filteredRanges(from catalog.Position) []catalog.FilteredRange {
	var filteredRanges []catalog.FilteredRange
	next := from
	for _, record := range q.records {
		outage, ok := record.(*sdk.Outage)
		if !ok {
			continue // pack puts the outages first, and keeps their order.
		}
		at := next
		next = next.Add(1)
		filter, ok := q.filters[outage]
		if !ok {
			continue
		}

		last := len(filteredRanges) - 1
		if last >= 0 && filteredRanges[last].End() == at && filteredRanges[last].Equal(filter) {
			filteredRanges[last].Count++
		} else {
			filteredRanges = append(filteredRanges, catalog.FilteredRange{From: at, Count: 1, OutageFilter: filter})
		}
	}
	return filteredRanges
}

func (q *queue) clear() {
	q.records = nil
	clear(q.filters)
}
