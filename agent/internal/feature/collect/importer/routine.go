package importer

import (
	"maps"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
)

const (
	// longMove is how far a row must lie from its slot for the move to matter to a bill.
	// It is the least by which a zone's hours can differ from those of UTC.
	longMove = 15 * time.Minute
	// offsetStep is what a routine is rounded to, so that a logger's few seconds of delay give no odd offset.
	offsetStep = 5 * time.Minute
)

// routine is the time at which a device is read in each interval, such as each
// midnight. It is by a zone's wall clock, so its slots can follow daylight saving.
type routine struct {
	zone     *time.Location
	interval time.Duration
	phase    time.Duration // of the wall clock within the interval
}

// findRoutine returns the routine that at least three quarters of the times keep.
// The device's clock may follow the zone, or may ignore its daylight saving.
func findRoutine(times []time.Time, interval time.Duration, zone *time.Location) (routine, bool) {
	if len(times) == 1 {
		// One row shows no routine, unless it is at the usual time for a day's reading.
		midnight := routine{zone: zone, interval: interval}
		return midnight, distance(wallPhase(times[0], 24*time.Hour, zone), 0, 24*time.Hour) < offsetStep && midnight.keptBy(times[0])
	}
	var best routine
	most := 0
	for _, candidate := range []*time.Location{zone, time.UTC} {
		r := routine{zone: candidate, interval: interval, phase: commonestPhase(times, interval, candidate)}
		keeping := 0
		for _, at := range times {
			if r.keptBy(at) {
				keeping++
			}
		}
		if keeping > most {
			best = r
			most = keeping
		}
	}
	return best, 4*most >= 3*len(times)
}

// commonestPhase returns the phase, in whole steps, that the most times are at or near.
func commonestPhase(times []time.Time, interval time.Duration, zone *time.Location) time.Duration {
	counts := map[time.Duration]int{}
	for _, at := range times {
		counts[wallPhase(at, interval, zone).Round(offsetStep)%interval]++
	}
	var best time.Duration
	bestScore := 0
	for _, phase := range slices.Sorted(maps.Keys(counts)) {
		// The phase's own times weigh most, and those two steps away least.
		score := 0
		for steps := -2; steps <= 2; steps++ {
			neighbor := (phase + interval + time.Duration(steps)*offsetStep) % interval
			score += counts[neighbor] * (3 - max(steps, -steps))
		}
		if score > bestScore {
			best = phase
			bestScore = score
		}
	}
	return best
}

func wallPhase(at time.Time, interval time.Duration, zone *time.Location) time.Duration {
	_, east := at.In(zone).Zone()
	return clock.FittingOffset(interval, at.Add(time.Duration(east)*time.Second))
}

// distance returns how far apart two phases or offsets are, the shorter way round.
func distance(a, b, interval time.Duration) time.Duration {
	apart := (a - b).Abs() % interval
	return min(apart, interval-apart)
}

func (r routine) keptBy(at time.Time) bool {
	return distance(wallPhase(at, r.interval, r.zone), r.phase, r.interval) < longMove
}

// offsetAt returns the offset of the slots that keep the routine at this time of the year.
func (r routine) offsetAt(at time.Time) time.Duration {
	return clock.FittingOffset(r.interval, at.Add(r.phase-wallPhase(at, r.interval, r.zone)))
}

// offsets returns the routine's offset in standard time and in daylight saving time, in the year of a time.
func (r routine) offsets(at time.Time) (standard, saving time.Duration) {
	winter := time.Date(at.Year(), time.January, 15, 0, 0, 0, 0, r.zone)
	summer := winter.AddDate(0, 6, 0)
	_, winterEast := winter.Zone()
	_, summerEast := summer.Zone()
	if winterEast > summerEast { // in the south
		return r.offsetAt(summer), r.offsetAt(winter)
	}
	return r.offsetAt(winter), r.offsetAt(summer)
}
