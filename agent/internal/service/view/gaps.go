package view

import (
	"context"
	"errors"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/gaps"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
)

// GapQuery asks for completeness, and says which of the gaps to list.
type GapQuery struct {
	Query
	gaps.Listing
}

// Gaps is the answer to `rollcall gaps`.
type Gaps struct {
	gaps.Report
	// EndsAtStop says that the slots since the agent stopped are not counted, and that no peer can have them.
	EndsAtStop bool `json:"-"`
}

// Gaps returns completeness, and each gap with its reason. A slot is a gap only if no
// member has it Good. It can return an error beside a report, when it has passed over damage.
func (s Site) Gaps(ctx context.Context, query GapQuery) (Gaps, error) {
	request, err := s.Folder.newPartRequest(query.Query)
	if err != nil {
		return Gaps{}, err
	}
	peers := s.gatherTracks(ctx, s.findStores(ctx), request)
	agent := s.Folder.askAgent(ctx)

	nobodyCollects := agent.stopped() && !s.Peers.Roster().MayHaveOthers()
	result := Gaps{EndsAtStop: nobodyCollects && query.Period == Period{}}
	err = s.Folder.Read(func(reader *store.Reader) error {
		counter, err := s.Folder.newSlotCounter(ctx, agent, reader, request, peers)
		if err != nil {
			return err
		}
		if err := counter.addOutlooks(reader, s.Folder.Settings()); err != nil {
			return err
		}
		err = reader.Readings.Ledger(func(l *ledger.Ledger) error {
			var err error
			result.Report, err = computeGaps(reader, l, counter, query)
			return err
		})
		return errors.Join(err, counter.lostCorrections)
	})
	if result.Devices == nil {
		return result, withUnreachable(err, peers.unreachable)
	}
	result.Unreachable = peers.unreachable
	return result, err
}

// computeGaps returns the zero report with any error.
func computeGaps(reader *store.Reader, l *ledger.Ledger, counter *slotCounter, query GapQuery) (gaps.Report, error) {
	names, err := namesInLedger(reader, l, withEarlierNames(query.Selection, counter.corrections), query.Points)
	if err != nil {
		return gaps.Report{}, err
	}
	names = names.with(counter.peers.Names).withNewNames(query.Selection, counter.corrections)
	if err := names.check(query.Selection, query.Points); err != nil {
		return gaps.Report{}, err
	}

	l, tracks, err := counter.inputs(l)
	if err != nil {
		return gaps.Report{}, err
	}
	result, err := gaps.Compute(l, tracks, gaps.Query{Query: counter.query, FromFirst: query.From == "", Listing: query.Listing})
	if errors.Is(err, gaps.ErrTooMany) {
		return gaps.Report{}, api.WrongCallf("there are more than %d gaps; ask for pages with limit and offset, "+
			"choose fewer devices or a shorter period, or use `rollcall gaps`", gaps.MaxListed)
	}
	if err != nil {
		return gaps.Report{}, err
	}
	return result, nil
}

// Complete reports whether every slot that was counted is Good.
func (g Gaps) Complete() bool {
	return !slices.ContainsFunc(g.Sites, func(total gaps.Total) bool { return total.Good < total.Expected })
}
