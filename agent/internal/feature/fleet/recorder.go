package fleet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/coverage"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	// recorderInterval is how often the recorder looks for work that it has put off.
	recorderInterval = time.Second
	// checkTimeout is how long an outage waits for the members' answers, and finalCheckTimeout how long at a stop.
	checkTimeout      = 30 * time.Second
	finalCheckTimeout = time.Second
	// auditDelay is how long the fleet must have been unchanged before its history is searched for lost slots. It
	// doubles after each search that fails, up to maxAuditDelay.
	auditDelay    = 3 * time.Second
	maxAuditDelay = 10 * time.Minute
)

// recorder stores the outages of slots that this member did not poll itself: those that nobody polled before it took a
// link, and those whose store is lost. It first asks the members which slots they have, since a claim can be out of date.
type recorder struct {
	local   *localLinks
	peers   peer.Group
	dataDir string
	// lineup returns a text that changes whenever a member starts or is forgotten. It is "" while a member is not
	// running, or etcd cannot say.
	lineup func() string
}

// run returns when ctx has ended and the waiting outages are stored.
func (r *recorder) run(ctx context.Context) {
	var auditing sync.WaitGroup
	defer auditing.Wait()
	auditing.Go(func() { r.watchForLosses(ctx) })

	// When a whole fleet starts, the others may answer a moment from now.
	othersStartedAt := time.Now().Add(leaseTTL)
	ticker := time.NewTicker(recorderInterval)
	defer ticker.Stop()
	for ctx.Err() == nil {
		select {
		case <-r.local.unchecked.added:
		case <-ticker.C:
		case <-ctx.Done():
		}
		r.recordUnpolled(ctx, checkTimeout, time.Now().Before(othersStartedAt))
	}
	r.recordUnpolled(context.WithoutCancel(ctx), finalCheckTimeout, false)
}

// recordUnpolled stores what is left of the unchecked outages once the slots that some store has are taken out. With
// needAll, it stores nothing unless every member answers.
func (r *recorder) recordUnpolled(ctx context.Context, timeout time.Duration, needAll bool) {
	asking, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	members := r.peers.Roster().Others()
	for outages := range slices.Chunk(r.local.unchecked.list(), coverage.MaxDevices) {
		keys, period := extentOf(outages)
		answers, unreachable := r.ask(asking, members, coverage.NewRequest(keys, period))
		if ctx.Err() != nil || needAll && len(unreachable) > 0 {
			return
		}
		// A member that has not answered is not waited for again.
		members = slices.DeleteFunc(members, func(p peer.Peer) bool {
			return slices.ContainsFunc(unreachable, func(a peer.Absent) bool { return a.Member == p.Name })
		})
		r.local.logStoreError(r.local.store.Readings.Append(unpolledParts(outages, answers)))
		r.local.unchecked.dropFirst(len(outages))
	}
}

// ask returns the answers of this member and of some others.
func (r *recorder) ask(ctx context.Context, others []peer.Peer, request coverage.Request) ([]coverage.Answer, peer.Unreachable) {
	lapses := slices.Concat(r.local.pending.lapses(), r.local.unchecked.lapses())
	own := coverage.Read(r.local.store, r.dataDir, lapses, request, r.local.clock.Now())
	answers, unreachable := peer.AskEach[coverage.Answer](ctx, r.peers, others, coverage.Call, request)
	return append(slices.Collect(maps.Values(answers)), own), unreachable
}

// watchForLosses searches for lost slots whenever the members or this member's links have changed. A store can be lost
// only while its member is down, so nothing else calls for a search.
func (r *recorder) watchForLosses(ctx context.Context) {
	var seen, searched string
	var dueAt time.Time
	delay := auditDelay
	for {
		select {
		case <-time.After(recorderInterval):
		case <-ctx.Done():
			return
		}
		lineup := r.lineup()
		state := fmt.Sprint(lineup, r.local.takes.Load())
		if state != seen {
			seen = state
			delay = auditDelay
			dueAt = time.Now().Add(delay)
		}
		if lineup == "" || state == searched || time.Now().Before(dueAt) {
			continue
		}

		if err := r.recordLosses(ctx, lineup); err != nil {
			r.local.log.Debug("cannot search for lost slots yet", "error", err)
			delay = min(2*delay, maxAuditDelay)
			dueAt = time.Now().Add(delay)
			continue
		}
		searched = state
	}
}

