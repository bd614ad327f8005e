package stream

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/commit"
)

func TestWaitedIsTheAgeOfWhatIsNotStoredYet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var col Collector
		if waited := col.Waited(); waited != 0 {
			t.Errorf("before Run it has waited %v", waited)
		}
		queue := commit.NewQueue(maxQueuedBytes, receivedItem.bytes, nil, discardLog)
		col.queue.Store(queue)
		queue.Add([]receivedItem{trimRequest})
		time.Sleep(time.Minute)
		if waited := col.Waited(); waited != time.Minute {
			t.Errorf("it has waited %v", waited)
		}
	})
}
