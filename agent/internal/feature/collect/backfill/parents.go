package backfill

import (
	"fmt"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// formerParent is a disabled meter above a device, and the period for which it has records.
type formerParent struct {
	ledger.Key
	from, to time.Time
}

// useFormerParents puts each reading under a parent that is disabled now, if that one has
// records of the reading's time. A total would otherwise count the consumption in both.
// The readings are in the order of their slots.
func (v *Reviser) useFormerParents(readings []*sdk.Reading) error {
	if v.DisabledParents == nil || len(readings) == 0 {
		return nil
	}
	type pairing struct {
		source *sdk.Source
		parent ledger.Key
	}
	made := map[pairing]*sdk.Source{}
	former := map[ledger.Key][]formerParent{}
	from, to := readings[0].Slot, readings[len(readings)-1].Slot.Add(1)
	for _, r := range readings {
		device := ledger.KeyOf(r.Source)
		parents, known := former[device]
		if !known {
			var err error
			parents, err = v.formerParents(device, from, to)
			if err != nil {
				return fmt.Errorf("reading when the disabled parents of %s were in use: %w", device.Device, err)
			}
			former[device] = parents
		}
		nearest := slices.IndexFunc(parents, func(p formerParent) bool { return !r.Slot.Before(p.from) && r.Slot.Before(p.to) })
		if nearest < 0 {
			continue
		}
		key := pairing{r.Source, parents[nearest].Key}
		if made[key] == nil {
			made[key] = withParent(key.source, key.parent)
		}
		r.Source = made[key]
	}
	return nil
}

// formerParents returns those of a device's disabled parents that have records in or around a period, the nearest first.
func (v *Reviser) formerParents(device ledger.Key, from, to time.Time) ([]formerParent, error) {
	var parents []formerParent
	for _, key := range v.DisabledParents(device) {
		err := v.Store.Ledger(func(l *ledger.Ledger) error {
			runs, err := l.RunsAround(key, from, to, 1)
			if len(runs) > 0 {
				parents = append(parents, formerParent{key, runs[0].From, runs[len(runs)-1].To})
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return parents, nil
}

func withParent(source *sdk.Source, parent ledger.Key) *sdk.Source {
	var meter sdk.Meter
	if source.Meter != nil {
		meter = *source.Meter
	}
	meter.Parent = parent.Device
	meter.ParentInput = ""
	if parent.Input != source.Input {
		meter.ParentInput = parent.Input
	}
	changed := *source
	changed.Meter = &meter
	return &changed
}
