package fleet

import (
	"fmt"
	"slices"
	"time"
)

const (
	// freeDropouts is how often a member can drop out before it has to wait.
	freeDropouts = 10
	// firstPause doubles with each further dropout, up to dropoutMemory.
	firstPause = 10 * time.Second
	// dropoutMemory is how long a member must stay for its dropouts to be forgotten.
	dropoutMemory = 24 * time.Hour
	// maxJoinDelay limits what a member that flaps writes to etcd by joining alone.
	maxJoinDelay = 10 * time.Minute
	// pausesPerJoinDelay makes the delay before joining much shorter than the pause, as it costs etcd much less.
	pausesPerJoinDelay = 20
)

// dropouts counts how often a member has crashed, lost its lease or had a failing store since its last planned stop.
// Each time its links move away and back, and etcd keeps every move, so a member that flaps must wait ever longer.
type dropouts struct {
	Count int       `json:"count"`
	Last  time.Time `json:"last"`
}

func (d dropouts) add(now time.Time) dropouts {
	if d.age(now) >= dropoutMemory {
		return dropouts{Count: 1, Last: now}
	}
	return dropouts{Count: d.Count + 1, Last: now}
}

// age is never negative, so that a clock which steps back causes no endless wait.
func (d dropouts) age(now time.Time) time.Duration { return now.Sub(d.Last).Abs() }

// pause is how long the member takes no share after its last dropout.
func (d dropouts) pause() time.Duration {
	if d.Count <= freeDropouts {
		return 0
	}
	pause := firstPause
	for i := freeDropouts + 1; i < d.Count && pause < dropoutMemory; i++ {
		pause *= 2
	}
	return min(pause, dropoutMemory)
}

func (d dropouts) mustStandBack(now time.Time) bool { return d.age(now) < d.pause() }

// joinDelay is the least time from one join to the next.
func (d dropouts) joinDelay() time.Duration { return min(d.pause()/pausesPerJoinDelay, maxJoinDelay) }

// mayJoin returns an error if it is too soon for the member to join once more.
func (d dropouts) mayJoin(now time.Time) error {
	delay := d.joinDelay()
	if d.age(now) >= delay {
		return nil
	}
	return fmt.Errorf("this member has dropped out %d times, and so joins at most once in %v", d.Count, delay)
}

// hasStandIn reports whether another member runs that can poll the links of one with these inputs. Without one, a member
// is not held back for its dropouts.
func (v *view) hasStandIn(self, inputs string, now time.Time) bool {
	return slices.ContainsFunc(v.staying(), func(name string) bool {
		c := v.cards[name]
		return name != self && c.Inputs == inputs && !c.Unfit && !c.CutOff && !c.Dropouts.mustStandBack(now)
	})
}
