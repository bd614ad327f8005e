package lineproto

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const nanosTag = "nanos"

func (e *Encoder) event(event *sdk.Event) error {
	tags := map[string]string{"site": event.Site, "type": event.Type}
	if event.Input != "" {
		tags["input"] = event.Input
	}
	if e.TagEvents {
		tags[nanosTag] = strconv.Itoa(event.Time.Nanosecond())
	}
	start := head(events, tags)
	b := appendText(append(append(e.Text, start.text...), "id="...), event.ID)
	if event.Run != "" {
		b = appendText(append(b, ",run="...), event.Run)
	}
	if event.Device != "" {
		b = appendText(append(b, ",device="...), event.Device)
	}
	for _, name := range slices.Sorted(maps.Keys(event.Fields)) {
		v := event.Fields[name]
		if v.IsZero() || v.Type() == sdk.Float && (math.IsNaN(v.Float()) || math.IsInf(v.Float(), 0)) {
			continue // null in the JSON line, and no reason to keep a flaw from the database
		}
		key := escapeKey("field", e.eventField(name))
		if key.err != nil {
			return key.err
		}
		var err error
		b, err = e.appendValue(append(append(b, ','), key.text...), v)
		if err != nil {
			return fmt.Errorf("the field %q: %w", name, err)
		}
	}
	return cmp.Or(start.err, e.finish(b, events, event.Time))
}

// eventField moves an event's own field away from the names that its line
// already has. A name with the prefix moves too, so that no two meet.
func (e *Encoder) eventField(name string) string {
	const prefix = "field_"
	taken := slices.Contains([]string{"id", "run", "device", "time", "site", "input", "type"}, name)
	if taken || e.TagEvents && name == nanosTag || strings.HasPrefix(name, prefix) {
		return prefix + name
	}
	return name
}
