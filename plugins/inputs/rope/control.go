package rope

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

var (
	errNotListening = errors.New("the input is not listening; the agent's log says why")
	errBusy         = errors.New("another start or stop is under way")
)

// awaited is a command that has not been acknowledged yet.
type awaited struct {
	*exchange
	from netip.Addr
	done chan struct{}
}

// Start begins a run, after starting the sensor if there is one to command.
func (in *input) Start(ctx context.Context, o sdk.StartOptions) error {
	shape := in.shape
	if o.Start != nil {
		shape.Axis.Start = *o.Start
	}
	if o.Step != nil {
		shape.Axis.Step = *o.Step
	}
	if sum := shape.Axis.Start + shape.Axis.Step; shape.Axis.Step == 0 || math.IsNaN(sum) || math.IsInf(sum, 0) {
		return errors.New("the start and the spacing must be finite, and the spacing cannot be 0")
	}
	pass := in.pass
	if length, ok := sdk.StartLength(ctx); ok {
		pass.Length = length
	}
	return in.command(func(s *station) error {
		var running bool
		if err := s.do(func() {
			running = s.runs.open && !s.runs.halted
			if running {
				return
			}
			s.runs.ask(request{shape: shape, pass: pass, at: time.Now()})
			if in.Sensor == "" {
				s.runs.begin()
			}
		}); err != nil {
			return err
		}
		switch {
		case running:
			return errors.New("a run is under way; stop it first")
		case in.Sensor == "":
			return nil
		}
		failure := s.send(ctx, &in.start)
		err := s.do(func() {
			if s.runs.asked == nil {
				failure = nil // it has begun, at the last moment
			}
			s.runs.cancel()
		})
		return cmp.Or(err, failure)
	})
}

// Stop ends the run, even if the sensor does not answer. With no run it still
// stops the sensor, which may be sending unheard.
func (in *input) Stop(ctx context.Context) error {
	return in.command(func(s *station) error {
		var failure error
		reason := "stopped by command"
		if in.Sensor != "" {
			failure = s.send(ctx, &in.stop)
			if failure != nil {
				reason += ", which the sensor did not acknowledge"
			} else {
				// The acknowledgement can overtake the last frames.
				_ = s.wait(ctx, nil, in.ReorderTime)
			}
		}
		var running bool
		err := s.do(func() {
			running = s.runs.open
			s.runs.end(reason)
		})
		switch {
		case err != nil:
			return err
		case failure != nil && running:
			return fmt.Errorf("the run has ended, but %w", failure)
		case !running && in.Sensor == "":
			return errors.New("no run is under way")
		}
		return failure
	})
}

// command calls f as the only command.
func (in *input) command(f func(*station) error) error {
	s := in.station.Load()
	if s == nil {
		return errNotListening
	}
	if !s.commanding.TryLock() {
		return errBusy
	}
	defer s.commanding.Unlock()
	err := f(s)
	select {
	case s.commanded <- struct{}{}:
	default:
	}
	return err
}

// findSensor returns an address of the sensor that the socket can send to.
func (s *station) findSensor(ctx context.Context) (netip.AddrPort, error) {
	network := "ip"
	if local := s.socket.Addr().Addr().Unmap(); local.Is4() {
		network = "ip4"
	} else if !local.IsUnspecified() {
		network = "ip6"
	}
	host, port := splitAddress(s.Sensor)
	ips, err := net.DefaultResolver.LookupNetIP(ctx, network, host)
	if err != nil {
		return netip.AddrPort{}, err
	}
	return netip.AddrPortFrom(ips[0].Unmap(), port), nil
}

func (s *station) acknowledge() {
	s.runs.begin()
	close(s.awaited.done)
	s.awaited = nil
}

// send repeats a command until it is acknowledged or the retries run out.
func (s *station) send(ctx context.Context, e *exchange) error {
	sensor, err := s.findSensor(ctx)
	if err != nil {
		return fmt.Errorf("the sensor %s cannot be found: %w", s.Sensor, err)
	}
	done := make(chan struct{})
	answered := false
	err = s.do(func() { s.awaited = &awaited{e, sensor.Addr(), done} })
	for try := 0; try <= s.Commands.Retries && !answered && err == nil; try++ {
		err = s.socket.Send(e.command, sensor)
		if err == nil {
			err = s.wait(ctx, done, s.Commands.Timeout)
		}
		// The answer may be in the buffer still, and a needless retry can restart a sensor.
		err = cmp.Or(err, s.do(func() { answered = s.awaited == nil }))
	}
	if err := s.do(func() {
		answered = s.awaited == nil
		s.awaited = nil
	}); err != nil {
		return err
	}
	switch {
	case answered:
		return nil
	case err != nil:
		return fmt.Errorf("%s did not reach the sensor at %s: %w", e.name, s.Sensor, err)
	}
	return fmt.Errorf("the sensor at %s did not acknowledge %s (sent %d times, %v apart); check its power, its cable and the setting sensor",
		s.Sensor, e.name, s.Commands.Retries+1, s.Commands.Timeout)
}

// wait returns when done closes, or after so much time.
func (s *station) wait(ctx context.Context, done <-chan struct{}, d time.Duration) error {
	select {
	case <-done:
		return nil
	case <-time.After(d):
		return nil
	case <-s.closed:
		return errNotListening
	case <-ctx.Done():
		return ctx.Err()
	}
}
