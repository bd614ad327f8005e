package ownership

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/gaps"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/poll"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// AllLinks is the [Links] of an agent that shares its pipeline with no other.
type AllLinks struct{}

// Holder returns "", since no other agent has a link.
func (AllLinks) Holder(string) (string, error) { return "", nil }

// Holds is true for every link.
func (AllLinks) Holds(string) bool { return true }

// Peers returns an empty group.
func (AllLinks) Peers() peer.Group { return peer.Alone{} }

// Lone is the [Owner] of an agent that polls every device itself.
type Lone struct {
	AllLinks
	store *store.Store
	clock clock.Clock
	log   *slog.Logger

	sources    []*sdk.Source
	firstSlots map[int]time.Time // by device ID
}

// NewLone returns the owner that keeps every device on the store's roll.
func NewLone(st *store.Store, c clock.Clock, log *slog.Logger) *Lone {
	return &Lone{store: st, clock: c, log: log, firstSlots: map[int]time.Time{}}
}

// Begin puts every device on the roll, which records the time since the last run as an outage.
func (l *Lone) Begin(inputs Inputs) ([]poll.Device, error) {
	l.sources = sourcesOf(inputs.Devices)
	leads := map[*sdk.Source]time.Duration{}
	for _, d := range inputs.Devices {
		if d.Lead > 0 {
			leads[d.Source] = d.Lead
		}
	}
	var roll []ledger.Enrollment
	err := l.store.Readings.LockLedger(func(led *ledger.Ledger) error {
		var err error
		roll, err = led.SkipTaken(ledger.NewRoll(l.sources, l.clock.Now(), leads))
		return err
	})
	if err != nil {
		return nil, err
	}
	if err := l.store.Begin(roll); err != nil {
		return nil, err
	}

	polled := make([]poll.Device, len(inputs.Devices))
	for i, d := range inputs.Devices {
		polled[i] = d.Device
		polled[i].First = roll[i].First
		l.firstSlots[d.ID] = roll[i].First
	}
	return polled, nil
}

// Run returns at once, since no link ever changes hands.
func (*Lone) Run(context.Context) {}

// Reload applies the whole change.
func (l *Lone) Reload(next Inputs, change Change, apply func(Change) (Applied, error)) error {
	applied, err := apply(change)
	if err != nil {
		return err
	}
	for _, d := range change.Removed {
		delete(l.firstSlots, d.ID)
	}
	maps.Copy(l.firstSlots, applied.FirstSlots)

	sources := sourcesOf(next.Devices)
	if slices.Equal(sources, l.sources) {
		return nil
	}
	l.sources = sources
	roll := make([]ledger.Enrollment, len(next.Devices))
	for i, d := range next.Devices {
		roll[i] = ledger.Enrollment{Source: d.Source, First: l.firstSlots[d.ID]}
	}
	// The store goes by the new roll even if the disk refuses it, and writes it later.
	if err := l.store.Readings.Reenroll(roll, applied.Instant); err != nil {
		l.log.Error("cannot store the new list of devices yet", "error", err)
	}
	return nil
}

// Filter leaves all the records, since a lone agent never has to hold one back.
func (*Lone) Filter(*frame.Frame) {}

// Lapses returns none.
func (*Lone) Lapses() []gaps.Lapse { return nil }

// Gate returns nil, since no other agent can take a link.
func (*Lone) Gate() poll.Gate { return nil }

// Answer fails, since a lone agent has no peer.
func (*Lone) Answer(context.Context, Call) (any, error) { return nil, peer.ErrNotMember }

func sourcesOf(devices []Device) []*sdk.Source {
	sources := make([]*sdk.Source, len(devices))
	for i, d := range devices {
		sources[i] = d.Source
	}
	return sources
}
