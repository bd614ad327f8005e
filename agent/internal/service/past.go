package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/backfill"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/revise"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/deliver"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// These calls bring the past in, or send it out again.

func (s *Service) offer(q api.Revising, flag sdk.Flags) (revise.Offer, error) {
	o := revise.Offer{Flag: flag, Policy: cmp.Or(q.Policy, s.agent.Backfill().Policy), DryRun: q.DryRun}
	if !slices.Contains([]revise.Policy{revise.BestQuality, revise.KeepFirst, revise.KeepLast}, o.Policy) {
		return o, api.WrongCall(fmt.Sprintf("--on-conflict must be best_quality, keep_first or keep_last, not %q", o.Policy))
	}
	return o, nil
}

// Backfill fetches a period from devices' logs.
func (s *Service) Backfill(ctx context.Context, q api.BackfillRequest, tell api.Tell) (api.BackfillResult, error) {
	result, selects := api.BackfillResult{DryRun: q.DryRun}, q.Matcher()
	offer, err := s.offer(q.Revising, sdk.Backfilled)
	if err != nil {
		return result, err
	}
	fill := s.agent.Backfill()
	devices := slices.DeleteFunc(slices.Clone(fill.Devices), func(d backfill.Device) bool { return !selects(d.Source) })
	if len(devices) == 0 {
		return result, api.WrongCall("no selected device keeps a log; one that does has a `history` table in the pipeline")
	}
	if now := s.agent.Clock.Now(); q.To.After(now) {
		q.To = now
	}
	length := int64(q.To.Sub(q.From) / time.Second)
	for i, d := range devices {
		fetched := api.DeviceFetched{Device: api.Device{Input: d.Source.Input, Device: d.Source.Device}}
		if err := fill.Fetch(ctx, d, q.From, q.To, offer, &fetched.Tally, func(t time.Time) {
			tell(api.Update{Done: int64(i)*length + int64(t.Sub(q.From)/time.Second), Total: int64(len(devices)) * length})
		}); err != nil {
			fetched.Error = err.Error()
		}
		result.Devices = append(result.Devices, fetched)
	}
	return result, ctx.Err()
}

// Replay sends records to an output again.
func (s *Service) Replay(ctx context.Context, q api.ReplayRequest, tell api.Tell) (deliver.Replayed, error) {
	deliveries := s.agent.Outputs.Deliveries()
	d := deliveries[q.Output]
	if d == nil {
		return deliver.Replayed{}, api.WrongCall("name an output with --output: " + cmp.Or(strings.Join(slices.Sorted(maps.Keys(deliveries)), ", "), "the pipeline has none"))
	}
	if q.DeadLetters {
		return d.ReplayDeadLetters(ctx)
	}
	var streams func(string) bool
	if len(q.Devices) == 0 {
		streams = config.Select(q.Inputs...).Match
	}
	var first, told time.Time
	last := min(q.To.Unix(), s.agent.Clock.Now().Unix())
	return d.Replay(ctx, store.Query{From: q.From, To: q.To, Source: q.Matcher()}, streams, func(slot time.Time) {
		first = cmp.Or(first, slot)
		if time.Since(told) > 100*time.Millisecond {
			told = time.Now()
			tell(api.Update{Done: slot.Unix() - first.Unix(), Total: last - first.Unix()})
		}
	})
}

// Discard gives up the backlog of an output that has left the pipeline.
func (s *Service) Discard(_ context.Context, output string, _ api.Tell) (struct{}, error) {
	err := s.agent.Outputs.Discard(output)
	if errors.Is(err, store.ErrNotRemoved) {
		err = api.WrongCall(err.Error() + "; `rollcall status` shows those that have")
	}
	return struct{}{}, err
}
