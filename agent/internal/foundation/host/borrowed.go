package host

import (
	"context"
	"time"

	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// This file has the calls that an input takes between two polls, while the caller has borrowed the device's link.

// Prepare lets a device get ready for its next slot.
func (in *Input) Prepare(ctx context.Context, device int, timeout time.Duration) error {
	p, _, err := in.usableDevice(device)
	if err != nil {
		return err
	}
	request := &wire.Preparation{Device: uint32(device), Timeout: int64(timeout)}
	_, err = call(ctx, p, timeout+freezeTimeout, wire.NewInputClient(p.conn).Prepare, request)
	return err
}

// History reads the next page of a device's log.
func (in *Input) History(ctx context.Context, device int, timeout time.Duration, request LogRequest) (LogPage, error) {
	p, c, err := in.usableDevice(device)
	if err != nil {
		return LogPage{}, err
	}
	step := &wire.HistoryStep{
		Device:  uint32(device),
		Timeout: int64(timeout),
		From:    request.From.UnixNano(),
		To:      request.To.UnixNano(),
		Limit:   uint32(request.Limit),
		Cursor:  request.Cursor,
		Zone:    request.Zone.String(),
	}
	response, err := call(ctx, p, timeout+freezeTimeout, wire.NewInputClient(p.conn).History, step)
	if err != nil {
		return LogPage{}, err
	}

	page := LogPage{Cursor: response.Cursor, Done: response.Done, Wait: time.Duration(response.Wait)}
	if response.Records == nil {
		return page, nil
	}
	pointsOf := func(uint32) []sdk.Point { return c.points }
	answers := NewAnswers()
	defer answers.Release()
	err = unpackAnswers(answers, response.Records, pointsOf, p.redactor)
	if err != nil || len(answers.Devices) != len(response.Times) {
		return page, wire.ErrMalformed
	}
	f := answers.Frame
	for i := range f.Rows {
		row := &f.Rows[i]
		keepPicked(f, row, c.picked)
		refuseInvalidValues(f, row, c.points, c.picked, false) // A log need not hold every point.
		record := f.Reading(row)
		record.Slot = wire.Time(response.Times[i])
		page.Records = append(page.Records, record)
	}
	return page, nil
}
