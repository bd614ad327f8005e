package readinglog

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/codec"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

var epoch = time.Date(2026, 1, 5, 8, 0, 0, 0, time.UTC)

func at(seconds int) time.Time { return epoch.Add(time.Duration(seconds) * time.Second) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newSource(name string, points int) *sdk.Source {
	return &sdk.Source{Site: "s", Input: "env", Device: name, Interval: time.Second, Points: make([]sdk.Point, points)}
}

// exactly compares values bit for bit.
var exactly = cmp.Comparer(func(a, b sdk.Value) bool { return a == b })

func randomValue(random *rand.Rand) sdk.Value {
	values := []sdk.Value{
		{},
		sdk.BoolValue(true),
		sdk.BoolValue(false),
		sdk.StringValue(""),
		sdk.StringValue("温度\n\""),
		sdk.IntValue(math.MinInt64),
		sdk.IntValue(random.Int64()),
		sdk.UintValue(math.MaxUint64),
		sdk.UintValue(random.Uint64()),
		sdk.FloatValue(math.Copysign(0, -1)),
		sdk.FloatValue(math.MaxFloat64),
		sdk.FloatValue(math.SmallestNonzeroFloat64),
		sdk.FloatValue(random.NormFloat64()),
		sdk.FloatValue(float64(random.IntN(2000)-1000) / 10),
		sdk.FloatValue(float64(random.Int64N(1<<54)) / 1000),
	}
	return values[random.IntN(len(values))]
}

func randomReading(random *rand.Rand, source *sdk.Source) *sdk.Reading {
	r := &sdk.Reading{
		Source:      source,
		Slot:        epoch,
		CollectedAt: epoch.Add(time.Duration(random.IntN(900)) * time.Millisecond),
		Revision:    random.IntN(3),
		Flags:       sdk.Flags(random.IntN(32)),
		Values:      make([]sdk.Value, len(source.Points)),
	}
	if random.IntN(2) == 0 {
		r.DeviceTime = time.Unix(0, random.Int64()).UTC()
	}
	for point := range r.Values {
		r.Values[point] = randomValue(random)
		if random.IntN(4) == 0 {
			r.SetProblem(point, sdk.Quality(2+random.IntN(12)), "a reason")
		}
	}
	return r
}

// encode returns the batches of a commit of records.
func encode(records []sdk.Record, indexOf indexFunc) []batch {
	f := frame.Of(records...)
	q := queue{outages: f.Outages}
	for i := range f.Rows {
		q.rows = append(q.rows, rowRef{Row: &f.Rows[i], frame: f})
	}
	return q.encode(&batchEncoder{}, indexOf)
}

func unpack(b *batch, sources []*sdk.Source, wanted []bool) ([]sdk.Record, error) {
	var f frame.Frame
	err := b.decode(&f, sources, wanted)
	return f.Records(), err
}

func TestBatchesGiveBackEveryBit(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 7))
	sources := make([]*sdk.Source, 700)
	var want []sdk.Record
	for i := range sources {
		sources[i] = newSource(string(rune('a'+i)), 1+random.IntN(6))
		want = append(want, randomReading(random, sources[i]))
	}
	outage := &sdk.Outage{Source: sources[3], From: at(1), To: at(61), Quality: sdk.BadOutOfService, Reason: "down"}
	want = append([]sdk.Record{outage}, want...)

	batches := encode(want, func(s *sdk.Source) int64 { return int64(slices.Index(sources, s)) })
	var got []sdk.Record
	for _, b := range batches {
		b.setPosition(1, 0)
		records, err := unpack(&b, sources, nil)
		must(t, err)
		got = append(got, records...)
		if !b.intact(1) || b.intact(2) {
			t.Error("a batch passed in another segment")
		}
		if b.kind == kindReadings {
			checkPartialUnpacking(t, &b, sources, records, random)
		}
	}
	if diff := cmp.Diff(want, got, exactly); diff != "" {
		t.Error(diff)
	}
}

// checkPartialUnpacking unpacks a batch again and again with fewer devices wanted. all is the batch's full list of
// records.
func checkPartialUnpacking(t *testing.T, b *batch, sources []*sdk.Source, all []sdk.Record, random *rand.Rand) {
	t.Helper()
	for oneIn := 1; oneIn < 500; oneIn *= 3 {
		wanted := make([]bool, len(sources))
		for i := range wanted {
			wanted[i] = random.IntN(oneIn) == 0
		}
		got, err := unpack(b, sources, wanted)
		must(t, err)
		isUnwanted := func(r sdk.Record) bool { return !wanted[slices.Index(sources, SourceOf(r))] }
		want := slices.DeleteFunc(slices.Clone(all), isUnwanted)
		if diff := cmp.Diff(want, got, exactly); diff != "" {
			t.Errorf("one device in %d: %s", oneIn, diff)
		}
	}
}

