package view

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/gobwas/glob"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/merge"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	// maxKnownRevisions bounds the slots that are remembered beyond those of the batch at hand.
	maxKnownRevisions = 50_000
	// The time that is read ahead of a batch doubles from one of these to the other.
	minReadAhead = time.Minute
	maxReadAhead = 365 * 24 * time.Hour
)

// Revisions knows which of one store's readings the other stores have revised. It reads ahead, so that a replay does
// not call every member for each batch. A store that cannot be reached is taken to have no revisions.
type Revisions struct {
	site    Site
	others  *peer.Stores
	storeID string
	limit   int

	// known has the other stores' revised readings for the slots in [from, to).
	known     map[merge.Key][]sdk.Record
	from, to  time.Time
	readAhead time.Duration
	// areMany says that one batch has spanned more revisions than the limit. Each batch is then looked up by itself.
	areMany bool
}

// RevisionsOf returns what the stores but the one with this id have revised.
func (s Site) RevisionsOf(others *peer.Stores, storeID string) *Revisions {
	return &Revisions{site: s, others: others, storeID: storeID, limit: maxKnownRevisions, readAhead: minReadAhead}
}

// Newest puts the later revisions' values into some records. It sets a record to nil if nothing of it is left, since the
// other store delivers that slot itself.
func (r *Revisions) Newest(ctx context.Context, records []sdk.Record) error {
	batch := slotsOf(records)
	if len(batch.keys) > 0 && (batch.from.Before(r.from) || batch.to.After(r.to)) {
		if err := r.load(ctx, batch); err != nil {
			return err
		}
	}
	for i, record := range records {
		if !fillsSlot(record) {
			continue
		}
		// The record comes first, so that it wins against its equal in a store that shares its past.
		rivals := r.known[merge.KeyOf(record)]
		records[i] = merge.Slot(slices.Concat([]sdk.Record{record}, rivals))[0]
		if slices.Contains(rivals, records[i]) {
			records[i] = nil
		}
	}
	return nil
}

var errReadEnough = errors.New("enough was read ahead")

func (r *Revisions) load(ctx context.Context, batch batchSlots) error {
	request := PageRequest{RevisedOnly: true, From: batch.from, To: batch.to.Add(r.readAhead)}
	if r.areMany {
		request = PageRequest{RevisedOnly: true, From: batch.from, To: batch.to, Selection: batch.selection()}
	}
	stores := r.site.newPagedStores(r.others)
	defer stores.close()
	var streams []merge.Stream
	for _, from := range stores.all {
		if from.id != r.storeID {
			streams = append(streams, stores.stream(ctx, from, pageCall{name: CallReadingPage, answer: Folder.ReadingPage}, request))
		}
	}

	r.known = map[merge.Key][]sdk.Record{}
	r.to = time.Time{}
	end := request.To
	err := merge.Sorted(streams, func(records []sdk.Record) error {
		key := merge.KeyOf(records[0])
		slot := time.Unix(0, key.Nanos)
		switch {
		case len(r.known) < r.limit || batch.keys[key]:
			r.known[key] = slices.Clone(records)
		case slot.Before(batch.to):
			r.areMany = true
		default:
			end = slot
			return errReadEnough
		}
		return nil
	})
	if err != nil && !errors.Is(err, errReadEnough) {
		return err
	}
	if !r.areMany {
		r.from = batch.from
		r.to = end
		r.readAhead = min(2*r.readAhead, maxReadAhead)
	}
	return nil
}

// batchSlots is the slots that some records fill, all of which start in [from, to).
type batchSlots struct {
	keys     map[merge.Key]bool
	from, to time.Time
}

func slotsOf(records []sdk.Record) batchSlots {
	batch := batchSlots{keys: map[merge.Key]bool{}}
	for _, record := range records {
		if !fillsSlot(record) {
			continue
		}
		key := merge.KeyOf(record)
		slot := time.Unix(0, key.Nanos).UTC()
		if len(batch.keys) == 0 || slot.Before(batch.from) {
			batch.from = slot
		}
		if len(batch.keys) == 0 || !slot.Before(batch.to) {
			batch.to = slot.Add(time.Nanosecond)
		}
		batch.keys[key] = true
	}
	return batch
}

// selection selects at least the batch's devices.
func (b batchSlots) selection() api.Selection {
	devices := map[string]bool{}
	for key := range b.keys {
		devices[glob.QuoteMeta(key.Device.Device)] = true
	}
	return withDevices(api.Selection{}, slices.Collect(maps.Keys(devices)))
}
