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

// queue is the records that the ledger has and the disk has not. They wait here for as long as commits fail.
type queue struct {
	records []sdk.Record
	// audiences has those of the outages that are not for every output.
	audiences map[*sdk.Outage]catalog.Audience
}

// add enters a record in the ledger, in the place of what that has for its slots, and queues it.
func (q *queue) add(l *ledger.Ledger, record sdk.Record) error {
	if err := l.Add(record); err != nil {
		return err
	}
	q.records = append(q.records, record)
	return nil
}

// addOutages is add for outages that only some outputs may hear of.
func (q *queue) addOutages(l *ledger.Ledger, outages []*sdk.Outage, audience catalog.Audience) error {
	for _, outage := range outages {
		if err := q.add(l, outage); err != nil {
			return err
		}
		if !audience.Equal(catalog.Audience{}) {
			q.audiences[outage] = audience
		}
	}
	return nil
}

// addForLacking queues outages, cut so that each output hears only of the slots that it may lack.
func (q *queue) addForLacking(l *ledger.Ledger, outages []*sdk.Outage, taken catalog.TakenBefore) error {
	outputs := slices.Sorted(maps.Keys(taken))
	edges := slices.Compact(slices.Sorted(maps.Values(taken)))
	for _, edge := range edges {
		var spared []string
		for _, output := range outputs {
			if taken[output] >= edge {
				spared = append(spared, output)
			}
		}
		earlier, later := splitOutages(outages, time.Unix(0, edge))
		if err := q.addOutages(l, earlier, catalog.Audience{Spared: spared}); err != nil {
			return err
		}
		outages = later
	}
	return q.addOutages(l, outages, catalog.Audience{})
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

// notices returns the audiences of the queued outages, for a commit that begins at a position.
func (q *queue) notices(from catalog.Position) []catalog.Notice {
	var notices []catalog.Notice
	next := from
	for _, record := range q.records {
		outage, ok := record.(*sdk.Outage)
		if !ok {
			continue // pack puts the outages first, and keeps their order.
		}
		at := next
		next = next.Add(1)
		audience, ok := q.audiences[outage]
		if !ok {
			continue
		}

		last := len(notices) - 1
		if last >= 0 && notices[last].End() == at && notices[last].Equal(audience) {
			notices[last].Count++
		} else {
			notices = append(notices, catalog.Notice{From: at, Count: 1, Audience: audience})
		}
	}
	return notices
}

func (q *queue) clear() {
	q.records = nil
	clear(q.audiences)
}
