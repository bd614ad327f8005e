package chunk

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

var oddFloats = []float64{
	math.Copysign(0, -1), math.NaN(), math.Float64frombits(0xfff0000000000123), math.Inf(1), math.Inf(-1),
	math.MaxFloat64, math.SmallestNonzeroFloat64, 1 << 53, -1 << 63, 1.0 / 3,
}

// generators make the value of a series whose level is n.
var generators = map[string]func(r *rand.Rand, n int64) sdk.Value{
	"decimal":   func(_ *rand.Rand, n int64) sdk.Value { return sdk.FloatValue(float64(n) / 100) },
	"product":   func(_ *rand.Rand, n int64) sdk.Value { return sdk.FloatValue(float64(n) * 0.1) },
	"quarters":  func(_ *rand.Rand, n int64) sdk.Value { return sdk.FloatValue(float64(n) * 0.25) },
	"float32":   func(_ *rand.Rand, n int64) sdk.Value { return sdk.FloatValue(float64(float32(n) / 10)) },
	"int":       func(_ *rand.Rand, n int64) sdk.Value { return sdk.IntValue(-n) },
	"bool":      func(_ *rand.Rand, n int64) sdk.Value { return sdk.BoolValue(n%2 == 0) },
	"noise32":   func(r *rand.Rand, _ int64) sdk.Value { return sdk.FloatValue(float64(r.Float32())) },
	"noise64":   func(r *rand.Rand, _ int64) sdk.Value { return sdk.FloatValue(math.Float64frombits(r.Uint64())) },
	"odd":       func(r *rand.Rand, _ int64) sdk.Value { return sdk.FloatValue(oddFloats[r.IntN(len(oddFloats))]) },
	"uint":      func(r *rand.Rand, _ int64) sdk.Value { return sdk.UintValue(r.Uint64()) },
	"extremes":  func(r *rand.Rand, _ int64) sdk.Value { return sdk.IntValue(int64(r.Uint64N(4) << 62)) },
	"half turn": func(r *rand.Rand, _ int64) sdk.Value { return sdk.UintValue(r.Uint64N(2) << 63) },
	"text":      func(_ *rand.Rand, n int64) sdk.Value { return sdk.StringValue(strconv.Itoa(int(n))[1:]) },
	"none":      func(*rand.Rand, int64) sdk.Value { return sdk.Value{} },
}

// sample is rows to encode.
type sample struct {
	frame   frame.Frame
	keys    []Key
	sources []*sdk.Source
}

// addDevice adds a device whose points wander. One value in so many, if that is not 0, comes from another generator.
func (s *sample) addDevice(r *rand.Rand, rows int, kinds []string, oddEvery int) {
	source := &sdk.Source{Points: make([]sdk.Point, len(kinds))}
	s.sources = append(s.sources, source)
	levels := make([]int64, len(kinds))
	for point := range levels {
		levels[point] = 2000 + r.Int64N(1000)
	}
	for i := range int64(rows) {
		key := Key{Source: int32(len(s.sources) - 1), Row: int32(len(s.frame.Rows))}
		key.Offset = int32(i)*50 + key.Source
		s.keys = append(s.keys, key)
		slot := 1.8e18 + i*1e9
		row := s.frame.Add(frame.Row{Source: source, Slot: slot, CollectedAt: slot + r.Int64N(4)*1e6, Revision: 1}, len(kinds))
		for point, kind := range kinds {
			levels[point] += r.Int64N(5) - 2
			if oddEvery > 0 && r.IntN(oddEvery) == 0 {
				kind = []string{"odd", "odd", "none", randomKind(r)}[r.IntN(4)]
			}
			s.frame.Values.Set(row.Start+point, generators[kind](r, levels[point]))
		}
		if oddEvery > 0 && r.IntN(oddEvery) == 0 {
			s.disturb(r, row)
		}
	}
}

func (s *sample) disturb(r *rand.Rand, row *frame.Row) {
	row.Slot = int64(r.Uint64())
	row.CollectedAt = r.Int64N(2) * r.Int64()
	row.DeviceTime = row.Slot + r.Int64N(1e9)
	row.Revision = r.IntN(4)
	row.Flags = sdk.Flags(r.IntN(8))
	if row.Points() > 0 && r.IntN(2) == 0 {
		s.frame.SetProblem(row, r.IntN(row.Points()), sdk.Uncertain, "not checked by "+randomKind(r))
		row.Problems[0].Flags = sdk.ProblemFlags(r.IntN(4))
		return
	}
	clear(s.frame.Values.Types[row.Start:row.End])
	row.Problems = []sdk.Problem{{Point: sdk.AllPoints, Quality: sdk.BadTimeout}}
}

var kindNames = slices.Sorted(func(yield func(string) bool) {
	for name := range generators {
		yield(name)
	}
})

func randomKind(r *rand.Rand) string { return kindNames[r.IntN(len(kindNames))] }

