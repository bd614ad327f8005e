//go:build unix

package engine_test

import (
	"context"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/engine"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/ownership"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
)

// handingOverOwner needs the poller at the stop, as a member of a fleet does to release its links.
type handingOverOwner struct {
	ownership.Owner
	devices *engine.Devices
	// floods makes the next poll's records fill the queue in front of the store.
	floods     atomic.Bool
	handedOver bool
}

func (o *handingOverOwner) Run(ctx context.Context) {
	<-ctx.Done()
	_, err := o.devices.Status(context.Background())
	o.handedOver = err == nil
}

func (o *handingOverOwner) Filter(records *frame.Frame) {
	const moreThanTheQueueHolds = 6_000_000 // values
	if o.floods.Swap(false) {
		row := records.Rows[0]
		records.Add(row, moreThanTheQueueHolds)
	}
}

func TestAStopHandsOverAndEndsThoughThePollerWaitsForAFullDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const interval = 2 * time.Second
		w := newWorld(t, t.TempDir(), interval, 0)
		e := w.engine()
		st, err := e.OpenStore()
		must(t, err)
		daemon, err := e.Start(st, "")
		must(t, err)
		synctest.Wait()
		owner := &handingOverOwner{Owner: daemon.Owner, devices: daemon.Agent.Devices}
		daemon.Owner = owner
		_, err = owner.devices.Status(t.Context())
		must(t, err)

		segments, err := filepath.Glob(filepath.Join(w.dir, "readings", "*.db"))
		must(t, err)
		allow := (&reloadSite{t: t}).refuse(slices.Max(segments), "INSERT ON batches")
		time.Sleep(2 * interval)
		owner.floods.Store(true)
		running, cancel := context.WithTimeout(t.Context(), 3*interval)
		defer cancel()
		daemon.Run(running, nil)

		stopped := make(chan error)
		go func() { stopped <- daemon.Stop() }()
		select {
		case err := <-stopped:
			if err == nil || !owner.handedOver {
				t.Errorf("the stop gave %v, and handedOver is %v; want the disk's error after a handover", err, owner.handedOver)
			}
			allow()
		case <-time.After(time.Minute):
			t.Error("the stop waits for the disk without a limit")
			allow()
			<-stopped
		}
		// This reports the records that the disk has refused.
		_ = st.Close()
	})
}
