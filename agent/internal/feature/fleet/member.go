package fleet

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
)

const (
	// notReachedYet is the text of member.trouble until the first attempt to reach etcd.
	notReachedYet = "it has not been reached yet"
	// reconnectDelay is the pause before a new connection to etcd.
	reconnectDelay = 250 * time.Millisecond
	// minSessionTime spaces out the attempts that etcd refuses at once, each of which can cost it a login.
	minSessionTime = time.Second
)

// localAgent is the agent that polls a member's links.
type localAgent interface {
	// topology returns the same value until the pipeline changes.
	topology() *topology
	polledLinks() map[string]bool
	// take polls links, if it does not yet, and accounts for the slots that they have missed.
	take(ctx context.Context, links []handover)
	// release ends the polls of links and closes them. Whenever some are closed, it calls closed
	// with the time from which each has no record. That time is zero if the store cannot tell.
	release(ctx context.Context, links []string, closed func(from map[string]time.Time))
	// confirm says which links other members have claimed, and that no other member can have taken the remaining links
	// before confirmedAt.
	confirm(isClaimedByOther func(link string) bool, confirmedAt time.Time)
	// dueSlots returns, for each input, the first slot that some polled device has no stored
	// record for. It returns nil while the store cannot be written.
	dueSlots() map[string]time.Time
	// recordDowntime stores the parts of some downtimes in which no other member had taken over.
	recordDowntime(downtimes []forgottenDowntime)
	// disconnect closes the connections of links that stay in the poller, and returns those that were busy.
	disconnect(ctx context.Context, links []string) (busy []string)
	// disown stops answering for released links that other members say they poll.
	disown(links []string)
	// setPaused raises the alert that links are paused, or resolves it if the summary is empty.
	setPaused(summary string)
}

// handover is a link that a member takes.
type handover struct {
	link string
	// unclaimed says that etcd has no claim for the link.
	unclaimed bool
	// unwatchedSince is as in [savedState].
	unwatchedSince time.Time
	// ownClaimFrom is the start of the claim, if that is this member's and has not been released.
	ownClaimFrom time.Time
	// storeLost says that this member held the link until it lost its data folder.
	storeLost bool
	// wasHeard is [progress.Heard] of the link's last holder, and wasRemoved is [claim.Removed].
	wasHeard   bool
	wasRemoved bool
	// devices has the hashes of the devices that the absence applies to. Without etcd they are not known.
	devices []uint32
	absence absence
	// moved has the absence of each device that has come to this link from a link that has left the pipeline.
	moved map[uint32]absence
}

// absence says since when no member has polled a device, and why. A zero from means that no slot was missed.
type absence struct {
	from   time.Time
	reason string
}

// memberOptions is what a member works with.
type memberOptions struct {
	fleet   *config.Fleet
	site    string
	dataDir string
	contact func() contact
	// token returns the pipeline's token, which a reload can change.
	token  func() string
	local  localAgent
	alerts alertSink
	// lastPolled has the links to resume without etcd, if the data folder has no saved state of a member yet.
	lastPolled []string
	// lastRecord is the latest slot in the store at the start.
	lastRecord time.Time
	tenures    *tenures
	now        func() time.Time
	log        *slog.Logger
}

// member keeps one agent in the fleet. It has one session with etcd after another,
// and between them it keeps polling what it holds.
type member struct {
	memberOptions
	// runID tells this start of the agent from others.
	runID      string
	wakeUp     chan struct{}
	wakeTimer  *time.Timer
	everJoined bool
	// hasNewFolder says that the data folder is empty or a backup, and that no claim of this run has been made yet.
	hasNewFolder bool
	peers        client
	pulses       *pulses
	pulser       *pulser
	reach        *reach
	pulseFile    *pulseFile
	alerter      *alerter
	recorder     *alertRecorder
	// heardLimiter keeps a contact that flaps from filling etcd.
	heardLimiter *rate.Limiter
	// capacity is nil until etcd has been measured.
	capacity atomic.Pointer[capacity]

	// moving is held while the member's links change, or its progress is measured. It guards the fields down to
	// fallbackLinks.
	moving sync.Mutex
	saved  savedState
	meter  progressMeter
	// fallbackLinks are the links that the member starts to poll if it loses etcd, since no other member may be polling
	// them: the links that it held before this start, has released, or has tried to claim.
	fallbackLinks map[string]bool

	// mu guards view and trouble. Only the goroutine of run writes them, so it can read them without the lock.
	mu   sync.RWMutex
	view *view
	// trouble is why etcd cannot be used, or "".
	trouble string
}

