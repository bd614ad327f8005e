package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/backfill"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/fleet"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/internal/wireconv"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// A device on another member's link is reached through that member, so that it never sees a second socket.

// readFleet has each device read by the member that holds its link.
func (s *service) readFleet(ctx context.Context, q api.ReadRequest) (api.ReadResult, error) {
	selects := q.Matcher()
	holders := map[*Device]string{}
	failures := map[*Device]error{}
	asked := map[string]fleet.Peer{}
	devices := slices.DeleteFunc(slices.Clone(s.current().Devices), func(d *Device) bool { return !selects(d.Source) })
	for _, d := range devices {
		holders[d], failures[d] = s.via(linkOf(d))
		if holders[d] != "" {
			asked[holders[d]] = fleet.Peer{Card: fleet.Card{Name: holders[d]}}
		}
	}
	own, err := s.read(ctx, q, func(d *Device) bool { return holders[d] == "" && failures[d] == nil })
	if err != nil {
		return own, err
	}
	results, absent := fleet.AskEach[api.ReadResult](ctx, s.peers, slices.Collect(maps.Values(asked)), callRead, q)
	results[""] = own
	var whole api.ReadResult
	parts := map[string]map[api.Device]api.ReadResult{}
	for _, member := range slices.Sorted(maps.Keys(results)) {
		parts[member], whole.Trace = results[member].ByDevice(), whole.Trace+results[member].Trace
	}
	for _, d := range devices {
		part, answered := parts[holders[d]][api.Device{Input: d.Source.Input, Device: d.Source.Device}]
		if !answered {
			why := cmp.Or(failures[d], fmt.Errorf("the member %s has its link, and did not read it", holders[d]))
			if at := slices.IndexFunc(absent, func(a fleet.Absent) bool { return a.Member == holders[d] }); at >= 0 {
				why = fmt.Errorf("%w: %s", why, absent[at].Reason)
			}
			r := host.FailedReading(len(d.Source.Points), sdk.BadResourceUnavailable, why.Error())
			now := s.clock.Now()
			r.Source, r.Slot, r.CollectedAt, r.Revision = d.Source, clock.Of(d.Source).Slot(now), now.UTC().Truncate(time.Millisecond), 1
			part = api.NewReadResult([]*sdk.Reading{r})
		}
		whole.Readings = append(whole.Readings, part.Readings...)
		whole.Points = append(whole.Points, part.Points...)
	}
	return whole, nil
}

// logQuestion is a step through a log. So a gap is filled by the member that
// recorded it, wherever the link has gone since.
type logQuestion struct {
	api.Device
	Points       []sdk.Point
	From, To     time.Time
	Limit        int
	Zone, Cursor string
}

type logAnswer struct {
	Records []logRecord
	Cursor  string
	Done    bool
	Wait    time.Duration
	Failure string // of the device
	Down    bool   // so its log was not tried
}

type logRecord struct {
	Slot, DeviceTime time.Time
	Values           []byte // a wire.Values, which keeps their types: one for each point, and then each problem's suspect
	Problems         []logProblem
}

type logProblem struct {
	Point   int
	Quality sdk.Quality
	Reason  string
}

// borrowLog costs no attempt while the member cannot be asked, since the log has not been tried.
func (s *service) borrowLog(ctx context.Context, member string, d *Device, step host.LogRequest) (host.LogPage, error) {
	q := logQuestion{api.Device{Input: d.Source.Input, Device: d.Source.Device}, d.Source.Points, step.From, step.To, step.Limit, step.Zone.String(), step.Cursor}
	a, err := fleet.Ask[logAnswer](ctx, s.peers, member, callHistory, q)
	switch {
	case err != nil:
		return host.LogPage{}, backfill.NotTried(fmt.Errorf("through the member %s: %w", member, err))
	case a.Down:
		return host.LogPage{}, backfill.NotTried(fmt.Errorf("the device does not answer the member %s, which polls it", member))
	case a.Failure != "":
		return host.LogPage{}, errors.New(a.Failure)
	}
	found := host.LogPage{Cursor: a.Cursor, Done: a.Done, Wait: a.Wait}
	for _, record := range a.Records {
		var packed wire.Values
		r := &sdk.Reading{Slot: record.Slot, DeviceTime: record.DeviceTime}
		err = proto.Unmarshal(record.Values, &packed)
		if err == nil {
			r.Values, err = wireconv.UnpackValues(&packed)
		}
		if err != nil || len(r.Values) != len(q.Points)+len(record.Problems) || slices.ContainsFunc(record.Problems, func(p logProblem) bool { return p.Point < sdk.AllPoints || p.Point >= len(q.Points) }) {
			return host.LogPage{}, fmt.Errorf("the member %s sent a record that does not fit the device", member)
		}
		for i, p := range record.Problems {
			r.Problems = append(r.Problems, sdk.Problem{
				Point:   p.Point,
				Quality: p.Quality,
				Reason:  p.Reason,
				Suspect: r.Values[len(q.Points)+i],
			})
		}
		r.Values = r.Values[:len(q.Points)]
		found.Records = append(found.Records, r)
	}
	return found, nil
}

