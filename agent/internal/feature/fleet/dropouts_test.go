package fleet

import (
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
)

// A member drops out whenever it has been back for some time. Even at the worst such time, what it writes to etcd in a
// year must be a small part of the quota.
func TestAMemberThatKeepsDroppingOutWritesLittle(t *testing.T) {
	const (
		year = 365 * 24 * time.Hour
		// A join costs under 2 KB, so these are 110 MB.
		maxJoins = 55_000
		// That is little more than once a day.
		maxShares = 450
	)
	for _, stays := range []time.Duration{time.Second, time.Minute, time.Hour, 7 * time.Hour, 25 * time.Hour} {
		var d dropouts
		joins := 0
		shares := 0
		start := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
		for now := start; now.Sub(start) < year; {
			if d.Count > freeDropouts && d.age(now) < d.joinDelay() {
				now = d.Last.Add(d.joinDelay())
			}
			must(t, d.mayJoin(now))
			d = d.add(now)
			joins++
			now = now.Add(stays)
			if !d.mustStandBack(now) {
				shares++
			}
		}
		if joins > maxJoins || shares > maxShares {
			t.Errorf("staying for %v, it joins %d times in a year and takes its share %d times", stays, joins, shares)
		}
	}
}

func TestDropoutsCostNothingAtFirstAndAreForgotten(t *testing.T) {
	now := time.Now()
	var d dropouts
	for range freeDropouts {
		d = d.add(now)
	}
	if d.mustStandBack(now) || d.mayJoin(now) != nil {
		t.Errorf("%+v must wait", d)
	}
	d = d.add(now)
	if !d.mustStandBack(now) || d.mayJoin(now) == nil || d.mustStandBack(now.Add(firstPause)) {
		t.Errorf("%+v must wait for %v", d, firstPause)
	}
	if d.mustStandBack(now.Add(-time.Hour)) {
		t.Error("a clock that has stepped back makes it wait")
	}
	if later := d.add(now.Add(dropoutMemory)); later.Count != 1 {
		t.Errorf("a day later: %+v", later)
	}
}

func TestProgressIsWrittenHourlyOrLessIfItIsLarge(t *testing.T) {
	now := time.Now()
	p := progress{Revision: 1, Due: map[string]time.Time{"env": now}, Written: now}
	if p.isDue(now.Add(59*time.Minute)) || !p.isDue(now.Add(time.Hour)) || !(progress{}).isDue(now) {
		t.Error("the progress of one input is not written hourly")
	}
	for _, input := range numberedNames("input", 100) {
		p.Due[input] = now
	}
	if p.isDue(now.Add(4*time.Hour)) || !p.isDue(now.Add(12*time.Hour)) {
		t.Error("the progress of many inputs is not written less often")
	}
}

func TestDropoutsHoldAMemberBackOnlyWhileAnotherCanPollItsLinks(t *testing.T) {
	t.Parallel()
	c := config.Fleet{Endpoints: []string{testserver.Etcd(t).Address}}
	b := startMember(t, c, "b", 4, 0)
	waitForShares(t, 4, b)
	e := newEtcd(b.fleet, b.site)
	defer e.close()
	must(t, e.put(t.Context(), cardKeys+"a", card{Name: "a", Dropouts: dropouts{Count: 30, Last: time.Now()}}))
	a := startMember(t, c, "a", 4, 0)
	waitForTrouble(t, a, "has dropped out 30 times")

	b.locked(func() { b.broken = true })
	waitForShares(t, 4, a)
	b.locked(func() { b.broken = false })
	waitForShares(t, 4, b)
}
