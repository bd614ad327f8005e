package aging

import (
	"slices"
	"time"
)

const (
	day  = 24 * time.Hour
	week = 7 * day

	// fineWeeks is how many weeks always stay fine, so that a month is whole when its bill is checked.
	fineWeeks = 5
	// maxTick is the most running time that is counted between two rounds. More is downtime, or a jump of the clock.
	maxTick = time.Hour

	// notice is how long history must be over its target before it first gets coarser at a level, or by much at once.
	notice = week
	// countersNotice is that time for the first coarsening of counters.
	countersNotice = 30 * day
	// History that is over its target by less than one part in slightExcessDivisor of its share has merely grown.
	slightExcessDivisor = 20
	// headroomWeeks of growth are kept free in the share, so that the longest notice runs out before the share does.
	// That is at most one part in maxHeadroomDivisor of the share.
	headroomWeeks      = 5
	maxHeadroomDivisor = 5
	// History is near its target within nearWeeks of growth, which is more than a step of coarsening frees.
	nearWeeks = 3
)

// State says how large and how coarse history is. The catalog keeps it. If it is lost, every wait begins anew.
type State struct {
	Bytes int64 `json:"bytes"`
	Share int64 `json:"share_bytes"`
	// CoarseUntil has, for each level, the time before which the store's own history may have been brought to it.
	CoarseUntil [Counters]time.Time `json:"coarse_until,omitzero"`
	// Reached is the highest level to which anything has been brought, in the store or in a copy.
	Reached Level `json:"reached,omitempty"`

	// Pending is the level that waits for its notice to run out, and Waited the running time for which it has.
	Pending Level         `json:"pending,omitempty"`
	Waited  time.Duration `json:"waited,omitempty"`
	// Exhausted says that history is over its share, and cannot get coarser.
	Exhausted bool `json:"exhausted,omitempty"`
	// Least is the size to which history last came when it had nothing more to give and was still over its target.
	Least int64 `json:"least,omitempty"`

	// Weeks has what the clock showed at the start of each of the last weeks of running time, the newest first.
	// WeekAge is the running time since the newest.
	Weeks   [fineWeeks + 1]time.Time `json:"weeks,omitzero"`
	WeekAge time.Duration            `json:"week_age,omitempty"`
	// Gains has the bytes that history gained in each of those weeks, before any coarsening.
	Gains [fineWeeks + 1]int64 `json:"gains,omitzero"`
}

// tick counts running time.
func (s *State) tick(now time.Time, elapsed time.Duration) {
	s.WeekAge += elapsed
	if s.Pending != 0 {
		s.Waited += elapsed
	}
	if s.Weeks[0].IsZero() || s.WeekAge >= week {
		copy(s.Weeks[1:], s.Weeks[:])
		s.Weeks[0] = now.UTC().Truncate(time.Second)
		s.WeekAge = 0
		copy(s.Gains[1:], s.Gains[:])
		s.Gains[0] = 0
	}
}

// weeklyGain returns what history gains in a week. It is the median of the last weeks, which no import can move.
func (s *State) weeklyGain() int64 {
	gains := slices.Sorted(slices.Values(s.Gains[1:]))
	return max(0, gains[len(gains)/2])
}

// target returns the size to which history is held.
func (s *State) target() int64 {
	return s.Share - min(headroomWeeks*s.weeklyGain(), s.Share/maxHeadroomDivisor)
}

// fineFrom returns the midnight from which history stays fine, or the zero time if all of it does. It goes by what the
// clock showed weeks of running time ago, so that no jump of the clock makes recent history look old.
func (s *State) fineFrom(now time.Time) time.Time {
	earliest := now.Add(-fineWeeks * week)
	for i, start := range s.Weeks {
		if start.IsZero() {
			return time.Time{}
		}
		age := time.Duration(i)*week + s.WeekAge
		if from := start.Add(age - fineWeeks*week); from.Before(earliest) {
			earliest = from
		}
	}
	return earliest.UTC().Truncate(day)
}

// noticeFor returns how long a level must have been pending before a step is taken at it.
func (s *State) noticeFor(level Level) time.Duration {
	switch {
	case level > s.Reached && level == Counters:
		return countersNotice
	case level > s.Reached || s.Bytes-max(s.target(), s.Least) > s.Share/slightExcessDivisor:
		return notice
	default:
		return 0
	}
}

// await reports whether a level has yet to wait, and makes it pending if so.
func (s *State) await(level Level) bool {
	needed := s.noticeFor(level)
	if needed > 0 && level > s.Pending {
		s.Pending = level
		s.Waited = 0
	}
	if s.Waited >= needed {
		return false
	}
	s.Exhausted = false // Its alert would hide the notice.
	return true
}

// settle ends the wait of history that fits its target, or has nothing more to give. The notice of a new level goes on
// while history stays near the target, since it shrinks in steps. Otherwise the alert would come and go, and the notice
// would begin anew each time.
func (s *State) settle() {
	if s.Pending <= s.Reached || s.Bytes < s.target()-nearWeeks*s.weeklyGain() {
		s.endWait()
	}
	s.Exhausted = s.Bytes > s.Share
	s.Least = 0
	if s.Bytes > s.target() {
		s.Least = s.Bytes
	}
}

func (s *State) endWait() {
	s.Pending = 0
	s.Waited = 0
	s.Exhausted = false
	s.Least = 0
}

// NoticeLeft returns the least running time until history is brought to the pending level.
func (s *State) NoticeLeft() time.Duration {
	left := s.noticeFor(s.Pending) - s.Waited
	if unseen := slices.IndexFunc(s.Weeks[:], time.Time.IsZero); unseen >= 0 {
		left = max(left, time.Duration(len(s.Weeks)-unseen)*week-s.WeekAge)
	}
	return max(0, left)
}

// Loses says what a level gives up, for the user.
func (l Level) Loses() string {
	switch l {
	case Hours:
		return "the reasons of gaps, and statistics by the quarter hour"
	case Days:
		return "statistics by the hour, the exact times of gaps, and alerts that came and went"
	default:
		return "counters by the quarter hour"
	}
}
