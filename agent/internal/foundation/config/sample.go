package config

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/rollcall-agent/rollcall/internal/wire"
)

const sampleWidth = 100

// Sample returns commented TOML for one plugin, with the core's keys. What is
// required is set to its example, and the rest is commented out.
func Sample(d *wire.Description) string {
	var b strings.Builder
	comment(&b, "", d.Summary)
	fmt.Fprintf(&b, "[[%ss.%s]]\n", d.Kind, d.Name)
	core := coreKeys(d.Kind, d.Stream)
	if d.Kind == wire.KindOutput {
		core = outputKeysFor(d)
	}
	core = withoutKeptKeys(core, d)
	// What a device cannot do without, such as its address, is shown on the device.
	var onDevice []*wire.Setting
	for _, s := range d.Settings {
		if d.Kind == wire.KindInput && !d.Stream && s.Required && isScalar(s) {
			onDevice = append(onDevice, s)
		}
	}
	for _, s := range slices.Concat(core, d.Settings) {
		switch {
		case s == devicesKey:
			sampleKey(&b, &wire.Setting{
				Name:   s.Name,
				Type:   s.Type,
				List:   true,
				Help:   s.Help,
				Fields: slices.Concat(withoutMeterKeys(s.Fields), onDevice),
			}, true)
		case !slices.Contains(onDevice, s) && (slices.Contains(core, s) || lookup(core, s.Name) == nil):
			sampleKey(&b, s, s.Required)
		}
	}
	return b.String()
}

func sampleKey(b *strings.Builder, s *wire.Setting, active bool) {
	b.WriteString("\n")
	comment(b, "", Explain(s))
	sampleFields(b, s.Fields, "  ")
	for line := range strings.Lines(s.Name + " = " + sampleValue(s) + "\n") {
		if !active {
			b.WriteString("# ")
		}
		b.WriteString(line)
	}
}

func sampleFields(b *strings.Builder, fields []*wire.Setting, indent string) {
	for _, f := range fields {
		text := Explain(f)
		if f.Default != "" {
			text = strings.TrimPrefix(text+"; default "+defaultValue(f), "; ")
		}
		comment(b, indent, f.Name+": "+cmp.Or(text, typeName(f)))
		sampleFields(b, f.Fields, indent+"  ")
	}
}

// comment wraps text behind "##", which sets prose apart from a key that is commented out.
func comment(b *strings.Builder, indent, text string) {
	line := ""
	for _, word := range strings.Fields(text) {
		switch {
		case line == "":
			line = "## " + indent + word
		case len(line)+1+len(word) > sampleWidth:
			b.WriteString(line + "\n")
			line = "## " + indent + indent + word
		default:
			line += " " + word
		}
	}
	if line != "" {
		b.WriteString(line + "\n")
	}
}

// Explain returns a setting's help and the rules for its value.
func Explain(s *wire.Setting) string {
	parts := []string{strings.TrimSuffix(s.Help, "."), choices(s.Choices), bounds(s)}
	if s.Required {
		parts = append(parts, "required")
	}
	if s.Secret {
		parts = append(parts, "secret")
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "; ")
}

func defaultValue(s *wire.Setting) string {
	switch s.Type {
	case wire.Setting_INTEGER, wire.Setting_FLOAT, wire.Setting_BOOLEAN:
		return s.Default
	}
	return strconv.Quote(s.Default)
}

func sampleValue(s *wire.Setting) string {
	switch {
	case s.Default != "":
		return defaultValue(s)
	case s.Example != "":
		return s.Example
	case s.List && s.Type == wire.Setting_TABLE:
		return "[\n  " + placeholder(s) + ",\n]"
	case s.List:
		return "[" + placeholder(s) + "]"
	}
	return placeholder(s)
}

// placeholder makes up one valid value for a setting that has no example.
func placeholder(s *wire.Setting) string {
	if len(s.Choices) > 0 {
		return strconv.Quote(s.Choices[0])
	}
	switch s.Type {
	case wire.Setting_INTEGER, wire.Setting_FLOAT:
		n := 0.0
		if s.Min != nil {
			n = math.Max(n, *s.Min)
		}
		if s.Max != nil {
			n = math.Min(n, *s.Max)
		}
		return number(n)
	case wire.Setting_BOOLEAN:
		return "false"
	case wire.Setting_DURATION:
		return `"0s"`
	case wire.Setting_SIZE:
		return `"1MB"`
	case wire.Setting_TABLE, wire.Setting_MAP:
		var pairs []string
		for _, f := range s.Fields {
			if f.Required {
				pairs = append(pairs, f.Name+" = "+sampleValue(f))
			}
		}
		if len(pairs) == 0 {
			return "{}"
		}
		return "{ " + strings.Join(pairs, ", ") + " }"
	}
	return `"..."`
}
