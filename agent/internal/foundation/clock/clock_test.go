package clock

import (
	"math/rand/v2"
	"testing"
	"time"
)

func TestSlotsCountFromTheUnixEpoch(t *testing.T) {
	for _, c := range []struct {
		schedule Schedule
		at, want int64 // Unix milliseconds
	}{
		{Schedule{Interval: 7 * time.Second}, 700_006_999, 700_000_000},
		{Schedule{Interval: 7 * time.Second}, 700_007_000, 700_007_000},
		{Schedule{Interval: 10 * time.Second, Offset: 3 * time.Second}, 22_000, 13_000},
		{Schedule{Interval: 10 * time.Second, Offset: 3 * time.Second}, 1_000, -7_000},
		{Schedule{Interval: 100 * time.Millisecond}, 1_767_600_000_199, 1_767_600_000_100},
	} {
		if got := c.schedule.Slot(time.UnixMilli(c.at)).UnixMilli(); got != c.want {
			t.Errorf("%+v: the slot of %d is %d, want %d", c.schedule, c.at, got, c.want)
		}
	}
}

func TestAYearOfSlotsDoesNotDrift(t *testing.T) {
	s := Schedule{Interval: 7 * time.Second, Offset: 300 * time.Millisecond}
	random := rand.New(rand.NewPCG(1, 1))
	const first, slots = 252_000_000, 366 * 86400 / 7
	start := time.UnixMilli(first*7000 + 300)
	slot := start
	for n := int64(first + 1); n <= first+slots; n++ {
		slot = s.Next(slot.Add(time.Duration(random.Int64N(int64(s.Interval))))) // woken late, by any amount
		if slot.UnixNano() != n*7e9+3e8 {
			t.Fatalf("slot %d starts at %v", n, slot)
		}
	}
	if got := s.Count(start, slot); got != slots {
		t.Errorf("counted %d slots, want %d", got, slots)
	}
}

func TestCeilNearestAndCount(t *testing.T) {
	s := Schedule{Interval: 10 * time.Second}
	at := func(seconds int64) time.Time { return time.Unix(seconds, 0) }
	for _, c := range []struct {
		name      string
		got, want int64
	}{
		{"Ceil(20)", s.Ceil(at(20)).Unix(), 20},
		{"Ceil(21)", s.Ceil(at(21)).Unix(), 30},
		{"Nearest(24)", s.Nearest(at(24)).Unix(), 20},
		{"Nearest(25)", s.Nearest(at(25)).Unix(), 30},
		{"Count(20, 41)", s.Count(at(20), at(41)), 3},
		{"Count(21, 30)", s.Count(at(21), at(30)), 0},
		{"Count(40, 20)", s.Count(at(40), at(20)), 0},
	} {
		if c.got != c.want {
			t.Errorf("%s is %d, want %d", c.name, c.got, c.want)
		}
	}
}
