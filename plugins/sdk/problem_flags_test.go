package sdk

import (
	"bytes"
	"testing"
)

func TestAProblemsFlagsDoNotShowInItsSuspectValue(t *testing.T) {
	source := &Source{Points: []Point{{Name: "v"}}}
	asJSON := func(p Problem) []byte {
		reading := Reading{Source: source, Values: make([]Value, 1), Problems: []Problem{p}}
		return reading.AppendJSON(nil)
	}

	values := []Value{{}, FloatValue(1.5), IntValue(-1), UintValue(0), BoolValue(true), StringValue(""), StringValue("x")}
	for _, value := range values {
		plain := Problem{Quality: Uncertain, Reason: "a reason", Suspect: value}
		if plain.Flags() != 0 {
			t.Errorf("a problem with %q starts with the flags %d", value, plain.Flags())
		}

		for _, flag := range []ProblemFlags{Unchecked, DeviceReported} {
			flagged := plain.WithFlags(flag)
			if flagged.Flags() != flag || !flagged.Has(flag) || flagged.Has(^flag) {
				t.Errorf("a problem with %q has the flags %d, want %d", value, flagged.Flags(), flag)
			}
			if flagged.PlainSuspect() != value || flagged.Suspect.String() != value.String() {
				t.Errorf("the flag %d changes %q to %q", flag, value, flagged.Suspect)
			}
			if !bytes.Equal(asJSON(flagged), asJSON(plain)) {
				t.Errorf("the flag %d shows in %s", flag, asJSON(flagged))
			}
		}
	}
}
