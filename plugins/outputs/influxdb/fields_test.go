package influxdb

import (
	"testing"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/lineproto"
	"github.com/rollcall-agent/rollcall/plugins/sdk/outputtest"
)

func FuzzSplit(f *testing.F) {
	for _, word := range []string{"plain", `a b,c=d"e`, `\n温`, `",x="`, `end\`, `\"`, "two\nlines", ""} {
		f.Add(word, word)
		f.Add("plain", word)
	}
	f.Fuzz(func(t *testing.T, name, text string) {
		r := outputtest.Poll(
			0,
			sdk.StringValue(text),
			sdk.FloatValue(1e300),
			sdk.IntValue(-1),
			sdk.UintValue(1),
			sdk.BoolValue(false),
			sdk.BoolValue(true),
		)
		r.Source.Input = name
		r.Source.Device = name
		r.Source.Points[0].Name = name
		e := lineproto.Encoder{Unsigned: true}
		if e.Add(r) != nil {
			return // line protocol cannot carry the name
		}
		parts := splitLine(e.Text)
		if got := parts.withFields(parts.fields); string(got) != string(e.Text) {
			t.Fatalf("%q became %q", e.Text, got)
		}
		for i, want := range []string{"string", "float", "integer", "unsigned", "boolean", "boolean"} {
			if got := parts.fields[i]; got.name != r.Source.Points[i].Name || got.influxType() != want {
				t.Errorf("field %d of %q is the %s %q", i, e.Text, got.influxType(), got.name)
			}
		}
	})
}
