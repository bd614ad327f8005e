package service

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/engine/pipeline"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/backfill"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/ownership"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/remote"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/agent/internal/service/view"
)

// AnswerPeer takes another member's call, and never passes it on.
func (s *Service) AnswerPeer(ctx context.Context, c peer.Call) (any, error) {
	if own := s.agent.Devices.Links.Peers().Roster(); c.Site != own.Site || c.Member != own.Self {
		return nil, api.WrongCall(fmt.Sprintf("its address leads to %s; set its `listen` in [agent] to one that the other machines reach", own.Self))
	}
	local := s.Local()
	switch c.Name {
	case view.CallStatus:
		return local.Status(ctx)
	case callRead:
		return serve(ctx, c, s.readForPeer)
	case remote.CallLog:
		return serve(ctx, c, s.ReadLogForPeer)
	case remote.CallRuns:
		return serve(ctx, c, s.runsForPeer)
	case view.CallCorrections:
		return local.Corrections(ctx)
	case view.CallKeepCorrection:
		return serve(ctx, c, local.KeepCorrection)
	case view.CallAlerts:
		return serve(ctx, c, local.Alerts)
	case view.CallTracks, view.CallExcerpts, view.CallDevice:
		select { // so that looking never starves collecting
		case s.looking <- struct{}{}:
			defer func() { <-s.looking }()
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		switch c.Name {
		case view.CallTracks:
			return serve(ctx, c, local.Tracks)
		case view.CallDevice:
			return serve(ctx, c, func(ctx context.Context, q view.DeviceQuestion) (view.DevicePart, error) {
				return local.DevicePart(ctx, s.agent.Pipeline().Sources(), q)
			})
		}
		return serve(ctx, c, local.Excerpts)
	}
	return nil, api.WrongCall(fmt.Sprintf("it does not know the call %q; run the same version on all members", c.Name))
}

func serve[Q, A any](ctx context.Context, c peer.Call, do func(context.Context, Q) (A, error)) (any, error) {
	var q Q
	if err := json.Unmarshal(c.Question, &q); err != nil {
		return nil, api.WrongCall("reading the question: " + err.Error())
	}
	return do(ctx, q)
}

// readForPeer reads those of the selected devices that are on this agent's links.
func (s *Service) readForPeer(ctx context.Context, q api.ReadRequest) (api.ReadResult, error) {
	devices := s.agent.Devices
	held := slices.DeleteFunc(selectDevices(s.agent.Pipeline(), q), func(d *pipeline.Device) bool {
		return !devices.Links.Holds(ownership.LinkOf(d.Device))
	})
	return readHere(ctx, devices, held, q.Trace)
}

// ReadLogForPeer takes a step through the log of a device on this agent's link.
func (s *Service) ReadLogForPeer(ctx context.Context, request remote.LogRequest) (remote.LogAnswer, error) {
	device := s.agent.Pipeline().Device(request.Input, request.Device)
	if device == nil || !slices.Equal(device.Source.Points, request.Points) || len(device.Described.Logged) == 0 {
		return remote.LogAnswer{}, api.WrongCall("its pipeline has the device in another way, or not at all")
	}
	step, err := request.Step()
	if err != nil {
		return remote.LogAnswer{}, api.WrongCall(err.Error())
	}
	// The asker cannot see that the device is down, and would use up its attempts.
	down := false
	err = s.agent.Store.Readings.LockLedger(func(l *ledger.Ledger) error {
		state, err := l.State(ledger.KeyOf(device.Source), s.agent.Clock.Now())
		down = state != nil && state.Last != nil && backfill.IsUnanswered(*state.Last)
		return err
	})
	if err != nil || down {
		return remote.LogAnswer{Down: down}, err
	}
	return remote.NewLogAnswer(s.agent.Devices.ReadLog(ctx, device, step))
}

func (s *Service) runsForPeer(_ context.Context, request remote.RunsRequest) ([]remote.DeviceRuns, error) {
	var answer []remote.DeviceRuns
	err := s.agent.Store.Readings.LockLedger(func(l *ledger.Ledger) error {
		var err error
		answer, err = remote.AnswerRuns(l, request)
		return err
	})
	return answer, err
}
