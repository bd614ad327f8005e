package backfill

import (
	"context"
	"fmt"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	// MaxPageRecords is the most records that one request asks for.
	MaxPageRecords = 100
	// pagesPerSecond keeps pages so small that every second stays near the rate.
	pagesPerSecond = 5
	// maxPages ends the read of a plugin that never says it is done.
	maxPages = 100_000
	// minPagePause frees the link between two pages, so that probes of failing devices can run.
	minPagePause = 5 * time.Millisecond
	// maxPluginWait bounds the wait that a plugin may ask for before the next page.
	maxPluginWait = time.Minute
)

// logReader reads devices' logs page by page, at one rate for all of them. It is safe for concurrent use.
type logReader struct {
	rate     int // records in a second
	zone     *time.Location
	pageLock chan struct{} // a lock that a context can interrupt, held for a page and the pause after it
}

func newLogReader(rate int, zone *time.Location) *logReader {
	return &logReader{rate: rate, zone: zone, pageLock: make(chan struct{}, 1)}
}

// read returns a period's records. It ends early when enough, unless it is nil, returns
// true for a page's records. With an error, it returns the records that it has got.
func (l *logReader) read(
	ctx context.Context, device Device, period ledger.Period, enough func([]*sdk.Reading) bool,
) ([]*sdk.Reading, error) {
	limit := min(MaxPageRecords, max(1, l.rate/pagesPerSecond))
	request := host.LogRequest{From: period.From, To: period.To, Limit: limit, Zone: l.zone}

	var records []*sdk.Reading
	for range maxPages {
		page, err := l.readPage(ctx, device, request)
		for _, record := range page.Records {
			if !record.Slot.Before(period.From) && !record.Slot.After(period.To) {
				records = append(records, record)
			}
		}
		if err != nil {
			return records, err
		}

		// enough is called for the last page too, since it can have side effects.
		stop := enough != nil && enough(page.Records)
		if stop || page.Done {
			return records, nil
		}
		sleep(ctx, min(page.Wait, maxPluginWait))
		request.Cursor = page.Cursor
	}
	return records, fmt.Errorf("the log did not end in %d steps", maxPages)
}

// readPage reads one page, and then keeps every other read waiting for as long as its records take at the rate.
func (l *logReader) readPage(ctx context.Context, device Device, request host.LogRequest) (host.LogPage, error) {
	select {
	case l.pageLock <- struct{}{}:
	case <-ctx.Done():
		return host.LogPage{}, ctx.Err()
	}
	defer func() { <-l.pageLock }()

	page, err := device.ReadPage(ctx, request)
	pause := time.Duration(len(page.Records)) * time.Second / time.Duration(l.rate)
	sleep(ctx, max(minPagePause, pause))
	return page, err
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
