package history

import (
	"maps"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/alert"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
)

// board has the summaries of the alerts that are firing.
type board struct {
	mu     sync.Mutex
	firing map[alert.Key]string
}

func newBoard() *board { return &board{firing: map[alert.Key]string{}} }

func (b *board) Raise(a alert.Alert) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.firing[a.Key] = a.Summary
}

func (b *board) ResolveAll(summaryOf func(alert.Key) string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	maps.DeleteFunc(b.firing, func(key alert.Key, _ string) bool { return summaryOf(key) != "" })
}

func (b *board) about(id string) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.firing[alert.Key{Name: config.HistoryAtRisk, Subject: id}]
}

// watch has a member survey a fleet every five seconds in [from, to).
func (b *board) watch(r risks, self string, from, to int64, fleetAt func(second int64) members) {
	for second := from; second < to; second += 5 {
		now := epoch.Add(time.Duration(second) * time.Second)
		fleet := fleetAt(second)
		p := makePlan(fleet)
		r.update(p, now)
		r.syncAlerts(b, p.watchedBy(self, len(fleet) == 1), defaultTiming.alert, now)
	}
}

func following(s int64) members {
	return members{"a": has(at("A", s)), "b": has(at("B", s), at("A", s-1))}
}

func stuck(s int64) members {
	return members{"a": has(at("A", s)), "b": has(at("B", s), at("A", 0))}
}

func TestWhichStoresRaiseAnAlert(t *testing.T) {
	tests := map[string]struct {
		self    string
		fleetAt func(int64) members
		want    string
	}{
		"a copy that trails by a second": {"a", following, ""},
		"a fleet of one":                 {"a", func(s int64) members { return members{"a": has(at("A", s))} }, ""},
		"a poll every hour": {"a", func(s int64) members {
			return members{"a": has(at("A", s/3600*3600)), "b": has(at("B", s), at("A", (s-1)/3600*3600))}
		}, ""},
		"a stale copy":                   {"a", stuck, "is on a, and its copy on b ends at 2030-01-01T00:00:00Z"},
		"a stale copy, seen by a keeper": {"b", stuck, ""},
		"no copy": {"a", func(s int64) members {
			return members{"a": has(at("A", s)), "b": has(at("B", s))}
		}, "is only on a"},
		"a damaged copy": {"a", func(s int64) members {
			return members{"a": has(at("A", s)), "b": has(at("B", s), damaged(at("A", s)))}
		}, "its copy on b is damaged"},
		"a former store in one place": {"b", func(s int64) members {
			return members{"b": has(at("B", s), at("A", 0)), "c": has(at("C", s))}
		}, "the store A of a is only on b"},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			b := newBoard()
			r := risks{}
			b.watch(r, test.self, 1, 600, test.fleetAt)
			if got := b.about("A"); got != "" {
				t.Errorf("within ten minutes: %s", got)
			}
			for second := int64(601); second < 4000; second += 5 {
				b.watch(r, test.self, second, second+1, test.fleetAt)
				if test.want == "" && b.about("A") != "" {
					t.Fatalf("after %d s: %s", second, b.about("A"))
				}
			}
			if got := b.about("A"); !strings.Contains(got, test.want) {
				t.Errorf("the alert says %q, want %q", got, test.want)
			}
		})
	}
}

func TestAnAlertOutlastsARestartAndEndsWithItsCause(t *testing.T) {
	b := newBoard()
	b.watch(risks{}, "a", 1, 700, stuck)
	restarted := risks{}
	b.watch(restarted, "a", 700, 720, stuck)
	if b.about("A") == "" {
		t.Fatal("a restart has resolved the alert")
	}
	b.watch(restarted, "a", 720, 730, following)
	if got := b.about("A"); got != "" {
		t.Errorf("the copy has caught up, and yet: %s", got)
	}
}
