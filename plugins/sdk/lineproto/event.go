package lineproto

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const nanosTag = "nanos"

func (e *Encoder) addEvent(event *sdk.Event) error {
	tags := map[string]string{"site": event.Site, "type": event.Type}
	if event.Input != "" {
		tags["input"] = event.Input
	}
	if e.TagEvents {
		tags[nanosTag] = strconv.Itoa(event.Time.Nanosecond())
	}
	head := lineHead(events, tags)

	b := e.beginLine(head)
	b = appendTextField(b, "id=", event.ID)
	if event.Run != "" {
		b = appendTextField(b, ",run=", event.Run)
	}
	if event.Device != "" {
		b = appendTextField(b, ",device=", event.Device)
	}
	b, err := e.appendEventFields(b, event.Fields)
	if err != nil {
		return err
	}
	if head.err != nil {
		return head.err
	}
	return e.endLine(b, events, event.Time)
}

func (e *Encoder) appendEventFields(b []byte, fields map[string]sdk.Value) ([]byte, error) {
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		v := fields[name]
		notFinite := v.Type() == sdk.Float && (math.IsNaN(v.Float()) || math.IsInf(v.Float(), 0))
		if v.IsZero() || notFinite {
			continue // The JSON line has null here. Leaving the field out is better than refusing the event.
		}
		key := escapeKey("field", e.eventField(name))
		if key.err != nil {
			return nil, key.err
		}
		b = append(b, ',')
		b = append(b, key.text...)
		var err error
		b, err = e.appendValue(b, v)
		if err != nil {
			return nil, fmt.Errorf("the field %q: %w", name, err)
		}
	}
	return b, nil
}

// eventField returns the name under which an event's field is written. A name that the line already uses gets a prefix.
// So does a name that starts with the prefix, so that two fields never collide.
func (e *Encoder) eventField(name string) string {
	const prefix = "field_"
	taken := slices.Contains([]string{"id", "run", "device", "time", "site", "input", "type"}, name)
	if taken || (e.TagEvents && name == nanosTag) || strings.HasPrefix(name, prefix) {
		return prefix + name
	}
	return name
}
