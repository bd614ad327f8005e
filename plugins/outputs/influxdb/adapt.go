package influxdb

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/lineproto"
)

// rename gives a field another name while it has one type. It depends on nothing
// but the line, so a replay writes each value where it was written before.
type rename struct {
	Measurement string `help:"the input's name, or events" required:"true" example:"\"meters\""`
	Field       string `help:"the point, or the event's field" required:"true" example:"\"energy\""`
	Type        string `help:"the type of the values that go under the other name" required:"true" choices:"float,integer,unsigned,boolean,string" example:"\"float\""`
	To          string `help:"the other name" required:"true" example:"\"energy_float\""`
}

func (r rename) validate(index int) error {
	if r.To == "" {
		return nil // The agent reports a missing one.
	}
	if _, err := lineproto.FieldKey(r.To); err != nil || r.To == r.Field {
		return sdk.Invalid(fmt.Sprintf("rename[%d].to", index), "give a new name that a point could have")
	}
	return nil
}

// adapt renames fields as the settings say, and takes out those that this server cannot store.
func (o *output) adapt(j *job, lines []line) []line {
	if !o.server.endsLineAtBreak() && len(o.Rename) == 0 {
		return lines
	}
	adapted := lines[:0]
	for _, l := range lines {
		origin := j.origins[l.origin]
		parts := splitLine(l.text)
		var kept []field
		for _, f := range parts.fields {
			f, err := o.adaptField(origin.Measurement, f, parts.fields, kept)
			if err != nil {
				j.refuse(l, err.Error()+"; the rest of the record is sent without it")
				continue
			}
			kept = append(kept, f)
		}
		if hasContent(origin.Line, kept) {
			l.text = parts.withFields(kept)
			adapted = append(adapted, l)
		}
	}
	return adapted
}

// adaptField returns a field as it is to be sent, or the reason why it cannot be. others are the other fields of its
// line, whose names it must not take.
func (o *output) adaptField(measurement string, f field, others ...[]field) (field, error) {
	f, err := o.renamed(measurement, f, others...)
	if err != nil {
		return f, err
	}
	return f, o.checkField(f)
}

// renamed returns the field under the name that the settings give it, unless one of the others has that name.
func (o *output) renamed(measurement string, f field, others ...[]field) (field, error) {
	for _, r := range o.Rename {
		if r.Measurement != measurement || r.Field != f.name || r.Type != f.influxType() {
			continue
		}
		if slices.ContainsFunc(slices.Concat(others...), func(other field) bool { return other.name == r.To }) {
			return f, fmt.Errorf("%q cannot be renamed, since %q already has a field %q", f.name, measurement, r.To)
		}
		key, err := lineproto.FieldKey(r.To)
		return field{name: r.To, key: key, value: f.value}, err
	}
	return f, nil
}

// checkField returns why this server cannot store a field.
func (o *output) checkField(f field) error {
	switch {
	case o.server.endsLineAtBreak() && bytes.ContainsRune(f.value, '\n'):
		return fmt.Errorf("the text of %q has a line break, at which this server would end the line", f.name)
	case o.server == tdengine && len(f.name) > tdengineMaxNameBytes:
		return fmt.Errorf("the name %q is longer than %d bytes, so TDengine cannot store it until the point or the field is renamed", f.name, tdengineMaxNameBytes)
	}
	return nil
}
