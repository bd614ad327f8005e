package influxdb

import (
	"fmt"
	"io"
	"log"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/outputtest"
)

// typedServer is an InfluxDB 1.x in which the points a, b and c are integers for
// the first ten slots and floats after them. It fails a third of its requests.
type typedServer struct {
	random *rand.Rand
	values map[string]string // by slot and point
}

func wantsInteger(slot int) bool { return slot < 10 }

func (s *typedServer) RoundTrip(r *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, err
	}
	if s.random.IntN(6) == 0 {
		return nil, io.ErrUnexpectedEOF
	}
	reason := ""
	dropped := 0
	for line := range strings.Lines(string(body)) {
		if conflict := s.store(strings.Fields(line)); conflict != "" {
			reason = conflict
			dropped++
		}
	}
	if s.random.IntN(5) == 0 {
		return nil, io.ErrUnexpectedEOF // the answer is lost
	}
	if dropped == 0 {
		return &http.Response{StatusCode: http.StatusNoContent, Body: http.NoBody}, nil
	}
	text := fmt.Sprintf(`{"error":%q}`, fmt.Sprintf("partial write: field type conflict: %s dropped=%d", reason, dropped))
	return &http.Response{StatusCode: http.StatusBadRequest, Body: io.NopCloser(strings.NewReader(text))}, nil
}

func (s *typedServer) store(line []string) (conflict string) {
	nanoseconds, _ := strconv.ParseInt(line[2], 10, 64)
	slot := int(nanoseconds/1e9 - outputtest.Start.Unix())
	points := map[string]string{}
	for field := range strings.SplitSeq(line[1], ",") {
		name, value, _ := strings.Cut(field, "=")
		if len(name) > 1 {
			continue
		}
		isInteger := strings.HasSuffix(value, "i")
		if isInteger && !wantsInteger(slot) {
			return fmt.Sprintf(`input field %q on measurement "env" is type integer, already exists as type float`, name)
		}
		if !isInteger && wantsInteger(slot) {
			return fmt.Sprintf(`input field %q on measurement "env" is type float, already exists as type integer`, name)
		}
		points[name] = strings.TrimSuffix(value, "i")
	}
	for name, value := range points {
		s.values[fmt.Sprint(slot, name)] = value
	}
	return ""
}

// randomReading often revises an earlier one. It adds to want the values that the server can store.
func randomReading(random *rand.Rand, want map[string]string) (r *sdk.Reading, conflicts bool) {
	slot := random.IntN(20)
	r = reading(slot, make([]sdk.Value, 3)...)
	for i, point := range r.Source.Points {
		fits := random.IntN(4) > 0
		if fits == wantsInteger(slot) {
			r.SetInt(i, random.Int64N(2))
		} else {
			r.SetFloat(i, float64(random.IntN(2))+0.5)
		}
		if fits {
			want[fmt.Sprint(slot, point.Name)] = r.Values[i].String()
		} else {
			conflicts = true
		}
	}
	return r, conflicts
}

func TestWhateverFailsEachValueIsStoredInOrderOrRefused(t *testing.T) {
	log.SetOutput(io.Discard)
	defer log.SetOutput(os.Stderr)
	for seed := range uint64(12) {
		random := rand.New(rand.NewPCG(seed, 0))
		s := &typedServer{random: random, values: map[string]string{}}
		o := open(t, "http://127.0.0.1", nil)
		o.transport = s
		want := map[string]string{}
		for range 3 {
			var records []sdk.Record
			var wantRefused []int
			grow := func(size int) {
				for len(records) < size {
					r, conflicts := randomReading(random, want)
					if conflicts {
						wantRefused = append(wantRefused, len(records))
					}
					records = append(records, r)
				}
			}
			grow(20)
			reasons, err := o.Try(records...)
			for try := 1; err != nil && try < 1000; try++ {
				grow(min(20+try, 40))
				reasons, err = o.Try(records...)
			}
			diff := cmp.Diff(want, s.values) + cmp.Diff(wantRefused, slices.Sorted(maps.Keys(reasons)))
			if err != nil || diff != "" {
				t.Fatalf("seed %d: %v\n%s", seed, err, diff)
			}
		}
	}
}
