package alert

import (
	"fmt"
	"time"
)

const (
	// A storm is more than stormThreshold alerts of one name within stormWindow.
	stormThreshold = 10
	stormWindow    = 5 * time.Minute
	// stormSubject is the subject of the one alert that represents all the grouped alerts of a storm.
	stormSubject = "*"
	// When a storm has calmed and at most maxStragglers of its grouped alerts still fire, each is reported on its own.
	maxStragglers = 5
)

func stormKey(name string) Key { return Key{Name: name, Subject: stormSubject} }

// fireOrGroup fires an alert on its own or, if it is one too many, as part of a storm.
func (j *journal) fireOrGroup(a Alert, now time.Time) {
	inStorm := j.history.countRecent(a.Name, now) >= stormThreshold
	if inStorm && j.firing[stormKey(a.Name)] == nil {
		summary := fmt.Sprintf(
			"more than %d %s alerts have fired within %s, and this one stands for the further ones; `rollcall events --type %s` lists them",
			stormThreshold, a.Name, formatDuration(stormWindow), GroupedType)
		j.fire(Alert{Key: stormKey(a.Name), Severity: a.Severity, Summary: summary}, false, now)
	}
	j.fire(a, inStorm, now)
}

// endStormIfOver resolves a storm that has no alerts left, or so few that grouping them would only hide them.
func (j *journal) endStormIfOver(storm *episode, now time.Time) {
	isInStorm := func(e *episode) bool { return e.inStorm && e.Name == storm.Name }
	left := 0
	for _, e := range j.firing {
		if isInStorm(e) {
			left++
		}
	}

	calm := j.history.countRecent(storm.Name, now) == 0
	switch {
	case left == 0 && (calm || j.history.byKey[storm.Key].relapses == 0):
		j.end(storm, fmt.Sprintf("all the further %s alerts have resolved", storm.Name), now, now)
	case left <= maxStragglers && calm:
		summary := fmt.Sprintf("the storm of %s alerts is over; the %d still firing follow one by one", storm.Name, left)
		j.end(storm, summary, now, now)
		for _, e := range j.firing.where(isInStorm) {
			j.refire(e, false, now, func() { j.end(e, "it goes on as an alert of its own", now, now) })
		}
	}
}
