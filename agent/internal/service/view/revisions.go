package view

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/gobwas/glob"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/merge"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// WithoutRevised returns some records of one store, without the values of which another store has a later revision.
// That store delivers them itself. A store that cannot be reached is taken to have none.
func (s Site) WithoutRevised(
	ctx context.Context, others *peer.Stores, storeID string, records []sdk.Record,
) ([]sdk.Record, error) {
	revised, err := s.revisionsElsewhere(ctx, others, storeID, records)
	if err != nil || len(revised) == 0 {
		return records, err
	}
	var kept []sdk.Record
	for _, record := range records {
		if !fillsSlot(record) {
			kept = append(kept, record)
			continue
		}
		// The record comes first, so that it wins against its equal in a store that shares its past.
		rivals := revised[merge.KeyOf(record)]
		best := merge.Slot(slices.Concat([]sdk.Record{record}, rivals))[0]
		if !slices.Contains(rivals, best) {
			kept = append(kept, best)
		}
	}
	return kept, nil
}

// revisionsElsewhere returns the revised readings that the other stores have for the slots of some records.
func (s Site) revisionsElsewhere(
	ctx context.Context, others *peer.Stores, storeID string, records []sdk.Record,
) (map[merge.Key][]sdk.Record, error) {
	request, wanted := requestForSlots(records)
	if len(wanted) == 0 {
		return nil, nil
	}
	stores := s.newPagedStores(others)
	defer stores.close()

	revised := map[merge.Key][]sdk.Record{}
	for _, from := range stores.all {
		if from.id == storeID {
			continue
		}
		stream := stores.stream(ctx, from, pageCall{name: CallReadingPage, answer: Folder.ReadingPage}, request)
		err := stream(func(record sdk.Record) error {
			if key := merge.KeyOf(record); wanted[key] {
				revised[key] = append(revised[key], record)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return revised, nil
}

// requestForSlots returns the slots that some records fill, and a request that covers their revisions.
func requestForSlots(records []sdk.Record) (PageRequest, map[merge.Key]bool) {
	request := PageRequest{RevisedOnly: true}
	slots := map[merge.Key]bool{}
	devices := map[string]bool{}
	for _, record := range records {
		if !fillsSlot(record) {
			continue
		}
		key := merge.KeyOf(record)
		slot := time.Unix(0, key.Nanos).UTC()
		if len(slots) == 0 || slot.Before(request.From) {
			request.From = slot
		}
		if len(slots) == 0 || !slot.Before(request.To) {
			request.To = slot.Add(time.Nanosecond)
		}
		slots[key] = true
		devices[glob.QuoteMeta(key.Device.Device)] = true
	}
	request.Selection = withDevices(api.Selection{}, slices.Collect(maps.Keys(devices)))
	return request, slots
}
