package plant

import (
	"context"
	"time"
)

// ropeScheduler starts, paces and ends a sensor's runs. One goroutine owns it.
type ropeScheduler struct {
	sensor *RopeSensor
	timer  *time.Timer // fires when frames are due, or the next run is
	run    *ropeRun    // nil between runs
	ended  int         // how many runs have ended
}

func newRopeScheduler(sensor *RopeSensor) *ropeScheduler {
	timer := time.NewTimer(sensor.config.Delay)
	if sensor.config.OnCommand {
		timer.Stop()
	}
	return &ropeScheduler{sensor: sensor, timer: timer}
}

// serve runs until ctx ends or the sensor dies. From then on nobody takes the
// commands, so none is acknowledged.
func (s *ropeScheduler) serve(ctx context.Context) {
	defer s.timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case command := <-s.sensor.commands:
			s.obey(command)
		case <-s.timer.C:
			alive := s.sendDueFrames()
			if !alive {
				return
			}
		}
	}
}

// obey carries out a command and acknowledges it. A start during a run is taken
// for a retry, and changes nothing.
func (s *ropeScheduler) obey(command ropeCommand) {
	switch command.function {
	case startFunction:
		s.sensor.count(func(c *RopeCounts) { c.Starts++ })
		if s.run == nil {
			s.timer.Reset(0)
			s.run = newRopeRun(s.sensor, s.ended)
		}
	case stopFunction:
		s.sensor.count(func(c *RopeCounts) { c.Stops++ })
		if s.run != nil {
			s.endRun()
		}
	}
	s.sensor.send(commandFrame(command.function), command.from)
}

// sendDueFrames starts a run if there is none, and sends what is due of it. It
// reports whether the sensor is still alive.
func (s *ropeScheduler) sendDueFrames() bool {
	if s.run == nil {
		s.run = newRopeRun(s.sensor, s.ended)
	}
	wait := s.run.catchUp()
	if s.run.dead() {
		s.sensor.count(func(c *RopeCounts) { c.Runs++ })
		if s.hasRunsLeft() {
			close(s.sensor.done)
		}
		return false
	}

	if s.run.next < s.run.end {
		s.timer.Reset(wait)
	} else {
		s.endRun()
	}
	return true
}

func (s *ropeScheduler) endRun() {
	s.run.sendHeldFrame()
	s.run.group.flush()
	s.run = nil
	s.ended++
	s.sensor.count(func(c *RopeCounts) { c.Runs++ })
	s.timer.Stop()

	config := &s.sensor.config
	if s.ended == config.Runs {
		close(s.sensor.done)
	}
	if !config.OnCommand && s.hasRunsLeft() {
		s.timer.Reset(config.Pause)
	}
}

// hasRunsLeft reports whether fewer than [RopeConfig.Runs] runs have ended.
func (s *ropeScheduler) hasRunsLeft() bool {
	return s.sensor.config.Runs < 0 || s.ended < s.sensor.config.Runs
}
