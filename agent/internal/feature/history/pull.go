package history

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/copies"
)

// puller brings copies up to date from other members. It is safe for concurrent use.
type puller struct {
	copies *copies.Set
	peers  peer.Group
	log    *slog.Logger
	// following and bulk are held for one piece. They are separate, so that a seed holds up no copy that is whole.
	following *semaphore.Weighted
	bulk      *semaphore.Weighted

	// mu guards transfers and their fields.
	mu        sync.Mutex
	transfers map[string]*transfer
}

// transfer is the state of one store's way to this member.
type transfer struct {
	// busy is held by whoever changes the copy.
	busy *semaphore.Weighted
	// isSeeding says that a copy has been begun and is not whole yet. seededBytes have arrived of it.
	isSeeding   bool
	seededBytes int64
	// failure is the last error, if the copy has not caught up since firstFailureAt.
	failure        string
	firstFailureAt time.Time
	lastFailureAt  time.Time
}

func (t *transfer) unlock() { t.busy.Release(1) }

func (t *transfer) reset() {
	t.isSeeding = false
	t.seededBytes = 0
	t.failure = ""
}

func newPuller(options Options) *puller {
	return &puller{
		copies:    options.Copies,
		peers:     options.Peers,
		log:       options.Log,
		following: semaphore.NewWeighted(maxFollowSteps),
		bulk:      semaphore.NewWeighted(1),
		transfers: map[string]*transfer{},
	}
}

func (p *puller) has(id string) bool {
	_, ok := findCopy(p.copies.List(), id)
	return ok
}

// update calls change with a store's transfer under the lock, and returns the transfer.
func (p *puller) update(id string, change func(*transfer)) *transfer {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.transfers[id] == nil {
		p.transfers[id] = &transfer{busy: semaphore.NewWeighted(1)}
	}
	change(p.transfers[id])
	return p.transfers[id]
}

// lock waits until nobody else is changing a store's copy.
func (p *puller) lock(ctx context.Context, id string) (*transfer, error) {
	t := p.update(id, func(*transfer) {})
	return t, t.busy.Acquire(ctx, 1)
}

// progress returns the seeds that are under way, and the copies that have been failing for longer than a limit.
func (p *puller) progress(failureLimit time.Duration) (seeding map[string]int64, failing map[string]string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	seeding = map[string]int64{}
	failing = map[string]string{}
	for id, t := range p.transfers {
		if t.isSeeding {
			seeding[id] = t.seededBytes
		}
		if t.failure != "" && t.lastFailureAt.Sub(t.firstFailureAt) > failureLimit {
			failing[id] = t.failure
		}
	}
	return seeding, failing
}

// follow brings a copy up to date, and notes a failure. It reports whether the copy has just become whole.
func (p *puller) follow(ctx context.Context, id, source string) bool {
	t, err := p.lock(ctx, id)
	if err != nil {
		return false
	}
	defer t.unlock()
	had := p.has(id)
	if err := p.pull(ctx, id, source); err != nil {
		p.noteFailure(id, source, err)
		return false
	}
	return !had
}

// noteFailure logs quietly, since every restart of the source fails a pull. A lasting failure raises an alert.
func (p *puller) noteFailure(id, source string, err error) {
	p.log.Debug("cannot copy a store", "store", id, "from", source, "error", err)
	p.update(id, func(t *transfer) {
		if t.failure == "" {
			t.firstFailureAt = time.Now()
		}
		t.lastFailureAt = time.Now()
		t.failure = err.Error()
	})
}

// pull takes pieces until the copy has all that the source has. The caller has locked the copy.
func (p *puller) pull(ctx context.Context, id, source string) error {
	isBulk := !p.has(id)
	if isBulk {
		p.noteSeed(id, source, 0)
	}
	maxBytes := firstPieceBytes
	for {
		step, err := p.pacedStep(ctx, stepRequest{store: id, source: source, maxBytes: maxBytes, isBulk: isBulk})
		p.logResult(id, step.Result) // A result holds even beside an error.
		if err != nil {
			return err
		}
		if step.CaughtUp {
			p.noteCaughtUp(id)
			return nil
		}
		if step.Seeding {
			p.noteSeed(id, source, step.bytes)
		}
		isBulk = true
		maxBytes = nextPieceBytes(maxBytes, step.transit)
	}
}

func (p *puller) noteSeed(id, source string, size int64) {
	p.update(id, func(t *transfer) {
		if !t.isSeeding {
			p.log.Info("copying a store", "store", id, "from", source)
		}
		t.isSeeding = true
		t.seededBytes += size
	})
}

func (p *puller) noteCaughtUp(id string) {
	p.update(id, func(t *transfer) {
		if t.isSeeding {
			p.log.Info("the copy of a store is whole", "store", id)
		}
		t.reset()
	})
}

func (p *puller) logResult(id string, result copies.Result) {
	if result.Former != "" {
		p.log.Warn("a store lacks records that its copy has, so the copy is kept as a former store",
			"store", id, "former_store", result.Former)
	}
	if result.Damage != "" {
		p.log.Warn("a copy is damaged, and is made anew", "store", id, "damage", result.Damage)
	}
}

// abandon gives up the transfer of a store that is safe without this member. It deletes only a seed, and never a copy
// that is whole.
func (p *puller) abandon(id string) {
	var wasSeeding bool
	t := p.update(id, func(t *transfer) { wasSeeding = t.isSeeding })
	if !t.busy.TryAcquire(1) {
		return
	}
	defer t.unlock()
	if wasSeeding && !p.has(id) {
		if err := p.copies.Remove(id); err != nil {
			p.log.Debug("cannot remove an unfinished copy", "store", id, "error", err)
			return
		}
	}
	p.update(id, (*transfer).reset)
}
