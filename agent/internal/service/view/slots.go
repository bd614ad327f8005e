package view

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/completeness"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/gaps"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/backfill"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// slotCounter counts the slots of the folder's ledger together with the peers' tracks.
// Gaps, the roll call and reports all count with it, and so agree.
type slotCounter struct {
	query       completeness.Query
	corrections correction.List
	// lostCorrections is the error that reports corrections lost to damage, or nil.
	lostCorrections error
	agent           agentState
	peers           Part
}

func (f Folder) newSlotCounter(
	ctx context.Context, agent agentState, reader *store.Reader, request PartRequest, peers Part,
) (*slotCounter, error) {
	counter := &slotCounter{agent: agent, peers: peers}
	stored, err := f.loadCorrections(reader)
	if err != nil && !isLostCorrections(err) {
		return nil, err
	}
	counter.lostCorrections = err
	counter.corrections = stored.With(peers.Corrections)

	// The slots since the agent stopped count only if a period is asked about.
	// Otherwise the question is about the records, and they end there.
	hasPeriod := request.From.After(earliest) || request.To.Before(latest)
	countSinceStop := hasPeriod && !peers.mayHaveTakenOver

	selects := request.Matcher()
	counter.query = completeness.Query{
		From:        request.From,
		To:          request.To,
		Now:         request.Now,
		Device:      func(key ledger.Key) bool { return selects(&sdk.Source{Input: key.Input, Device: key.Device}) },
		Overdue:     agent.overdue(reader, request.Now, countSinceStop),
		Corrections: completeness.CorrectionsOf(counter.corrections),
		Zone:        f.Settings().Timezone,
	}
	if len(request.Points) > 0 {
		counter.query.Point = config.Select(request.Points...).Match
	}
	counter.query.Fleet = &completeness.Fleet{InPipeline: inPipeline(ctx, f, counter.query)}
	for _, absent := range peers.unreachable {
		counter.query.Fleet.Absent = append(counter.query.Fleet.Absent, absent.Member)
	}
	return counter, nil
}

// inPipeline returns a test for devices by their present names. It reads the pipeline only when it is first called.
func inPipeline(ctx context.Context, f Folder, query completeness.Query) func(ledger.Key) bool {
	load := sync.OnceValues(func() (map[ledger.Key]bool, error) {
		sources, err := f.Sources(ctx)
		keys := make(map[ledger.Key]bool, len(sources))
		for _, source := range sources {
			keys[query.Corrections.NameAt(ledger.KeyOf(source), query.Now)] = true
		}
		return keys, err
	})
	return func(key ledger.Key) bool {
		keys, err := load()
		// In doubt the device counts as due, so that no gap is hidden.
		return err != nil || keys[key]
	}
}

func isLostCorrections(err error) bool {
	_, ok := errors.AsType[correction.Lost](err)
	return ok
}

// addOutlooks has the counter also find what backfill can do for each gap.
func (c *slotCounter) addOutlooks(reader *store.Reader, settings config.Agent) error {
	progress := &backfill.Progress{Window: settings.Backfill.Window, MaxAttempts: settings.Backfill.MaxAttempts}
	c.query = gaps.WithOutlooks(c.query, progress)
	return progress.Load(reader)
}

// localTracks returns the slots that this agent answers for.
func (c *slotCounter) localTracks(l *ledger.Ledger) ([]completeness.Track, error) {
	tracks, err := c.query.Tracks(l)
	if err != nil {
		return nil, err
	}
	return append(tracks, gaps.Lapsed(c.agent.Lapses, c.query)...), nil
}

// ledgerSuffices reports whether there are no slots to count but the ledger's. It is
// then read device by device, which takes less memory than holding all tracks at once.
func (c *slotCounter) ledgerSuffices() bool {
	return len(c.peers.Tracks) == 0 && len(c.agent.Lapses) == 0
}

// inputs returns what to count from, as [completeness.Query.Each] takes it: the ledger, or else tracks.
func (c *slotCounter) inputs(l *ledger.Ledger) (*ledger.Ledger, []completeness.Track, error) {
	if c.ledgerSuffices() {
		return l, nil, nil
	}
	tracks, err := c.localTracks(l)
	if err != nil {
		return nil, nil, err
	}
	if c.agent.stopped() {
		completeness.TrimTakenOver(tracks, c.peers.Tracks)
	}
	return nil, append(tracks, c.peers.Tracks...), nil
}

// countAll returns the slots of each selected device, by its present name.
func (c *slotCounter) countAll(l *ledger.Ledger) (map[ledger.Key]*completeness.Slots, error) {
	l, tracks, err := c.inputs(l)
	if err != nil {
		return nil, err
	}
	return c.query.All(l, tracks)
}

// slotFinder returns the slots of a device by its present name, or nil if it has none.
type slotFinder func(ledger.Key) (*completeness.Slots, error)

// finder is for a caller that may need only a few of the selected devices.
func (c *slotCounter) finder(l *ledger.Ledger) (slotFinder, error) {
	if c.ledgerSuffices() {
		return func(key ledger.Key) (*completeness.Slots, error) { return c.query.Of(l, key) }, nil
	}
	all, err := c.countAll(l)
	if err != nil {
		return nil, err
	}
	return func(key ledger.Key) (*completeness.Slots, error) { return all[key], nil }, nil
}

// widenedForReport widens the period to quarter hours, as a report does. It selects all
// points, since a report counts each by its name, and also those that a virtual meter divides by.
func (r PartRequest) widenedForReport() PartRequest {
	quarters := clock.Schedule{Interval: 15 * time.Minute}
	if r.From.After(earliest.Add(quarters.Interval)) {
		r.From = quarters.Slot(r.From)
	}
	if r.To.Before(latest.Add(-quarters.Interval)) {
		r.To = quarters.Ceil(r.To)
	}
	r.Points = nil
	return r
}
