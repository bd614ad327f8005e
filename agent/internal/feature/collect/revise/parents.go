package revise

import (
	"fmt"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// sourceAndParent names the copy of a source that has another parent.
type sourceAndParent struct {
	source *sdk.Source
	parent ledger.Key
}

// useFormerParents gives a reading a parent that is disabled now, if that parent has records of the reading's time. A
// total would otherwise count the consumption twice, in the device and in that parent. The readings are in the order of
// their slots.
func (r *Reviser) useFormerParents(readings []*sdk.Reading) error {
	if r.DisabledParents == nil {
		return nil
	}

	from, to := periodOf(readings)
	parentsOf := map[ledger.Key][]Window{}
	copies := map[sourceAndParent]*sdk.Source{}
	for _, reading := range readings {
		device := ledger.KeyOf(reading.Source)
		parents, ok := parentsOf[device]
		if !ok {
			var err error
			parents, err = r.formerParents(device, from, to)
			if err != nil {
				return fmt.Errorf("reading when the disabled parents of %s were in use: %w", device.Device, err)
			}
			parentsOf[device] = parents
		}

		nearest := slices.IndexFunc(parents, func(w Window) bool { return w.contains(reading.Slot) })
		if nearest < 0 {
			continue
		}
		key := sourceAndParent{source: reading.Source, parent: parents[nearest].Device}
		if copies[key] == nil {
			copies[key] = withParent(key.source, key.parent)
		}
		reading.Source = copies[key]
	}
	return nil
}

// periodOf returns the shortest [from, to) that holds the slots of some sorted readings.
func periodOf(readings []*sdk.Reading) (from, to time.Time) {
	return readings[0].Slot, readings[len(readings)-1].Slot.Add(time.Nanosecond)
}

// formerParents returns those of a device's disabled parents that have records in or
// around a period, each with the time that its records span. The nearest comes first.
func (r *Reviser) formerParents(device ledger.Key, from, to time.Time) ([]Window, error) {
	var parents []Window
	for _, key := range r.DisabledParents(device) {
		runs, err := r.runsAround(key, from, to)
		if err != nil {
			return nil, err
		}
		if len(runs) > 0 {
			parents = append(parents, Window{Device: key, From: runs[0].From, To: runs[len(runs)-1].To})
		}
	}
	return parents, nil
}

// runsAround returns a device's runs in a period, and one more on each side. Polled readings cannot be stored while the
// ledger is locked, so it is locked for one device at a time.
func (r *Reviser) runsAround(device ledger.Key, from, to time.Time) ([]ledger.Run, error) {
	var runs []ledger.Run
	err := r.Store.Readings.LockLedger(func(l *ledger.Ledger) error {
		var err error
		runs, err = l.RunsAround(device, from, to, 1)
		return err
	})
	return runs, err
}

func withParent(source *sdk.Source, parent ledger.Key) *sdk.Source {
	meter := copyOfMeter(source)
	meter.Parent = parent.Device
	meter.ParentInput = ""
	if parent.Input != source.Input {
		meter.ParentInput = parent.Input
	}

	changed := *source
	changed.Meter = meter
	return &changed
}
