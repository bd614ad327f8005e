package outputtest

import (
	"strings"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// wordSetters has, for each position in a reading where text from a user or a device can appear, a function that puts a
// word there.
var wordSetters = map[string]func(*sdk.Reading, string){
	"an input":      func(r *sdk.Reading, w string) { r.Source.Input = w },
	"a device":      func(r *sdk.Reading, w string) { r.Source.Device = w },
	"a tag":         func(r *sdk.Reading, w string) { r.Source.Tags = map[string]string{w: "v"} },
	"a tag's value": func(r *sdk.Reading, w string) { r.Source.Tags = map[string]string{"room": w} },
	"a point":       func(r *sdk.Reading, w string) { r.Source.Points[0].Name = w },
	"text":          func(r *sdk.Reading, w string) { r.SetString(0, w) },
}

// words returns texts that have a special meaning in SQL, an array literal, a MongoDB path or line protocol.
func words() []string {
	list := []string{
		"'); DROP TABLE readings; --", "NULL", "{a,b}", "$1", "%s",
		"a.b", ".", "$set", "$ref", "$id", "$db", "$",
		"a/b", "a%2Fb", "load_%", "1", "true", "🌡",
	}
	pieces := []string{"", " ", ",", "=", `"`, `\`, "#", "\n", "\t", "n", "温"}
	for _, a := range pieces[1:] {
		for _, b := range pieces {
			list = append(list, a+b, "x"+a+b+"x")
		}
	}
	return list
}

// awkwardWords sends three revisions, since an insert, a replacement and a merge can each have their own rules.
func awkwardWords(c caseEnv, position string) {
	var want []Value
	for revision := 1; revision <= 3; revision++ {
		var records []sdk.Record
		for n, w := range words() {
			r := Poll(n, sdk.StringValue("two\nlines"), sdk.StringValue(`"end\`))
			wordSetters[position](r, w)
			r.Revision = revision
			if revision != 2 {
				r.SetProblem(0, sdk.Uncertain, w)
			}
			records = append(records, r)
		}
		refused := c.Deliver(records...)
		for n, w := range words() {
			reason, isRefused := refused[n]
			if !isRefused {
				if revision == 2 {
					want = append(want, valuesOf(records[n])...)
				}
				continue
			}
			mayRefuse := position != "text" && c.MayRefuse != nil && c.MayRefuse(w)
			if !mayRefuse || !strings.Contains(reason, "rename it") {
				c.t.Errorf("%q was refused: %s", w, reason)
			}
		}
	}
	expect(c, c.Read().Values, want)
}
