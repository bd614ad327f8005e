package influxdb

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// slowServer stands in for the network in a synctest bubble. It refuses each
// request that has a bad line, and does not say which.
type slowServer struct {
	// delay returns how long the nth request takes.
	delay    func(n, bytes int) time.Duration
	requests int
	stored   []string
}

func (s *slowServer) RoundTrip(r *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, err
	}
	s.requests++
	select {
	case <-time.After(s.delay(s.requests, len(body))):
	case <-r.Context().Done():
		return nil, r.Context().Err()
	}
	lines := slices.Collect(strings.Lines(string(body)))
	if slices.ContainsFunc(lines, isBad) {
		return &http.Response{
			StatusCode: http.StatusBadRequest,
			Body:       io.NopCloser(strings.NewReader(`{"error":"unable to parse"}`)),
		}, nil
	}
	s.stored = append(s.stored, lines...)
	return &http.Response{StatusCode: http.StatusNoContent, Body: http.NoBody}, nil
}

func openSlow(t *testing.T, s *slowServer) *countingOutput {
	o := open(t, "http://127.0.0.1", keys{"timeout": 10 * time.Second})
	o.transport = s
	return o
}

// mostlyGood returns readings of which every nth is bad, and their indexes.
func mostlyGood(count, every int) (records []sdk.Record, bad []int) {
	records = readings(count)
	for i := 0; i < count; i += every {
		records[i] = reading(i, sdk.BoolValue(true))
		bad = append(bad, i)
	}
	return records, bad
}

// retry writes as the agent does, which kills a plugin whose write takes five minutes.
func retry(t *testing.T, o *countingOutput, tries int, batch func(try int) []sdk.Record) (refused []int, last int) {
	t.Helper()
	for try := range tries {
		start := time.Now()
		reasons, err := o.Try(batch(try)...)
		if took := time.Since(start); took >= 5*time.Minute {
			t.Fatalf("a write took %v", took)
		}
		if err == nil {
			return slices.Sorted(maps.Keys(reasons)), try
		}
		time.Sleep(10 * time.Second)
	}
	t.Fatalf("the batch still waits after %d tries and %d requests", tries, o.requests)
	return nil, 0
}

func TestALongHalvingKeepsItsProgressAcrossTimeouts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &slowServer{delay: func(n, _ int) time.Duration {
			if n%5 == 0 {
				return time.Hour
			}
			return time.Millisecond
		}}
		records, bad := mostlyGood(1000, 250)
		// The batch is longer at each try, since more has been collected.
		refused, last := retry(t, openSlow(t, s), 100, func(try int) []sdk.Record { return records[:900+try] })
		if want := 900 + last - len(bad); !slices.Equal(refused, bad) || len(s.stored) != want {
			t.Errorf("refused %v and stored %d lines, want %v and %d", refused, len(s.stored), bad, want)
		}
	})
}

func TestALongHalvingEndsAlthoughEachRequestTakesASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &slowServer{delay: func(int, int) time.Duration { return time.Second }}
		records, bad := mostlyGood(1000, 2)
		refused, _ := retry(t, openSlow(t, s), 20, func(int) []sdk.Record { return records })
		if !slices.Equal(refused, bad) || len(s.stored) != 500 {
			t.Errorf("refused %d records and stored %d lines, want 500 of each", len(refused), len(s.stored))
		}
	})
}

func TestABatchCrossesALinkTooSlowToCarryItInOneRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const bytesPerSecond = 8000
		s := &slowServer{
			delay: func(_, bytes int) time.Duration { return time.Duration(bytes) * time.Second / bytesPerSecond },
		}
		o := openSlow(t, s)
		records := readings(10_000)
		retry(t, o, 10, func(int) []sdk.Record { return records[:5000] })
		o.Store(records[5000:]...)
		if len(s.stored) != len(records) {
			t.Errorf("%d lines are stored", len(s.stored))
		}

		s.delay = func(int, int) time.Duration { return time.Millisecond }
		o.Store(records...)
		o.Store(records...)
		o.requests = 0
		o.Store(records...)
		if o.requests != 1 {
			t.Errorf("once the link is fast, a batch takes %d requests", o.requests)
		}
	})
}

