package e2e

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/rig"
	"github.com/rollcall-agent/rollcall/sim/plant"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

func assertMatches(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !regexp.MustCompile(want).MatchString(text) {
			t.Errorf("nothing matches %q in:\n%s", want, text)
		}
	}
}

// backfillTimeout allows for a second attempt, which comes a minute after one that a busy machine has made fail.
const backfillTimeout = 2 * time.Minute

// latestRevisions leaves out readings that have been revised, and fails if a revision comes twice.
func latestRevisions(t *testing.T, lines []rig.Line) []rig.Line {
	t.Helper()
	key := func(l rig.Line) string { return fmt.Sprint(l.Device, l.Slot) }
	highest := map[string]int{}
	for _, l := range lines {
		if l.Kind == "reading" {
			highest[key(l)]++
			if l.Revision != highest[key(l)] {
				t.Fatalf("%+v is not revision %d", l, highest[key(l)])
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(lines), func(l rig.Line) bool { return l.Revision < highest[key(l)] })
}

// requireAccounted fails unless each device's records cover its slots with none
// missing or doubled, and returns them in order.
func requireAccounted(t *testing.T, lines []rig.Line, devices int, interval time.Duration) map[string][]rig.Line {
	t.Helper()
	byDevice := map[string][]rig.Line{}
	for _, l := range lines {
		if l.Kind == "reading" {
			l.From = l.Slot
			l.To = l.Slot.Add(interval)
		}
		byDevice[l.Device] = append(byDevice[l.Device], l)
	}
	if len(byDevice) != devices {
		t.Fatalf("records of %d devices, want %d", len(byDevice), devices)
	}

	for device, records := range byDevice {
		slices.SortFunc(records, func(a, b rig.Line) int { return a.From.Compare(b.From) })
		for i, l := range records {
			onGrid := l.From.UnixNano()%int64(interval) == 0
			followsPrevious := i == 0 || l.From.Equal(records[i-1].To)
			if !onGrid || !followsPrevious {
				t.Fatalf("%s: %+v follows %+v", device, l, records[max(0, i-1)])
			}
		}
	}
	return byDevice
}

// wasMeasured reports whether the device had this value at some time during a poll.
func wasMeasured(d *plant.Device, point string, value any, slot, collected time.Time) bool {
	for at := slot.Truncate(time.Second); !at.After(collected); at = at.Add(time.Second) {
		if value == d.Value(point, at) {
			return true
		}
	}
	return false
}

// countGood returns how many of the records have the quality Good.
func countGood(lines []rig.Line) int {
	good := 0
	for _, l := range lines {
		if l.Quality == "Good" {
			good++
		}
	}
	return good
}
