package mqtt

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// missingName stands for a name that a record does not have, such as the device of a block.
const missingName = "_"

// template holds fixed text at its even indexes, and the names of placeholders between.
type template []string

var placeholder = regexp.MustCompile(`\{[^{}]*\}`)

func parseTemplate(text string) (template, error) {
	if text == "" {
		return nil, errors.New("it must not be empty")
	}
	if err := checkTopic(placeholder.ReplaceAllString(text, missingName)); err != nil {
		return nil, err
	}
	var t template
	names := placeholder.FindAllString(text, -1)
	for i, fixed := range placeholder.Split(text, -1) {
		if strings.ContainsAny(fixed, "{}") {
			return nil, errors.New("it has a brace without its partner")
		}
		t = append(t, fixed)
		if i == len(names) {
			break
		}
		name := strings.Trim(names[i], "{}")
		if !isPlaceholder(name) {
			return nil, fmt.Errorf("%s is not one of {site}, {input}, {device}, {kind} and {tag.NAME}", names[i])
		}
		t = append(t, name)
	}
	return t, nil
}

func isPlaceholder(name string) bool {
	switch name {
	case "site", "input", "device", "kind":
		return true
	}
	tag, ok := strings.CutPrefix(name, "tag.")
	return ok && tag != ""
}

func checkTopic(topic string) error {
	switch {
	case strings.ContainsAny(topic, "+#"):
		return errors.New("+ and # are for subscribing, and cannot be in a topic that is published")
	case strings.ContainsFunc(topic, isForbidden):
		return errors.New("it has a control character, or another that MQTT forbids")
	}
	return nil
}

// isForbidden reports whether a broker may hang up over this character in a topic.
func isForbidden(r rune) bool {
	return unicode.IsControl(r) || unicode.Is(unicode.Noncharacter_Code_Point, r)
}

// topic returns the topic of a record.
func (t template) topic(record sdk.Record) string {
	source, kind := describeRecord(record)
	var topic []byte
	for i, part := range t {
		switch {
		case i%2 == 0:
			topic = append(topic, part...)
		case part == "site":
			topic = appendName(topic, source.Site)
		case part == "input":
			topic = appendName(topic, source.Input)
		case part == "device":
			topic = appendName(topic, source.Device)
		case part == "kind":
			topic = appendName(topic, kind)
		default:
			topic = appendName(topic, source.Tags[strings.TrimPrefix(part, "tag.")])
		}
	}
	return string(topic)
}

// describeRecord returns the names that can fill a topic's placeholders.
func describeRecord(record sdk.Record) (source sdk.Source, kind string) {
	kind = string(record.Kind())
	switch r := record.(type) {
	case *sdk.Reading:
		source = *r.Source
		if r.Flags&sdk.ClockSuspect != 0 {
			kind = "anomaly" // Its JSON line says the same.
		}
	case *sdk.Outage:
		source = *r.Source
	case *sdk.Event:
		source = sdk.Source{Site: r.Site, Input: r.Input, Device: r.Device}
	case *sdk.Block:
		source = sdk.Source{Site: r.Run.Site, Input: r.Run.Input, Tags: r.Run.Tags}
	}
	return source, kind
}

// appendName appends a name, and percent-encodes each character that would add a topic level, act as a wildcard or
// address the broker's own topics.
func appendName(topic []byte, name string) []byte {
	if name == "" {
		return append(topic, missingName...)
	}
	for _, r := range name {
		if !strings.ContainsRune("/+#%$", r) && !isForbidden(r) {
			topic = append(topic, string(r)...)
			continue
		}
		for _, b := range []byte(string(r)) {
			topic = fmt.Appendf(topic, "%%%02X", b)
		}
	}
	return topic
}