func TestKeptProgressNeverLetsAnOlderRevisionWin(t *testing.T) {
	first := reading(0, sdk.FloatValue(1))
	second := reading(0, sdk.FloatValue(2))
	bad := reading(1, sdk.BoolValue(true))
	for name, c := range map[string]struct {
		before, after []sdk.Record
		want          string
	}{
		"a replay was cut off":  {[]sdk.Record{second, bad}, []sdk.Record{first, second, bad}, "a=2"},
		"a value was corrected": {[]sdk.Record{first, second, bad, bad}, []sdk.Record{first, second, bad, bad, first}, "a=1"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := &slowServer{}
				s.delay = func(int, int) time.Duration {
					if strings.Contains(strings.Join(s.stored, ""), "a=2") {
						return time.Hour
					}
					return 0
				}
				o := openSlow(t, s)
				o.Waits("no answer", c.before...)
				s.delay = func(int, int) time.Duration { return 0 }
				o.Deliver(c.after...)
				if last := s.stored[len(s.stored)-1]; !strings.Contains(last, c.want) {
					t.Errorf("the last line is %q, want %s", last, c.want)
				}
			})
		})
	}
}

func TestAMuchLaterReplaySendsEverythingAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &slowServer{}
		s.delay = func(int, int) time.Duration { return time.Duration(len(s.stored)) * time.Hour }
		o := openSlow(t, s)
		records := []sdk.Record{reading(0, sdk.FloatValue(1)), reading(1, sdk.BoolValue(true))}
		o.Waits("no answer", records...)

		time.Sleep(time.Hour)
		s.stored = nil // the database was emptied
		s.delay = func(int, int) time.Duration { return 0 }
		o.Refuses(records, "unable to parse", 1)
		if len(s.stored) != 1 {
			t.Errorf("the stored lines are %q", s.stored)
		}
	})
}

// expiredMessage is how InfluxDB 1.12 and 2.7.12 report lines that are past their retention.
const expiredMessage = "partial write: dropped %[1]d points outside retention policy of duration 24h0m0s - " +
	"oldest point env,device=d,site=s at 2026-01-05T08:00:00Z dropped because it violates a Retention Policy Lower Bound at 2026-01-05T09:00:00Z, " +
	"newest point env,device=d,site=s at 2026-01-05T08:33:19Z dropped because it violates a Retention Policy Lower Bound at 2026-01-05T09:00:00Z " +
	"dropped=%[1]d for database: plant for retention policy: autogen"

func TestExpiredLinesTakeAtMostTwoRequests(t *testing.T) {
	for _, c := range []struct {
		name, body string
		status     int
		keys       keys
	}{
		{"1.12", `{"error":"` + expiredMessage + `"}`, http.StatusBadRequest, nil},
		{"2.7.12", `{"code":"unprocessable entity","message":"failure writing points to database: ` + expiredMessage + `"}`,
			http.StatusUnprocessableEntity, keys{"database": "", "org": "o", "bucket": "plant"}},
	} {
		for _, total := range []int{2000, 2700} {
			t.Run(fmt.Sprint(c.name, " ", total), func(t *testing.T) {
				records := readings(total)
				oldestKept := reading(2000).Slot.UnixNano()
				m := newMock(t, func(_ *http.Request, lines []string) (int, string) {
					expired := 0
					for _, line := range lines {
						at, _ := strconv.ParseInt(strings.Fields(line)[2], 10, 64)
						if at < oldestKept {
							expired++
						}
					}
					if expired == 0 {
						return http.StatusNoContent, ""
					}
					return c.status, fmt.Sprintf(c.body, expired)
				})
				slices.Reverse(records)
				var want []int
				for i := total - 2000; i < total; i++ {
					want = append(want, i)
				}
				o := open(t, m.URL, c.keys)
				o.Store(reading(5000, sdk.FloatValue(1)))
				o.requests = 0
				o.Refuses(records, "outside retention policy", want...)
				m.expect(t, 1+total-2000)
				if o.requests > 2 {
					t.Errorf("it took %d requests", o.requests)
				}
			})
		}
	}
}

func TestAShardThatIsBeingDeletedMakesDataWait(t *testing.T) {
	m := newMock(t, func(_ *http.Request, lines []string) (int, string) {
		if len(lines) == 0 {
			return http.StatusNoContent, ""
		}
		return http.StatusBadRequest, fmt.Sprintf(
			`{"error":"partial write: shard 7 is pending deletion dropped=%d"}`,
			len(lines),
		)
	})
	open(t, m.URL, nil).Waits("pending deletion", readings(3)...)
}