func TestSlotsAndProblemsAreReadWithoutTheValues(t *testing.T) {
	random := rand.New(rand.NewPCG(8, 8))
	for _, points := range []int{1, 20, 300} {
		sources := []*sdk.Source{newSource("a", points), newSource("b", points+1), newSource("c", 0)}
		var want []sdk.Record
		for _, source := range sources {
			for range 3 {
				want = append(want, randomReading(random, source))
			}
		}
		b := encode(want, func(s *sdk.Source) int64 { return int64(slices.Index(sources, s)) })[0]
		want = want[:b.count]
		whole, err := unpack(&b, sources, nil)
		must(t, err)
		if diff := cmp.Diff(want, whole, exactly); diff != "" {
			t.Errorf("%d points: %s", points, diff)
		}

		var f frame.Frame
		must(t, b.decodeSlots(&f, sources))
		if diff := cmp.Diff(want, f.Records(), exactly, cmpopts.IgnoreFields(sdk.Reading{}, "Values")); diff != "" {
			t.Errorf("%d points, without the values: %s", points, diff)
		}
		if points == 300 && f.Values.Len() > 0 {
			t.Errorf("%d values were decoded", f.Values.Len())
		}
	}
}

// storedBytes returns what the batches of one poll of each source take in a segment.
func storedBytes(sources []*sdk.Source) int {
	random := rand.New(rand.NewPCG(9, 9))
	indexes := map[*sdk.Source]int64{}
	var records []sdk.Record
	for i, source := range sources {
		indexes[source] = int64(i)
		reading := &sdk.Reading{Source: source, Slot: epoch, CollectedAt: epoch, Revision: 1}
		for range source.Points {
			reading.Values = append(reading.Values, sdk.FloatValue(float64(200+random.IntN(50))/10))
		}
		records = append(records, reading)
	}
	total := 0
	for _, b := range encode(records, func(s *sdk.Source) int64 { return indexes[s] }) {
		total += len(b.data) + batchRowOverhead
	}
	return total
}

func TestOneLargeDeviceMakesTheSmallOnesNoLarger(t *testing.T) {
	var small []*sdk.Source
	for i := range 2000 {
		small = append(small, newSource(fmt.Sprint(i), 3))
	}
	large := newSource("large", 10_000)
	apart := storedBytes(small) + storedBytes([]*sdk.Source{large})
	for _, index := range []int{0, 1000, 2000} {
		together := storedBytes(slices.Insert(slices.Clone(small), index, large))
		if together > apart+apart/4 {
			t.Errorf("with the large device at %d they take %d bytes together, and %d apart", index, together, apart)
		}
	}
}

func TestLongTextsEndABatchToo(t *testing.T) {
	source := newSource("a", 1)
	text := sdk.StringValue(strings.Repeat("x", maxBatchBytes/4))
	var records []sdk.Record
	for slot := range 8 {
		records = append(records, &sdk.Reading{Source: source, Slot: at(slot), Values: []sdk.Value{text}})
	}
	if batches := encode(records, func(*sdk.Source) int64 { return 0 }); len(batches) != 2 {
		t.Errorf("there are %d batches, want 2", len(batches))
	}
}

func FuzzDecodingNeverPanics(f *testing.F) {
	sources := []*sdk.Source{newSource("a", 1)}
	failed := &sdk.Reading{Source: sources[0], Slot: at(1), Revision: 1, Values: make([]sdk.Value, 1)}
	failed.Problems = []sdk.Problem{{Point: sdk.AllPoints, Quality: sdk.BadTimeout, Reason: "no answer"}}
	good := &sdk.Reading{Source: sources[0], Slot: at(2), Revision: 1, Values: []sdk.Value{sdk.FloatValue(2)}}
	seed := encode([]sdk.Record{failed, good}, func(*sdk.Source) int64 { return 0 })
	plain, _ := codec.Decompress(seed[0].data, nil)
	f.Add(plain)
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, kind := range []int64{kindReadings, kindOutages} {
			b := &batch{kind: kind, count: 2, data: compressor().EncodeAll(data, nil)}
			records, err := unpack(b, sources, nil)
			if err == nil && len(records) != 2 || err != nil && len(records) != 0 {
				t.Errorf("got %d records and the error %v", len(records), err)
			}
		}
	})
}
