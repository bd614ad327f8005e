package view

import (
	"context"
	"errors"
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

// maxCuts keeps a request within the 64 KiB of a call between members. The latest cuts are enough, since a member has
// long had the earlier corrections, and applies them to its copies too.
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
	// FindWholeFrom asks for [Part.WholeFrom].
	FindWholeFrom bool `json:",omitempty"`
	// Page asks for only some of the excerpts. The rest of a [Part] comes with the first page.
	Page report.Page `json:",omitzero"`
	// Folded says that the caller takes tracks with folded runs, which a member of release 9ec556b does not.
	Folded bool `json:",omitempty"`
}

// Part is one store's answer to a [PartRequest], or those of several joined.
type Part struct {
	Names    Names
	Tracks   []completeness.Track
	Excerpts []report.Excerpt
	// NextPage is set if there are more excerpts.
	NextPage *report.Page `json:",omitempty"`
	// Corrections are all that the store has, whatever the request selects.
	Corrections correction.List
	// WholeFrom is set if the excerpts lack readings from before this time, which the store once had.
	WholeFrom time.Time `json:",omitzero"`

	// mayHaveTakenOver says that a member runs and has not answered, so it may be polling any device.
	mayHaveTakenOver bool
	// unreachable names the stores of which the joined parts may lack something.
	unreachable peer.Unreachable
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
		return readTracks(ctx, f, reader, request)
	})
}

// readTracks leaves out the slots since the agent stopped, since another member may have them.
func readTracks(ctx context.Context, f Folder, reader *store.Reader, request PartRequest) (Part, error) {
	counter, err := f.newSlotCounter(ctx, f.askAgent(ctx), reader, request, Part{mayHaveTakenOver: true})
	if err != nil {
		return Part{}, err
	}
	// Nobody fills the gaps in a copy.
	if !f.isCopy() {
		if err := counter.addOutlooks(reader, f.Settings()); err != nil {
			return Part{}, err
		}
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
	if !request.Folded {
		for i, track := range part.Tracks {
			part.Tracks[i] = track.Unfolded()
		}
	}
	return part, err
}

// Excerpts answers [CallExcerpts].
func (f Folder) Excerpts(ctx context.Context, request PartRequest) (Part, error) {
	return readResult(f, func(reader *store.Reader) (Part, error) {
		var part Part
		var err error
		if request.Page.After == nil {
			part, err = readTracks(ctx, f, reader, request.widenedForReport())
			if err != nil {
				return Part{}, err
			}
		}
		// Tracks can do without corrections that are lost, but a report cannot.
		part.Corrections, err = f.loadCorrections(reader)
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
		part.Excerpts, part.NextPage, err = report.PageOfExcerpts(ctx, reader, reportRequest, request.Page)
		if err != nil || !request.FindWholeFrom {
			return part, err
		}
		part.WholeFrom, err = report.WholeFrom(ctx, reader, reportRequest)
		return part, err
	})
}

// gatherTracks returns the other stores' answers to [CallTracks], joined.
func (s Site) gatherTracks(ctx context.Context, stores *peer.Stores, request PartRequest) Part {
	if len(stores.List()) > 0 && len(request.Devices) > 0 {
		found, _ := s.gatherCorrections(ctx, stores) // The caller meets an error in the local store by itself.
		request.Selection = withEarlierNames(request.Selection, found.Corrections)
	}
	request.Folded = true
	return s.gather(ctx, stores, newQuestion(ctx, s.Folder, CallTracks, request, Folder.Tracks))
}

// gatherExcerpts returns the other stores' answers to [CallExcerpts], joined.
func (s Site) gatherExcerpts(ctx context.Context, stores *peer.Stores, request PartRequest) Part {
	request = request.forStores(ctx, s, stores)
	return s.gather(ctx, stores, newQuestion(ctx, s.Folder, CallExcerpts, request, Folder.Excerpts))
}

// forStores widens a request for excerpts by the corrections of all stores.
func (r PartRequest) forStores(ctx context.Context, s Site, stores *peer.Stores) PartRequest {
	r.Folded = true
	if len(stores.List()) == 0 {
		return r
	}
	found, _ := s.gatherCorrections(ctx, stores) // The caller meets an error in the local store by itself.
	return r.withCorrections(found.Corrections)
}

func (s Site) gather(ctx context.Context, stores *peer.Stores, question peer.Question[Part]) Part {
	return joinAnswers(s, stores, peer.AskStores(ctx, stores, question))
}

func joinAnswers(s Site, stores *peer.Stores, answers []peer.Answer[Part]) Part {
	var joined Part
	for _, answer := range answers {
		part := answer.Value
		if answer.Place.Copy != nil {
			for i, track := range part.Tracks {
				part.Tracks[i] = track.AsCopy()
			}
		}
		joined.Names = joined.Names.with(part.Names)
		joined.Tracks = append(joined.Tracks, part.Tracks...)
		joined.Excerpts = append(joined.Excerpts, part.Excerpts...)
		joined.Corrections = joined.Corrections.With(part.Corrections)
		if part.WholeFrom.After(joined.WholeFrom) {
			joined.WholeFrom = part.WholeFrom
		}
	}

	joined.unreachable = stores.Unreachable()
	// The roster is read again, since a member may have died while it was waited for.
	joined.mayHaveTakenOver = slices.ContainsFunc(s.Peers.Roster().Others(), func(member peer.Peer) bool {
		return member.Alive && joined.unreachable.Has(member.Name)
	})
	return joined
}

// withCorrections widens the request by what follows from the corrections of all members, since one member can have the
// readings of a device that another member has renamed.
func (r PartRequest) withCorrections(corrections correction.List) PartRequest {
	r.Selection = withEarlierNames(withLaterNames(r.Selection, corrections), corrections)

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
		if other.Member == member.Name && !other.Former {
			return other.Reason, true
		}
	}
	return "", false
}

// withUnreachable adds the unreachable members to err, since their missing data may be its cause.
func withUnreachable(err error, unreachable peer.Unreachable) error {
	if err == nil || unreachable == nil {
		return err
	}
	return errors.Join(err, errors.New(unreachable.Error()))
}
