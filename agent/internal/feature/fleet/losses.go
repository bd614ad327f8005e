package fleet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/coverage"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// This file has the part of the [recorder] that searches for the slots of a lost store.

const (
	// searchDelay is how long the fleet must have been unchanged before its history is searched for lost slots. It
	// doubles after each search that fails, up to maxSearchDelay.
	searchDelay    = 3 * time.Second
	maxSearchDelay = 10 * time.Minute
	// repairTime is how long a search waits for a damaged copy. If no other store has its slots, it cannot be repaired.
	repairTime = 10 * time.Minute
)

// lineup describes a fleet whose members all run. It is zero while one does not, or etcd cannot say.
type lineup struct {
	// runs changes whenever a member starts or is forgotten.
	runs string
	// folders changes whenever a member comes with another data folder, or is forgotten.
	folders string
}

// watchForLosses searches for lost slots whenever the members or this member's links have changed. A store can be lost
// only while its member is down, so nothing else calls for a search.
func (r *recorder) watchForLosses(ctx context.Context) {
	var seen, searched string
	var dueAt time.Time
	delay := searchDelay
	for pause(ctx, recorderInterval) {
		members := r.lineup()
		state := fmt.Sprint(members, r.local.takes.Load())
		if state != seen {
			seen = state
			delay = searchDelay
			dueAt = time.Now().Add(delay)
		}
		if members == (lineup{}) || state == searched || time.Now().Before(dueAt) {
			continue
		}

		if err := r.recordLosses(ctx, members); err != nil {
			r.local.log.Debug("cannot search for lost slots yet", "error", err)
			delay = min(2*delay, maxSearchDelay)
			dueAt = time.Now().Add(delay)
			continue
		}
		searched = state
	}
}

// recordLosses stores the slots of this member's devices that no store has as BadDataLost outages. It fails unless
// every member answers in full, and the fleet stays as it was.
func (r *recorder) recordLosses(ctx context.Context, members lineup) error {
	if err := r.recordOwnDowntime(ctx); err != nil {
		return err
	}
	now := r.local.clock.Now()
	searches := loadSearches(r.dataDir, members.folders)
	polled := r.local.polledSources()
	links := slices.Sorted(maps.Keys(polled))
	for from, group := range searches.plan(links, now) {
		var sources []*sdk.Source
		for _, link := range group {
			sources = append(sources, polled[link]...)
		}
		for chunk := range slices.Chunk(sources, coverage.MaxDevices) {
			if err := r.search(ctx, members, chunk, ledger.Period{From: from, To: now}); err != nil {
				return err
			}
		}
	}
	r.damagedSince = time.Time{}

	// The losses of a link that has moved meanwhile were not stored.
	stillPolled := r.local.polledLinks()
	searches.note(slices.DeleteFunc(links, func(link string) bool { return !stillPolled[link] }), now)
	return searches.save(r.dataDir)
}

// search stores the losses of some devices in a period.
func (r *recorder) search(ctx context.Context, members lineup, sources []*sdk.Source, period ledger.Period) error {
	var keys []ledger.Key
	for _, source := range sources {
		keys = append(keys, ledger.KeyOf(source))
	}
	answers, err := r.askAll(ctx, coverage.NewRequest(keys, period))
	if err != nil {
		return err
	}
	// Such slots may yet turn out to be lost.
	if slices.ContainsFunc(answers, func(a coverage.Answer) bool { return len(a.Lapses) > 0 }) {
		return errors.New("a member is about to record outages")
	}
	outages, err := lostOutages(sources, answers, period)
	if err != nil {
		return err
	}
	if r.lineup() != members {
		return errors.New("the members have changed")
	}
	return r.storeLosses(outages)
}

// askAll returns the answers of all members, if they have read all that can be read.
func (r *recorder) askAll(ctx context.Context, request coverage.Request) ([]coverage.Answer, error) {
	answers, unreachable := r.ask(ctx, r.peers.Roster().Others(), request)
	if len(unreachable) > 0 {
		return nil, unreachable
	}
	for _, answer := range answers {
		if answer.Trouble != "" {
			return nil, errors.New(answer.Trouble)
		}
		if answer.CopyTrouble == "" {
			continue
		}
		if r.damagedSince.IsZero() {
			r.damagedSince = time.Now()
		}
		if time.Since(r.damagedSince) < repairTime {
			return nil, errors.New(answer.CopyTrouble)
		}
	}
	return answers, nil
}

// recordOwnDowntime stores the time since this member stopped and lost its store, for the devices whose copy shows when
// that was. The slots of the others are left to count as lost.
func (r *recorder) recordOwnDowntime(ctx context.Context) error {
	for outages := range slices.Chunk(r.local.sinceStoreLost.list(), coverage.MaxDevices) {
		answers, err := r.askAll(ctx, coverage.NewRequest(extentOf(outages)))
		if err != nil {
			return err
		}
		r.local.logStoreError(r.local.store.Readings.Append(unpolledParts(reachedByCopy(outages, answers), answers)))
		r.local.sinceStoreLost.dropFirst(len(outages))
	}
	return nil
}

// storeLosses stores the events first. After a crash in between, the search finds the same losses and makes the same
// events, which are stored once.
func (r *recorder) storeLosses(outages []*sdk.Outage) error {
	if len(outages) == 0 {
		return nil
	}
	// The next holder of a link that has moved meanwhile makes a search of its own.
	polled := map[ledger.Key]bool{}
	for _, sources := range r.local.polledSources() {
		for _, source := range sources {
			polled[ledger.KeyOf(source)] = true
		}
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
