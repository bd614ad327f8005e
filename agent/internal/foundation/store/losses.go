package store

import (
	"context"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/blocklog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/eventlog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/readinglog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/seglog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// lossReporter turns the losses that the catalog lists into outages and events.
// Each step can be done again, so a crash on the way loses nothing.
type lossReporter struct {
	folder   *seglog.Folder
	readings *readinglog.Writer
	blocks   *blocklog.Writer
	events   *eventlog.Writer
	site     atomic.Pointer[string]

	mu sync.Mutex // lets one goroutine work on the losses at a time
}

// applyAtStart applies to the ledger the losses that were found while the store opened. Their outages are stored by the
// first commit.
func (r *lossReporter) applyAtStart() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.applyToLedger(context.Background(), true)
}

// applyToLedger corrects the ledger for each new loss, so that it agrees with the segments, and queues the outages.
func (r *lossReporter) applyToLedger(ctx context.Context, atStart bool) error {
	for _, loss := range r.folder.Losses.Unreported() {
		if loss.InLedger {
			continue
		}
		if loss.IsDamageTo(Readings) {
			if err := r.readings.Reconcile(ctx, loss, atStart); err != nil {
				return err
			}
		}
		r.folder.Catalog.With(func(c *catalog.Contents) {
			c.ChangeLoss(loss.ID, func(listed *catalog.LossEntry) { listed.InLedger = true })
		})
	}
	return nil
}

// report stores the outages and events of the losses that have none yet. Once ctx is cancelled it gives up reading
// segments, but still reports losses that need no such read.
func (r *lossReporter) report(ctx context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.applyToLedger(ctx, false); err != nil {
		return err
	}
	inLedger := slices.DeleteFunc(r.folder.Losses.Unreported(), func(l catalog.LossEntry) bool { return !l.InLedger })
	if len(inLedger) == 0 {
		return nil
	}

	// The outages and the corrected ledger are on disk before any loss counts as reported.
	if err := r.readings.SaveLedger(); err != nil {
		return err
	}
	for _, loss := range inLedger {
		if err := r.recordEvents(loss); err != nil {
			return err
		}
		err := r.folder.Catalog.Update(func(c *catalog.Contents) {
			c.ChangeLoss(loss.ID, func(listed *catalog.LossEntry) { listed.Reported = true })
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *lossReporter) recordEvents(loss catalog.LossEntry) error {
	var events []*sdk.Event
	if loss.IsDamageTo(Blocks) {
		var err error
		events, err = r.blocks.DamageEvents(loss)
		if err != nil {
			return err
		}
	}
	events = append(events, lossEvent(loss, *r.site.Load()))
	return r.events.Record(nil, events)
}

// lossEvent returns the event that reports a loss. Its id contains the loss's id, so recording it twice stores it once.
func lossEvent(loss catalog.LossEntry, site string) *sdk.Event {
	event := &sdk.Event{
		Type:   EventRepaired,
		Site:   site,
		Time:   loss.Time,
		Fields: map[string]sdk.Value{"file": sdk.StringValue(loss.File), "reason": sdk.StringValue(loss.Reason)},
	}
	if loss.Records > 0 {
		event.Type = EventLost
		event.Fields["records"] = sdk.IntValue(loss.Records)
	}
	event.ID = url.PathEscape(site) + "/" + event.Type + "/" + loss.ID
	return event
}