func (h *share) lendLog(ctx context.Context, q logQuestion) (a logAnswer, err error) {
	devices := h.current().Devices
	at := slices.IndexFunc(devices, func(d *Device) bool { return d.Source.Input == q.Input && d.Source.Device == q.Device.Device })
	if at < 0 || !slices.Equal(devices[at].Source.Points, q.Points) || len(devices[at].Described.Logged) == 0 {
		return a, api.WrongCall("its pipeline has the device in another way, or not at all")
	}
	zone, err := time.LoadLocation(q.Zone)
	if err != nil || q.Limit < 1 || q.Limit > backfill.MaxPageRecords {
		return a, api.WrongCall(fmt.Sprintf("a step has a known zone, and from 1 to %d records", backfill.MaxPageRecords))
	}
	// The asker cannot see that the device is down, and would use up its attempts.
	if err := h.store.Ledger(func(l *ledger.Ledger) error {
		state, err := l.State(ledger.KeyOf(devices[at].Source), h.clock.Now())
		a.Down = state != nil && state.Last != nil && backfill.IsUnanswered(*state.Last)
		return err
	}); err != nil || a.Down {
		return a, err
	}
	found, err := h.stepHere(ctx, devices[at], host.LogRequest{
		From:   q.From,
		To:     q.To,
		Limit:  q.Limit,
		Zone:   zone,
		Cursor: q.Cursor,
	})
	if errors.Is(err, backfill.ErrNotTried) {
		return a, err
	} else if err != nil {
		a.Failure = err.Error()
	}
	a.Cursor = found.Cursor
	a.Done = found.Done
	a.Wait = found.Wait
	for _, r := range found.Records {
		record := logRecord{Slot: r.Slot, DeviceTime: r.DeviceTime}
		for _, p := range r.Problems {
			record.Problems = append(record.Problems, logProblem{p.Point, p.Quality, p.Reason})
			r.Values = append(slices.Clip(r.Values), p.Suspect)
		}
		record.Values, err = proto.Marshal(wire.Append(nil, r.Values...))
		if err != nil {
			return a, err
		}
		a.Records = append(a.Records, record)
	}
	return a, nil
}

// runsQuestion asks what a member has of some devices, or with none of all.
type runsQuestion struct {
	Keys     []ledger.Key
	From, To time.Time
}

type deviceRuns struct {
	Key  ledger.Key
	Runs []ledger.Run
}

// mostKeys keeps a question within what the API takes.
const mostKeys = 50

type otherMembers struct{ *service }

// Runs implements [revise.OtherAgents].
func (s otherMembers) Runs(keys []ledger.Key, from, to time.Time, all bool) (map[ledger.Key][]ledger.Run, error) {
	roster := s.peers.Roster()
	members := slices.DeleteFunc(roster.Others(), func(p fleet.Peer) bool { return !all && !p.Alive })
	if len(keys) > mostKeys {
		keys = nil
	}
	answers, absent := fleet.AskEach[[]deviceRuns](s.ctx, s.peers, members, callRuns, runsQuestion{keys, from, to})
	if all && absent != nil {
		return nil, fmt.Errorf("the member %s may have values for these slots, and cannot be reached (%s); start it, or see `rollcall fleet forget`", absent[0].Member, absent[0].Reason)
	}
	runs := map[ledger.Key][]ledger.Run{}
	for _, answer := range answers {
		for _, d := range answer {
			runs[d.Key] = append(runs[d.Key], d.Runs...)
		}
	}
	return runs, nil
}

func (h *share) runs(_ context.Context, q runsQuestion) (found []deviceRuns, err error) {
	err = h.store.Ledger(func(l *ledger.Ledger) error {
		found = nil
		if len(q.Keys) == 0 {
			q.Keys = l.Keys()
		}
		for _, key := range q.Keys {
			runs, err := l.Runs(key, q.From, q.To)
			if err != nil {
				return err
			} else if len(runs) > 0 {
				found = append(found, deviceRuns{key, slices.Clone(runs)})
			}
		}
		return nil
	})
	return found, err
}
