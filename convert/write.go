package convert

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
)

// pairs are keys and their values, in the order in which a person would write them.
type pairs []pair

type pair struct {
	key   string
	value any
}

func onePair(key string, value any) pairs { return pairs{{key: key, value: value}} }

func (p *pairs) set(key string, value any) { *p = append(*p, pair{key: key, value: value}) }

func (p *pairs) setText(key, text string) {
	if text != "" {
		p.set(key, text)
	}
}

func (p *pairs) setDuration(key string, d duration) {
	if d.isSet() {
		p.set(key, d.String())
	}
}

func (p pairs) assignments() []string {
	var all []string
	for _, pair := range p {
		all = append(all, pair.key+" = "+literal(pair.value))
	}
	return all
}

func (p pairs) lines() string { return strings.Join(p.assignments(), "\n") + "\n" }

// literal returns a value as TOML.
func literal(value any) string {
	if table, ok := value.(pairs); ok {
		return "{ " + strings.Join(table.assignments(), ", ") + " }"
	}
	text, _ := toml.Marshal(value) // a string, a number or a boolean always marshals
	return string(text)
}

var bareKey = regexp.MustCompile(`^[\w-]+$`)

func (p *pairs) setTags(tags map[string]string) {
	var table pairs
	for _, name := range slices.Sorted(maps.Keys(tags)) {
		if bareKey.MatchString(name) {
			table.set(name, tags[name])
		} else {
			table.set(literal(name), tags[name])
		}
	}
	if len(table) > 0 {
		p.set("tags", table)
	}
}

func (p *pipeline) text() string {
	var b strings.Builder
	if p.site != "" {
		b.WriteString("\n[agent]\n" + onePair("site", p.site).lines())
	}
	for _, in := range p.inputs {
		in.write(&b)
	}
	for _, o := range p.outputs {
		keys := slices.Concat(onePair("name", o.name), o.keys)
		fmt.Fprintf(&b, "\n[[outputs.%s]]\n%s", o.kind, keys.lines())
	}
	return b.String()
}

// write puts the points on the input when all its devices have the same.
func (in *input) write(b *strings.Builder) {
	keys := onePair("name", in.name)
	keys.setDuration("interval", in.when.interval)
	keys.setDuration("offset", in.when.offset)
	keys.setDuration("timeout", duration{Duration: in.timeout})
	b.WriteString("\n[[inputs.modbus]]\n" + keys.lines())
	first := in.devices[0].pointsText()
	shared := !slices.ContainsFunc(in.devices, func(d *device) bool { return d.pointsText() != first })
	if shared {
		b.WriteString(first)
	}
	for _, d := range in.devices {
		keys := slices.Concat(onePair("name", d.name), d.instance.connection, onePair("unit_id", d.unit))
		if d.maxGap > 0 {
			keys.set("max_gap", d.maxGap)
		}
		keys.setTags(d.tags)
		b.WriteString("\n[[inputs.modbus.devices]]\n" + keys.lines())
		if !shared {
			b.WriteString(d.pointsText())
		}
	}
}

func (d *device) pointsText() string {
	var b strings.Builder
	for _, p := range d.points {
		keys := slices.Concat(onePair("name", p.name), p.keys)
		b.WriteString("  " + literal(keys) + ",\n")
	}
	return "points = [\n" + b.String() + "]\n"
}
