package report

import (
	"context"
	"database/sql"
	"encoding/hex"
	"log/slog"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// stoppedClock never reaches the next quarter hour. It tells when somebody first waits for that.
type stoppedClock struct {
	once    sync.Once
	waiting chan struct{}
}

func (*stoppedClock) Now() time.Time { return time.Unix(1000, 0) }

func (c *stoppedClock) Nap(time.Time) time.Duration {
	c.once.Do(func() { close(c.waiting) })
	return time.Hour
}

func TestTheSummariesDoNotWaitForTheQuarterHourWhenTheirReadingsCrowdTheStore(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	clock := &stoppedClock{waiting: make(chan struct{})}
	log := slog.New(slog.DiscardHandler)
	s, err := store.Open(t.TempDir(), store.Options{Limits: store.Limits{Retention: time.Hour, MaxDisk: 1 << 20}, Clock: clock, Log: log})
	check(err)
	defer s.Close()
	summaries, err := OpenSummaries(s, clock, log)
	check(err)
	err = s.Begin(nil)
	check(err)
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { summaries.Run(ctx) })
	defer running.Wait()
	defer stop()
	<-clock.waiting

	source := &sdk.Source{Device: "a", Interval: time.Second, Points: []sdk.Point{{Name: "text", Type: sdk.String}}}
	noise := rand.NewChaCha8([32]byte{})
	for slot := range int64(6) { // each fills a segment
		text := make([]byte, 70_000)
		_, _ = noise.Read(text)
		check(s.Append([]sdk.Record{&sdk.Reading{Source: source, Slot: time.Unix(slot, 0), Revision: 1, Values: []sdk.Value{sdk.StringValue(hex.EncodeToString(text))}}}))
	}
	testserver.Eventually(t, "the summaries to catch up", func() bool {
		var reached store.Position
		check(summaries.file.Do(func(db *sql.DB) error {
			b, err := summaries.readBook(db)
			if err == nil {
				reached = b.position
			}
			return err
		}))
		return reached.Segment > 2
	})
}
