//go:build unix

package host

import (
	"errors"
	"slices"
	"testing"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

type noValues struct{}

func (noValues) At(int) SlotValue { return SlotValue{} }

func noLastGood(*sdk.Source) LastGood { return noValues{} }

func TestVerdictsAreSortedAndMustNameAValueThatWasSent(t *testing.T) {
	h := newHost(t)
	processor, _, err := h.Processor("test", nil)
	must(t, err)
	p, err := processor.supervisor.current()
	must(t, err)

	f := frame.Of(testReading("x"), testReading("y"))
	f.Values.Set(1, sdk.Value{})
	unpack := func(places []int, indexes ...uint32) ([]Verdict, error) {
		packed := &wire.Verdicts{}
		for i, index := range indexes {
			packed.Problems = append(packed.Problems, &wire.Problem{Index: index, Reason: string(rune('a' + i))})
		}
		return unpackVerdicts(packed, f, places, p.redactor)
	}

	got, err := unpack(nil, 3, 0, 3)
	want := []Verdict{{Quality: sdk.Uncertain, Reason: "b"}, {Row: 1, Point: 1, Quality: sdk.Uncertain, Reason: "c"}}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}

	_, unsent := unpack(nil, 1)
	_, beyond := unpack(nil, 4)
	_, beyondValues := unpack([]int{0, 2, 3}, 3)
	for i, err := range []error{unsent, beyond, beyondValues} {
		if !errors.Is(err, wire.ErrMalformed) {
			t.Errorf("case %d: got %v", i, err)
		}
	}
}
