package importer

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// contextRows is how many rows on each side of some ambiguous ones must stay in order with them.
const contextRows = 2

// The directions in which a table's times can run, as [time.Time.Compare] gives them.
const (
	oldestFirst = 1
	newestFirst = -1
)

// Zone reads a zone's name, such as Europe/Berlin, or a fixed offset, such as +01:00 or UTC+8.
func Zone(text string) (*time.Location, bool) {
	lower := strings.ToLower(text)
	if offsetOnly.MatchString(lower) {
		offset, ok := parseOffset(lower)
		return time.FixedZone(text, offset), ok
	}
	zone, err := time.LoadLocation(text)
	return zone, err == nil
}

// holdsPeriods detects a column of periods such as "08:00-08:15", whose ends would be parsed as offsets from UTC.
// Unlike a real offset, such an end moves with the time of day.
func holdsPeriods(rows []*row) bool {
	ends := map[time.Duration]bool{}
	lengths := map[time.Duration]bool{}
	hasOddOffset := false
	for _, r := range rows {
		end := -time.Duration(r.stamp.offset) * time.Second
		if end == 0 {
			continue // the row has no offset, or is "23:45-00:00"
		}
		length := end - r.stamp.timeOfDay
		if length <= 0 {
			return false
		}
		ends[end] = true
		lengths[length] = true
		if end%(time.Hour/2) != 0 {
			hasOddOffset = true
		}
	}

	// Two offsets can be a change to daylight saving, but only if they are whole or half hours.
	return len(ends) > 2 && len(lengths) == 1 || hasOddOffset
}

// localTime is a row with the instants that its wall clock can mean, earliest first.
type localTime struct {
	*row
	instants []time.Time
	skipped  bool // the zone's clocks never showed this time
}

func (l localTime) isCertain() bool { return len(l.instants) == 1 }

// resolveZones turns each row's wall clock into an instant.
func resolveZones(rows []*row, zone *time.Location, column string, mistakes *mistakeList) {
	byDevice := map[*sdk.Source][]localTime{}
	for _, r := range rows {
		local := findInstants(r, zone)
		if len(local.instants) == 0 {
			mistakes.add(r.line, column,
				"%q names a zone that is not in force in %s then; write an offset such as +01:00, or give --timezone",
				r.timeText, zone)
			continue
		}
		if r.source != nil {
			byDevice[r.source] = append(byDevice[r.source], local)
		}
	}

	for _, times := range byDevice {
		for _, unresolved := range resolveAmbiguous(times) {
			mistakes.add(unresolved.line, column, "%s", unresolved.describeAmbiguity(zone))
		}
		for _, local := range times {
			local.at = local.instants[0]
		}
	}
}

// findInstants returns no instants for a row whose abbreviation is not in force in the zone.
func findInstants(r *row, zone *time.Location) localTime {
	instantAt := func(offset int) time.Time { return r.at.Add(-time.Duration(offset) * time.Second) }
	if r.stamp.zoned {
		return localTime{row: r, instants: []time.Time{instantAt(r.stamp.offset)}}
	}

	_, before := r.at.Add(-day).In(zone).Zone()
	_, after := r.at.Add(day).In(zone).Zone()
	abbreviation := r.stamp.abbreviation
	local := localTime{row: r}
	for _, offset := range slices.Compact([]int{max(before, after), min(before, after)}) {
		instant := instantAt(offset)
		name, inForce := instant.In(zone).Zone()
		if inForce == offset && (abbreviation == "" || strings.EqualFold(name, abbreviation)) {
			local.instants = append(local.instants, instant)
		}
	}

	if len(local.instants) == 0 && abbreviation == "" {
		local.instants = []time.Time{instantAt(after), instantAt(before)}
		local.skipped = true
	}
	return local
}

// resolveAmbiguous resolves each stretch of one device's ambiguous times that it can.
// It returns the first time of each other stretch.
func resolveAmbiguous(times []localTime) []localTime {
	var unresolved []localTime
	for from := 0; from < len(times); {
		if times[from].isCertain() {
			from++
			continue
		}
		to := from + 1
		for to < len(times) && !times[to].isCertain() {
			to++
		}

		instants := instantsByOrder(times, from, to)
		if instants == nil {
			unresolved = append(unresolved, times[from])
		}
		for i, instant := range instants {
			times[from+i].instants = []time.Time{instant}
		}
		from = to
	}
	return unresolved
}

// instantsByOrder returns the instants of times[from:to] if there is exactly one way to
// keep them, and the rows around them, in order: oldest first or newest first. Otherwise it returns nil.
func instantsByOrder(times []localTime, from, to int) []time.Time {
	// A skipped time can also come from a clock that ignores daylight saving. Only rows on both sides can rule that
	// out.
	if times[from].skipped && (from == 0 || to == len(times)) {
		return nil
	}

	first := max(0, from-contextRows)
	window := times[first:min(len(times), to+contextRows)]
	var found []time.Time
	for _, direction := range []int{oldestFirst, newestFirst} {
		// Every valid choice lies between the greedy choice from the top and the greedy choice from the bottom. So
		// there is only one if those two agree.
		fromTop, ok := chooseInOrder(slices.All(window), len(window), direction)
		if !ok {
			continue
		}
		fromBottom, _ := chooseInOrder(slices.Backward(window), len(window), -direction)

		instants := fromTop[from-first : to-first]
		if found != nil || !slices.EqualFunc(instants, fromBottom[from-first:to-first], time.Time.Equal) {
			return nil
		}
		found = instants
	}
	return found
}

// chooseInOrder gives each of count rows the nearest instant beyond the last row's, in
// a direction. It reports false if a row has none.
func chooseInOrder(times iter.Seq2[int, localTime], count, direction int) ([]time.Time, bool) {
	chosen := make([]time.Time, count)
	var last time.Time
	for i, local := range times {
		for _, instant := range local.instants {
			isBeyond := last.IsZero() || instant.Compare(last) == direction
			isNearer := chosen[i].IsZero() || chosen[i].Compare(instant) == direction
			if isBeyond && isNearer {
				chosen[i] = instant
			}
		}
		if chosen[i].IsZero() {
			return nil, false
		}
		last = chosen[i]
	}
	return chosen, true
}

func (l localTime) describeAmbiguity(zone *time.Location) string {
	if l.skipped {
		return fmt.Sprintf("%q never occurred in %s, where the clocks went forward; correct it, "+
			"or for a clock that ignores daylight saving give an offset such as --timezone +01:00", l.timeText, zone)
	}
	first := l.instants[0].In(zone).Format("-07:00")
	second := l.instants[1].In(zone).Format("-07:00")
	return fmt.Sprintf("%q occurred twice in %s, and the order of the rows does not say which is meant; "+
		"add %s for the first or %s for the second to each time in that hour", l.timeText, zone, first, second)
}
