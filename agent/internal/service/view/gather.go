package view

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/completeness"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// The names of the calls that a [Site] makes to its peers. Each is answered by a method of [Folder].
const (
	CallStatus         = "status"
	CallTracks         = "tracks"
	CallExcerpts       = "excerpts"
	CallDevice         = "device"
	CallAlerts         = "alerts"
	CallCorrections    = "corrections"
	CallKeepCorrection = "keep-correction"
)

// maxCuts keeps a request within the 64 KiB of a call between members.
const maxCuts = 100

// PartRequest is a [Query] with its period resolved. A member is sent absolute times and not the text that the user
// typed, since its time zone may differ.
type PartRequest struct {
	api.Selection
	Points []string
	From   time.Time
	To     time.Time
	Now    time.Time
	// Cuts are the times at which the corrections of any member split a device's summaries.
	Cuts []summary.Cut
}

// Part is one member's answer to a [PartRequest], or those of several joined.
type Part struct {
	Names    Names
	Tracks   []completeness.Track
	Excerpts []report.Excerpt
	// Corrections are all that the member has, whatever the request selects.
	Corrections correction.List

	// mayHaveTakenOver says that a member runs and has not answered, so it may be polling any device.
	mayHaveTakenOver bool
}

func (f Folder) newPartRequest(query Query) (PartRequest, error) {
	period, err := f.withDayStart(query.Period)
	if err != nil {
		return PartRequest{}, err
	}
	now := time.Now()
	from, to, err := period.Resolve(now, f.Settings().Timezone)
	if err != nil {
		return PartRequest{}, err
	}
	// The times are in UTC because a historical local offset can have seconds, which JSON drops.
	return PartRequest{Selection: query.Selection, Points: query.Points, From: from.UTC(), To: to.UTC(), Now: now}, nil
}

// reportRequest returns the request for a report on the selected series.
func (r PartRequest) reportRequest() report.Request {
	inputs := config.Select(r.Inputs...)
	devices := config.Select(r.Devices...)
	points := config.Select(r.Points...)
	return report.Request{
		From: r.From,
		To:   r.To,
		Now:  r.Now,
		Select: func(series report.Series) bool {
			return inputs.Match(series.Input) && devices.Match(series.Device) && points.Match(series.Point)
		},
	}
}

// Tracks answers [CallTracks].
func (f Folder) Tracks(ctx context.Context, request PartRequest) (Part, error) {
	return readResult(f, func(reader *store.Reader) (Part, error) {
		return f.readTracks(ctx, reader, request)
	})
}

// readTracks leaves out the slots since the agent stopped, since another member may have them.
func (f Folder) readTracks(ctx context.Context, reader *store.Reader, request PartRequest) (Part, error) {
	counter, err := f.newSlotCounter(f.askAgent(ctx), reader, request, Part{mayHaveTakenOver: true})
	if err != nil {
		return Part{}, err
	}
	if err := counter.addOutlooks(reader, f.Settings()); err != nil {
		return Part{}, err
	}

	part := Part{Corrections: counter.corrections}
	err = reader.Readings.Ledger(func(l *ledger.Ledger) error {
		var err error
		part.Names, err = namesInLedger(reader, l, request.Selection, request.Points)
		if err != nil {
			return err
		}
		part.Tracks, err = counter.localTracks(l)
		return err
	})
	return part, err
}

// Excerpts answers [CallExcerpts].
func (f Folder) Excerpts(ctx context.Context, request PartRequest) (Part, error) {
	return readResult(f, func(reader *store.Reader) (Part, error) {
		part, err := f.readTracks(ctx, reader, request.widenedForReport())
		if err != nil {
			return Part{}, err
		}
		// Tracks can do without corrections that are lost, but a report cannot.
		part.Corrections, err = correction.Load(reader)
		if err != nil {
			return Part{}, err
		}
		part.Names, err = storedNames(reader, request.Selection, request.Points)
		if err != nil {
			return Part{}, err
		}

		reportRequest := request.reportRequest()
		reportRequest.Corrections = part.Corrections
		reportRequest.Cuts = request.Cuts
		part.Excerpts, err = report.Excerpts(ctx, reader, reportRequest)
		return part, err
	})
}

// gather sends [CallTracks] or [CallExcerpts] to the peers, and joins their parts.
func (s Site) gather(ctx context.Context, call string, request PartRequest) (Part, peer.Unreachable) {
	members := s.Peers.Roster().Others()
	if len(members) == 0 {
		return Part{}, nil
	}

	var unreachable peer.Unreachable
	if call == CallExcerpts || len(request.Devices) > 0 {
		found, _ := s.Corrections(ctx) // An error in the local store is ignored here, since the caller reads it too.
		request = request.withCorrections(call, found.Corrections)
		unreachable = found.Unreachable
	}
	parts, alsoUnreachable := peer.AskEach[Part](ctx, s.Peers, reachable(members, unreachable), call, request)
	unreachable = append(unreachable, alsoUnreachable...)

	var joined Part
	for _, member := range slices.Sorted(maps.Keys(parts)) {
		part := parts[member]
		joined.Names = joined.Names.with(part.Names)
		joined.Tracks = append(joined.Tracks, part.Tracks...)
		joined.Excerpts = append(joined.Excerpts, part.Excerpts...)
		joined.Corrections = joined.Corrections.With(part.Corrections)
	}
	// The roster is read again, since a member may have died while it was waited for.
	for _, member := range s.Peers.Roster().Others() {
		if _, absent := absenceOf(member, unreachable); absent && member.Alive {
			joined.mayHaveTakenOver = true
		}
	}
	return joined, unreachable
}

// withCorrections widens the request by what follows from the corrections of all members, since one member can have the
// readings of a device that another member has renamed.
func (r PartRequest) withCorrections(call string, corrections correction.List) PartRequest {
	if call == CallExcerpts {
		r.Selection = withLaterNames(r.Selection, corrections)
	}
	r.Selection = withEarlierNames(r.Selection, corrections)

	selects := r.Matcher()
	cuts := slices.DeleteFunc(report.CutsOf(corrections), func(cut summary.Cut) bool {
		return !selects(&sdk.Source{Input: cut.Input, Device: cut.Device})
	})
	r.Cuts = cuts[max(0, len(cuts)-maxCuts):]
	return r
}

// absenceOf returns why a member did not answer, and whether it is among the unreachable at all.
func absenceOf(member peer.Peer, unreachable peer.Unreachable) (reason string, absent bool) {
	for _, other := range unreachable {
		if other.Member == member.Name {
			return other.Reason, true
		}
	}
	return "", false
}

// reachable leaves out the members that have just failed to answer, so that they are not waited for again.
func reachable(members []peer.Peer, unreachable peer.Unreachable) []peer.Peer {
	return slices.DeleteFunc(slices.Clone(members), func(member peer.Peer) bool {
		_, absent := absenceOf(member, unreachable)
		return absent
	})
}

// withUnreachable adds the unreachable members to err, since their missing data may be its cause.
func withUnreachable(err error, unreachable peer.Unreachable) error {
	if err == nil || unreachable == nil {
		return err
	}
	return errors.Join(err, errors.New(unreachable.Error()))
}
