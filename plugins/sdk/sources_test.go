package sdk

import (
	"slices"
	"testing"

	"github.com/rollcall-agent/rollcall/internal/wire"
)

// oneReading returns the message for a reading of the source 1.
func oneReading(problems []*wire.Problem, values ...Value) *wire.Readings {
	return &wire.Readings{
		Sources:     []uint32{1},
		Slots:       []int64{0},
		CollectedAt: []int64{0},
		DeviceTimes: []int64{0},
		Revisions:   []uint32{1},
		Flags:       []uint32{0},
		Values:      wire.Append(nil, values...),
		Problems:    problems,
	}
}

func TestReusedReadingsKeepNothingOfTheBatchBefore(t *testing.T) {
	known := sources{1: {Points: make([]Point, 2)}}
	var memory batchMemory
	first := oneReading([]*wire.Problem{{Point: 1}}, FloatValue(1), Value{})
	if _, err := known.readings(first, &memory); err != nil {
		t.Fatal(err)
	}

	want := []Value{{}, IntValue(2)}
	got, err := known.readings(oneReading(nil, want...), &memory)

	if err != nil || !slices.Equal(got[0].Values, want) || got[0].Problems != nil {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestOnlyEqualTagsAreShared(t *testing.T) {
	known := sources{}
	known.add(&wire.Sources{
		Layouts: []*wire.Layout{{}},
		Sources: []*wire.Sources_Source{
			{Id: 1, Tags: map[string]string{"a": "1 b:2"}},
			{Id: 2, Tags: map[string]string{"a": "1", "b": "2"}},
		},
	})

	if known[1].Tags["a"] != "1 b:2" || known[2].Tags["b"] != "2" {
		t.Errorf("the tags are %v and %v", known[1].Tags, known[2].Tags)
	}
}