func randomSample(r *rand.Rand) *sample {
	s := &sample{}
	lengths := []int{0, 1, 2, 17, 17, 17, 150}
	for range r.IntN(6) {
		kinds := make([]string, r.IntN(6))
		for i := range kinds {
			kinds[i] = randomKind(r)
		}
		s.addDevice(r, lengths[r.IntN(len(lengths))], kinds, []int{0, 2, 40}[r.IntN(3)])
	}
	return s
}

func TestTheSelectedRowsComeBackToTheBit(t *testing.T) {
	var e Encoder
	var d Decoder
	for seed := range uint64(600) {
		r := rand.New(rand.NewPCG(seed, 1))
		s := randomSample(r)
		data := e.Append(nil, &s.frame, s.keys)
		part := Selection{From: r.Int32N(500), End: r.Int32N(3000), Wanted: []bool{true, false, r.IntN(2) == 0, true}}
		for _, selection := range []Selection{All, part} {
			want := slices.DeleteFunc(slices.Clone(s.keys), func(k Key) bool {
				return !selection.Wants(int(k.Source)) || k.Offset < selection.From || k.Offset >= selection.End
			})
			var f frame.Frame
			got, err := d.Decode(nil, &f, data, s.sources, selection)
			if err != nil || len(got) != len(want) || len(f.Rows) != len(want) {
				t.Fatalf("seed %d: %d rows, want %d: %v", seed, len(got), len(want), err)
			}
			for i, key := range got {
				sameKey := key.Source == want[i].Source && key.Offset == want[i].Offset
				if !sameKey || !SameRow(&f, &f.Rows[key.Row], &s.frame, &s.frame.Rows[want[i].Row]) {
					t.Fatalf("seed %d: row %v differs from %v", seed, key, want[i])
				}
			}
		}
	}
}

func TestSameRowTellsZeroFromMinusZero(t *testing.T) {
	zero := frame.Of(&sdk.Reading{Values: []sdk.Value{sdk.FloatValue(0)}})
	minus := frame.Of(&sdk.Reading{Values: []sdk.Value{sdk.FloatValue(math.Copysign(0, -1))}})
	for range 2 {
		if SameRow(zero, &zero.Rows[0], minus, &minus.Rows[0]) || !SameRow(minus, &minus.Rows[0], minus, &minus.Rows[0]) {
			t.Errorf("%v and %v", zero.Rows, minus.Rows)
		}
		zero.SetProblem(&zero.Rows[0], 0, sdk.Uncertain, "")
		minus.SetProblem(&minus.Rows[0], 0, sdk.Uncertain, "")
	}
}

func TestScaledAndNarrowFloatsAreAsSmallAsDecimals(t *testing.T) {
	const rows = 2000
	for _, kind := range []string{"decimal", "product", "quarters", "float32", "int"} {
		var s sample
		s.addDevice(rand.New(rand.NewPCG(1, 1)), rows, []string{kind}, 0)
		if kind != "int" {
			s.frame.Values.Set(rows/2, sdk.FloatValue(math.Copysign(0, -1)))
		}
		var e Encoder
		e.Append(nil, &s.frame, s.keys)
		size := float64(len(e.streams.append(nil, e.values.section[:]...))) / rows
		if size > 0.45 { // Five equally likely steps take 0.29 bytes.
			t.Errorf("%s takes %.2f bytes a value", kind, size)
		}
	}
}

// The streams are harmed before they are compressed, or zstd would refuse nearly all harm by itself.
func TestMalformedChunksGiveAnErrorOrUsableRows(t *testing.T) {
	var e Encoder
	var d Decoder
	refused := 0
	for seed := range uint64(1500) {
		r := rand.New(rand.NewPCG(seed, 2))
		s := randomSample(r)
		whole := e.Append(nil, &s.frame, s.keys)
		if _, err := d.Decode(nil, &frame.Frame{}, whole[:r.IntN(len(whole))], s.sources, All); err == nil {
			t.Fatalf("seed %d: a chunk that is cut short decodes", seed)
		}

		streams := slices.Concat(e.keys.section[:], e.times.section[:], e.values.section[:])
		streams = append(streams, e.texts.Bytes(), e.details.Bytes())
		for range 1 + r.IntN(3) {
			i := r.IntN(len(streams))
			streams[i] = harm(r, streams[i])
		}
		data := e.streams.append(nil, streams...)
		if seed%4 == 0 {
			data = harm(r, whole)
		}
		var f frame.Frame
		keys, err := d.Decode(nil, &f, data, s.sources, All)
		if err != nil {
			refused++
			continue
		}
		if records := f.Records(); len(records) != len(keys) {
			t.Fatalf("seed %d: %d records for %d keys", seed, len(records), len(keys))
		}
	}
	if refused < 500 {
		t.Errorf("only %d were refused", refused)
	}
}

func harm(r *rand.Rand, data []byte) []byte {
	if len(data) == 0 || r.IntN(4) == 0 {
		return slices.Insert(slices.Clone(data), r.IntN(len(data)+1), bytes.Repeat([]byte{0xff}, 1+r.IntN(9))...)
	}
	data[r.IntN(len(data))] ^= 1 << r.IntN(8)
	return data
}
