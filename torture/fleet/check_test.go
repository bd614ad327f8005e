//go:build linux

package fleet

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/fleetrig"
	"github.com/rollcall-agent/rollcall/internal/testing/rig"
	"github.com/rollcall-agent/rollcall/sim/plant"
)

const (
	// settleTimeout is how long the fleet has to deliver and record all that it owes, once the faults have ended.
	settleTimeout = 90 * time.Second
	// maxLostSeconds bounds what a lost disk may take of each meter's history. The storm keeps a copy at most maxPause behind.
	maxLostSeconds = 10
	maxBreaches    = 20
	// deviceFailure is a Modbus exception.
	deviceFailure = 4
)

// checker judges what a fleet has left.
type checker struct {
	t     *testing.T
	fleet *fleetrig.Fleet
	// lostStores counts the data folders that went with their disks. Each may have taken a few slots.
	lostStores int
}

// evidence is what one member and the database say of the storm.
type evidence struct {
	from, to    time.Time
	gaps        fleetrig.Gaps
	records     []rig.Line
	consumption map[string]float64
	database    contents
}

// verdict is the promises that are broken, and the counts of what was checked.
type verdict struct {
	breaches []string
	slots    int
	good     int
	lost     int
	values   int
}

func (v *verdict) breach(format string, args ...any) {
	if len(v.breaches) < maxBreaches {
		v.breaches = append(v.breaches, fmt.Sprintf(format, args...))
	}
}

// check fails the test unless every member's answers, and the database, keep the promises for the slots of [from, to).
func (c checker) check(db database, from, to time.Time) {
	// Meters that give no more values let the reports stand still.
	c.fleet.AwaitSlots(1)
	for _, meter := range c.fleet.Meters {
		must(c.t, meter.Device.Set(plant.Exception(deviceFailure)))
	}

	deadline := time.Now().Add(settleTimeout)
	for _, m := range c.fleet.Members {
		v := c.judge(c.gather(m, db, from, to))
		for len(v.breaches) > 0 && time.Now().Before(deadline) {
			time.Sleep(time.Second)
			v = c.judge(c.gather(m, db, from, to))
		}
		for _, breach := range v.breaches {
			c.t.Errorf("by %s: %s", m.Name, breach)
		}
		c.t.Logf("by %s: %d slots, %d Good and %d lost with %d disks; %d values", m.Name, v.slots, v.good, v.lost, c.lostStores, v.values)
	}

	for _, meter := range c.fleet.Meters {
		if meter.Gateway != nil && meter.Gateway.Collisions() > 0 {
			c.t.Errorf("%s was polled by two members at once, %d times", meter.Name, meter.Gateway.Collisions())
		}
	}
}

func (c checker) gather(m *fleetrig.Member, db database, from, to time.Time) evidence {
	e := evidence{from: from, to: to, gaps: m.Gaps(from, to)}
	e.records, _ = m.Query()
	e.consumption, _ = m.Consumption()
	e.database = db.read()
	return e
}

func (c checker) judge(e evidence) verdict {
	var v verdict
	for _, absent := range e.gaps.Unreachable {
		v.breach("%s is unreachable: %s", absent.Member, absent.Reason)
	}
	readings := c.checkValues(&v, e)
	for _, meter := range c.fleet.Meters {
		i := slices.IndexFunc(e.gaps.Devices, func(d fleetrig.DeviceGaps) bool { return d.Device == meter.Name })
		if i < 0 {
			v.breach("unaccounted: gaps does not list %s", meter.Name)
			continue
		}
		c.checkSlots(&v, e, e.gaps.Devices[i], readings)
		checkConsumption(&v, e, meter, readings)
	}
	return v
}

// checkValues compares each value with the simulator, and returns the readings that `query` gave.
func (c checker) checkValues(v *verdict, e evidence) map[slot]rig.Line {
	readings := map[slot]rig.Line{}
	for _, line := range e.records {
		if line.Kind != "reading" {
			continue
		}
		at := slot{meter: line.Device, second: line.Slot.Unix()}
		if _, ok := readings[at]; ok {
			v.breach("doubled: query has %v twice", at)
		}
		readings[at] = line
	}

	for where, lines := range map[string]map[slot]rig.Line{"query": readings, "the database": e.database.readings} {
		for _, line := range lines {
			v.values += len(line.Values)
			if err := c.fleet.CheckValues(line); err != nil {
				v.breach("wrong value in %s: %v", where, err)
			}
		}
	}
	return readings
}

// checkSlots requires that `gaps`, `query` and the database agree on each of a meter's slots.
func (c checker) checkSlots(v *verdict, e evidence, d fleetrig.DeviceGaps, readings map[slot]rig.Line) {
	due := int(e.to.Unix() - e.from.Unix())
	if d.Expected != due {
		v.breach("unaccounted: %s has %d slots in gaps, and %d were due", d.Device, d.Expected, due)
	}
	v.slots += d.Expected
	v.good += d.Good

	lost := 0
	for at := (slot{meter: d.Device, second: e.from.Unix()}); at.second < e.to.Unix(); at.second++ {
		quality := qualityIn(d.Gaps, at)
		_, isDelivered := e.database.readings[at]
		isStored := readings[at].Quality == "Good"
		if quality == "BadDataLost" || (isDelivered && !isStored) {
			lost++
		}
		switch {
		case isStored != (quality == "Good"):
			v.breach("differs: %v is %s in gaps, and %q in query", at, quality, readings[at].Quality)
		case isStored && !isDelivered:
			v.breach("lost: the database lacks %v", at)
		case !isDelivered && !e.database.explained[at]:
			v.breach("unaccounted: the database has no record of %v, which is %s", at, quality)
		}
	}

	v.lost += lost
	if lost > c.lostStores*maxLostSeconds {
		v.breach("lost: %d slots of %s are in no store, after %d lost disks", lost, d.Device, c.lostStores)
	}
}

func qualityIn(gaps []fleetrig.Gap, at slot) string {
	for _, gap := range gaps {
		if gap.From.Unix() <= at.second && at.second < gap.To.Unix() {
			return gap.Quality
		}
	}
	return "Good"
}

// checkConsumption requires that the report has all that the meter counted between its first value and its last.
// Those lie outside the storm, and checkValues has compared them with the simulator.
func checkConsumption(v *verdict, e evidence, meter *fleetrig.Meter, readings map[slot]rig.Line) {
	var values []float64
	for _, line := range readings {
		if energy, ok := line.Values["energy"].(float64); ok && line.Device == meter.Name {
			values = append(values, energy)
		}
	}
	if len(values) == 0 || slices.Min(values) > meter.Energy(e.from) || slices.Max(values) < meter.Energy(e.to) {
		v.breach("lost: the values of %s do not reach over the whole storm", meter.Name)
		return
	}

	counted := slices.Max(values) - slices.Min(values)
	if e.consumption[meter.Name] != counted {
		v.breach("wrong consumption: %s has %v in the report, and counted %v", meter.Name, e.consumption[meter.Name], counted)
	}
}
