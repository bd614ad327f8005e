package gaps

import (
	"errors"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/completeness"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// flakyTracks returns a query and the tracks of two devices that each have this many gaps.
func flakyTracks(t *testing.T, gapsEach int) (Query, []completeness.Track) {
	t.Helper()
	var records []sdk.Record
	for _, name := range []string{"a", "b"} {
		source := &sdk.Source{Device: name, Interval: time.Second, Points: []sdk.Point{{Name: "level", Type: sdk.Float}}}
		for n := range 2 * gapsEach {
			reading := &sdk.Reading{Source: source, Slot: slot(n), Revision: 1, Values: []sdk.Value{sdk.FloatValue(1)}}
			if n%2 == 0 {
				reading.SetProblem(0, sdk.BadTimeout, "no answer")
			}
			records = append(records, reading)
		}
	}
	end := slot(2 * gapsEach)
	query := Query{Query: completeness.Query{From: slot(0), To: end, Now: end}}
	return query, tracksOf(t, query, records...)
}

func TestPagesTogetherListEachGapOnceWithTheSameCounts(t *testing.T) {
	query, tracks := flakyTracks(t, 5)
	whole, err := Compute(nil, tracks, query)
	if err != nil || whole.TotalGaps != 10 {
		t.Fatalf("%d gaps, %v", whole.TotalGaps, err)
	}

	paged := make([][]Gap, len(whole.Devices))
	for offset := int64(0); offset < whole.TotalGaps; offset += 3 {
		query.Page = &Page{Offset: offset, Limit: 3}
		page, err := Compute(nil, tracks, query)
		if err != nil || page.TotalGaps != whole.TotalGaps || !slices.Equal(page.Sites, whole.Sites) {
			t.Fatalf("the page at %d is %+v, %v", offset, page, err)
		}
		for i, device := range page.Devices {
			paged[i] = append(paged[i], device.Gaps...)
		}
	}
	for i, device := range whole.Devices {
		if !reflect.DeepEqual(paged[i], device.Gaps) {
			t.Errorf("the pages list %v for %s, want %v", paged[i], device.Device, device.Gaps)
		}
	}
}

type countingSink struct{ gaps int }

func (s *countingSink) Reset() { s.gaps = 0 }

func (s *countingSink) Add(Name, Gap) error {
	s.gaps++
	return nil
}

func TestTooManyGapsAreRefusedUnlessASinkTakesThem(t *testing.T) {
	query, tracks := flakyTracks(t, MaxListed/2+1)
	if _, err := Compute(nil, tracks, query); !errors.Is(err, ErrTooMany) {
		t.Errorf("the error is %v", err)
	}

	sink := &countingSink{gaps: 7}
	query.Sink = sink
	report, err := Compute(nil, tracks, query)
	if err != nil || sink.gaps != MaxListed+2 || len(report.Devices[0].Gaps) > 0 {
		t.Errorf("the sink has %d gaps, and the error is %v", sink.gaps, err)
	}
}
