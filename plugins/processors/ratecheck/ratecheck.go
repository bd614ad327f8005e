// Package ratecheck is the rate processor, which flags values that change faster than a process can.
package ratecheck

import (
	"errors"
	"math"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Serve runs the program as the processor.
func Serve() {
	sdk.ServeProcessor[check]("rate", sdk.Summary("Flags values that change too fast"))
}

// check is the processor's settings, and what it remembers of one point.
type check struct {
	MaxChange *float64       `help:"the largest change that passes, in proportion to the time since the last Good value" example:"5" required:"true"`
	Per       *time.Duration `help:"the time that max_change is allowed for; by default the input's interval" example:"\"10s\""`
	Deadband  float64        `help:"a change this small always passes" example:"0.2" min:"0"`
	Settle    int            `help:"a new level passes once it has held for this many readings in a row" default:"5" example:"5" min:"2"`

	baseline sample // the last Good value
	// level is the last of a series of flagged values that agree with each other.
	level       sample
	levelLength int // the length of that series
}

type sample struct {
	value sdk.Value
	slot  time.Time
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

func (c *check) Check(o sdk.Observation) error {
	if !o.Value.Type().Numeric() {
		return nil
	}
	if f := o.Value.Float(); math.IsNaN(f) || math.IsInf(f, 0) {
		return sdk.Errorf(sdk.BadSensorFailure, "not a finite number")
	}

	err := c.compareWithBaseline(o)
	current := sample{value: o.Value, slot: o.Slot}
	if !o.Live || c.baseline.hasSlotOf(current) || c.level.hasSlotOf(current) {
		return err
	}

	if err != nil {
		c.extendLevel(o)
		if c.levelLength < c.Settle {
			return err
		}
	}
	c.baseline = current
	c.level = sample{}
	c.levelLength = 0
	return nil
}

// compareWithBaseline returns an error if a value is too far from the last Good one.
func (c *check) compareWithBaseline(o sdk.Observation) error {
	if c.baseline.value.IsZero() {
		return nil
	}
	s := c.newStep(c.baseline, o)
	if s.allowed() {
		return nil
	}
	return sdk.Errorf(sdk.UncertainSensorNotAccurate, "%s", s)
}

// extendLevel adds a flagged value to the level, or begins a new level if the value is too far from the
// current level.
func (c *check) extendLevel(o sdk.Observation) {
	if c.levelLength > 0 && !c.newStep(c.level, o).allowed() {
		c.levelLength = 0
	}
	c.level = sample{value: o.Value, slot: o.Slot}
	c.levelLength++
}

// hasSlotOf reports whether next is a second reading for the slot of s. A slot keeps its first reading, so the
// second must not change the baseline or the level.
func (s sample) hasSlotOf(next sample) bool { return !s.value.IsZero() && s.slot.Equal(next.slot) }

func (c *check) newStep(from sample, to sdk.Observation) step {
	s := step{from: from.value, to: to.Value, maxChange: *c.MaxChange, deadband: c.Deadband, per: to.Source.Interval}
	if c.Per != nil {
		s.per = *c.Per
	}

	s.elapsed = to.Slot.Sub(from.slot)
	if !to.Live {
		// A backfilled value can be older than the sample that it is compared with.
		s.backwards = s.elapsed < 0
		s.elapsed = s.elapsed.Abs()
	}
	// When live slots go backwards the clock has stepped, and polls are still an interval apart.
	s.elapsed = max(s.elapsed, to.Source.Interval)
	return s
}
