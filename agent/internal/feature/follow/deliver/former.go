package deliver

import (
	"context"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/consumer"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Former is a store that no agent delivers from any more. Its records go out as those of a replay do, but under their
// own store's lineage. They carry the mark of this agent's cursor, so the output resumes as if they had not been sent.
type Former struct {
	// Reader should come from [store.OpenReaderFor].
	Reader *store.Reader
	Newest Newest
}

// ReplayFormer is [Delivery.Replay] for a former store, which has no blocks.
func (d *Delivery) ReplayFormer(
	ctx context.Context, former Former, q store.Query, streams func(input string) bool, reached func(time.Time),
) (Replayed, error) {
	r := &replay{delivery: d, ofFormer: true, newest: former.Newest}
	r.lineage, _ = former.Reader.LineageAt(consumer.NoLimit)

	if d.Takes(store.Readings) {
		if err := r.addReadings(ctx, former.Reader, q, reached); err != nil {
			return r.result, err
		}
	}
	if streams != nil {
		var ends store.Positions
		ends[store.Events] = consumer.NoLimit
		if err := r.addStreams(ctx, former.Reader, ends, q, streams); err != nil {
			return r.result, err
		}
	}
	if err := r.sendPending(ctx); err != nil {
		return r.result, err
	}

	wholeFrom, err := d.readingsWholeFrom(former.Reader, q)
	r.result.WholeFrom = wholeFrom
	if err != nil {
		return r.result, err
	}
	return r.result, former.Reader.Damage()
}

// Takes reports whether the output takes any records of a series.
func (d *Delivery) Takes(series store.Series) bool { return slices.Contains(d.cursor.Series, series) }

// SendFormer sends one batch of a former store's series, from a position on and in the order in which it was stored.
// It returns the position after the batch, which is end once there is no more.
func (d *Delivery) SendFormer(
	ctx context.Context, former Former, series store.Series, from, end store.Position,
) (store.Position, Replayed, error) {
	r := &replay{delivery: d, ofFormer: true, newest: former.Newest}
	limit := end
	if series == store.Readings { // A batch has one lineage.
		lineage, until := former.Reader.LineageAt(from)
		r.lineage = lineage
		if until.Before(end) {
			limit = until
		}
	}

	scanned := 0
	isFull := false
	next, err := consumer.Scan(former.Reader, series, from, limit, func(at store.Position, records []sdk.Record) (int, error) {
		for i, record := range records {
			isFull = r.isFull() || scanned >= maxScanned
			if isFull || !at.Add(i).Before(limit) {
				return i, nil
			}
			scanned++
			r.hold(store.DeadLetter{Record: record})
		}
		return len(records), nil
	})
	if err != nil {
		return from, Replayed{}, err
	}
	if err := r.sendPending(ctx); err != nil {
		return from, Replayed{}, err
	}
	if !isFull {
		next = limit
	}
	// The batch has been sent, so a failure to count it must not have it sent again.
	if err := d.cursor.CountForeign(r.result.Stored, r.result.Refused); err != nil {
		d.health.log.Warn("cannot count the records of a former store", "error", err)
	}
	return next, r.result, nil
}
