package remote

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
)

const (
	// copyEndLength is how much of a copy's end is remembered, and copyEndLifetime for how long.
	copyEndLength   = time.Hour
	copyEndLifetime = time.Minute
)

// CopyEnds remembers the last runs in the copies of stores. When a member has died, backfill asks about the end of its
// copy for each of its devices, and opening a copy's ledger takes about as long as reading that end for all of them.
// An answer that is out of date can only make it fetch a slot that it need not. The zero value is ready to use.
type CopyEnds struct {
	mu      sync.Mutex
	byStore map[string]copyEnd
}

type copyEnd struct {
	from    time.Time
	runs    map[ledger.Key][]ledger.Run
	fetched time.Time
}

// runs returns a store's answer to a request, or nothing if it gives none.
func (c *CopyEnds) runs(ctx context.Context, stores *peer.Stores, st *peer.Store, request RunsRequest) []DeviceRuns {
	place, _ := st.Place()
	if place.Copy != nil && request.From.After(place.Copy.Through) {
		return nil
	}
	if place.Copy == nil || len(request.Keys) == 0 || request.From.Before(place.Copy.Through.Add(-copyEndLength)) {
		answer, _ := askRuns(ctx, stores, st, request)
		return answer
	}

	end, ok := c.find(st.ID)
	if !ok || request.From.Before(end.from) {
		through := place.Copy.Through
		whole := RunsRequest{From: through.Add(-copyEndLength), To: through.Add(copyEndLength)}
		answer, ok := askRuns(ctx, stores, st, whole)
		if !ok {
			return nil
		}
		end = c.put(st.ID, whole.From, answer)
	}
	return end.answer(request)
}

func (c *CopyEnds) find(store string) (copyEnd, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.byStore, func(_ string, end copyEnd) bool { return time.Since(end.fetched) > copyEndLifetime })
	end, ok := c.byStore[store]
	return end, ok
}

func (c *CopyEnds) put(store string, from time.Time, answer []DeviceRuns) copyEnd {
	end := copyEnd{from: from, runs: map[ledger.Key][]ledger.Run{}, fetched: time.Now()}
	for _, device := range answer {
		end.runs[device.Key] = device.Runs
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byStore == nil {
		c.byStore = map[string]copyEnd{}
	}
	c.byStore[store] = end
	return end
}

func (e copyEnd) answer(request RunsRequest) []DeviceRuns {
	var answer []DeviceRuns
	for _, key := range request.Keys {
		runs := slices.DeleteFunc(slices.Clone(e.runs[key]), func(run ledger.Run) bool {
			return !run.To.After(request.From) || !run.From.Before(request.To)
		})
		if len(runs) > 0 {
			answer = append(answer, DeviceRuns{Key: key, Runs: runs})
		}
	}
	return answer
}
