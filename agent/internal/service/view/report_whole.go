package view

import (
	"context"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
)

// ReportWholeFrom is [report.WholeFrom] for this agent's own store.
func (a Local) ReportWholeFrom(ctx context.Context, q Query) (wholeFrom time.Time, err error) {
	asked, err := a.question(q)
	if err != nil {
		return time.Time{}, err
	}
	billing, err := a.Billing()
	if err != nil {
		return time.Time{}, err
	}
	request := asked.report()
	request.VirtualMeters = billing.VirtualMeters
	err = a.Read(func(reader *store.Reader) (err error) {
		request.Corrections, err = correction.Load(reader)
		if err != nil {
			return err
		}
		wholeFrom, err = report.WholeFrom(ctx, reader, request)
		return err
	})
	return wholeFrom, err
}
