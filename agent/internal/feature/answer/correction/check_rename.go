package correction

import (
	"fmt"
	"math"
	"slices"
	"time"
)

func (k *checker) checkRename() error {
	if err := k.checkEarlierRenames(); err != nil {
		return err
	}
	if err := k.checkSuccessor(); err != nil {
		return err
	}
	switch {
	case !k.c.At.IsZero():
	case k.Device.InPipeline:
		k.notice("The pipeline still has %s, and its coming readings count as %s too. If that name is to go to another device, undo this and give --at.",
			k.c.Device, k.c.NewName)
	default:
		// The device has left the pipeline, so whatever has this name later is another one.
		k.c.At = k.c.Recorded
	}
	return nil
}

func (k *checker) checkEarlierRenames() error {
	old := k.c.Key()
	successor := old
	successor.Device = k.c.NewName
	for _, other := range k.Earlier.Standing() {
		if other.Kind == Rename && other.Key() == old && (other.At.IsZero() || other.At.Equal(k.c.At)) {
			return fmt.Errorf("the correction %s has renamed %s to %s; rename that, or undo it", other.ID, old.Device, other.NewName)
		}
	}
	names := k.Earlier.Names()
	// With --at, a name can come back, and two devices can trade names.
	if k.c.At.IsZero() && k.Earlier.NameOf(successor) == old {
		return fmt.Errorf("%s has been renamed to %s, so this would go in a circle; undo that rename, or say with --at when the name came back",
			successor.Device, old.Device)
	}
	if present := names.At(successor, math.MaxInt64-1); present != successor && k.c.At.IsZero() {
		return fmt.Errorf("%s is now called %s; give that as --new-name", successor.Device, present.Device)
	}
	return nil
}

// checkSuccessor looks for signs that the new name is a slip, which would join two meters' histories.
func (k *checker) checkSuccessor() error {
	if len(k.Successor.Points) == 0 {
		k.notice("Neither the store nor the pipeline has a device %s yet. Check the spelling, and give the device that name in the pipeline.", k.c.NewName)
		return nil
	}
	for _, p := range where(k.Device.Points, func(p Point) bool { return len(p.Values) > 0 }) {
		own := p.Values
		if !k.c.At.IsZero() {
			own = own[:firstFrom(own, k.c.At)]
		}
		if len(own) == 0 {
			return k.doubt("%s has no value of %s before %s; check --at", k.c.Device, p.Name, k.when(k.c.At))
		}
		for _, successor := range where(k.Successor.Points, func(other Point) bool { return other.Name == p.Name }) {
			if disagree(own, successor.Values) {
				return k.doubt("%s and %s have different values of %s at the same times, so they seem to be two meters; check --new-name",
					k.c.Device, k.c.NewName, p.Name)
			}
		}
	}
	return nil
}

func firstFrom(values []Value, at time.Time) int {
	i, _ := slices.BinarySearchFunc(values, at, func(v Value, at time.Time) int { return v.At.Compare(at) })
	return i
}

// disagree reports whether most of one counter's values, in the time that both cover, lie off the other's course.
func disagree(values, other []Value) bool {
	compared := 0
	off := 0
	for _, v := range values {
		if len(other) == 0 || v.At.Before(other[0].At) || v.At.After(other[len(other)-1].At) {
			continue
		}
		// Two polls of one meter differ a little, so the course reaches to the values on either side.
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
