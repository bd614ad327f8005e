package catalog

import (
	"context"
	"time"
)

// maxQuietTime is how long work in the background sleeps while nothing is stored. Some of it falls due with time alone.
const maxQuietTime = 30 * time.Minute

// AwaitChange waits for a channel of [Catalog.Ends], but not for ever. It spares a store that is seldom written to
// the rounds that would find nothing new. It reports false if ctx has ended.
func AwaitChange(ctx context.Context, changed <-chan struct{}) bool {
	select {
	case <-ctx.Done():
	case <-changed:
	case <-time.After(maxQuietTime):
	}
	return ctx.Err() == nil
}