// newMember returns a member, which does nothing until run.
func newMember(options memberOptions) *member {
	saved, err := loadSavedState(options.dataDir)
	if err != nil {
		options.log.Warn("cannot read which links this member last held; it goes by the store's last devices",
			"file", savedStateFile, "error", err)
	}
	hasNewFolder := saved.Folder == "" && err == nil
	if saved.Folder == "" {
		saved.Folder = rand.Text()
		saved.Held = options.lastPolled
	}
	m := &member{
		memberOptions: options,
		runID:         rand.Text(),
		wakeUp:        make(chan struct{}, 1),
		saved:         saved,
		hasNewFolder:  hasNewFolder,
		fallbackLinks: map[string]bool{},
		alerter:       newAlerter(options.fleet.Member, options.alerts),
		recorder:      newAlertRecorder(),
		heardLimiter:  rate.NewLimiter(rate.Every(progressInterval), heardBurst),
		view:          saved.view(),
		trouble:       notReachedYet,
	}
	for _, link := range saved.Held {
		m.fallbackLinks[link] = true
	}
	m.peers = client{members: m, site: m.site, token: m.token, transports: &transports{}}
	givenUp, err := loadUnreachable(m.dataDir)
	if err != nil {
		m.log.Warn("cannot read which links this member does not reach", "file", unreachableFile, "error", err)
	}
	m.reach = newReach(givenUp)
	m.meter.member = m
	m.pulses = newPulses(m)
	m.pulser = newPulser(m)
	m.pulseFile = newPulseFile(m.dataDir)
	if err := m.pulseFile.load(m.pulses.state, saved.Members); err != nil {
		m.log.Warn("cannot read what this member last heard from the others", "file", pulseFileName, "error", err)
	}
	m.pulses.followPoller()
	m.noteUnwatched(options.lastRecord)
	m.writeSavedState()
	return m
}

func (m *member) name() string { return m.fleet.Member }

// run takes part in the fleet until ctx ends, and then hands its links over.
func (m *member) run(ctx context.Context) {
	defer m.peers.transports.closeIdle()
	// The pulses go on until the member has said goodbye.
	pulsing, stopPulsing := context.WithCancel(context.WithoutCancel(ctx))
	keeper := &linkKeeper{member: m, topology: m.local.topology()}
	var pulser, helpers sync.WaitGroup
	defer pulser.Wait()
	defer stopPulsing()
	pulser.Go(func() { m.pulser.run(pulsing) })
	helpers.Go(func() { m.meter.run(ctx) })
	helpers.Go(func() { keeper.run(ctx) })
	helpers.Go(func() { m.watchAlerts(ctx) })

	m.runSessions(ctx)
	helpers.Wait()
	m.leave(pulsing)
}

// runSessions has one session with etcd after another, until ctx ends.
func (m *member) runSessions(ctx context.Context) {
	for {
		began := time.Now()
		err := runSession(ctx, m)
		if ctx.Err() != nil {
			if err != nil {
				m.log.Warn("stopping without a handover", "error", err)
			}
			return
		}

		m.pulses.loseEtcd()
		if errors.Is(err, errNameTaken) {
			m.pulses.update(func(_ stamp, s *pulseState) { s.hasNamesake = true })
		}
		if m.everJoined {
			m.moving.Lock()
			m.noteUnwatched(m.now())
			m.moving.Unlock()
		}
		previous := m.setTrouble(err.Error())
		if previous == "" || previous == notReachedYet {
			m.log.Warn("cannot use etcd, so this member keeps polling what it holds", "error", err)
		}

		select {
		case <-time.After(max(reconnectDelay, minSessionTime-time.Since(began))):
		case <-ctx.Done():
			return
		}
	}
}

// wake has the member publish its card and reconsider its moves.
func (m *member) wake() {
	select {
	case m.wakeUp <- struct{}{}:
	default:
	}
}

// wakeAt replaces the time at which the member wakes by itself. Zero is never. The caller holds m.moving.
func (m *member) wakeAt(t time.Time) {
	if m.wakeTimer != nil {
		m.wakeTimer.Stop()
	}
	if !t.IsZero() {
		m.wakeTimer = time.AfterFunc(time.Until(t), m.wake)
	}
}

func (m *member) setTrouble(trouble string) (previous string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	previous = m.trouble
	m.trouble = trouble
	return previous
}

// isUnfit reports whether the store has been failing for as long as a lease lasts.
func (m *member) isUnfit() bool {
	return m.meter.failures.Load() >= int64(leaseTTL/pulseInterval)
}

func (m *member) roster() peer.Roster {
	paused := m.pulses.whyPaused()
	m.mu.RLock()
	defer m.mu.RUnlock()
	trouble := m.trouble
	if trouble != "" && paused != "" {
		trouble += "; " + paused
	}
	return peer.Roster{Site: m.site, Self: m.name(), Trouble: trouble, Peers: m.view.peers()}
}

func (m *member) contactOf(name string) (contact, bool) {
	if c, ok := m.pulses.contactOf(name); ok {
		return c, true
	}
	m.mu.RLock()
	defer m.mu.RUnlock()
	c, ok := m.view.cards[name]
	return c.contact, ok
}

// holder returns the running member that has a link open, or "".
func (m *member) holder(link string) string {
	m.mu.RLock()
	holder, _ := m.view.holder(link)
	m.mu.RUnlock()
	// Without etcd, the view is older than what the members say.
	if holder != "" && m.pulses.hasEtcd() {
		return holder
	}
	return cmp.Or(m.pulses.poller(link), holder)
}
