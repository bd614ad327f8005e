package service

import (
	"context"
	"fmt"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/engine/pipeline"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/importer"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
)

// RecordedSlots tells an import on which slots a device has records, here or on another member.
func (s *Service) RecordedSlots(_ context.Context, q api.RecordedQuestion, _ api.Tell) ([]importer.Stretch, error) {
	devices := s.agent.Pipeline().Devices
	at := slices.IndexFunc(devices, func(d *pipeline.Device) bool { return d.Source.Input == q.Input && d.Source.Device == q.Device })
	if at < 0 {
		return nil, fmt.Errorf("a reload has removed the device %s since the table was read", q.Device)
	}
	key := ledger.KeyOf(devices[at].Source)
	var runs []ledger.Run
	err := s.agent.Store.Readings.LockLedger(func(l *ledger.Ledger) error {
		own, err := l.Runs(key, q.From, q.To)
		runs = slices.Clone(own)
		return err
	})
	if err != nil {
		return nil, err
	}
	others, err := s.agent.Reviser.OtherAgents.Runs([]ledger.Key{key}, q.From, q.To, true)
	if err != nil {
		return nil, err
	}
	runs = append(runs, others[key]...)
	return joinRuns(runs), nil
}

// joinRuns makes one stretch of runs that meet or overlap on the same slots.
func joinRuns(runs []ledger.Run) []importer.Stretch {
	slices.SortFunc(runs, func(a, b ledger.Run) int { return a.From.Compare(b.From) })
	var stretches []importer.Stretch
	for _, run := range runs {
		if len(stretches) > 0 {
			last := &stretches[len(stretches)-1]
			if !run.From.After(last.To) && run.Interval == last.Interval && last.HasSlot(run.From) {
				if run.To.After(last.To) {
					last.To = run.To
				}
				continue
			}
		}
		stretches = append(stretches, importer.Stretch{From: run.From, To: run.To, Interval: run.Interval})
	}
	return stretches
}
