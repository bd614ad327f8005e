package importer

import (
	"maps"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
)

const (
	// minNotableMove is how far a row must lie from its slot for the move to matter to a bill.
	// It is the smallest step in which zones differ from UTC.
	minNotableMove = 15 * time.Minute
	// offsetStep is what a routine is rounded to, so that a logger's few seconds of delay give no odd offset.
	offsetStep = 5 * time.Minute
	// minRoutineShare is the share of a device's rows that must keep a routine for it to be one.
	minRoutineShare = 0.75
	// In the search for the commonest phase, a time also counts for the phases up to phaseReach steps from its own.
	phaseReach = 2
)

// routine is the habitual time at which a device is read in each interval, such as each midnight. It is given in a
// zone's local time, so its slots can follow daylight saving.
type routine struct {
	zone     *time.Location
	interval time.Duration
	phase    time.Duration // of the wall clock within the interval
}

// findRoutine returns the routine that at least minRoutineShare of the times keep.
// The device's clock may follow the zone, or may ignore its daylight saving.
func findRoutine(times []time.Time, interval time.Duration, zone *time.Location) (routine, bool) {
	if len(times) == 1 {
		// One row shows no routine, unless it is at the usual time for a day's reading.
		midnight := routine{zone: zone, interval: interval}
		fromMidnight := phaseDistance(wallPhase(times[0], day, zone), 0, day)
		isAtMidnight := fromMidnight < offsetStep && midnight.matches(times[0])
		return midnight, isAtMidnight
	}

	var best routine
	bestCount := 0
	for _, candidate := range []*time.Location{zone, time.UTC} {
		r := routine{zone: candidate, interval: interval, phase: commonestPhase(times, interval, candidate)}
		count := 0
		for _, at := range times {
			if r.matches(at) {
				count++
			}
		}
		if count > bestCount {
			best = r
			bestCount = count
		}
	}
	return best, float64(bestCount) >= minRoutineShare*float64(len(times))
}

// commonestPhase returns the phase, in whole steps, that the most times are at or near.
func commonestPhase(times []time.Time, interval time.Duration, zone *time.Location) time.Duration {
	counts := map[time.Duration]int{}
	for _, at := range times {
		phase := wallPhase(at, interval, zone).Round(offsetStep) % interval
		counts[phase]++
	}

	var best time.Duration
	bestScore := 0
	for _, phase := range slices.Sorted(maps.Keys(counts)) {
		// The phase's own times weigh most, and those furthest away least.
		score := 0
		for steps := -phaseReach; steps <= phaseReach; steps++ {
			neighbor := (phase + interval + time.Duration(steps)*offsetStep) % interval
			weight := phaseReach + 1 - max(steps, -steps)
			score += weight * counts[neighbor]
		}
		if score > bestScore {
			best = phase
			bestScore = score
		}
	}
	return best
}

// wallPhase returns how far into an interval a zone's wall clock is at a time.
func wallPhase(at time.Time, interval time.Duration, zone *time.Location) time.Duration {
	_, east := at.In(zone).Zone()
	return clock.FittingOffset(interval, at.Add(time.Duration(east)*time.Second))
}

// phaseDistance returns how far apart two phases or offsets are, the shorter way round.
func phaseDistance(a, b, interval time.Duration) time.Duration {
	apart := (a - b).Abs() % interval
	return min(apart, interval-apart)
}

func (r routine) matches(at time.Time) bool {
	return phaseDistance(wallPhase(at, r.interval, r.zone), r.phase, r.interval) < minNotableMove
}

// offsetAt returns the offset of the slots that keep the routine at this time of the year.
func (r routine) offsetAt(at time.Time) time.Duration {
	return clock.FittingOffset(r.interval, at.Add(r.phase-wallPhase(at, r.interval, r.zone)))
}

// offsets returns the routine's offset in standard time and in daylight saving time, in the year of a time.
func (r routine) offsets(at time.Time) (standard, saving time.Duration) {
	winter := time.Date(at.Year(), time.January, 15, 0, 0, 0, 0, r.zone)
	summer := time.Date(at.Year(), time.July, 15, 0, 0, 0, 0, r.zone)
	_, winterEast := winter.Zone()
	_, summerEast := summer.Zone()
	if winterEast > summerEast { // the seasons are those of the southern hemisphere
		return r.offsetAt(summer), r.offsetAt(winter)
	}
	return r.offsetAt(winter), r.offsetAt(summer)
}
