package modbus

import (
	"context"
	"errors"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/link"
	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/register"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// visit is a tool's use of one link. It only reads.
type visit struct {
	env     sdk.ToolEnv
	address string
	links   *link.Pool
	link    *link.Link // from open until leave
	options link.Options
	polled  bool // devices of the pipeline use the link too
	timeout time.Duration
	pace    *pace
}

// pace spaces a tool's requests, so that it cannot flood a weak device.
type pace struct {
	apart time.Duration
	next  time.Time
}

func newPace(rate int) *pace { return &pace{apart: time.Second / time.Duration(max(rate, 1))} }

func (p *pace) wait(ctx context.Context) error {
	select {
	case <-time.After(time.Until(p.next)):
	case <-ctx.Done():
	}
	p.next = time.Now().Add(p.apart)
	return ctx.Err()
}

// visit checks a tool's way to an address against that of the devices there,
// whose connection it must not disturb.
func (f *fleet) visit(env sdk.ToolEnv, address string, s connectionSettings, timeout time.Duration, p *pace) (*visit, error) {
	address, err := link.Normalize(address, 0)
	if err != nil {
		return nil, sdk.Invalid("address", "%w", err)
	}
	if timeout <= 0 {
		return nil, sdk.Invalid("timeout", "the timeout must be above 0")
	}
	theirs, polled := f.claimed(address)
	if s.Framing == "" && theirs.line.RTU {
		s.Framing = "rtu"
	}
	options, err := s.linkOptions(address)
	switch {
	case err != nil || !polled:
	case link.IsSerial(address):
		address = theirs.address // the name under which the agent lends the port
		err = checkLine(options.Line, theirs)
	case options.Line != theirs.line:
		err = sdk.Invalid("framing", "the pipeline polls %s with %v", address, theirs.line)
	}
	// The timeout is for the answer, so the waits before a request come on top.
	return &visit{
		env:     env,
		links:   &f.links,
		address: address,
		options: options,
		polled:  polled,
		timeout: timeout + s.RequestGap,
		pace:    p,
	}, err
}

// ask runs one request in the link's idle time, and returns a copy of its data.
func (v *visit) ask(ctx context.Context, request func(context.Context) ([]byte, error)) (data []byte, err error) {
	if err := v.pace.wait(ctx); err != nil {
		return nil, err
	}
	err = v.env.OnLink(link.Name(v.address), v.timeout, func(ctx context.Context) error {
		answer, err := request(ctx)
		data = append(data, answer...)
		return err
	})
	return data, err
}

// open connects and sits out the connect delay, which a request's timeout has no room for.
// The caller must call leave, even after an error.
func (v *visit) open(ctx context.Context) error {
	v.link = v.links.Open(v.address)
	err := v.env.OnLink(link.Name(v.address), max(v.options.ConnectTimeout, v.timeout), func(ctx context.Context) error {
		return v.link.Connect(ctx, v.options)
	})
	if err != nil {
		return err
	}
	return (&pace{next: time.Now().Add(v.options.ConnectDelay)}).wait(ctx)
}

// leave frees a connection that nothing else needs, since it may be the device's only one.
func (v *visit) leave() {
	defer v.link.Release()
	if !v.polled {
		// This fails only once the agent has dropped the call, and the next user of the link takes the connection over.
		_ = v.env.OnLink(link.Name(v.address), v.timeout, func(context.Context) error {
			v.link.Close()
			return nil
		})
	}
}

func (v *visit) read(ctx context.Context, span register.Span) ([]byte, error) {
	return v.ask(ctx, func(ctx context.Context) ([]byte, error) { return v.link.Read(ctx, v.options, span) })
}

// refusedByUnit reports whether err is an exception from the unit itself, and not from a gateway.
func refusedByUnit(err error) bool {
	_, refused := errors.AsType[link.Exception](err)
	return refused && sdk.QualityOf(err) != sdk.BadNoCommunication
}
