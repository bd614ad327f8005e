// Package ratecheck is the rate processor, which flags values that change faster than a process can.
package ratecheck

import (
	"errors"
	"math"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Serve runs the program as the processor.
func Serve() {
	sdk.ServeDeviceProcessor[check]("rate", sdk.Summary("Flags values that change too fast"), sdk.OneThread())
}

// check is the processor's settings, and what it remembers of one device.
type check struct {
	MaxChange *float64       `help:"the largest change that passes, in proportion to the time since the last Good value" example:"5" required:"true"`
	Per       *time.Duration `help:"the time that max_change is allowed for; by default the input's interval" example:"\"10s\""`
	Deadband  float64        `help:"a change this small always passes" example:"0.2" min:"0"`
	Settle    int            `help:"a new level passes once it has held for this many readings in a row" default:"5" example:"5" min:"2"`

	baselines []sample      // the last Good value of each point
	levels    map[int]level // only for the points whose last value was flagged
}

// level is a series of flagged values that agree with each other.
type level struct {
	last   sample
	length int
}

func (c *check) Validate() error {
	var errs []error
	if c.MaxChange != nil && *c.MaxChange <= 0 {
		errs = append(errs, sdk.Invalid("max_change", "must be above 0; it limits falls as well as rises"))
	}
	if c.Per != nil && *c.Per <= 0 {
		errs = append(errs, sdk.Invalid("per", "must be above 0; leave it out to limit the change between two slots"))
	}
	return errors.Join(errs...)
}

func (c *check) CheckPoint(point int, o *sdk.Observation) error {
	if !o.Value.Type().Numeric() {
		return nil
	}
	if f := o.Value.Float(); math.IsNaN(f) || math.IsInf(f, 0) {
		return sdk.Errorf(sdk.BadSensorFailure, "not a finite number")
	}
	if c.baselines == nil {
		c.baselines = slices.Repeat([]sample{noSample}, len(o.Source.Points))
	}

	// A slot keeps its first reading, so a second one must not change the baseline or the level.
	current := sampleOf(o)
	err := c.compare(c.baselines[point], o)
	if !o.Live || c.baselines[point].slot == current.slot || c.levelHasSlot(point, current.slot) {
		return err
	}

	if err != nil && c.extendLevel(point, o) < c.Settle {
		return err
	}
	c.baselines[point] = current
	c.dropLevel(point)
	return nil
}

// compare returns an error if a value is too far from the baseline.
func (c *check) compare(baseline sample, o *sdk.Observation) error {
	if baseline == noSample {
		return nil
	}
	var s step
	c.measure(&s, baseline, o)
	if s.allowed() {
		return nil
	}
	return sdk.Errorf(sdk.UncertainSensorNotAccurate, "%s", s.String())
}

func (c *check) levelHasSlot(point int, slot int64) bool {
	if c.levels == nil {
		return false
	}
	l, ok := c.levels[point]
	return ok && l.last.slot == slot
}

// extendLevel adds a flagged value to the point's level, or begins a new level if the value is too far from that.
// It returns the level's length.
func (c *check) extendLevel(point int, o *sdk.Observation) int {
	l := c.levels[point]
	if l.length > 0 {
		var s step
		c.measure(&s, l.last, o)
		if !s.allowed() {
			l.length = 0
		}
	}
	l.last = sampleOf(o)
	l.length++

	if c.levels == nil {
		c.levels = map[int]level{}
	}
	c.levels[point] = l
	return l.length
}

// dropLevel also frees the map with its last level, since a map never shrinks.
func (c *check) dropLevel(point int) {
	if c.levels == nil {
		return
	}
	delete(c.levels, point)
	if len(c.levels) == 0 {
		c.levels = nil
	}
}

// measure makes s the step from a sample to an observation. Returning a step would copy it, which takes longer than
// to judge it.
func (c *check) measure(s *step, from sample, to *sdk.Observation) {
	s.from = from.value(to.Value.Type())
	s.to = to.Value
	s.maxChange = *c.MaxChange
	s.deadband = c.Deadband
	s.per = to.Source.Interval
	if c.Per != nil {
		s.per = *c.Per
	}

	s.elapsed = from.until(to.Slot)
	if !to.Live {
		// A backfilled value can be older than the sample that it is compared with.
		s.backwards = s.elapsed < 0
		s.elapsed = s.elapsed.Abs()
	}
	// When live slots go backwards the clock has stepped, and polls are still an interval apart.
	s.elapsed = max(s.elapsed, to.Source.Interval)
}
