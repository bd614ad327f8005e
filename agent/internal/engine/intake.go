package engine

import (
	"log/slog"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/check"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/commit"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
)

const (
	// maxQueuedBytes is how much can wait for the processors and the disk: five seconds of a million values a second,
	// or two minutes of 2,000 devices with ten points. Beyond it polling stops, and the slots that go by become an
	// outage.
	maxQueuedBytes = 48 << 20
	// normalCommitDelay is the time within which a reading is stored when all is well.
	normalCommitDelay = time.Second
	// maxCountedTime makes old commits count for less, so that a new cause of delay soon outweighs an old one.
	maxCountedTime = time.Minute
)

// intake takes the poller's records through the processors to the store, and knows which of the two takes the time.
type intake struct {
	queue *commit.Queue[*frame.Frame]
	chain *check.Chain
	store func(*frame.Frame) error

	mu sync.Mutex
	// spent is the time that each stage has taken since the queue was last on time.
	spent      map[Stage]time.Duration
	stage      Stage // "" between commits
	stageSince time.Time
}

func newIntake(chain *check.Chain, store func(*frame.Frame) error, log *slog.Logger) *intake {
	in := &intake{chain: chain, store: store, spent: map[Stage]time.Duration{}}
	in.queue = commit.NewFrameQueue(maxQueuedBytes, in.commit, log)
	return in
}

func (in *intake) commit(records *frame.Frame) error {
	if in.queue.Waited() < normalCommitDelay {
		in.forgetTimes()
	}
	in.enter(StageProcessor)
	in.chain.CheckFrame(records, true)

	in.enter(StageStore)
	err := in.store(records)
	if err == nil { // After an error the records still wait for the store.
		in.enter("")
	}
	return err
}

func (in *intake) forgetTimes() {
	in.mu.Lock()
	defer in.mu.Unlock()
	clear(in.spent)
}

func (in *intake) enter(next Stage) {
	in.mu.Lock()
	defer in.mu.Unlock()

	if in.stage != "" {
		in.spent[in.stage] += time.Since(in.stageSince)
	}
	in.stage = next
	in.stageSince = time.Now()
	for in.spent[StageProcessor]+in.spent[StageStore] > maxCountedTime {
		in.spent[StageProcessor] /= 2
		in.spent[StageStore] /= 2
	}
}

// slowerStage returns the stage that has caused more of the queue's delay.
func (in *intake) slowerStage() Stage {
	in.mu.Lock()
	defer in.mu.Unlock()

	spent := func(stage Stage) time.Duration {
		if stage == in.stage {
			return in.spent[stage] + time.Since(in.stageSince)
		}
		return in.spent[stage]
	}
	if spent(StageProcessor) > spent(StageStore) {
		return StageProcessor
	}
	return StageStore
}
