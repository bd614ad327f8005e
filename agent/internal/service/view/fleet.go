package view

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/completeness"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Fleet is the [Source] of all of a fleet's members: this one's folder, and the others over their API.
type Fleet struct {
	Local Local
	Peers peer.Group
	// Sources returns every device of the pipeline. Only the roll call needs it.
	Sources func() []*sdk.Source
}

// The calls that a fleet's views make.
const (
	CallStatus   = "status"
	CallTracks   = "tracks"
	CallExcerpts = "excerpts"
)

// Question is a query as it is put to a member. Its times are the asker's, whose zone may be another.
type Question struct {
	api.Selection
	Points        []string
	From, To, Now time.Time
	// Cuts are those of the other members' corrections.
	Cuts []summary.Cut
}

// Part is one member's answer to a question.
type Part struct {
	Names    Names
	Tracks   []completeness.Track
	Excerpts []report.Excerpt
	// Corrections are all that the member has, whatever the question selects.
	Corrections correction.List

	// gathered says that it joins the other members' answers.
	gathered bool
	// mayHaveTakenOver says that a member runs and has not answered, so it may be polling any device.
	mayHaveTakenOver bool
}

func (a Local) question(q Query) (asked Question, err error) {
	asked = Question{Selection: q.Selection, Points: q.Points, Now: time.Now()}
	period, err := a.byCalendar(q.Period)
	if err != nil {
		return Question{}, err
	}
	asked.From, asked.To, err = period.Resolve(asked.Now, a.Settings().Timezone)
	asked.From, asked.To = asked.From.UTC(), asked.To.UTC() // an old local offset has seconds, which JSON drops
	return asked, err
}

// Tracks answers [CallTracks].
func (a Local) Tracks(ctx context.Context, q Question) (p Part, err error) {
	err = a.Read(func(reader *store.Reader) (err error) {
		p, err = a.share(ctx, reader, q)
		return err
	})
	return p, err
}

// Excerpts answers [CallExcerpts].
func (a Local) Excerpts(ctx context.Context, q Question) (p Part, err error) {
	err = a.Read(func(reader *store.Reader) (err error) {
		p, err = a.share(ctx, reader, q.forReport())
		if err != nil {
			return err
		}
		p.Corrections, err = correction.Load(reader)
		if err != nil {
			return err
		}
		p.Names, err = namesOf(reader, q.Selection, q.Points)
		if err == nil {
			request := q.report()
			request.Corrections = p.Corrections
			request.Cuts = q.Cuts
			p.Excerpts, err = report.Excerpts(ctx, reader, request)
		}
		return err
	})
	return p, err
}

// gather joins the other members' parts.
func (f Fleet) gather(ctx context.Context, call string, q Question) (all Part, absent peer.Unreachable) {
	q, members, absent := f.prepare(ctx, call, q)
	parts, alsoAbsent := peer.AskEach[Part](ctx, f.Peers, members, call, q)
	absent = append(absent, alsoAbsent...)
	for _, member := range slices.Sorted(maps.Keys(parts)) {
		p := parts[member]
		all.Names = all.Names.with(p.Names)
		all.Tracks = append(all.Tracks, p.Tracks...)
		all.Excerpts = append(all.Excerpts, p.Excerpts...)
		all.Corrections = all.Corrections.With(p.Corrections)
	}
	all.gathered = true
	all.mayHaveTakenOver = slices.ContainsFunc(f.Peers.Roster().Others(), func(p peer.Peer) bool {
		return p.Alive && slices.ContainsFunc(absent, func(a peer.Absent) bool { return a.Member == p.Name })
	})
	return all, absent
}

// unless names the absent members beside an error, since it may be for lack of what they have.
func unless(err error, absent peer.Unreachable) error {
	if err != nil && absent != nil {
		return errors.Join(err, errors.New(absent.Error()))
	}
	return err
}

// Report implements [Source]. It returns [peer.Unreachable] beside the rows, if they lack a member's records.
func (f Fleet) Report(ctx context.Context, query ReportQuery) (Report, error) {
	var absent peer.Unreachable
	made, err := f.Local.report(ctx, query, func(q Question) (others Part) {
		others, absent = f.gather(ctx, CallExcerpts, q)
		return others
	})
	if err == nil && absent != nil {
		return made, absent
	}
	return made, unless(err, absent)
}

// RollCall implements [Source]. A device of a member that cannot be reached has no quality.
func (f Fleet) RollCall(ctx context.Context, q RollQuery) (RollCall, error) {
	now := time.Now()
	g, err := q.grid(now, f.Local.Settings().Timezone)
	if err != nil {
		return RollCall{}, err
	}
	asked := Question{Selection: q.Selection, From: g.edge(0), To: g.edge(g.columns), Now: now}
	var status Status
	var failure error
	var asking sync.WaitGroup
	asking.Go(func() { status, failure = f.Status(ctx) })
	others, absent := f.gather(ctx, CallTracks, asked)
	agent := f.Local.agentState(ctx)
	var c counting
	var slots map[ledger.Key]*completeness.Slots
	err = f.Local.Read(func(reader *store.Reader) (err error) {
		c, err = f.Local.counting(agent, reader, asked, others)
		if err == nil {
			slots, err = c.all(reader)
		}
		return err
	})
	asking.Wait()
	if err = cmp.Or(err, failure); err != nil {
		return RollCall{}, err
	}
	statuses := map[api.Device]DeviceStatus{}
	for _, d := range status.Devices {
		statuses[d.Device] = d
	}
	roll, err := callRoll(ctx, f.Sources(), q, g, func(key ledger.Key) (DeviceStatus, *completeness.Slots, error) {
		return statuses[api.Device{Input: key.Input, Device: key.Device}], slots[c.Corrections.NameAt(key, now)], nil
	})
	roll.Unreachable = absent
	return roll, err
}
