package lineproto

import (
	"testing"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func FuzzSplit(f *testing.F) {
	for _, word := range []string{"plain", `a b,c=d"e`, `\n温`, `",x="`, `end\`, `\"`, "two\nlines", ""} {
		f.Add(word, word)
		f.Add("plain", word)
	}
	f.Fuzz(func(t *testing.T, name, text string) {
		r := reading(sdk.StringValue(text), sdk.FloatValue(1e300), sdk.IntValue(-1), sdk.UintValue(1), sdk.BoolValue(false), sdk.BoolValue(true))
		r.Source.Input = name
		r.Source.Device = name
		r.Source.Points[0].Name = name
		e := Encoder{Unsigned: true}
		if e.Add(r) != nil {
			return // line protocol cannot carry the name
		}
		parts := Split(e.Text)
		if got := parts.With(parts.Fields); string(got) != string(e.Text) {
			t.Fatalf("%q became %q", e.Text, got)
		}
		for i, want := range []string{"string", "float", "integer", "unsigned", "boolean", "boolean"} {
			if got := parts.Fields[i]; got.Name != r.Source.Points[i].Name || got.Type() != want {
				t.Errorf("field %d of %q is the %s %q", i, e.Text, got.Type(), got.Name)
			}
		}
	})
}

func TestATaggedEventMovesItsOwnFieldOfThatName(t *testing.T) {
	event := &sdk.Event{Type: "alert", ID: "a1", Site: "s", Time: slot.Add(7), Fields: map[string]sdk.Value{"nanos": sdk.IntValue(1)}}
	expect(t, &Encoder{}, event, `events,site=s,type=alert id="a1",nanos=1i 100000000007`)
	expect(t, &Encoder{TagEvents: true}, event, `events,nanos=7,site=s,type=alert id="a1",field_nanos=1i 100000000007`)
}
