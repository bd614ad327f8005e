package modbus

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/link"
	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/register"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Read polls the device. If another master is on the bus, any of the poll's answers may have been meant for
// that master, so all are discarded.
func (d *device) Read(ctx context.Context, r *sdk.Reading) error {
	if !d.polled {
		d.polled = true
		d.plugin.claims.markRunning(d.claim)
	}
	if !d.KeepOpen {
		defer d.link.Close()
	}

	options := d.options
	options.Requests = len(d.requests)
	if trace := sdk.Trace(ctx); trace != nil {
		options.Trace = trace
	}

	requests := d.requests
	err := d.link.Sequence(ctx, &options, func() error {
		err := d.readRequests(ctx, r)
		d.checkZeros(ctx, r)
		return err
	})
	if errors.Is(err, link.ErrOtherMaster) {
		clear(r.Values)
		r.Problems = nil
		r.DeviceTime = time.Time{}
		d.requests = requests // the refusals that split them may have been the other master's
		d.forgetSetup()
	}
	return err
}

// readRequests sends the device's requests in turn. One that is refused or badly
// answered affects only its own points.
func (d *device) readRequests(ctx context.Context, r *sdk.Reading) error {
	var lastErr error
	decoded := false
	recovered := false // a request that was refused before has been answered
	for i := 0; i < len(d.requests); i++ {
		request := d.requests[i]
		data, err := d.link.ReadInSequence(ctx, request.Span)
		if err == nil {
			d.layout.decode(request, data, r)
			decoded = true
			recovered = recovered || d.refused[request.Span]
			continue
		}
		// Each request to a unit that is gone holds the link for the gateway's own timeout.
		unitIsGone := i == 0 && sdk.QualityOf(err) == sdk.BadNoCommunication
		if unitIsGone || !link.Answered(err) {
			return err
		}
		wasSplit := d.split(i, err)
		if wasSplit {
			i-- // the first half has taken this request's place
			continue
		}
		lastErr = err
		for _, item := range request.Items {
			r.SetProblem(item.Point, sdk.QualityOf(err), err.Error())
		}
	}

	// The splits are undone when a refused request works again. Otherwise a device that refuses everything
	// while it boots would be read one point at a time forever.
	if recovered {
		d.requests = d.planned
		d.refused = nil
	}
	if !decoded && haveOneReason(r.Problems) {
		r.Problems = nil // one problem for the poll, not the same for each point
		return lastErr
	}
	return nil
}

func haveOneReason(problems []sdk.Problem) bool {
	for _, problem := range problems {
		if problem.Reason != problems[0].Reason {
			return false
		}
	}
	return true
}

// split replaces request i with two smaller ones, now and in later polls, if it may have been refused for its
// size or for an address that the device lacks. It reports whether it did.
func (d *device) split(i int, err error) bool {
	hole := errors.Is(err, link.IllegalAddress)
	if !hole && !errors.Is(err, link.IllegalValue) {
		return false
	}
	halves := d.requests[i].Split(hole)
	if halves == nil {
		if d.refused == nil {
			d.refused = map[register.Span]bool{}
		}
		d.refused[d.requests[i].Span] = true
		return false
	}
	d.requests = slices.Concat(d.requests[:i], halves, d.requests[i+1:]) // a copy: the first plan is shared
	return true
}
