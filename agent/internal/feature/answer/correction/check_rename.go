package correction

import (
	"fmt"
	"math"
	"slices"
	"time"
)

func (c *checker) checkRename() error {
	if err := c.checkEarlierRenames(); err != nil {
		return err
	}
	if err := c.checkSuccessor(); err != nil {
		return err
	}
	if !c.correction.At.IsZero() {
		return nil
	}

	if c.Device.InPipeline {
		c.feedback.addNotice("The pipeline still has %s, and its coming readings count as %s too. If that name is to go to another device, undo this and give --at.",
			c.correction.Device, c.correction.NewName)
		return nil
	}
	// The device has left the pipeline, so whatever has this name later is another one.
	c.correction.At = c.correction.Recorded
	return nil
}

func (c *checker) checkEarlierRenames() error {
	old := c.correction.Key()
	successor := old
	successor.Device = c.correction.NewName
	for _, other := range c.Earlier.Standing() {
		if other.Kind == Rename && other.Key() == old && (other.At.IsZero() || other.At.Equal(c.correction.At)) {
			return fmt.Errorf("the correction %s has renamed %s to %s; rename that, or undo it",
				other.ID, old.Device, other.NewName)
		}
	}

	names := c.Earlier.Names()
	// With --at, a name can come back, and two devices can trade names.
	if c.correction.At.IsZero() && c.Earlier.NameOf(successor) == old {
		return fmt.Errorf("%s has been renamed to %s, so this would go in a circle; undo that rename, or say with --at when the name came back",
			successor.Device, old.Device)
	}
	if present := names.At(successor, math.MaxInt64-1); present != successor && c.correction.At.IsZero() {
		return fmt.Errorf("%s is now called %s; give that as --new-name", successor.Device, present.Device)
	}
	return nil
}

// checkSuccessor looks for signs that the new name is a mistake, which would join two meters' histories.
func (c *checker) checkSuccessor() error {
	if len(c.Successor.Points) == 0 {
		c.feedback.addNotice("Neither the store nor the pipeline has a device %s yet. Check the spelling, and give the device that name in the pipeline.",
			c.correction.NewName)
		return nil
	}

	for _, p := range c.Device.Points {
		if len(p.Values) == 0 {
			continue
		}
		values := p.Values
		if !c.correction.At.IsZero() {
			values = values[:firstFrom(values, c.correction.At)]
		}
		if len(values) == 0 {
			return c.feedback.refuseUnlessForced("%s has no value of %s before %s; check --at",
				c.correction.Device, p.Name, c.formatTime(c.correction.At))
		}

		for _, successor := range c.Successor.Points {
			if successor.Name == p.Name && disagree(values, successor.Values) {
				return c.feedback.refuseUnlessForced("%s and %s have different values of %s at the same times, so they seem to be two meters; check --new-name",
					c.correction.Device, c.correction.NewName, p.Name)
			}
		}
	}
	return nil
}

// firstFrom returns the index of the first value at a time or after it.
func firstFrom(values []Value, at time.Time) int {
	i, _ := slices.BinarySearchFunc(values, at, func(v Value, at time.Time) int { return v.At.Compare(at) })
	return i
}

// disagree reports whether two series seem to be of different meters: in the time that both cover, most of values lie
// outside the range of the nearest values of other.
func disagree(values, other []Value) bool {
	compared := 0
	off := 0
	for _, v := range values {
		if len(other) == 0 || v.At.Before(other[0].At) || v.At.After(other[len(other)-1].At) {
			continue
		}
		// Two polls of one meter differ a little, so anything between the values on either side counts as a match.
		i := firstFrom(other, v.At)
		a := other[max(i-1, 0)].Value
		b := other[min(i+1, len(other)-1)].Value
		compared++
		if v.Value < min(a, b) || v.Value > max(a, b) {
			off++
		}
	}
	return compared > 1 && 2*off > compared
}
