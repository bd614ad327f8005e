package service

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/engine"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/backfill"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/revise"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Backfill fetches a period from devices' logs, whatever its age.
var Backfill = NewHandler(Spec{Name: "backfill", Scope: Owner | Operator, Needs: NeedsStore}, fetchLogs)

func fetchLogs(
	ctx context.Context, s *Service, request api.BackfillRequest, progress api.Progress,
) (api.BackfillResult, error) {
	offer, err := newOffer(s.agent, request.Revising, sdk.Backfilled)
	if err != nil {
		return api.BackfillResult{}, err
	}
	fetcher := s.agent.Backfill()
	selects := request.Matcher()
	devices := slices.DeleteFunc(slices.Clone(fetcher.Devices), func(device backfill.Device) bool {
		return !selects(device.Source)
	})
	if len(devices) == 0 {
		return api.BackfillResult{}, api.WrongCall("no selected device keeps a log; one that does has a `history` table in the pipeline")
	}
	if now := s.agent.Clock.Now(); request.To.After(now) {
		request.To = now
	}

	// Progress is counted in seconds of the period, for one device after another.
	secondsUntil := func(t time.Time) int64 { return int64(t.Sub(request.From) / time.Second) }
	perDevice := secondsUntil(request.To)
	result := api.BackfillResult{DryRun: request.DryRun}
	for i, device := range devices {
		report := func(reached time.Time) {
			progress.Report(api.Update{
				Done:  int64(i)*perDevice + secondsUntil(reached),
				Total: int64(len(devices)) * perDevice,
			})
		}
		fetched := api.DeviceFetched{Device: api.DeviceOf(device.Source)}
		if err := fetcher.Fetch(ctx, device, request.From, request.To, offer, &fetched.Tally, report); err != nil {
			fetched.Error = err.Error()
		}
		result.Devices = append(result.Devices, fetched)
	}
	return result, ctx.Err()
}

// newOffer returns an offer of values for past slots, without the values yet.
func newOffer(agent *engine.Agent, revising api.Revising, flag sdk.Flags) (revise.Offer, error) {
	policy := cmp.Or(revising.Policy, agent.Backfill().Policy)
	if !slices.Contains([]revise.Policy{revise.BestQuality, revise.KeepFirst, revise.KeepLast}, policy) {
		return revise.Offer{}, api.WrongCallf("--on-conflict must be best_quality, keep_first or keep_last, not %q", policy)
	}
	return revise.Offer{Flag: flag, Policy: policy, DryRun: revising.DryRun}, nil
}
