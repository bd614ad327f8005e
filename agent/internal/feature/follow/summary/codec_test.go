package summary

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// layOut writes whole numbers, floats and texts as the format has them, without the code under test.
func layOut(items ...any) []byte {
	var data []byte
	for _, item := range items {
		switch v := item.(type) {
		case int:
			data = binary.AppendVarint(data, int64(v))
		case int64:
			data = binary.AppendVarint(data, v)
		case float64:
			data = binary.LittleEndian.AppendUint64(data, math.Float64bits(v))
		case string:
			data = binary.AppendVarint(data, int64(len(v)))
			data = append(data, v...)
		}
	}
	return data
}

func TestADayIsPackedInTheStoredFormatAndUnpackedAgain(t *testing.T) {
	const minute = int64(time.Minute)
	start := monday.UnixNano()
	for name, c := range map[string]struct {
		counter bool
		cells   []Cell
		plain   []byte
	}{
		"statistics": {
			cells: []Cell{
				{First: start, Interval: minute, Count: 15, Min: 1, Max: 3, Sum: 30, Facts: "a"},
				{First: start + 16*minute, Interval: minute, Count: 1, Min: 4, Max: 4, Sum: 4, Facts: "b"},
			},
			plain: layOut(-1, 0, "a", 1, "b", -1, 0, minute, 15, 1.0, 3.0, 30.0, minute, 0, 1, 4.0, 4.0, 4.0),
		},
		"a counter": {
			counter: true,
			cells: []Cell{{First: start, Interval: minute, Count: 15, Facts: "a", Samples: []Sample{
				{At: start, Value: 5},
				{At: start + 14*minute, Value: 9, Climbed: true},
			}}},
			plain: layOut(-1, 0, "a", -1, 0, minute, 15, 2, 0, 5.0, 14, 9.0),
		},
	} {
		t.Run(name, func(t *testing.T) {
			dc := newDayCodec()
			series := Series{Device: "m1", Point: "energy", Counter: c.counter}
			data := dc.encode(series, start, c.cells)
			plain, err := dc.decompressor.DecodeAll(data[:len(data)-crc32.Size], nil)
			must(t, err)
			if !slices.Equal(plain, c.plain) {
				t.Errorf("the bytes are %x, want %x", plain, c.plain)
			}

			cells, err := dc.decode(nil, series, start, data)
			must(t, err)
			if diff := cmp.Diff(c.cells, cells); diff != "" {
				t.Errorf("(-packed +unpacked):\n%s", diff)
			}

			if _, err := dc.decode(nil, series, start+Day, data); !errors.Is(err, errDamaged) {
				t.Errorf("as another day, the error is %v", err)
			}
			if _, err := decodeCells(nil, c.counter, false, start, plain[:len(plain)-1]); !errors.Is(err, errDamaged) {
				t.Errorf("cut short, the error is %v", err)
			}
		})
	}
}
