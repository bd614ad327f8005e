package fleet

import (
	"context"
	"crypto/rand"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
)

// Host is the agent that polls a member's links. Its calls come from one goroutine.
type Host interface {
	// Chart returns the same value until the pipeline changes.
	Chart() *Chart
	Polled() map[string]bool
	// Take polls links, if it does not yet, and accounts for the slots that they have missed.
	Take(links []Handover)
	// Release ends the polls of links and closes them. As some are done, it tells
	// closed the time from which each one's slots have no record, or none if the store cannot tell.
	Release(links []string, closed func(from map[string]time.Time))
	// Settle tells which links other members have claimed, and that no other
	// member can have taken the rest before a time.
	Settle(ceded func(link string) bool, confirmed time.Time)
	// Due returns, for each input, the first slot that some polled device has no stored record for.
	// It returns nil while the store cannot be written.
	Due() map[string]time.Time
	// Alert says which of the fleet's alerts are this member's to have firing.
	Alert(firing []Concern)
}

// Handover is a link that a member takes.
type Handover struct {
	Link string
	// Unclaimed says that etcd has never heard of the link.
	Unclaimed bool
	// These Devices have had the Absence. Without etcd that is not known.
	Devices []uint32
	Absence
	// Moved has the devices that are new on it, and were on a link that has left the pipeline.
	Moved map[uint32]Absence
}

// Absence says since when a device has had no member, and why. With no time, it has had one all along.
type Absence struct {
	From   time.Time
	Reason string
}

// Options is what a member works with.
type Options struct {
	Fleet         *config.Fleet
	Site, DataDir string
	Contact       func() Contact
	Host          Host
	// Held is what to resume without etcd, if the folder has never been a member's.
	Held []string
	Now  func() time.Time
	Log  *slog.Logger
}

// Member is one agent's part in a fleet.
type Member struct {
	Options
	run    string
	wake   chan struct{}
	joined bool // ever
	memory memory
	sample progress // of the last beat at which the store could tell
	// unstored counts the beats since then.
	unstored int
	// adrift are the links that it polls if it loses etcd, since nobody may be
	// polling them: those it last held, has released, or has tried to claim.
	adrift map[string]bool

	mu      sync.RWMutex // Run's goroutine reads without it
	view    *View
	trouble string
}

const (
	notYet = "it has not been reached yet"
	// redial is the pause before a new connection.
	redial = 250 * time.Millisecond
)

// New returns a member, which does nothing until Run.
func New(o Options) *Member {
	m := &Member{Options: o, run: rand.Text(), wake: make(chan struct{}, 1), adrift: map[string]bool{}, trouble: notYet}
	var err error
	m.memory, err = recall(o.DataDir)
	if err != nil {
		o.Log.Warn("cannot read which links this member last held; it goes by the store's last devices", "file", memoryFile, "error", err)
	}
	if m.memory.Folder == "" {
		m.memory.Folder = rand.Text()
		m.memory.Held = o.Held
	}
	for _, link := range m.memory.Held {
		m.adrift[link] = true
	}
	m.view = m.memory.view()
	m.save()
	return m
}

// Run takes part in the fleet until ctx ends, and then hands its links over.
func (m *Member) Run(ctx context.Context) {
	for lost := time.Now(); ; {
		err := m.attend(ctx)
		if ctx.Err() != nil {
			if err != nil {
				m.Log.Warn("stopping without a handover", "error", err)
			}
			return
		}
		var resumed []Handover
		for link := range m.adrift {
			resumed = append(resumed, Handover{Link: link})
		}
		m.Host.Take(resumed)
		clear(m.adrift)
		m.remember()
		if was := m.setTrouble(err.Error()); was == "" || was == notYet {
			lost = time.Now()
			m.Log.Warn("cannot use etcd, so this member keeps polling what it holds", "links", len(m.memory.Held), "error", err)
		}
		if time.Since(lost) >= lease {
			m.worryAlone(err)
		}
		select {
		case <-time.After(redial):
		case <-ctx.Done():
			return
		}
	}
}

// Wake tells the member that its pipeline has changed.
func (m *Member) Wake() {
	select {
	case m.wake <- struct{}{}:
	default:
	}
}

func (m *Member) setTrouble(trouble string) (was string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	was = m.trouble
	m.trouble = trouble
	return was
}

// remember saves the links that are polled, and who the members are.
func (m *Member) remember() {
	m.memory.Held = slices.Sorted(maps.Keys(m.Host.Polled()))
	m.memory.Members = nil
	for _, name := range slices.Sorted(maps.Keys(m.view.cards)) {
		m.memory.Members = append(m.memory.Members, Card{Name: name, Contact: m.view.cards[name].Contact})
	}
	m.save()
}

func (m *Member) save() {
	if err := m.memory.save(m.DataDir); err != nil {
		m.Log.Error("cannot save which links this member holds, for a start without etcd", "error", err)
	}
}

// Roster implements [Sight].
func (m *Member) Roster() Roster {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return Roster{m.Site, m.Fleet.Member, m.trouble, m.view.peers()}
}

// Holder implements [Sight].
func (m *Member) Holder(link string) (member string, known bool) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.view.holder(link)
}
