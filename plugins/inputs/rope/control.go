package rope

import (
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

// pendingCommand is a command that has not been acknowledged yet.
type pendingCommand struct {
	*exchange
	from netip.Addr
	done chan struct{}
}

// Start begins a run, after starting the sensor if there is one to command.
func (in *input) Start(ctx context.Context, options sdk.StartOptions) error {
	shape := in.shape
	if options.Start != nil {
		shape.Axis.Start = *options.Start
	}
	if options.Step != nil {
		shape.Axis.Step = *options.Step
	}
	second := shape.Axis.Start + shape.Axis.Step
	if shape.Axis.Step == 0 || math.IsNaN(second) || math.IsInf(second, 0) {
		return errors.New("the start and the spacing must be finite, and the spacing cannot be 0")
	}

	pass := in.pass
	if length, ok := sdk.StartLength(ctx); ok {
		pass.Length = length
	}
	return in.runCommand(func(s *session) error { return s.startRun(ctx, shape, pass) })
}

func (s *session) startRun(ctx context.Context, shape sdk.Shape, pass sdk.Pass) error {
	var running bool
	err := s.withState(func() {
		running = s.tracker.run.open && !s.tracker.run.halted
		if running {
			return
		}
		s.tracker.requestRun(runRequest{shape: shape, pass: pass, at: time.Now()})
		if s.Sensor == "" {
			s.tracker.beginRequested()
		}
	})
	if err != nil {
		return err
	}
	if running {
		return errors.New("a run is under way; stop it first")
	}
	if s.Sensor == "" {
		return nil
	}

	sendErr := s.sendCommand(ctx, &s.start)
	var begun bool
	err = s.withState(func() {
		begun = s.tracker.recorder.requested == nil
		s.tracker.cancelRequest()
	})
	if err != nil {
		return err
	}
	// Even if the command failed, the run can have begun at the last moment.
	if begun {
		return nil
	}
	return sendErr
}

// Stop ends the run, even if the sensor does not answer. If there is no run it still sends the stop command,
// since the sensor may be sending frames that are not recorded.
func (in *input) Stop(ctx context.Context) error {
	return in.runCommand(func(s *session) error { return s.stopRun(ctx) })
}

func (s *session) stopRun(ctx context.Context) error {
	var sendErr error
	reason := "stopped by command"
	if s.Sensor != "" {
		sendErr = s.sendCommand(ctx, &s.stop)
		if sendErr != nil {
			reason += ", which the sensor did not acknowledge"
		} else {
			// The acknowledgement can overtake the last frames.
			_ = s.wait(ctx, nil, s.ReorderTime)
		}
	}

	var running bool
	err := s.withState(func() {
		running = s.tracker.run.open
		s.tracker.stop(reason)
	})
	switch {
	case err != nil:
		return err
	case sendErr != nil && running:
		return fmt.Errorf("the run has ended, but %w", sendErr)
	case !running && s.Sensor == "":
		return errors.New("no run is under way")
	}
	return sendErr
}

// runCommand runs a command on the session, unless another command is under way.
func (in *input) runCommand(command func(*session) error) error {
	s := in.session.Load()
	if s == nil {
		return errNotListening
	}
	if !s.commandMu.TryLock() {
		return errBusy
	}
	defer s.commandMu.Unlock()

	err := command(s)
	select {
	case s.commanded <- struct{}{}:
	default:
	}
	return err
}

// resolveSensor returns an address of the sensor that the socket can send to.
func (s *session) resolveSensor(ctx context.Context) (netip.AddrPort, error) {
	network := "ip"
	local := s.socket.Addr().Addr().Unmap()
	switch {
	case local.Is4():
		network = "ip4"
	case !local.IsUnspecified():
		network = "ip6"
	}
	host, port := splitAddress(s.Sensor)
	ips, err := net.DefaultResolver.LookupNetIP(ctx, network, host)
	if err != nil {
		return netip.AddrPort{}, err
	}
	// A lookup that succeeds returns at least one address.
	return netip.AddrPortFrom(ips[0].Unmap(), port), nil
}

// acknowledge ends the wait of the pending command. The caller holds the lock.
func (s *session) acknowledge() {
	s.tracker.beginRequested()
	close(s.pending.done)
	s.pending = nil
}

// sendCommand repeats a command until it is acknowledged or the retries run out.
func (s *session) sendCommand(ctx context.Context, command *exchange) error {
	sensor, err := s.resolveSensor(ctx)
	if err != nil {
		return fmt.Errorf("the sensor %s cannot be found: %w", s.Sensor, err)
	}

	pending := &pendingCommand{exchange: command, from: sensor.Addr(), done: make(chan struct{})}
	if err := s.withState(func() { s.pending = pending }); err != nil {
		return err
	}
	sendErr := s.sendWithRetries(ctx, pending, sensor)

	var answered bool
	err = s.withState(func() {
		answered = s.pending == nil
		s.pending = nil
	})
	switch {
	case err != nil:
		return err
	case answered:
		return nil
	case sendErr != nil:
		return fmt.Errorf("%s did not reach the sensor at %s: %w", command.name, s.Sensor, sendErr)
	}
	return fmt.Errorf(
		"the sensor at %s did not acknowledge %s (sent %d times, %v apart); check its power, its cable and the setting sensor",
		s.Sensor, command.name, s.Commands.Retries+1, s.Commands.Timeout)
}

// sendWithRetries returns nil both when the command is acknowledged and when the retries have run out.
func (s *session) sendWithRetries(ctx context.Context, pending *pendingCommand, sensor netip.AddrPort) error {
	for range s.Commands.Retries + 1 {
		if err := s.socket.Send(pending.request, sensor); err != nil {
			return err
		}
		if err := s.wait(ctx, pending.done, s.Commands.Timeout); err != nil {
			return err
		}

		// The answer may be in the buffer still, and a needless retry can restart a sensor.
		var answered bool
		if err := s.withState(func() { answered = s.pending == nil }); err != nil {
			return err
		}
		if answered {
			return nil
		}
	}
	return nil
}

// wait returns when done closes, or after the timeout.
func (s *session) wait(ctx context.Context, done <-chan struct{}, timeout time.Duration) error {
	select {
	case <-done:
		return nil
	case <-time.After(timeout):
		return nil
	case <-s.closed:
		return errNotListening
	case <-ctx.Done():
		return ctx.Err()
	}
}
