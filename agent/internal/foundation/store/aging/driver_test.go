package aging

import (
	"context"
	"slices"
	"testing"
	"time"
)

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// bytesPerDay is what a day of a dayPart takes at each level, beginning with the fine one.
var bytesPerDay = [...]int64{100, 60, 30, 10}

// dayPart has a level for each day since the epoch.
type dayPart struct {
	days      []Level
	migrating bool
}

func (p *dayPart) Size() (bytes int64, migrating bool, err error) {
	for _, level := range p.days {
		bytes += bytesPerDay[level]
	}
	return bytes, p.migrating, nil
}

func (p *dayPart) Oldest(level Level) (time.Time, error) {
	i := slices.IndexFunc(p.days, func(l Level) bool { return l < level })
	if i < 0 {
		return time.Time{}, nil
	}
	return epoch.AddDate(0, 0, i), nil
}

func (p *dayPart) Coarsen(_ context.Context, level Level, before time.Time) (time.Time, error) {
	start, _ := p.Oldest(level)
	if start.IsZero() || !start.Before(before) {
		return time.Time{}, nil
	}
	p.days[start.Sub(epoch)/day] = level
	return start.Add(day), nil
}

type rig struct {
	t         *testing.T
	driver    Driver
	state     State
	parts     [2]dayPart
	share     int64
	now       time.Time
	skew      time.Duration // of the clock
	announced []Level
}

func newRig(t *testing.T, share int64) *rig {
	r := &rig{t: t, share: share, now: epoch}
	r.driver.Host = Host{
		Save: func(state State, _ bool) error {
			r.state = state
			return nil
		},
		Announce: func(level Level, _ State) error {
			r.announced = append(r.announced, level)
			return nil
		},
	}
	return r
}

// run lets days pass, with a round in each hour.
func (r *rig) run(days int) {
	entries := []Entry{{Part: &r.parts[0]}, {Part: &r.parts[1], OfCopy: true}}
	for range days {
		for i := range r.parts {
			r.parts[i].days = append(r.parts[i].days, 0)
		}
		for range 24 {
			if err := r.driver.Round(r.t.Context(), r.state, entries, r.share, r.now.Add(r.skew)); err != nil {
				r.t.Fatal(err)
			}
			r.now = r.now.Add(time.Hour)
		}
	}
}

func (r *rig) fineDays() int {
	return len(slices.DeleteFunc(slices.Clone(r.parts[0].days), func(l Level) bool { return l > 0 }))
}

func TestHistoryGoesThroughTheLevelsOldestFirstAndAfterNotice(t *testing.T) {
	r := newRig(t, 20_000)
	var daysPending [Counters + 1]int
	for !r.state.Exhausted {
		reached := r.state.Reached
		r.run(1)
		if r.state.Reached > reached && time.Duration(daysPending[r.state.Reached])*day < r.state.noticeAtFirst() {
			t.Fatalf("level %d came after %v days of notice", r.state.Reached, daysPending)
		}
		daysPending[r.state.Pending]++

		own := r.parts[0].days
		if !slices.IsSortedFunc(own, func(a, b Level) int { return int(b - a) }) || r.fineDays() < min(len(own), 35) {
			t.Fatalf("the days are at %v", own)
		}
		if r.state.Bytes > r.share && !r.state.Exhausted {
			t.Fatalf("history is over its share, and could be coarser: %+v", r.state)
		}
		if r.state.Bytes < r.share*4/5-bytesPerDay[0] && len(own) > 100 {
			t.Fatalf("history is coarser than it has to be: %+v", r.state)
		}
	}
	if !slices.Equal(r.announced, []Level{Hours, Days, Counters}) || !slices.Equal(r.parts[0].days, r.parts[1].days) {
		t.Errorf("announced %v, with the days at %v", r.announced, r.parts)
	}
	if until, _ := r.parts[0].Oldest(Counters); !until.Equal(r.state.CoarseUntil[Counters-1]) {
		t.Errorf("coarse until %v, and the state is %+v", until, r.state)
	}
}

func TestAnImportMakesHistoryNoCoarserThanItsSizeDemands(t *testing.T) {
	r := newRig(t, 100_000)
	r.run(60)
	r.parts[1].days = append(r.parts[1].days, make([]Level, 700)...)
	r.run(50)
	if r.state.Reached != 0 || r.state.Pending != 0 || r.state.Bytes != 92_000 {
		t.Errorf("the state is %+v", r.state)
	}
}

func TestHistoryThatHadNothingToGiveStillGivesNotice(t *testing.T) {
	r := newRig(t, 1)
	r.run(40)
	r.state.Exhausted = true
	r.run(10)
	if r.state.Pending <= r.state.Reached || r.state.Exhausted {
		t.Errorf("the state is %+v", r.state)
	}
}

// noticeAtFirst returns the notice that the level which has been reached should have had.
func (s *State) noticeAtFirst() time.Duration {
	if s.Reached == Counters {
		return countersNotice
	}
	return notice
}

func TestNoPassingStateCoarsensHistory(t *testing.T) {
	states := map[string]func(*rig){
		"a mistyped max_disk": func(r *rig) {
			r.share /= 1000
			r.run(6)
			r.share *= 1000
		},
		"a migration": func(r *rig) {
			r.parts[1].migrating = true
			r.share /= 1000
			r.run(20)
		},
		"a clock that jumps ahead again and again": func(r *rig) {
			r.share /= 1000
			for range 6 {
				r.skew += 365 * day
				r.run(1)
			}
		},
	}
	for name, pass := range states {
		r := newRig(t, 25_000)
		r.run(120) // Hours is in use by now.
		before := slices.Clone(r.parts[0].days)
		pass(r)
		if after := r.parts[0].days[:len(before)]; before[0] != Hours || !slices.Equal(before, after) {
			t.Errorf("%s brought the days from %v to %v", name, before, after)
		}
	}
}

func TestRecentWeeksStayFineUnderAClockThatIsAhead(t *testing.T) {
	r := newRig(t, 1)
	r.run(100)
	r.skew = 3650 * day
	r.run(30)
	if r.state.Reached != Counters || r.fineDays() < 35 {
		t.Errorf("%d days are fine, in the state %+v", r.fineDays(), r.state)
	}
}

func TestAnUpgradedStoreIsToldWeeksBeforeItGetsCoarser(t *testing.T) {
	r := newRig(t, 20_000)
	r.parts[0].days = make([]Level, 1000)
	r.now = epoch.AddDate(0, 0, 1000)
	r.run(1)
	if left := r.state.NoticeLeft(); r.state.Pending != Hours || left < 34*day || left > 35*day {
		t.Errorf("%v of notice, in the state %+v", left, r.state)
	}
	r.run(33)
	if r.fineDays() != 1034 {
		t.Errorf("%d days are fine", r.fineDays())
	}
}
