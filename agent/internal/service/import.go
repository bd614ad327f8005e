package service

import (
	"context"
	"reflect"
	"slices"
	"strings"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/revise"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// BeginImport describes an input to the command, which reads the table itself.
func (s *Service) BeginImport(_ context.Context, q api.ImportQuestion, _ api.Tell) (api.ImportTarget, error) {
	if _, err := s.offer(q.Revising, sdk.Imported); err != nil {
		return api.ImportTarget{}, err
	}
	p := s.agent.Pipeline()
	target := api.ImportTarget{Input: q.Input, Now: s.agent.Clock.Now(), Zone: api.NewZone(p.Config.Agent.Timezone)}
	if q.Input == "" && len(p.Config.Inputs) == 1 {
		target.Input = p.Config.Inputs[0].Name
	}
	var inputs []string
	for _, d := range p.Devices {
		inputs = append(inputs, d.Source.Input)
		if d.Source.Input != target.Input {
			continue
		}
		layout := api.ImportLayout{Points: d.Source.Points, Limits: d.Limits}
		var meter *sdk.Meter
		if d.Source.Meter != nil {
			meter = new(*d.Source.Meter)
			layout.Metering = meter.Points
			meter.Points = nil
		}
		index := slices.IndexFunc(target.Layouts, func(known api.ImportLayout) bool {
			return slices.Equal(known.Points, layout.Points) && slices.Equal(known.Metering, layout.Metering) && reflect.DeepEqual(known.Limits, layout.Limits)
		})
		if index < 0 {
			index = len(target.Layouts)
			target.Layouts = append(target.Layouts, layout)
		}
		target.Devices = append(target.Devices, api.ImportDevice{
			Name:     d.Source.Device,
			Interval: d.Source.Interval,
			Offset:   d.Source.Offset,
			Layout:   index,
			Meter:    meter,
		})
	}
	if len(target.Devices) == 0 {
		return target, api.WrongCall("name a polled input with --input: " + strings.Join(slices.Compact(inputs), ", "))
	}
	return target, nil
}

// ImportPiece stores one piece of a table.
func (s *Service) ImportPiece(_ context.Context, piece api.ImportPiece, _ api.Tell) (revise.Tally, error) {
	var tally revise.Tally
	offer, err := s.offer(piece.Revising, sdk.Imported)
	if err != nil {
		return tally, err
	}
	offer.AsShown = piece.AsShown
	devices := map[string]*sdk.Source{}
	for _, d := range s.agent.Pipeline().Devices {
		if d.Source.Input == piece.Input {
			devices[d.Source.Device] = d.Source
		}
	}
	offer.Readings, err = piece.Unpack(devices)
	if err != nil {
		return tally, err
	}
	err = s.agent.Reviser.Revise(offer, &tally)
	if err == nil && piece.Last {
		err = s.agent.Summaries.Update() // so that the first report need not
	}
	return tally, err
}
