package view

import (
	"context"
	"errors"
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

// counting is what every view counts slots with, for one agent or a fleet.
type counting struct {
	completeness.Query
	corrections correction.List
	// lost is set if damage has taken corrections.
	lost   error
	agent  agentState
	others Part
}

// counting prepares a question. The slots since the agent stopped count only if a period is
// asked about. Otherwise the records are, and they end there.
func (a Local) counting(agent agentState, reader *store.Reader, asked Question, others Part) (counting, error) {
	c := counting{agent: agent, others: others}
	own, err := correction.Load(reader)
	if _, lost := errors.AsType[correction.Lost](err); lost {
		c.lost = err
	} else if err != nil {
		return c, err
	}
	c.corrections = own.With(others.Corrections)
	hasPeriod := asked.From.After(earliest) || asked.To.Before(latest)
	selects := asked.Matcher()
	c.Query = completeness.Query{
		From:        asked.From,
		To:          asked.To,
		Now:         asked.Now,
		Device:      func(k ledger.Key) bool { return selects(&sdk.Source{Input: k.Input, Device: k.Device}) },
		Overdue:     agent.overdue(reader, asked.Now, hasPeriod && !others.mayHaveTakenOver),
		Corrections: completeness.CorrectionsOf(c.corrections),
		Zone:        a.Settings().Timezone,
	}
	if len(asked.Points) > 0 {
		c.Point = config.Select(asked.Points...).Match
	}
	return c, nil
}

func (c *counting) addOutlooks(reader *store.Reader, settings config.Agent) error {
	prospects := &backfill.Progress{Window: settings.Backfill.Window, MaxAttempts: settings.Backfill.MaxAttempts}
	c.Query = gaps.WithOutlooks(c.Query, prospects)
	return prospects.Load(reader)
}

// ownTracks returns this member's share of a fleet's slots.
func (c counting) ownTracks(l *ledger.Ledger) ([]completeness.Track, error) {
	tracks, err := c.Tracks(l)
	return append(tracks, gaps.Lapsed(c.agent.Lapses, c.Query)...), err
}

// sources returns the ledger and the tracks to count from. A fleet has only tracks.
func (c counting) sources(l *ledger.Ledger) (*ledger.Ledger, []completeness.Track, error) {
	if !c.others.gathered {
		return l, nil, nil
	}
	own, err := c.ownTracks(l)
	if c.agent.stopped() {
		completeness.TrimTakenOver(own, c.others.Tracks)
	}
	return nil, append(own, c.others.Tracks...), err
}

// all returns the slots of each selected device, by its present name.
func (c counting) all(reader *store.Reader) (all map[ledger.Key]*completeness.Slots, err error) {
	err = reader.Readings.Ledger(func(l *ledger.Ledger) error {
		l, tracks, err := c.sources(l)
		if err == nil {
			all, err = c.All(l, tracks)
		}
		return err
	})
	return all, err
}

// slots returns what a report counts with: the slots of each device that the question selects, by its present name.
// In a fleet, others is the other members' answer to [CallExcerpts].
func (a Local) slots(ctx context.Context, reader *store.Reader, asked Question, others Part) (func(ledger.Key) *completeness.Slots, error) {
	c, err := a.counting(a.agentState(ctx), reader, asked.forReport(), others)
	if err != nil {
		return nil, err
	}
	all, err := c.all(reader)
	return func(key ledger.Key) *completeness.Slots { return all[key] }, err
}

// share returns a member's tracks and names. Its slots since a stop are left out, since another member may have them.
func (a Local) share(ctx context.Context, reader *store.Reader, asked Question) (p Part, err error) {
	c, err := a.counting(a.agentState(ctx), reader, asked, Part{mayHaveTakenOver: true})
	if err == nil {
		err = c.addOutlooks(reader, a.Settings())
	}
	if err != nil {
		return p, err
	}
	p.Corrections = c.corrections
	err = reader.Readings.Ledger(func(l *ledger.Ledger) (err error) {
		p.Names, err = namesIn(reader, l, asked.Selection, asked.Points)
		if err == nil {
			p.Tracks, err = c.ownTracks(l)
		}
		return err
	})
	return p, err
}

// forReport widens the period to quarter hours, as a report does. It selects all
// points, since a report counts each by its name, and also those that a virtual meter divides by.
func (q Question) forReport() Question {
	quarters := clock.Schedule{Interval: 15 * time.Minute}
	if q.From.After(earliest.Add(quarters.Interval)) {
		q.From = quarters.Slot(q.From)
	}
	if q.To.Before(latest.Add(-quarters.Interval)) {
		q.To = quarters.Ceil(q.To)
	}
	q.Points = nil
	return q
}
