package modbus

import (
	"context"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/link"
	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/register"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// toolSession is a tool's use of one link. It only reads.
type toolSession struct {
	env     sdk.ToolEnv
	address string
	links   *link.Pool
	link    *link.Link // from open until close
	options link.Options
	polled  bool // devices of the pipeline use the link too
	timeout time.Duration
	limiter *rateLimiter
}

// rateLimiter spaces a tool's requests, so that it cannot flood a weak device.
type rateLimiter struct {
	interval time.Duration
	next     time.Time
}

func newRateLimiter(perSecond int) *rateLimiter {
	return &rateLimiter{interval: time.Second / time.Duration(max(perSecond, 1))}
}

func (r *rateLimiter) wait(ctx context.Context) error {
	err := sleep(ctx, time.Until(r.next))
	r.next = time.Now().Add(r.interval)
	return err
}

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
	case <-ctx.Done():
	}
	return ctx.Err()
}

// newToolSession returns a tool's session for an address. It checks the tool's settings against those of the
// devices at that address, whose connection the tool must not disturb.
func (p *plugin) newToolSession(
	env sdk.ToolEnv, address string, settings connectionSettings, timeout time.Duration, limiter *rateLimiter,
) (*toolSession, error) {
	address, err := link.Normalize(address, 0)
	if err != nil {
		return nil, sdk.Invalid("address", "%w", err)
	}
	if timeout <= 0 {
		return nil, sdk.Invalid("timeout", "the timeout must be above 0")
	}

	existing, polled := p.claims.first(address)
	if settings.Framing == "" && existing.line.RTU {
		settings.Framing = "rtu"
	}
	options, err := settings.linkOptions(address)
	if err != nil {
		return nil, err
	}
	if polled && link.IsSerial(address) {
		if err := checkLine(options.Line, existing); err != nil {
			return nil, err
		}
		address = existing.address // the agent knows the link by the device's spelling
	}
	if polled && options.Line != existing.line {
		return nil, sdk.Invalid("framing", "the pipeline polls %s with %v", address, existing.line)
	}

	return &toolSession{
		env:     env,
		links:   &p.links,
		address: address,
		options: options,
		polled:  polled,
		// The timeout is for the answer, so the waits before a request come on top.
		timeout: timeout + settings.RequestGap,
		limiter: limiter,
	}, nil
}

// ask runs one request in the link's idle time, and returns a copy of its data.
func (s *toolSession) ask(ctx context.Context, request func(context.Context) ([]byte, error)) ([]byte, error) {
	if err := s.limiter.wait(ctx); err != nil {
		return nil, err
	}
	var data []byte
	err := s.env.OnLink(link.Name(s.address), s.timeout, func(ctx context.Context) error {
		answer, err := request(ctx)
		data = append(data, answer...)
		return err
	})
	return data, err
}

// open connects and waits out the connect delay, which would not fit in a request's timeout. The caller must
// call close, even after an error.
func (s *toolSession) open(ctx context.Context) error {
	s.link = s.links.Open(s.address)
	timeout := max(s.options.ConnectTimeout, s.timeout)
	err := s.env.OnLink(link.Name(s.address), timeout, func(ctx context.Context) error {
		return s.link.Connect(ctx, s.options)
	})
	if err != nil {
		return err
	}
	return sleep(ctx, s.options.ConnectDelay)
}

// close closes the connection unless the pipeline polls the address, since the device may accept only one.
func (s *toolSession) close() {
	defer s.link.Release()
	if s.polled {
		return
	}
	// This fails only once the agent has dropped the call, and the next user of the link takes the connection over.
	_ = s.env.OnLink(link.Name(s.address), s.timeout, func(context.Context) error {
		s.link.Close()
		return nil
	})
}

func (s *toolSession) read(ctx context.Context, span register.Span) ([]byte, error) {
	return s.ask(ctx, func(ctx context.Context) ([]byte, error) {
		return s.link.Read(ctx, s.options, span)
	})
}
