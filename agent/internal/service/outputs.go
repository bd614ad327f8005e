package service

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/deliver"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
)

// replayProgressInterval is the least time between two updates of a replay.
const replayProgressInterval = 100 * time.Millisecond

var (
	// Replay sends a stored period, or the dead letters, to an output again.
	Replay = NewHandler(Spec{Name: "replay", Scope: Owner, Needs: NeedsStore}, replay)
	// Discard gives up the backlog of the named output, which has left the pipeline.
	Discard = NewHandler(Spec{Name: "discard", Scope: Owner, Needs: NeedsStore}, discard)
)

func replay(
	ctx context.Context, s *Service, request api.ReplayRequest, progress api.Progress,
) (deliver.Replayed, error) {
	deliveries := s.agent.Outputs.Deliveries()
	delivery := deliveries[request.Output]
	if delivery == nil {
		names := strings.Join(slices.Sorted(maps.Keys(deliveries)), ", ")
		return deliver.Replayed{}, api.WrongCall("name an output with --output: " + cmp.Or(names, "the pipeline has none"))
	}
	stores, err := s.findFormerStores(ctx)
	if err != nil {
		return deliver.Replayed{}, err
	}
	newest, err := s.newestForOwnStore(ctx, stores.all)
	if err != nil {
		return deliver.Replayed{}, err
	}
	if request.DeadLetters {
		return delivery.ReplayDeadLetters(ctx, newest)
	}

	// A stream has no devices, so naming one selects no stream.
	var selectsStream func(input string) bool
	if len(request.Devices) == 0 {
		selectsStream = config.Select(request.Inputs...).Match
	}

	end := min(request.To.Unix(), s.agent.Clock.Now().Unix())
	var firstSlot, lastReport time.Time
	report := func(slot time.Time) {
		firstSlot = cmp.Or(firstSlot, slot)
		if time.Since(lastReport) > replayProgressInterval {
			lastReport = time.Now()
			progress.Report(api.Update{Done: slot.Unix() - firstSlot.Unix(), Total: end - firstSlot.Unix()})
		}
	}
	query := store.Query{From: request.From, To: request.To, Source: request.Matcher()}

	// The agent's own store goes last, so that it has the last word in a database where the last write wins.
	total, formerErr := s.replayFormerStores(ctx, stores, request.Output, func(former deliver.Former) (deliver.Replayed, error) {
		return delivery.ReplayFormer(ctx, former, query, selectsStream, report)
	})
	own, err := delivery.Replay(ctx, query, selectsStream, report, newest)
	total.Add(own)
	return total, errors.Join(formerErr, err)
}

func discard(_ context.Context, s *Service, output string, _ api.Progress) (struct{}, error) {
	err := s.agent.Outputs.Discard(output)
	if errors.Is(err, store.ErrNotRemoved) {
		return struct{}{}, api.WrongCall(err.Error() + "; `rollcall status` shows those that have")
	}
	return struct{}{}, err
}