// recordLosses stores the slots of this member's devices that no store has as BadDataLost outages. It fails unless
// every member answers in full, and the fleet stays as it was.
func (r *recorder) recordLosses(ctx context.Context, lineup string) error {
	period := ledger.Period{From: time.Unix(0, math.MinInt64), To: r.local.clock.Now()}
	for sources := range slices.Chunk(r.polledSources(), coverage.MaxDevices) {
		var keys []ledger.Key
		for _, source := range sources {
			keys = append(keys, ledger.KeyOf(source))
		}
		answers, unreachable := r.ask(ctx, r.peers.Roster().Others(), coverage.NewRequest(keys, period))
		if len(unreachable) > 0 {
			return unreachable
		}
		for _, answer := range answers {
			if answer.Trouble != "" {
				return errors.New(answer.Trouble)
			}
		}

		outages, err := lostOutages(sources, answers, period)
		if err != nil {
			return err
		}
		if r.lineup() != lineup {
			return errors.New("the members have changed")
		}
		if err := r.storeLosses(outages); err != nil {
			return err
		}
	}
	return nil
}

func (r *recorder) polledSources() []*sdk.Source {
	l := r.local
	l.changing.Lock()
	defer l.changing.Unlock()
	var sources []*sdk.Source
	for _, d := range l.devicesOn(slices.Sorted(maps.Keys(l.polled))) {
		sources = append(sources, d.Source)
	}
	return sources
}

// storeLosses stores the events first. After a crash in between, the search finds the same losses and makes the same
// events, which are stored once.
func (r *recorder) storeLosses(outages []*sdk.Outage) error {
	if len(outages) == 0 {
		return nil
	}
	// The next holder of a link that has moved meanwhile makes a search of its own.
	polled := map[ledger.Key]bool{}
	for _, source := range r.polledSources() {
		polled[ledger.KeyOf(source)] = true
	}
	var records []sdk.Record
	byInput := map[string][]*sdk.Outage{}
	for _, outage := range outages {
		if polled[ledger.KeyOf(outage.Source)] {
			records = append(records, outage)
			byInput[outage.Source.Input] = append(byInput[outage.Source.Input], outage)
		}
	}

	var events []*sdk.Event
	for _, input := range slices.Sorted(maps.Keys(byInput)) {
		event := lossEvent(byInput[input], r.local.clock.Now())
		events = append(events, event)
		r.local.log.Error("slots are lost with a member's store", "input", input, "slots", event.Fields["records"].String())
	}
	if err := r.local.store.Events.Record(nil, events); err != nil {
		return err
	}
	return r.local.store.Readings.Append(records)
}

// lossEvent returns the event for some outages of one input. Its id depends only on the outages.
func lossEvent(outages []*sdk.Outage, now time.Time) *sdk.Event {
	first := outages[0]
	period := ledger.Period{From: first.From, To: first.To}
	devices := map[string]bool{}
	var slots int64
	var digest uint64
	for _, o := range outages {
		period = widen(period, o)
		devices[o.Source.Device] = true
		slots += clock.Of(o.Source).Count(o.From, o.To)
		digest += hash(fmt.Sprint(o.Source.Device, " ", o.From.UnixNano(), " ", o.To.UnixNano()))
	}
	site := first.Source.Site
	input := first.Source.Input
	return &sdk.Event{
		Type:  store.EventLost,
		ID:    fmt.Sprintf("%s/%s/%s/%016x", url.PathEscape(site), url.PathEscape(input), store.EventLost, digest),
		Site:  site,
		Input: input,
		Time:  now.UTC(),
		Fields: map[string]sdk.Value{
			"records": sdk.IntValue(slots),
			"devices": sdk.IntValue(int64(len(devices))),
			"from":    sdk.StringValue(period.From.UTC().Format(time.RFC3339Nano)),
			"to":      sdk.StringValue(period.To.UTC().Format(time.RFC3339Nano)),
			"reason":  sdk.StringValue("a member's store is gone, and no copy of it has them"),
		},
	}
}
