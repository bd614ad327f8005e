package modbus

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/guess"
	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/register"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

type probedRegister struct {
	Register string          `json:"register"`
	Raw      string          `json:"raw"`
	Text     string          `json:"text,omitempty"`
	Readings []probedReading `json:"readings"`
}

type probedReading struct {
	Type  string      `json:"type"`
	Order string      `json:"order"`
	Value json.Number `json:"value"`
}

func firstOf(span register.Span) string {
	span.Count = 1
	return span.String()
}

func (s *survey) registers() []probedRegister {
	var out []probedRegister
	for _, run := range s.runs {
		for i := range run.Count {
			raw := run.Data[2*i : 2*i+2]
			r := probedRegister{
				Register: firstOf(register.Span{Table: run.Table, Start: run.Start + i}),
				Raw:      fmt.Sprintf("%X", raw),
			}
			if min(raw[0], raw[1]) >= ' ' && max(raw[0], raw[1]) <= '~' {
				r.Text = string(raw)
			}
			for _, reading := range run.At(run.Start + i) {
				r.Readings = append(r.Readings, probedReading{reading.Type, reading.Order, json.Number(reading.Value.String())})
			}
			out = append(out, r)
		}
	}
	return out
}

func (s *survey) refusedSpans() []string {
	spans := []string{}
	for _, span := range s.refused {
		spans = append(spans, span.String())
	}
	return spans
}

func (s *survey) refusedInWords() string { return strings.Join(s.refusedSpans(), ", ") }

// The table has room for the usual integers. JSON has them all.
var probeColumns = []probedReading{
	{Type: "uint16", Order: "ABCD"}, {Type: "int16", Order: "ABCD"}, {Type: "int32", Order: "ABCD"}, {Type: "int32", Order: "CDAB"},
}

func (s *survey) print(env sdk.ToolEnv) error {
	if env.JSON {
		return json.NewEncoder(env.Stdout).Encode(map[string]any{"registers": s.registers(), "refused": s.refusedSpans()})
	}
	var page strings.Builder
	w := tabwriter.NewWriter(&page, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "register\traw\ttext\tuint16\tint16\tint32 ABCD\tint32 CDAB\tplausible floats")
	for _, r := range s.registers() {
		cells := []string{r.Register, r.Raw, r.Text}
		for _, column := range probeColumns {
			cell := ""
			if i := slices.IndexFunc(r.Readings, func(x probedReading) bool { return x.Type == column.Type && x.Order == column.Order }); i >= 0 {
				cell = r.Readings[i].Value.String()
			}
			cells = append(cells, cell)
		}
		var floats []string
		for _, x := range r.Readings {
			if f, _ := x.Value.Float64(); f != 0 && (x.Type == "float32" || x.Type == "float64") {
				floats = append(floats, fmt.Sprintf("%s %s %.7g", x.Type, x.Order, f))
			}
		}
		fmt.Fprintln(w, strings.Join(append(cells, strings.Join(floats, ", ")), "\t"))
	}
	if len(s.refused) > 0 {
		fmt.Fprintf(w, "\nThe unit refuses %s.\n", s.refusedInWords())
	}
	_ = w.Flush() // a Builder takes everything
	_, err := fmt.Fprint(env.Stdout, page.String())
	return err
}

type probeMatch struct {
	Register string `json:"register"`
	probedReading
	Scale float64 `json:"scale"`
	Line  string  `json:"line"`
}

func pointLine(name string, r guess.Reading) string {
	line := fmt.Sprintf("{ name = %q, register = %q, type = %q", name, firstOf(r.Span), r.Type)
	if r.Order != "ABCD" {
		line += fmt.Sprintf(", order = %q", r.Order)
	}
	if r.Scale != 1 {
		line += ", scale = " + strconv.FormatFloat(r.Scale, 'f', -1, 64)
	}
	return line + " },"
}

// mostMatches keeps the list to one screen.
const mostMatches = 12

func printMatches(env sdk.ToolEnv, name string, found []guess.Reading) error {
	matches := []probeMatch{}
	for _, r := range found {
		matches = append(matches, probeMatch{firstOf(r.Span), probedReading{r.Type, r.Order, json.Number(r.Value.String())}, r.Scale, pointLine(name, r)})
	}
	if env.JSON {
		return json.NewEncoder(env.Stdout).Encode(map[string]any{"matches": matches})
	}
	var page strings.Builder
	for _, m := range matches[:min(len(matches), mostMatches)] {
		fmt.Fprintf(&page, "%s  # reads %s\n", m.Line, m.Value)
	}
	if len(matches) > mostMatches {
		fmt.Fprintf(&page, "# and %d more, which --json lists\n", len(matches)-mostMatches)
	}
	if len(matches) > 1 {
		fmt.Fprintln(&page, "# Several fit, the most usual first. Settle it by the manual, or probe again when the display has changed.")
	}
	_, err := fmt.Fprint(env.Stdout, page.String())
	return err
}
