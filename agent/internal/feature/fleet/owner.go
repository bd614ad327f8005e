package fleet

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/gaps"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/ownership"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/poll"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/alert"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/credentials"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Options is what an [Owner] works with.
type Options struct {
	Fleet *config.Fleet
	// Settings returns the [agent] table, which a reload can change.
	Settings    func() config.Agent
	ConsoleURL  string
	Credentials *credentials.Keeper
	Poller      Poller
	Store       *store.Store
	Alerts      *alert.Monitor
	Clock       clock.Clock
	Log         *slog.Logger
	// Earliest is a time before which the clock cannot be right.
	Earliest time.Time
}

// Poller is the agent's polling, which a member changes as it takes and releases links.
type Poller interface {
	Change(ctx context.Context, change poll.Change) (poll.Changed, error)
	// Lend and Try are for probes, and for closing a link that is paused. See [poll.Poller].
	Lend(ctx context.Context, device int, want time.Duration, urgent bool, use func(time.Duration) error) error
	Try(ctx context.Context, trials poll.Trials) (map[int]poll.Outcome, error)
	// Forget has the processors forget the past values of some devices.
	Forget(match func(*sdk.Source) bool)
	// Flush has the queued records stored now, without waiting for a full batch.
	Flush()
}

// Owner is the [ownership.Owner] of a fleet's member. Every device of the pipeline is
// configured in its plugin, but only those on the member's own links are polled.
type Owner struct {
	options Options
	address string
	local   *localLinks
	member  *member // from Begin on
	prober  *prober // from Begin on
}

// NewOwner returns an owner that holds no link yet.
func NewOwner(options Options) *Owner {
	return &Owner{
		options: options,
		address: advertisedAddress(options.Fleet, options.Settings().Listen, options.ConsoleURL),
		local:   newLocalLinks(options),
	}
}

// Begin starts the store with an empty roll, and returns no devices. Only etcd can tell whether the time since the last
// run is downtime, or whether another member polled the devices then.
func (o *Owner) Begin(inputs ownership.Inputs) ([]poll.Device, error) {
	settings := o.options.Settings()
	if err := o.local.tenures.load(settings.DataDir); err != nil {
		o.options.Log.Warn("cannot read since when the fleet has had its devices; it goes by etcd", "file", tenuresFile, "error", err)
	}
	lastPolled, err := o.local.begin(inputs)
	if err != nil {
		return nil, err
	}
	o.member = newMember(memberOptions{
		fleet:      o.options.Fleet,
		site:       settings.Site,
		dataDir:    settings.DataDir,
		contact:    o.contact,
		token:      func() string { return o.options.Settings().Access.Token },
		local:      fencedLinks{o.local},
		lastPolled: lastPolled,
		lastRecord: o.local.lastRecord,
		tenures:    o.local.tenures,
		alerts:     boardSink{board: o.options.Alerts},
		now:        o.options.Clock.Now,
		log:        o.options.Log,
	})
	o.prober = &prober{member: o.member, local: o.local}
	o.local.isUnreachable = o.member.reach.unreachable.has
	o.options.Alerts.SetOrigin(o.options.Fleet.Member)
	return nil, o.options.Store.Begin(nil)
}

// Run takes part in the fleet until ctx ends, and then hands the links over.
func (o *Owner) Run(ctx context.Context) {
	// The recorder outlasts the member, which can take a link until it has left.
	recording, stopRecording := context.WithCancel(context.WithoutCancel(ctx))
	var background sync.WaitGroup
	defer background.Wait()
	defer stopRecording()
	outages := &recorder{local: o.local, peers: o.Peers(), dataDir: o.member.dataDir, lineup: o.member.lineup}
	background.Go(func() { outages.run(recording) })

	background.Go(func() { o.prober.run(ctx) })

	// The member leaves only after the last slots of pinned devices are stored, since that needs its view.
	membership, leave := context.WithCancel(context.WithoutCancel(ctx))
	pins := &pinRecorder{recorder: outages, missed: o.member.pinOutagesToStore}
	background.Go(func() {
		defer leave()
		pins.run(ctx)
	})
	o.member.run(membership)
}

// Reload applies the part of a change that is on this member's links, and tells the others of the new inputs.
func (o *Owner) Reload(next ownership.Inputs, change ownership.Change, apply func(ownership.Change) (ownership.Applied, error)) error {
	defer o.member.wake()
	defer o.member.pulses.followPoller()
	return o.local.reload(next, change, apply)
}

// Filter holds the poller's outages back, until etcd confirms that no other member had those slots.
func (o *Owner) Filter(records *frame.Frame) {
	o.member.reach.observe(records, o.local.topology())
	o.local.pending.holdBack(records)
}

// Lapses returns the slots that the member has missed, and cannot record until etcd says whether another member polled
// them.
func (o *Owner) Lapses() []gaps.Lapse {
	return slices.Concat(o.local.lapses(), o.member.pinLapses())
}

// Holder returns the other member that has a link open, or "" if this one may use it.
func (o *Owner) Holder(link string) (string, error) {
	if o.Holds(link) {
		return "", nil
	}
	if holder := o.member.holder(link); holder != "" && holder != o.member.name() {
		return holder, nil
	}
	if t := o.local.topology(); !t.allows(link, o.member.name()) {
		return t.pins[link], nil
	}
	if o.local.topology().has(link) {
		return "", errUnowned
	}
	return "", nil
}

// Holds reports whether this member polls a link.
func (o *Owner) Holds(link string) bool { return o.local.polls(link) && o.member.pulses.mayPoll(link) }

// Gate lets a poll through only while no other member can have taken its link.
func (o *Owner) Gate() poll.Gate {
	return func(d *poll.Device) bool { return o.member.pulses.mayPoll(ownership.LinkOf(*d)) }
}

// Peers returns the fleet's members.
func (o *Owner) Peers() peer.Group { return o.member.peers }

// contact says how the others reach this member. Its certificate and token can change while it runs.
func (o *Owner) contact() contact {
	settings := o.options.Settings()
	c := contact{URL: "http://" + o.address}
	if settings.Access.TLS {
		c.URL = "https://" + o.address
		pair, err := o.options.Credentials.Certificate(settings, nil)
		if err != nil {
			o.options.Log.Error("the console cannot be reached", "error", err)
		} else {
			c.Certificate = peer.Fingerprint(pair.Certificate[0])
		}
	}
	if settings.Access.Token == "" {
		c.Key = peer.Key(o.options.Credentials.Token())
		return c
	}
	return c.signed(o.options.Fleet.Member, settings.Access.Token)
}
