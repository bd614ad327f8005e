package history

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/copies"
)

// maxAnswers is how many pieces a member reads for others at once.
const maxAnswers = 3

// timing holds a keeper's intervals and limits, which tests shorten.
type timing struct {
	pull   time.Duration
	survey time.Duration
	// away is how long a member may be silent, or a copy may fail, before another member takes its place. It allows for
	// a reboot.
	away time.Duration
	// surplus is how long a copy is kept once it is not needed. A keeper that fails again soon then costs no new seed.
	surplus time.Duration
	// alert is how long a store may lack a current second place before that raises an alert.
	alert time.Duration
	// verify is how often all copies are read in full. The first time is after firstVerify, so that an agent which is
	// restarted every day gets to it.
	firstVerify, verify time.Duration
}

var defaultTiming = timing{
	pull:        time.Second,
	survey:      5 * time.Second,
	away:        5 * time.Minute,
	surplus:     time.Hour,
	alert:       10 * time.Minute,
	firstVerify: time.Hour,
	verify:      24 * time.Hour,
}

// Options is what a [Keeper] works with.
type Options struct {
	DataDir string
	Copies  *copies.Set
	Peers   peer.Group
	Alerts  Alerts
	Log     *slog.Logger
}

// Keeper keeps this member's share of the fleet's copies, and gives the others theirs.
type Keeper struct {
	options Options
	timing  timing
	puller  *puller
	answers *semaphore.Weighted
	wakeUp  chan struct{}
	isFinal atomic.Bool

	// mu guards the result of the last survey. The contacts and the plan are replaced, and never changed.
	mu        sync.Mutex
	contacts  contacts
	unreached []string
	plan      plan
	// savedStores says who had which store when the state was last saved.
	savedStores string
}

// NewKeeper returns a keeper that answers its peers, and does nothing else until [Keeper.Run].
func NewKeeper(options Options) *Keeper {
	saved, err := loadHeard(options.DataDir)
	if err != nil {
		options.Log.Warn("cannot read which stores the other members had", "file", heardFile, "error", err)
	}
	return &Keeper{
		options:     options,
		timing:      defaultTiming,
		puller:      newPuller(options),
		answers:     semaphore.NewWeighted(maxAnswers),
		wakeUp:      make(chan struct{}, 1),
		contacts:    restoreContacts(saved, time.Now()),
		savedStores: describeStores(saved),
	}
}

// Run keeps the copies until ctx ends.
func (k *Keeper) Run(ctx context.Context) {
	var running sync.WaitGroup
	running.Go(func() { k.options.Copies.Run(ctx) })
	running.Go(func() { k.runSurveys(ctx) })
	running.Go(func() { k.runVerification(ctx) })
	k.runJobs(ctx)
	running.Wait()
	k.save(k.heard())
}

// State answers [CallState].
func (k *Keeper) State(request StateRequest) State {
	state := State{Final: k.isFinal.Load(), Own: k.options.Copies.Own(), Copies: k.options.Copies.List()}
	state.Seeding, state.Failing = k.puller.progress(k.timing.away)

	k.mu.Lock()
	defer k.mu.Unlock()
	state.Unreached = k.unreached
	if request.WithHeard {
		state.Heard = k.contacts.heard()
	}
	return state
}

// Piece answers [CallPiece].
func (k *Keeper) Piece(ctx context.Context, request copies.Request) (copies.Piece, error) {
	if err := k.answers.Acquire(ctx, 1); err != nil {
		return copies.Piece{}, err
	}
	defer k.answers.Release(1)
	return k.options.Copies.Answer(ctx, request)
}

// wake has the members surveyed soon.
func (k *Keeper) wake() {
	select {
	case k.wakeUp <- struct{}{}:
	default:
	}
}

// runSurveys makes a new plan at intervals, and whenever a member comes or goes.
func (k *Keeper) runSurveys(ctx context.Context) {
	ticker := time.NewTicker(k.timing.pull)
	defer ticker.Stop()
	risks := risks{}
	var surveyed []peer.Peer
	var due time.Time
	for {
		roster := k.options.Peers.Roster()
		if !time.Now().Before(due) || !slices.EqualFunc(roster.Peers, surveyed, hasSamePresence) {
			answers := askStates(ctx, k.options.Peers, roster.Others(), StateRequest{})
			if ctx.Err() != nil {
				return
			}
			p, isAlone := k.replan(roster.Self, answers)
			risks.update(p, time.Now())
			risks.syncAlerts(k.options.Alerts, p.watchedBy(roster.Self, isAlone), k.timing.alert, time.Now())
			k.saveIfChanged()
			surveyed = roster.Peers
			due = time.Now().Add(k.timing.survey)
		}

		select {
		case <-ticker.C:
		case <-k.wakeUp:
			due = time.Time{}
		case <-ctx.Done():
			return
		}
	}
}

func hasSamePresence(a, b peer.Peer) bool { return a.Name == b.Name && a.Alive == b.Alive }

// replan takes in a survey. isAlone says that no other member could keep a copy.
func (k *Keeper) replan(self string, answers survey) (p plan, isAlone bool) {
	own := k.State(StateRequest{})
	// The others pass over a keeper that fails. It must itself go on trying, or it would never recover.
	own.Failing = nil

	k.mu.Lock()
	defer k.mu.Unlock()
	now := time.Now()
	k.contacts = k.contacts.after(answers, now)
	fleet, gone := k.contacts.split(now, k.timing.away)
	k.unreached = gone
	own.Unreached = gone
	fleet[self] = member{State: own}
	k.plan = makePlan(fleet)
	return k.plan, !k.contacts.anyKeepsCopies()
}

func (k *Keeper) currentPlan() plan {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.plan
}

func (k *Keeper) heard() map[string]State {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.contacts.heard()
}

// saveIfChanged writes only when a store has come, gone or ended, since gateways wear out their memory cards.
func (k *Keeper) saveIfChanged() {
	heard := k.heard()
	if stores := describeStores(heard); stores != k.savedStores {
		k.savedStores = stores
		k.save(heard)
	}
}

func (k *Keeper) save(heard map[string]State) {
	if err := saveHeard(k.options.DataDir, heard); err != nil {
		k.options.Log.Warn("cannot save which stores the other members have", "file", heardFile, "error", err)
	}
}

// describeStores returns a text that changes with the stores that the others have.
func describeStores(heard map[string]State) string {
	ids := map[string]string{}
	for name, other := range heard {
		ids[name] = fmt.Sprint(other.storeIDs(), other.Final)
	}
	return fmt.Sprint(ids)
}

// runVerification reads each copy in full now and then. Nothing else reads the old parts of a copy until the day that
// they are needed.
func (k *Keeper) runVerification(ctx context.Context) {
	for pause := k.timing.firstVerify; sleep(ctx, pause); pause = k.timing.verify {
		for _, info := range k.options.Copies.List() {
			if ctx.Err() != nil {
				return
			}
			err := k.options.Copies.Verify(info.Store)
			if err != nil && !errors.Is(err, copies.ErrNoCopy) {
				k.options.Log.Warn("the check of a copy has failed", "store", info.Store, "error", err)
			}
		}
	}
}

// sleep returns true after a time, or false as soon as ctx ends.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
